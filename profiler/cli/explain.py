"""`explain`: saved logs or a recording in, a verdict out."""

import gc
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer
from msgspec.structs import replace

from profiler.cli.outputs import Outputs, progress_bar
from profiler.cli.values import parse_duration, parse_namespaced, parse_time
from profiler.core import Core
from profiler.core.choice import Chooser
from profiler.core.name_redactor import NameRedactor
from profiler.core.window import within
from profiler.model.errors import BadInput
from profiler.model.observations import Observation
from profiler.model.settings import Settings
from profiler.parsing.redact import Redactor
from profiler.sources.files import Tally
from profiler.sources.folders import files_in
from profiler.sources.printouts import read_files
from profiler.sources.recording import is_recording, read_recording

app = typer.Typer(add_completion=False)

_WHEN = "an RFC 3339 time, or a span back from now such as 15m"
_OBJECTS_BETWEEN_COLLECTIONS = 50_000  # facts die young, and form no cycles

Verbose = Annotated[
    bool, typer.Option("--verbose", "-v", help="Print all the evidence, findings and figures.")
]


@app.command()
def explain(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="PATH",
            help="Logs, what kubectl printed, directories of either, a recording, or - for stdin.",
        ),
    ],
    json: Annotated[bool, typer.Option("--json", help="Print the report as JSON.")] = False,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the HTML report.")
    ] = None,
    otlp: Annotated[
        str | None, typer.Option(metavar="URL", help="Export the traces to this OTLP base URL.")
    ] = None,
    store: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Add the traces to this store.")
    ] = None,
    pod: Annotated[str | None, typer.Option(metavar="NS/NAME", help="Answer for this pod.")] = None,
    workload: Annotated[
        str | None, typer.Option(metavar="NS/NAME", help="Answer for this workload.")
    ] = None,
    node: Annotated[
        str | None, typer.Option(metavar="NAME", help="Say why this node stays.")
    ] = None,
    autoscaler_pod: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Report on this autoscaler, if the logs have several."),
    ] = None,
    since: Annotated[str | None, typer.Option(metavar="WHEN", help=f"Start at {_WHEN}.")] = None,
    until: Annotated[str | None, typer.Option(metavar="WHEN", help=f"Stop at {_WHEN}.")] = None,
    slow: Annotated[
        str, typer.Option(metavar="DURATION", help="An iteration is slow from this long.")
    ] = "2s",
    redact: Annotated[
        bool, typer.Option("--redact", help="Replace account ids, hosts and IPs with pseudonyms.")
    ] = False,
    redact_names: Annotated[
        bool,
        typer.Option(
            "--redact-names",
            help="As --redact, and also pods, workloads, namespaces, nodes and node groups.",
        ),
    ] = False,
    verbose: Verbose = False,
) -> None:
    """Explain saved logs or a recording."""
    now, tally = time.time(), Tally()
    window = (parse_time(since, now) if since else None, parse_time(until, now) if until else None)
    if window[0] and window[1] and window[0] >= window[1]:
        raise BadInput("--since is not before --until")
    settings = Settings(
        pod=parse_namespaced("--pod", pod),
        workload=parse_namespaced("--workload", workload),
        node=node and node.removeprefix("node/"),
        slow_seconds=parse_duration(slow),
    )
    core, choose = Core(settings), Chooser(autoscaler_pod, settings, window, tally.note)
    names = NameRedactor() if redact_names else None
    redactor = names or (Redactor() if redact else None)
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    with ExitStack() as stack:
        outputs = stack.enter_context(
            Outputs(paths, html=html, otlp=otlp, store=store, redactor=redactor)
        )
        with ExitStack() as reading:
            observations = _read(paths, tally, now, choose, reading)
            observations = names.reading(observations) if names else observations
            for seen in within(observations, *window) if since or until else observations:
                if sealed := core.feed(seen):
                    outputs.send(core, sealed)
        if not core.understood:
            raise BadInput(f"{', '.join(map(str, paths))}: no line of a Cluster Autoscaler's log")
        outputs.send(core, core.finish())
        report = core.report(tally.input())
        outputs.conclude(
            replace(report, notes=(*report.notes, *tally.notes)), as_json=json, verbose=verbose
        )


def _read(
    paths: list[Path], tally: Tally, now: float, choose: Chooser, stack: ExitStack
) -> Iterator[Observation]:
    recordings = [path for path in paths if path.is_dir() and is_recording(path)]
    if recordings and len(paths) > 1:
        raise BadInput(f"{recordings[0]} is a recording: give one recording, and no other path")
    progress = stack.enter_context(progress_bar()) if sys.stderr.isatty() else None
    if recordings:
        return read_recording(recordings[0], tally, now=now, progress=progress)
    return read_files(files_in(paths, tally.note), tally, now=now, progress=progress, choose=choose)
