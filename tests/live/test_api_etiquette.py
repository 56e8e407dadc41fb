"""How the API is asked, against a scripted server: a real one will not answer 410 or 429 on cue."""

import asyncio
import json
import time

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from profiler.model.errors import BadInput
from profiler.model.observations import ObjectEvent
from profiler.sources import kube
from profiler.sources.gaps import SourceError
from profiler.sources.watches import NODES, Watch
from tests.live.stand_ins import until


class Scripted:
    def __init__(self):
        self.answers, self.asked, self.changes, self.gaps = [], [], [], []

    async def answer(self, request):
        self.asked.append((time.monotonic(), dict(request.query), request.headers))
        if not self.answers:
            await asyncio.Future()
        return self.answers.pop(0)

    @property
    def queries(self):
        return [query for _, query, _ in self.asked]

    def watch(self, collection=NODES):
        def changed(change, item):
            self.changes.append(f"{change} {item['kind']} {item['name']}")

        def trim(item):
            name = item["metadata"]["name"]
            return {"kind": item["kind"], "name": name, "spec": item.get("spec")}

        return Watch(self.cluster, collection, trim, changed).follow(self.gaps.append)


def kubeconfig(server, **user):
    return json.dumps(
        {
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
            "clusters": [{"name": "c", "cluster": {"server": server}}],
            "users": [{"name": "u", "user": user}],
        }
    )


@pytest.fixture
async def api(tmp_path):
    api, app = Scripted(), web.Application()
    app.router.add_get("/api/v1/nodes", api.answer)
    async with TestServer(app, host="127.0.0.1") as server:
        (tmp_path / "token").write_text("first\n")
        (tmp_path / "config").write_text(kubeconfig(str(server.make_url("")), tokenFile="token"))
        api.cluster = await kube.connect(tmp_path / "config")
        yield api
        await api.cluster.close()


def node(name, version="1", **spec):
    return {"metadata": {"name": name, "resourceVersion": version}, "spec": spec}


def page(*items, version="1", more=""):
    metadata = {"resourceVersion": version, "continue": more}
    return web.json_response({"metadata": metadata, "items": items})


def events(*pairs):
    return web.Response(text="".join(json.dumps({"type": t, "object": o}) + "\n" for t, o in pairs))


async def test_a_list_is_paged_and_the_watch_starts_at_its_version(api, start):
    api.answers = [page(node("a"), more="next", version="7"), page(node("b"), version="7")]

    start(api.watch())

    await until(lambda: len(api.asked) == 3)
    first, second, watch = api.queries
    assert (first["limit"], second["continue"], watch["resourceVersion"]) == ("500", "next", "7")
    assert api.changes == ["ADDED Node a", "ADDED Node b"]


async def test_a_watch_that_ends_resumes_at_the_bookmark_with_no_new_list(api, start):
    api.answers = [page(), events(("BOOKMARK", {"metadata": {"resourceVersion": "42"}}))]

    start(api.watch())

    await until(lambda: len(api.asked) == 3)
    assert api.queries[1]["allowWatchBookmarks"] == "true"
    assert (api.queries[2]["watch"], api.queries[2]["resourceVersion"]) == ("true", "42")
    assert (api.changes, api.gaps) == ([], [None])


@pytest.mark.parametrize(
    "gone", [lambda: events(("ERROR", {"code": 410})), lambda: web.Response(status=410)]
)
async def test_after_a_410_only_the_differences_are_told(api, start, gone):
    before = page(node("kept"), node("changed"), node("vanished"))
    api.answers = [before, gone(), page(node("kept"), node("changed", taint=1), node("new"))]

    start(api.watch())

    await until(lambda: len(api.asked) == 4)
    assert api.changes[3:] == ["ADDED Node changed", "ADDED Node new", "DELETED Node vanished"]
    assert not any(api.gaps)


@pytest.mark.parametrize("timed", [False, True])
async def test_a_failed_watch_resumes_unless_late_changes_would_mislead(api, start, timed):
    api.answers = [page(), web.Response(status=500)]

    start(api.watch(NODES._replace(timed=timed)))

    await until(lambda: len(api.asked) == 3)
    assert ("watch" in api.queries[2]) != timed


async def test_an_update_to_nothing_that_is_read_is_not_told(api, start):
    big = node("a", "3", padding="x" * 2**20)
    api.answers = [page(node("a")), events(("MODIFIED", node("a", "2")), ("MODIFIED", big))]

    start(api.watch())

    await until(lambda: len(api.asked) == 3)
    assert api.changes == ["ADDED Node a", "MODIFIED Node a"]


async def test_a_429_is_a_gap_and_its_retry_after_is_obeyed(api, start):
    api.answers = [web.Response(status=429, headers={"Retry-After": "1"}), page(), events()]

    start(api.watch())

    await until(lambda: len(api.gaps) == 2)
    assert api.asked[1][0] - api.asked[0][0] >= 1
    assert (api.gaps[0].problem, api.gaps[1]) == (
        "cannot read nodes: it answered 429 Too Many Requests",
        None,
    )


async def test_a_login_page_in_place_of_the_api_is_a_gap(api, start):
    api.answers = [web.Response(text="<html>")]

    start(api.watch())

    (gap,) = await until(lambda: api.gaps)
    assert "not that of a Kubernetes API server" in gap.problem


async def test_requests_beyond_the_burst_wait_for_the_budget(api):
    api.answers = [page() for _ in range(kube.BURST + 2)]
    began = time.monotonic()

    await asyncio.gather(*(api.cluster.get(NODES.path) for _ in range(kube.BURST + 2)))

    assert api.asked[-1][0] - began >= 1.9 / kube.QPS


async def test_a_rotated_token_is_read_when_the_old_one_is_refused(api, tmp_path):
    api.answers = [web.Response(status=401), page(), *(web.Response(status=401) for _ in "12")]
    (tmp_path / "token").write_text("second\n")

    await api.cluster.get(NODES.path)
    with pytest.raises(SourceError, match="401"):
        await api.cluster.get(NODES.path)

    sent = [headers["Authorization"] for *_, headers in api.asked]
    assert sent == ["Bearer first", *["Bearer second"] * 3]


@pytest.mark.parametrize(
    "text", ["", "token: s3cret: [", '{"users": [{"name": "u", "user": {"token": "s3cret"}}]}']
)
async def test_a_broken_kubeconfig_is_refused_without_being_quoted(tmp_path, caplog, text):
    (tmp_path / "config").write_text(text)

    with pytest.raises(BadInput, match="config is not a usable kubeconfig") as refusal:
        await kube.connect(tmp_path / "config")

    assert "s3cret" not in str(refusal.value) + caplog.text


@pytest.mark.parametrize("vanishing", [False, True])
async def test_a_long_list_brings_no_more_objects_until_the_next_tick(api, feed, start, vanishing):
    nodes = page(*(node(f"node-{number}", note="x" * 500) for number in range(3000)))
    api.answers = [nodes, page()]
    told, is_telling = [], not vanishing

    def changed(change, item):
        if is_telling:
            told.append(item)
            feed.emit(ObjectEvent(feed.now(), change, item))

    watch = Watch(api.cluster, NODES, lambda item: item, changed, feed.room_for_objects)
    if vanishing:
        await watch.list()
        is_telling = True

    listing = start(watch.list())
    await until(lambda: len(told) >= 1000)
    await asyncio.sleep(0.3)
    assert len(told) < 1200

    start(feed.keep_ticking())
    await until(listing.done)
    assert len(told) == 3000
