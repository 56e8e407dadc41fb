"""Turns verdicts into problems, for the rules and for the list of workloads alike."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

from msgspec.structs import replace

from profiler.causes.cause import Problem, cite, subjects
from profiler.causes.workloads.advice import advice_for
from profiler.causes.workloads.provisioners import with_special_words
from profiler.causes.workloads.reasons import because, late_nodes
from profiler.cluster.groups import NodeGroup
from profiler.cluster.model import Cluster
from profiler.cluster.workloads.obstacles import CAUSE_OF
from profiler.cluster.workloads.state import PodVerdict
from profiler.model.facts import scaling
from profiler.model.report import Subject
from profiler.text import Text, pods_text


class BlockedGroup(NamedTuple):
    """A group that cannot grow, with the pods that it would take, or might."""

    group: NodeGroup
    skipped: scaling.GroupSkipped
    verdicts: list[PodVerdict]

    @property
    def pods(self) -> list[str]:
        return [pod for verdict in self.verdicts for pod in verdict.pods]


def blocked_groups(cluster: Cluster, obstacle: scaling.Obstacle) -> list[BlockedGroup]:
    """Returns the groups that have this obstacle and keep some pod waiting."""
    sure: dict[str, BlockedGroup] = {}
    unsure: dict[str, BlockedGroup] = {}
    for verdict in cluster.workloads.stuck:
        for each in () if verdict.mismatch else verdict.blocked:
            if each.skipped and each.skipped.obstacle == obstacle:
                found = sure if each.fit.takes else unsure
                found.setdefault(
                    each.name, BlockedGroup(each.group, each.skipped, [])
                ).verdicts.append(verdict)
    # Beside a pod that a group would take, those that it only might take are not named.
    return list((unsure | sure).values())


def problem_of(verdict: PodVerdict, cluster: Cluster) -> Problem:
    """Returns a verdict as a problem whose summary is only a clause."""
    named = [verdict.group_name, *(note.group for note in verdict.notes)]
    if verdict.cause == "no-fit":
        named += [each.group.name for each in verdict.nearest]
    failure = verdict.group.failure if verdict.group else None
    nodes = late_nodes(failure)[0] if failure and verdict.cause == "node-not-ready" else []
    error = verdict.group.error if verdict.group and verdict.cause == "bad-node-template" else None
    # A finding is shown many times before the next iteration replaces its problem.
    why = cache(partial(because, verdict, cluster.workloads.decision.notes))
    advice = cache(partial(advice_for, verdict, cluster.process, cluster.objects.sample_nodes[:1]))
    problem = Problem(
        verdict.confidence,
        Text("{why}", why=why),
        cite(error, *verdict.facts, *verdict.notes[:2]),
        subjects("node-group", named) + subjects("pod", verdict.pods) + subjects("node", nodes),
        advice=advice,
    )
    return with_special_words(problem, verdict)


def by_workload(cluster: Cluster, cause: str) -> Iterator[Problem]:
    """Yields one problem for each workload that is stuck for this cause."""
    workloads: dict[str, list[PodVerdict]] = {}
    for verdict in cluster.workloads.stuck:
        if verdict.cause == cause:
            workloads.setdefault(verdict.pod.owner.name, []).append(verdict)
    for name, verdicts in workloads.items():
        yield _no_node(verdicts[0], verdicts, Subject("workload", name), cluster)


def by_group(cluster: Cluster, obstacle: scaling.Obstacle) -> Iterator[Problem]:
    """Yields one problem for each group that this obstacle keeps from helping some pod."""
    for group, skipped, verdicts in blocked_groups(cluster, obstacle):
        first = verdicts[0]
        if first.group_name != group.name:  # That pod's own cause is another group's obstacle.
            facts = (first.pod.needs_node, skipped)
            first = replace(first, cause=CAUSE_OF[obstacle], group=group, facts=facts)
        yield _no_node(first, verdicts, Subject("node-group", group.name), cluster)


def named_pods(pods: Sequence[str], cluster: Cluster) -> Text:
    """Names some pods. If they are all that wait, the count includes those that no line names."""
    judged = sum(len(each.pods) for each in cluster.workloads.verdicts)
    is_all = not pods or (cluster.pending.unnamed and len(pods) == judged)
    return cluster.pending.text if is_all else pods_text(pods, len(pods))


def no_node_for(pods: Text, why: Text | str) -> Text:
    return Text("No node [[is|was]] added for {pods}. {why:sentence}", pods=pods, why=why)


def _no_node(
    first: PodVerdict, verdicts: list[PodVerdict], subject: Subject, cluster: Cluster
) -> Problem:
    pods = tuple(pod for verdict in verdicts for pod in verdict.pods)
    problem = problem_of(replace(first, pods=pods), cluster)
    return replace(
        problem, summary=no_node_for(named_pods(pods, cluster), problem.summary), subject=subject
    )
