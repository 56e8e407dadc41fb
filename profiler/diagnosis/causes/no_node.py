"""Tier 3: pods are pending, and no node is asked for."""

import re
from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from profiler.diagnosis.cause import Problem, Tier, cause, cite, subjects
from profiler.diagnosis.failures import decisive
from profiler.diagnosis.memory import REPEATS, Memory
from profiler.diagnosis.pending_pods import (
    groups_in_words,
    left_without_nodes,
    obstacles,
    pending_pods,
    pods_in_words,
    workload_of,
)
from profiler.diagnosis.progress import any_evidence, gauges, scraped
from profiler.diagnosis.words import duration, listed, quoted
from profiler.model.facts import scale_down, scaling
from profiler.model.facts.loop import Fact
from profiler.model.report import AUTOSCALER, Confidence, Subject
from profiler.timeline.period import Period

_DISAGREE_SECONDS = 9.0  # the scheduler retries a pod within 10 s of a node becoming ready
_UNMAPPED = (
    "The instances of <group> have not joined, or their Nodes' providerID is not the one that "
    "the cloud lists: `kubectl get nodes -o "
    "custom-columns=NAME:.metadata.name,ID:.spec.providerID`."
)
_FULL_OR_UNFIT = (
    "A full group is not checked for fit. If the pod would fit <group>, raise its maximum. If "
    "not, change the pod's spec: `kubectl -n <pod-namespace> describe pod <pod>`."
)
_LIMIT_FLAGS = {
    "cpu": "--cores-total",
    "memory": "--memory-total",
    "gpu|nvidia": "--gpu-total",
    "node": "--max-nodes-total",
}


def _no_node(
    period: Period, subject: Subject, because: str, *facts: Fact, advice: str | None = None
) -> Problem:
    pending, gave_up = period.facts.first(scaling.Pending), period.facts.first(scaling.NoOptions)
    return Problem(
        "proven" if all(fact.at.source == "log" for fact in facts) else "likely",
        f"No node [[is|was]] added for {pods_in_words(period)}: {because}.",
        cite(pending, *facts[:3], gave_up),
        subjects("pod", pending_pods(period)),
        subject,
        advice=advice,
    )


def _by_group(skipped: list[scaling.GroupSkipped]) -> Iterator[tuple[Subject, str, Fact]]:
    """Each group once: as a subject, in words, and with the fact that shows it."""
    for group, fact in {each.group: each for each in skipped}.items():
        yield Subject("node-group", group), groups_in_words([group]), fact


def _misfit(skipped: list[scaling.GroupSkipped]) -> str:
    reasons = Counter(each.reason for each in skipped if each.reason)
    said = listed([quoted(reason, 120) for reason, _ in reasons.most_common()], 2)
    groups = groups_in_words([each.group for each in skipped])
    return f"a new node of {groups} would not fit" + (f" ({said})" if said else "")


@cause(
    "no-node-groups",
    Tier.NO_NODE,
    "No node groups were found",
    meaning=(
        "Pods are pending, but discovery found no group to scale. Events may wrongly say that "
        "the pod would not fit."
    ),
    advice=(
        "Make the groups' tags or annotations match `--node-group-auto-discovery`, and check the "
        "region. Or name a group outright: `--nodes=MIN:MAX:NAME`."
    ),
    explains=("no-fit",),
    advice_on_aks=(
        "Turn autoscaling on for a pool: `az aks nodepool update --enable-cluster-autoscaler "
        "--min-count 1 --max-count 10`."
    ),
)
def no_node_groups(period: Period, memory: Memory) -> Iterator[Problem]:
    facts = period.facts
    rejected = any(verdict.by_expander for verdict in facts.of(scaling.NoOptions))
    if not left_without_nodes(period) or scaling.GroupSkipped in facts or rejected:
        return
    scrape, ungrouped = gauges(period), facts.first(scale_down.Ungrouped)
    confidence: Confidence = "proven"
    if scrape and scrape.node_groups is not None:
        if scrape.node_groups:
            return
        proof = scraped(scrape, "node_groups_count is 0")
    elif memory.no_groups:
        proof = memory.no_groups.at
    elif (
        period.reached.start_line
        and scaling.Upcoming in facts
        and not (period.reached.lines_missing or period.process.visible.filtered)
    ):
        # At --v=4 every group that is passed over gets a line, and none did.
        proof, confidence = ungrouped.at if ungrouped else any_evidence(period), "likely"
    else:
        return
    yield Problem(
        confidence,
        f"No node [[is|was]] added for {pods_in_words(period)}: the autoscaler [[has|had]] found "
        "no node groups.",
        cite(proof, facts.first(scaling.Pending), facts.first(scaling.NoOptions), ungrouped),
        subjects("pod", pending_pods(period)),
    )


@cause(
    "group-unhealthy",
    Tier.NO_NODE,
    "A node group [[is|was]] unhealthy",
    meaning="Too many of a group's nodes are unready or missing, so it is not scaled up.",
    advice="Repair or delete the unready nodes of <group>: `kubectl get nodes | grep NotReady`.",
)
def group_unhealthy(period: Period, memory: Memory) -> Iterator[Problem]:
    for group, named, skipped in _by_group(obstacles(period, "unhealthy")):
        empty = [
            each for each in period.facts.of(scaling.GroupWithoutNodes) if each.group == group.name
        ]
        if empty:
            because = (
                f"{named} [[counts|counted]] as unhealthy, since no Node [[maps|mapped]] to it"
            )
            yield _no_node(period, group, because, *empty, skipped, advice=_UNMAPPED)
        else:
            yield _no_node(
                period, group, f"too many nodes [[are|were]] unready in {named}", skipped
            )


@cause(
    "max-size",
    Tier.NO_NODE,
    "A node group [[is|was]] at its maximum",
    meaning=(
        "A group that might take the pods is at its maximum size, so it is not even checked for "
        "fit."
    ),
    advice=(
        "Raise the maximum of <group> where it is set: in the cloud's group, its annotation, or "
        "`--nodes=MIN:MAX:<group>`."
    ),
    advice_on_aks=(
        "Raise the pool's maximum: `az aks nodepool update -g <resource-group> --cluster-name "
        "<cluster> -n <pool> --update-cluster-autoscaler --min-count MIN --max-count MAX`."
    ),
)
def max_size(period: Period, memory: Memory) -> Iterator[Problem]:
    if failure := decisive(period, "group-limit"):
        name = resized.group if (resized := period.facts.last(scaling.Resized)) else ""
        because = f"{groups_in_words([name])} [[refuses|refused]], with {quoted(failure.error)}"
        yield _no_node(period, Subject("node-group", name), because, failure)
        return
    if not (full := obstacles(period, "max-size")):
        return
    misfits, pods = obstacles(period, "no-fit"), period.cluster.unschedulable.values()
    if misfits and pods and all(pod.suits_no_node for pod in pods):
        return  # the scheduler has tried the full group's nodes, and more would not help
    for group, named, skipped in _by_group(full):
        because = f"the maximum size [[is|was]] reached in {named}"
        if misfits:
            because += f", and {_misfit(misfits)}"
            unsure = _no_node(period, group, because, skipped, misfits[0], advice=_FULL_OR_UNFIT)
            yield replace(unsure, confidence="likely")
        else:
            yield _no_node(period, group, because, skipped)


@cause(
    "resource-limit",
    Tier.NO_NODE,
    "A cluster-wide limit [[is|was]] reached",
    meaning=(
        "A cap on the whole cluster's nodes, cores, memory or GPUs stops the scale-up, though "
        "the group has room."
    ),
    advice=(
        "Raise the limit that the line names: `--max-nodes-total`, `--cores-total`, "
        "`--memory-total` or `--gpu-total`."
    ),
    advice_on_aks=(
        "On AKS this cap follows from the cluster's tier and subnet, and is no setting of the "
        "autoscaler's. Check them with `az aks show -g <resource-group> -n <cluster>`."
    ),
)
def resource_limit(period: Period, memory: Memory) -> Iterator[Problem]:
    if full := period.facts.first(scaling.ClusterFull) or decisive(period, "cluster-limit"):
        because = f"the cluster [[is|was]] at its node limit, {quoted(full.at.text)}"
        yield _no_node(period, AUTOSCALER, because, full, advice=_raise("node"))
    elif skipped := obstacles(period, "limit"):
        groups, first = [each.group for each in skipped], skipped[0]
        reason = quoted(first.reason or first.at.text, 200)
        because = f"a limit [[stops|stopped]] {groups_in_words(groups)} ({reason})"
        problem = _no_node(period, AUTOSCALER, because, *skipped, advice=_raise(first.reason))
        yield replace(problem, affected=subjects("node-group", groups) + problem.affected)


def _raise(reason: str) -> str | None:
    if (quota := re.match(r'"(.+)" quota', reason)) and quota[1] != "cluster-wide":
        return (
            "Raise the quota that the line names, or move the pods out of it: `kubectl get "
            "capacityquotas -A`."
        )
    flags = [f"`{flag}`" for resource, flag in _LIMIT_FLAGS.items() if re.search(resource, reason)]
    return f"If the cluster may grow further, raise {listed(flags)}." if flags else None


@cause(
    "no-fit",
    Tier.NO_NODE,
    "The pods [[fit|fitted]] no node group",
    meaning="A new node of any group would not take the pods, for the scheduler's own reasons.",
    advice=(
        "The fault is in the pod's spec or the choice of groups. Change its requests, selectors, "
        "tolerations or volume zone, or add a group that suits it: `kubectl -n <pod-namespace> "
        "describe pod <pod>`."
    ),
)
def no_fit(period: Period, memory: Memory) -> Iterator[Problem]:
    if not (skipped := obstacles(period, "no-fit")):
        return
    workloads: dict[Subject, list[str]] = {}
    for pod in pending_pods(period):
        workloads.setdefault(workload_of(pod), []).append(pod)
    for workload, pods in workloads.items() or [(Subject("workload", ""), list[str]())]:
        # Some versions leave the namespace out, and a line that names no pod is about them all.
        names = {workload.name, workload.name.partition("/")[2]}
        own = [each for each in skipped if not each.pod or workload_of(each.pod).name in names]
        if not own:
            continue
        telling = list({each.reason: each for each in reversed(own) if each.reason}.values())
        problem = _no_node(period, workload, _misfit(own), *(telling or own))
        whom = pods_in_words(period) if len(workloads) <= 1 else listed(pods, 2)
        yield replace(
            problem,
            summary=f"No node [[is|was]] added for {whom}: {_misfit(own)}.",
            affected=subjects("node-group", [each.group for each in own]) + subjects("pod", pods),
        )


@cause(
    "scheduler-disagrees",
    Tier.NO_NODE,
    "The scheduler [[disagrees|disagreed]]",
    meaning=(
        "Iteration after iteration it finds that a pending pod fits an existing node, and so "
        "adds none, yet the scheduler does not put the pod there."
    ),
    advice=(
        "Find the constraint that the autoscaler does not simulate: another scheduler or plugin, "
        "a volume limit, or a minor version that differs from the cluster's. The scheduler's "
        "reason is in `kubectl -n <pod-namespace> describe pod <pod>`."
    ),
)
def scheduler_disagrees(period: Period, memory: Memory) -> Iterator[Problem]:
    if period.iteration is None:
        return
    stuck = [
        streak
        for streak in memory.fitting.values()
        if streak.times >= REPEATS and streak.latest.at.time - streak.since >= _DISAGREE_SECONDS
    ]
    fits = [streak.latest for streak in stuck if isinstance(streak.latest, scaling.PodFits)]
    if not fits:
        return
    first, pods = fits[0], [fit.pod for fit in fits]
    pod = period.cluster.unschedulable.get(first.pod)
    node = f"node {first.node}" if first.node else "an existing node"
    reason = f": {quoted(pod.message, 200)}" if pod and pod.message else ""
    yield Problem(
        "proven" if pod and first.node else "likely",
        f"No node [[is|was]] added for {listed(pods)}. For "
        f"{duration(first.at.time - stuck[0].since)} the "
        f"autoscaler [[has found|found]] room on {node}, but the scheduler [[does|did]] not use "
        f"it{reason}.",
        cite(*fits[:2], pod),
        subjects("pod", pods) + subjects("node", [fit.node for fit in fits]),
        workload_of(first.pod),
    )
