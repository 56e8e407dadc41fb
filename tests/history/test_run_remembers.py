"""A real `run --store`, started again on a log that no longer has the past."""

import json
import lzma
import time

import pytest

from profiler.sinks.history import FINDING, LAST_REPORT
from profiler.sinks.store import Store
from tests.history.inputs import boot, held_back, idle, klog, saved
from tests.support.data import DATA
from tests.support.running import Profiler
from tests.support.waiting import eventually

pytestmark = pytest.mark.server


@pytest.fixture
def store(tmp_path):
    return tmp_path / "traces.db"


@pytest.fixture
def run_on(tmp_path, store):
    def run_on(*parts):
        log = saved(tmp_path / "ca.log", *parts)
        return Profiler(tmp_path, f"--log-file={log}", f"--store={store}", "--store-max-age=9999w")

    return run_on


def with_iterations(run, count):
    return eventually(lambda: len((report := run.report())["iterations"]) == count and report)


def problems(report):
    serious = (each for each in report["findings"] if each["tier"] < 6)
    return [(each["cause"], each["iteration_count"], each["ongoing"]) for each in serious]


def test_it_starts_with_the_findings_waits_and_flags_of_the_run_before(run_on, store, cli):
    now = time.time()
    with run_on(boot(now - 900, max_nodes_total=5), held_back(now - 890, 5, ["shop/web-0"])) as run:
        with_iterations(run, 5)
        assert run.stop() == 0

    with run_on(boot(now - 40, max_nodes_total=9), idle(now - 30, 3)) as run:
        report = with_iterations(run, 3)
        assert "max-size" in run.get("/")
        assert run.metric("finding_active", cause="max-size") is None
        assert run.stop() == 0

    for each in (report, json.loads(cli("explain", store, "--json").out)):
        assert (each["now"]["cause"], problems(each)) == ("nothing-to-do", [("max-size", 5, False)])
        assert [wait["name"] for wait in each["waits"]] == ["web"]
        assert (each["changes"][-1]["before"], each["changes"][-1]["after"]) == ("5", "9")


def test_a_problem_that_goes_on_is_one_finding_with_its_first_start(run_on):
    start = time.time() - 100
    with run_on(held_back(start, 6, ["shop/web-0"])) as run:
        first = with_iterations(run, 6)["headline"]["start"]
        assert run.stop() == 0

    with run_on(held_back(start + 40.4, 6, ["shop/web-0"])) as run:
        report = with_iterations(run, 6)

    assert problems(report) == [("max-size", 10, True)]
    assert report["now"]["problems"][0]["start"] == first


def test_what_a_kill_keeps_from_the_history_is_worked_out_from_the_traces(run_on, store, tmp_path):
    start = time.time() - 55
    with run_on(idle(start, 2)) as run, Store(store, write=False) as reader:
        eventually(lambda: reader.extents(LAST_REPORT))
        with (tmp_path / "ca.log").open("a") as log:
            log.writelines(klog(held_back(time.time(), 1, ["shop/web-0"])))
            time.sleep(0.3)
            log.writelines(klog(idle(time.time(), 1)))
        eventually(lambda: (reader.watermark or 0) > start + 50)
        run.kill()
        assert "max-size" not in [each.key.split()[0] for each in reader.extents(FINDING)]

    with run_on() as run:
        assert problems(run.report()) == [("max-size", 1, False)]


def test_it_starts_with_the_past_of_a_store_of_release_0_1(run_on, store):
    store.write_bytes(lzma.decompress((DATA / "release-0.1/traces.db.xz").read_bytes()))

    with run_on() as run:
        causes = {cause for cause, _, _ in problems(run.report())}

    assert {"group-backoff", "client-throttled"} <= causes
