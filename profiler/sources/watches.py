"""Lists a collection and then watches it, as the API's documentation prescribes."""

import asyncio
import random
import time
from collections.abc import AsyncIterator, Callable
from http import HTTPStatus
from typing import TYPE_CHECKING, Literal, NamedTuple
from urllib.parse import quote

import msgspec
from msgspec import Struct

from profiler.remote.retries import Backoff
from profiler.sources.gaps import Access, Gap, SourceError, api_gap
from profiler.sources.lists import NOT_THE_API, ListMetadata, Pause, one_turn, read_items
from profiler.sources.lists import Object as Object

if TYPE_CHECKING:
    from profiler.sources.kube import Cluster

Change = Literal["ADDED", "MODIFIED", "DELETED"]

_PAGE = 500  # as kubectl asks
_CHUNK_BYTES = 2**16  # read between two turns of the other tasks
_WATCH_SECONDS = (240, 300)  # the server ends it then, so a longer silence is a dead connection
_HEALTHY_SECONDS = 10
_DIGESTS = 2**60  # a larger number takes half as much memory again
_UNUSABLE_VERSION = (HTTPStatus.GONE, HTTPStatus.GATEWAY_TIMEOUT)  # too old; or too new


class Collection(NamedTuple):
    what: str  # in a sentence
    kind: str
    namespace: str | None = None
    fields: str = ""
    labels: str = ""
    from_cache: bool = False  # in one answer from the server's memory, rather than paged from etcd
    timed: bool = False  # a change counts as made when it arrives, so none may be replayed late
    group: str = ""

    @property
    def resource(self) -> str:
        return f"{self.kind.lower()}s"

    @property
    def path(self) -> str:
        scope = f"/namespaces/{quote(self.namespace)}" if self.namespace else ""
        api = f"/apis/{self.group}" if self.group else "/api"
        return f"{api}/v1{scope}/{self.resource}"

    @property
    def selectors(self) -> dict[str, str]:
        return {"fieldSelector": self.fields, "labelSelector": self.labels}

    @property
    def first_page(self) -> dict[str, str]:
        return self.selectors | (
            {"resourceVersion": "0"} if self.from_cache else {"limit": str(_PAGE)}
        )

    def gap(self, error: SourceError) -> Gap:
        access = Access(self.resource, ("list", "watch"), self.namespace, self.group)
        return api_gap(self.what, access, error)


NODES = Collection("nodes", "Node")
# Paging would make etcd read every pod in the cluster to find these few.
PENDING_PODS = Collection("pending pods", "Pod", fields="status.phase=Pending", from_cache=True)
EVENTS = Collection("the autoscaler's events", "Event", fields="source=cluster-autoscaler")
# These are only ever listed, and never watched.
PODS = Collection("pods", "Pod")
DEPLOYMENTS = Collection("Deployments", "Deployment", group="apps")
BUDGETS = Collection("disruption budgets", "PodDisruptionBudget", group="policy")


def status_map(namespace: str | None, name: str) -> Collection:
    fields = f"metadata.name={name}"
    return Collection("the status ConfigMap", "ConfigMap", namespace, fields, timed=True)


async def read_list(
    cluster: "Cluster",
    collection: Collection,
    take: Callable[[Object], None],
    pause: Pause = one_turn,
) -> str:
    """Gives `take` each item, with its `kind`, and keeps none. Returns the list's version.

    It fails only with SourceError, perhaps after some items.
    """
    query = collection.first_page
    while (page := await _read_page(cluster, collection, query, take, pause)).more:
        query["continue"] = page.more
    return page.version


async def _read_page(
    cluster: "Cluster",
    collection: Collection,
    query: dict[str, str],
    take: Callable[[Object], None],
    pause: Pause = one_turn,
) -> ListMetadata:
    kind = {"kind": collection.kind}
    async with cluster.stream(collection.path, query) as body:
        chunks = body.iter_chunked(_CHUNK_BYTES)
        return await read_items(chunks, lambda item: take(item | kind), pause)


class _Event(Struct):
    type: Literal[Change, "BOOKMARK", "ERROR"]
    object: Object


class Watch:
    """Tells `changed` of each change to what `trim` keeps. It holds only names and hashes."""

    def __init__(
        self,
        cluster: "Cluster",
        collection: Collection,
        trim: Callable[[Object], Object | None],
        changed: Callable[[Change, Object], None],
        pause: Pause = one_turn,
    ) -> None:
        self._cluster, self._collection = cluster, collection
        self._trim, self._changed, self._pause = trim, changed, pause
        self._known: dict[str, int] = {}  # by NS/NAME
        self._version = ""

    async def follow(self, report: Callable[[Gap | None], None]) -> None:
        """`report` hears None whenever `changed` is up to date, and else what is wrong."""
        backoff = Backoff()
        while True:
            began, wait = time.monotonic(), 0.0
            try:
                if not self._version:
                    await self.list()
                await self._watch(on_open=lambda: report(None))
            except SourceError as error:
                wait = error.retry_after
                if error.status in _UNUSABLE_VERSION or self._collection.timed:
                    self._version = ""
                if error.status != HTTPStatus.GONE:
                    report(self._collection.gap(error))
            if time.monotonic() - began > _HEALTHY_SECONDS:
                backoff.reset()
            await backoff.pause(wait)

    async def list(self) -> None:
        vanished = dict(self._known)  # half the size of a set

        def take(item: Object) -> None:
            vanished.pop(_identity(item), None)
            self._update("ADDED", item)

        version = await read_list(self._cluster, self._collection, take, self._pause)
        for identity in sorted(vanished):
            # Its last state is not known, so none is claimed.
            namespace, _, name = identity.partition("/")
            self._delete({"metadata": {"namespace": namespace, "name": name}})
            await self._pause()
        self._version = version

    async def _watch(self, on_open: Callable[[], None]) -> None:
        seconds = random.randint(*_WATCH_SECONDS)
        query = self._collection.selectors | {
            "watch": "true",
            "resourceVersion": self._version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(seconds),
        }
        async with self._cluster.stream(self._collection.path, query, seconds + 15) as body:
            on_open()
            async for line in _lines(body.iter_chunked(_CHUNK_BYTES)):
                event = _event(line)
                if event.type == "ERROR":
                    raise SourceError(str(event.object.get("message")), event.object.get("code"))
                self._version = event.object["metadata"]["resourceVersion"]
                if event.type == "DELETED":
                    self._delete(event.object)
                elif event.type != "BOOKMARK":
                    self._update(event.type, event.object)

    def _update(self, change: Change, item: Object) -> None:
        identity = _identity(item)
        if (kept := self._trim(item | {"kind": self._collection.kind})) is None:
            return
        digest = hash(msgspec.json.encode(kept)) % _DIGESTS
        before, self._known[identity] = self._known.get(identity), digest
        if before != digest:
            self._changed(change, kept)

    def _delete(self, item: Object) -> None:
        if self._known.pop(_identity(item), None) is not None:
            item["kind"] = self._collection.kind
            self._changed("DELETED", self._trim(item) or item)


async def probe(cluster: "Cluster", collection: Collection) -> Gap | None:
    """Tries the two requests that a watch needs, and no more."""
    try:
        page = await _read_page(cluster, collection, collection.first_page, lambda _: None)
        query = collection.selectors | {"watch": "true", "resourceVersion": page.version}
        async with cluster.stream(collection.path, query):
            return None
    except SourceError as error:
        return collection.gap(error)


def _identity(item: Object) -> str:
    metadata = item["metadata"]
    return f"{metadata.get('namespace', '')}/{metadata['name']}"


def _event(line: bytes) -> _Event:
    try:
        return msgspec.json.decode(line, type=_Event)
    except msgspec.DecodeError:
        raise SourceError(NOT_THE_API) from None


async def _lines(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """aiohttp's own line reader refuses a line longer than its buffer, and an object may be."""
    rest = b""
    async for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        for line in lines:
            yield line
        await asyncio.sleep(0)
