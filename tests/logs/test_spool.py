"""A log that outgrows memory is parked in a temporary file, and reads the same from there."""

import resource
from contextlib import contextmanager

import pytest

from profiler.model.errors import OutsideFailure
from profiler.sources import spool
from profiler.sources.files import Tally, read_logs
from tests.support.data import log_of

NOW = 1.8e9


@pytest.fixture
def halves(tmp_path):
    """Two files whose lines alternate, so that their batches overlap in time."""
    lines = log_of("throttled-soft-taints").splitlines(keepends=True)
    for first in (0, 1):
        (tmp_path / f"{first}.log").write_text("".join(lines[first::2]))
    return sorted(tmp_path.iterdir())


@pytest.fixture
def little_memory(monkeypatch):
    monkeypatch.setattr(spool, "_BATCH", 100)
    return lambda size: monkeypatch.setattr(spool, "_IN_MEMORY", size)


@contextmanager
def files_of_at_most(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def records_of(paths):
    return list(read_logs(paths, Tally(), now=NOW))


@pytest.mark.parametrize("memory", [0, 100_000])
def test_the_records_are_the_same_wherever_they_were_parked(halves, little_memory, memory):
    from_memory = records_of(halves)
    little_memory(memory)

    assert records_of(halves) == from_memory


def test_the_file_is_much_smaller_than_the_log(halves, little_memory):
    little_memory(0)

    with files_of_at_most(sum(each.stat().st_size for each in halves) // 4):
        assert records_of(halves)


def test_a_full_disk_is_named(halves, little_memory):
    little_memory(0)

    for size in range(500, 8000, 500):  # A write can fail at once, or leave a part in the buffer.
        with pytest.raises(OutsideFailure, match="set TMPDIR"), files_of_at_most(size):
            records_of(halves)
