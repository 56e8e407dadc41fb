"""Finds the setting of client-go's token bucket, and replays calls at other settings."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from profiler.loop.calls import called_at
from profiler.loop.process import ProcessView
from profiler.model.timeline import Call, Iteration

_MOST_CALLS = 2000  # At most this many calls of one iteration are replayed.
_FEWEST_GAPS = 4  # It takes this many gaps between waits for their median to show the QPS.
_OWN_CLIENT: tuple[str, ...] = ("leases", "endpoints")  # Leader election has its own bucket.
_EVENTS_SHARE_FROM = (1, 29)
_NO_LIMIT = 1e6  # People set such a QPS to turn the limiter off.


class Bucket(NamedTuple):
    """A setting of the limiter."""

    qps: float
    burst: int


DEFAULT = Bucket(5.0, 10)


class Demand(NamedTuple):
    """What one iteration asked of the limiter."""

    # Each call has the seconds that the loop spent on other things since it sent the last, and the
    # number of background calls that were ahead of it in the limiter.
    calls: tuple[tuple[float, int], ...]
    backlog: bool = False  # Background calls were queued up, and took every spare token.


def has_flags(process: ProcessView, *, cluster_api: bool = False) -> bool | None:
    """Returns whether the QPS flags work, or None if the version is not known.

    They came in 1.27, and 1.29.0 ignores them. Cluster API's clients got them in later patches.
    """
    if (release := process.release) is None:
        return None
    cluster_api |= "clusterapi" in (process.provider, process.flags.get("cloud-provider"))
    if cluster_api and (release < (1, 27, 6) or (1, 28) <= release < (1, 28, 3)):
        return False
    return release >= (1, 27) and release != (1, 29, 0)


def configured(process: ProcessView) -> Bucket | None:
    """Returns the setting by the flags, or None if they are unknown or turn the limiter off."""
    if has_flags(process) is False:
        return DEFAULT
    if not process.configured and "kube-client-qps" not in process.flags:
        return None
    try:
        qps = float(process.flags.get("kube-client-qps", "0").split(",")[-1])
        burst = int(process.flags.get("kube-client-burst", "0").split(",")[-1])
    except ValueError:
        return None
    return Bucket(qps or DEFAULT.qps, burst or DEFAULT.burst) if 0 <= qps < _NO_LIMIT else None


def observed(iteration: Iteration) -> Bucket | None:
    """Returns the setting that the iteration's waits show.

    An empty bucket sends calls 1/QPS apart, and the calls before the first wait used its burst.
    """
    own = [call for call in iteration.calls if call.origin == "loop"]
    gaps = [b.start - a.start for a, b in pairwise(iteration.calls) if a.wait and b.wait]
    if len(gaps) < _FEWEST_GAPS or (usual := median(gaps)) <= 0:
        return None
    rate = 1 / usual
    qps = float(round(rate)) if rate >= 1 else round(rate, 2)
    first, burst = next((place for place, call in enumerate(own) if call.wait), None), DEFAULT.burst
    if first is not None and iteration.call_count is not None:
        burst = max(1, round(first + 1 - qps * (own[first].start - own[0].start)))
    return Bucket(qps, burst) if qps else None


def competing_calls(calls: Iterable[Call], process: ProcessView) -> list[Call]:
    """Returns the background calls that waited for the bucket which the loop uses."""
    own_client = _OWN_CLIENT
    if process.release and process.release < _EVENTS_SHARE_FROM:
        own_client += ("events",)
    waited = (call for call in calls if call.wait and call.origin == "background")
    return [call for call in waited if call.request.resource not in own_client]


def demand_of(iteration: Iteration, bucket: Bucket, competing: Sequence[Call] = ()) -> Demand:
    """Returns the loop's calls, with the unseen calls of the burst filled in."""
    own = [call for call in iteration.calls if call.origin == "loop"][:_MOST_CALLS]
    gaps = [gap if (gap := called_at(b) - a.start) > 0 else 0.0 for a, b in pairwise(own)]
    ahead = [0] * len(own)
    if sent := sorted(call.start for call in competing):
        ahead = [bisect_left(sent, call.start) - bisect_left(sent, called_at(call)) for call in own]
    seen = tuple(zip([0.0, *gaps], ahead, strict=False))
    if len(sent) > bucket.burst and any(ahead) and len(sent) > len(own):
        return Demand(seen, backlog=True)
    if iteration.call_count is not None and any(call.wait for call in own):
        return Demand(seen)
    if len(gaps) > 1:
        return Demand(((median(gaps), 0),) * (bucket.burst + 1) + seen[1:])
    delay = iteration.throttle.seconds if iteration.throttle else 0.0
    count = min(_MOST_CALLS, round(bucket.burst + bucket.qps * iteration.duration.seconds))
    return Demand((((iteration.duration.seconds - delay) / count, 0),) * count)


def replay(demands: Iterable[Demand], bucket: Bucket) -> float:
    """Returns how long the loop would wait.

    The bucket is full at each iteration's start. With a backlog it never fills, since nothing shows
    how many background calls are still queued.
    """
    waited, qps = 0.0, bucket.qps
    for calls, backlog in demands:
        tokens = most = 0.0 if backlog else float(bucket.burst)
        for gap, ahead in calls:
            tokens += qps * gap
            tokens = (tokens if tokens < most else most) - 1 - ahead
            if tokens < 0:
                waited -= tokens / qps
                tokens = 0.0
    return waited
