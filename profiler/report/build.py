"""Builds the report and the status from a snapshot of the history."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from profiler.causes import CAUSES, UNKNOWN, limiter
from profiler.causes.cause import Problem, Tier, cite
from profiler.model.changes import Process
from profiler.model.episodes import NEW_AFTER_SECONDS, Episode, EpisodeLog, merged
from profiler.model.figures import Evidence, Figure
from profiler.model.observations import Signal, SignalState
from profiler.model.report import (
    BEHIND_SECONDS,
    Autoscaler,
    Finding,
    Input,
    Listing,
    Now,
    Outage,
    Report,
    Status,
    Throttling,
    Unexplained,
    UnknownMessages,
)
from profiler.model.settings import Settings
from profiler.model.timeline import NodeAdd
from profiler.model.workloads import Wait, Workload
from profiler.report.asked import pod_answer, workload_answer
from profiler.report.changes import changes_of, merged_processes
from profiler.report.excerpt import shown_by_excerpt
from profiler.report.findings import FindingEpisode, finding_of, latest_occurrence, with_row_starts
from profiler.report.kept_nodes import kept_counts, kept_nodes, node_answer
from profiler.report.node_add_stats import node_add_stats
from profiler.report.node_groups.listing import groups_in_brief, node_groups_of
from profiler.report.now import (
    Present,
    as_shown,
    left_to_karpenter,
    now_of,
    open_problems,
    still_starting,
)
from profiler.report.ranking import by_importance
from profiler.report.records import PeriodRecord, Totals
from profiler.report.ruled_out import EvidenceReview
from profiler.report.unexplained import merged_unexplained
from profiler.report.waits import merged_waits, waits_until
from profiler.report.workloads import workloads_in_brief, workloads_of
from profiler.text import Text, clock, count, duration, listed, quoted

_OLDEST, _NEWEST = (1, 13), (1, 36)

Claim = TypeVar("Claim", Finding, Now, Workload)


class Past(Struct, frozen=True):
    """What earlier runs found."""

    problems: Sequence[FindingEpisode] = ()
    processes: Sequence[Process] = ()
    waits: Sequence[Wait] = ()
    outages: Sequence[Outage] = ()
    unexplained: Sequence[Unexplained] = ()


class Snapshot(Struct, frozen=True, kw_only=True):
    """The history at one moment. It never changes, so another thread can report on it."""

    present: Present
    settings: Settings
    records: tuple[PeriodRecord, ...]
    kept_from: float  # Records from before this time have been dropped.
    node_adds: tuple[NodeAdd, ...]
    replacements: tuple[NodeAdd, ...]  # The cloud launched these nodes unasked.
    waits: EpisodeLog[Wait]
    outages: tuple[Outage, ...]
    signals_seen: tuple[Signal, ...]
    signal_states: Mapping[Signal, SignalState]  # Only live sources have a state.
    latest: Evidence | None  # This is the last thing that any signal said.
    clock_stepped_back: float | None
    unknown_messages: UnknownMessages | None
    dropped_lines: int = 0  # Iterations had this many lines beyond what they can hold.

    def report(self, read: Input = Input(), past: Past = Past()) -> Report:
        totals, asked = Totals(self.records), self.settings
        stored = with_row_starts(past.problems, totals.rows) if past.problems else ()
        present = replace(self.present, stored=stored)
        findings = self._findings(present)
        review = EvidenceReview(
            present, totals, findings, asked, self.signals_seen, self.signal_states
        )
        node_adds = tuple(sorted(self.node_adds, key=_request_order))
        workloads = workloads_of(present) if asked.lists_others else ()
        kept = kept_nodes(present) if asked.lists_others else ()
        waits = waits_until(present.time, self.waits, workloads)
        processes = merged_processes([*past.processes, *present.diagnosis.process_log.processes])
        own = filter(self._is_kept, present.diagnosis.unexplained.with_advice(present.process))
        unexplained = merged_unexplained([*past.unexplained, *own], present.time)
        now = with_doubt(now_of(present), present, self.unknown_messages)
        workload = workload_answer(asked.workload, present, findings) if asked.workload else None
        stats = node_add_stats(node_adds)
        groups = (
            node_groups_of(present.cluster, now.problems, workloads, stats)
            if asked.lists_others
            else tuple(groups_in_brief(present.cluster))
        )
        return Report(
            now=now,
            autoscaler=_autoscaler(present),
            headline=findings[0],
            findings=findings,
            ruled_out=review.ruled_out(),
            blind_spots=review.blind_spots(),
            notes=(*_notes_on_lag(read), *_note_on_doubt(now, unexplained), *self._notes()),
            input=replace(read, dropped_lines=read.dropped_lines + self.dropped_lines),
            signals=self.signals_seen,
            time_spent=totals.spent,
            cloud_calls=totals.cloud_calls,
            cpu=totals.cpu,
            throttling=_throttling(present, totals),
            iterations=totals.rows,
            node_adds=node_adds + self.replacements,
            kept_nodes=kept,
            kept_counts=kept_counts(present, kept),
            node_groups=groups,
            node_add_stats=stats,
            changes=changes_of(processes),
            processes=processes,
            workloads=tuple(with_doubt(each, present, self.unknown_messages) for each in workloads),
            waits=merged_waits([*past.waits, *filter(self._is_kept, waits)]),
            outages=merged([*past.outages, *filter(self._is_kept, self.outages)]),
            unexplained=unexplained,
            pod=pod_answer(asked.pod, present, node_adds, findings) if asked.pod else None,
            workload=workload and with_doubt(workload, present, self.unknown_messages),
            node=node_answer(asked.node, present, kept) if asked.node else None,
        )

    def listing(self) -> Listing:
        present = self.present
        kept, groups = kept_nodes(present, worded=False), groups_in_brief(present.cluster)
        return Listing(workloads_in_brief(present), kept, tuple(groups))

    def status(self, listing: Listing | None = None) -> Status:
        """Returns the figures for the gauges. A caller can pass a listing that is still fresh."""
        present, listing = self.present, listing or self.listing()
        diagnosis, objects, process = present.diagnosis, present.objects, present.process
        throttled, suggested = diagnosis.cluster.api.throttled, None
        if throttled.iterations and present.time - throttled.iterations[-1].end < NEW_AFTER_SECONDS:
            suggested = limiter.throttling(process, throttled, throttled.delay).suggested
        absent = present.silence is not None and present.silence.kind == "absent"
        now = with_doubt(now_of(present), present, self.unknown_messages)
        # An add that was given up on keeps its outcome, but ends before the present.
        adds = (e for e in self.node_adds if e.outcome == "in-progress" and e.end >= present.time)
        is_up = {name: state.up for name, state in self.signal_states.items()}
        return Status(
            time=present.time,
            cause=now.cause,
            episodes=tuple(
                latest_occurrence(each)
                if each.earlier or each.start != each.since
                else present.worded[each.key]
                for each in open_problems(present)
            ),
            autoscaler=_autoscaler(present),
            leader=False if absent else process.leads,
            last_complete=diagnosis.last_complete,
            pending_pods=len(objects.unschedulable) if objects.watched else diagnosis.pending_pods,
            suggested=suggested,
            node_adds=tuple(adds),
            signals=dict.fromkeys(self.signals_seen, True) | is_up,
            now=now,
            workloads=tuple(
                with_doubt(each, present, self.unknown_messages) for each in listing.workloads
            ),
            kept_nodes=listing.kept_nodes,
            node_groups=listing.node_groups,
            kept_counts=kept_counts(present, listing.kept_nodes),
            changes=changes_of(diagnosis.process_log.processes),
        )

    def _is_kept(self, episode: Episode) -> bool:
        return episode.ongoing or episode.end >= self.kept_from

    def _findings(self, present: Present) -> tuple[Finding, ...]:
        """Returns the findings, the most important first. The first is never a harmless one."""
        ranked = by_importance(as_shown(filter(self._is_kept, present.diagnosis.findings), present))
        serious = [each for each in ranked if each.is_serious]
        shown = [
            each
            for place, each in enumerate(ranked)
            # The last iteration of any input is cut short, and that is not worth a finding.
            if not place or each.cause.tier is not Tier.UNKNOWN or each.times > 1
            if not (each.problem.harmless and any(_adjoins(each, other) for other in serious))
        ]
        if not shown or shown[0].problem.harmless:
            summary = Text(
                "The input shows no iteration of the autoscaler's loop, and does not show why."
            )
            reason = still_starting(present) or left_to_karpenter(present)
            problem = reason.problem if reason else Problem("possible", summary, ())
            time = self.latest.time if self.latest else present.time
            nothing_seen = FindingEpisode(
                start=time,
                end=time,
                ongoing=True,
                cause=UNKNOWN,
                problem=replace(problem, evidence=cite(self.latest)),
                since=time,
                process=present.process,
            )
            shown.insert(0, nothing_seen)
        excerpt = shown[0].cause is UNKNOWN and shown_by_excerpt(present.diagnosis, present.cluster)
        if excerpt and excerpt.cause is UNKNOWN:
            evidence = excerpt.problem.evidence or shown[0].problem.evidence
            problem = replace(excerpt.problem, evidence=evidence, subject=shown[0].problem.subject)
            shown[0] = replace(shown[0], problem=problem, subjects=problem.subjects)
        return tuple(with_doubt(finding_of(each), present, self.unknown_messages) for each in shown)

    def _notes(self) -> Iterator[str]:
        process = self.present.process
        if messages := self.unknown_messages:
            examples = listed([quoted(each) for each in messages.examples])
            yield (
                f"{messages.unknown} of the {messages.kinds} kinds of message that the loop logs "
                f"were not understood, such as {examples}. This version words its log "
                "differently, so a problem may have been missed."
            )
        if process.release and not _OLDEST <= process.release[:2] <= _NEWEST:
            yield (
                f"Version {process.version} is not one of the known versions, 1.13 to 1.36. Any "
                "log line that it words differently was not understood."
            )
        if process.managed:
            yield (
                f"This looks like {process.managed.upper()}, from the node pools' names and "
                "because no autoscaler pod was seen. So the advice assumes that you cannot set the "
                "autoscaler's flags."
            )
        if self.dropped_lines:
            yield (
                f"{count(self.dropped_lines, 'line')} were skipped in iterations that logged too "
                "much, so there is less detail about those iterations."
            )
        if self.clock_stepped_back:
            yield f"The log's clock stepped back, to {clock(self.clock_stepped_back)} UTC."


def with_doubt(claim: Claim, present: Present, unknown: UnknownMessages | None) -> Claim:
    """Lowers a proven normal verdict to `likely` if the log may have told of a problem.

    That is so if many messages were not understood, or a warning of that time is unexplained.
    What holds now is also in doubt until an iteration has been seen from start to end.
    """
    if claim.confidence != "proven" or CAUSES[claim.cause].tier is not Tier.NORMAL:
        return claim
    since = claim.start if isinstance(claim, Finding) else present.time
    diagnosis = present.diagnosis
    unfinished = isinstance(claim, Now) and not (diagnosis.last_complete and diagnosis.watched_from)
    in_doubt = unknown or unfinished or diagnosis.unexplained.any_since(since)
    return replace(claim, confidence="likely") if in_doubt else claim


def _notes_on_lag(read: Input) -> Iterator[str]:
    if read.lag_seconds > BEHIND_SECONDS:
        yield (
            f"The profiler is {duration(read.lag_seconds)} behind the log, so this report is out "
            "of date by that much. Raise the profiler's CPU limit."
        )
    if read.dropped_lines:
        yield (
            f"To keep up with the log, the profiler has dropped {count(read.dropped_lines, 'line')}"
            ". Answers about those times have less detail, and are less sure."
        )


def _note_on_doubt(now: Now, unexplained: Sequence[Unexplained]) -> Iterator[str]:
    """Says why a report that finds no problem is not sure of that."""
    if unexplained and unexplained[0].ongoing and CAUSES[now.cause].tier is Tier.NORMAL:
        level, text = unexplained[0].level, quoted(unexplained[0].text)
        yield f"Something may still be wrong, because no cause explains the {level} {text}."


def _adjoins(harmless: FindingEpisode, serious: FindingEpisode) -> bool:
    """Returns whether a harmless finding is the same fault as a serious one near it in time."""
    apart = max(harmless.start - serious.end, serious.start - harmless.end)
    return harmless.key[:2] == serious.key[:2] and apart <= NEW_AFTER_SECONDS


def _autoscaler(present: Present) -> Autoscaler:
    process, interval = present.process, present.process.scan_interval
    bucket, basis = limiter.setting_of(process, present.diagnosis.cluster.api.throttled)
    return Autoscaler(
        process.version,
        interval.seconds if interval else None,
        interval.basis if interval else None,
        bucket.qps if bucket else None,
        bucket.burst if bucket else None,
        basis,
    )


def _throttling(present: Present, totals: Totals) -> Throttling | None:
    """Returns the limiter's total delay, and what other settings would cost the present process."""
    if not totals.delays:
        return None
    process, throttled = present.process, present.diagnosis.cluster.api.throttled
    own = sum(each.split.throttle for each in totals.records if each.process == process.number)
    tried = limiter.throttling(process, throttled, Figure(own, totals.throttle_basis))
    return replace(tried, delay=Figure(sum(totals.delays), totals.throttle_basis))


def _request_order(add: NodeAdd) -> tuple[float, float]:
    return add.times.requested or 0.0, add.times.registered or math.inf
