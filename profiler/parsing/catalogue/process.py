"""Wordings of the process's life, and of client-go's lines about each request."""

from collections.abc import Callable

from profiler.model.facts.api import Deferred, Responded, Waited
from profiler.model.facts.loop import BackgroundLine, Stage
from profiler.model.facts.process import (
    Booted,
    CacheSyncing,
    Campaigning,
    FlagSet,
    LeaseHeld,
    LeaseWon,
    Stopping,
)
from profiler.model.figures import Evidence
from profiler.parsing import go
from profiler.parsing.catalogue.wording import rows
from profiler.parsing.requests import read_request


def _booted(at: Evidence, major: int, minor: str, stage: Stage | None) -> Booted:
    return Booted(at, f"{major}.{minor}")


def _waited(at: Evidence, delay: str, method: str, url: str, stage: Stage | None) -> Waited:
    return Waited(at, go.duration(delay), read_request(method, url))


def _responded(method: str) -> Callable[..., Responded]:
    def make(at: Evidence, url: str, status: str, milliseconds: int, stage: None) -> Responded:
        code = int(status[:3]) if status.strip() else 0  # it is empty after a transport error
        return Responded(at, read_request(method, url), code, milliseconds / 1000)

    return make


def _deferred(at: Evidence, delay: str, url: str, stage: Stage | None) -> Deferred:
    return Deferred(at, read_request("_OTHER", url), go.duration(delay))  # no method is logged


PROCESS = [
    *rows(_booted, "Cluster Autoscaler %d.%s", "Cluster Autoscaler v%d.%s"),
    *rows(Booted, "Cluster Autoscaler dev"),  # a build with no version
    *rows(FlagSet, "FLAG: --%s=%q"),
    *rows(Campaigning, "attempting to acquire leader lease", "Attempting to acquire leader lease"),
    *rows(LeaseHeld, "lock is held by %s and has not yet expired"),
    *rows(LeaseWon, "successfully acquired lease", "Successfully acquired lease"),
    # Only a leader does these.
    *rows(LeaseWon, "Building %s cloud provider", "Registered cleanup signal handler"),
    *rows(
        CacheSyncing,
        "Initializing resource informers, blocking until caches are synced",
        "Waiting for caches to sync",
        "waiting for caches to sync",
    ),
    *rows(Stopping, "Received signal, attempting cleanup"),
    *rows(
        BackgroundLine,
        "Start refreshing cloud provider node instances cache",
        "Refresh cloud provider node instances cache finished",
        "Watch close",
        "%_: Watch close - ",
        "%_: forcing resync",
    ),
]

REQUESTS = [
    *rows(
        _waited,
        "Throttling request took %s, request: %s:%s",
        "Waited for %s due to client-side throttling, not priority and fairness, request: %s:%s",
        "Waited for %s, %* - request: %s:%s",
    ),
    *(
        row
        for method in ("GET", "PUT", "POST", "PATCH", "DELETE")
        for row in rows(_responded(method), method + " %s %v in %d milliseconds")
    ),
    *rows(_deferred, "Got a Retry-After %s response for attempt %_ to %s"),
]
