"""Makes problems of verdicts, for the rules and for the list of workloads alike."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from profiler.diagnosis.cause import Problem, cite, subjects
from profiler.diagnosis.memory import Memory
from profiler.diagnosis.pending_pods import pods_in_words
from profiler.diagnosis.words import count, listed
from profiler.diagnosis.workloads.advice import advice_for
from profiler.diagnosis.workloads.reasons import because, unfit_groups
from profiler.diagnosis.workloads.scene import Scene, Verdict
from profiler.diagnosis.workloads.verdicts import CAUSE_OF
from profiler.model.facts import scaling
from profiler.model.report import Subject
from profiler.timeline.period import Period


class HeldBack(NamedTuple):
    """A group that cannot grow, with the pods that it would take, or might."""

    skipped: scaling.GroupSkipped
    verdicts: list[Verdict]  # the surest first

    @property
    def pods(self) -> list[str]:
        return [pod for verdict in self.verdicts for pod in verdict.pods]


def held_back(memory: Memory, obstacle: scaling.Obstacle) -> list[HeldBack]:
    found: dict[str, HeldBack] = {}
    for verdict in memory.pods.held:
        for group in verdict.blocked:
            if group.skipped and group.skipped.obstacle == obstacle:
                own = found.setdefault(group.group, HeldBack(group.skipped, [])).verdicts
                own.insert(0 if group.fit.takes else len(own), verdict)
    # Beside a pod that the group would take, those that it only might are not named.
    return [
        held._replace(verdicts=[each for each in held.verdicts if _is_taken(each)] or held.verdicts)
        for held in found.values()
    ]


def _is_taken(verdict: Verdict) -> bool:
    return bool(verdict.blocked[0].fit.takes)


def problem_of(verdict: Verdict, scene: Scene, memory: Memory) -> Problem:
    """Its summary is only a clause."""
    named = [verdict.group, *(note.group for note in verdict.notes)]
    if verdict.cause == "no-fit":
        named += [each.group for each in unfit_groups(verdict)]
    return Problem(
        verdict.confidence,
        because(verdict, scene, memory),
        cite(*verdict.facts, *verdict.notes[:2]),
        subjects("node-group", named) + subjects("pod", verdict.pods),
        advice=advice_for(verdict, scene, memory),
    )


def by_workload(period: Period, memory: Memory, cause: str) -> Iterator[Problem]:
    """One for each workload that is stuck for this cause."""
    workloads: dict[str, list[Verdict]] = {}
    for verdict in memory.pods.stuck:
        if verdict.cause == cause:
            workloads.setdefault(verdict.pod.owner.name, []).append(verdict)
    for name, verdicts in workloads.items():
        yield _no_node(verdicts[0], verdicts, Subject("workload", name), period, memory)


def by_group(period: Period, memory: Memory, obstacle: scaling.Obstacle) -> Iterator[Problem]:
    """One for each group that this keeps from helping some pod."""
    for skipped, verdicts in held_back(memory, obstacle):
        first = verdicts[0]
        if first.group != skipped.group:  # another group's obstacle is that pod's cause
            facts = (first.pod.needs_node, skipped)
            first = replace(first, cause=CAUSE_OF[obstacle], group=skipped.group, facts=facts)
        yield _no_node(first, verdicts, Subject("node-group", skipped.group), period, memory)


def _no_node(
    first: Verdict, verdicts: list[Verdict], subject: Subject, period: Period, memory: Memory
) -> Problem:
    pods = [pod for verdict in verdicts for pod in verdict.pods]
    problem = problem_of(replace(first, pods=tuple(pods)), memory.pods.scene_of(period), memory)
    whom = named_pods(pods, period, memory)
    summary = f"No node [[is|was]] added for {whom}: {problem.summary}."
    return replace(problem, summary=summary, subject=subject)


def named_pods(pods: Sequence[str], period: Period, memory: Memory) -> str:
    """Where they are all that wait, the count includes those that no line names."""
    if not pods or (scaling.MorePending in period.facts and len(pods) == memory.pods.judged):
        return pods_in_words(period)
    if len(pods) == 1:
        return f"pod {pods[0]}"
    return f"{count(len(pods), 'pending pod')} ({listed(pods, 2)})"
