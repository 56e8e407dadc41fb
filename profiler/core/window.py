"""Narrows a stream to a span of time."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

from msgspec.structs import replace

from profiler.model.errors import BadInput
from profiler.model.observations import NoReplica, ObjectEvent, Observation, SignalState, Target


def within(
    stream: Iterable[Observation], since: float | None, until: float | None
) -> Iterator[Observation]:
    """Objects from before `since` still come, as from a list: they are the cluster's state."""
    earlier: dict[tuple[object, ...], ObjectEvent] = {}
    found, nearest = False, 0.0
    for seen in stream:
        nearest = seen.time
        if until is not None and seen.time > until:
            break
        if isinstance(seen, Target | NoReplica | SignalState):
            yield seen
        elif since is None or seen.time >= since:
            if not found:
                yield from (
                    replace(e, type="ADDED") for e in earlier.values() if e.type != "DELETED"
                )
            found = True
            yield seen
        elif isinstance(seen, ObjectEvent) and isinstance(
            meta := seen.object.get("metadata"), dict
        ):
            key = str(seen.object.get("kind")), str(meta.get("namespace")), str(meta.get("name"))
            earlier.pop(key, None)
            if key[0] != "Event":
                earlier[key] = seen
    if not found:
        raise BadInput(
            "the input has nothing between --since and --until; taken as UTC, "
            f"{'its next line is' if until and nearest > until else 'it ends'} at "
            f"{datetime.fromtimestamp(nearest, UTC):%Y-%m-%dT%H:%M:%SZ}"
        )
