"""The dashboards' uids, and the links between them. Each link keeps the time range."""

from grafana_foundation_sdk.builders.dashboard import DashboardLink
from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.models import dashboard as model

FLEET = "ca-profiler-fleet"
IDLE = "ca-profiler-idle"
API = "ca-profiler-api"
NODE_ADDS = "ca-profiler-node-adds"
TEMPO = "ca-profiler-traces-tempo"
JAEGER = "ca-profiler-traces-jaeger"

Links = list[Builder[model.DashboardLink]]


def link(title: str, uid: str, *parameters: str) -> DashboardLink:
    return DashboardLink(title).url(f"/d/{uid}?" + "&".join(("${__url_time_range}", *parameters)))


def keep(*variables: str) -> list[str]:
    return [f"${{{name}:queryparam}}" for name in variables]


def to_dashboard(title: str, uid: str) -> Links:
    """Another view of the same autoscaler."""
    return [link(title, uid, *keep("datasource", "cluster", "namespace", "replica"))]


def to_cluster(title: str) -> Links:
    """The autoscaler of a table's row."""
    row = (
        f"var-{name}=${{__data.fields.{name}:percentencode}}" for name in ("cluster", "namespace")
    )
    return [link(title, IDLE, *keep("datasource"), *row)]


def to_traces(what: str, **filters: str) -> Links:
    """The same search in both back ends, since a dashboard cannot know which one is there."""
    chosen = [f"var-{name}={value}" for name, value in filters.items()]
    return [link(f"{what} in Tempo", TEMPO, *chosen), link(f"{what} in Jaeger", JAEGER, *chosen)]
