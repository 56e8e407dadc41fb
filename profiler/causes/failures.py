"""Finds the errors of a period that matter, and says what each of them stopped."""

import re
from collections.abc import Iterable

from msgspec.structs import replace

from profiler.causes.cause import Problem
from profiler.causes.providers import provider_of
from profiler.cluster.model import REPEATS
from profiler.loop.period import Period
from profiler.model.facts import scaling
from profiler.model.facts.api import Failed, FaultKind, Step
from profiler.model.facts.loop import Stage
from profiler.parsing.errors import advice_for_any_error, has_known_fix, is_cut_off
from profiler.text import Text

_AT_ONCE = 0.1  # An error follows within this time from the one that it is a result of.
_SAME_ERROR = 20  # Errors are compared by this many characters, because names and ids follow.
_GOES_ON_WITHOUT_TEMPLATE = (1, 36)  # From this release, one bad template ends no iteration.
_EFFECTS: dict[Step, str] = {
    "fatal": "The autoscaler [[exits|exited]] at start",
    "scale-up": "Scale-ups [[fail|failed]]",
    "scale-down": "Scale-downs [[fail|failed]]",
    "cleanup": "Instances that have no Node [[are|were]] not deleted",
    "cloud": "Pods [[get|got]] no node",
    "delete": "Scale-downs [[fail|failed]]",
}
_REFUSED_ON_LOOPBACK = re.compile(
    r"\b(https?)://(?!localhost:8080/)((?:127\.0\.0\.1|localhost|\[::1\]):\d+)/\S* "
    r"dial tcp \S+ .*connection refused"
)
_ABOUT_THE_TAP = (
    "To remove the tap, run `ca-profiler inject` again without `--tap`. To see why it stopped, run "
    "`kubectl -n <namespace> describe pod <autoscaler-pod>`."
)


def effect_of(failure: Failed) -> Text:
    """Returns a clause that says what the error stopped."""
    return Text(_EFFECTS.get(failure.step, "Iterations [[end|ended]] early"))


def failures(period: Period, *kinds: FaultKind) -> list[Failed]:
    """Returns the period's errors of these kinds."""
    return [failure for failure in period.facts.of(Failed) if failure.fault.kind in kinds]


def failures_in(period: Period, step: Step) -> list[Failed]:
    """Returns the errors that the autoscaler met in this step."""
    return [failure for failure in period.facts.of(Failed) if failure.step == step]


def _known_error_before(period: Period, failure: Failed) -> Failed | None:
    """Returns an error with a known fix just before one that has none, or is cut off."""
    if advice_for_any_error(failure.error, "") and not is_cut_off(failure.error):
        return None
    just_before = (
        e for e in period.facts.of(Failed) if 0 <= failure.at.time - e.at.time < _AT_ONCE
    )
    return next(
        (e for e in just_before if has_known_fix(e.error) and not is_cut_off(e.error)), None
    )


def fatal_error(period: Period) -> Failed | None:
    """Returns the panic or the fatal line with which the period's process ended."""
    ending = period.process.ending
    return ending if period.close == "exit" and isinstance(ending, Failed) else None


def with_earlier_error(problem: Problem, period: Period, failure: Failed) -> Problem:
    """Adds the error that probably led to a failure, and gives its fix."""
    if not (earlier := _known_error_before(period, failure)):
        return problem
    said = Text(" The probable reason is the error before it: {why:quoted}.", why=earlier.error)
    advice = advice_for_any_error(earlier.error, provider_of(period.process, (), earlier.error))
    evidence = (earlier.at, *problem.evidence)
    return replace(problem, summary=problem.summary + said, evidence=evidence, advice=advice)


def ended(period: Period, failure: Failed) -> bool:
    """Returns whether the error ended the iteration or failed its scaling.

    Some errors end the iteration only in some versions, so this checks that no later line follows.
    """
    if not failure.ends or failure.step in ("scale-up", "scale-down", "delete"):
        return failure.ends
    of_one_template = failure.step == "template" and failure.group
    if of_one_template and (period.process.release or ()) >= _GOES_ON_WITHOUT_TEMPLATE:
        return False
    last = period.reached.last_line
    return last is None or period.reached.stage < Stage.FILTER or last.at.time < failure.at.time


def groups_of(period: Period, failure: Failed) -> list[str | None]:
    """Returns the group that the error names, and the group whose scale-up it failed."""
    resized = period.facts.last(scaling.Resized) if failure.step == "scale-up" else None
    return [failure.group, resized.group if resized else None]


def decisive(period: Period, *kinds: FaultKind) -> Failed | None:
    """Returns an error of these kinds that ended the process, the iteration or its scaling."""
    if not (errors := failures(period, *kinds)):
        return None
    fatal = fatal_error(period)
    return fatal if fatal in errors else first_that_ended(period, errors)


def first_that_ended(period: Period, errors: Iterable[Failed]) -> Failed | None:
    """Returns the error that ended the iteration. The loop's line is preferred to a provider's."""
    found = (each for each in errors if ended(period, each))
    return min(found, key=lambda each: each.stage is None, default=None)


def recurring_error(period: Period) -> Failed | None:
    """Returns an unknown error that repeats while the loop logs nothing else, below --v=4."""
    if period.reached.start_observed or period.close == "over":
        return None
    after = line.at.time if (line := period.reached.last_line) else 0.0
    errors = [each for each in failures_in(period, "unknown") if each.at.time > after]
    same = [each for each in errors if each.error[:_SAME_ERROR] == errors[-1].error[:_SAME_ERROR]]
    # The loop repeats an error at most once a second, and the loop's own lines must be overdue.
    if len(same) < REPEATS or same[-1].at.time - same[0].at.time < len(same) - 1:
        return None
    return same[-1] if same[-1].at.time - after > 2 * period.process.scan_seconds else None


def with_dead_proxy(problem: Problem, period: Period, error: Failed) -> Problem:
    """Blames a proxy in the autoscaler's pod, if the error shows that the proxy is down.

    The tap answers 502 when it cannot reach the API server. So a connection that is refused at the
    tap's address never left the pod.
    """
    if not (refused := _REFUSED_ON_LOOPBACK.search(error.error)):
        return problem
    # TLS on loopback may be the node's own API server. But a lease is renewed through any tap.
    plain, address = refused[1] == "http", refused[2]
    if period.process.visible.tapped_calls and (plain or error.step == "lease"):
        remark = " That is the address of the profiler's tap, a proxy that [[is|was]] down."
        advice = f"Restart or remove the tap. The API server is not at fault. {_ABOUT_THE_TAP}"
    elif plain:
        remark = " Nothing [[listens|listened]] at {address}, which is an address in its own pod."
        advice = (
            "Restart the proxy at that address, or stop using it. The autoscaler's `--kubernetes` "
            "flag or its kubeconfig sends all calls there. The proxy may be the profiler's tap. "
            f"{_ABOUT_THE_TAP}"
        )
    else:
        return problem
    summary = problem.summary + Text(remark, address=address)
    return replace(problem, summary=summary, advice=advice)
