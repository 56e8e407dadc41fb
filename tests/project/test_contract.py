"""What release 0.1 made public is still there, and what it recorded still opens.

Its store is opened in `tests/history/test_store_as_input.py`.
"""

from pathlib import Path

import pytest

from tests.project.contract import public_names
from tests.support.answers import explained
from tests.support.data import DATA, text_of


def test_every_released_name_is_still_there(monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[2])
    released = (DATA / "release-0.1/names.txt").read_text().splitlines()

    assert sorted(set(released) - public_names()) == []


@pytest.mark.parametrize("path", sorted(DATA.glob("busy/live-*")), ids=lambda path: path.name)
def test_a_recording_that_it_wrote_opens_whole(path):
    report = explained(path)

    assert report["input"]["lines"] == len(text_of(path / "autoscaler.log.xz").splitlines())
    assert not [note for note in report["notes"] if "damaged" in note]
    assert {"log", "objects"} <= set(report["signals"])
