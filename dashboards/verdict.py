"""The first screen: what holds now, whom it concerns, and what to do."""

from grafana_foundation_sdk.builders import common, dashboard, stat, table
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.common import BigValueColorMode, BigValueTextMode

from dashboards import links, panels
from dashboards.panels import Column, rows
from dashboards.promql import highest, leading, select, without_standbys
from profiler.sinks import series

_NOT_STANDBY = 'cause!="standby"'
# A standby's cause counts only when no replica has another.
_LEADERS_CAUSE = leading(series.CURRENT_CAUSE, _NOT_STANDBY, by="cause")
CAUSE = f"{_LEADERS_CAUSE} or on () {highest(series.CURRENT_CAUSE, by='cause')}"

_TRACES_OF_VALUE = links.to_traces("Its traces", cause="${__value.raw}")
_EVIDENCE = (
    "The profiler's own page has the evidence and the figures: `kubectl port-forward POD 8086`, "
    "then open http://localhost:8086."
)


def cause_cell() -> list[model.DynamicConfigValue]:
    return panels.cause_cell() + panels.linked_cell(_TRACES_OF_VALUE)


def in_words() -> list[panels.Panel]:
    return [
        _title().span(5),
        _sentences("What it means", "The meaning of the current cause.", "meaning").span(8),
        _sentences("Next step", f"For the current cause. {_EVIDENCE}", "next_step").span(11),
    ]


def problems() -> table.Panel:
    columns = {
        "cause": Column("Cause", 190, cause_cell()),
        "subject_kind": Column("Kind", 100),
        "subject": Column("Subject", 210, panels.long_names()),
        "affected": Column("Workload", 160, panels.long_names()),  # shown only if a row has one
        "confidence": Column("Confidence", 105),
        "next_step": Column("Next step", settings=panels.wrapped()),
    }
    labels = ", ".join(("tier", *columns))
    affecting = select(series.PROBLEM, 'subject_kind!="workload"', 'workload!=""')
    found = (
        f"({_with_workload(affecting, 'affected')}"
        f" or ignoring (affected) {select(series.PROBLEM, _NOT_STANDBY)})"
    )
    each = f"group by ({labels}) ({without_standbys(found)})"
    symptoms = select(series.PROBLEM, 'symptom_of!=""')
    place = (
        f"0 * {each} and on (cause, subject) {select(series.NOW)}"
        f" or 2 * {each} and on (cause, subject) {symptoms} or {each}"
    )
    return (
        panels.listing(
            "Open problems",
            f"Each with the thing to fix, the gravest first and mere symptoms last. {_EVIDENCE}",
            columns,
            rows(place),
            order=("Value", "tier", "cause", "subject"),
        )
        .span(24)
        .height(10)
    )


def workloads() -> table.Panel:
    columns = {
        "name": Column("Workload", 200, panels.long_names()),
        "Value": Column("Pods", 60),
        "cause": Column("Cause", 190, cause_cell()),
        "node_group": Column("Node group", 120, panels.long_names()),
        "confidence": Column("Confidence", 105),
        "next_step": Column("Next step", settings=panels.wrapped()),
    }
    pending = leading(
        series.WORKLOAD_PENDING_PODS, by=", ".join(series.WORKLOAD_PENDING_PODS.labels)
    )
    return (
        panels.listing(
            "Waiting workloads",
            "Each workload with pending pods, and its own reason, the gravest first. "
            "`ca-profiler why` gives its obstacle in each node group.",
            columns,
            rows(_with_workload(pending, "name")),
            order=("tier", "-Value", "name"),
        )
        .span(24)
        .height(10)
    )


def _with_workload(expression: str, label: str) -> str:
    return f'label_join({expression}, "{label}", "/", "workload_namespace", "workload")'


def _title() -> stat.Panel:
    return (
        panels.figure(
            "Current cause",
            "Why the loop does what it does at the end of the time range. Click for its traces.",
            "string",
            rows(CAUSE),
        )
        .reduce_options(common.ReduceDataOptions().values(True).calcs([]).fields("/^cause$/"))
        .mappings(panels.words(panels.TITLES, panels.COLOURS))
        .text_mode(BigValueTextMode.VALUE)
        .color_mode(BigValueColorMode.BACKGROUND_SOLID)
        .text(common.VizTextDisplayOptions().value_size(22))
        .no_value("The profiler is not being scraped")
        .color_scheme(dashboard.FieldColor().mode(model.FieldColorModeId.FIXED).fixed_color("red"))
        .data_links(_TRACES_OF_VALUE)
        .height(5)
    )


def _sentences(title: str, description: str, label: str) -> table.Panel:
    words = f"topk(1, {leading(series.NOW, by=f'cause, {label}')} and on (cause) ({CAUSE}))"
    columns = {label: Column(title, settings=panels.wrapped())}
    return (
        panels.listing(title, description, columns, rows(words))
        .show_header(False)
        .no_value("Unknown: the profiler is not scraped, or is of release 0.1.")
        .height(5)
    )
