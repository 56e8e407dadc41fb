"""What earlier periods tell about this one. The autoscaler says many things once, and acts on them
for minutes. A memory is never changed, so an open period can be judged without committing to it.
"""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from profiler.diagnosis import throttled
from profiler.diagnosis.kept_nodes import state as kept_state
from profiler.diagnosis.kept_nodes.state import KeptState
from profiler.diagnosis.pending_pods import fits_while_filtering
from profiler.diagnosis.throttled import Throttled
from profiler.diagnosis.workloads.recall import Recall, recall_with
from profiler.model.facts import scale_down, scaling
from profiler.model.facts.api import Failed, Responded, Tapped
from profiler.model.facts.groups import LaunchFailed
from profiler.model.facts.loop import Fact, Stage
from profiler.timeline.calls import is_the_loops
from profiler.timeline.period import Period

REPEATS = 3  # so many times over is no accident

_RETRY_SECONDS = 90.0  # an informer that still fails will have said so again by then
_BACKOFF_SECONDS = 2100.0  # the longest backoff, and a little
_MOST = 200  # of each kind, which bounds the memory
_ECHO_SECONDS = 30.0  # an Event repeats its log line within this time
_FEW = 10  # nodes, as examples
_LATEST_DRAINS = 20  # twice as many as it runs at once by default
_OWN_CAUSES = (401, 403, 429, 502, 503, 504)  # a call that fails so is no mere retry loop
_VARYING = re.compile(r"[0-9a-f-]{8,}|\d+")


class Streak(NamedTuple):
    """The same thing, seen in one period after another."""

    times: int
    since: float
    latest: Fact


class Setback(NamedTuple):
    """Why a group's last scale-up failed."""

    fact: Fact
    nodes: tuple[Fact, ...] = ()  # signs that a Node did come, after a timeout


class Memory(Struct, frozen=True):
    """What one process said earlier. A restart makes the autoscaler forget it all, and so do we."""

    process: int = 0
    first_iteration: float | None = None  # its start
    throttled: Throttled = Throttled()
    informers: Mapping[str, Streak] = {}  # failing, by resource
    repeats: Mapping[str, Streak] = {}  # failures of the loop's own calls
    fitting: Mapping[str, Streak] = {}  # pods said to fit an existing node
    setbacks: Mapping[str, Setback] = {}  # by group
    backoffs: Mapping[str, scaling.BackedOff] = {}
    kept: KeptState = KeptState()
    pods: Recall = Recall()
    lease_error: Failed | None = None
    no_groups: scaling.NoGroups | None = None
    tags: scaling.DiscoveryTags | None = None
    unregistered: scaling.Unregistered | None = None  # the last, since the last scale-up
    starting: tuple[scaling.NodeStarting, ...] = ()  # as the last iteration that named any did
    resized: scaling.Resized | None = None
    drains: tuple[scale_down.NodeRemoved, ...] = ()  # the latest
    start_lines: tuple[Fact, ...] = ()  # the last two


def remember(memory: Memory, period: Period, pending: int | None) -> Memory:
    """The memory with this period in it."""
    facts = period.facts
    if memory.process != period.process.number:
        memory = Memory(period.process.number, kept=memory.kept)
    if period.iteration and memory.first_iteration is None:
        memory = replace(memory, first_iteration=period.start)
    if (kept := kept_state.with_period(memory.kept, period)) is not memory.kept:
        memory = replace(memory, kept=kept)
    if (pods := recall_with(memory.pods, period, partial(drained_from, memory))) is not memory.pods:
        memory = replace(memory, pods=pods)
    if (
        limiter := throttled.with_period(memory.throttled, period, pending)
    ) is not memory.throttled:
        memory = replace(memory, throttled=limiter)
    if Failed in facts or memory.informers:
        lease_errors = [failure for failure in facts.of(Failed) if failure.step == "lease"]
        memory = replace(
            memory,
            informers=_informers(memory, period),
            lease_error=lease_errors[0] if lease_errors else memory.lease_error,
        )
    if no_groups := facts.first(scaling.NoGroups):
        memory = replace(memory, no_groups=no_groups)
    if tags := facts.first(scaling.DiscoveryTags):
        memory = replace(memory, tags=tags)
    if period.iteration is None:
        return memory
    resized = facts.first(scaling.Resized)
    has_groups = resized or scaling.GroupSkipped in facts
    return replace(
        memory,
        repeats=_repeats(memory.repeats, period),
        fitting=_fitting(memory, period),
        setbacks=_setbacks(memory, period),
        backoffs=_recent({**memory.backoffs, **{b.group: b for b in facts.of(scaling.BackedOff)}}),
        no_groups=None if has_groups else memory.no_groups,
        unregistered=facts.first(scaling.Unregistered)
        or (None if resized else memory.unregistered),
        starting=facts.of(scaling.NodeStarting)[:_FEW] or (() if resized else memory.starting),
        resized=resized or memory.resized,
        drains=(*memory.drains, *facts.of(scale_down.NodeRemoved))[-_LATEST_DRAINS:],
        start_lines=(*memory.start_lines[-1:], period.reached.start_line)
        if period.reached.start_line
        else (),
    )


def timed_out(memory: Memory, group: str) -> bool:
    setback = memory.setbacks.get(group)
    return setback is not None and isinstance(setback.fact, scaling.TimedOut)


def cloud_error(memory: Memory, group: str, shown: Fact | None) -> str:
    """Why a group's scale-up failed, in the cloud's own words where any signal has them."""
    if isinstance(launch := memory.pods.notes.get((LaunchFailed, group)), LaunchFailed):
        return launch.error
    setback, backoff = memory.setbacks.get(group), memory.backoffs.get(group)
    for fact in (setback.fact if setback else None, shown):
        match fact:
            case scaling.InstancesFailed(reason=said) | scaling.GroupSkipped(reason=said) if said:
                return said
            case Failed(error=error):
                return error
    return backoff.code if backoff else ""


def drained_from(memory: Memory, pod: str) -> str | None:
    name = pod.rpartition("/")[2]
    return next((drain.node for drain in memory.drains if name in drain.pods.split(",")), None)


def _recent(mapping: dict[str, scaling.BackedOff]) -> dict[str, scaling.BackedOff]:
    return dict(list(mapping.items())[-_MOST:])


def _longer(streaks: Mapping[str, Streak], key: str, fact: Fact, times: int = 1) -> Streak:
    before = streaks.get(key)
    return (
        Streak(before.times + times, before.since, fact)
        if before
        else Streak(times, fact.at.time, fact)
    )


def _informers(memory: Memory, period: Period) -> dict[str, Streak]:
    before = memory.informers
    failing = {k: s for k, s in before.items() if period.end - s.latest.at.time < _RETRY_SECONDS}
    for failure in period.facts.of(Failed):
        if failure.step == "informer" and len(failing) < _MOST:
            key = f"{failure.fault.kind} {failure.fault.resource}"
            failing[key] = _longer(failing, key, failure)
    # A start-up that waits for its caches is over only once their lists have succeeded.
    synced = (period.process.syncing and memory.first_iteration) or 0.0
    return {key: each for key, each in failing.items() if each.latest.at.time >= synced}


def _repeats(before: Mapping[str, Streak], period: Period) -> dict[str, Streak]:
    """A streak ends with the first iteration that does not add to it."""
    failures: dict[str, list[Fact]] = {}
    for failure in period.facts.of(Failed):
        own = failure.step in ("status", "taint") or (failure.ends and failure.fault.kind == "api")
        if own and failure.fault.kind in ("api", "unknown", "not-served"):
            failures.setdefault(failure.fault.name + _VARYING.sub("", failure.error), []).append(
                failure
            )
    return {
        key: _longer(before, key, facts[-1], len(facts))
        for key, facts in list((failures or _failed_calls(period)).items())[:_MOST]
    }


def _failed_calls(period: Period) -> dict[str, list[Fact]]:
    """Writes that were refused. A conflict that a retry overcomes is routine."""
    if period.iteration is None or all((call.status or 0) < 400 for call in period.iteration.calls):
        return {}
    failures: dict[str, list[Fact]] = {}
    answers: Sequence[Tapped | Responded] = period.facts.of(Tapped) or period.facts.of(Responded)
    for answer in answers:
        request = answer.request
        status = answer.call.status if isinstance(answer, Tapped) else answer.status
        if is_the_loops(request) and request.verb != "get" and answer.at.time >= period.start:
            key = f"{request.method} {request.url}"
            if status < 400:
                failures.pop(key, None)
            elif status not in _OWN_CAUSES:
                failures.setdefault(key, []).append(answer)
    return failures


def _fitting(memory: Memory, period: Period) -> dict[str, Streak]:
    real = [fit for fit in fits_while_filtering(period) if fit.upcoming_in is None]
    if not period.reached.start_line and (said := _fit_with_no_node_coming(period)):
        real = [
            scaling.PodFits(said.at, pod.name, "") for pod in period.cluster.unschedulable.values()
        ]
    # The pods of a node that is being drained are weighed as if they were pending.
    real = [fit for fit in real[:_MOST] if not drained_from(memory, fit.pod)]
    return {fit.pod: _longer(memory.fitting, fit.pod, fit) for fit in real}


def _fit_with_no_node_coming(period: Period) -> scaling.SomeFit | None:
    """Below --v=4 the log names neither pod nor node, but the watches show a real one."""
    facts, nodes = period.facts, period.cluster.nodes.values()
    if (
        scaling.NonePending not in facts
        or scaling.Unregistered in facts
        or period.scale_ups.any_open
    ):
        return None
    return facts.first(scaling.SomeFit) if all(node.ready_since for node in nodes) else None


def _setbacks(memory: Memory, period: Period) -> dict[str, Setback]:
    facts = period.facts
    setbacks = {
        group: setback
        for group, setback in memory.setbacks.items()
        if period.end - setback.fact.at.time < _BACKOFF_SECONDS
    }
    for done in facts.of(scaling.ScaleUpDone):
        setbacks.pop(done.group, None)
    for failed in facts.of(scaling.InstancesFailed):
        setbacks[failed.group] = Setback(failed)
    for failure in facts.of(Failed):
        if failure.step == "scale-up" and (resized := facts.of(scaling.Resized)):
            setbacks[resized[-1].group] = Setback(failure)
    for timeout in facts.of(scaling.TimedOut):
        known = setbacks.get(timeout.group)
        if (
            not known
            or timeout.at.time - known.fact.at.time > _ECHO_SECONDS
            or type(known.fact) is not scaling.TimedOut
        ):
            setbacks[timeout.group] = Setback(
                timeout, _nodes_that_came(memory, period, timeout.group)
            )
    return setbacks


def _nodes_that_came(memory: Memory, period: Period, group: str) -> tuple[Fact, ...]:
    seen: list[Fact] = [
        *period.scale_ups.late_nodes.get(group, ()),
        *(period.facts.of(scaling.NodeStarting) or memory.starting),
    ]
    if seen or period.cluster.watched:
        return tuple(seen[:_FEW])
    if period.scrapes.latest and period.scrapes.latest.nodes:
        nodes = period.scrapes.latest.nodes
        came = (
            nodes.get("notStarted")
            and not nodes.get("unregistered")
            and not nodes.get("longUnregistered")
        )
        return (period.scrapes.latest,) if came else ()
    # Every iteration counts the unregistered instances. If the count stops, they have registered.
    counted = scaling.Unregistered in period.facts or scaling.UnregisteredRemoved in period.facts
    stopped = (
        memory.unregistered
        and not counted
        and period.reached.stage >= Stage.FILTER
        and not period.reached.lines_missing
    )
    return (memory.unregistered,) if memory.unregistered and stopped else ()
