"""The Jaeger dashboard's searches, put to a real Jaeger as Grafana's data source words them."""

import json
import shlex
import urllib.request
from urllib.parse import urlencode

import pytest

from dashboards import links
from profiler.model import names
from profiler.sinks.otlp import OtlpExporter
from tests.grafana.boards import BOARDS, defaults, interpolate, panel
from tests.support.jaeger import Jaeger
from tests.support.traces import NOON, iteration, node_add, span, trace_of

pytestmark = [pytest.mark.server, pytest.mark.timeout(1800)]  # the first use builds Jaeger

OF_KIND, WITH_CAUSE = "Any ${kind}", "With the cause ${cause}"
TWO_CAUSES = {names.CAUSE: "provider-slow", names.ALSO.format("max-size"): True}
TRACES = {
    "quiet": iteration(NOON),
    "slow": iteration(NOON + 10, 7, "client-throttled"),
    "full": iteration(NOON + 20, cause="max-size", pods=["shop/web-1"], groups=["gpu"]),
    "added": node_add(NOON + 30, group="gpu"),
    "stall": trace_of(span(names.FINDING, NOON + 40, 90, attributes={names.CAUSE: "loop-stalled"})),
    "slow and full": trace_of(span(names.ITERATION, NOON + 140, 7, attributes=TWO_CAUSES)),
}


@pytest.fixture(scope="module")
def jaeger(tmp_path_factory):
    with Jaeger(tmp_path_factory.mktemp("jaeger")) as server:
        exporter = OtlpExporter(server.otlp_url)
        exporter.export(list(TRACES.values()))
        exporter.close()
        yield server


def search(jaeger, target, values):
    asked = {
        key: interpolate(target[key], values)
        for key in target.keys() & {"service", "operation", "minDuration", "tags"}
    }
    tags = dict(pair.split("=", 1) for pair in shlex.split(asked.get("tags", "")))
    asked |= {
        "tags": json.dumps(tags),
        "start": int(NOON - 60) * 10**6,
        "end": int(NOON + 600) * 10**6,
        "limit": target["limit"],
    }
    with urllib.request.urlopen(f"{jaeger.url}/api/traces?{urlencode(asked)}") as response:
        return [each["traceID"].zfill(32) for each in json.load(response)["data"]]


@pytest.mark.parametrize(
    ("title", "chosen", "expected"),
    [
        (OF_KIND, {}, {"quiet", "slow", "full", "slow and full"}),
        (OF_KIND, {"slower_than": "2s"}, {"slow", "slow and full"}),
        (OF_KIND, {"kind": "finding"}, {"stall"}),
        (WITH_CAUSE, {"cause": "max-size"}, {"full", "slow and full"}),
        (WITH_CAUSE, {"cause": "client-throttled"}, {"slow"}),
        (WITH_CAUSE, {"cause": "loop-stalled"}, {"stall"}),
        ("For the node group", {}, set()),
        ("For the node group", {"group": "gpu", "kind": "node-add"}, {"added"}),
        ("For the pod", {"pod": "shop/web-1"}, {"full"}),
    ],
)
def test_a_search_finds_what_its_filters_say(jaeger, title, chosen, expected):
    values = defaults(BOARDS[links.JAEGER]) | chosen
    targets = panel(links.JAEGER, title)["targets"]

    found = [each for target in targets for each in search(jaeger, target, values)]

    assert sorted(found) == sorted(TRACES[name].trace_id for name in expected)
