"""The alert rules. Most rest on findings, which already tell a decoy from a cause."""

from collections.abc import Sequence

from dashboards import links
from dashboards.promql import labelled
from profiler.diagnosis.causes import CAUSES
from profiler.sinks import series

Rule = dict[str, object]

# One autoscaler with all its replicas. No alert names a pod, so a restart does not reset it.
_AUTOSCALER = "cluster, namespace, job"
_REPLICA = f"{_AUTOSCALER}, instance"

_LEADER, _BUILD = series.LEADER.name, series.BUILD.name
_STANDBYS = f"({_LEADER} == 0 and on ({_AUTOSCALER}) {_LEADER} == 1)"
_SEEN_LATELY = f"max_over_time({_BUILD}[6h])"
_UNREACHABLE = f"(up == 0 and on ({_REPLICA}) {_SEEN_LATELY})"

_IN_GROUP = "{{ with $labels.node_group }} in node group {{ . }}{{ end }}"
_OF_AUTOSCALER = (
    "var-cluster={{ $labels.cluster | urlquery }}&var-namespace={{ $labels.namespace | urlquery }}"
)


def rules() -> dict[str, object]:
    stopped = _tier(1, "standby", "loop-stalled", "autoscaler-absent")
    throttled = ["client-throttled", "server-throttled"]
    of_the_autoscaler = [
        _finding("NotRunning", ["autoscaler-absent"], "3m", "critical"),
        _finding("LoopStalled", ["loop-stalled"], "3m", "critical"),
        _finding("LoopNotRunning", stopped, "5m", "critical"),
        _no_leader(),
        _finding("IterationsEndEarly", _tier(2), "10m", "critical"),
        _finding("PodsWithoutNode", _tier(3), "15m", "warning"),
        _finding("LoopThrottled", throttled, "15m", "warning", links.API),
        _finding("LoopSlow", _tier(4, *throttled), "15m", "warning"),
        # A blocked scale-down costs money, but is often meant.
        _finding("KeepsFailing", _tier(5, "scale-down-blocked"), "15m", "warning"),
        _node_add_slow(),
        _node_add_failing(),
    ]
    return {
        "groups": [
            {"name": "ca-profiler.autoscaler", "rules": of_the_autoscaler},
            {
                "name": "ca-profiler.profiler",
                "rules": [_blind([*stopped, "autoscaler-absent"]), _absent()],
            },
        ]
    }


def _tier(tier: int, *but: str) -> list[str]:
    causes = (each for each in CAUSES.values() if each.tier == tier and not each.often_meant)
    return [cause.id for cause in causes if cause.id not in but]


def _findings(causes: Sequence[str]) -> str:
    return f'{series.FINDING_ACTIVE.name}{{cause=~"{"|".join(causes)}"}}'


def _finding(
    name: str, causes: Sequence[str], wait: str, severity: str, uid: str = links.IDLE
) -> Rule:
    # The window bridges one good iteration among bad ones.
    lasting = f"max_over_time({_findings(causes)}[2m]) unless on ({_REPLICA}) {_STANDBYS}"
    expression = f"max by ({_AUTOSCALER}, cause, node_group) ({lasting})"
    return _rule(name, expression, wait, severity, *_texts(causes), uid)


def _no_leader() -> Rule:
    # The leader may be a replica that we cannot see, or whose role we do not know.
    standing_by = f"count by ({_AUTOSCALER}) ({_LEADER} == 0)"
    replicas = f"count by ({_AUTOSCALER}) ({_BUILD} or on ({_REPLICA}) {_UNREACHABLE})"
    return _rule(
        "NoLeader",
        labelled(f"{standing_by} == {replicas}", "cause", "standby"),
        "5m",
        "critical",
        "No replica leads",
        "Every replica stands by, so no loop runs. See who holds the autoscaler's Lease.",
    )


def _node_add_slow() -> Rule:
    age = f"max by ({_AUTOSCALER}, node_group) ({series.NODE_ADD_AGE.name}) > 600"
    return _rule(
        "NodeAddSlow",
        labelled(age, "cause", "waiting-for-nodes"),
        "1m",
        "warning",
        "A node add is slow",
        "A node was requested {{ $value | humanizeDuration }} ago, and its add has not ended. "
        "Look at the instance in the cloud, and at its boot log.",
        links.NODE_ADDS,
    )


def _node_add_failing() -> Rule:
    latest = f"max by ({_AUTOSCALER}, cause, node_group) ({series.NODE_ADD_LAST_FAILURE.name})"
    _, description = _texts(["group-backoff", "node-never-registered", "node-not-ready"])
    # It outlasts a backoff of 5 minutes and a timeout of 15, so repeated failures are one alert.
    recent = f"time() - {latest} < 25 * 60"
    return _rule(
        "NodeAddFailing", recent, "1m", "warning", "A node add failed", description, links.NODE_ADDS
    )


def _blind(stopped: Sequence[str]) -> Rule:
    # An autoscaler that is known to be down has neither signal, and has its own alert.
    sighted = f'{series.SIGNAL_UP.name}{{signal=~"log|metrics"}} == 1'
    # Where a provider runs the autoscaler, its status ConfigMap alone shows the loop.
    sighted += f" or time() - {series.LAST_COMPLETE.name} < 300"
    blind = f"{_BUILD} unless on ({_REPLICA}) ({sighted} or {_findings(stopped)} or {_STANDBYS})"
    return _rule(
        "ProfilerBlind",
        labelled(f"max by ({_AUTOSCALER}) ({blind})", "cause", "unknown"),
        "10m",
        "warning",
        "The profiler cannot see the loop",
        "Neither the autoscaler's log, its metrics nor its status shows the loop, so the other "
        "alerts cannot fire. Run `ca-profiler doctor` in its container.",
    )


def _absent() -> Rule:
    gone = f"{_SEEN_LATELY} unless on ({_AUTOSCALER}) {_BUILD}"
    missing = f"max by ({_AUTOSCALER}) (({gone}) or {_UNREACHABLE}) or on () absent({_BUILD})"
    return _rule(
        "ProfilerAbsent",
        labelled(missing, "cause", "unknown"),
        "10m",
        "warning",
        "The profiler is not being scraped",
        "The other alerts cannot fire without it. Check that its container runs, and that "
        "Prometheus has it as a target.",
    )


def _texts(causes: Sequence[str]) -> tuple[str, str]:
    """Templates for the title and the advice of whichever cause the alert has."""

    def either(texts: list[str]) -> str:
        return "".join(
            f'{{{{ if eq $labels.cause "{cause}" }}}}{_as_template(text)}{{{{ end }}}}'
            for cause, text in zip(causes, texts, strict=True)
        )

    known = [CAUSES[cause] for cause in causes]
    return either([c.title for c in known]), either([f"{c.meaning} {c.advice}" for c in known])


def _as_template(text: str) -> str:
    escaped = text.replace("{{", '{{ "{{" }}')
    return escaped.replace("<group>", '{{ or $labels.node_group "<group>" }}')


def _rule(
    name: str,
    expression: str,
    wait: str,
    severity: str,
    title: str,
    description: str,
    uid: str = links.IDLE,
) -> Rule:
    return {
        "alert": f"ClusterAutoscaler{name}",
        "expr": expression,
        "for": wait,
        "labels": {"severity": severity},
        "annotations": {
            "summary": f"{title} ({{{{ $labels.cause }}}}{_IN_GROUP})",
            "description": description,
            "runbook_url": "RUNBOOK_URL#{{ $labels.cause }}",
            "dashboard_url": f"GRAFANA_URL/d/{uid}?{_OF_AUTOSCALER}",
        },
    }
