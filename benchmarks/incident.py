"""Whether `run` holds up in the largest incident: 5,000 nodes, and 30,000 pods that wait.

It lists them, and lists them again after a 410, while the autoscaler logs its iterations,
Prometheus scrapes, and someone has the page open. OTLP export and a store are on.
"""

import contextlib
import multiprocessing
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import psutil

from benchmarks.harness import Result, conclude
from benchmarks.incident_cluster import NODES, PODS, WORKLOADS, IncidentCluster
from benchmarks.run import AutoscalerMetrics, cpu_seconds, peak_megabytes, sleep_until
from tests.support import big_cluster as big
from tests.support.autoscaler import POD
from tests.support.otlp import Collector, LoopbackServer
from tests.support.running import Profiler
from tests.support.waiting import eventually

_WATCHED = ("nodes", "pods", "events")
_PATIENCE_SECONDS = 300


def incident(work):
    with contextlib.ExitStack() as stack:
        collector = stack.enter_context(Collector())
        metrics = stack.enter_context(contextlib.closing(LoopbackServer(AutoscalerMetrics)))
        metrics.first_start, metrics.pods = time.time(), PODS
        cluster = stack.enter_context(IncidentCluster(work, metrics.server_port))
        flags = f"--kubeconfig={cluster.kubeconfig}", f"--autoscaler-pod={POD}"
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url}
        run = stack.enter_context(Profiler(work, *flags, f"--store={work / 'live.db'}", env=env))

        spawning = multiprocessing.get_context("spawn")
        over, longest = spawning.Event(), spawning.Value("d")
        prober = spawning.Process(target=_probe, args=(run.url, run.process.pid, over, longest))
        prober.start()
        threads = stack.enter_context(ThreadPoolExecutor(2))
        stack.callback(over.set)
        others = [
            threads.submit(_loop, cluster, metrics.first_start, over),
            threads.submit(_read, run, over),
        ]
        _wait_until_listed(run, cluster)
        cluster.expire_watches()
        _wait_until_listed(run, cluster)
        before = cpu_seconds(run)
        time.sleep(2 * big.PERIOD)
        steady = 100 * (cpu_seconds(run) - before) / (2 * big.PERIOD)
        _check(run.report())
        over.set()
        for each in others:
            each.result()
        prober.join()
        assert prober.exitcode == 0
        peak, held = peak_megabytes(run), longest.value
    return [
        Result("Peak resident memory", peak, "MB", 160),
        Result("The longest that /healthz was held", held, "s of CPU", 0.5),
        Result("CPU once all is listed", steady, "% of a core"),
    ]


def _probe(url, pid, over, longest):
    """Finds the most CPU time that `run` spends from one probe's answer to the next one's.

    It has a process of its own, or it would also count its waits for the mock server's threads.
    """
    process, before = psutil.Process(pid), None
    while not over.wait(0.05):
        with contextlib.closing(HTTPConnection(urlsplit(url).netloc)) as connection:
            connection.request("GET", "/healthz")
            assert connection.getresponse().status == 200
        after = sum(process.cpu_times()[:2])
        longest.value, before = max(longest.value, after - (before or after)), after


def _loop(cluster, start, over):
    while not over.is_set():
        sleep_until(start + big.WORK_SECONDS)
        cluster.iterate(start)
        start += big.PERIOD
        over.wait(max(start - time.time(), 0))


def _read(run, over):
    run.get("/")
    while not over.wait(5):
        run.get("/metrics")
        run.get(f"/page/update?after={time.time() - 5}")


def _wait_until_listed(run, cluster):
    """A watch opens once its list is read, and the next iteration is judged with all of it."""

    def are_open():
        return all(cluster.watches.count(kind) > cluster.expiries for kind in _WATCHED)

    eventually(are_open, seconds=_PATIENCE_SECONDS)
    listed = time.time()
    while (run.metric("last_complete_iteration_timestamp_seconds") or 0) < listed:
        assert time.time() < listed + _PATIENCE_SECONDS
        time.sleep(2)


def _check(report):
    """Staying small by losing objects would not count."""
    workloads = report["workloads"]
    assert (len(workloads), sum(each["pending_pods"] for each in workloads)) == (WORKLOADS, PODS)
    assert {each["cause"] for each in workloads} == {report["now"]["cause"]} == {"no-fit"}
    counted = sum(each["count"] for each in report["kept_counts"])
    assert len(report["kept_nodes"]) + counted == NODES


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        conclude("The largest incident", incident(Path(directory)))
