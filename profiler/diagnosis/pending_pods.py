"""Which pods wait in a period, and what keeps each node group from helping them."""

import re

from profiler.diagnosis.memory import Memory, fits_while_filtering
from profiler.diagnosis.progress import gauges
from profiler.diagnosis.words import count, listed
from profiler.model.facts import scaling
from profiler.model.facts.loop import Stage
from profiler.model.figures import Evidence
from profiler.model.report import Subject
from profiler.timeline.period import Period

# What controllers append to a workload's name: a template's hash and a random word, in
# Kubernetes's alphabet without vowels, or an ordinal.
_POD_SUFFIX = re.compile(r"(?:-[b-df-hj-np-tv-xz24-9]{6,10})?-[b-df-hj-np-tv-xz24-9]{5}$|-\d+$")


def workload_of(pod: str) -> Subject:
    """As far as the pod's name tells."""
    return Subject("workload", _POD_SUFFIX.sub("", pod))


def pending_pods(period: Period) -> list[str]:
    """Those that can be named."""
    facts = period.facts
    named = [fact.pod for fact in facts.of(scaling.Pending)]
    named += [fact.pod for fact in facts.of(scaling.TooNew) if fact.pod]
    if scaling.Pending not in facts:  # else the pods that matter are those without a place
        named += [fact.pod for fact in fits_while_filtering(period)]
    named = named or [fact.pod for fact in facts.of(scaling.GroupSkipped) if fact.pod]
    if not named and period.cluster.unschedulable:
        named = list(period.cluster.unschedulable)
    if any("/" not in pod for pod in named):  # some lines leave the namespace out
        full = {pod.partition("/")[2]: pod for pod in period.cluster.unschedulable}
        named = [full.get(pod, pod) for pod in named]
    return list(dict.fromkeys(named))


def pending_count(period: Period) -> int | None:
    """The most that any signal counts, since each can miss some."""
    facts, scrape = period.facts, gauges(period)
    counts = [counted.unschedulable for counted in facts.of(scaling.PodsCounted)]
    if period.cluster.watched:
        counts.append(len(period.cluster.unschedulable))
    if scrape and scrape.pending_pods is not None:
        counts.append(scrape.pending_pods)
    if period.reached.stage >= Stage.FILTER:
        logged = len({fact.pod for fact in facts.of(scaling.Pending)})
        logged += sum(fact.count for fact in facts.of(scaling.MorePending))
        logged += sum(fact.count or 0 for fact in facts.of(scaling.SomeFit))
        logged = max(logged, len(pending_pods(period)))
        if logged or (scaling.NonePending in facts and not some_fit(period)):
            counts.append(logged)
    return max(counts, default=None)


def some_fit(period: Period) -> scaling.SomeFit | None:
    return next((fit for fit in period.facts.of(scaling.SomeFit) if fit.count != 0), None)


def pods_in_words(period: Period) -> str:
    """As in "3 pending pods (a/b, a/c and 1 more)"."""
    names = pending_pods(period)
    total = max(pending_count(period) or 0, len(names))
    if scaling.Pending in period.facts:
        total = len(names) + sum(more.count for more in period.facts.of(scaling.MorePending))
    if total == 1 and names:
        return f"pod {names[0]}"
    if not total:
        return "the pending pods"
    return count(total, "pending pod") + (f" ({listed(names, 2, total)})" if names else "")


def left_without_nodes(period: Period) -> bool:
    """A scale-up was tried, or should have been, and none was made."""
    facts = period.facts
    if scaling.Resized in facts or scaling.GroupNotNeeded in facts or period.iteration is None:
        return False
    if scaling.NoOptions in facts:
        # To 1.15 this is also said while nodes are on their way, and at --v=1 nothing else is.
        old = (period.process.release or (1, 16)) < (1, 16)
        return not (old and scaling.Unregistered in facts and scaling.GroupSkipped not in facts)
    if scaling.GroupSkipped in facts:
        # Some groups are passed over on the way to any scale-up, so this one must have ended.
        ended = period.reached.stage > Stage.SCALE_UP or (
            period.close == "over" and not period.reached.lines_missing
        )
        return ended and scaling.Chosen not in facts
    if (
        period.reached.last_line is not None
        or not (scrape := gauges(period))
        or not period.scrapes.around
    ):
        return False
    tried = period.scrapes.timers is not None and "scaleUp" in period.scrapes.timers
    return tried and scrape.nodes_requested == period.scrapes.around[0].nodes_requested


def obstacles(period: Period, obstacle: scaling.Obstacle) -> list[scaling.GroupSkipped]:
    """The groups that this kept from helping, from the log or else from Events and the status."""
    if not left_without_nodes(period):
        return []
    logged = period.facts.of(scaling.GroupSkipped)
    if found := [skipped for skipped in logged if skipped.obstacle == obstacle]:
        return found
    if period.reached.start_line and logged:
        return []
    pending = set(pending_pods(period))
    refusals = [
        refusal
        for refusal in period.cluster.not_triggered.values()
        if obstacle in refusal.obstacles and refusal.pod in pending
        if not logged or obstacle in ("max-size", "limit")  # only these are logged at --v=4 alone
    ]
    groups = [
        group
        for group in period.cluster.groups
        if {
            "max-size": group.full,
            "backoff": group.backed_off,
            "unhealthy": not group.healthy,
        }.get(obstacle)
    ]
    if refusals:
        told = refusals[-1]
        names = [group.name for group in groups] or [""]
        return [
            scaling.GroupSkipped(told.at, name, obstacle, told.reason, told.pod) for name in names
        ]
    if (
        period.cluster.status
        and not logged
        and not any(pod in period.cluster.not_triggered for pod in pending)
    ):
        at = period.cluster.status.at
        return [
            scaling.GroupSkipped(
                Evidence(
                    "objects", at.time, f"the status ConfigMap shows {obstacle} for {group.name}"
                ),
                group.name,
                obstacle,
                group.error,
            )
            for group in groups
        ]
    return []


def groups_in_words(names: list[str]) -> str:
    known = [name for name in dict.fromkeys(names) if name]
    if not known:
        return "a node group"
    return f"node group{'s' if len(known) > 1 else ''} {listed(known)}"


def timed_out(memory: Memory, group: str) -> bool:
    setback = memory.setbacks.get(group)
    return setback is not None and isinstance(setback.fact, scaling.TimedOut)
