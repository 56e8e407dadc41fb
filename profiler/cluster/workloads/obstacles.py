"""Finds what stops every group from growing for a pod, and how sure that is."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from profiler.cluster.model import Cluster
from profiler.cluster.nodes.membership import names_of
from profiler.cluster.workloads.group_fit import is_named_by, selected_values, undiscovered_node
from profiler.cluster.workloads.refusals import BY_OTHER_PODS, GroupFit, kind_in, misfits_of
from profiler.cluster.workloads.state import PodVerdict, WaitingPod
from profiler.model.facts import scaling
from profiler.model.facts.groups import AboutGroup, GroupIgnored, SpansZones, TemplateIncomplete
from profiler.model.figures import Confidence
from profiler.text import Text

# If several groups would take a pod, the obstacle that comes first here is its cause.
CAUSE_OF: dict[scaling.Obstacle, str] = {
    "cloud": "provider-error",
    "no-template": "bad-node-template",
    "backoff": "group-backoff",
    "unhealthy": "group-unhealthy",
    "max-size": "max-size",
    "limit": "resource-limit",
    "expander": "expander-misconfigured",
    "no-fit": "no-fit",
}
_ZONAL = ("volume", *BY_OTHER_PODS)  # These kinds of misfit can depend on the zone.


def by_obstacles(verdict: PodVerdict, cluster: Cluster, *, refused: bool) -> PodVerdict:
    """Explains a pod that no group is growing for. `refused` says that the autoscaler gave up."""
    if node := undiscovered_node(verdict, cluster):
        said = (
            "the pod fits nodes such as {node}, but the autoscaler has not discovered their node "
            "group"
        )
        facts, detail = (*verdict.facts, node), Text(said, node=node.name)
        return replace(
            verdict, cause="group-ignored", confidence="likely", facts=facts, detail=detail
        )
    if verdict.blocked:
        return _by_blocked_group(verdict, cluster)
    notes = tuple(note for each in cluster.groups.noted if (note := each.note(GroupIgnored)))
    if refused and notes and (sure := _needs_an_ignored_group(verdict, notes, cluster)):
        return replace(verdict, cause="group-ignored", confidence=sure, notes=notes)
    if refused and not verdict.groups and (sure := _no_groups(verdict.pod, cluster)):
        return replace(verdict, cause="no-node-groups", confidence=sure)
    if not (sure := _fits_no_group(verdict, cluster)):
        return verdict
    telling = {each.fit.said: each.fit.fact for each in reversed(verdict.unfit)}
    return replace(
        verdict,
        cause="no-fit",
        confidence=sure,
        facts=(*verdict.facts, *list(telling.values())[-3:]),
        notes=(*_notes_on(verdict.unfit, cluster), *notes) if cluster.groups.noted else (),
    )


def _by_blocked_group(verdict: PodVerdict, cluster: Cluster) -> PodVerdict:
    """Blames the group that cannot grow and most surely would take the pod."""
    order = list(CAUSE_OF)
    blocked = [(each, each.skipped) for each in verdict.blocked if each.skipped]
    group, skipped = min(blocked, key=lambda b: (not b[0].fit.sure, order.index(b[1].obstacle)))
    if group.fit.takes is None and _is_a_weak_guess(verdict, cluster):
        return verdict
    return replace(
        verdict,
        cause=CAUSE_OF[skipped.obstacle],
        confidence=_trust_in(group, skipped, verdict),
        facts=(*verdict.facts, group.fit.fact, skipped),
        group=group.group,
    )


def _needs_an_ignored_group(
    verdict: PodVerdict, ignored: Sequence[GroupIgnored], cluster: Cluster
) -> Confidence | None:
    """Returns how sure it is that the pod needs one of the groups that discovery passes over."""
    values = selected_values(verdict.pod)
    if any(is_named_by(each.group, values) for each in ignored):
        return "likely"
    if not verdict.unfit:
        return "likely" if cluster.workloads.decision.whole else None
    if any(each.meant for each in verdict.groups):
        return None
    return "likely" if _has_selector(verdict) else "possible"


def _fits_no_group(verdict: PodVerdict, cluster: Cluster) -> Confidence | None:
    """Returns how sure it is that no group would take the pod, or None if one might."""
    decision, status = cluster.workloads.decision, cluster.objects.status
    groups, refusal = verdict.groups, verdict.pod.refusal
    all_unfit = len(verdict.unfit) == len(groups)
    if not verdict.unfit or (not all_unfit and any(each.fit.takes for each in groups)):
        return None
    if not (decision.whole or (status and status.groups and not status.partial)):
        if refusal is None:
            if any(each.fit.takes is None for each in verdict.candidates):
                return None  # The lines about one of the groups are missing.
            return "possible" if decision.begins_late and not verdict.unfit[0].meant else "likely"
        accounted = {"no-fit", *(each.skipped.obstacle for each in groups if each.skipped)}
        if not accounted.issuperset(refusal.obstacles):
            return None  # The Event counts a group that no signal names, and that may take the pod.
    in_doubt = [each for each in groups if not each.fit.sure or each.fit.takes is None]
    return "likely" if in_doubt else "proven"


def _has_selector(verdict: PodVerdict) -> bool:
    """Returns whether some group has refused the pod for its labels."""
    return any(
        misfit.kind == "label" for each in verdict.unfit for misfit in misfits_of(each, None)
    )


def _is_a_weak_guess(verdict: PodVerdict, cluster: Cluster) -> bool:
    """Returns whether the groups that were not checked for this pod may well be for other pods."""
    if len(verdict.blocked) == len(verdict.groups) or verdict.blocked[0].meant:
        return False
    objects, workloads = cluster.objects, cluster.workloads
    owners = {
        objects.owner_of(pod).name for pod in (*workloads.decision.pending, *objects.not_triggered)
    }
    return len(owners) > 1 and (_has_selector(verdict) or len(verdict.blocked) > 1)


def _no_groups(pod: WaitingPod, cluster: Cluster) -> Confidence | None:
    """Returns how sure it is that a pod was refused because the autoscaler has no group at all."""
    if cluster.groups.none_found:
        return cluster.groups.none_found.confidence
    # At --v=4 each group that is passed over gets a line, and the Event counts every group.
    # Before 1.12 the Event counted none, and had no colon after its bracket.
    said = pod.refusal
    empty_event = said and not said.obstacles and not said.at.text.endswith("is added)")
    return "likely" if cluster.workloads.decision.names_every_group or empty_event else None


def _notes_on(unfit: Sequence[GroupFit], cluster: Cluster) -> Iterator[AboutGroup]:
    """Yields what the provider said that could make a template differ from the group's nodes."""
    for each in unfit:
        if (zones := each.group.note(SpansZones)) and kind_in(each.fit.said) in _ZONAL:
            yield zones
        # EKS names the managed group in this note, and the autoscaler names its Auto Scaling group.
        for name in () if each.fit.misfits else names_of(each.name):
            if incomplete := cluster.groups[name].note(TemplateIncomplete):
                yield incomplete


def _trust_in(group: GroupFit, skipped: scaling.GroupSkipped, verdict: PodVerdict) -> Confidence:
    if group.fit.takes is None:
        alike = all(
            each.skipped and each.skipped.obstacle == skipped.obstacle
            for each in verdict.candidates
        )
        return "likely" if alike else "possible"
    refusal = verdict.pod.refusal
    agreed = refusal and skipped.obstacle in refusal.obstacles and skipped.at != refusal.at
    return "proven" if group.fit.sure and (skipped.at.source == "log" or agreed) else "likely"
