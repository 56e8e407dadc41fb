"""Every generated file, by its path in the repository."""

import io
import json
from pathlib import Path

from grafana_foundation_sdk.builders.dashboard import Dashboard
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from ruamel.yaml import YAML

from dashboards import alerts, api, fleet, idle, node_adds, traces

ROOT = Path(__file__).parents[1]
CHART_FILES = ROOT / "charts/ca-profiler/files"
DASHBOARD_DIRECTORIES = (ROOT / "profiler/sinks/grafana/dashboards", CHART_FILES / "dashboards")
RULES = CHART_FILES / "rules.yaml"

_BUILDERS = (
    fleet.build,
    idle.build,
    api.build,
    node_adds.build,
    traces.build_tempo,
    traces.build_jaeger,
)
_RULES_HEADER = """\
# Written by `python -m dashboards` from dashboards/alerts.py.
# The links start with two placeholders, which the chart replaces: see docs/grafana.md.
"""


def generated() -> dict[Path, str]:
    by_name = dict(_as_json(build()) for build in _BUILDERS)
    files = {
        directory / name: text
        for directory in DASHBOARD_DIRECTORIES
        for name, text in by_name.items()
    }
    return files | {RULES: _RULES_HEADER + _as_yaml(alerts.rules())}


def _as_json(builder: Dashboard) -> tuple[str, str]:
    board = builder.build()
    for number, panel in enumerate(board.panels or (), start=1):
        panel.id_val = number
    plain = json.loads(json.dumps(board, cls=JSONEncoder), object_hook=_without_bad_defaults)
    return f"{board.uid}.json", json.dumps(plain, indent=1, sort_keys=True) + "\n"


def _without_bad_defaults(fields: dict[str, object]) -> dict[str, object]:
    """The SDK adds these. Some are not in Grafana's schema, and one hides links in a menu."""
    return {
        name: value
        for name, value in fields.items()
        if name not in ("auto", "auto_count", "auto_min", "footer") and value != "inControlsMenu"
    }


def _as_yaml(value: object) -> str:
    yaml, text = YAML(), io.StringIO()
    yaml.width = 1_000_000  # one value a line, so that a diff shows which changed
    yaml.dump(value, text)
    return text.getvalue()
