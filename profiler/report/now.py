"""Works out what holds now, for a live cluster, a saved input and a store alike."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from profiler.causes import UNKNOWN
from profiler.causes.cause import Match, Problem, Tier
from profiler.causes.workloads.provisioners import ASK_KARPENTER
from profiler.cluster.model import Cluster
from profiler.cluster.objects import Objects
from profiler.cluster.workloads.provisioners import only_karpenter_runs
from profiler.loop.period import Silence
from profiler.loop.process import ProcessView
from profiler.model.changes import CLOCK_SLACK, Change
from profiler.model.episodes import NEW_AFTER_SECONDS, merged
from profiler.model.report import Finding, Now
from profiler.report.changes import by_moment, changes_of, described, settings_among
from profiler.report.diagnoser import Diagnosis
from profiler.report.excerpt import STARTING, has_more_than_pods, shown_by_events, shown_by_excerpt
from profiler.report.findings import FindingEpisode, FindingKey, advice_of, finding_of
from profiler.report.ranking import by_gravity, cause_behind, possible_roots, with_lasting_effects
from profiler.text import Text, duration, render

_AFTER_CHANGE_SECONDS = 60.0  # A start-up takes this long, and then a change shows its effect.
_CHECK_THAT_IT_RUNS = (
    "Check whether the autoscaler is running and still writes its log: `kubectl -n <namespace> get "
    "pods`. To test the profiler's access to it, run `ca-profiler doctor`."
)
_WATCH_IT_START = (
    "Wait for the autoscaler to become the leader and load the cluster's objects. That takes "
    "seconds, or minutes in a large cluster. To watch it, run `kubectl -n <namespace> logs -f "
    "<autoscaler-pod>`."
)
_NO_AUTOSCALER = (
    "No Cluster Autoscaler was found: there is no autoscaler pod, no status ConfigMap and no Event "
    "from one."
)
_TURN_IT_ON = (
    "Check whether autoscaling is turned on for this cluster, or whether something else adds its "
    "nodes. If the autoscaler has another name, give `--namespace` and `--selector`."
)


class Present(Struct, frozen=True, kw_only=True, dict=True):
    """How things stand at one moment. Its diagnosis includes the periods that are still open."""

    time: float
    diagnosis: Diagnosis
    process: ProcessView = ProcessView()
    objects: Objects = Objects()
    silence: Silence | None = None
    # This has the latest trace of each finding that no iteration shows, by its key and start.
    finding_traces: Mapping[tuple[FindingKey, float], str] = {}
    stored: Sequence[FindingEpisode] = ()  # These findings come from earlier runs.
    blind_since: float | None = None  # The last live signal was lost at this time.
    no_autoscaler: bool = False  # The cluster was searched, and has no sign of an autoscaler.

    @cached_property
    def cluster(self) -> Cluster:
        return self.diagnosis.cluster.as_of(self.time, self.objects)

    @cached_property
    def worded(self) -> dict[FindingKey, Finding]:
        """Returns each open problem in words."""
        return {each.key: finding_of(each) for each in open_problems(self)}


def now_of(present: Present) -> Now:
    """Returns the verdict with all the serious problems that are open, the gravest first."""
    serious = serious_problems(present)
    roots = possible_roots(serious)
    problems = tuple(
        replace(present.worded[each.key], symptom_of=cause_behind(each, roots)) for each in serious
    )
    return replace(verdict_of(present), problems=problems)


def verdict_of(present: Present) -> Now:
    """Returns the gravest open problem or, if there is none, what the loop last did."""
    for episode in serious_problems(present):
        if _is_current(episode, present.silence):
            first = finding_of(episode)
            verdict = first.cause, first.confidence, first.summary
            gap, watched_from = present.diagnosis.gap, present.diagnosis.watched_from
            since = gap.end if gap and episode.end <= gap.start else episode.since
            start_seen = watched_from is not None and since > watched_from
            return Now(present.time, *verdict, since, (), first.advice, start_seen)
    match, since = _without_a_problem(present)
    verdict = match.cause.id, match.problem.confidence, render(match.problem.summary)
    advice, title = advice_of(match, present.process), render(match.problem.title)
    return Now(present.time, *verdict, since, (), advice, title=title)


def serious_problems(present: Present) -> list[FindingEpisode]:
    """Returns the open problems that are not harmless, the gravest first."""
    return by_gravity([each for each in open_problems(present) if each.is_serious])


def open_problems(present: Present) -> list[FindingEpisode]:
    """Returns all open problems, including harmless ones."""
    findings = as_shown(present.diagnosis.findings.recent.values(), present)
    return [each for each in findings if each.ongoing and each.cause.tier.is_problem]


def as_shown(findings: Iterable[FindingEpisode], present: Present) -> list[FindingEpisode]:
    """Completes the findings with what the rest of the history shows.

    A finding names the change at which it began, lasts as long as its symptoms, links to its own
    trace if it has one, and is joined with what earlier runs stored of it.
    """
    findings, processes = list(findings), present.diagnosis.process_log.processes
    # Much later processes change nothing here, and a crash loop has hundreds of them.
    until = max((each.start for each in findings), default=0.0) + NEW_AFTER_SECONDS
    moments = by_moment(changes_of(each for each in processes if each.start < until))
    # What the first process finds when it takes the lead may have been there long before.
    starts = sorted(each.start for each in processes)[1:2]
    moments = [each for each in moments if starts and each[0].time >= starts[0]]
    shown = []
    for each in with_lasting_effects(_with_change_noted(each, moments) for each in findings):
        own_trace = not each.in_a_trace and present.finding_traces.get((each.key, each.start))
        shown.append(replace(each, trace_id=own_trace) if own_trace else each)
    return list(merged([*present.stored, *shown])) if present.stored else shown


def _with_change_noted(
    finding: FindingEpisode, moments: Sequence[Sequence[Change]]
) -> FindingEpisode:
    """Adds a sentence to a problem that began just after a restart or a change of settings."""
    earlier = [each for each in moments if each[0].time <= finding.start + CLOCK_SLACK]
    if not (earlier and finding.is_serious):
        return finding
    time, settings = earlier[-1][0].time, settings_among(earlier[-1])
    # The loop does not run during any restart, so that is not worth a remark.
    is_the_restart = finding.cause.tier is Tier.NOT_RUNNING and not settings
    if is_the_restart or finding.start - time > _AFTER_CHANGE_SECONDS + finding.sleep:
        return finding
    summary = Text(
        "{summary} The problem began right after a change: at {time:clock}, {changes:listed}.",
        summary=finding.problem.summary,
        time=time,
        changes=[described(each) for each in settings or earlier[-1]],
    )
    return replace(finding, problem=replace(finding.problem, summary=summary))


def _is_current(finding: FindingEpisode, silence: Silence | None) -> bool:
    """Returns false during a silence, unless the problem explains it or was seen during it."""
    if silence is None or finding.cause.tier is Tier.NOT_RUNNING:
        return True
    return finding.end > silence.start + finding.sleep


def _without_a_problem(present: Present) -> tuple[Match, float]:
    """Returns what the loop last did or why that is not known, and since when this has held."""
    diagnosis, silence, process = present.diagnosis, present.silence, present.process
    since = diagnosis.clear_since or present.time
    if karpenter := left_to_karpenter(present):
        return karpenter, since
    check = None if process.managed else _CHECK_THAT_IT_RUNS  # A platform shows no such pod.
    if present.no_autoscaler:
        return _unknown(_NO_AUTOSCALER, _TURN_IT_ON), since
    if told := shown_by_events(present.cluster):
        return told, since
    # A pause between a pod's Events says nothing about the loop.
    if silence and (diagnosis.last_iteration or has_more_than_pods(present.cluster)):
        summary = (
            f"There has been no sign of the loop for {duration(present.time - silence.start)}, and "
            "the input does not show whether the autoscaler is still running."
        )
        return _unknown(summary, check), silence.start
    if present.blind_since:
        summary = "The profiler has lost every signal, so nothing shows what the loop does now."
        return _unknown(summary, check), present.blind_since
    if starting := still_starting(present):
        return starting, process.started or since
    if shown := shown_by_excerpt(diagnosis, present.cluster) or diagnosis.last_action:
        return shown, since
    summary = "No iteration has yet shown what the loop does."
    if status := present.objects.status:
        summary += f" It last wrote its status {duration(present.time - status.written)} ago."
    return _unknown(summary), since


def left_to_karpenter(present: Present) -> Match | None:
    """Returns the answer for a cluster that has Karpenter in place of the autoscaler."""
    summary = "Karpenter owns nodes of this cluster, and nothing shows a Cluster Autoscaler."
    return _unknown(summary, ASK_KARPENTER) if only_karpenter_runs(present.cluster) else None


def still_starting(present: Present) -> Match | None:
    """Returns the answer for a process that has just started, or restarted and not yet looped."""
    process = present.process
    # At --v=0 the loop is silent, so a first process may be looping unseen after its first sleep.
    young = process.won and present.time - process.won.time <= process.scan_seconds
    if process.looped or not (process.number or young):
        return None
    again = " again" if process.number else ""
    summary = f"The autoscaler has started{again}, but has not run an iteration yet."
    return _unknown(summary, None if process.managed else _WATCH_IT_START, STARTING)


def _unknown(summary: str, advice: str | None = None, title: str = "") -> Match:
    text = Text("{words}", words=summary)
    return Match(UNKNOWN, Problem("possible", text, (), advice=advice, title=title))
