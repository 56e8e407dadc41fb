"""Keeps the autoscaler's processes, and says what changed from each one to the next."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby, pairwise
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from profiler.loop.period import Period
from profiler.loop.process import ProcessView
from profiler.model.changes import CLOCK_SLACK, STOPPED, Change, Lead, Process
from profiler.model.episodes import merged
from profiler.model.facts import process as told
from profiler.model.facts.api import Failed
from profiler.model.facts.loop import Fact
from profiler.model.report import AUTOSCALER
from profiler.parsing.flags import HARMLESS_FLAGS

_MOST_PROCESSES = 300  # This is about a day of CrashLoopBackOff.
_MOST_LEADS = 100  # One standby remembers so many leaders.
_LONGEST_VALUE = 300


class ProcessLog(Struct, frozen=True):
    """The processes of one input, the oldest first."""

    earlier: tuple[Process, ...] = ()
    last: Process | None = None
    view: ProcessView | None = None  # This is the view of the last process.
    handed_over: bool = False  # Since then, the signals have turned to another replica.

    @property
    def processes(self) -> tuple[Process, ...]:
        return (*self.earlier, self.last) if self.last else ()

    def with_period(self, period: Period) -> "ProcessLog":
        view, seen, earlier, known = period.process, self.view, self.earlier, self.last
        if seen and known and seen.number == view.number:
            same_spec = seen.configured == view.configured and seen.version == view.version
            unchanged = same_spec and seen.started == view.started and not view.ending
            if seen.ending or (seen.looped and unchanged):
                return self
        elif _has_run(view, seen):
            earlier = earlier[2 - _MOST_PROCESSES :] + ((known,) if known else ())
            known = Process(
                start=min(view.first_life or period.start, period.start),
                start_seen=False,
                follows=None if not seen else "handover" if self.handed_over else "restart",
            )
        else:
            return replace(self, handed_over=self.handed_over or _is_handed_over(view))
        return ProcessLog(earlier, _updated(known, period), view, _is_handed_over(view))


def merged_processes(processes: Iterable[Process]) -> tuple[Process, ...]:
    """Joins the processes that were seen more than once, and returns all, the oldest first."""
    flagged = (replace(each, ongoing=each.end is None) for each in processes)
    return merged(flagged, order=attrgetter("active_from"))


def changes_of(processes: Iterable[Process]) -> tuple[Change, ...]:
    """Returns the restarts, new leaders and changed settings, the oldest first."""
    lives = merged_processes(processes)
    found = [change for before, after in pairwise(lives) for change in _between(before, after)]
    return tuple(sorted([*found, *_new_leaders(lives)], key=attrgetter("time")))


def described(change: Change) -> str:
    """Returns a clause, such as "--scan-interval went from 5s to 15s"."""
    before, after = change.before, change.after
    match change.kind:
        case "restart":
            return "the autoscaler restarted" + (f" ({before})" if before else "")
        case "leader":
            return f"{after or 'another replica'} took the lead" + (
                f" from {before}" if before else ""
            )
        case "version":
            return f"the version went from {before} to {after}"
    if before is None:
        return f"--{change.name}={after} was set"
    if after is None:
        return f"--{change.name}={before} was removed"
    return f"--{change.name} went from {before or 'empty'} to {after or 'empty'}"


def by_moment(changes: Iterable[Change]) -> list[list[Change]]:
    """Groups the changes that have the same time, as those of one rollout do."""
    return [list(own) for _, own in groupby(changes, key=attrgetter("time"))]


def settings_among(changes: Iterable[Change]) -> list[Change]:
    return [each for each in changes if each.kind in ("version", "flag")]


def _has_run(view: ProcessView, before: ProcessView | None) -> bool:
    """Returns false for a pod that never ran, and for a late scrape of the previous process."""
    if before and view.started_by == {"metrics": before.started_by.get("metrics")}:
        return False
    return bool(view.started or view.first_life or view.looped)


def _is_handed_over(view: ProcessView) -> bool:
    return isinstance(view.ending, told.HandedOver)


def _updated(known: Process, period: Period) -> Process:
    """Adds what the period shows. The first spec is kept, as a later one is the next Pod's."""
    view, spec = period.process, period.process.configured
    return replace(
        known,
        start=view.started or known.start,
        start_seen=view.started is not None,
        pod=known.pod or view.target.pod or None,
        version=known.version or view.version,
        logged_flags=_harmless(view.logged_flags) if view.logged_flags else None,
        spec_flags=_harmless(spec.flags) if spec and known.spec_flags is None else known.spec_flags,
        leads=_with_leads(known.leads, period),
        end=view.ending.at.time if view.ending else None,
        ending=_how_it_ended(view.ending),
    )


def _harmless(flags: Mapping[str, str]) -> dict[str, str]:
    return {name: value[:_LONGEST_VALUE] for name, value in flags.items() if name in HARMLESS_FLAGS}


def _with_leads(known: tuple[Lead, ...], period: Period) -> tuple[Lead, ...]:
    """Adds the period's new holders of the lease. A process that leads does so until it ends."""
    view, held = period.process, period.facts.of(told.LeaseHeld)
    leads = [Lead(each.at.time, own=False, holder=each.holder) for each in held if each.holder]
    if view.won or view.looped:
        leads.append(Lead(view.won.time if view.won else period.start, own=True))
    for lead in leads:
        if not known or not (known[-1].own or (lead.holder and lead.holder == known[-1].holder)):
            known = (*known[1 - _MOST_LEADS :], lead)
    return known


def _how_it_ended(fact: Fact | None) -> str | None:
    match fact:
        case told.Exited(reason=reason, code=code):
            return f"{reason}, exit code {code}"
        case told.Stopping():
            return STOPPED
        case Failed(step=step):
            return "panic" if step == "panic" else "fatal error"
    return None


def _is_another_replica(before: Process, after: Process) -> bool:
    named = before.pod and after.pod and before.pod != after.pod
    return bool(named) or after.follows == "handover"


def _between(before: Process, after: Process) -> list[Change]:
    if _is_another_replica(before, after):
        time = after.active_from
        stood_by = not after.start_seen or after.start < (before.end or time) - CLOCK_SLACK
        if stood_by:
            return before.differences(after, time)
    else:
        time = after.start
    restart = Change(time, "restart", after.pod or AUTOSCALER.name, before.ending, None)
    return [restart, *before.differences(after, time)]


def _new_leaders(lives: Sequence[Process]) -> Iterator[Change]:
    leader: str | None = None
    own: Process | None = None  # This is the leader's process, if it is one of these.
    for process in lives:
        for lead in process.leads:
            name = process.pod if lead.own else lead.holder
            if lead.own and own:
                is_new = own is not process and _is_another_replica(own, process)
            else:
                # A holder that follows a leader with no name may be that leader's own lease.
                is_new = bool(leader) and not _is_same_holder(name, leader)
            if is_new:
                yield Change(lead.time, "leader", AUTOSCALER.name, leader, name)
            leader, own = name, process if lead.own else None


def _is_same_holder(one: str | None, other: str | None) -> bool:
    """Compares two holders of the lease by host name, to which some builds add `_` and an id."""
    return bool(one and other and one.partition("_")[0] == other.partition("_")[0])
