import pytest
from prometheus_client.parser import text_string_to_metric_families

from profiler.model import names
from profiler.sinks import captions
from profiler.sinks.json import encode, in_parts
from profiler.sinks.prometheus import Metrics
from tests.history.inputs import (
    T,
    failing_hours,
    finished,
    idle,
    lines,
    report_of,
    scale_up,
    stockout,
)
from tests.history.truth import WITH_COMPLETED_ADDS, percentile_errors, stats_of, true_adds
from tests.support.replay import run_core


@pytest.mark.parametrize("name", WITH_COMPLETED_ADDS)
def test_the_percentiles_are_those_of_the_truth(name):
    adds, stats = true_adds(name), stats_of(name)

    assert (stats.node_group, stats.completed) == (adds[0]["group"], len(adds))
    assert max(percentile_errors(name)) <= 1.1


def test_time_lost_to_a_stockout_is_backoff_and_is_most_to_blame():
    stats = {each.node_group: each for each in report_of("busy/live-rollout").node_add_stats}
    spot = stats["spot"]

    assert (spot.count, spot.failed, spot.slowest_stage) == (5, 3, "backoff")
    assert spot.stages["backoff"].p50 > 200
    assert spot.stages["decide"].max < 15
    assert "backoff" not in stats["general"].stages


@pytest.mark.parametrize(("pod", "lost"), [("default/web-0", [70]), ("default/other", [])])
def test_a_fallback_to_another_group_counts_only_its_own_pods_failed_attempts(pod, lost):
    records = [
        *scale_up(T, "spot", 1),
        *stockout(T + 60, "spot", 1),
        *scale_up(T + 70, "on-demand", 1, pod),
        *finished(T + 100, "on-demand"),
    ]
    add = run_core(records).report.node_adds[-1]

    assert [round(each.end - each.start) for each in add.stages if each.name == "backoff"] == lost


@pytest.mark.parametrize("part", ["", "/autoscaler.log.xz"])
def test_instances_that_never_registered_have_no_time_to_capacity(part):
    (stats,) = report_of(f"structured/never-registers{part}").node_add_stats

    assert (stats.count, stats.failed, stats.seconds) == (6, 4, None)


@pytest.mark.parametrize(("leftover", "failed"), [(False, 1), (True, 0)])
def test_of_a_finished_scale_up_only_what_is_newly_removed_has_failed(leftover, failed):
    removal = "Removing 1 unregistered nodes for node group a"
    records = [
        *scale_up(T, "a", 3),
        *lines(T + 10, "Starting main loop", *[removal] * leftover),
        *lines(T + 20, "Starting main loop", "Scale up in group a finished successfully", removal),
    ]
    (stats,) = run_core(records).report.node_add_stats

    assert (stats.completed, stats.failed) == (3 - failed, failed)


def test_from_a_log_alone_the_length_is_an_upper_bound():
    report = report_of("recordings/healthy-scale-up/autoscaler.log.xz")
    (stats,) = report.node_add_stats

    assert captions.outcome(report.node_adds[0]) == "completed in at most 30.3 s"
    assert (stats.basis, stats.slowest_stage) == ("upper-bound", None)


def test_an_add_whose_pod_never_ran_says_so():
    adds = report_of("recordings/healthy-scale-up").node_adds

    assert captions.outcome(adds[-1]) == "ready after 27.9 s, but no pod ran on it"
    assert captions.outcome_counts(adds) == "2 completed, 1 ready with no pod running"


def test_instances_that_fail_together_share_a_record_and_are_each_counted():
    replayed = run_core([*scale_up(T, "a", 500), *stockout(T + 10, "a", 500), *idle(T + 20, 2)])
    metrics = Metrics()
    for sealed in replayed.sealed:
        metrics.observe(sealed)
    families = text_string_to_metric_families(metrics.render("text/plain")[0].decode())
    (counter,) = (each for each in families if each.name == "ca_profiler_node_adds")
    roots = [each.root for each in replayed.traces if each.root.name == names.NODE_ADD]

    assert [add.count for add in replayed.report.node_adds] == [1] * 20 + [480]
    assert replayed.report.node_add_stats[0].failed == 500
    assert sum(each.value for each in counter.samples if each.name.endswith("_total")) == 500
    assert roots[-1].attributes[names.INSTANCES] == 480


def test_now_says_when_a_failure_that_keeps_coming_back_was_first_seen():
    now = run_core(failing_hours(T, 1, 2)).report.now

    assert "(4 min 33 s), first seen 15:06:50" in captions.now_extent(now)


def test_a_long_report_is_written_in_small_parts():
    report = run_core(failing_hours(T, 2, 500)).report

    parts = list(in_parts(report))

    assert b"".join(parts) == encode(report)
    assert max(map(len, parts)) < len(encode(report.node_adds))
