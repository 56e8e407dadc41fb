"""Carries what is known of each pending workload from one iteration to the next."""

from itertools import chain, islice

from msgspec.structs import replace

from profiler.cluster.api import lengthened
from profiler.cluster.model import Cluster
from profiler.cluster.neighbours import is_passing
from profiler.cluster.pending_pods import left_without_nodes
from profiler.cluster.workloads.decision import ANY_POD, ScaleUpDecision, decision_of
from profiler.cluster.workloads.pods import waiting_pods
from profiler.cluster.workloads.state import (
    ExpectedPlacement,
    FilteredPods,
    PendingWorkload,
    PodVerdict,
    Workloads,
)
from profiler.cluster.workloads.verdicts import judge
from profiler.loop.period import Period, decided, from_objects_alone, looked_at_pods, ran_to_its_end
from profiler.model.facts import groups, scaling
from profiler.model.figures import least

_MOST_UNNAMED = 200  # Each iteration judges this many watched pods, beside those that it names.


def with_period(cluster: Cluster, period: Period) -> Workloads:
    """Returns the workloads after a period. The rest of the cluster is already up to date."""
    before, objects = cluster.workloads, cluster.objects
    if not _considers_pods(period):
        if from_objects_alone(period):
            return Workloads(verdicts=tuple(judge(waiting_pods(cluster), cluster)))
        failed = _still_failed(cluster, period) if period.close == "open" else ()
        return replace(before, verdicts=failed) if before.verdicts or failed else before
    decision = decision_of(period, objects, cluster.scale_ups, cluster.nodes.is_evicting)
    filtered = _filtered(before.filtered, decision, period)
    watched = islice(objects.unschedulable, _MOST_UNNAMED), islice(objects.unmarked, _MOST_UNNAMED)
    pods = dict.fromkeys(chain(decision.named, *watched))
    if not pods and not decision.gave_up:
        return Workloads(decision, {}, filtered)
    replicas: dict[str, list[str]] = {}
    for pod in pods:
        replicas.setdefault(objects.owner_of(pod).template, []).append(pod)
    by_template = {
        template: _with_decision(before.by_template.get(template), own, decision, period, cluster)
        for template, own in replicas.items()
    }
    cluster = replace(cluster, workloads=Workloads(decision, by_template))
    verdicts = judge(pods, cluster)
    if decision.gave_up and not any(each.stuck for each in verdicts):
        verdicts += judge([ANY_POD], cluster)
    for verdict in verdicts:
        if (template := verdict.pod.owner.template) in by_template:
            by_template[template] = _with_verdict(by_template[template], verdict)
    return Workloads(decision, by_template, filtered, tuple(verdicts))


def _considers_pods(period: Period) -> bool:
    if period.iteration is None:
        return False
    if decided(period) or left_without_nodes(period):
        return True
    return ran_to_its_end(period) and looked_at_pods(period) is not False


def _still_failed(cluster: Cluster, period: Period) -> tuple[PodVerdict, ...]:
    """Judges the pods that an unfinished iteration names, if their last scale-up has failed."""
    if not cluster.groups.failed:
        return ()
    earlier = set(cluster.workloads.decision.named)
    pods = (each.pod for each in period.facts.of(scaling.Pending) if each.pod in earlier)
    return tuple(
        replace(each, confidence=least(each.confidence, "likely"))
        for each in judge(pods, cluster)
        if each.stuck and each.group and each.group.failure and not each.blocked
    )


def _with_decision(
    before: PendingWorkload | None,
    pods: list[str],
    decision: ScaleUpDecision,
    period: Period,
    cluster: Cluster,
) -> PendingWorkload:
    seen = cluster.objects.unschedulable.get(pods[0])
    requirements = seen.demand if seen else None
    if before is None or (requirements and before.requirements not in (None, requirements)):
        before = PendingWorkload(period.start)
    refusals = [each for each in period.facts.of(groups.Untolerated) if each.pod in pods]
    new_taints = [
        each
        for each in refusals
        if each.taint not in before.taints and not each.node.startswith("template-node-")
        if not is_passing(each.taint, period.process.passing_taints)
    ]
    expected = _expected(before.expected, pods, decision, cluster)
    if expected and before.expected and new_taints:
        expected = replace(expected, new_taint=new_taints[0])
    fitting = filter(None, map(decision.on_existing_nodes.get, pods))
    return replace(
        before,
        requirements=requirements or before.requirements,
        iterations=before.iterations + 1,
        taints=before.taints.union(each.taint for each in refusals),
        expected=expected,
        mismatch=before.mismatch if expected or cluster.objects.triggered else None,
        fitting={fit.pod: lengthened(before.fitting, fit.pod, fit) for fit in fitting},
    )


def _expected(
    before: ExpectedPlacement | None, pods: list[str], decision: ScaleUpDecision, cluster: Cluster
) -> ExpectedPlacement | None:
    """Follows the same pods through further scale-ups of the group that was to take them."""
    if before and isinstance(before.first, scaling.Resized):
        # A resize shows less than a placement does, so it counts only while nothing else happens.
        same = (
            _is_for_all(decision)
            and before.group in decision.resized
            and before.pods <= decision.pending.keys()
        )
        before = before if same else None
    if before and not before.pods.isdisjoint(pods):
        failure = cluster.groups[before.group].failure
        if decision.failure or (failure and failure.time > cluster.workloads.decision.end):
            return replace(before, repeats=0, new_taint=None)
        again = decision.resized.get(before.group)
        if again is None or before.pods.isdisjoint(decision.pending):
            return before
        # A group that is asked for the same size again never grew.
        return replace(before, size=again.size, repeats=before.repeats + (again.size > before.size))
    if _is_for_all(decision) and (own := frozenset(pods) & decision.pending.keys()):
        (resized,) = decision.resized.values()
        return ExpectedPlacement(frozenset(own), resized, resized.group, resized.size)
    placed = [fit for fit in map(decision.placed.get, pods) if fit and fit.upcoming_in]
    if not placed or any(pod in decision.pending for pod in pods):
        return None
    group = placed[0].upcoming_in or ""
    own = frozenset(
        pod for pod in pods if (fit := decision.placed.get(pod)) and fit.upcoming_in == group
    )
    return ExpectedPlacement(own, placed[0], group)


def _is_for_all(decision: ScaleUpDecision) -> bool:
    """Returns whether one group was asked for enough nodes for every pod that is pending."""
    partial = decision.some_fit or decision.misfits or any(note.capped for note in decision.notes)
    return decision.whole and len(decision.resized) == 1 and not partial


def _with_verdict(workload: PendingWorkload, verdict: PodVerdict) -> PendingWorkload:
    """Keeps the autoscaler's own checks of fit, for when it later skips a group unchecked."""
    checks = {
        each.group.name: fact
        for each in verdict.groups
        if (fact := each.fit.fact) and each.fit.sure and fact.stage
    }
    if verdict.group and isinstance(placed := verdict.facts[0], scaling.PodFits):
        checks[verdict.group.name] = placed
    if not checks and not verdict.mismatch:
        return workload
    mismatch = verdict.mismatch or workload.mismatch
    return replace(workload, checks={**workload.checks, **checks}, mismatch=mismatch)


def _filtered(
    before: FilteredPods | None, decision: ScaleUpDecision, period: Period
) -> FilteredPods | None:
    """Compares the count of pending pods with the count that is left after the last filter."""
    facts = period.facts
    counted, last = facts.first(scaling.PodsCounted), facts.first(groups.DaemonSetsFiltered)
    if not (counted or last):
        return None
    fitting = [each.count for each in facts.of(scaling.SomeFit) if each.count is not None]
    dropped = 0
    if counted and last and decision.whole and fitting:
        dropped = counted.unschedulable - sum(fitting) - last.count - last.left
    if counted and dropped > 0:
        found = FilteredPods(dropped, "expendable", counted)
    elif last and last.count:
        found = FilteredPods(last.count, "daemon-set", last)
    elif counted and counted.ignored:
        found = FilteredPods(counted.ignored, "unmarked", counted)
    elif counted and counted.nominated:
        found = FilteredPods(counted.nominated, "nominated", counted)
    else:
        return None
    return found._replace(times=before.times + 1) if before and before[:2] == found[:2] else found
