"""`demo`: `explain`, on a recording that ships with the package."""

from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from profiler.cli.explain import Verbose, explain

app = typer.Typer(add_completion=False)


@app.command()
def demo(
    json: Annotated[bool, typer.Option("--json", help="Print the report as JSON.")] = False,
    html: Annotated[
        Path, typer.Option(metavar="FILE", help="Where to write the HTML report.")
    ] = Path("ca-profiler-demo.html"),
    verbose: Verbose = False,
) -> None:
    """Explain a bundled recording of a real 1.15 autoscaler whose iterations exit silently."""
    explain([Path(str(files("profiler") / "demo"))], json=json, html=html, verbose=verbose)
