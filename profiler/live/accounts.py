"""For `doctor`: whether the service accounts that the profiler depends on exist.

Kubernetes accepts a binding to an account that is not there, and then only ever says "forbidden".
"""

from collections.abc import AsyncIterator
from http import HTTPStatus
from typing import TYPE_CHECKING
from urllib.parse import quote

from profiler.sources.gaps import Gap, SourceError
from profiler.sources.watches import Collection, Object, read_list

if TYPE_CHECKING:
    from profiler.sources.kube import Cluster

_CHART = "helm.sh/chart"
_BINDINGS = Collection(
    "bindings", "ClusterRoleBinding", labels=_CHART, group="rbac.authorization.k8s.io"
)


async def missing_accounts(cluster: "Cluster") -> AsyncIterator[Gap]:
    """Our own, and those that the chart binds. Only an admin can see the second kind."""
    bindings: list[Object] = []
    try:
        await read_list(cluster, _BINDINGS, bindings.append)
    except SourceError as error:
        if error.status == HTTPStatus.UNAUTHORIZED and (own := cluster.service_account):
            yield Gap(
                f"the token of service account {own} is refused: that account does not exist, "
                "or the token is from before it was made again, or has expired",
                "Check the account with `kubectl get serviceaccounts -A`, and get a new token.",
            )
    for binding in bindings:
        if binding["metadata"]["labels"][_CHART].startswith("ca-profiler-"):
            for subject in binding.get("subjects") or ():
                if subject["kind"] == "ServiceAccount" and await _is_absent(cluster, subject):
                    yield _unbound(binding["metadata"]["name"], subject)


async def _is_absent(cluster: "Cluster", account: Object) -> bool:
    namespace, name = quote(account["namespace"]), quote(account["name"])
    try:
        await cluster.get(f"/api/v1/namespaces/{namespace}/serviceaccounts/{name}")
    except SourceError as error:
        return error.status == HTTPStatus.NOT_FOUND
    return False


def _unbound(binding: str, account: Object) -> Gap:
    namespace = account["namespace"]
    return Gap(
        f"service account {namespace}/{account['name']} does not exist, so ClusterRoleBinding "
        f"{binding} gives the profiler no rights",
        "Set the chart's `autoscaler.serviceAccount` (for a sidecar) or `serviceAccount.name` to "
        f"one of `kubectl -n {namespace} get serviceaccounts`.",
    )
