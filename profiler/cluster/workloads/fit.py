"""Checks whether a new node like a given one would take a pod, by the scheduler's own rules.

Each rule yields a `Misfit`. Where the input lacks what a rule needs, its misfit is marked as not
checked. That is only a doubt, until the words of the autoscaler or the scheduler confirm it.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from profiler.cluster.model import Cluster
from profiler.cluster.neighbours import (
    NEW_HOST,
    Neighbours,
    NewNode,
    is_about,
    is_passing,
    namespace_of,
)
from profiler.cluster.objects import Objects
from profiler.cluster.workloads.refusals import WORDS, Fit, Misfit, MisfitKind, label_misfit
from profiler.model.facts.cluster import NodeSeen, PodSeen
from profiler.model.placement import (
    HOSTNAME,
    NodeCapacity,
    PodRequirements,
    PodRule,
    Requirement,
    unmet,
)

_SETTLING_SECONDS = 120.0  # Agents label a new node and lift its taints after it is Ready.
_MOST_FOR_DAEMONS = 0.2  # Pods that we do not see are taken to request at most this of a node.
_MOST_FOR_STATIC_PODS = 0.05
_UNLIKE_NODES = Misfit(
    "other",
    text=("which of the group's different nodes the autoscaler uses as the template"),
    checked=False,
)


class _Demand(Struct, eq=False):
    """What a check against a template needs to know of a pod, and of the input.

    Equal ones are the same object, and are hashed by identity. That makes it a quick cache key.
    """

    requirements: PodRequirements
    sees_all_pods: bool


class _Found(Struct, frozen=True, gc=False):
    """What keeps a pod off one node, and what might."""

    misfits: tuple[Misfit, ...]
    doubts: tuple[Misfit, ...]
    lasts: bool  # A misfit is sure to hold for the autoscaler too, even if the node is new.
    lasts_once_settled: bool


_demand = lru_cache(maxsize=4096)(_Demand)


def check_nodes(pod: PodSeen | None, nodes: Sequence[NodeSeen], cluster: Cluster) -> Fit:
    """Checks a pod against a group's Nodes. Any one may be the template, so all must agree."""
    return check_groups(pod, [nodes], cluster)[0]


def check_groups(
    pod: PodSeen | None, groups: Sequence[Sequence[NodeSeen]], cluster: Cluster
) -> list[Fit]:
    """Checks a pod against the templates that the autoscaler would make from each group's Nodes."""
    if pod is None or pod.demand is None:
        return [Fit()] * len(groups)
    objects, neighbours = cluster.objects, cluster.neighbours
    if pod.claims and (unbound := _unbound_claim(pod, objects)):
        return [Fit(False, True, pod, (unbound,))] * len(groups)
    demand = _demand(pod.demand, neighbours.has_all_pods)
    without_nodes = Fit(doubts=tuple(_volumes(pod, None, objects)))

    def check(node: NodeSeen) -> Fit:
        copy = neighbours.copy_of(node)
        found = _found_on(demand, pod, copy.new, neighbours, objects)
        if not found.misfits:
            return Fit(True, not found.doubts, copy.if_it_fits, doubts=found.doubts)
        sure = found.lasts or (found.lasts_once_settled and _is_settled(node, cluster.time))
        return Fit(False, sure, copy.if_not, found.misfits)

    return [
        check(nodes[0])
        if len(nodes) == 1 and nodes[0].offer
        else _nearest([check(node) for node in nodes if node.offer]) or without_nodes
        for nodes in groups
    ]


def suits(demand: PodRequirements, node: NodeCapacity) -> bool:
    """Returns whether a node is of the kind that a pod asks for, whatever else runs on it."""
    allocatable = dict(node.allocatable)
    return (
        all(wanted <= allocatable.get(name, 0) for name, wanted in demand.requests)
        and not demand.unmet_by(dict(node.labels) | {HOSTNAME: NEW_HOST})
        and all(is_passing(each.key, ()) for each in demand.untolerated(node.taints))
    )


def check_on(
    pod: PodSeen, new: NewNode, neighbours: Neighbours, objects: Objects
) -> tuple[tuple[Misfit, ...], tuple[Misfit, ...]]:
    """Returns what keeps a pod off one node, and what might."""
    demand = _demand(pod.demand or PodRequirements(), neighbours.has_all_pods)
    found = _found_on(demand, pod, new, neighbours, objects)
    return found.misfits, found.doubts


def _nearest(fits: Sequence[Fit]) -> Fit | None:
    """Returns the fit of the node that comes nearest to taking the pod, among those of a group."""
    if not fits:
        return None
    best = min(fits, key=lambda f: (len(f.misfits), -sum(m.offered or 0 for m in f.misfits)))
    if best.takes and any(each.misfits for each in fits):
        return replace(best, sure=False, doubts=(*best.doubts, _UNLIKE_NODES))
    return best


def _is_settled(node: NodeSeen, time: float) -> bool:
    return time - (node.ready_since or 0.0) > _SETTLING_SECONDS


@lru_cache(maxsize=40_000)  # Each iteration asks again for each workload and each group.
def _by_template(demand: _Demand, new: NewNode) -> _Found:
    """Returns the misfits and the doubts that do not depend on the rest of the cluster."""
    wanted = demand.requirements
    found = list(_resources(wanted, new, sees_all_pods=demand.sees_all_pods))
    found += map(label_misfit, wanted.unmet_by(new.labels))
    found += [Misfit("taint", each.key, each.value) for each in wanted.untolerated(new.taints)]
    return _sorted_out(tuple(found))


def _found_on(
    wanted: _Demand, pod: PodSeen, new: NewNode, neighbours: Neighbours, objects: Objects
) -> _Found:
    """Checks the template and, if that would take the pod, its volumes and the other pods."""
    if (by_template := _by_template(wanted, new)).misfits:
        return by_template
    demand = wanted.requirements
    found = [*by_template.doubts, *_volumes(pod, new.labels, objects)]
    found += _anti_affinity(pod, new, neighbours)
    if demand.rules:
        found += _affinity(pod, new, neighbours)
        found += _spread(pod, demand, new, neighbours)
    found += [Misfit("devices", checked=False)] * demand.has_resource_claims
    found += [Misfit("other", text=f"its {each}", checked=False) for each in demand.unmodelled]
    return _sorted_out(tuple(found))


@lru_cache(maxsize=256)  # Groups of one instance type refuse a pod for the same reasons.
def _sorted_out(found: tuple[Misfit, ...]) -> _Found:
    misfits = tuple(each for each in found if each.checked)
    return _Found(
        misfits,
        tuple(each for each in found if not each.checked),
        any(_lasts(each, settled=False) for each in misfits),
        any(_lasts(each, settled=True) for each in misfits),
    )


def _lasts(misfit: Misfit, *, settled: bool) -> bool:
    """Returns whether a misfit is sure to hold for the autoscaler too."""
    if misfit.kind in ("spread", "affinity"):
        return False  # The autoscaler also counts the pods that it expects to place elsewhere.
    return settled or misfit.key in ("cpu", "memory", "pods") or misfit.kind == "anti-affinity"


def _resources(demand: PodRequirements, new: NewNode, *, sees_all_pods: bool) -> Iterator[Misfit]:
    """Yields the requests for which the pods of DaemonSets leave no room on a new node."""
    allocatable, daemons = new.allocatable, new.daemon_requests
    unseen = _MOST_FOR_DAEMONS if daemons is None else _MOST_FOR_STATIC_PODS
    one_pod = [("pods", 1000)] * ("pods" in allocatable)
    for name, wanted in (*demand.requests, *one_pod):
        offered, taken = allocatable.get(name, 0), None if daemons is None else daemons[name]
        room = offered - (taken or 0)
        tight = name in ("cpu", "memory") and wanted > room - unseen * offered
        if wanted > room or (tight and not sees_all_pods):
            yield Misfit(
                "resource", name, wanted=wanted, offered=offered, taken=taken, checked=wanted > room
            )


def _unbound_claim(pod: PodSeen, objects: Objects) -> Misfit | None:
    """Finds a claim that keeps the pod off every node.

    Only the scheduler's words tell that from a claim that waits for its first consumer.
    """
    unbound = [each.partition("/")[2] for each in pod.claims if not objects.claims.get(each)]
    if unbound and (said := WORDS["claim"].search(pod.message)):
        return Misfit("claim", name=said[1] or (unbound[0] if len(unbound) == 1 else ""))
    return None


def _volumes(pod: PodSeen, labels: Mapping[str, str] | None, objects: Objects) -> Iterator[Misfit]:
    """Yields the volumes that a node with these labels cannot reach."""
    for claim in pod.claims:
        name, reach = claim.partition("/")[2], objects.reach_of(claim)
        if reach is None:
            yield Misfit("volume", name=name, checked=False)
        for each in unmet(reach or (), labels or {})[:1]:
            yield label_misfit(each)._replace(kind="volume", name=name, checked=labels is not None)


def _anti_affinity(pod: PodSeen, new: NewNode, neighbours: Neighbours) -> Iterator[Misfit]:
    """Yields the domains of a new node that have a pod which this one may not join."""
    for (key, domain), other in neighbours.opposed_to(pod).items():
        if domain == new.domain(key):
            yield Misfit("anti-affinity", key, "" if key == HOSTNAME else domain, name=other.name)
    for rule in _rules(pod, "anti-affinity"):
        if rule.topology_key != HOSTNAME and not (rule.topology_key and neighbours.has_all_pods):
            yield Misfit("anti-affinity", rule.topology_key, checked=False)


def _affinity(pod: PodSeen, new: NewNode, neighbours: Neighbours) -> Iterator[Misfit]:
    """Yields the domains of a new node that lack a pod which meets all of the affinity's terms."""
    rules, namespace = _rules(pod, "affinity"), namespace_of(pod)
    if not (rules and neighbours.has_all_pods and all(rule.topology_key for rule in rules)):
        yield from (Misfit("affinity", rule.topology_key, checked=False) for rule in rules)
        return
    wanted = [
        other
        for other in neighbours.selected(rules[0], namespace)
        if all(is_about(rule, namespace, other) for rule in rules[1:])
        and any(neighbours.domain_of(other, rule.topology_key) for rule in rules)
    ]
    # The first of some pods that seek each other may go anywhere.
    is_first = not wanted and all(is_about(rule, namespace, pod) for rule in rules)
    for key in (rule.topology_key for rule in rules):
        domain = new.domain(key)
        on_a_new_node = (
            other for other in wanted if neighbours.is_on_the_host(other) or key != HOSTNAME
        )
        joins = any(neighbours.domain_of(other, key) == domain for other in on_a_new_node)
        if domain is None or not (joins or is_first):
            yield Misfit("affinity", key, "" if key == HOSTNAME else domain or "")


def _spread(
    pod: PodSeen, demand: PodRequirements, new: NewNode, neighbours: Neighbours
) -> Iterator[Misfit]:
    """Yields the domains in which the pod would exceed a skew. A new host is an empty domain."""
    namespace, labels = namespace_of(pod), new.labels
    for rule in _rules(pod, "spread"):
        if labels.get(key := rule.topology_key) == NEW_HOST:
            continue
        if key and key not in labels:
            yield label_misfit(Requirement(key, "Exists"))
        elif not (key and neighbours.has_all_pods):
            yield Misfit("spread", key, checked=False)
        else:
            counts = neighbours.spread(rule, namespace, demand)
            fewest = min(counts.values()) if len(counts) >= max(rule.min_domains, 1) else 0
            if counts[labels[key]] + is_about(rule, namespace, pod) - fewest > rule.max_skew:
                yield Misfit("spread", key, labels[key])


def _rules(pod: PodSeen, kind: MisfitKind) -> list[PodRule]:
    return [rule for rule in pod.demand.rules if rule.kind == kind] if pod.demand else []
