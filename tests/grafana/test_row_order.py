"""The order of a table's rows, in cases that no replayed cluster has."""

import pytest

from dashboards import links
from tests.grafana.boards import BOARDS, defaults, interpolate, panel
from tests.grafana.stories import ALWAYS, problem, promtool_test, series

pytestmark = pytest.mark.server


def places(uid, title, label, expected):
    """The table is sorted by the value of its first query."""
    table = panel(uid, title)
    *_, last = (each for each in table["transformations"] if each["id"] == "sortBy")
    assert last["options"]["sort"] in ([{"field": f, "desc": False}] for f in ("Value", "Value #A"))
    chosen = defaults(BOARDS[uid]) | {"namespace": "kube-system", "__range": "1h"}
    query = f"sum by ({label}) ({interpolate(table['targets'][0]['expr'], chosen)})"
    samples = [{"labels": f'{{{label}="{k}"}}', "value": place} for k, place in expected.items()]
    return [{"expr": query, "eval_time": "30m", "exp_samples": samples}]


def test_the_current_cause_is_first_and_a_symptom_is_last(tmp_path):
    story = (
        series("now_info", ALWAYS, cause="provider-error")
        | problem("provider-error")
        | problem("group-backoff", group="gpu", subject="gpu", symptom_of="provider-error")
        | problem("max-size", group="arm", subject="arm")
    )

    expected = {"provider-error": 0, "max-size": 1, "group-backoff": 2}
    checks = places(links.IDLE, "Open problems", "cause", expected)
    promtool_test(tmp_path, story, promql_expr_test=checks)


def test_clusters_of_one_tier_follow_their_pending_pods_though_some_are_unknown(tmp_path):
    story = series("build_info", "1 stale", cluster="gone")
    for cluster, cause, pods in (
        ("stalled", "loop-stalled", "0x60"),
        ("many", "max-size", "7x60"),
        ("few", "no-fit", "1x60"),
        ("unknown", "max-size", "_"),
    ):
        story |= series("build_info", ALWAYS, cluster=cluster)
        story |= series("current_cause", ALWAYS, cluster=cluster, cause=cause)
        story |= series("pending_pods", pods, cluster=cluster)

    expected = {"gone": 0, "stalled": 1, "many": 2.125, "few": 2.5, "unknown": 3}
    checks = places(links.FLEET, "Clusters", "cluster", expected)
    promtool_test(tmp_path, story, promql_expr_test=checks)
