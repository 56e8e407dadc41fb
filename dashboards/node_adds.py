"""How long a new node takes, in which stage, and which are still missing."""

from grafana_foundation_sdk.builders import dashboard, table

from dashboards import links, panels
from dashboards.frame import any_of, label_values, metrics_frame
from dashboards.panels import Column, now, over_time, rows
from dashboards.promql import highest, or_zero, percentile, select, total
from profiler.model import names
from profiler.sinks import series

_GROUP = 'node_group=~"$node_group"'
_WINDOW = "30m"  # adds are rare, so a graph's usual window would be mostly empty
_ESTIMATED = "Estimated from histogram buckets."
_STAGES = (
    "backoff: lost to failed attempts. decide: the rest from pod pending to node requested. "
    "provision: to registered. become-ready: to Ready. "
    "clear-taints: to schedulable. schedule: to pod bound. start-pod: to pod running."
)


def build() -> dashboard.Dashboard:
    board = metrics_frame(
        links.NODE_ADDS,
        "Autoscaler node-add latency",
        "From a pending pod to that pod running on a new node, stage by stage.",
    ).with_variable(
        any_of(label_values("node_group", "Node group", select(series.NODE_ADDS), "node_group"))
    )
    all_traces = links.to_traces("Node adds", kind=names.NODE_ADD)
    traces_of_series = _traces_of("${__field.labels.node_group:percentencode}")
    failed = total(series.NODE_ADDS, _GROUP, 'outcome!="completed"')
    ended = total(series.NODE_ADDS, _GROUP, by="node_group, outcome", window=_WINDOW)
    in_flight = select(series.NODE_ADDS_IN_FLIGHT, _GROUP)
    for panel in (
        panels.figure(
            "In flight",
            "Nodes that were requested, and whose add has not ended. Unknown while the profiler "
            "has neither the log nor the cluster's objects.",
            "short",
            now(or_zero(f"sum({in_flight})")),
        ).data_links(links.to_dashboard("Why is the autoscaler idle?", links.IDLE)),
        panels.figure(
            "Oldest in flight",
            "Time since it was requested. By default the autoscaler gives up after 15 minutes.",
            "s",
            now(highest(series.NODE_ADD_AGE, _GROUP)),
        )
        .thresholds(panels.steps(orange=300, red=600))
        .no_value("none"),
        panels.figure(
            "Time to add a node",
            f"Completed adds in this time range, from first moment to last. {_ESTIMATED}",
            "s",
            *(
                now(
                    percentile(rank, series.NODE_ADD_DURATION, _GROUP, window="$__range"),
                    f"p{rank}",
                )
                for rank in (50, 90)
            ),
        )
        .no_value("none completed")
        .data_links(all_traces),
        panels.figure(
            "Failed or timed out",
            "Node adds in this time range that brought no usable node.",
            "short",
            now(f"round({failed})"),
        )
        .thresholds(panels.steps(green=0, red=1))
        .no_value("no adds")
        .data_links(all_traces),
        panels.graph(
            "90th percentile by stage",
            f"Adds that ended in the {_WINDOW} before. Each dot is a trace. {_STAGES}",
            "s",
            over_time(
                percentile(90, series.NODE_ADD_STAGE, _GROUP, by="stage", window=_WINDOW),
                "{{stage}}",
            ).exemplar(True),
        ).data_links(all_traces),
        panels.graph(
            "90th percentile by node group",
            f"Whole adds that completed in the {_WINDOW} before. Each dot is a trace.",
            "s",
            over_time(
                percentile(90, series.NODE_ADD_DURATION, _GROUP, by="node_group", window=_WINDOW),
                "{{node_group}}",
            ).exemplar(True),
        ).data_links(traces_of_series),
        _percentiles(),
        panels.stack(
            "Adds in flight",
            "Nodes on their way, by group.",
            "short",
            over_time(f"sum by (node_group) ({in_flight})", "{{node_group}}"),
        )
        .data_links(traces_of_series)
        .span(8),
        panels.graph(
            "Age of the oldest add",
            "A line that keeps rising is a node that does not come.",
            "s",
            over_time(highest(series.NODE_ADD_AGE, _GROUP, by="node_group"), "{{node_group}}"),
        )
        .data_links(traces_of_series)
        .span(8),
        panels.graph(
            "Outcomes",
            f"Adds that ended in the {_WINDOW} before, by group and outcome.",
            "short",
            over_time(f"round({ended}) > 0", "{{node_group}} {{outcome}}"),
        )
        .data_links(traces_of_series)
        .span(8),
    ):
        board.with_panel(panel)
    return board


def _traces_of(group: str) -> links.Links:
    return links.to_traces("This group's node adds", kind=names.NODE_ADD, group=group)


def _percentiles() -> table.Panel:
    stages, by = series.NODE_ADD_STAGE, "node_group, stage"
    traces = panels.linked_cell(_traces_of("${__value.raw:percentencode}"))
    columns = {
        "node_group": Column("Node group", settings=traces),
        "stage": Column("Stage"),
        "Value #A": Column("Adds", settings=panels.settings({"unit": "short"})),
        "Value #B": Column("p50"),
        "Value #C": Column("p90"),
        "Value #D": Column("p99"),
    }
    return (
        panels.listing(
            "Percentiles by group and stage",
            f"Adds that ended in this time range. {_ESTIMATED} {_STAGES}",
            columns,
            rows(f"round({total(stages, _GROUP, by=by, suffix='_count')}) > 0"),
            *(rows(percentile(n, stages, _GROUP, by=by, window="$__range")) for n in (50, 90, 99)),
        )
        .unit("s")
        .no_value("none")
        .span(24)
        .height(9)
    )
