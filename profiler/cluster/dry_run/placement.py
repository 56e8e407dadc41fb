"""Puts pods on particular nodes, by the same check of fit as is used for templates."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable
from copy import copy

from msgspec.structs import replace

from profiler.cluster.model import Cluster
from profiler.cluster.neighbours import Neighbours, NewNode, is_about, labels_of, namespace_of
from profiler.cluster.templates import template_from
from profiler.cluster.workloads.fit import check_on
from profiler.cluster.workloads.refusals import Misfit
from profiler.model.facts.cluster import NodeSeen, PodSeen
from profiler.model.placement import PodRule

# Placing another replica can lift these misfits. Any other misfit stays.
_PASSING_MISFITS = ("spread", "affinity")


def requests_of(pod: PodSeen) -> Counter[str]:
    """Returns what a pod takes of a node, with its one place among the node's pods."""
    return Counter(dict(pod.demand.requests if pod.demand else ()) | {"pods": 1000})


class Placement(Neighbours):
    """The cluster's nodes and running pods, with those that a dry run has added."""

    def __init__(self, cluster: Cluster, expendable_below: float) -> None:
        super().__init__(cluster.objects, ())
        self._cluster = cluster
        self.doubts: dict[
            str, tuple[Misfit, ...]
        ] = {}  # These could not be checked for a placed pod.
        self._added: list[PodSeen] = []
        self._requested = defaultdict[str, Counter[str]](Counter)
        for pod in self._running:
            if pod.demand and pod.demand.priority >= expendable_below:
                self._requested[pod.node or ""].update(requests_of(pod))

    @property
    def nodes(self) -> list[NodeSeen]:
        return list(self._objects.nodes.values())

    def fork(self) -> "Placement":
        """Returns a copy to try something on."""
        _ = self._like_pods, self._avoiding, self.has_all_pods  # The copies share this work.
        other = copy(self)
        other._node_labels, other._added = dict(self._node_labels), list(self._added)
        other._requested, other._spread, other._opposed = self._requested.copy(), {}, {}
        return other

    def add_node(self, like: NodeSeen) -> NodeSeen:
        """Adds a copy of a node, which has only the requests of its DaemonSets."""
        assert like.offer
        template, nodes = template_from(like, self._cluster), self._objects.nodes
        offer = like.offer._replace(taints=template.taints)
        node = replace(like, name=f"(new node {len(nodes)})", offer=offer, ready_since=1.0)
        self._objects = replace(self._objects, nodes={**nodes, node.name: node})
        self._node_labels[node.name], self._spread, self._counted = labels_of(node), {}, {}
        self._requested[node.name] = template.daemon_requests or Counter()
        return node

    def misfits(self, pod: PodSeen, node: NodeSeen) -> tuple[Misfit, ...]:
        """Returns what surely keeps the pod off this very node."""
        assert node.offer
        labels, (_, allocatable, taints) = self._node_labels[node.name], node.offer
        host = NewNode(node.name, labels, dict(allocatable), taints, self._requested[node.name])
        misfits, doubts = check_on(pod, host, self, self._objects)
        if not misfits:
            self.doubts[pod.name] = doubts
        return misfits

    def misfits_on_a_copy(self, pod: PodSeen, like: NodeSeen) -> tuple[Misfit, ...]:
        trial = self.fork()
        return trial.misfits(pod, trial.add_node(like))

    def place(self, pod: PodSeen, count: int, nodes: Iterable[NodeSeen]) -> int:
        """Deals up to so many replicas out to the nodes in turn. Returns how many got a node."""
        candidates = deque(node for node in nodes if node.offer and node.ready_since)
        one_on_each = pod.demand is not None and "host ports" in pod.demand.unmodelled
        taken = {each.node for each in self._added if one_on_each and each.name == pod.name}
        placed = refusals = 0
        while placed < count and refusals < len(candidates):
            node = candidates.popleft()
            misfits = self.misfits(pod, node)
            if node.name in taken or any(each.kind not in _PASSING_MISFITS for each in misfits):
                continue
            candidates.append(node)
            refusals = refusals + 1 if misfits else 0
            if not misfits:
                self._added.append(replace(pod, node=node.name))
                self._requested[node.name] = self._requested[node.name] + requests_of(pod)
                self._spread, self._opposed, placed = {}, {}, placed + 1
                taken |= {node.name} if one_on_each else set()
        return placed

    def is_on_the_host(self, pod: PodSeen) -> bool:
        return True

    def selected(self, rule: PodRule, namespace: str) -> list[PodSeen]:
        kinds = {pod.name: pod for pod in self._added}  # Replicas have their workload's name.
        names = {name for name, pod in kinds.items() if is_about(rule, namespace, pod)}
        return super().selected(rule, namespace) + [p for p in self._added if p.name in names]

    def avoiding(self) -> dict[tuple[PodRule, str], list[PodSeen]]:
        added = defaultdict[tuple[PodRule, str], list[PodSeen]](list)
        for pod in self._added:
            for rule in pod.demand.rules if pod.demand else ():
                if rule.kind == "anti-affinity":
                    added[rule, namespace_of(pod)].append(pod)
        running = super().avoiding()
        return running | {key: running.get(key, []) + pods for key, pods in added.items()}
