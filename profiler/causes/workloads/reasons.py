"""Puts a verdict into words. Each reason is a clause, so a finding and a workload can share it."""

from collections.abc import Callable, Iterator, Sequence

from profiler.causes.workloads.misfits import (
    misfits_text,
    unchecked,
    why_none_fits,
    why_unfit,
)
from profiler.cluster.groups import FailedScaleUp, NodeGroup, ScaleUp
from profiler.cluster.workloads.decision import ScaleUpNote
from profiler.cluster.workloads.obstacles import CAUSE_OF
from profiler.cluster.workloads.refusals import GroupFit, misfits_in_words, misfits_of
from profiler.cluster.workloads.state import PodVerdict, TemplateMismatch
from profiler.cluster.workloads.verdicts import cause_of_failure
from profiler.model.facts import groups, scaling
from profiler.model.facts.cluster import NodeSeen
from profiler.model.workloads import GroupAnswer
from profiler.text import Text, joined, render

_OBSTACLES: dict[scaling.Obstacle, str] = {
    "backoff": "[[is|was]] in backoff after a failed scale-up",
    "unhealthy": "[[is|was]] unhealthy, with too few ready nodes",
    "max-size": "[[is|was]] at its maximum size",
    "limit": "[[cannot|could not]] grow because of a resource limit",
    "no-template": (
        "[[cannot|could not]] grow, because the autoscaler [[has|had]] no node template for it"
    ),
    "cloud": "[[cannot|could not]] be read from the cloud",
    "expander": "[[is|was]] rejected by the expander",
}
_MOST_GROUPS = 2  # A summary names the obstacles of this many groups.


def because(verdict: PodVerdict, notes: Sequence[ScaleUpNote]) -> Text:
    """Says why the pods wait. The notes are those on the latest scale-up."""
    group = verdict.group
    if verdict.mismatch:
        return _mismatch(verdict.mismatch, verdict)
    if verdict.failure:
        said = "the scale-up of {group:group} [[fails|failed]] with {error:quoted}"
        return Text(said, group=verdict.group_name, error=verdict.failure.error)
    if verdict.cause in ("scaled-up", "waiting-for-nodes"):
        return _expects_nodes(verdict) + _instead(verdict, notes)
    if verdict.cause in _REASONS:
        return _REASONS[verdict.cause](verdict)
    if group and group.scale_up and verdict.cause == "scale-up-undone":
        return undone(group.scale_up)
    by_obstacle = (
        any(each.group is group for each in verdict.blocked) and verdict.cause in CAUSE_OF.values()
    )
    return (
        failed(group, group.failure)
        if group and group.failure and not by_obstacle
        else _blocked(verdict)
    )


def failed(group: NodeGroup, failure: FailedScaleUp) -> Text:
    """Says how a group's scale-up has failed."""
    cause, confidence = cause_of_failure(failure)
    until = Text(" until {end}", end=failure.backoff.until) if failure.backoff else None
    if cause == "provider-error":
        said = (
            "the cloud accepted the scale-up of {group:group}, but it failed later: {error:quoted}"
        )
        return Text(said, group=group.name, error=failure.error)
    if cause == "group-backoff":
        text = (
            Text(
                "a scale-up of {group:group} failed, so the group [[is|was]] in backoff",
                group=group.name,
            )
            + until
        )
        return text + (
            Text(": {error:quoted}", error=failure.error) if _says_more(failure.error) else None
        )
    if unlaunched := launched_nothing(group):
        said = (
            "the cloud launched no instance for {group:group}, although its size was set to "
            "{nodes:count node}"
        )
        return Text(said, group=group.name, nodes=unlaunched.requested)
    if cause == "node-not-ready":
        names, why = late_nodes(failure)
        text = Text(
            "new nodes of {group:group} joined the cluster, but did not become ready in time",
            group=group.name,
        )
        text += Text(": {names:listed}", names=names) if names else None
        return text + (Text(" ({why})", why=why[:200]) if why else None)
    text = never_registered(group.name) + (
        Text(", so the group [[is|was]] in backoff") + until if until else None
    )
    unsure = (
        ". The input does not show those instances, so they may also have joined without becoming "
        "ready"
    )
    return text + (Text(unsure) if confidence == "possible" else None)


def launched_nothing(group: NodeGroup) -> groups.NoInstances | None:
    """Returns the provider's note, if the scale-up timed out because no instance was launched."""
    note, late = group.note(groups.NoInstances), group.failure and group.failure.late_nodes
    return note if note and late and note.at in late.evidence else None


def never_registered(group: str) -> Text:
    return Text("new instances of {group:group} never registered as Nodes", group=group)


def late_nodes(failure: FailedScaleUp) -> tuple[list[str], str]:
    """Returns the nodes that registered too late to be ready, and what one of them lacks."""
    signs = failure.late_nodes.value if failure.late_nodes else ()
    starting = [sign for sign in signs if isinstance(sign, scaling.NodeStarting)]
    nodes = [sign for sign in signs if isinstance(sign, NodeSeen)]
    names = [node.name for node in nodes] + [sign.node for sign in starting]
    reasons = [sign.reason for sign in starting] + [node.complaint for node in nodes]
    reasons += [f"taint {min(node.taints)}" for node in nodes if node.taints]
    return list(dict.fromkeys(names)), next(filter(None, reasons), "")


def undone(scale_up: ScaleUp) -> Text:
    return Text(
        "the autoscaler raised the size of {group:group} to {size} again and again ({times:,} "
        "times in {seconds:duration}). Something else [[keeps|kept]] setting it back",
        group=scale_up.latest.group,
        size=scale_up.latest.size,
        times=scale_up.times,
        seconds=scale_up.latest.at.time - scale_up.first.at.time,
    )


def group_answers(verdict: PodVerdict) -> Iterator[GroupAnswer]:
    """Yields why each group does not help, beginning with the one that decides."""
    blocked, requirements = {each.name for each in verdict.blocked}, verdict.pod.requirements
    worded: dict[object, str] = {}
    for group in sorted(verdict.groups, key=lambda each: each.group is not verdict.group):
        if group.group is verdict.group and not (verdict.stuck or group.skipped):
            continue
        if group.fit.takes is False and (group.fit.sure or group.name not in blocked):
            # Most groups refuse a pod for the same reason, which is worded once.
            if (same := (group.fit.said, misfits_of(group, requirements))) not in worded:
                why = [Text("the pod does not fit"), why_unfit(group, requirements)]
                worded[same] = render(joined(": ", why))
            cause, words = "no-fit", worded[same]
        elif group.skipped:
            reason = Text("it ") + _obstacle(group, group.skipped)
            reason += (
                None
                if group.fit.takes
                else Text(", so the autoscaler does not check whether the pod fits it")
            )
            cause, words = CAUSE_OF[group.skipped.obstacle], render(reason)
        else:
            continue
        yield GroupAnswer(group.name or "(not named)", cause, words)


def _obstacle(group: GroupFit, skipped: scaling.GroupSkipped) -> Text:
    words, status, failure = (
        Text(_OBSTACLES[skipped.obstacle]),
        group.group.status,
        group.group.failure,
    )
    if skipped.obstacle == "max-size" and skipped.all_or_nothing:
        return Text("[[is|was]] too near its maximum size: {why}", why=skipped.reason)
    if skipped.obstacle == "max-size":
        return words + (
            Text(" of {size}", size=status.max_size) if status and status.max_size else None
        )
    error = skipped.reason
    if failure and skipped.obstacle == "backoff":
        error = failure.error or error
    elif group.group.error and skipped.obstacle in ("no-template", "cloud"):
        error = group.group.error.error
    return words + (Text(" ({error:quoted})", error=error) if _says_more(error) else None)


def _says_more(error: str) -> bool:
    """Returns whether an error is worth quoting. An Event gives only the fact of a backoff."""
    return error not in ("", "in backoff after failed scale-up")


def _blocked(verdict: PodVerdict) -> Text:
    blocked = sorted(verdict.blocked, key=lambda each: each.group is not verdict.group)
    obstacles = [(_obstacle(each, each.skipped), each.name) for each in blocked if each.skipped]
    said: list[Text] = []
    while obstacles and len(said) < _MOST_GROUPS:
        words = obstacles[0][0]
        names = [name for own, name in obstacles if own == words]
        obstacles = [each for each in obstacles if each[0] != words]
        each_of = "each of " if names[1:] else ""
        said.append(Text("{each}{names:groups} {words}", each=each_of, names=names, words=words))
    text, fit = joined(", and ", said), blocked[0].fit
    if fit.takes and fit.doubts:
        return text + Text(
            ". The pod probably [[fits|fitted]] that group, but we cannot check {doubts:listed}",
            doubts=unchecked(fit.doubts),
        )
    if fit.takes:
        return text + Text(". The pod [[fits|fitted]] that group")
    if unfit := verdict.nearest:
        names = [each.name for each in unfit if each.name]
        others = Text("{names:groups}" if names else "another group", names=names)
        text += Text(". The pod [[does|did]] not fit ") + joined(
            ": ", [others, why_unfit(unfit[0], verdict.pod.requirements)]
        )
    return text + Text(". It is not known whether the pod fits the group that cannot grow")


def _no_fit(verdict: PodVerdict) -> Text:
    said = [why_none_fits(verdict)] if verdict.unfit else []
    for note in verdict.notes:
        match note:
            case groups.GroupIgnored():
                words = (
                    "Auto-discovery [[ignores|ignored]] node group {note.group}: "
                    "{note.reason:quoted}"
                )
            case groups.SpansZones():
                words = (
                    "Node group {note.group} [[spans|spanned]] several zones, but the autoscaler "
                    "[[assumes|assumed]] that its new nodes are all in {note.zone}"
                )
            case _:
                words = (
                    "The autoscaler [[does|did]] not know the labels and taints of node group "
                    "{note.group}, because eks:DescribeNodegroup [[fails|failed]]: "
                    "{note.error:quoted}"
                )
        said.append(Text(words, note=note))
    return joined(". ", said[: _MOST_GROUPS + 1])


def _mismatch(mismatch: TemplateMismatch, verdict: PodVerdict) -> Text:
    misfits = mismatch.misfits or misfits_in_words(mismatch.said, verdict.pod.requirements)
    return Text(
        "the autoscaler expected the pod to fit {group:group}, based on its node template, but the "
        "pod did not fit {node}: {why}",
        group=mismatch.group,
        node=(f"the new node {mismatch.node}") if mismatch.node else "the new nodes",
        why=misfits_text(misfits) or "the input does not show how they differ from the template",
    )


def _expects_nodes(verdict: PodVerdict) -> Text:
    group, placed = verdict.group_name, next(iter(verdict.facts), None)
    if verdict.cause == "scaled-up":
        return Text("the autoscaler requested new nodes from {group:group}", group=group)
    if verdict.detail:
        return verdict.detail + Text(
            ", and may scale up {group:group} for this pod next", group=group
        )
    if verdict.group:
        return Text(
            "the pod [[waits|waited]] for new nodes of {group:group}, which the autoscaler has "
            "requested",
            group=group,
        )
    where = f" on node {placed.node}" if isinstance(placed, scaling.PodFits) else ""
    return Text(
        "the autoscaler [[finds|found]] room for the pod{where}, and [[waits|waited]] for the "
        "scheduler to place it",
        where=where,
    )


def _instead(verdict: PodVerdict, notes: Sequence[ScaleUpNote]) -> Text:
    """Says what kept the scale-up from being larger, or from going to another group."""
    said = [note.text for note in notes if note.capped]
    said += [
        Text(
            "Node group {name} would also fit, but it {why}",
            name=each.name,
            why=_obstacle(each, each.skipped),
        )
        for each in verdict.blocked
        if each.skipped and each.skipped.obstacle == "backoff" and each.fit.takes
    ]
    return joined("", (Text(". ") + each for each in said[:_MOST_GROUPS]))


def _too_new(verdict: PodVerdict) -> Text:
    if verdict.detail:
        return (
            Text("the autoscaler [[waits|waited]] until the pod is old enough: ") + verdict.detail
        )
    return Text("the pod [[is|was]] too new for the autoscaler to have acted on it")


def _disagrees(verdict: PodVerdict) -> Text:
    fit, seen = verdict.facts[0], verdict.pod.seen
    named = isinstance(fit, scaling.PodFits) and fit.node
    return Text(
        "{lasting} the autoscaler [[has found|found]] room on {node}, but the scheduler "
        "[[does|did]] not place the pod there",
        lasting=verdict.detail,
        node=f"node {named}" if named else "an existing node",
    ) + (Text(": {why:quoted}", why=seen.message) if seen and seen.message else None)


def _unknown(verdict: PodVerdict) -> Text:
    seen, text = (
        verdict.pod.seen,
        Text("the input does not show what the autoscaler decided about this pod"),
    )
    if verdict.blocked:
        text = Text("the reason is not certain, but ") + _blocked(verdict)
    elif verdict.unfit:
        text = why_none_fits(verdict) + Text(". The input does not show the other groups")
    if seen and seen.message:
        return text + Text(". The scheduler says {why:quoted}", why=seen.message)
    return text


_REASONS: dict[str, Callable[[PodVerdict], Text]] = {
    "pods-ignored": lambda verdict: (
        Text("the autoscaler [[ignores|ignored]] the pod, because ") + verdict.detail
    ),
    "no-node-groups": lambda _: Text("the autoscaler [[has|had]] found no node groups"),
    "pods-too-new": _too_new,
    "no-fit": _no_fit,
    "group-ignored": lambda verdict: verdict.detail or _no_fit(verdict),
    "scheduler-disagrees": _disagrees,
    "unknown": _unknown,
}
