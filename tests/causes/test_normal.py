"""Tiers 6 and 7: nothing is wrong, or nothing can be told."""

import pytest

from tests.causes.autoscaler import GROUP, POD, Autoscaler, verbosities, versions
from tests.causes.checks import assert_headline, assert_no_problem, causes, fixes, ruled_out


def too_new(ca, count):
    for _ in ca.loops(count):
        ca.filter()
        ca.say(1, "Unschedulable pods are very new, waiting one iteration for more")
        ca.scale_down(cooldown=True)


@versions()
@verbosities(4, 1)
def test_an_idle_loop_has_nothing_to_do(minor, v):
    ca = Autoscaler(minor, v=v)
    ca.idle(6)
    report = ca.explain()
    assert_headline(report, "nothing-to-do")
    assert_no_problem(report)
    assert v < 4 or "client-throttled" in ruled_out(report)


@pytest.mark.parametrize("log", [True, False])
def test_metrics_alone_show_an_idle_loop(log):
    ca = Autoscaler(v=0, scraped=True)
    ca.series["cluster_autoscaler_unschedulable_pods_count"] = 0
    ca.idle(6)
    ca.wait(2)
    assert causes(ca.explain(log=log)) == ["nothing-to-do"] * 6


def test_with_scale_down_disabled_short_iterations_are_complete():
    ca = Autoscaler()
    for _ in ca.loops(6):
        ca.filter()
        ca.say(1, "No unschedulable pods")
    assert set(causes(ca.explain())) == {"nothing-to-do"}


@versions(13, 26, 36)
@verbosities(4, 1, 0)
def test_a_healthy_scale_up_leads(minor, v):
    ca = Autoscaler(minor, v=v)
    ca.idle(2)
    too_new(ca, 1)
    ca.scale_up()
    ca.await_node(6)
    ca.finish_scale_up()
    ca.idle(20)
    report = ca.explain()
    assert_headline(report, "scaled-up", about=[GROUP])
    assert [add.node_group for add in report.node_adds] == [GROUP]


def test_a_split_scale_up_adds_nodes_to_each_group():
    ca = Autoscaler()
    for _ in ca.loops():
        ca.pending()
        ca.say(1, "Final scale-up plan: [{zone-a 1->3 (max: 9)} {zone-b 2->3 (max: 9)}]")
        ca.say(
            0,
            "Scale-up: setting group zone-a size to 3",
            "Scale-up: setting group zone-b size to 3",
        )
    report = ca.explain()
    assert_headline(report, "scaled-up", about=["zone-a", "zone-b"])
    assert sorted(add.node_group for add in report.node_adds) == ["zone-a", "zone-a", "zone-b"]


@pytest.mark.parametrize(
    "line",
    [
        "Scale-down: removing empty node w-1",
        'Scale-down: removing empty node "w-1"',
        "Scale-down: removing node w-1, utilization: {0.1 0.2 0 memory 0.2}, pods to reschedule: shop/a,shop/b",
    ],
)  # fmt: skip
@verbosities(4, 0)
def test_a_removal_names_its_node(line, v):
    ca = Autoscaler(v=v)
    for _ in ca.loops():
        ca.rest()
        ca.say(0, line)
    ca.idle()
    assert_headline(ca.explain(), "scaled-down", about=["w-1"])


@versions(13, 22, 36)
def test_a_log_that_opens_during_a_scale_up_is_waiting(minor):
    ca = Autoscaler(minor, booted=False)
    ca.await_node(12)
    assert_headline(ca.explain(), "waiting-for-nodes", about=[GROUP])


def test_pods_that_stay_too_new_lead_only_after_15_seconds():
    brief, long = Autoscaler(), Autoscaler()
    for ca, count in ((brief, 1), (long, 5)):
        too_new(ca, count)
        ca.scale_up()
    assert_headline(brief.explain(), "scaled-up")
    assert_headline(long.explain(), "pods-too-new")


def test_a_scale_up_delay_names_its_flag():
    ca = Autoscaler()
    for number in ca.loops(6):
        ca.filter()
        ca.say(
            3, f"Pod web-1 is {10 * number + 4}.123 seconds old, too new to consider unschedulable"
        )
        ca.say(1, "No unschedulable pods")
        ca.scale_down()
    assert_headline(ca.explain(), "pods-too-new", "new-pod-scale-up-delay")


def test_an_expendable_pod_is_not_passed_over_in_silence():
    ca = Autoscaler()
    for _ in ca.loops(6):
        ca.say(4, "Pod web-1 has priority below -10 (-100) and will scheduled when enough resources "
               "is free. Ignoring in scale up.")  # fmt: skip
        ca.rest()
    assert_headline(ca.explain(), "pods-ignored", "priority")


def test_a_log_with_only_background_lines_is_unknown_and_says_what_to_add():
    ca = Autoscaler(v=0)
    for _ in range(5):
        ca.wait(120)
        ca.say(0, "Start refreshing cloud provider node instances cache")
        ca.say(0, "Refresh cloud provider node instances cache finished, refresh took 8.2µs")
    report = ca.explain()
    assert_headline(report, "unknown")
    assert "--v=4" in fixes(report)


def test_loop_triggers_alone_do_not_say_what_the_loop_did():
    ca = Autoscaler(35, v=0)
    for _ in range(8):
        ca.wait(10.003)
        ca.say(0, "Autoscaler loop triggered by a 10s timer")
    assert_no_problem(ca.explain())


def test_a_pending_pod_with_no_verdict_is_never_nothing_to_do():
    ca = Autoscaler(v=1)
    for _ in ca.loops(6):
        ca.say(1, f"Pod {POD} is unschedulable", "No expansion options")
    assert ca.explain().headline.tier != 6
