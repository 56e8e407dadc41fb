"""`doctor`: tries each signal once, in the way that `run` reads it."""

from collections.abc import AsyncIterator
from pathlib import Path
from typing import NamedTuple

from profiler.deploy.flags import TRACE_CALLS, tracing_calls
from profiler.live.clients import Clients, Clusters, clients_for
from profiler.live.leader import Election, candidates, unknown_leader
from profiler.live.options import Where
from profiler.live.replica import Replica, own_pods
from profiler.model.observations import Target
from profiler.sources import gaps, watches
from profiler.sources.gaps import Gap, SourceError
from profiler.sources.log_file import open_log
from profiler.sources.pages import Pages
from profiler.sources.pod_log import log_gap, log_path

_START_LINES, _EVERY_CALL = 4, 6  # the verbosity from which the log has them


class Check(NamedTuple):
    signal: str
    outcome: str | Gap  # what was read, or why it was not


async def check_up(where: Where, tap_socket: Path | None) -> AsyncIterator[Check]:
    async with clients_for(where) as clients:
        replica = None
        if clients.clusters:
            replica, outcome = await _find(where, clients, clients.clusters)
            yield Check("pod", outcome)
        named = replica or (Replica.named(where) if where.pod else None)
        yield Check("log", await _log(where, clients.clusters, named))
        if replica:
            yield Check("log", _verbosity(replica))

        url = where.metrics_url or (replica and replica.metrics_url)
        pages = Pages(clients.http, url) if url else None
        metrics = await _metrics(pages)
        yield Check("metrics", metrics)
        async for outcome in _objects(where, clients.clusters, replica or Replica.named(where)):
            yield Check("objects", outcome)
        yield Check("stacks", await _stacks(pages if isinstance(metrics, str) else None))
        yield Check("calls", _calls(replica, tap_socket))


async def _find(
    where: Where, clients: Clients, clusters: Clusters
) -> tuple[Replica | None, str | Gap]:
    found: list[Replica] = []
    collection = own_pods(where)

    def note(_: watches.Change, pod: watches.Object) -> None:
        found.append(Replica(pod, where.container))

    try:
        await watches.Watch(clusters.home, collection, lambda pod: pod, note).list()
    except SourceError as error:
        return None, collection.gap(error)
    if not (replicas := candidates(found)):
        return None, gaps.no_pod(where.namespace, where.pod or where.selector or "")
    leader = await Election(clusters.scaled, clients.http).leader_of(replicas)
    replica = leader or replicas[0]
    if replica.container not in replica.container_names:
        return replica, gaps.no_container(replica.name, replica.container_names)
    if not leader:
        return replica, unknown_leader(replica)
    among = f", which leads {len(replicas)} replicas" if len(replicas) > 1 else ""
    named = f"container {replica.container} of {where.namespace}/{replica.name}{among}"
    return replica, await watches.probe(clusters.home, collection) or named


async def _log(where: Where, clusters: Clusters | None, replica: Replica | None) -> str | Gap:
    if where.log_file:
        try:
            with open_log(where.log_file):
                return f"can read {where.log_file}"
        except OSError as error:
            return gaps.no_file(where.log_file, error)
    if not (clusters and replica):
        return gaps.NO_LOG
    target = Target(0, where.namespace, replica.name, replica.container)
    try:
        await clusters.home.get(log_path(target), {"container": target.container, "tailLines": "1"})
    except SourceError as error:
        return log_gap(target, error)
    return "can read pods/log"


def _verbosity(replica: Replica) -> str | Gap:
    if replica.verbosity >= _START_LINES:
        return f"has each iteration's start and decisions, at --v={replica.verbosity}"
    return Gap(
        f"below --v={_START_LINES} it does not show where an iteration starts, or what it decides",
        f"Add `--v={_START_LINES}` to the autoscaler's flags.",
    )


async def _metrics(pages: Pages | None) -> str | Gap:
    page = await pages.metrics() if pages else gaps.NO_ADDRESS
    return f"can read {pages.shown}" if pages and isinstance(page, str) else page


async def _stacks(pages: Pages | None) -> str | Gap:
    if not pages:
        return Gap("they are served beside the metrics", "Mend the metrics first.")
    page = await pages.stacks()
    return "can read goroutine stacks" if isinstance(page, str) else page


async def _objects(
    where: Where, clusters: Clusters | None, replica: Replica
) -> AsyncIterator[str | Gap]:
    if not clusters:
        yield gaps.NO_CLUSTER
    elif replica.scales_another_cluster and not where.workload_kubeconfig:
        yield gaps.OTHER_CLUSTER
    else:
        for collection in replica.collections:
            yield await watches.probe(clusters.scaled, collection) or f"can watch {collection.what}"


def _calls(replica: Replica | None, tap_socket: Path | None) -> str | Gap:
    if tap_socket:
        if tap_socket.is_socket():
            return f"`run` has made {tap_socket}; its signal_up says whether the tap is connected"
        return Gap(f"there is no socket at {tap_socket}", f"Start `run --tap-socket {tap_socket}`.")
    problem = "the log shows only those API calls that wait or fail"
    if not replica:
        problem = "without the autoscaler's flags, it is not known whether its log has every call"
    elif replica.verbosity >= _EVERY_CALL or (
        tracing_calls(replica.flag("vmodule")) == replica.flag("vmodule")
    ):
        return "the log has every API call"
    elif replica.flag("logging-format") == "json":
        return Gap(problem, f"With JSON logs, set `--v={_EVERY_CALL}`, or use `inject --tap`.")
    return Gap(problem, f"Add `--vmodule={TRACE_CALLS}` to the autoscaler's flags.")
