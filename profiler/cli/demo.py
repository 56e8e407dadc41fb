"""`demo`: `explain`, on a recording that ships with the package."""

from enum import StrEnum
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from profiler.cli.explain import Verbose, explain

app = typer.Typer(add_completion=False)


class Recording(StrEnum):
    """The folders of `profiler/demo`."""

    SILENT_LOOP = "silent-loop"
    BUSY = "busy"


@app.command()
def demo(
    recording: Annotated[
        Recording,
        typer.Argument(
            metavar="RECORDING",
            help="silent-loop: a 1.15 whose iterations exit silently. "
            "busy: a 1.35 where four workloads wait.",
        ),
    ] = Recording.SILENT_LOOP,
    json: Annotated[bool, typer.Option("--json", help="Print the report as JSON.")] = False,
    html: Annotated[
        Path, typer.Option(metavar="FILE", help="Where to write the HTML report.")
    ] = Path("ca-profiler-demo.html"),
    verbose: Verbose = False,
) -> None:
    """Explain a bundled recording of a real autoscaler."""
    folder = Path(str(files("profiler") / "demo" / recording))
    explain([folder], json=json, html=html, verbose=verbose)
