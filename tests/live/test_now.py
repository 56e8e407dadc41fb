"""`run` through a whole night: /report.json, /metrics and its log agree on what holds now."""

import re
import time

import pytest

from tests.live.stand_ins import Loop, idle_iteration, klog
from tests.support.autoscaler import NAMESPACE, POD, SELECTOR
from tests.support.running import Profiler
from tests.support.waiting import eventually

pytestmark = pytest.mark.server
EXPIRED = "Failed to refresh cloud provider config: ExpiredToken: the token has expired"
UNHEALTHY = "Cluster is not ready for autoscaling"


def test_now_follows_problems_a_recovery_a_silence_and_no_autoscaler(
    plane, kubelet, account, tmp_path
):
    def loop_until(cause, lines):
        def shown():
            loop.log.append(*lines())
            time.sleep(0.21)
            return run.report()["now"]["cause"] == cause

        eventually(shown)

    def failing(message, level):
        return lambda: [klog("Starting main loop"), klog(message, level=level)]

    def healthy():
        return idle_iteration(time.time())

    def holds(cause, *, ended=(), seconds=30):
        eventually(lambda: run.metric("current_cause", cause=cause) == 1, seconds)
        report = run.report()
        assert report["now"]["cause"] == cause
        assert run.metric("current_cause") == 1
        eventually(lambda: re.findall(r" INFO ([a-z-]+): ", run.stderr)[-1] == cause)
        over = {each["cause"] for each in report["findings"] if not each["ongoing"]}
        assert over >= set(ended)
        assert not {each["cause"] for each in report["now"]["problems"]} & set(ended)
        assert not any(run.metric("finding_active", cause=each) for each in ended)

    loop = Loop(kubelet, [])
    with Profiler(tmp_path, f"--kubeconfig={account.kubeconfig}", f"--selector={SELECTOR}") as run:
        run.wait_for("log", "objects")
        loop_until("nothing-to-do", healthy)
        holds("nothing-to-do")

        loop_until("provider-error", failing(EXPIRED, "E"))
        holds("provider-error")
        assert run.metric("finding_active", cause="provider-error") == 1

        loop_until("nothing-to-do", healthy)
        holds("nothing-to-do", ended=["provider-error"])

        loop_until("cluster-unhealthy", failing(UNHEALTHY, "W"))
        holds("cluster-unhealthy", ended=["provider-error"])

        loop.log.append(*idle_iteration(time.time())[:2])
        holds("loop-stalled", ended=["provider-error"], seconds=120)

        plane.call("DELETE", f"/api/v1/namespaces/{NAMESPACE}/pods/{POD}?gracePeriodSeconds=0")
        holds("autoscaler-absent", ended=["provider-error", "loop-stalled"])
        assert run.metric("finding_active", cause="autoscaler-absent") == 1
        assert not run.metric("leader")
