"""Finds nodes that came for a pod and did not take it."""

from collections.abc import Sequence

from profiler.cluster.model import Cluster
from profiler.cluster.nodes.membership import names_of
from profiler.cluster.workloads.fit import check_nodes
from profiler.cluster.workloads.refusals import Misfit, misfits_in_words
from profiler.cluster.workloads.state import PodVerdict, TemplateMismatch
from profiler.model.facts import scaling
from profiler.model.facts.cluster import NodeSeen
from profiler.model.facts.groups import Untolerated
from profiler.model.facts.loop import Fact
from profiler.model.figures import TRUST, Confidence

_REPEATS = 2  # It takes this many further scale-ups, since another pod may take a node once.


def mismatch_of(verdict: PodVerdict, cluster: Cluster) -> TemplateMismatch | None:
    """Returns a mismatch for the pod. An earlier one holds until another group helps the pod."""
    pod, expected = verdict.pod, verdict.pod.workload.expected
    expected_of: dict[str, tuple[Fact, float]] = {}
    if pod.trigger:
        expected_of = dict.fromkeys(pod.trigger.groups, (pod.trigger, pod.trigger.sent))
    if (
        expected
        and pod.name in expected.pods
        and (expected.repeats or isinstance(expected.first, scaling.PodFits))
    ):
        expected_of[expected.group] = expected.first, expected.first.at.time
    found = [pod.workload.mismatch] if expected_of else []
    for group, (fact, time) in expected_of.items():
        found += [_in_the_log(verdict, group), _by_refusal(verdict, group, fact, time)]
        found.append(_by_nodes(verdict, group, fact, time, cluster))
    unfit = verdict.cause in ("no-fit", "group-ignored")
    holding = [
        each for each in reversed(found) if each and (unfit or verdict.group_name == each.group)
    ]
    if verdict.stuck and not unfit:
        return None  # The group's obstacle is what holds now.
    return max(holding, key=lambda each: TRUST.index(each.confidence), default=None)


def _by_nodes(
    verdict: PodVerdict, group: str, expected: Fact, time: float, cluster: Cluster
) -> TemplateMismatch | None:
    """Checks the pod against the new Nodes, once the autoscaler refuses it or asks for more."""
    if verdict.pod.requirements is None:
        return None
    new = [node for node in cluster.membership.nodes_of(group) if (node.created or 0.0) + 1 >= time]
    fit = check_nodes(verdict.pod.seen, new, cluster)
    if not _blames_template(fit.misfits) or not isinstance(node := fit.fact, NodeSeen):
        return None
    event, again = cluster.groups[group].event, cluster.workloads.decision.resized.get(group)
    confidence: Confidence = "proven"
    if not (verdict.stuck or (again and verdict.pod.needs_node)):
        resized = event is not None and isinstance(event.told, scaling.Resized)
        later = event is not None and resized and event.sent > (node.ready_since or 0.0)
        if cluster.process.visible.log or not later:
            return None
        confidence = "possible"
    return TemplateMismatch(
        group, confidence, tuple(filter(None, (expected, node, again))), node.name, fit.misfits
    )


def _by_refusal(
    verdict: PodVerdict, group: str, expected: Fact, time: float
) -> TemplateMismatch | None:
    """Finds a refusal that came once the template was built from a real node."""
    own = next((each for each in verdict.groups if each.name == group), None)
    if (
        own is None
        or own.fit.takes is not False
        or not isinstance(own.fit.fact, scaling.GroupSkipped | scaling.NotTriggerScaleUp)
    ):
        return None
    fit, refusal = own.fit, own.fit.fact
    if refusal.at.time < time or not _blames_template(misfits_in_words(fit.said, None)):
        return None
    return TemplateMismatch(group, "likely", (expected, refusal), said=fit.said)


def _blames_template(misfits: Sequence[Misfit]) -> bool:
    """Returns whether a template declares what is amiss. It has no say in where other pods run."""
    return any(each.kind in ("resource", "label", "taint") for each in misfits)


def _in_the_log(verdict: PodVerdict, group: str) -> TemplateMismatch | None:
    expected = verdict.pod.workload.expected
    if expected is None or expected.group != group or not expected.repeats:
        return None
    facts = tuple(filter(None, (expected.first, expected.new_taint, verdict.pod.needs_node)))
    if isinstance(taint := expected.new_taint, Untolerated):
        named = any(name in taint.node for name in names_of(group))
        confidence: Confidence = "likely" if named or expected.repeats >= _REPEATS else "possible"
        return TemplateMismatch(
            group, confidence, facts, taint.node, (Misfit("taint", taint.taint),)
        )
    return TemplateMismatch(group, "possible", facts) if expected.repeats >= _REPEATS else None
