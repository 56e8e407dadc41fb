"""Describes a new node, and the pods that a pending pod would have beside it there.

Each answer is kept, since every group asks the same questions about a workload.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache

from msgspec import Struct
from msgspec.structs import replace

from profiler.cluster.objects import Objects
from profiler.model.facts.cluster import NodeSeen, PodSeen
from profiler.model.figures import Evidence
from profiler.model.placement import (
    HOSTNAME,
    NodeCapacity,
    PodRequirements,
    PodRule,
    Taint,
    selects,
)

# The autoscaler leaves these taints out of a template, since they tell of one node's state.
_PASSING_TAINTS = re.compile(
    r"node\.kubernetes\.io/(?:not-ready|unreachable|unschedulable|network-unavailable)"
    r"|node\.kubernetes\.io/(?:memory|disk|pid)-pressure"
    r"|node\.cloudprovider\.kubernetes\.io/(?:uninitialized|shutdown)"
    r"|cloud\.google\.com/impending-node-termination"
    r"|NodeWithImpairedVolumes|ToBeDeletedByClusterAutoscaler"
    r"|(?:ignore|startup|status)-taint\.cluster-autoscaler\.kubernetes\.io/.*"
)
NEW_HOST = "(a new node)"  # No selector can have this host name.
_EVERY_CLUSTER_HAS = "kube-system/"  # A list with nothing from here is that of one namespace.


class NewNode(Struct, eq=False):
    """The template that the autoscaler would make from an existing node.

    Equal ones are the same object, and are hashed by identity. That makes it a quick cache key.
    """

    copy_of: str
    labels: dict[str, str]
    allocatable: dict[str, int]
    taints: tuple[Taint, ...]
    daemon_requests: Counter[str] | None  # of DaemonSets' and static pods, if they are known

    def domain(self, topology_key: str) -> str | None:
        """Returns its topology domain. The original stands for its host, for DaemonSets' pods."""
        return self.copy_of if topology_key == HOSTNAME else self.labels.get(topology_key)


class NodeCopy(Struct, frozen=True):
    """A node's template, and the node as the evidence for each result of a check."""

    new: NewNode
    if_it_fits: NodeSeen
    if_not: NodeSeen


@lru_cache(maxsize=1024)
def _new_node(name: str, node: NodeCapacity, taken: tuple[tuple[str, int], ...] | None) -> NewNode:
    labels = dict(node.labels) | {HOSTNAME: NEW_HOST}
    requests = None if taken is None else Counter(dict(taken))
    return NewNode(name, labels, dict(node.allocatable), node.taints, requests)


def is_passing(taint: str, patterns: Collection[str]) -> bool:
    """Returns whether the autoscaler removes a taint from a template, by itself or by its flags."""
    return bool(_PASSING_TAINTS.fullmatch(taint)) or any(fnmatchcase(taint, p) for p in patterns)


def labels_of(node: NodeSeen) -> dict[str, str]:
    return dict(node.offer.labels if node.offer else ()) | {HOSTNAME: node.name}


def namespace_of(pod: PodSeen) -> str:
    return pod.name.partition("/")[0]


def is_about(rule: PodRule, own_namespace: str, pod: PodSeen) -> bool:
    """Returns whether a rule of a pod in `own_namespace` selects this pod."""
    namespaces = (own_namespace,) if rule.namespaces is None else rule.namespaces
    in_scope = not namespaces or namespace_of(pod) in namespaces
    return in_scope and rule.selector is not None and selects(rule.selector, dict(pod.labels))


class Neighbours:
    """Looks up the running pods and the DaemonSets, as far as the input has them."""

    def __init__(self, objects: Objects, passing_taints: Collection[str]) -> None:
        self._objects, self._passing_taints = objects, passing_taints
        self._selected: dict[tuple[PodRule, str], list[PodSeen]] = {}
        self._spread: dict[tuple[PodRule, str, PodRequirements], Counter[str]] = {}
        self._counted: dict[Hashable, dict[str, str]] = {}
        self._opposed: dict[str, dict[tuple[str, str], PodSeen]] = {}
        self._copies: dict[str, NodeCopy] = {}

    @cached_property
    def has_all_pods(self) -> bool:
        """Returns whether the input lists the running pods. `run` watches only pending ones."""
        pods = (pod for pod in self._running if pod.per_node)
        return any(pod.started and pod.name.startswith(_EVERY_CLUSTER_HAS) for pod in pods)

    def copy_of(self, node: NodeSeen) -> NodeCopy:
        if (copy := self._copies.get(name := node.name)) is None:
            assert node.offer
            taints = [t for t in node.offer.taints if not is_passing(t.key, self._passing_taints)]
            labels = dict(node.offer.labels) | {HOSTNAME: NEW_HOST}
            requests = self._daemon_requests(name, labels, taints)
            taken = None if requests is None else tuple(requests.items())
            new = _new_node(name, node.offer._replace(taints=tuple(taints)), taken)
            said = (
                f"The pod's spec {verb} a node like {name}" for verb in ("fits", "does not fit")
            )
            cited = (replace(node, at=Evidence("objects", node.at.time, each)) for each in said)
            copy = self._copies[name] = NodeCopy(new, *cited)
        return copy

    def selected(self, rule: PodRule, namespace: str) -> list[PodSeen]:
        """Returns the running pods that a rule of a pod in this namespace selects."""
        if (key := (rule, namespace)) not in self._selected:
            exact = (e for e in rule.selector or () if e.operator == "In" and len(e.values) == 1)
            label = next(((each.key, each.values[0]) for each in exact), None)
            like = (pods for pods in self._like_pods[label] if is_about(rule, namespace, pods[0]))
            self._selected[key] = [pod for pods in like for pod in pods]
        return self._selected[key]

    def opposed_to(self, pod: PodSeen) -> dict[tuple[str, str], PodSeen]:
        """Maps each domain that anti-affinity closes to a pod to a running pod that closes it."""
        if pod.name not in self._opposed:
            own = (r for r in (pod.demand.rules if pod.demand else ()) if r.kind == "anti-affinity")
            pairs = [(rule, self.selected(rule, namespace_of(pod))) for rule in own]
            pairs += [
                (key[0], pods) for key, pods in self.avoiding().items() if is_about(*key, pod)
            ]
            self._opposed[pod.name] = {
                (rule.topology_key, domain): other
                for rule, others in pairs
                for other in others
                if self.is_on_the_host(other) or rule.topology_key != HOSTNAME
                if (domain := self.domain_of(other, rule.topology_key)) is not None
            }
        return self._opposed[pod.name]

    def spread(self, rule: PodRule, namespace: str, demand: PodRequirements) -> Counter[str]:
        """Counts the selected pods in each domain that a topology spread takes into account."""
        if (key := (rule, namespace, demand)) not in self._spread:
            domains = self._domains(rule, demand)
            counts = self._spread[key] = Counter(dict.fromkeys(domains.values(), 0))
            # The scheduler counts no pod for an empty selector.
            pods = self.selected(rule, namespace) if rule.selector else ()
            counts.update(domains[pod.node] for pod in pods if pod.node in domains)
        return self._spread[key]

    def is_on_the_host(self, pod: PodSeen) -> bool:
        """Returns whether a running pod would also be on a copy of its node."""
        return pod.per_node

    def avoiding(self) -> dict[tuple[PodRule, str], list[PodSeen]]:
        return self._avoiding

    def domain_of(self, pod: PodSeen, topology_key: str) -> str | None:
        return self._node_labels.get(pod.node or "", {}).get(topology_key)

    def _daemon_requests(
        self, node: str, labels: dict[str, str], taints: list[Taint]
    ) -> Counter[str] | None:
        daemon_sets = self._objects.daemon_sets
        if saved := [each for each in self._objects.templates.values() if each.node.name == node]:
            pods = [pod.demand for pod in saved[0].pods if pod.demand]
        elif self.has_all_pods:
            pods = [pod.demand for pod in self._daemon_pods[node] if pod.demand]
        elif any(name.startswith(_EVERY_CLUSTER_HAS) for name in daemon_sets):
            tolerant = (each for each in daemon_sets.values() if not each.untolerated(taints))
            pods = [each for each in tolerant if not each.unmet_by(labels)]
        else:
            return None
        return sum((Counter(dict(each.requests)) for each in pods), Counter(pods=1000 * len(pods)))

    def _domains(self, rule: PodRule, demand: PodRequirements) -> dict[str, str]:
        """Maps each node that a topology spread takes into account to its domain."""
        keys = frozenset(each.topology_key for each in demand.rules if each.kind == "spread")
        selecting = (
            PodRequirements(demand.selector, demand.affinity) if rule.honors_affinity else None
        )
        tolerating = PodRequirements(tolerations=demand.tolerations) if rule.honors_taints else None
        if (key := (rule.topology_key, keys, selecting, tolerating)) not in self._counted:
            self._counted[key] = {
                name: labels[rule.topology_key]
                for name, node in self._objects.nodes.items()
                if keys <= (labels := self._node_labels[name]).keys()
                and not (selecting and selecting.unmet_by(labels))
                and not (tolerating and node.offer and tolerating.untolerated(node.offer.taints))
            }
        return self._counted[key]

    @cached_property
    def _running(self) -> list[PodSeen]:
        """Returns the pods that run now, but for those that still waited at the moment in view."""
        waiting = self._objects.unschedulable
        return [pod for name, pod in self._objects.running.items() if name not in waiting]

    @cached_property
    def _node_labels(self) -> dict[str, dict[str, str]]:
        return {name: labels_of(node) for name, node in self._objects.nodes.items()}

    @cached_property
    def _like_pods(self) -> defaultdict[tuple[str, str] | None, list[list[PodSeen]]]:
        """Lists each set of pods of one namespace and labels under each label, and under None."""
        sets, by_label = defaultdict(list), defaultdict(list)
        for pod in self._running:
            sets[namespace_of(pod), pod.labels].append(pod)
        for pods in sets.values():
            for label in (None, *pods[0].labels):
                by_label[label].append(pods)
        return by_label

    @cached_property
    def _daemon_pods(self) -> defaultdict[str | None, list[PodSeen]]:
        found = defaultdict(list)
        for pod in self._running:
            if pod.per_node:
                found[pod.node].append(pod)
        return found

    @cached_property
    def _avoiding(self) -> dict[tuple[PodRule, str], list[PodSeen]]:
        """Maps each anti-affinity rule, with its namespace, to the running pods that have it."""
        found = defaultdict(list)
        for pod in self._running:
            for rule in pod.demand.rules if pod.demand else ():
                applies = self.is_on_the_host(pod) or rule.topology_key != HOSTNAME
                if rule.kind == "anti-affinity" and applies:
                    found[rule, namespace_of(pod)].append(pod)
        return found
