"""Parses TraceQL with Grafana's own grammar. It checks syntax only: Tempo does not run here."""

import json
import subprocess

from tests.support import npm
from tests.support.built import built
from tests.support.programs import program


def errors(queries: list[str]) -> list[str]:
    """A line for each query that does not parse. Tests that call it are marked `server`."""
    script = built("traceql", npm.install) / "errors.mjs"
    return json.loads(
        subprocess.check_output([program("node"), script], input=json.dumps(queries), text=True)
    )
