"""Runs the rules on each period, and carries what they find on to the next period."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import islice
from operator import attrgetter

from msgspec import Struct, field
from msgspec.structs import replace

from profiler.causes import CAUSES
from profiler.causes.cause import Cause, Match, Problem, Tier
from profiler.causes.statements import STATEMENTS
from profiler.causes.triggers import Triggers, triggers_of
from profiler.cluster.model import Cluster, status_is_fresh
from profiler.cluster.nodes.add import MOST_PODS
from profiler.cluster.pending_pods import fits_while_filtering, left_without_nodes
from profiler.loop.bounds import ALWAYS_LOGGED_SECONDS
from profiler.loop.period import Period, looked_at_pods, ran_to_its_end
from profiler.loop.process import ENOUGH_COMPLETE_ITERATIONS
from profiler.model.episodes import Episode, EpisodeLog
from profiler.model.facts import scaling
from profiler.model.facts.loop import Fact, Took
from profiler.model.report import DiagnosedIteration
from profiler.report.changes import ProcessLog
from profiler.report.findings import MOST_FINDINGS, FindingEpisode
from profiler.report.records import MISSED_SCANS, is_gap
from profiler.report.unexplained import UnexplainedLog
from profiler.text import Text, render

_PROBLEM_CAUSES = sorted(
    (each for each in CAUSES.values() if each.tier.is_problem), key=attrgetter("usually_intended")
)
_ACTIONS = [each for each in CAUSES.values() if each.is_action]
_FALLBACKS = [each for each in CAUSES.values() if not (each.tier.is_problem or each.is_action)]
_STATEMENTS = frozenset(STATEMENTS)
_NAMING_PODS_OR_GROUPS = frozenset({scaling.Resized, scaling.GroupSkipped, scaling.PodFits})
# Rows with equal words or causes share one copy of them.
_same_words: Callable[[str], str] = lru_cache(maxsize=64)(str)
_same_causes: Callable[[tuple[str, ...]], tuple[str, ...]] = lru_cache(maxsize=64)(tuple)
_MOST_PROBLEMS = 100  # One cause gives at most so many problems in one period.
_ABSENT_IN_A_ROW = 3  # Lines must be missing from so many iterations to count as evidence.


class Diagnosis(Struct):
    """All that the periods so far have shown. Open periods are applied to a copy."""

    cluster: Cluster = field(default_factory=Cluster)
    findings: EpisodeLog[FindingEpisode] = field(default_factory=EpisodeLog)
    process_log: ProcessLog = field(default_factory=ProcessLog)
    unexplained: UnexplainedLog = field(default_factory=UnexplainedLog)
    last_action: Match | None = None  # This is None if the latest iteration had only problems.
    clear_since: float | None = None  # No problem has been open since this time.
    pending_pods: int | None = None  # So many were pending in the latest iteration.
    last_complete: float | None = None  # The last complete iteration ended at this time.
    last_iteration: Period | None = None
    last_period: Period | None = None
    stated: dict[type[Fact], Fact] = {}  # the latest of each statement
    triggers: Triggers | None = None  # These are the triggers of the latest period.
    gap: Episode | None = None  # This is the latest time in which the loop was not seen.
    watched_from: float | None = None  # A problem that began after this time was seen to begin.
    # Each cause has its latest summary, and the words that this was put into.
    summaries: dict[str, tuple[Text, str]] = field(default_factory=dict)

    def copy(self) -> "Diagnosis":
        findings, unexplained = self.findings.copy(), self.unexplained.copy()
        return replace(self, findings=findings, unexplained=unexplained)

    def apply(self, period: Period, cluster: Cluster) -> DiagnosedIteration | None:
        """Takes in a period. Returns its iteration with the verdict, if it has one to list."""
        still_open = [each.cause.id for each in self.findings.recent.values() if each.ongoing]
        self.triggers = triggers_of(period, cluster)
        rules, action_rules = _rules_for(self.triggers, frozenset(still_open))
        problems = serious = own = _run(rules, period, cluster)
        if problems:
            problems = [self._weigh_absence(each, period) for each in _without_duplicates(problems)]
            serious = [each for each in problems if not each.problem.harmless]
            own = [each for each in serious if not each.problem.secondary]
        actions = _actions(action_rules, period, cluster, own)
        listed = actions if not own or (actions and actions[0].cause.is_action) else []

        self.cluster, self.process_log = cluster, self.process_log.with_period(period)
        self.last_period = period
        if period.iteration:
            self._note_iteration(period)
        self._update_findings(problems + listed, period, cluster)
        self._update_clear_since(problems, period)
        self.unexplained.apply(period, cluster, problems + actions)
        if telling := _STATEMENTS.intersection(period.facts):
            self.stated = self.stated | {kind: period.facts.of(kind)[-1] for kind in telling}
        if not (period.iteration and (own or actions)):
            self.last_action = actions[0] if actions else self.last_action
            return None
        verdict = _verdict(own, actions)
        # The first few lines of an iteration do not replace what the last one did.
        if verdict.cause.tier is not Tier.UNKNOWN or _shows_enough(period):
            self.last_action = actions[0] if actions else None
            self.pending_pods = cluster.pending.total
        elif period.close == "over" and scaling.Pending in period.facts:
            self.last_action = None  # Pods have needed a node since, and no line shows the outcome.
        if complete := _is_complete(period, verdict.cause):
            self.last_complete = period.end
        if not period.trace_id:
            return None
        pods, groups = _pods_and_groups(period, cluster, verdict.problem)
        return DiagnosedIteration(
            period.iteration,
            verdict.cause.id,
            self._summary_of(verdict),
            idle=not any(each.cause.changes_size for each in actions),
            complete=complete,
            pending_pods=cluster.pending.total,
            pods=pods,
            node_groups=groups,
            evidence=verdict.problem.evidence,
            trace_id=period.trace_id,
            causes=_same_causes(tuple({e.cause.id: None for e in (verdict, *serious, *listed)})),
        )

    def is_steady(self, period: Period) -> bool:
        """Returns whether the period has shown every open finding, and the loop did not act."""
        ongoing = (each for each in self.findings.recent.values() if each.ongoing)
        return all(each.end == period.end and not each.cause.is_action for each in ongoing)

    def extend(self, iterations: int, last: Period, cluster: Cluster) -> None:
        """Takes in so many iterations that were like the latest one, without running the rules."""
        self.cluster, self.last_iteration = cluster, last
        for each in [each for each in self.findings.recent.values() if each.ongoing]:
            counts = {"iterations": iterations, "times": iterations, "in_a_row": iterations}
            self.findings.add(replace(each, start=each.end, end=last.end, earlier=(), **counts))

    def _summary_of(self, verdict: Match) -> str:
        cause, problem = verdict
        if (known := self.summaries.get(cause.id)) is None or known[0] != problem.summary:
            known = self.summaries[cause.id] = problem.summary, _same_words(render(problem.summary))
        return known[1]

    def _note_iteration(self, period: Period) -> None:
        """Notes a gap before the iteration, and from when the loop has been seen without one."""
        last, self.last_iteration = self.last_iteration, period
        if last and _is_gap_between(last, period):
            self.gap = Episode(start=last.end, end=period.start)
            self.clear_since = self.watched_from = None
        if self.watched_from is None:
            won = period.process.won
            if won and won.source == "log" and won.time >= (last.end if last else 0.0):
                self.watched_from = won.time  # The log has all that this leader has done.
            elif period.reached.start_observed and period.close == "over":
                self.watched_from = period.end

    def _weigh_absence(self, match: Match, period: Period) -> Match:
        """Lowers a problem that rests on missing lines to `possible`, unless the log is complete.

        People cut and filter logs without leaving a mark. So the log must have shown complete
        iterations, and the lines must be missing during a silence or several times in a row.
        """
        cause, problem = match
        if not problem.by_absence or _is_followed_live(period):
            return match
        if period.process.visible.whole_iterations >= ENOUGH_COMPLETE_ITERATIONS:
            known = self.findings.recent.get((cause.id, problem.subject, problem.harmless))
            in_a_row = known.in_a_row + 1 if known and known.ongoing else 1
            if (period.silences or in_a_row >= _ABSENT_IN_A_ROW) and not _lacks_its_timer(period):
                return match
        said = problem.summary
        summary = Text("{said} A filtered or incomplete log would look the same.", said=said)
        return Match(cause, replace(problem, confidence="possible", summary=summary))

    def _update_findings(self, matches: Sequence[Match], period: Period, cluster: Cluster) -> None:
        log, seen = self.findings, set()
        for match in matches:
            sighting = _sighting(match, period)
            known = self.gap and log.recent.get(sighting.key)
            if known and self.gap and known.ongoing and known.end < self.gap.end <= sighting.start:
                log.close(known.key)  # Nothing shows that it held during the gap.
            seen.add(key := log.add(sighting))
            if match.problem.over:
                log.close(key)
        for key, finding in list(log.recent.items()):
            cause = finding.cause
            if cause.disproved_by and cause.disproved_by(period, finding.times):
                del log.recent[key]
            elif key in seen:
                continue
            elif period.iteration and not finding.can_resume_at(period.start):
                log.retire(key)
            elif finding.ongoing and cause.has_recovered(period, cluster, finding.problem):
                log.close(key)
                if _is_replaced(finding.problem, matches):
                    del log.recent[key]
        while len(log.recent) > MOST_FINDINGS:
            del log.recent[next(iter(log.recent))]
        del log.past[:-MOST_FINDINGS]

    def _update_clear_since(self, problems: Sequence[Match], period: Period) -> None:
        for finding in self.findings.recent.values():
            if finding.ongoing and finding.is_serious:
                self.clear_since = None
                return
        self.clear_since = self.clear_since or period.start
        for _, problem in problems:
            if problem.over:
                ended = problem.span[1] if problem.span else period.start
                self.clear_since = max(self.clear_since, ended)


@lru_cache(maxsize=1024)
def _rules_for(
    triggers: Triggers | None, still_open: frozenset[str]
) -> tuple[list[Cause], list[Cause]]:
    """Returns the problems and the actions that are triggered or have an open finding."""

    def is_due(cause: Cause) -> bool:
        if triggers is None or cause.on is None:
            return True
        return cause.id in still_open or not triggers.isdisjoint(cause.on)

    return list(filter(is_due, _PROBLEM_CAUSES)), list(filter(is_due, _ACTIONS))


def _run(causes: Iterable[Cause], period: Period, cluster: Cluster) -> list[Match]:
    return [
        Match(cause, problem)
        for cause in causes
        for problem in islice(cause.rule(period, cluster), _MOST_PROBLEMS)
    ]


def _without_duplicates(matches: list[Match]) -> list[Match]:
    """Drops the problem of a general cause if a more exact cause quotes the same error."""
    if len(matches) <= 1:
        return matches
    exact = (each.problem for each in matches if not each.cause.last_resort)
    taken = {evidence.text for problem in exact for evidence in problem.evidence}
    return [
        each
        for each in matches
        if not (each.cause.last_resort and each.problem.evidence[-1].text in taken)
    ]


def _actions(
    rules: Iterable[Cause], period: Period, cluster: Cluster, problems: Sequence[Match]
) -> list[Match]:
    """Returns what the loop did. An iteration with a problem may have scaled all the same."""
    if not (period.iteration or status_is_fresh(period, cluster)) or period.stalled:
        return []
    actions = _run(rules, period, cluster)
    if not actions and all(each.cause.tier >= Tier.SLOW for each in problems):
        for cause in _FALLBACKS:
            if actions := _run([cause], period, cluster):
                break
    return actions


def _verdict(problems: Sequence[Match], actions: Sequence[Match]) -> Match:
    """Picks an iteration's cause. A background failure yields to what the loop did for pods."""
    if not problems:
        return actions[0]
    first = problems[0].cause
    is_minor = first.tier >= Tier.KEEPS_FAILING or first.usually_intended
    return actions[0] if is_minor and actions and actions[0].cause.is_action else problems[0]


def _sighting(match: Match, period: Period) -> FindingEpisode:
    """Returns what one period shows of a finding."""
    cause, problem = match
    start, end = problem.span or (period.start, period.end)
    died_early = period.close == "exit" and not period.iteration
    if died_early and cause.tier is Tier.NOT_RUNNING and not problem.span:
        # The period may begin with the Events of an earlier process, which ran well.
        own = [each.time for each in problem.evidence] + [period.process.started or end]
        start = max(start, min(own))
    own_trace = None if problem.secondary else period.trace_id
    return FindingEpisode(
        start=start,
        end=end,
        ongoing=True,
        cause=cause,
        problem=problem,
        since=start,
        subjects=problem.subjects,
        weight=problem.weight + (end - start if cause.tier is Tier.SLOW else 0.0),
        trace_id=problem.trace_id or own_trace,
        in_a_trace=bool(problem.trace_id or (own_trace and not period.stalled)),
        process=period.process,
        iterations=int(own_trace is not None),
    )


def _is_gap_between(earlier: Period, later: Period) -> bool:
    """Returns whether iterations were missed. With lines known to be missing, a few are enough."""
    unseen, scan_seconds = later.start - earlier.end, later.process.scan_seconds
    if earlier.reached.lines_missing or not later.reached.start_observed:
        return unseen > MISSED_SCANS * scan_seconds
    return is_gap(unseen, scan_seconds)


def _is_replaced(guess: Problem, matches: Sequence[Match]) -> bool:
    """Returns whether a problem was a vague guess, and newer problems name all of its pods."""
    if guess.subject.name or guess.confidence != "possible" or not guess.affected:
        return False
    named = {s for each in matches if each.cause.tier.is_problem for s in each.problem.affected}
    return named.issuperset(guess.affected)


def _is_followed_live(period: Period) -> bool:
    """Returns whether the profiler itself read the log, in which case every gap is marked."""
    has_other_signals = period.scrapes.latest is not None or period.process.configured is not None
    return has_other_signals and not period.reached.lines_missing


def _lacks_its_timer(period: Period) -> bool:
    """Returns whether the line is missing in which the autoscaler times any long iteration."""
    if period.iteration is None or period.stalled:
        return False
    timed = any(each.function == "main" for each in period.facts.of(Took))
    return period.iteration.duration.seconds >= ALWAYS_LOGGED_SECONDS and not timed


def _shows_enough(period: Period) -> bool:
    """Returns whether the iteration was seen from start to end, or left pods without nodes."""
    return (period.close == "over" and period.reached.start_observed) or left_without_nodes(period)


def _is_complete(period: Period, verdict: Cause) -> bool:
    """Returns whether the iteration ran to its end, and did not stall or end early."""
    if not period.reached.start_observed:
        return period.close == "over" and verdict.tier > Tier.ENDS_EARLY
    came_through = verdict.tier is not Tier.ENDS_EARLY and looked_at_pods(period) is not False
    return came_through and (period.close == "over" or ran_to_its_end(period))


def _pods_and_groups(
    period: Period, cluster: Cluster, problem: Problem
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Returns the pods and the node groups by which a search should find the iteration."""
    facts, named = period.facts, problem.subjects
    if not (named or cluster.pending.names) and _NAMING_PODS_OR_GROUPS.isdisjoint(facts):
        return (), ()
    groups = [subject.name for subject in named if subject.kind == "node-group"]
    groups += [fact.group for fact in facts.of(scaling.Resized)]
    groups += [fact.group for fact in facts.of(scaling.GroupSkipped) if fact.group]
    pods = [*cluster.pending.names, *(fit.pod for fit in fits_while_filtering(period))]
    pods += [each.name for each in named if each.kind == "pod"]
    return tuple(dict.fromkeys(pods))[:MOST_PODS], tuple(dict.fromkeys(groups))[:MOST_PODS]
