"""Lays an iteration's time out as a tree: its phases, their uses of time, and calls or functions.

The uses add up to the iteration's time split. What a signal places in a phase goes there, and the
rest of each use goes where there is room, which makes it inferred.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import asdict, replace

from profiler.loop.calls import answered_at, called_at, sleep_after
from profiler.loop.phases import COMPUTING_PHASES
from profiler.model import names
from profiler.model.cpu import BACKGROUND, Profiled
from profiler.model.facts.loop import TimeUse
from profiler.model.figures import Basis
from profiler.model.profile import NodeKind, TimeNode
from profiler.model.timeline import UNKNOWN_STATUS, CallTotal, Iteration, Phase
from profiler.report.records import weakest

USES: dict[TimeUse, str] = {
    "throttle": "client-side limiter",
    "retry": "sleeps after a 429",
    "api": "API calls",
    "cloud": "cloud provider",
    "computing": "computing",
    "other": "unexplained",
}
NOT_PROFILED = "no CPU profile"
_SECONDS = attrgetter("seconds")
_NO_TIME = 1e-6
_SMALLEST_SHARE = 0.003  # A function with less of its phase's CPU time is left in its caller.
_LEAST_COVERED = 0.1  # A phase that covers less of a profile is not what the profile shows.


class _Slot(Struct):
    """A phase without its parts, or the iteration without its phases, while it is being filled."""

    path: tuple[Phase, ...]
    start: float
    end: float
    room: float
    uses: list[TimeNode] = []

    def add(self, use: TimeUse, detail: TimeNode) -> float:
        """Adds as much of the detail's time as there is room for, and returns that."""
        seconds = max(0.0, min(detail.seconds, self.room))
        if seconds > _NO_TIME or detail.count:
            below = (replace(detail, seconds=seconds),) if detail.name else ()
            self.uses.append(TimeNode(USES[use], use, seconds, detail.basis, detail.count, below))
            self.room -= seconds
        return seconds


def tree_of(iteration: Iteration, profiles: Sequence[Profiled] = ()) -> TimeNode:
    slots = list(_slots((), iteration.start, iteration.end, iteration.phases))
    left = asdict(iteration.split)
    for slot, use, detail in _placed(iteration, slots):
        left[use] -= slot.add(use, replace(detail, seconds=min(detail.seconds, left[use])))
    for total in iteration.api_totals:
        # The calls that every iteration makes are for its status, which is outside any phase.
        left["api"] -= _spread("api", _node_of(total, "api"), slots[::-1], in_order=True)
    for use in USES:
        if left[use] > _NO_TIME and use != "other":
            _spread(use, TimeNode("", use, left[use], "inferred"), slots)
    nodes = []
    for slot in slots:
        slot.add("other", TimeNode("", "other", slot.room, "inferred"))
        for node in slot.uses:
            if node.kind == "computing":
                node = replace(node, children=_on_cpu(slot, node.seconds, profiles))
            for phase in reversed(slot.path):
                node = TimeNode(phase.name, "phase", node.seconds, phase.basis, 0, (node,))
            nodes.append(node)
    duration = iteration.duration
    return TimeNode(names.ITERATION, "phase", duration.seconds, duration.basis, 1, merged(nodes))


def merged(nodes: Iterable[TimeNode]) -> tuple[TimeNode, ...]:
    """Adds up the nodes that have the same name, and their children in turn."""
    by_name: dict[str, list[TimeNode]] = {}
    for node in nodes:
        by_name.setdefault(node.name, []).append(node)
    sums = [alike[0] if len(alike) == 1 else _sum(alike) for alike in by_name.values()]
    sums.sort(key=_SECONDS, reverse=True)
    return tuple(sums)


def _sum(alike: Sequence[TimeNode]) -> TimeNode:
    seconds = sum(map(_SECONDS, alike))
    below: list[TimeNode] = []
    count, bases = 0, set()
    for node in alike:
        count += node.count
        below += node.children
        # A sliver that is less exact does not change how the whole is known.
        if node.seconds >= seconds / 100:
            bases.add(node.basis)
    basis = bases.pop() if len(bases) == 1 else weakest(bases or {"inferred"})
    children = merged(below) if below else ()
    return TimeNode(alike[0].name, alike[0].kind, seconds, basis, count, children)


def stacks_of(node: TimeNode, above: tuple[str, ...] = ()) -> Iterator[tuple[Sequence[str], float]]:
    """Yields each node's path, with the seconds that none of its children has."""
    path, own = (*above, node.name), node.seconds - sum(child.seconds for child in node.children)
    if own > _NO_TIME:
        yield path, own
    for child in node.children:
        yield from stacks_of(child, path)


def _slots(
    path: tuple[Phase, ...], start: float, end: float, inner: Sequence[Phase]
) -> Iterator[_Slot]:
    """Yields the innermost slots first."""
    for phase in inner:
        yield from _slots((*path, phase), phase.start, phase.end, phase.parts)
    yield _Slot(path, start, end, end - start - sum(phase.end - phase.start for phase in inner))


def _placed(
    iteration: Iteration, slots: Sequence[_Slot]
) -> Iterator[tuple[_Slot, TimeUse, TimeNode]]:
    """Yields the waits and the calls whose time in the iteration is known, each with its slot."""
    own = [call for call in iteration.calls if call.origin == "loop"]
    alike = defaultdict[tuple[int, TimeUse, str, Basis], list[float]](list)
    for call, following in zip_longest(own, own[1:]):
        name, answered = f"{call.request.method} {call.request.template}", answered_at(call)
        place = _place_of((called_at(call) + answered) / 2, slots)
        if wait := call.wait:
            alike[place, "throttle", name, wait.basis].append(wait.seconds)
        if call.end is not None:
            alike[place, "api", name, "measured"].append(answered - call.start)
        if sleep := sleep_after(call, following):
            alike[place, "retry", name, sleep.basis].append(sleep.seconds)
    for (place, use, name, basis), times in alike.items():
        yield slots[place], use, TimeNode(name, use, sum(times), basis, len(times))
    by_name = {slot.path[-1].name: slot for slot in slots if slot.path}
    for batch in iteration.cloud_calls:
        yield by_name.get(batch.phase, slots[-1]), "cloud", _node_of(batch.total, "cloud")


def _place_of(time: float, slots: Sequence[_Slot]) -> int:
    for place, slot in enumerate(slots):
        if slot.start <= time <= slot.end:
            return place
    return -1


def _node_of(total: CallTotal, kind: NodeKind) -> TimeNode:
    name = total.operation + f" ({total.status})" * total.failed
    name += " (not timed)" if total.seconds is None and total.status == UNKNOWN_STATUS else ""
    return TimeNode(name, kind, total.seconds or 0.0, total.basis or "lower-bound", total.count)


def _spread(use: TimeUse, node: TimeNode, slots: Sequence[_Slot], in_order: bool = False) -> float:
    """Puts time whose place is not known into the likeliest slots. Returns how much fitted."""

    def likelihood(slot: _Slot) -> tuple[bool, bool, float]:
        phase = slot.path[-1].name if slot.path else ""
        calls_cloud = use == "cloud" and phase in ("cloudProviderRefresh", "scaleUp")
        return calls_cloud, (phase in COMPUTING_PHASES) == (use == "computing"), slot.room

    left = node
    for slot in slots if in_order else sorted(slots, key=likelihood, reverse=True):
        left = replace(left, seconds=left.seconds - slot.add(use, left), count=0)
        if left.seconds <= _NO_TIME:
            break
    return node.seconds - left.seconds


def _on_cpu(slot: _Slot, seconds: float, profiles: Sequence[Profiled]) -> tuple[TimeNode, ...]:
    """Divides a slot's computing among parts and functions, as the profiles of its time do."""
    phase = slot.path[0].name if slot.path else ""
    samples: list[tuple[tuple[str, ...], float]] = []
    for profile in profiles:
        overlap = min(slot.end, profile.end) - max(slot.start, profile.start)
        length = profile.end - profile.start
        if min(overlap, seconds) > _LEAST_COVERED * length > 0:
            samples += [
                ((each.part, *each.frames), each.seconds * overlap / length)
                for each in profile.samples
                if each.part != BACKGROUND and each.phase in ("", phase)
            ]
    total = sum(weight for _, weight in samples)
    if not total:
        return (TimeNode(NOT_PROFILED, "other", seconds, "inferred"),)
    return _functions(samples, 0, seconds / total, total * _SMALLEST_SHARE)


def _functions(
    samples: Sequence[tuple[tuple[str, ...], float]], depth: int, scale: float, least: float
) -> tuple[TimeNode, ...]:
    by_name = defaultdict[str, list[tuple[tuple[str, ...], float]]](list)
    for sample in samples:
        if depth < len(sample[0]):
            by_name[sample[0][depth]].append(sample)
    basis: Basis = "inferred"  # CPU time on several cores stands for time on the clock.
    return merged(
        TimeNode(
            name, "computing", weight * scale, basis, 0, _functions(own, depth + 1, scale, least)
        )
        for name, own in by_name.items()
        if (weight := sum(seconds for _, seconds in own)) >= least
    )
