"""The dashboards as shipped, and the client that publishes them and writes annotations."""

import json
from importlib.resources import files
from typing import Any

# On each dashboard and each problem's annotation. The dashboards find both by it.
TAG = "ca-profiler"
CHANGE_TAG = "ca-profiler-change"

Dashboard = dict[str, Any]


def dashboard_files() -> dict[str, str]:
    """The JSON by file name. `python -m dashboards` writes it."""
    found = (files(__name__) / "dashboards").iterdir()
    return {file.name: file.read_text("utf-8") for file in sorted(found, key=lambda f: f.name)}


def dashboards() -> list[Dashboard]:
    return [json.loads(text) for text in dashboard_files().values()]
