"""Answers for one pod: why it has no node, group by group, or how it got one."""

from typing import NamedTuple

from msgspec.structs import replace

from profiler.diagnosis.cause import Match, Problem, Tier, cite, subjects
from profiler.diagnosis.causes import UNKNOWN
from profiler.diagnosis.causes.persistent import cannot_start, kubelets_reason, pod_waiting
from profiler.diagnosis.findings import advice_of, fit_to_show
from profiler.diagnosis.pending_pods import obstacles, pending_pods
from profiler.diagnosis.words import in_tense, quoted
from profiler.model.facts import scaling
from profiler.model.facts.cluster import PodSeen
from profiler.model.facts.loop import Fact
from profiler.model.report import Finding, GroupAnswer, PodAnswer
from profiler.model.timeline import NodeAdd
from profiler.timeline.cluster import ClusterView
from profiler.timeline.period import Period
from profiler.timeline.process import ProcessView

_Mention = scaling.PodIgnored | scaling.TooNew | scaling.Pending | scaling.GroupSkipped
_OBSTACLES: dict[scaling.Obstacle, tuple[str, str]] = {
    "backoff": ("group-backoff", "it is backed off after a failed scale-up"),
    "unhealthy": ("group-unhealthy", "too many of its nodes are unready"),
    "max-size": ("max-size", "it is at its maximum size"),
    "limit": ("resource-limit", "a cluster-wide limit stops it"),
    "no-fit": ("no-fit", "the pod would not fit its nodes"),
    "no-template": ("bad-node-template", "it has no node template"),
    "cloud": ("provider-error", "it cannot be read from the cloud"),
}
_DESCRIBE = "The scheduler's own account is in `kubectl -n <pod-namespace> describe pod <pod>`."
_ALL_WELL = "Nothing is wrong: `kubectl -n <pod-namespace> get pod <pod> -o wide`."


class PodState(NamedTuple):
    """What the last iteration in which one pod was pending said of it."""

    name: str
    gravest: Match | None = None  # of that iteration
    mention: Fact | None = None
    skipped: tuple[scaling.GroupSkipped, ...] = ()
    scaled_up: bool = False


def pod_with_period(pod: PodState, period: Period, gravest: Match) -> PodState:
    name, pending, facts = pod.name, pending_pods(period), period.facts
    # Before 1.28, some lines leave the namespace out.
    short = name.partition("/")[2]
    namesake = name not in pending and any(other.endswith(f"/{short}") for other in pending)
    names = {name} if namesake else {name, short}
    about_pods: list[_Mention] = [*facts.of(scaling.PodIgnored), *facts.of(scaling.TooNew)]
    about_pods += [*facts.of(scaling.Pending), *facts.of(scaling.GroupSkipped)]
    mentions = [fact for fact in about_pods if fact.pod in names]
    waits = mentions or name in pending or name in period.cluster.unschedulable
    if not waits or (gravest.cause is UNKNOWN and pod.gravest):
        return pod
    skipped = [each for obstacle in _OBSTACLES for each in obstacles(period, obstacle)]
    skipped += [each for each in mentions if isinstance(each, scaling.GroupSkipped)]
    ours = [each for each in skipped if each.obstacle != "no-fit" or each.pod in {None, *names}]
    by_group = {each.group: each for each in sorted(ours, key=lambda each: bool(each.reason))}
    mention = next(iter(mentions), None)
    return PodState(name, gravest, mention, tuple(by_group.values()), gravest.cause.changes_size)


def pod_answer(
    pod: PodState,
    cluster: ClusterView,
    process: ProcessView,
    node_adds: tuple[NodeAdd, ...],
    headline: Finding,
) -> PodAnswer:
    seen, skipped = cluster.asked_about, pod.skipped
    if seen and seen.node:
        adds, skipped = [add for add in node_adds if add.node == seen.node], ()
        cause, problem = _bound(seen, added=bool(adds))
    else:
        adds = [add for add in node_adds if pod.name in add.pods]
        cause, problem = _unbound(pod, cluster, adds) or _unheard_of(pod, seen, headline)
    problem = replace(problem, affected=subjects("pod", [pod.name]) + problem.affected)
    return PodAnswer(
        pod.name,
        in_tense(problem.summary, past=False),
        advice_of(Match(cause, problem), process),
        tuple(map(_group_answer, skipped)),
        adds[-1] if adds else None,
        fit_to_show(problem.evidence),
    )


def _bound(pod: PodSeen, *, added: bool) -> Match:
    where = f"Pod {pod.name} is bound to {'the new ' if added else ''}node {pod.node}"
    if pod.started:
        summary = f"{where}, and has started."
        return Match(UNKNOWN, Problem("proven", summary, cite(pod), advice=_ALL_WELL))
    why = "It cannot start" if cannot_start(pod, pod.at.time) else "It has not started yet"
    reason = f": {kubelets_reason(pod)}" if pod.waiting else ""
    summary = f"{where}, so the autoscaler is not at fault. {why}{reason}."
    return Match(pod_waiting, Problem("proven", summary, cite(pod)))


def _unbound(state: PodState, cluster: ClusterView, adds: list[NodeAdd]) -> Match | None:
    pod, seen, event = (
        f"pod {state.name}",
        cluster.asked_about,
        cluster.not_triggered.get(state.name),
    )
    evidence = cite(seen, state.mention, event, *state.skipped[:3])
    if adds and adds[-1].outcome == "completed" and not state.skipped:
        summary = f"The scale-up of {adds[-1].node_group} for {pod} finished."
    elif isinstance(state.mention, scaling.PodIgnored):
        summary = f"The autoscaler adds no node for {pod}, on purpose: {state.mention.reason}."
    elif state.skipped and state.scaled_up and not adds:
        summary = f"The autoscaler scaled up for other pods, but {pod} would not fit those nodes."
    elif state.gravest:
        cause, problem = state.gravest
        summary = f"When {pod} was last seen, it had no node. {problem.summary}"
        evidence = cite(*evidence, *problem.evidence[:3])
        return Match(cause, replace(problem, summary=summary, evidence=evidence))
    elif event:
        summary = f"The autoscaler adds no node for {pod}: {quoted(event.reason)}."
    elif seen and not seen.unschedulable_since:
        said = f": {quoted(seen.message)}" if seen.message else ""
        summary = (
            f"The autoscaler does not consider {pod}, because no scheduler has marked it "
            f"Unschedulable{said}."
        )
    else:
        return None
    return Match(UNKNOWN, Problem("likely", summary, evidence, advice=_DESCRIBE))


def _unheard_of(pod: PodState, seen: PodSeen | None, headline: Finding) -> Match:
    summary = f"No iteration mentions pod {pod.name}."
    if headline.tier > Tier.ENDS_EARLY:
        summary += " A log names at most 20 pods in each."
        return Match(UNKNOWN, Problem("possible", summary, cite(seen), advice=_DESCRIBE))
    summary += f" The loop does not get as far as pods. {headline.summary}"
    return Match(UNKNOWN, Problem("likely", summary, headline.evidence, advice=headline.advice))


def _group_answer(skipped: scaling.GroupSkipped) -> GroupAnswer:
    cause, words = _OBSTACLES[skipped.obstacle]
    reason = f"{words}: {skipped.reason}" if skipped.reason else words
    return GroupAnswer(skipped.group or "(not named)", cause, reason)
