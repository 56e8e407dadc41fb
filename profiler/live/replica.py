"""What the autoscaler's own Pod says about where its other signals are."""

import re
from typing import Any
from urllib.parse import quote

from profiler.deploy.containers import PROFILER, TAP
from profiler.live.options import Where
from profiler.parsing import snapshot
from profiler.parsing.flags import flag_value, words_of
from profiler.parsing.objects.autoscaler import likeliest
from profiler.parsing.objects.status import DEFAULT_NAME
from profiler.sources import watches
from profiler.sources.watches import Collection

_DEFAULT_PORT = "8085"
_HOST = re.compile(r"[\w.-]+|\[[\da-fA-F:]+\]")
_EVERY_ADDRESS = ("", "0.0.0.0", "[::]")


def own_pods(where: Where) -> Collection:
    fields = f"metadata.name={where.pod}" if where.pod else ""
    return Collection(
        "the autoscaler's pod",
        "Pod",
        where.namespace,
        fields,
        where.selector or "",
        from_cache=True,
    )


class Replica:
    """One pod of the autoscaler."""

    def __init__(self, pod: dict[str, Any], container: str | None) -> None:
        self.pod = pod
        self.name: str = pod["metadata"]["name"]
        self._spec, self._status = pod.get("spec", {}), pod.get("status", {})
        self._phase: str = self._status.get("phase", "")
        containers = [
            c for c in self._spec.get("containers", []) if c["name"] not in (PROFILER, TAP)
        ]
        self.container_names = [each["name"] for each in containers]
        likely = likeliest(containers)
        self.container: str = container or (likely[0]["name"] if len(likely) == 1 else "")
        own: dict[str, Any] = next(
            (each for each in containers if each["name"] == self.container), {}
        )
        self._words = words_of([*own.get("command", []), *own.get("args", [])])

    @classmethod
    def named(cls, where: Where) -> "Replica":
        """For a pod that cannot be read. The autoscaler's defaults then stand in for its flags."""
        return cls({"metadata": {"name": where.pod, "namespace": where.namespace}}, where.container)

    @classmethod
    def unseen(cls, where: Where) -> "Replica":
        """For when there is no pod. Its status is taken to be where the pod was looked for."""
        container = {"name": "", "args": [f"--namespace={where.namespace}"]}
        return cls({"metadata": {"name": ""}, "spec": {"containers": [container]}}, None)

    def flag(self, name: str) -> str | None:
        return flag_value(self._words, name)

    @property
    def verbosity(self) -> int:
        level = self.flag("v") or ""
        return int(level) if level.isdecimal() else 0

    @property
    def has_ended(self) -> bool:
        return self._phase in ("Succeeded", "Failed")

    @property
    def has_started(self) -> bool:
        return self._phase == "Running"

    @property
    def last_exit(self) -> float | None:
        """When its container last ended, if it has been restarted."""
        return snapshot.last_exit(self.pod)

    def is_of(self, item: dict[str, Any]) -> bool:
        meta = item["metadata"]
        own = (self.pod["metadata"].get("namespace"), self.name)
        return item["kind"] == "Pod" and (meta.get("namespace"), meta["name"]) == own

    @property
    def hostname(self) -> str:
        """By which it holds the lease."""
        on_node = self._spec.get("hostNetwork") and self._spec.get("nodeName")
        return str(on_node or self._spec.get("hostname") or self.name)

    @property
    def _port(self) -> str:
        port = (self.flag("address") or "").rpartition(":")[2]
        return port if port.isdecimal() else _DEFAULT_PORT

    @property
    def proxy_path(self) -> str:
        """Where the API server passes requests on to its port."""
        namespace = quote(self.pod["metadata"]["namespace"])
        return f"/api/v1/namespaces/{namespace}/pods/{quote(self.name)}:{self._port}/proxy"

    @property
    def metrics_url(self) -> str | None:
        host = (self.flag("address") or "").rpartition(":")[0]
        if host in _EVERY_ADDRESS or not _HOST.fullmatch(host):  # or a variable, like $(POD_IP)
            host = self._status.get("podIP") or ""
        host = f"[{host.strip('[]')}]" if ":" in host else host
        return f"http://{host}:{self._port}/metrics" if host else None

    @property
    def scales_another_cluster(self) -> bool:
        return bool(self.flag("kubeconfig")) and self.flag("cloud-provider") == "clusterapi"

    @property
    def home(self) -> str:
        """The namespace of its lease and its status, in the cluster that it scales."""
        if (given := self.flag("namespace")) and given.startswith("$"):
            return str(self.pod["metadata"]["namespace"])  # as a rule, from the downward API
        return given or "kube-system"

    @property
    def status_map(self) -> Collection:
        return watches.status_map(self.home, self.flag("status-config-map-name") or DEFAULT_NAME)

    @property
    def collections(self) -> tuple[Collection, ...]:
        """What is watched in the cluster that it scales."""
        return watches.NODES, watches.PENDING_PODS, self.status_map, watches.EVENTS
