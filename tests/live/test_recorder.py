import json
import time
from datetime import UTC, datetime

import pytest

from profiler.model.errors import BadInput
from profiler.model.observations import ObjectEvent, Scrape, Target
from profiler.sinks.recorder import Recorder
from profiler.sources.files import Tally
from profiler.sources.recording import read_recording


@pytest.fixture
def dropped():
    return []


@pytest.fixture
def recorder(tmp_path, dropped):
    return lambda max_bytes=2**20: Recorder(tmp_path, max_bytes, dropped.append)


def lines_of(path):
    return path.read_text().splitlines()


def test_each_line_names_its_pod_and_the_manifest_names_the_first(recorder, tmp_path):
    recording = recorder()
    for pod in ("a", "b"):
        target = Target(1, "ns", pod, "ca")
        recording.write_lines([f"from {pod}"], 1, target)
        recording.write(target)

    assert lines_of(tmp_path / "autoscaler.log") == ["[pod/a/ca] from a", "[pod/b/ca] from b"]
    assert json.loads((tmp_path / "manifest.json").read_text()) == {
        "format": 1,
        "time_zone": "UTC",
        "namespace": "ns",
        "pod": "a",
        "container": "ca",
    }


def test_no_token_reaches_the_disk(recorder, tmp_path):
    recording = recorder()

    recording.write_lines(["Authorization: Bearer s3cret-0123456789"], 1)
    recording.write(ObjectEvent(1, "ADDED", {"data": {"status": ["GET /?token=s3cret failed"]}}))

    written = "".join(path.read_text() for path in tmp_path.iterdir())
    assert "s3cret" not in written
    assert written.count("[removed]") == 2


def test_at_the_cap_it_stops_for_good_and_counts_the_rest(recorder, tmp_path, dropped):
    for _ in range(2):  # The second is a restart, which must not start the count again.
        recording = recorder(max_bytes=1000)
        for second in range(20):
            recording.write(Scrape(second, "x" * 100))
        recording.write_lines(["short"], time.time() + 60)

    kept = len(lines_of(tmp_path / "metrics.jsonl"))
    assert 800 < (tmp_path / "metrics.jsonl").stat().st_size <= 1000
    assert sum(dropped) == 42 - kept


def test_a_restart_mends_a_cut_line_and_skips_the_backlog_that_it_has(recorder, tmp_path):
    (tmp_path / "autoscaler.log").write_text("one\ntwo\nthr")
    (tmp_path / "metrics.jsonl").write_text('{"time":1,"te')
    recording = recorder()

    recording.write_lines(["one"], 1)
    recording.write_lines(["two", "three"], 2)
    recording.write(Scrape(2.0, ""))

    assert lines_of(tmp_path / "autoscaler.log") == ["one", "two", "three"]
    assert lines_of(tmp_path / "metrics.jsonl") == ['{"time":2.0,"text":""}']


def test_a_restart_that_does_not_find_its_place_marks_a_cut(recorder, tmp_path):
    (tmp_path / "autoscaler.log").write_text("one\n")

    recorder().write_lines(["nine"], time.time() + 60)

    assert lines_of(tmp_path / "autoscaler.log") == ["one", "...", "nine"]


def test_a_file_in_place_of_the_directory_is_refused(tmp_path):
    (tmp_path / "file").write_text("mine")

    with pytest.raises(BadInput, match="is a file"):
        Recorder(tmp_path / "file", 1000, None)


def test_a_replay_has_the_pod_before_the_backlog_as_the_first_run_did(recorder, tmp_path):
    at = datetime(2026, 1, 2, 3, tzinfo=UTC).timestamp()
    for start, restarts in ((at + 90, 0), (at + 600, 1)):
        recording = recorder()
        recording.write(ObjectEvent(start, "ADDED", {"kind": "Node"}))
        recording.write(ObjectEvent(at, "ADDED", {"kind": "Pod", "restarts": restarts}))
        recording.write_lines(["I0102 03:00:01.000000 1 a.go:1] Starting main loop"], at + 1)

    _, *seen = read_recording(tmp_path, Tally(), now=at + 700)

    assert [each.time - at for each in seen] == [0, 1, 90, 600, 0]
    assert [seen[0].object["restarts"], seen[-1].object["restarts"]] == [0, 1]
