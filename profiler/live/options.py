"""What the user asked of `run`, and of `doctor`."""

from pathlib import Path

from msgspec import Struct


class Where(Struct, frozen=True, kw_only=True):
    """Where the autoscaler's signals are."""

    kubeconfig: Path | None = None
    workload_kubeconfig: Path | None = None
    namespace: str = "kube-system"
    pod: str | None = None
    selector: str | None = None
    container: str | None = None
    log_file: Path | None = None
    metrics_url: str | None = None

    @property
    def in_cluster(self) -> bool:
        return bool(self.pod or self.selector)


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
