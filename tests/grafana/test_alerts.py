"""Each story is an hour of series, one sample a minute, that promtool runs the real rules over."""

import json
import subprocess

import pytest
from ruamel.yaml import YAML

from dashboards import links
from dashboards.files import RULES
from profiler.diagnosis.causes import CAUSES
from tests.grafana.boards import BOARDS, defaults, interpolate, panel
from tests.grafana.promtool import promtool

pytestmark = pytest.mark.server

AUTOSCALER = {"namespace": "kube-system", "job": "ca-profiler"}
ALWAYS, NEVER = "1x60", "0x60"


def selector(name, labels):
    return name + "{" + ",".join(f'{key}="{value}"' for key, value in labels.items()) + "}"


def series(name, values, pod="a", **labels):
    name = name if name == "up" else f"ca_profiler_{name}"
    return {selector(name, AUTOSCALER | {"instance": pod, "pod": pod} | labels): values}


def replica(pod="a", leader=ALWAYS, log=ALWAYS, **labels):
    return (
        series("up", ALWAYS, pod, **labels)
        | series("build_info", ALWAYS, pod, **labels)
        | series("signal_up", log, pod, signal="log", **labels)
        | (series("leader", leader, pod, **labels) if leader else {})
    )


def problem(cause, values=ALWAYS, group="", pod="a", **labels):
    named = {"node_group": group} if group else {}
    return series("finding_active", values, pod, cause=cause, **named, **labels)


def standby(pod="b", **changes):
    return replica(pod, leader=NEVER, **changes) | problem("standby", pod=pod)


def unreachable(pod):
    return series("up", "1 0x59", pod) | series("build_info", "1 stale", pod)


def add_in_flight(ages):
    return series("node_add_oldest_age_seconds", ages, node_group="gpu")


def add_failed(times):
    name = "node_add_last_failure_timestamp_seconds"
    return series(name, times, cause="group-backoff", node_group="gpu")


# A story, and each alert that fires at any time in it: (name, cause) or (name, cause, group).
FIRING = {
    "a stall": (replica() | problem("loop-stalled"), ("LoopStalled", "loop-stalled")),
    "a Deployment at zero": (
        replica(leader=None, log=NEVER) | problem("autoscaler-absent"),
        ("NotRunning", "autoscaler-absent"),
    ),
    "a crash loop, with no signal and no leader": (
        replica(leader=None, log=NEVER) | problem("crash-restart"),
        ("LoopNotRunning", "crash-restart"),
    ),
    "only standbys": (standby("a") | standby("b"), ("NoLeader", "standby")),
    "early ends beside a standby": (
        replica() | standby() | problem("silent-exit"),
        ("IterationsEndEarly", "silent-exit"),
    ),
    "throttling with a good iteration now and then": (
        replica() | problem("client-throttled", "1 1 stale " * 20),
        ("LoopThrottled", "client-throttled"),
    ),
    "throttling across a new pod": (
        replica()
        | problem("server-throttled", "1x10 stale")
        | problem("server-throttled", "_x10 1x10 stale", pod="b"),
        ("LoopThrottled", "server-throttled"),
    ),
    "a slow cloud": (replica() | problem("provider-slow"), ("LoopSlow", "provider-slow")),
    "a retry loop": (replica() | problem("retry-loop"), ("KeepsFailing", "retry-loop")),
    "two full groups": (
        replica() | problem("max-size", group="gpu") | problem("max-size", group="arm"),
        ("PodsWithoutNode", "max-size", "gpu"),
        ("PodsWithoutNode", "max-size", "arm"),
    ),
    "a node that does not come": (
        replica() | add_in_flight("0+60x14 stale"),
        ("NodeAddSlow", "waiting-for-nodes", "gpu"),
    ),
    "a group's first failure": (
        replica() | add_failed("_x10 600x49"),
        ("NodeAddFailing", "group-backoff", "gpu"),
    ),
    "a lost log": (replica(log="1 0x59"), ("ProfilerBlind", "unknown")),
    "a pod that is gone": (series("build_info", "1 stale"), ("ProfilerAbsent", "unknown")),
    "the leader's profiler is down, which is not a missing leader": (
        unreachable("a") | standby(),
        ("ProfilerAbsent", "unknown"),
    ),
}

DECOYS = {
    "a healthy idle loop": replica() | series("current_cause", ALWAYS, cause="nothing-to-do"),
    "a managed autoscaler, seen by its status": replica(leader=None, log=NEVER)
    | series("last_complete_iteration_timestamp_seconds", "0+60x60"),
    "a standby": replica() | standby(),
    "a standby in trouble": replica() | standby(log=NEVER) | problem("cache-not-synced", pod="b"),
    "a standby beside a replica of unknown role": replica(leader=None) | standby(),
    "a handover": replica(leader="1x9 0x50")
    | replica("b", leader="0x11 1x48")
    | problem("lost-leadership", "_x10 1 1 stale"),
    "start-up throttling": replica()
    | series("throttle_wait_seconds_total", "0+600x5 3000x54", origin="background")
    | problem("client-throttled", "1x5 stale"),
    "harmless RBAC noise": replica() | series("harmless_finding_active", ALWAYS, cause="forbidden"),
    "one long iteration": replica() | problem("loop-stalled", "_x5 1 stale"),
    "a pod that keeps its node": replica() | problem("scale-down-blocked"),
    "a node that comes in five minutes": replica() | add_in_flight("0+60x5 stale"),
    "a failure of an hour ago": replica() | add_failed("-3600x60"),
    "metrics without a log": replica(log=NEVER) | series("signal_up", ALWAYS, signal="metrics"),
    "a rollout": series("up", "1x9 0 stale", "old")
    | series("build_info", "1x9 stale", "old")
    | replica(),
}


def promtool_test(tmp_path, story, **checks):
    test = {
        "interval": "1m",
        "input_series": [{"series": name, "values": each.strip()} for name, each in story.items()],
    }
    file = tmp_path / "test.json"
    file.write_text(json.dumps({"rule_files": [str(RULES)], "tests": [test | checks]}))
    ran = subprocess.run([promtool(), "test", "rules", file], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr


def ever_firing(*alerts):
    def sample(name, cause, group=None):
        labels = {"alertname": f"ClusterAutoscaler{name}", "cause": cause}
        return {
            "labels": selector("", labels | ({"node_group": group} if group else {})),
            "value": 1,
        }

    query = (
        'count by (alertname, cause, node_group) (max_over_time(ALERTS{alertstate="firing"}[1h]))'
    )
    return [{"expr": query, "eval_time": "59m", "exp_samples": [sample(*each) for each in alerts]}]


def rules():
    return [rule for group in YAML(typ="safe").load(RULES)["groups"] for rule in group["rules"]]


@pytest.mark.parametrize("name", FIRING)
def test_a_problem_fires_its_alert_and_no_other(tmp_path, name):
    story, *alerts = FIRING[name]
    promtool_test(tmp_path, story, promql_expr_test=ever_firing(*alerts))


@pytest.mark.parametrize("name", DECOYS)
def test_a_decoy_fires_nothing(tmp_path, name):
    promtool_test(tmp_path, DECOYS[name], promql_expr_test=ever_firing())


def test_a_profiler_that_was_never_scraped_is_absent(tmp_path):
    story = series("up", NEVER)
    promtool_test(tmp_path, story, promql_expr_test=ever_firing(("ProfilerAbsent", "unknown")))


def test_another_clusters_leader_does_not_hide_a_missing_one(tmp_path):
    story = replica(cluster="eu") | standby(cluster="us")
    promtool_test(tmp_path, story, promql_expr_test=ever_firing(("NoLeader", "standby")))


def test_an_alert_says_what_where_and_what_next(tmp_path):
    cause = CAUSES["max-size"]
    labels = {"cause": cause.id, "node_group": "gpu", "cluster": "eu 1", "severity": "warning"}
    annotations = {
        "summary": f"{cause.title} (max-size in node group gpu)",
        "description": f"{cause.meaning} {cause.advice}".replace("<group>", "gpu"),
        "runbook_url": "RUNBOOK_URL#max-size",
        "dashboard_url": "GRAFANA_URL/d/ca-profiler-idle"
        "?var-cluster=eu+1&var-namespace=kube-system",
    }
    expected = {
        "alertname": "ClusterAutoscalerPodsWithoutNode",
        "eval_time": "20m",
        "exp_alerts": [{"exp_labels": AUTOSCALER | labels, "exp_annotations": annotations}],
    }

    story = problem(cause.id, group="gpu", cluster="eu 1")
    promtool_test(tmp_path, story, alert_rule_test=[expected])


@pytest.mark.parametrize(
    ("counts", "failures"), [("_x50 2x9", 2), ("5x40 6x18", 1), ("5x28 stale stale 5x28", 0)]
)
def test_a_dashboards_total_has_a_first_failure_and_no_old_one(tmp_path, counts, failures):
    chosen = defaults(BOARDS[links.NODE_ADDS]) | {"namespace": "kube-system", "__range": "30m"}
    [target] = panel(links.NODE_ADDS, "Failed or timed out")["targets"]
    check = {
        "expr": interpolate(target["expr"], chosen),
        "eval_time": "59m",
        "exp_samples": [{"labels": "{}", "value": failures}],
    }

    story = series("node_adds_total", counts, node_group="gpu", outcome="failed")
    promtool_test(tmp_path, story, promql_expr_test=[check])


def test_every_alert_has_a_story_and_a_dashboard():
    told = {f"ClusterAutoscaler{alert[0]}" for _, *alerts in FIRING.values() for alert in alerts}
    linked = {rule["annotations"]["dashboard_url"].split("/")[2].split("?")[0] for rule in rules()}

    assert {rule["alert"] for rule in rules()} == told
    assert linked <= set(BOARDS)
