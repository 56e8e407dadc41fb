"""When `run` cannot keep up, it says so, gives up detail before the present, and counts it."""

import asyncio
import time
from itertools import islice
from types import SimpleNamespace

import pytest

from benchmarks import shapes
from profiler.live import tasks
from profiler.live.options import Location
from profiler.live.page import LivePage
from profiler.loop import splitter, timeline
from profiler.parsing.logs import LogParser
from profiler.sources import feed as feeds
from profiler.sources.log_stream import LogStream, chunks_of
from tests.support.replay import run_core

START = float(int(time.time()) - 7200)


class SlowRun:
    """A pipeline on a clock that moves on by `cost` seconds for each line that is not dropped."""

    def __init__(self, pipeline, monkeypatch, cost, started=START):
        self.time, self.lags, self._cost = started, [], cost
        monkeypatch.setattr(feeds.Feed, "now", lambda _: self.time)
        self.pipeline = pipeline
        self._feed = feeds.Feed(self.pipeline)
        self.pipeline.lag = self._feed.backlog.lag
        self._stream = LogStream(self._feed)

    def read(self, iterations):
        lines = shapes.klog(shapes.predicates(iterations, workloads=3), START + 1)
        while chunk := list(islice(lines, 50)):
            if chunk[-1][0] > self.time + 1:
                self._stream.flush()
            self.time, dropped = max(self.time, chunk[-1][0]), self.dropped()
            self._stream.write([line for _, line in chunk])
            self.time += self._cost * max(0, len(chunk) - (self.dropped() - dropped))
            self.lags.append(self.pipeline.lag())
        return self.pipeline.reporter()()

    def dropped(self, what="log-"):
        lines = self.pipeline.metrics.render("")[0].decode().splitlines()
        return sum(float(each.split()[-1]) for each in lines if f'total{{what="{what}' in each)


def test_a_run_that_keeps_up_drops_nothing(pipeline, monkeypatch):
    report = SlowRun(pipeline, monkeypatch, cost=0.002).read(4)

    assert (report.input.dropped_lines, report.notes) == (0, ())
    assert [each.confidence for each in report.workloads] == ["proven"] * 3


def test_a_slow_run_drops_detail_and_keeps_every_iteration(pipeline, monkeypatch):
    run = SlowRun(pipeline, monkeypatch, cost=0.04)
    report = run.read(8)

    assert max(run.lags) < 30
    assert len(report.iterations) >= 8
    assert report.input.dropped_lines == run.dropped("log-details") > 2000
    assert f"has dropped {report.input.dropped_lines:,} lines" in " ".join(report.notes)
    assert {(each.cause, each.confidence) for each in report.workloads} == {("no-fit", "likely")}


async def test_a_very_slow_run_skips_to_the_present_and_says_how_far_behind_it_is(
    pipeline, monkeypatch
):
    run = SlowRun(pipeline, monkeypatch, cost=0.4)
    report = run.read(12)
    run.time += 40
    await run.pipeline.keep_gauges_fresh()
    behind = run.pipeline.reporter()()

    assert max(run.lags) < 90
    assert run.dropped("log-backlog") > 0
    assert "loop-stalled" not in [each.cause for each in report.findings]
    assert behind.input.lag_seconds >= 40
    assert "behind the log" in behind.notes[0]
    assert "behind the log, so this page is too" in await LivePage(run.pipeline, Location()).page()
    assert f"lag_seconds {behind.input.lag_seconds}" in run.pipeline.metrics.render("")[0].decode()


def test_what_was_logged_before_the_start_is_read_in_full(pipeline, monkeypatch):
    report = SlowRun(pipeline, monkeypatch, cost=0.1, started=START + 3600).read(3)

    assert report.input.dropped_lines == 0


async def test_a_busy_event_loop_is_not_taken_for_a_quiet_log():
    reader, quiet = asyncio.StreamReader(), []
    loop = asyncio.get_running_loop()
    loop.call_soon(time.sleep, 0.3)
    loop.call_later(0.25, reader.feed_data, b"more")

    assert await anext(chunks_of(reader.read, lambda: quiet.append(True))) == b"more"
    assert not quiet


@pytest.mark.parametrize("full", ["pool-0", "pool-50"])
def test_an_iteration_too_large_to_hold_keeps_each_groups_obstacle(monkeypatch, full):
    for module in (splitter, timeline):
        monkeypatch.setattr(module, "MOST_FACTS", 1000)
    lines = [
        line.replace(f"No pod can fit to {full}", f"Skipping node group {full} - max size reached")
        for _, line in shapes.klog(shapes.predicates(1, workloads=20), START)
        if f"scheduled on {full}" not in line
    ]

    report = run_core(LogParser(now=START).feed(lines)).report

    assert report.input.dropped_lines > 500
    assert "skipped in iterations that logged too much" in " ".join(report.notes)
    assert "proven" not in [each.confidence for each in report.workloads]
    assert all(full in [group.node_group for group in each.groups] for each in report.workloads)


def test_a_job_waits_longer_after_a_costly_run_other_than_its_first(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    clock.monotonic = clock.thread_time = lambda: clock.now
    monkeypatch.setattr(tasks, "time", clock)
    budget, due = tasks.CpuBudget(0.002, most=2), []

    for cost in (0.4, 0.4, 0.01):
        with budget.turn():
            clock.now += cost
        clock.now += 3
        budget.expire()
        due.append(budget.is_due())

    assert due == [True, False, True]


@pytest.mark.parametrize(("patience", "is_due"), [(1, True), (2, False)])
def test_a_patient_job_waits_longer_after_a_costly_run(monkeypatch, patience, is_due):
    clock = SimpleNamespace(now=0.0)
    clock.monotonic = clock.thread_time = lambda: clock.now
    monkeypatch.setattr(tasks, "time", clock)
    budget = tasks.CpuBudget(0.002, most=2, patience=patience)

    for _ in range(2):
        with budget.turn():
            clock.now += 0.2
    clock.now += 30

    assert budget.is_due() == is_due
