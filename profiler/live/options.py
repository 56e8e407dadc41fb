"""What the user asked of the commands that read a live cluster."""

from pathlib import Path

from msgspec import Struct


class Where(Struct, frozen=True, kw_only=True):
    """Where the autoscaler's signals are."""

    kubeconfig: Path | None = None
    context: str | None = None
    workload_kubeconfig: Path | None = None
    namespace: str = "kube-system"
    any_namespace: bool = False  # none was given, so a search for its pods looks in all
    pod: str | None = None
    selector: str | None = None
    container: str | None = None
    log_file: Path | None = None
    metrics_url: str | None = None

    @property
    def names_pods(self) -> bool:
        return bool(self.pod or self.selector)

    @property
    def in_cluster(self) -> bool:
        """A file or a URL alone needs no cluster, and none is looked for."""
        given = self.names_pods or self.kubeconfig or self.workload_kubeconfig or self.context
        return bool(given or not (self.log_file or self.metrics_url))


class Retention(Struct, frozen=True):
    seconds: float
    size: int


class RunOutputs(Struct, frozen=True, kw_only=True):
    listen: tuple[str, int]
    public_report: bool
    store: Path | None
    retention: Retention
    record: Path | None
    record_bytes: int
    grafana_url: str | None
