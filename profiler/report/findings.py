"""Keeps a finding as data while it lasts, and puts it into words when it is shown."""

from bisect import bisect_left, bisect_right, insort
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Self

from msgspec.structs import replace

from profiler.causes import CAUSES
from profiler.causes.cause import MOST_SUBJECTS, Cause, Match, Problem, Tier
from profiler.causes.managed import advice_on, pool_of
from profiler.causes.providers import provider_of
from profiler.loop.process import DEFAULT_SCAN_SECONDS, ProcessView
from profiler.model.episodes import NEW_AFTER_SECONDS, Episode, merged
from profiler.model.errors import BadInput
from profiler.model.figures import TRUST, Evidence
from profiler.model.placement import deployment_of
from profiler.model.report import MAX_OCCURRENCES, Finding, IterationRow, Subject
from profiler.parsing.errors import advice_for_error
from profiler.text import Text, fill_blanks, in_tense, render

_LONGEST_EVIDENCE = 1000  # A screen or a span holds so many characters.
_BRIEF_PAUSE = 3  # A pause of up to so many scan intervals is not shown.
MOST_FINDINGS = 500  # So many recent findings are kept, and as many past ones.

FindingKey = tuple[str, Subject, bool]  # This is the cause, the subject and whether it is harmless.


class FindingEpisode(Episode, frozen=True, kw_only=True):
    """One cause and its subject over time. It can stop and come back, in several occurrences."""

    cause: Cause
    problem: Problem  # This is the sighting that describes it best.
    since: float  # The latest occurrence began then.
    subjects: tuple[Subject, ...] = ()
    weight: float = 0.0
    trace_id: str | None = None
    in_a_trace: bool = True  # A trace that was given out shows its latest sighting.
    process: ProcessView = ProcessView()  # This is the process of its latest sighting.
    iterations: int = 0
    times: int = 1  # It was seen in so many periods.
    in_a_row: int = 1  # So many of those belong to the latest occurrence.
    earlier: tuple[Episode, ...] = ()  # These are the last few occurrences before the latest.
    earlier_seconds: float = 0.0  # This is the length of all earlier occurrences.
    stored: Finding | None = None  # If it comes from a store, this has its words.
    row_starts: Sequence[float] = ()  # Iterations with its cause began then, if that is known.

    @property
    def key(self) -> FindingKey:
        return self.cause.id, self.problem.subject, self.problem.harmless

    @property
    def is_serious(self) -> bool:
        return self.cause.tier < Tier.NORMAL and not self.problem.harmless

    @property
    def sleep(self) -> float:
        """The time until the next iteration, for which its effect outlasts each occurrence."""
        return self.process.scan_seconds

    @property
    def seconds(self) -> float:
        """For how long it had an effect, over all its occurrences."""
        return self.earlier_seconds + self.end - self.since + self.sleep

    @property
    def occurrences(self) -> tuple[Episode, ...]:
        return (*self.earlier, self._latest)

    @property
    def _latest(self) -> Episode:
        return Episode(start=self.since, end=self.end, ongoing=self.ongoing)

    def can_resume_at(self, time: float) -> bool:
        """Returns false for a problem after a long pause. Normal work stays one finding."""
        pause = time - self.end
        return (
            pause <= NEW_AFTER_SECONDS or not self.cause.tier.is_problem or pause <= 2 * self.sleep
        )

    def joined(self, later: Self) -> Self:
        both = super().joined(later)
        best = self if self._worth(both) > later._worth(both) else later
        problem, counted_twice = best.problem, 0
        if best is self and self.cause.tier is Tier.SLOW and callable(later.problem.advice):
            problem = replace(problem, advice=later.problem.advice, figures=later.problem.figures)
        if self.row_starts:  # Two inputs can overlap, as each start of `run` reads the log again.
            counted_twice = self.rows_between(later.start, min(self.end, later.end))
            counted_twice = min(counted_twice, self.iterations, later.iterations)
        subjects = _with_subjects(self.subjects, later.subjects)
        both = replace(
            both,
            problem=problem,
            weight=best.weight,
            trace_id=best.trace_id if best is self else later.trace_id or self.trace_id,
            stored=best.stored,
            subjects=subjects,
            in_a_trace=later.in_a_trace,
            process=later.process,
            iterations=self.iterations + later.iterations - counted_twice,
            times=self.times + later.times,
            in_a_row=self.in_a_row + later.in_a_row,
        )
        if self.ongoing and not later.earlier:
            return both
        latest = (self._latest, *later.occurrences)
        is_apart = not later.earlier and self.end < later.since
        return both._with_occurrences(latest if is_apart else merged(latest), later.in_a_row)

    def until(self, time: float) -> Self:
        """Returns it as it was at an earlier time."""
        *earlier, last = [each for each in self.occurrences if each.start <= time] or [self]
        # It is taken to hold until the next iteration, which may show it again.
        ongoing = self.ongoing if time >= self.end else time < last.end + self.sleep
        end = min(last.end, time)
        return replace(self, since=last.start, end=end, ongoing=ongoing, earlier=tuple(earlier))

    def rows_between(self, start: float, end: float) -> int:
        """Counts the iterations with its cause that began in that time."""
        return max(0, bisect_right(self.row_starts, end) - bisect_left(self.row_starts, start))

    def _with_occurrences(self, latest: tuple[Episode, ...], in_a_row: int) -> Self:
        """Returns it with these separate occurrences in the place of its latest one."""
        ended, sleep = latest[:-1], self.sleep
        return replace(
            self,
            since=latest[-1].start,
            in_a_row=in_a_row,
            earlier=(self.earlier + ended)[1 - MAX_OCCURRENCES :],
            earlier_seconds=self.earlier_seconds + sum([each.length + sleep for each in ended]),
        )

    def _worth(self, whole: Episode) -> tuple[bool, int, bool, float]:
        """Ranks sightings by confidence, then by whether they name what is affected, then weight.

        Stored words come last if they are in the wrong tense for the whole episode.
        """
        in_right_tense = self.stored is None or self.ongoing == whole.ongoing
        problem = self.problem
        return in_right_tense, TRUST.index(problem.confidence), bool(problem.affected), self.weight


def _with_subjects(old: tuple[Subject, ...], new: tuple[Subject, ...]) -> tuple[Subject, ...]:
    """Adds the new subjects, up to a few of each kind."""
    if not new or new == old:
        return old
    taken = Counter[str]()
    kept = []
    for subject in dict.fromkeys(old + new):
        taken[subject.kind] += 1
        if taken[subject.kind] <= MOST_SUBJECTS:
            kept.append(subject)
    return tuple(kept)


def stored_cause(identifier: str) -> Cause:
    if identifier not in CAUSES:
        raise BadInput(f"the store has the cause {identifier!r}, which is new; upgrade ca-profiler")
    return CAUSES[identifier]


def restored(finding: Finding) -> FindingEpisode:
    """Returns the episode of a finding that a store holds."""
    problem = Problem(
        finding.confidence,
        Text("{words}", words=finding.summary),
        finding.evidence,
        subject=finding.subject,
        advice=finding.advice,
        harmless=finding.harmless,
    )
    earlier = finding.occurrences[:-1]
    return FindingEpisode(
        start=finding.start,
        end=finding.end,
        ongoing=finding.ongoing,
        cause=stored_cause(finding.cause),
        problem=problem,
        since=finding.occurrences[-1].start if earlier else finding.start,
        earlier=earlier,
        earlier_seconds=sum(each.length + DEFAULT_SCAN_SECONDS for each in earlier),
        subjects=finding.subjects,
        trace_id=finding.trace_id,
        iterations=finding.iteration_count,
        times=max(finding.iteration_count, 1),
        stored=finding,
    )


def with_row_starts(
    findings: Iterable[FindingEpisode], rows: Iterable[IterationRow]
) -> list[FindingEpisode]:
    """Tells each finding when the iterations with its cause began, so that it can count them."""
    starts = defaultdict[str, list[float]](list)
    for row in rows:
        for cause in row.causes:
            insort(starts[cause], row.start)
    return [replace(each, row_starts=starts[each.cause.id]) for each in findings]


def finding_of(episode: FindingEpisode) -> Finding:
    """Puts an episode into words, in the past tense if it is over."""
    cause, problem, past = episode.cause, episode.problem, not episode.ongoing
    if stored := episode.stored:
        # If it was open when its input ended, nothing shows for how long it went on.
        summary = f"When last seen: {stored.summary}" if stored.ongoing and past else stored.summary
        advice = stored.advice
    else:
        summary = render(problem.summary, past=past)
        summary += f" {problem.figures()}" if problem.figures else ""
        if cause.changes_size and episode.times > 1:
            summary += (
                f" This happened in {episode.times:,} iterations, and the figures are from the "
                "latest."
            )
        advice = advice_of(Match(cause, problem), episode.process)
    return Finding(
        cause=cause.id,
        title=in_tense(problem.title or cause.title_in_any_tense, past=past),
        tier=int(cause.tier),
        confidence=problem.confidence,
        harmless=problem.harmless,
        summary=summary,
        advice=advice,
        subjects=tuple(dict.fromkeys(problem.subjects + episode.subjects)),
        start=episode.start,
        end=episode.end,
        iteration_count=episode.iterations,
        evidence=fit_to_show(problem.evidence),
        ongoing=episode.ongoing,
        trace_id=episode.trace_id,
        subject=problem.subject,
        occurrences=_separate_occurrences(episode) if episode.is_serious else (),
    )


def _separate_occurrences(episode: FindingEpisode) -> tuple[Episode, ...]:
    """Returns the occurrences with their brief pauses left out, or nothing if that leaves one."""
    if not episode.earlier:
        return ()
    pause, separate = _BRIEF_PAUSE * episode.sleep, list[Episode]()
    for each in sorted(episode.occurrences, key=attrgetter("start")):
        is_brief = separate and each.start - separate[-1].end <= pause
        separate.append(separate.pop().joined(each) if is_brief else each)
    return tuple(separate[-MAX_OCCURRENCES:]) if len(separate) > 1 else ()


def latest_occurrence(episode: FindingEpisode) -> Finding:
    """Returns the finding as if it had begun when it last came back."""
    return finding_of(replace(episode, start=episode.since, earlier=()))


def advice_of(match: Match, process: ProcessView) -> str:
    """Returns the advice with its blanks filled in. Names are quoted for the shell."""
    cause, problem = match
    advice = _most_specific_advice(cause, problem, process)
    target = process.target
    values = {"namespace": target.namespace or "kube-system", "autoscaler-pod": target.pod}
    values["deployment"] = deployment_of(target.pod)
    for subject in reversed(problem.subjects):
        values["group" if subject.kind == "node-group" else subject.kind] = subject.name
    values["pool"] = pool_of(values.get("group", ""))
    if "/" in values.get("pod", ""):
        values["pod-namespace"], values["pod"] = values["pod"].split("/", 1)
    return fill_blanks(advice, {**values, **problem.blanks})


def _most_specific_advice(cause: Cause, problem: Problem, process: ProcessView) -> str:
    """Returns the problem's own advice, else the fix for the error it quotes, else the cause's.

    A summary quotes an error as a value named `error`.
    """
    managed = advice_on(process.managed, cause.id)
    if callable(problem.advice):
        return problem.advice() or managed or cause.advice
    error = problem.summary.find("error")
    if isinstance(error, str) and (fix := advice_for_error(error, provider_of(process, (), error))):
        return fix if managed else problem.advice or fix
    # A problem's own advice may name flags, but that of any other state says where to look.
    first = managed if cause.tier.is_problem else ""
    return first or problem.advice or managed or cause.advice


def fit_to_show(evidence: tuple[Evidence, ...]) -> tuple[Evidence, ...]:
    """Returns the evidence in time order, cut to a length that a screen or a span can hold."""
    return tuple(
        replace(each, text=each.text[:_LONGEST_EVIDENCE])
        for each in sorted(evidence, key=lambda each: each.time)
    )
