"""`run` against a real control plane, while a stand-in replays a real autoscaler's recording."""

import json
from datetime import datetime

import pytest

from profiler.model.names import NODE_ADD_STAGES
from tests.support.autoscaler import POD, SELECTOR, Autoscaler
from tests.support.otlp import Collector
from tests.support.running import Profiler
from tests.support.waiting import eventually

pytestmark = pytest.mark.server
WITH_SCHEDULER = True


@pytest.fixture
def profiler(tmp_path, account):
    def profiler(*flags, **options):
        return Profiler(tmp_path, f"--kubeconfig={account.kubeconfig}", *flags, **options)

    return profiler


def verdicts(report):
    return [(row["start"], row["cause"], row["trace_id"]) for row in report["iterations"]]


def test_a_throttled_loop_shows_in_metrics_traces_and_the_recording(
    plane, kubelet, profiler, tmp_path, cli
):
    with (
        Collector() as collector,
        Autoscaler("throttled-soft-taints", plane=plane, kubelet=kubelet) as ca,
        profiler(
            f"--autoscaler-pod={POD}",
            f"--record={tmp_path / 'recording'}",
            env={"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url},
        ) as run,
    ):
        run.wait_for("log", "objects")
        ca.play(until=15)

        eventually(lambda: run.metric("iterations_total", cause="client-throttled") == 1)

        report = run.report()
        assert run.metric("current_cause", cause="client-throttled") == 1
        assert run.metric("throttle_wait_seconds_total", origin="loop") > 5
        (root,) = eventually(lambda: collector.roots("iteration"))
        assert root.resource["k8s.pod.name"] == POD
        page = run.get("/metrics", {"Accept": "application/openmetrics-text; version=1.0.0"})
        assert f'# {{trace_id="{root.trace_id}"}}' in page
        overdue = ca.truth["iterations"][0]["start"] + ca.shift + 2
        assert not [at for at in ca.stack_requests if at < overdue]
        run.kill()

    replayed = json.loads(cli("explain", tmp_path / "recording", "--json").out)
    assert report["headline"]["cause"] == replayed["headline"]["cause"] == "client-throttled"
    assert verdicts(replayed) == verdicts(report)


def test_a_silent_exit_names_the_node_that_a_real_watch_saw(plane, kubelet, profiler):
    with (
        Autoscaler("v115-silent-exit", plane=plane, kubelet=kubelet) as ca,
        profiler(f"--selector={SELECTOR}") as run,
    ):
        run.wait_for("log", "objects")
        ca.play(skip=43, until=65)

        eventually(lambda: run.metric("iterations_total", cause="silent-exit") == 2)

        headline = run.report()["headline"]
        assert headline["cause"] == "silent-exit"
        assert all(word in json.dumps(headline) for word in ca.truth["mentions"])
        assert run.metric("finding_active", cause="silent-exit") == 1


def test_a_healthy_scale_up_has_every_stage_from_real_watches(plane, kubelet, profiler):
    with (
        Autoscaler("healthy-scale-up", plane=plane, kubelet=kubelet, scheduler=True) as ca,
        profiler(f"--selector={SELECTOR}") as run,
    ):
        run.wait_for("log", "objects")
        ca.play(skip=24, until=66)
        ca.wait()

        eventually(lambda: (run.metric("node_adds_total", outcome="completed") or 0) >= 2)

        report = run.report()
        for stage in NODE_ADD_STAGES:
            assert run.metric("node_add_stage_seconds_count", stage=stage) >= 2
        assert run.metric("iterations_total", cause="scaled-up") == 1
    played = [row["cause"] for row in report["iterations"][2:]]  # The first two were skipped.
    assert list(dict.fromkeys(played)) == ["scaled-up", "waiting-for-nodes", "pod-waiting"]
    assert [add["node"] for add in report["node_adds"]] == [
        add["node"] for add in ca.truth["node_adds"]
    ]
    for add, truth in zip(report["node_adds"], ca.truth["node_adds"], strict=True):
        times = {
            moment: datetime.fromisoformat(add["times"][moment]).timestamp()
            for moment in ("requested", "registered", "ready", "schedulable")
        }
        assert times["requested"] == pytest.approx(truth["requested"] + ca.shift, abs=0.1)
        assert sorted(times.values()) == list(times.values())


def test_cluster_api_objects_are_a_blind_spot_without_the_other_kubeconfig(
    plane, kubelet, profiler, account
):
    with Autoscaler("throttled-cluster-api", plane=plane, kubelet=kubelet) as ca:
        ca.play(skip=26, until=27)
        with profiler(f"--selector={SELECTOR}") as run:
            run.wait_for("objects", up=False)
            report = run.report()
            assert any("--workload-kubeconfig" in spot["fix"] for spot in report["blind_spots"])
            eventually(lambda: run.report()["headline"]["cause"] == "client-throttled")

        with profiler(
            f"--selector={SELECTOR}", f"--workload-kubeconfig={account.kubeconfig}"
        ) as run:
            run.wait_for("objects")
