"""Opens the ways to the autoscaler that the options name."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import aiohttp

from profiler.live.options import Where
from profiler.live.replica import Replica
from profiler.sources import pages
from profiler.sources.pages import Pages, PodProxy

if TYPE_CHECKING:
    from profiler.sources.kube import Cluster


class Clusters(NamedTuple):
    home: "Cluster"  # where the autoscaler runs
    scaled: "Cluster"  # where its nodes are; the same, but for Cluster API


class Clients(NamedTuple):
    http: aiohttp.ClientSession
    clusters: Clusters | None

    def pages_of(self, replica: Replica | None, given_url: str | None = None) -> Pages | None:
        """At the user's URL, else at the pod's. None if neither is known."""
        if given_url:
            return Pages(self.http, given_url)
        if not (self.clusters and replica and replica.metrics_url):
            return None
        home, namespace = self.clusters.home, replica.pod["metadata"].get("namespace", "")
        proxy = None if home.is_our_own else PodProxy(home, namespace, replica.proxy_path)
        return Pages(self.http, replica.metrics_url, proxy)


@asynccontextmanager
async def clients_for(
    where: Where, *, one_shot: bool = False, may_ask: bool = True
) -> AsyncIterator[Clients]:
    async with AsyncExitStack() as stack:

        async def connect(kubeconfig: Path | None, context: str | None = None) -> "Cluster":
            from profiler.sources import kube  # 20 MB, which following a file does not need

            cluster = await kube.connect(kubeconfig, context, one_shot=one_shot, may_ask=may_ask)
            stack.push_async_callback(cluster.close)
            return cluster

        clusters = None
        if where.in_cluster:
            home = await connect(where.kubeconfig, where.context)
            other = where.workload_kubeconfig
            clusters = Clusters(home, await connect(other) if other else home)
        yield Clients(await stack.enter_async_context(pages.session()), clusters)
