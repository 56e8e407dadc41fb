"""Node adds are rare, so the dashboard's figures must be right from the first one."""

import pytest

from dashboards import links
from profiler.sinks.series import NODE_ADD_DURATION, NODE_ADD_STAGE
from tests.grafana.boards import BOARDS, defaults, interpolate, panel
from tests.grafana.stories import promtool_test, series

pytestmark = pytest.mark.server


def shows(title, value):
    """The panel's last query, over the last half of a story."""
    chosen = defaults(BOARDS[links.NODE_ADDS]) | {"namespace": "kube-system", "__range": "30m"}
    query = interpolate(panel(links.NODE_ADDS, title)["targets"][-1]["expr"], chosen)
    expected = [{"labels": "{}", "value": value}]
    return [{"expr": f"round({query})", "eval_time": "59m", "exp_samples": expected}]


@pytest.mark.parametrize(
    ("counts", "failures"), [("_x50 2x9", 2), ("5x40 6x18", 1), ("5x28 stale stale 5x28", 0)]
)
def test_a_total_has_a_first_failure_and_no_old_one(tmp_path, counts, failures):
    story = series("node_adds_total", counts, node_group="gpu", outcome="failed")
    promtool_test(tmp_path, story, promql_expr_test=shows("Failed or timed out", failures))


@pytest.mark.parametrize("before", ["_x50", "0x49"], ids=["a group's first", "a later one"])
def test_one_add_of_307_seconds_has_a_p90_of_under_six_minutes(tmp_path, before):
    story = {}
    for bound in (*NODE_ADD_DURATION.buckets, "+Inf"):
        counts = f"{before} {int(float(bound) >= 307)}x9"
        story |= series("node_add_duration_seconds_bucket", counts, le=str(bound))

    promtool_test(tmp_path, story, promql_expr_test=shows("Time to add a node", 354))


@pytest.mark.parametrize("histogram", [NODE_ADD_DURATION, NODE_ADD_STAGE])
def test_the_released_buckets_are_kept(histogram):
    assert {1, 5, 15, 30, 60, 90, 120, 180, 300, 600, 900, 1800} <= set(histogram.buckets)
