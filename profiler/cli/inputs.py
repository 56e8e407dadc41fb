"""Reads the input of `explain` and `compare`: a store, a recording or files, in a time range."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Annotated, NamedTuple

from msgspec.structs import replace

from profiler.cli.commands import flag
from profiler.cli.flags import parse_time
from profiler.cli.outputs import Outputs
from profiler.cli.progress import progress_bar
from profiler.core import Core
from profiler.core.selection import Chooser, within
from profiler.model.errors import BadInput
from profiler.model.observations import Observation
from profiler.model.report import Report
from profiler.model.settings import Settings
from profiler.parsing.logs.pastes import may_be_the_autoscalers
from profiler.privacy.texts import map_texts
from profiler.sources.files import Tally
from profiler.sources.folders import files_in
from profiler.sources.printouts import read_files
from profiler.sources.recording import is_recording, read_recording

WHEN = "a time such as 2026-01-31T03:15:00Z, or 15m for 15 minutes ago"

Since = Annotated[str | None, flag("WHEN", f"Start at {WHEN}.")]
Until = Annotated[str | None, flag("WHEN", f"Stop at {WHEN}.")]
AutoscalerPod = Annotated[
    str | None, flag("NAME", "Report on this autoscaler, if the logs have several.")
]

_SQLITE = b"SQLite format 3\0"


class Window(NamedTuple):
    """The time range that --since and --until select."""

    since: float | None
    until: float | None


def parse_window(since: str | None, until: str | None, now: float) -> Window:
    window = Window(*(parse_time(text, now) if text else None for text in (since, until)))
    if window.since and window.until and window.since >= window.until:
        raise BadInput("--since must be earlier than --until")
    return window


def store_among(paths: Sequence[Path], autoscaler_pod: str | None) -> Path | None:
    """Returns the path that is an SQLite database. Opening it tells whether it is a store."""
    store = next(filter(_is_database, paths), None)
    if store and len(paths) > 1:
        raise BadInput(f"{store} is a database: give one store, and no other path")
    if store and autoscaler_pod:
        raise BadInput("--autoscaler-pod needs logs: a store holds one autoscaler's history")
    return store


def replay(
    paths: list[Path],
    window: Window,
    now: float,
    settings: Settings,
    autoscaler_pod: str | None,
    outputs: Outputs,
) -> Report:
    """Returns the report on files or a recording, and sends each finished trace to the outputs."""
    is_whole = window == (None, None)
    core, tally = Core(settings, reader=outputs.reader() if is_whole else None), Tally()
    choose = Chooser(autoscaler_pod, settings, window, tally.note)
    with ExitStack() as reading:
        observations = _read(paths, tally, now, choose, reading)
        if not is_whole:
            observations = within(outputs.reading(observations), *window)
        outputs.send(core, core.feed_in_order(observations))
    if not (core.understood or any(map(may_be_the_autoscalers, tally.beginnings))):
        raise BadInput(
            f"{', '.join(map(str, paths))}: no line of a Cluster Autoscaler's log was found"
        )
    outputs.send(core, core.finish())
    report = core.report(tally.input())
    if tally.is_guessed:  # Only a confidence is ever this one word.
        report = map_texts(report, lambda text: "likely" if text == "proven" else text)
    return replace(report, notes=(*report.notes, *tally.notes))


def _read(
    paths: list[Path], tally: Tally, now: float, choose: Chooser, stack: ExitStack
) -> Iterator[Observation]:
    recordings = [path for path in paths if path.is_dir() and is_recording(path)]
    if recordings and len(paths) > 1:
        raise BadInput(f"{recordings[0]} is a recording: give one recording, and no other path")
    progress = stack.enter_context(progress_bar())
    if recordings:
        return read_recording(recordings[0], tally, now=now, progress=progress)
    return read_files(files_in(paths, tally.note), tally, now=now, progress=progress, choose=choose)


def _is_database(path: Path) -> bool:
    with suppress(OSError):
        if path.is_file():  # A pipe could not be read a second time.
            with path.open("rb") as file:
                return file.read(len(_SQLITE)) == _SQLITE
    return False
