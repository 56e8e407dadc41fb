"""Three clusters: in each a real `run` follows a replayed autoscaler, and Prometheus scrapes it."""

import contextlib
import time
from typing import NamedTuple

from dashboards.files import RULES
from tests.grafana.prometheus import Prometheus
from tests.support.autoscaler import NAMESPACE, POD, Autoscaler
from tests.support.control_plane import ControlPlane
from tests.support.kubelet import Kubelet
from tests.support.running import Profiler
from tests.support.waiting import eventually

# By name they are in another order than by gravity. Only the first has an API server.
CROWDED, DRAINING, HEALTHY = "prod-us", "prod-eu", "dev"
_PLAYS = {  # the recording, and the seconds of it that have passed when the test begins
    CROWDED: ("five-workloads", 14),
    DRAINING: ("drain-fails", 22),
    HEALTHY: ("healthy", 28),
}
_PLAYED = (
    'ca_profiler_node_adds_total{outcome="completed"} > 0',
    'ALERTS{alertname="ClusterAutoscalerNodeAddFailing", workload!=""}',
    "count(ca_profiler_workload_pending_pods) == 4",
)
_REMOVED = (
    f'ca_profiler_node_removals_total{{cluster="{DRAINING}", outcome="failed"}}',
    f'ca_profiler_node_removals_total{{cluster="{HEALTHY}", outcome="completed"}}',
)


class Clusters(NamedTuple):
    everywhere: Prometheus  # has all three, each with a `cluster` label
    local: Prometheus  # has CROWDED alone, with no such label
    played: float  # when each had shown what it is about
    one_gone: float  # when HEALTHY's profiler had been stopped


@contextlib.contextmanager
def played(directory):
    with contextlib.ExitStack() as servers, contextlib.ExitStack() as replaying:
        started = {name: _start(name, directory, replaying.enter_context) for name in _PLAYS}
        labels = {"namespace": NAMESPACE, "pod": POD}
        everywhere, local = (
            servers.enter_context(Prometheus(directory / name, targets, RULES))
            for name, targets in {
                "all": {run.url: labels | {"cluster": name} for name, (_, run) in started.items()},
                "local": {started[CROWDED][1].url: labels},
            }.items()
        )

        for name, (autoscaler, _) in started.items():
            autoscaler.play(skip=_PLAYS[name][1])
        shown = _moment_when({everywhere: (*_PLAYED, *_REMOVED), local: _PLAYED})
        started[HEALTHY][1].kill()
        one_gone = _moment_when({everywhere: ["up == 0"]})
        replaying.close()
        yield Clusters(everywhere, local, shown, one_gone)


def _moment_when(queries):
    """A time at which each Prometheus had a result for each of its queries."""

    def moment():
        at = time.time() - 2  # no scrape from before then is still on its way
        for server, asked in queries.items():
            for query in asked:
                assert server.get("query", query=query, time=at)["result"], query
        return at

    return eventually(lambda: time.sleep(0.5) or moment(), seconds=120)


def _start(name, directory, enter):
    recording = f"../busy/{_PLAYS[name][0]}"
    if name == CROWDED:
        plane = enter(ControlPlane(directory / "plane"))
        for namespace in ("shop", "ml", "etl", "data"):
            plane.ensure("/api/v1/namespaces", {"metadata": {"name": namespace}})
        autoscaler = enter(Autoscaler(recording, plane=plane, kubelet=enter(Kubelet(plane))))
        flags = [f"--kubeconfig={plane.kubeconfig()}", f"--autoscaler-pod={POD}"]
    else:
        autoscaler = enter(Autoscaler(recording, log_file=directory / name))
        flags = [f"--log-file={directory / name}", f"--metrics-url={autoscaler.metrics_url}"]
    run = enter(Profiler(directory, *flags))
    run.wait_for("log", *(["objects"] if name == CROWDED else []))
    return autoscaler, run
