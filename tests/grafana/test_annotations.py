import asyncio
import contextlib

import pytest

from profiler.live import grafana as live
from profiler.model.changes import Change
from profiler.model.report import Subject
from profiler.sinks.grafana.annotations import Annotator
from profiler.sinks.grafana.client import Grafana
from tests.grafana.boards import BOARDS
from tests.grafana.samples import TRACE_ID, finding, status
from tests.grafana.stand_in import TOKEN
from tests.support.replay import replay
from tests.support.waiting import eventually


@pytest.fixture
async def client(grafana):
    async with Grafana(grafana.url, TOKEN) as opened:
        yield opened


@pytest.fixture
async def sidecar(grafana, monkeypatch):
    """Starts the sidecar's Grafana task on a list of episodes that the test may change."""
    monkeypatch.setattr(live, "POLL_SECONDS", 0.01)
    monkeypatch.setattr(live, "MAX_PAUSE_SECONDS", 0.05)
    tasks = []

    def start(episodes, changes=()):
        posting = live.keep_grafana_posted(
            grafana.url, lambda: status(episodes=tuple(episodes), changes=changes)
        )
        tasks.append(asyncio.create_task(posting))

    yield start
    for task in tasks:
        assert task.cancel(), "it ended by itself"
        with contextlib.suppress(asyncio.CancelledError):
            await task


async def until(check):
    await asyncio.to_thread(eventually, check)


def spans(grafana):
    return [(each["time"], each["timeEnd"]) for each in grafana.annotations]


async def test_an_episode_is_one_annotation_that_grows_until_it_ends(grafana, client):
    annotator, seen = Annotator(), []
    for episodes in (
        [finding(end=110)],
        [finding(end=120)],
        [finding(end=170)],
        [finding(end=180)],
        [],
    ):
        annotator.note(episodes)
        await annotator.send(client)
        seen += spans(grafana)

    assert seen == [(100_000, end * 1000) for end in (110, 110, 170, 170, 180)]
    assert not annotator.has_news


async def test_an_episode_whose_start_is_corrected_stays_one_annotation(grafana, client):
    annotator = Annotator()
    for episodes in ([finding(start=100, end=110)], [finding(start=99.8, end=112)], []):
        annotator.note(episodes)
        await annotator.send(client)

    assert spans(grafana) == [(99_800, 112_000)]


async def test_the_text_has_the_summary_as_text_and_the_trace_id(grafana, client):
    annotator = Annotator(["eu&1"])
    annotator.note([finding(summary="It said <b>no</b>.")])
    await annotator.send(client)

    [annotation] = grafana.annotations
    assert annotation["text"] == f"It said &lt;b&gt;no&lt;/b&gt;. Trace: {TRACE_ID}"
    assert annotation["tags"] == ["ca-profiler", "max-size", "eu&1"]


async def test_problems_of_one_cause_that_begin_together_have_a_mark_each(grafana, client):
    episodes = [finding(subject=Subject("node-group", name)) for name in ("gpu", "arm")]
    for annotator in (Annotator(), Annotator()):
        annotator.note(episodes)
        await annotator.send(client)

    assert [each["tags"][2:] for each in grafana.annotations] == [["gpu"], ["arm"]]


async def test_the_sidecar_marks_a_rollout_with_the_flags_that_it_changed(grafana, sidecar):
    changes = replay("../busy/qps-raised").report.changes
    sidecar([], changes)

    await until(lambda: grafana.annotations)
    mark = grafana.annotations[0]
    assert mark["tags"] == ["ca-profiler-change"]
    assert mark["time"] == mark["timeEnd"] == round(changes[0].time * 1000)
    assert mark["text"].startswith("the autoscaler restarted")
    assert "--kube-client-qps=50 was set" in mark["text"]


async def test_a_change_is_one_mark_as_more_is_learnt_and_across_our_restarts(grafana, client):
    restart = Change(100, "restart", "ca-0", "OOMKilled", None)
    corrected = [
        Change(100.4, "restart", "ca-0", "OOMKilled", None),
        Change(100.4, "version", "cluster-autoscaler", "1.34.0", "<b>1.35.2"),
        Change(101, "leader", "cluster-autoscaler", "ca-0", "ca-1"),
    ]
    first = Annotator(["eu"])
    for annotator, changes in (
        (first, [restart]),
        (first, corrected),
        (Annotator(["eu"]), corrected),
    ):
        annotator.note([], changes)
        await annotator.send(client)
        annotator.note([], changes)
        assert not annotator.has_news

    assert spans(grafana) == [(100_400, 100_400), (101_000, 101_000)]
    assert [each["text"] for each in grafana.annotations] == [
        "the autoscaler restarted (OOMKilled); the version went from 1.34.0 to &lt;b&gt;1.35.2",
        "ca-1 took the lead from ca-0",
    ]


def test_a_standby_and_a_harmless_finding_are_not_marked():
    annotator = Annotator()
    annotator.note([finding("standby"), finding("forbidden", harmless=True)])

    assert not annotator.has_news


async def test_a_restart_carries_on_its_annotation_and_a_relapse_gets_a_new_one(grafana, client):
    for episode in (finding(end=110), finding(end=130), finding(start=130, end=140)):
        annotator = Annotator(["eu&1"])
        annotator.note([episode])
        await annotator.send(client)

    assert spans(grafana) == [(100_000, 130_000), (130_000, 140_000)]


async def test_an_annotation_that_a_user_deleted_does_not_block_the_next(grafana, client):
    annotator = Annotator()
    annotator.note([finding()])
    await annotator.send(client)
    grafana.annotations.clear()
    annotator.note([finding(start=300, end=310)])
    await annotator.send(client)

    assert spans(grafana) == [(300_000, 310_000)]


async def test_only_the_newest_episodes_wait_for_grafana(grafana, client, monkeypatch):
    monkeypatch.setattr("profiler.sinks.grafana.annotations.MAX_EPISODES", 2)
    annotator = Annotator()
    for start in range(1, 6):
        annotator.note([finding(start=start, end=start)])
    annotator.note([])
    await annotator.send(client)

    assert spans(grafana) == [(4000, 4000), (5000, 5000)]


async def test_the_sidecar_catches_up_when_grafana_returns(grafana, sidecar, caplog):
    grafana.answer = (503, {}, "")
    episodes = [finding()]
    sidecar(episodes)
    await until(lambda: "mark episodes" in caplog.text and "publish" in caplog.text)
    episodes.clear()
    await asyncio.sleep(0.1)
    grafana.answer = None

    await until(
        lambda: len(grafana.dashboards) == len(BOARDS) and spans(grafana) == [(100_000, 200_000)]
    )
    assert caplog.text.count("will keep trying") == 2


async def test_a_token_that_may_only_annotate_still_does(grafana, sidecar, monkeypatch):
    monkeypatch.setenv("GRAFANA_ANNOTATION_TAGS", "prod, eu")
    grafana.denied.add("folders")
    sidecar([finding()])

    await until(lambda: grafana.annotations)
    assert grafana.annotations[0]["tags"] == ["ca-profiler", "max-size", "prod", "eu"]


async def test_it_stops_even_if_a_request_swallows_its_cancellation(grafana, monkeypatch):
    sending = asyncio.Event()

    async def send(*_):
        sending.set()
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.Future()

    monkeypatch.setattr(Annotator, "send", send)
    posting = live.keep_grafana_posted(grafana.url, lambda: status(episodes=(finding(),)))
    task = asyncio.create_task(posting)
    await sending.wait()

    task.cancel()
    await asyncio.wait([task], timeout=60)

    assert task.cancelled()


async def test_a_rotated_token_is_picked_up(grafana, sidecar, monkeypatch, tmp_path, caplog):
    (tmp_path / "token").write_text("expired")
    monkeypatch.setenv("GRAFANA_TOKEN_FILE", str(tmp_path / "token"))
    sidecar([])
    await until(lambda: "rejected the token" in caplog.text)
    (tmp_path / "token").write_text(TOKEN)

    await until(lambda: len(grafana.dashboards) == len(BOARDS))
    assert TOKEN not in caplog.text
