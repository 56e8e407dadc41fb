"""Sets a pod against each node group: can the group grow, and would its node take the pod?

The autoscaler does not check whether a pod fits a full, backed-off or unhealthy group. We tell
that from the group's own Nodes, from an earlier iteration, or from what the scheduler says.
"""

import re
from collections import Counter
from collections.abc import Collection
from itertools import chain

from msgspec.structs import replace

from profiler.cluster.groups import NodeGroup
from profiler.cluster.model import Cluster
from profiler.cluster.nodes.membership import is_outside_groups
from profiler.cluster.workloads.decision import ScaleUpDecision
from profiler.cluster.workloads.fit import check_groups, check_nodes
from profiler.cluster.workloads.refusals import (
    BY_OTHER_PODS,
    Fit,
    GroupFit,
    checks_resources_first,
    kind_in,
    misfits_of,
)
from profiler.cluster.workloads.state import PodVerdict, WaitingPod
from profiler.model.facts import scaling
from profiler.model.facts.cluster import GroupStatus, NodeSeen

_BY_ZONE = re.compile(r"node\(s\) [^,]*(?:anti-affinity rules|[vV]olume(?:'s)? node affinity)")
# The status shows these obstacles, and it is fresher than any Event.
_IN_THE_STATUS: tuple[scaling.Obstacle, ...] = ("max-size", "backoff")
_CHECKED_FIRST = ("max-size", "backoff", "taint", "unhealthy", "label")
# Most groups have labels of these kinds, so a selector on one does not point to a certain group.
_COMMON_LABELS = re.compile(r"(?:^|[./])(?:os|arch|zone|region)$")


def groups_for(
    pod: WaitingPod, cluster: Cluster, replica: PodVerdict | None
) -> tuple[GroupFit, ...]:
    """Returns how each group that any signal names stands to the pod.

    `replica` is the verdict on another pod of the same template, if one has been judged.
    """
    if replica and replica.groups and cluster.workloads.decision.whole and _holds_for(pod, replica):
        return replica.groups
    decision, limit = cluster.workloads.decision, cluster.workloads.decision.node_limit
    names, known, found = _names(pod, cluster), cluster.groups.by_name, []
    has_nodes = cluster.objects.sample_nodes
    nodes = list(map(cluster.membership.nodes_of, names)) if has_nodes else [[]] * len(names)
    all_checked, refusals, skips = decision.whole and pod.needs_node, pod.misfits, decision.skipped
    offered = {*decision.resized, *decision.options}
    for name, own, ours in zip(names, nodes, check_groups(pod.seen, nodes, cluster), strict=True):
        group = known.get(name) or NodeGroup(name)
        skipped = replace(limit, group=name) if limit else skips.get(name)
        logged = refusals.get(name)
        if not (all_checked or skipped or logged or name in offered):
            skipped = group.obstacle if group.status else _backoff_by_events(group, pod)
        empty = False if own else _is_empty(group.status) if group.status else None
        if logged:  # This iteration's check is the best account of the fit.
            # A line without the namespace may be about another pod of the same name.
            about = logged.pod
            sure = not about or "/" in about or about not in decision.misfits or "/" not in pod.name
            best = Fit(False, sure, logged, ours.misfits, logged.reason)
        else:
            best = _fit(group, ours, pod, decision)
        found.append(GroupFit(group, skipped, best, empty, False, ours.doubts))
    return _with_meant(_with_refusal(found, pod, cluster), pod)


def _names(pod: WaitingPod, cluster: Cluster) -> Collection[str]:
    """Returns the name of each group that may matter to the pod, in the order of the signals."""
    decision = cluster.workloads.decision
    others = [each.name for each in cluster.objects.groups]
    others += pod.trigger.groups if pod.trigger and not decision.whole else ()
    if not (decision.whole or cluster.objects.groups) and pod.misfits:
        others += cluster.groups.by_name
    others += pod.workload.checks if decision.node_limit else ()
    names: dict[str, object] = {**decision.skipped, **pod.misfits}
    names |= {**decision.resized, **decision.options, **dict.fromkeys(others)}
    return [""] if decision.node_limit and not names else names


def _holds_for(pod: WaitingPod, replica: PodVerdict) -> bool:
    """Returns whether the autoscaler checked one pod for both, and nothing else sets them apart."""
    other, seen = replica.pod, replica.pod.seen
    return (
        all(each.needs_node and not each.trigger for each in (pod, other))
        and not any(each.seen and each.seen.claims for each in (pod, other))
        and (pod.misfits, pod.requirements) == (other.misfits, other.requirements)
        and not (seen and any(each.fit.fact is seen for each in replica.groups))
    )


def undiscovered_node(verdict: PodVerdict, cluster: Cluster) -> NodeSeen | None:
    """Returns a Node that the pod's selector points to, if no known group has such Nodes."""
    pod, known = verdict.pod, verdict.groups
    if not (pod.requirements and selected_values(pod) and known):
        return None
    if any(each.meant or (each.fit.takes is not False and not each.empty) for each in known):
        return None
    ungrouped = (
        node for node in cluster.objects.sample_nodes if not cluster.membership.group_of(node)
    )
    return next(
        (
            n
            for n in ungrouped
            if not is_outside_groups(n) and check_nodes(pod.seen, [n], cluster).takes
        ),
        None,
    )


def _with_meant(found: list[GroupFit], pod: WaitingPod) -> tuple[GroupFit, ...]:
    """Marks the groups that the pod's selector points to, by their labels or by their names."""
    if not (values := selected_values(pod)) and pod.requirements:
        return tuple(found)
    # Most groups refuse a pod in the same words, so one of them stands for the others.
    alike = [(each.fit.takes, each.fit.said, each.fit.misfits, each.doubts) for each in found]
    samples = dict(zip(alike, found, strict=True))
    labels = {
        key: any(misfit.kind == "label" for misfit in misfits_of(each, None))
        for key, each in samples.items()
    }
    if not (values or any(labels.values())):
        return tuple(found)
    resources_first = checks_resources_first(samples.values())
    before_labels = ("claim", "taint", *(["resource"] if resources_first else []))

    def got_past_labels(fit: Fit) -> bool:
        # The scheduler stops at its first objection, so an early one leaves the labels open.
        got_further = fit.said and kind_in(fit.said) not in before_labels
        return bool(fit.takes or fit.misfits or got_further)

    have_labels = {key for key, e in samples.items() if not labels[key] and got_past_labels(e.fit)}
    if not (values or have_labels):
        return tuple(found)
    return tuple(
        replace(each, meant=True)
        if key in have_labels or (values and is_named_by(each.name, values))
        else each
        for each, key in zip(found, alike, strict=True)
    )


def is_named_by(group: str, values: Collection[str]) -> bool:
    """Returns whether one of these label values is the group's name, or a part of its id."""
    words = f"-{re.sub('[/._]', '-', group)}-"
    return any(len(value) > 1 and f"-{value}-" in words for value in values)


def _backoff_by_events(group: NodeGroup, pod: WaitingPod) -> scaling.GroupSkipped | None:
    """Infers a backoff from a failure that followed the scale-up which this pod triggered."""
    event, refusal = group.event, pod.refusal
    if not (event and group.failure and pod.trigger) or isinstance(event.told, scaling.Resized):
        return None
    over = refusal and "backoff" not in refusal.obstacles and refusal.sent > event.sent
    if over or event.sent < pod.trigger.sent:
        return None
    return scaling.GroupSkipped(event.at, group.name, "backoff")


def _with_refusal(groups: list[GroupFit], pod: WaitingPod, cluster: Cluster) -> list[GroupFit]:
    """Adds the pod's NotTriggerScaleUp Event, which counts groups by reason and names none."""
    refusal, decision = pod.refusal, cluster.workloads.decision
    if refusal is None or decision.resized or (decision.whole and pod.needs_node):
        return groups
    groups = _with_counted_reasons(groups, refusal, pod)
    told = {each.obstacle: each.text for each in refusal.reasons if each.obstacle != "no-fit"}
    misfit = ", ".join(each.text for each in refusal.reasons if each.obstacle == "no-fit") or None
    shown = {each.skipped.obstacle for each in groups if each.skipped}
    if cluster.objects.groups:
        shown.update(_IN_THE_STATUS)
    elif decision.said_so and (pod.misfits or decision.skipped):
        shown.update(("backoff", "unhealthy"))  # The log shows these at any verbosity.
    unplaced = [
        scaling.GroupSkipped(refusal.at, "", obstacle, reason)
        for obstacle, reason in told.items()
        if obstacle not in shown
    ]
    joined = [
        each
        if each.skipped or each.name in pod.misfits or each.fit.fact is refusal
        else _refused(each, pod, misfit, unplaced)
        for each in groups
    ]
    shown = {each.skipped.obstacle for each in joined if each.skipped}
    if not cluster.objects.groups or not joined:
        unnamed = NodeGroup("")
        joined += [
            GroupFit(unnamed, each, _fit_by_scheduler(pod, has_nodes=each.obstacle == "max-size"))
            for each in unplaced
            if each.obstacle not in shown
        ]
        if misfit and not any(each.fit.said for each in joined if not each.skipped):
            is_sure = kind_in(misfit) != "claim" and not refusal.is_cut
            refused = Fit(False, is_sure, refusal, said=misfit)
            doubts = check_nodes(pod.seen, (), cluster).doubts
            joined.append(GroupFit(unnamed, None, refused, doubts=doubts))
    return joined


def _with_counted_reasons(
    groups: list[GroupFit], refusal: scaling.NotTriggerScaleUp, pod: WaitingPod
) -> list[GroupFit]:
    """Gives a group that we cannot check the Event's reason that the other groups leave over."""
    left = Counter[str]()
    for reason in refusal.reasons:
        left[_kind_of(reason)] += reason.groups
    unchecked = []
    for each in groups:
        if each.skipped and left[each.skipped.obstacle] > 0:
            left[each.skipped.obstacle] -= 1
        elif each.fit.takes is False and (misfits := misfits_of(each, None)):
            # The scheduler reports only the first of its checks that fails.
            left[min((misfit.kind for misfit in misfits), key=_rank)] -= 1
        elif each.fit.takes is None:
            unchecked.append(each.name)
    reasons = [each for each in refusal.reasons if left[_kind_of(each)] > 0]
    if not (reasons and unchecked and all(each.group.status for each in groups)):
        return groups
    # The group that the pod is meant for comes furthest through those checks.
    furthest, values = max(reasons, key=lambda each: _rank(_kind_of(each))), selected_values(pod)
    misfits_only = all(each.obstacle == "no-fit" for each in reasons)
    # But a taint stops a pod that tolerates none at its own group as it does at any other.
    tolerated = pod.requirements.tolerations if pod.requirements else ()
    tolerates_none = all("kubernetes.io/" in each.key for each in tolerated)
    may_be_a_taint = tolerates_none and unchecked[1:] and "taint" in map(_kind_of, reasons)

    def with_reason(group: GroupFit) -> GroupFit:
        meant = len(unchecked) == 1 or is_named_by(group.name, values)
        if furthest.obstacle == "no-fit" and (meant or misfits_only):
            said = furthest.text if meant else ", ".join(each.text for each in reasons)
            return replace(group, fit=Fit(False, False, refusal, said=said))
        if furthest.obstacle == "unhealthy" and meant and not (group.skipped or may_be_a_taint):
            # The Event has the same words for a healthy group whose template cannot be built.
            return replace(
                group, skipped=scaling.GroupSkipped(refusal.at, group.name, "no-template")
            )
        return group

    return [with_reason(each) if each.name in unchecked else each for each in groups]


def _kind_of(reason: scaling.CountedReason) -> str:
    return (kind_in(reason.text) if reason.obstacle == "no-fit" else None) or reason.obstacle


def _rank(kind: str) -> int:
    """Returns how far the scheduler's checks come before they fail for this kind of reason."""
    return _CHECKED_FIRST.index(kind) if kind in _CHECKED_FIRST else len(_CHECKED_FIRST)


def selected_values(pod: WaitingPod) -> set[str]:
    """Returns the label values by which a pod's selector or affinity picks certain groups."""
    wanted = pod.requirements
    if not (wanted and (wanted.selector or wanted.affinity)):
        return set()
    terms = chain(wanted.selector, *wanted.affinity)
    picks = (
        each for each in terms if each.operator == "In" and not _COMMON_LABELS.search(each.key)
    )
    return {value for each in picks for value in each.values}


def _refused(
    free: GroupFit, pod: WaitingPod, misfit: str | None, unplaced: list[scaling.GroupSkipped]
) -> GroupFit:
    """Gives one of the Event's reasons to a group that we know of no obstacle for."""
    if unplaced and free.fit.takes is not False and (free.fit.takes or not misfit):
        # A group that has lately grown for the pod is the likeliest to be the backed-off one.
        grew = pod.trigger is not None and free.name in pod.trigger.groups
        own = max(unplaced, key=lambda each: grew and each.obstacle == "backoff")
        sure = free.fit.sure and len(unplaced) == 1
        return replace(
            free, skipped=replace(own, group=free.name), fit=replace(free.fit, sure=sure)
        )
    outdated = (
        kind_in(misfit or "") == "claim"
    )  # Our own check finds a claim that is still unbound.
    if misfit is None or (free.fit.takes is False and (free.fit.misfits or outdated)):
        return free
    # The Event's reasons are those of several groups, and it may be five minutes old.
    sure = not (unplaced or outdated or (free.fit.takes and free.fit.sure))
    return replace(free, fit=Fit(False, sure, pod.refusal, said=misfit))


def _fit(group: NodeGroup, ours: Fit, pod: WaitingPod, decision: ScaleUpDecision) -> Fit:
    """Judges a group that logged no refusal: by this iteration, our check, or earlier ones."""
    name = group.name
    option = decision.resized.get(name) or decision.options.get(name)
    if option and pod.needs_node and (decision.whole or list(decision.pending) == [pod.name]):
        return Fit(True, True, option)
    if ours.sure:
        return ours
    earlier = pod.workload.checks.get(name)
    if isinstance(earlier, scaling.GroupSkipped):
        if (kind := kind_in(earlier.reason)) != "claim":  # That says nothing about the group.
            return Fit(False, kind not in BY_OTHER_PODS, earlier, ours.misfits, earlier.reason)
        earlier = None
    if earlier or (pod.trigger and name in pod.trigger.groups):
        return Fit(True, True, earlier or pod.trigger)
    seen = pod.seen
    if ours.takes and seen and seen.suits_no_node and (zonal := _BY_ZONE.search(seen.message)):
        # The group has nodes, so the scheduler has tried what our own check leaves aside.
        return Fit(False, False, seen, said=zonal[0])
    if ours.takes is not None:
        return ours
    skipped, status = decision.skipped.get(name), group.status
    full = (skipped and skipped.obstacle == "max-size") or (
        status and (status.full or status.ready)
    )
    return _fit_by_scheduler(pod, has_nodes=bool(full))


def _fit_by_scheduler(pod: WaitingPod, *, has_nodes: bool) -> Fit:
    """Rules out a group that has nodes, if the scheduler finds the pod suited to no node."""
    if has_nodes and pod.seen and pod.seen.suits_no_node:
        return Fit(False, False, pod.seen, said=pod.seen.message.partition(". ")[0])
    return Fit()


def _is_empty(status: GroupStatus) -> bool | None:
    return None if status.target is None else not status.ready
