"""A story is an hour of series, one sample a minute, that promtool runs the real rules over."""

import json
import subprocess

from dashboards.files import RULES
from tests.grafana.promtool import promtool

AUTOSCALER = {"namespace": "kube-system", "job": "ca-profiler"}
ALWAYS, NEVER = "1x60", "0x60"
RISING = "0+60x60"  # also the time, in seconds
_NAMING = ("cause", "node_group", "workload")


def selector(name, labels):
    pairs = (f"{key}={json.dumps(value)}" for key, value in labels.items() if value)
    return name + "{" + ",".join(pairs) + "}"


def series(name, values, pod="a", **labels):
    name = name if name == "up" else f"ca_profiler_{name}"
    return {selector(name, AUTOSCALER | {"instance": pod, "pod": pod} | labels): values}


def replica(pod="a", leader=ALWAYS, log=ALWAYS, loop=RISING, scraped=ALWAYS, **labels):
    """`loop` counts its iterations."""
    told = {
        "up": scraped,
        "build_info": scraped,
        "now_info": scraped,
        "leader": leader,
        "iteration_duration_seconds_count": loop,
    }
    story = series("signal_up", log, pod, signal="log", **labels)
    for name, values in told.items():
        story |= series(name, values, pod, **labels) if values else {}
    return story


def replica_until(minute, pod="a"):
    there = f"1x{minute} stale"
    return replica(pod, there, there, f"0+60x{minute} stale", there)


def problem(cause, values=ALWAYS, group="", pod="a", cluster="", **labels):
    both = {"cause": cause, "node_group": group, "cluster": cluster}
    labels = {"subject_kind": "node-group" if group else "autoscaler"} | labels
    return series("finding_active", values, pod, **both) | series(
        "problem_info", values, pod, **both, **labels
    )


def waiting(workload, cause, values=ALWAYS, group="", **labels):
    named = {"workload_namespace": "shop", "workload": workload, "node_group": group}
    return series("workload_pending_pods", values, cause=cause, **named, **labels)


def standby(pod="b", **changes):
    story = replica(pod, leader=NEVER, loop=NEVER, **changes)
    cluster = changes.get("cluster", "")
    story |= series("current_cause", ALWAYS, pod, cause="standby", cluster=cluster)
    return story | problem("standby", pod=pod, cluster=cluster)


def unreachable(pod):
    return series("up", "1 0x59", pod) | series("build_info", "1 stale", pod)


def add_in_flight(ages):
    return series("node_add_oldest_age_seconds", ages, node_group="gpu")


def add_failed(times, cause="group-backoff"):
    return series("node_add_last_failure_timestamp_seconds", times, cause=cause, node_group="gpu")


def add_completed(times_requested):
    return series("node_add_last_success_timestamp_seconds", times_requested, node_group="gpu")


def promtool_test(directory, story, **checks):
    test = {
        "interval": "1m",
        "input_series": [{"series": name, "values": each.strip()} for name, each in story.items()],
    }
    file = directory / "test.json"
    file.write_text(json.dumps({"rule_files": [str(RULES)], "tests": [test | checks]}))
    command = [promtool(), "test", "rules", file]
    # Collecting garbage takes a third of its short life.
    ran = subprocess.run(command, capture_output=True, text=True, env={"GOGC": "off"})
    assert ran.returncode == 0, ran.stdout + ran.stderr


def ever_firing(*alerts):
    """An alert is its name and cause, then its group and workload if it has them."""
    return _firing("max_over_time({}[1h])", 59, alerts)


def firing_at(minute, *alerts):
    return _firing("{}", minute, alerts)


def firing_from(minute, *alerts):
    """Those that fire at every evaluation from then on."""
    return _firing(f"count_over_time({{}}[{60 - minute}m]) >= {60 - minute}", 59, alerts)


def _firing(when, minute, alerts):
    def sample(name, *values):
        labels = {"alertname": f"ClusterAutoscaler{name}"} | dict(
            zip(_NAMING, values, strict=False)
        )
        return {"labels": selector("", labels), "value": 1}

    found = when.format('ALERTS{alertstate="firing"}')
    return {
        "expr": f"count by (alertname, {', '.join(_NAMING)}) ({found})",
        "eval_time": f"{minute}m30s",
        "exp_samples": [sample(*each) for each in alerts],
    }
