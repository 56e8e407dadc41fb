"""Points every source at the autoscaler's leading pod, and moves them when another takes over."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from profiler.live.clients import Clusters
from profiler.live.discovery import locate
from profiler.live.leader import Election, candidates
from profiler.live.options import Where
from profiler.live.replica import Replica, own_pods
from profiler.live.tasks import Tasks
from profiler.model.observations import NoReplica, ObjectEvent, Target
from profiler.parsing import objects
from profiler.remote.retries import Backoff
from profiler.sources import gaps
from profiler.sources.feed import REORDER_SECONDS, Feed, Health
from profiler.sources.gaps import Gap, SourceError
from profiler.sources.pages import Pages
from profiler.sources.pod_log import PodLog
from profiler.sources.watches import PODS, Change, Collection, Object, Watch

_ELECTION_SECONDS = 2  # the autoscaler's own retry period
_SEARCH_SECONDS = 600  # a search that finds nothing has read every pod
_OWN_POD = "own"
_PARTS = (_OWN_POD, "Node", "Pod", "ConfigMap", "Event")


class Follower:
    def __init__(
        self,
        feed: Feed,
        tasks: Tasks,
        where: Where,
        clusters: Clusters,
        pages_of: Callable[[Replica], Pages | None],
        scrape: Callable[[Replica | None], None],
    ) -> None:
        """`scrape` is told whose metrics are to be read from then on."""
        self._feed, self._tasks, self._where, self._scrape = feed, tasks, where, scrape
        self._clusters = clusters
        self._election = Election(clusters.scaled, pages_of)
        self._log_health, self._objects_health = (
            Health(feed, "log"),
            Health(feed, "objects", _PARTS),
        )
        self._replicas: dict[str, Replica] = {}
        self._pods_gap: Gap | None = None
        self._news, self._pods_listed = asyncio.Event(), asyncio.Event()
        self._target = Target(0)
        self._confirmed: float | None = None  # when the target was last known to lead
        self._log: PodLog | None = None
        self._none_left = False

    def start(self) -> None:
        if not self._where.log_file:
            self._feed.hold()
        self._tasks.keep("finding the autoscaler", self._find)

    async def _find(self) -> None:
        """Until its pods are found, the objects alone are watched."""
        search = partial(locate, self._clusters, self._where)

        def failed(error: SourceError) -> float:
            self._do_without_pod(PODS.gap(error))
            return error.retry_after

        while True:
            self._where, gap, _ = await Backoff().retry(search, SourceError, failed)
            if gap is None:
                break
            self._watch_objects_alone(gap)
            await asyncio.sleep(_SEARCH_SECONDS)
        pods = Watch(self._clusters.home, own_pods(self._where), lambda pod: pod, self._pod_changed)
        self._tasks.keep("watching the autoscaler's pod", partial(pods.follow, self._pods_read))
        self._tasks.keep("finding the leader", self._keep_choosing)

    def _pod_changed(self, change: Change, pod: Object) -> None:
        replica = Replica(pod, self._where.container)
        if change == "DELETED":
            self._replicas.pop(replica.name, None)
        else:
            self._replicas[replica.name] = replica
        if replica.name == self._target.pod and (kept := self._trim(pod)):
            self._feed.emit(ObjectEvent(self._feed.now(), change, kept))
        self._news.set()

    def _pods_read(self, gap: Gap | None) -> None:
        self._pods_gap = gap
        self._objects_health.report(gap, _OWN_POD)
        self._pods_listed.set()
        self._news.set()

    async def _keep_choosing(self) -> None:
        # A list arrives pod by pod, and the first alone would be taken for the only replica.
        await self._pods_listed.wait()
        while True:
            self._news.clear()
            await self._choose()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._news.wait(), _ELECTION_SECONDS)

    async def _choose(self) -> None:
        asked = self._feed.now()
        if replicas := candidates(self._replicas.values(), self._target.pod):
            leader = await self._election.leader_of(replicas)
            self._follow(leader or replicas[0])
            if leader or self._confirmed is None:
                self._confirmed = asked
        elif self._where.pod and not self._target.pod:
            self._follow(Replica.named(self._where))  # Its log may be readable although it is not.
        elif not self._target.pod:
            where = self._where
            self._do_without_pod(
                self._pods_gap or gaps.no_pod(where.namespace, where.selector or "")
            )
        # Only a selector reaches every replica, and only a list that worked shows none left.
        none_left = not replicas and not self._pods_gap and bool(self._where.selector)
        if none_left and not self._none_left:
            self._feed.emit(NoReplica(self._feed.now(), self._where.selector or ""))
        self._none_left = none_left

    def _do_without_pod(self, gap: Gap) -> None:
        """It should be there, so each signal that it would give is down."""
        self._scrape(None)
        if self._where.log_file:
            self._watch_objects_alone(gap, own_pod=gap)
        else:
            self._log_health.report(gap)
            self._watch_objects_alone(gap, own_pod=self._pods_gap)

    def _watch_objects_alone(self, gap: Gap, own_pod: Gap | None = None) -> None:
        self._objects_health.report(own_pod, _OWN_POD)
        if not self._where.log_file:
            self._log_health.report(gap)
            self._feed.release()
        replica = Replica.unseen(self._where)
        for collection in replica.collections:
            self._watch(collection, replica)

    def _follow(self, replica: Replica) -> None:
        target = Target(self._feed.now(), self._where.namespace, replica.name, replica.container)
        if (target.pod, target.container) != (self._target.pod, self._target.container):
            self._target = target
            self._objects_health.report(self._pods_gap, _OWN_POD)
            self._feed.announce(target)
            if replica.name in self._replicas and (kept := self._trim(replica.pod)):
                self._feed.announce(ObjectEvent(target.time, "ADDED", kept))
            if not self._where.log_file:
                self._follow_log(target)
        self._scrape(replica)
        for collection in replica.collections:
            self._watch(collection, replica)

    def _follow_log(self, target: Target) -> None:
        if self._log and self._log.target.pod == target.pod:
            self._log.target = target
        else:
            since = self._confirmed and self._confirmed - REORDER_SECONDS
            self._log = PodLog(self._feed, self._log_health, self._clusters.home, target, since)
            self._tasks.keep("following the log", self._log.follow, target.pod)

    def _watch(self, collection: Collection, replica: Replica) -> None:
        name = f"watching {collection.what}"
        report = partial(self._objects_health.report, part=collection.kind)
        if replica.scales_another_cluster and not self._where.workload_kubeconfig:
            self._tasks.stop(name)
            report(gaps.OTHER_CLUSTER)
        else:
            room = self._feed.room_for_objects
            watch = Watch(self._clusters.scaled, collection, self._trim, self._object_changed, room)
            self._tasks.keep(name, partial(watch.follow, report), collection)

    def _trim(self, item: Object) -> Object | None:
        try:
            return objects.trim(item, self._target)
        except Exception as error:  # One odd object must not fail every list that holds it.
            self._feed.consumer.fault("reading an object", error)
            return None

    def _object_changed(self, change: Change, item: Object) -> None:
        metadata, target = item["metadata"], self._target
        is_own = (metadata.get("namespace"), metadata["name"]) == (target.namespace, target.pod)
        # The own pod has its own watch. When it starts, that of pending pods calls it deleted.
        if not (is_own and item["kind"] == "Pod"):
            self._feed.emit(ObjectEvent(self._feed.now(), change, item))
