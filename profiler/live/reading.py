"""Reads a live cluster once, as far as the user's rights allow, for `status` and `why`."""

import asyncio
from collections.abc import Callable
from http import HTTPStatus
from typing import TYPE_CHECKING, NamedTuple

from profiler.live import discovery
from profiler.live.clients import Clients, Clusters
from profiler.live.leader import Election, candidates
from profiler.live.options import Where
from profiler.live.replica import Replica, own_pods
from profiler.model.errors import OutsideFailure
from profiler.model.observations import Signal, Target
from profiler.parsing import objects
from profiler.sources import gaps, watches
from profiler.sources.gaps import Gap, SourceError
from profiler.sources.pod_log import RecentLog, log_gap, read_recent
from profiler.sources.watches import Collection, Object

if TYPE_CHECKING:
    from profiler.sources.kube import Cluster

# As long as a scale-up may take, so that the log still has the start of one that is under way.
RECENT_SECONDS = 900
_NOT_IN_THE_USUAL_PLACES = Gap(
    "no Deployment, and no pod in kube-system, runs the autoscaler; if its pod is elsewhere, give "
    "`--autoscaler-namespace`",
    "",
)


class Scope(NamedTuple):
    """How much a question needs."""

    namespace: str  # the user's own, for what may not be listed in all
    all_pods: bool  # why a node stays depends on every pod; why a pod waits, only on those pending
    log_lines: int


class Lack(NamedTuple):
    """Something that could not be read."""

    signal: Signal
    what: str  # in a sentence
    gap: Gap
    forbidden: bool = False
    kind: str = ""  # of the objects


class Reading:
    """What one look at a cluster found. Each part is read at the same time as the others."""

    def __init__(self, clients: Clients, scope: Scope, progress: Callable[[str], None]) -> None:
        assert clients.clusters
        self.scope = scope
        self.objects: list[Object] = []
        self.lacks: list[Lack] = []
        self.replica: Replica | None = None  # the leader, or else the likeliest
        self.no_replica: str | None = None  # the selector, if it matches no pod that runs
        self.logs: list[RecentLog] = []  # of its previous container too
        self.metrics: str | None = None
        self.reads_pods = False  # at least those of the user's namespace
        self.time = 0.0  # when it was done, by the cluster's clock
        self._clients, self._progress = clients, progress
        self._clusters: Clusters = clients.clusters
        self._pods: asyncio.Task[bool] | None = None

    async def read(self, where: Where) -> None:
        """Raises OutsideFailure if the API server fails, or forbids all that could tell."""
        scaled, scope = self._clusters.scaled, self.scope
        pods = watches.PODS if scope.all_pods else watches.PENDING_PODS
        namespaced = [watches.EVENTS, *[watches.BUDGETS] * scope.all_pods]
        try:
            async with asyncio.TaskGroup() as group:
                self._pods = group.create_task(self._list(pods, or_in=scope.namespace))
                group.create_task(self._list(watches.NODES))
                for collection in namespaced:
                    group.create_task(self._list(collection, or_in=scope.namespace))
                group.create_task(self._read_autoscaler(where))
        except* SourceError as errors:
            raise unreadable(scaled, errors.exceptions[0]) from None
        self.time = scaled.now()
        # An empty list of pods is an answer. One that may not be read is not.
        if not self.reads_pods and not (scope.all_pods and (self.objects or self.replica)):
            raise OutsideFailure(
                f"listing pods in {scope.namespace} is forbidden; switch to a context or a "
                "namespace in which `kubectl get pods` works"
            )

    async def _list(self, collection: Collection, or_in: str | None = None) -> bool:
        """Whether all of it was read. What is forbidden is tried again in one namespace."""

        def take(item: Object) -> None:
            if kept := objects.slimmed(item):
                self.objects.append(kept)
            self._progress(f"Reading the cluster: {len(self.objects):,} objects")

        try:
            await watches.read_list(self._clusters.scaled, collection, take)
        except SourceError as error:
            if error.status != HTTPStatus.FORBIDDEN:
                raise
            if or_in and await self._list(collection._replace(namespace=or_in)):
                what = f"other namespaces' {collection.resource}"
            else:
                what = collection.what
            if or_in or not collection.namespace or collection.kind == "ConfigMap":
                self.lacks.append(
                    Lack("objects", what, collection.gap(error), True, collection.kind)
                )
            return False
        self.reads_pods |= collection.kind == "Pod"
        return True

    async def _search(self, cluster: "Cluster", collection: Collection) -> list[Object]:
        """Spares the API server a second list of every pod."""
        listed = (cluster, collection) == (self._clusters.scaled, watches.PODS)
        if listed and self.scope.all_pods and self._pods and await self._pods:
            pods = (item for item in self.objects if item["kind"] == "Pod")
            return list(filter(discovery.runs_autoscaler, pods))
        if listed and not self.scope.all_pods:  # too dear for a quick answer
            collection = collection._replace(namespace=Where().namespace)
        return await discovery.search(cluster, collection)

    async def _read_autoscaler(self, asked: Where) -> None:
        where, gap, forbidden = await discovery.locate(self._clusters, asked, self._search)
        if gap and not (forbidden or self.scope.all_pods) and gap.problem.startswith("no pod"):
            gap = _NOT_IN_THE_USUAL_PLACES if asked.any_namespace else gap
        if gap:
            self.lacks.append(Lack("log", "the autoscaler's log", gap, forbidden))
        else:
            self.replica = await self._leader(where)
        replica = self.replica or Replica.unseen(where)
        if replica.scales_another_cluster and not where.workload_kubeconfig:
            self.lacks.append(Lack("objects", "the cluster that it scales", gaps.OTHER_CLUSTER))
        reads = [self._read_log(replica), self._scrape(replica)] if self.replica else []
        await asyncio.gather(self._list(replica.status_map), *reads)

    async def _leader(self, where: Where) -> Replica | None:
        found: list[Object] = []
        try:
            await watches.read_list(self._clusters.home, own_pods(where), found.append)
        except SourceError as error:
            self._note("log", "the autoscaler's log", own_pods(where).gap(error), error)
            return None
        if replicas := candidates(Replica(pod, where.container) for pod in found):
            election = Election(self._clusters.scaled, self._clients.pages_of)
            return await election.leader_of(replicas) or replicas[0]
        self.no_replica = where.selector
        gap = gaps.no_pod(where.namespace, where.pod or where.selector or "")
        self.lacks.append(Lack("log", "the autoscaler's log", gap))
        return None

    async def _read_log(self, replica: Replica) -> None:
        target, home = target_of(replica, 0.0), self._clusters.home
        restarted = home.now() - (replica.last_exit or 0.0) < RECENT_SECONDS
        for previous in (True, False)[not restarted :]:
            try:
                self.logs.append(
                    await read_recent(
                        home, target, RECENT_SECONDS, self.scope.log_lines, previous=previous
                    )
                )
            except SourceError as error:
                if not (previous or self.logs):  # between two crashes, only the previous is there
                    self._note("log", "the autoscaler's log", log_gap(target, error), error)

    async def _scrape(self, replica: Replica) -> None:
        pages = self._clients.pages_of(replica)
        page = await pages.metrics() if pages else gaps.NO_ADDRESS
        if isinstance(page, str):
            self.metrics = page
        else:
            self.lacks.append(Lack("metrics", "its metrics", page))

    def _note(self, signal: Signal, what: str, gap: Gap, error: SourceError) -> None:
        self.lacks.append(Lack(signal, what, gap, error.status == HTTPStatus.FORBIDDEN))


def target_of(replica: Replica, time: float) -> Target:
    return Target(time, replica.pod["metadata"]["namespace"], replica.name, replica.container)


def unreadable(cluster: "Cluster", error: BaseException) -> OutsideFailure:
    return OutsideFailure(f"cannot read the cluster at {cluster.server}: {error}")
