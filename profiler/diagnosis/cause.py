"""A cause is one value: its rule, its words and its policy. The engine names none."""

from collections.abc import Callable, Iterable, Mapping
from enum import IntEnum
from typing import NamedTuple

from msgspec import Struct

from profiler.diagnosis import recovery
from profiler.diagnosis.memory import Memory
from profiler.diagnosis.words import in_tense
from profiler.model.facts.loop import Fact
from profiler.model.figures import Evidence
from profiler.model.report import AUTOSCALER, Confidence, Subject, SubjectKind
from profiler.timeline.period import Period
from profiler.timeline.process import ProcessView

MOST_SUBJECTS = 10  # of each kind in one finding: enough to recognise it by


class Tier(IntEnum):
    """How grave a cause is, the gravest first."""

    NOT_RUNNING = 1
    ENDS_EARLY = 2
    NO_NODE = 3
    SLOW = 4
    KEEPS_FAILING = 5
    NORMAL = 6
    UNKNOWN = 7

    @property
    def is_problem(self) -> bool:
        return self < Tier.NORMAL


class Problem(Struct, frozen=True):
    """What a rule finds in one period, about one subject. Normal work is told in the same form."""

    confidence: Confidence
    summary: str  # each verb that depends on the time is written [[present|past]]
    evidence: tuple[Evidence, ...]
    affected: tuple[Subject, ...] = ()
    subject: Subject = AUTOSCALER  # the thing to fix
    advice: str | None = None  # where the cause's own does not fit
    blanks: Mapping[str, str] = {}  # values for the <blanks> in the advice, beyond the subjects
    harmless: bool = False  # the loop's decisions and writes do not depend on what failed
    by_absence: bool = False  # it rests on lines that are not there, which may have been left out
    secondary: bool = False  # it happened beside the iteration, and is not that one's cause
    span: tuple[float, float] | None = None  # where that is not the period's
    over: bool = False  # it had ended by the end of the period
    weight: float = 0.0  # the heaviest of a finding's problems speaks for it
    trace_id: str | None = None  # of a trace that shows it better than the iteration's
    recovered: recovery.Test | None = None  # where the cause's own test does not fit

    @property
    def subjects(self) -> tuple[Subject, ...]:
        """All that it names, the thing to fix first."""
        named = (self.subject,) if self.subject.name and self.subject != AUTOSCALER else ()
        return tuple(dict.fromkeys(named + self.affected)) if named else self.affected


Rule = Callable[[Period, Memory], Iterable[Problem]]
# Whether a later period withdraws a finding that was seen so many times.
Disproof = Callable[[Period, int], bool]
# Advice that takes work, which is done only when someone reads it. It is given the usual advice.
Advise = Callable[[str, ProcessView, Memory], str]

_RECOVERY: dict[Tier, recovery.Test] = {
    Tier.NOT_RUNNING: recovery.loop_ran_or_process_changed,
    Tier.ENDS_EARLY: recovery.iteration_came_through,
    Tier.NO_NODE: recovery.pods_were_weighed,
    Tier.SLOW: recovery.iteration_was_timed,
    Tier.KEEPS_FAILING: recovery.iteration_completed,
    Tier.NORMAL: recovery.loop_moved_on,
    Tier.UNKNOWN: recovery.loop_moved_on,
}


class Cause(NamedTuple):
    """One reason for what the loop does. The report, the alerts and the runbook all read it."""

    id: str
    tier: Tier
    title_in_any_tense: str
    meaning: str
    advice: str  # ends in a next step; <group>, <pod> and the like are filled in from the finding
    rule: Rule
    recovered: recovery.Test  # asked of each period in which the rule no longer finds a subject
    explains: frozenset[str]  # the causes that can be its symptoms
    advice_on_aks: str | None  # where a flag cannot be set
    advise: Advise | None
    disproved_by: Disproof | None
    is_action: bool  # the loop did this, so it is listed beside any problem and outranks tier 5
    changes_size: bool  # of the cluster, so the iteration was not idle
    last_resort: bool  # it counts only where no other problem quotes its error
    may_come_first: bool  # as a symptom it can begin before its cause shows
    often_meant: bool  # so it leads only when nothing else is wrong, and raises no alert
    usual_seconds: float  # for so long it is a part of normal running
    ends_for_good: bool = False  # so once it is over, it yields to an open problem of its tier

    @property
    def title(self) -> str:
        return in_tense(self.title_in_any_tense, past=False)


class Match(NamedTuple):
    """A problem, with the cause whose rule found it."""

    cause: Cause
    problem: Problem


def cause(
    identifier: str,
    tier: Tier,
    title: str,
    *,
    meaning: str,
    advice: str,
    recovered: recovery.Test | None = None,
    explains: Iterable[str] = (),
    advice_on_aks: str | None = None,
    advise: Advise | None = None,
    disproved_by: Disproof | None = None,
    is_action: bool = False,
    changes_size: bool = False,
    last_resort: bool = False,
    may_come_first: bool = False,
    often_meant: bool = False,
    usual_seconds: float = 0.0,
    ends_for_good: bool = False,
) -> Callable[[Rule], Cause]:
    """Turns the rule that it decorates into a cause."""
    return lambda rule: Cause(
        identifier,
        tier,
        title,
        meaning,
        advice,
        rule,
        recovered or _RECOVERY[tier],
        frozenset(explains),
        advice_on_aks,
        advise,
        disproved_by,
        is_action,
        changes_size,
        last_resort,
        may_come_first,
        often_meant,
        usual_seconds,
        ends_for_good,
    )


def cite(*items: Fact | Evidence | None) -> tuple[Evidence, ...]:
    return tuple(dict.fromkeys(i.at if isinstance(i, Fact) else i for i in items if i is not None))


def subjects(kind: SubjectKind, names: Iterable[str | None]) -> tuple[Subject, ...]:
    return tuple(Subject(kind, name) for name in dict.fromkeys(names) if name)[:MOST_SUBJECTS]


def first_named(kind: SubjectKind, *names: str | None) -> Subject:
    """With no name, the thing to fix is the autoscaler as a whole."""
    return next((Subject(kind, name) for name in names if name), AUTOSCALER)


AKS_SUPPORT = "AKS runs this autoscaler, so its flags and its role cannot be changed."
AKS_REQUEST = f"{AKS_SUPPORT} Open a support request with these lines and `az aks show`."
AKS_PROFILE = "az aks update -g <resource-group> -n <cluster> --cluster-autoscaler-profile"
