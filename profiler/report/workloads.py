"""Lists the workloads that wait now, each with its own reason."""

from collections.abc import Sequence
from heapq import nlargest
from itertools import starmap

from msgspec.structs import replace

from profiler.causes import CAUSES
from profiler.causes.cause import Match, Tier
from profiler.causes.workloads.problems import problem_of
from profiler.causes.workloads.reasons import group_answers
from profiler.cluster.workloads.pods import pending_since, waiting_pods
from profiler.cluster.workloads.state import PodVerdict
from profiler.cluster.workloads.verdicts import judge
from profiler.model.facts.loop import Stage
from profiler.model.figures import TRUST, least
from profiler.model.placement import Owner
from profiler.model.report import MAX_NAMED, Subject
from profiler.model.workloads import Workload
from profiler.report.findings import FindingEpisode, advice_of, finding_of, fit_to_show
from profiler.report.now import Present, serious_problems
from profiler.text import Text, render

MOST_WORKLOADS = 1000  # Those with the most pods are listed.
_MOST_PODS = 100
_PLACE = {identifier: place for place, identifier in enumerate(CAUSES)}


def workloads_of(present: Present) -> tuple[Workload, ...]:
    """Returns the workloads that wait, with the most serious first."""
    answers = WorkloadAnswers(present)
    return tuple(sorted(starmap(answers.of, answers.largest()), key=_gravity))


def workloads_in_brief(present: Present) -> tuple[Workload, ...]:
    """Returns the same for gauges, which quote only the advice of the workloads that they name."""
    answers = WorkloadAnswers(present)
    briefs = ((answers.of(*each, worded=False), each) for each in answers.largest())
    return tuple(
        replace(brief, advice=answers.of(*each).advice) if place < MAX_NAMED else brief
        for place, (brief, each) in enumerate(sorted(briefs, key=lambda pair: _gravity(pair[0])))
    )


class WorkloadAnswers:
    """Answers for any waiting pods, as of one moment."""

    def __init__(self, present: Present) -> None:
        self._cluster = present.cluster
        serious = serious_problems(present)
        self._loop_problems = [each for each in serious if each.cause.tier <= Tier.ENDS_EARLY]
        silence = present.silence
        self._hangs_in_scale_up = bool(
            silence and silence.is_hang and silence.stage is Stage.SCALE_UP
        )
        by_owner: dict[tuple[str | None, str], tuple[Owner, list[str]]] = {}
        for pod in waiting_pods(self._cluster):
            owner = present.objects.owner_of(pod)
            by_owner.setdefault(owner[:2], (owner, []))[1].append(pod)
        self.waiting = list(by_owner.values())

    def largest(self) -> list[tuple[Owner, list[str]]]:
        return nlargest(MOST_WORKLOADS, self.waiting, key=lambda each: len(each[1]))

    def of(self, owner: Owner, pods: Sequence[str], *, worded: bool = True) -> Workload:
        """Answers for these pods. A problem that stops the loop outranks their own reason."""
        cluster = self._cluster
        verdicts = sorted(judge(pods, cluster), key=_importance)
        verdict, (namespace, _, name) = verdicts[0], owner.name.rpartition("/")
        workload = Workload(
            namespace=namespace,
            kind=owner.kind,
            name=name,
            pods=tuple(pod for each in verdicts for pod in each.pods)[: _MOST_PODS * worded],
            pending_pods=len(pods),
            since=min(pending_since(pod, cluster) for pod in pods),
            cause=verdict.cause,
            confidence=verdict.confidence,
            summary="",
            advice="",
            groups=tuple(group_answers(verdict)) if worded else (),
            node_group=verdict.group_name or None,
            trace_id=cluster.workloads.decision.trace_id,
        )
        if stopped := next((e for e in self._loop_problems if self._stops(e, verdict)), None):
            return _stopped_by(stopped, workload, verdict, worded=worded)
        if not worded:
            return workload
        problem = problem_of(verdict, cluster)
        return replace(
            workload,
            summary=render(Text("{why:sentence}", why=problem.summary) + _other_reason(verdicts)),
            advice=advice_of(Match(CAUSES[verdict.cause], problem), cluster.process),
            evidence=fit_to_show(problem.evidence),
        )

    def _stops(self, state: FindingEpisode, verdict: PodVerdict) -> bool:
        """Returns whether a problem of the loop is the deeper reason why these pods wait."""
        if verdict.cause == "pods-ignored" and verdict.confidence != "possible":
            return False
        if self._hangs_in_scale_up and state.cause.tier is Tier.NOT_RUNNING:
            return True  # The resize is logged before the call, which has not returned.
        # If the loop still considers the pods, the problem is another group's, or a scale-down's.
        decided_at = self._cluster.workloads.decision.end
        hides_reason = verdict.cause == "unknown" and state.end == decided_at
        if state.problem.subject.kind == "node-group" and not decided_at:
            return _is_of_its_group(state, verdict)
        return _is_of_its_group(state, verdict) or state.end > decided_at or hides_reason


def _gravity(workload: Workload) -> tuple[int, int, str, str]:
    cause = CAUSES[workload.cause]
    # A wait that nothing explains needs a look sooner than one that is normal or intended.
    late = (
        Tier.KEEPS_FAILING if cause.tier is Tier.UNKNOWN or cause.usually_intended else cause.tier
    )
    return late, -workload.pending_pods, workload.namespace, workload.name


def _importance(verdict: PodVerdict) -> tuple[bool, bool, int, int, int]:
    return (
        not verdict.stuck or verdict.cause == "unknown",
        verdict.cause == "unknown",
        -TRUST.index(verdict.confidence),
        _PLACE[verdict.cause],
        -len(verdict.pods),
    )


def _other_reason(verdicts: Sequence[PodVerdict]) -> Text | None:
    """Names a second reason. Some replicas may have nodes coming while others meet the maximum."""
    sure = (each for each in verdicts if each.confidence != "possible")
    others = [each for each in sure if each.cause not in (verdicts[0].cause, "unknown")]
    if not others:
        return None
    pods = sum(len(each.pods) for each in others if each.cause == others[0].cause)
    return Text(
        " For {pods:count other pod} of this workload, the reason is {cause}.",
        pods=pods,
        cause=others[0].cause,
    )


def _is_of_its_group(state: FindingEpisode, verdict: PodVerdict) -> bool:
    return verdict.group is not None and state.problem.subject == Subject(
        "node-group", verdict.group.name
    )


def _stopped_by(
    state: FindingEpisode, workload: Workload, verdict: PodVerdict, *, worded: bool
) -> Workload:
    """Gives a workload the cause and the words of the problem that stops the loop."""
    confidence, own_group = state.problem.confidence, _is_of_its_group(state, verdict)
    # A group's problem may be proven, but that it is this workload's is only as sure as the fit.
    confidence = least(confidence, verdict.confidence) if own_group else confidence
    workload = replace(workload, cause=state.cause.id, confidence=confidence)
    if not worded:
        return workload
    finding, before = finding_of(state), ""
    if verdict.stuck and not own_group and verdict.cause not in ("unknown", *state.cause.explains):
        before = f" Before that, this workload's own reason was {verdict.cause}."
    return replace(
        workload,
        summary=finding.summary + before,
        advice=finding.advice,
        evidence=finding.evidence,
        trace_id=finding.trace_id or workload.trace_id,
    )
