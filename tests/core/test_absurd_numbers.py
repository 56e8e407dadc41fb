"""A number that no signal could hold costs its record, and no output fails on it."""

import json
import shutil

import pytest

from tests.support.data import RECORDINGS, rows_of
from tests.support.otlp import Collector

HUGE = 10**20 - 1


@pytest.fixture
def explain(cli, tmp_path):
    def with_rows(recording, signal, rows):
        copy = shutil.copytree(RECORDINGS / recording, tmp_path / "recording")
        (copy / f"{signal}.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
        with Collector() as collector:
            outputs = "--store", tmp_path / "s.db", "--otlp", collector.url
            outcome = cli("explain", copy, "--json", *outputs)
        assert outcome.code == 0, outcome.err
        return json.loads(outcome.out)

    return with_rows


@pytest.mark.parametrize(
    ("field", "number"),
    [("status", HUGE), ("status", -1), ("response_bytes", HUGE), ("start", HUGE), ("wait", -HUGE)],
)
def test_such_a_call_is_skipped_and_noted(explain, field, number):
    calls = rows_of("healthy-scale-up", "calls")
    for call in calls[1::2]:
        call[field] = number

    report = explain("healthy-scale-up", "calls", calls)

    [note] = [note for note in report["notes"] if "calls.jsonl" in note]
    assert f"Skipped {len(calls) // 2} damaged lines" in note
    assert field in note
    assert report["headline"]["cause"] == "pod-waiting"
