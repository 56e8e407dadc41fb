"""The row on scale-down: why nodes stay, and removals that failed."""

from dashboards import panels
from dashboards.panels import Column, now, over_time, rows
from dashboards.promql import labelled, leading, or_zero, total
from profiler.sinks import series


def row() -> list[panels.Panel]:
    kept = labelled(leading(series.KEPT_NODES, by="reason, node_group"), "in_use", "no")
    failed = total(series.NODE_REMOVALS, 'outcome="failed"')
    return [
        panels.listing(
            "Kept nodes",
            "Why each node stays now, those in use last. `ca-profiler why node/NAME` names the pod "
            "that holds one, and the change that would free it.",
            {
                "reason": Column("Reason", 180),
                "node_group": Column("Node group", settings=panels.long_names()),
                "Value": Column("Nodes", 80),
            },
            rows(f'label_replace({kept}, "in_use", "yes", "reason", "in-use")'),
            order=("in_use", "-Value", "reason"),
        )
        .span(10)
        .height(10),
        panels.stack(
            "Kept nodes by reason",
            "A band that does not shrink costs money. Nodes that are in use are left out.",
            "short",
            over_time(f"sum by (reason) ({_not_in_use()})", "{{reason}}"),
        )
        .span(10)
        .height(10),
        panels.figure(
            "Failed removals",
            "Attempts in this time range to drain or delete a node that failed.",
            "short",
            now(or_zero(f"round({failed})")),
        )
        .thresholds(panels.steps(green=0, red=1))
        .span(4)
        .height(10),
    ]


def _not_in_use() -> str:
    return leading(series.KEPT_NODES, 'reason!="in-use"', by="reason, node_group")
