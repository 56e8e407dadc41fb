"""Finds which of the autoscaler's pods runs the loop."""

import math
import time
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING
from urllib.parse import quote

import msgspec

from profiler.live.replica import Replica
from profiler.sources.gaps import Access, Gap, SourceError
from profiler.sources.pages import Pages

if TYPE_CHECKING:
    from profiler.sources.kube import Cluster

_GROUP = "coordination.k8s.io"
_REFUSED_SECONDS = 60  # before a forbidden or absent lease is asked for again
_ONLY_A_LEADER_SERVES = "cluster_autoscaler_last_activity{"


class _LeaseSpec(msgspec.Struct, rename="camel"):
    holder_identity: str = ""


class _Lease(msgspec.Struct):
    spec: _LeaseSpec


class Election:
    """Asks the Lease. Where that is forbidden, or before 1.17, sees whose metrics show a loop."""

    def __init__(self, cluster: "Cluster", pages_of: Callable[[Replica], Pages | None]) -> None:
        self._cluster, self._pages_of = cluster, pages_of
        self._refused = -math.inf

    async def leader_of(self, replicas: list[Replica]) -> Replica | None:
        """None if it cannot be told. Put the likeliest first."""
        if len(replicas) == 1:
            return replicas[0]
        holder = await self._holder(replicas[0])
        for replica in replicas:
            if replica.hostname == holder:
                return replica
        for replica in replicas:
            if pages := self._pages_of(replica):
                page = await pages.metrics()
                if isinstance(page, str) and _ONLY_A_LEADER_SERVES in page:
                    return replica
        return None

    async def _holder(self, replica: Replica) -> str | None:
        if time.monotonic() - self._refused < _REFUSED_SECONDS:
            return None
        name = replica.flag("leader-elect-resource-name") or "cluster-autoscaler"
        path = f"/apis/{_GROUP}/v1/namespaces/{quote(replica.home)}/leases/{quote(name)}"
        try:
            lease = msgspec.json.decode(await self._cluster.get(path), type=_Lease)
        except SourceError as error:
            if error.is_refusal:
                self._refused = time.monotonic()
            return None
        return lease.spec.holder_identity.partition("_")[0]  # controller-runtime adds a UUID


def candidates(replicas: Iterable[Replica], followed: str = "") -> list[Replica]:
    """Those that may lead: the one being followed, then those that run, by name."""
    alive = [replica for replica in replicas if not replica.has_ended]
    return sorted(alive, key=lambda each: (each.name != followed, not each.has_started, each.name))


def unknown_leader(replica: Replica) -> Gap:
    access = Access("leases", ("get",), replica.home, _GROUP)
    return Gap(f"cannot tell which replica leads, so {replica.name} is taken", access.grant())
