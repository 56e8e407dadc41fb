"""What the pipeline says, and that an error in the core, a sink or a source ends nothing."""

import asyncio
import logging
import time
from itertools import pairwise
from types import SimpleNamespace

import requests

from benchmarks import shapes
from profiler.live import web
from profiler.live.tasks import Supervisor
from profiler.model.observations import Scrape
from profiler.report.build import Snapshot
from profiler.sources.feed import Feed
from profiler.sources.log_stream import LogStream
from tests.live.stand_ins import idle_iteration, klog, until


def iterate(pipeline, times):
    stream, first = LogStream(Feed(pipeline)), time.time() - 1000
    stream.write([line for count in range(times) for line in idle_iteration(first + 10 * count)])


def metrics_of(pipeline):
    return pipeline.metrics.render("")[0].decode()


def test_an_error_in_the_core_costs_only_that_observation(pipeline, caplog):
    pipeline.take(Scrape(0, text=None))

    iterate(pipeline, 3)

    assert 'dropped_total{what="faults"} 1.0' in metrics_of(pipeline)
    assert 'iterations_total{cause="nothing-to-do"} 2.0' in metrics_of(pipeline)
    assert "diagnosing failed" in caplog.text


def test_a_sink_that_keeps_failing_is_counted_each_time_and_logged_once(pipeline, caplog):
    pipeline.waterfalls.offer = lambda _: 1 / 0

    iterate(pipeline, 4)

    assert 'dropped_total{what="faults"} 3.0' in metrics_of(pipeline)
    assert 'iterations_total{cause="nothing-to-do"} 3.0' in metrics_of(pipeline)
    assert caplog.text.count("Traceback") == 1


def test_the_log_tells_each_change_of_now(pipeline, caplog):
    def flap(first):
        for start in range(first, first + 200, 20):
            failed = klog("Failed to get node infos for groups: no", start + 10.001, "E")
            stream.write([*idle_iteration(start), klog("Starting main loop", start + 10), failed])

    caplog.set_level(logging.INFO, "profiler")
    stream, first = LogStream(Feed(pipeline)), round(time.time() - 1000)

    flap(first)
    told = [message.partition(":")[0] for message in caplog.messages]

    assert told[-1] == pipeline.core.now().cause
    assert all(before != after for before, after in pairwise(told))


async def test_scrapes_that_come_together_both_get_the_listing(pipeline):
    async def scrape():
        await pipeline.keep_gauges_fresh()
        return metrics_of(pipeline)

    lines = shapes.klog(shapes.predicates(2, workloads=1), time.time() - 1000)
    LogStream(Feed(pipeline)).write([line for _, line in lines])

    for page in await asyncio.gather(scrape(), scrape()):
        assert 'workload_pending_pods{cause="no-fit"' in page


async def test_an_iteration_that_ends_during_a_listing_is_in_the_next_scrape(pipeline):
    stream, first = LogStream(Feed(pipeline)), time.time() - 1000
    stream.write([*idle_iteration(first), *idle_iteration(first + 10)])
    scraping = asyncio.create_task(pipeline.keep_gauges_fresh())
    await asyncio.sleep(0)  # It has taken its snapshot, and waits for the worker.

    lines = shapes.klog(shapes.predicates(3, workloads=1), first + 20)
    stream.write([line for _, line in lines])
    await scraping
    await pipeline.keep_gauges_fresh()

    assert 'current_cause{cause="no-fit"} 1.0' in metrics_of(pipeline)


async def test_a_scrape_that_fails_does_not_hold_up_the_history(pipeline, monkeypatch):
    offered = []
    monkeypatch.setattr(pipeline, "_history", SimpleNamespace(keep_up=offered.append))
    monkeypatch.setattr(Snapshot, "status", lambda *_: 1 / 0)

    await pipeline.keep_gauges_fresh()

    assert offered == [pipeline.core]
    assert 'dropped_total{what="faults"} 1.0' in metrics_of(pipeline)


def test_it_says_once_why_a_backlog_is_not_counted(pipeline, caplog):
    caplog.set_level(logging.INFO, "profiler")
    pipeline.begin_after(time.time())

    iterate(pipeline, 4)

    assert caplog.text.count("not counted") == 1


def test_it_says_once_that_a_log_is_in_no_form_that_it_reads(pipeline, caplog):
    stream = LogStream(Feed(pipeline))

    for _ in range(3):
        stream.write(["\ufffd7zXZ"] * 30)

    assert caplog.text.count("if it is compressed") == 1


async def test_a_source_that_raises_is_started_again(pipeline):
    tasks, attempts = Supervisor(pipeline.fault), []

    async def source():
        attempts.append(1)
        if len(attempts) == 1:
            raise KeyError("a bug")

    tasks.keep("a source", source)

    await until(lambda: len(attempts) == 2)
    assert 'dropped_total{what="faults"} 1.0' in metrics_of(pipeline)


async def test_healthz_answers_while_the_loop_is_busy_and_fails_once_it_is_stuck(
    pipeline, monkeypatch
):
    async with web.serving(pipeline, ("127.0.0.1", 0), public_report=False) as url:

        def probe():  # It blocks this loop, as judging an iteration does.
            return requests.get(f"{url}/healthz", timeout=30).status_code

        assert [probe(), probe()] == [200, 200]
        monkeypatch.setattr(web, "STUCK_SECONDS", 0)
        assert probe() == 503
        await asyncio.sleep(0.01)
        assert probe() == 200
