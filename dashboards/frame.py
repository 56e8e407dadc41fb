"""What surrounds the panels: the links on top, the variables and the annotations."""

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.cog.variants import Dataquery
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.common import DataSourceRef

from dashboards import promql
from dashboards.panels import PROMETHEUS
from profiler.sinks import series
from profiler.sinks.grafana import CHANGE_TAG, TAG

ALL = model.VariableOption(text="All", value="$__all")


class PlainQuery(Dataquery, Builder[Dataquery]):
    """A query of a kind for which the SDK has no builder."""

    def __init__(self, **fields: object) -> None:
        self._fields = fields

    def build(self) -> Dataquery:
        return self

    def to_json(self) -> dict[str, object]:
        return self._fields


def frame(uid: str, title: str, description: str) -> dashboard.Dashboard:
    siblings = (
        dashboard.DashboardLink("Cluster Autoscaler")
        .type(model.DashboardLinkType.DASHBOARDS)
        .tags([TAG])
        .as_dropdown(True)
        .keep_time(True)
        .include_vars(True)
    )
    return (
        dashboard.Dashboard(title)
        .uid(uid)
        .description(description)
        .tags([TAG, "cluster-autoscaler"])
        .time("now-1h", "now")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .link(siblings)
    )


def metrics_frame(uid: str, title: str, description: str) -> dashboard.Dashboard:
    """For a dashboard that needs only Prometheus."""
    in_cluster, in_namespace, _ = promql.SCOPE
    build = series.BUILD.name
    replicas = f"{build}{{{in_cluster}, {in_namespace}}}"
    starts = (
        dashboard.AnnotationQuery()
        .name("Starts")
        .datasource(PROMETHEUS)
        .expr(f"increase({promql.select(series.STARTS)}[2m]) > 0")
        .title_format("The autoscaler started")
        .text_format("{{pod}}")
        .step("1m")
        .icon_color("blue")
    )
    return (
        frame(uid, title, description)
        .refresh("30s")
        .with_variable(data_source("datasource", "Prometheus"))
        .with_variable(label_values("cluster", "Cluster", build, "cluster"))
        .with_variable(_or_unlabelled())
        .with_variable(
            label_values("namespace", "Namespace", f"{build}{{{in_cluster}}}", "namespace")
        )
        .with_variable(any_of(label_values("replica", "Replica", replicas, "pod")))
        .annotation(_marks("Problems", "red", TAG))
        .annotation(_marks("Problems in this cluster", "red", TAG, "$cluster").enable(False))
        .annotation(_marks("Changes", "purple", CHANGE_TAG))
        .annotation(
            _marks("Changes in this cluster", "purple", CHANGE_TAG, "$cluster").enable(False)
        )
        .annotation(starts)
    )


def data_source(name: str, product: str) -> dashboard.DatasourceVariable:
    """It starts at Grafana's default one if that is of this kind, and else at the first."""
    default = model.VariableOption(text="default", value="default")
    return dashboard.DatasourceVariable(name).label(product).type(product.lower()).current(default)


def _or_unlabelled() -> dashboard.QueryVariable:
    """`|` where no series has a `cluster` label, so that any choice of cluster matches them.

    An alert's link names the cluster by its external label, which Prometheus's own series lack.
    """
    none = f'absent(last_over_time({series.BUILD.name}{{cluster!=""}}[$__range]))'
    return (
        dashboard.QueryVariable("or_unlabelled")
        .datasource(PROMETHEUS)
        .query(f"query_result({promql.labelled(none, 'suffix', '|')})")
        .regex('/suffix="(.*)"/')
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .hide(model.VariableHide.HIDE_VARIABLE)
    )


def label_values(name: str, title: str, selector: str, label: str) -> dashboard.QueryVariable:
    return (
        dashboard.QueryVariable(name)
        .label(title)
        .datasource(PROMETHEUS)
        .query(f"label_values({selector}, {label})")
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(model.VariableSort.ALPHABETICAL_ASC)
    )


def any_of(variable: dashboard.QueryVariable) -> dashboard.QueryVariable:
    return variable.multi(True).include_all(True).all_value(".*").current(ALL)


def _marks(name: str, colour: str, *tags: str) -> dashboard.AnnotationQuery:
    """Those that `run --grafana-url` writes."""
    return (
        dashboard.AnnotationQuery()
        .name(name)
        .datasource(DataSourceRef("grafana", "-- Grafana --"))
        .target(PlainQuery(type="tags", tags=list(tags), matchAny=False, limit=100))
        .icon_color(colour)
    )
