"""Makes the facts of a run of lines that the fast path set aside."""

from collections.abc import Collection, Iterable

from msgspec.structs import replace

from profiler.model.facts.groups import SimilarMisfit
from profiler.model.facts.loop import Fact, Stage
from profiler.model.facts.scale_down import DeferredLines
from profiler.model.facts.scaling import GroupSkipped, PodsChecked
from profiler.model.figures import Evidence
from profiler.parsing.messages import POD_CHECK_PATTERN, parse_message
from profiler.parsing.messages.scale_up import shared_name
from profiler.parsing.patterns import regex

_IS_POD_CHECK = regex(rf"I[^\]\n]++\] (?:{POD_CHECK_PATTERN})")
_HEADER = r"I.{13}(\.\d++)[^\]]++\] "
# This captures the fraction of a second and the message, of a plain line that was set aside.
IN_A_RUN = regex(rf"{_HEADER}(.*+)\n?")
# This also captures the words before the name of the pod, that name, and the words after it. The
# next line often says that the pod stands for its replicas, and only the name in it matters.
_AROUND_THE_POD = regex(
    rf'{_HEADER}((Pod |.*? pod="|)((?<=Pod )[^ ]++|[^ "\n]*+)(.*+))\n?'
    r"(?:I[^\]]++\] \d++ other pods similar to ([^ ]++).*+\n)?"
)


def fact_of_run(at: Evidence, lines: str, stage: Stage | None) -> Fact:
    """Returns one fact for the run of lines after `at`. Only checks of pods are parsed now."""
    if not _IS_POD_CHECK.match(lines):
        return DeferredLines(at, lines, stage=stage)
    return PodsChecked(at, _pod_checks(at, lines), stage=Stage.SCALE_UP)


def _pod_checks(before: Evidence, lines: str) -> list[Fact]:
    """Returns the facts of a run of checks. Lines that differ only in their pod are parsed once."""
    facts, second, file, sampled = list[Fact](), before.time // 1, before.file, []
    parsed: dict[str, Fact] = {}
    number = before.line or 0
    for fraction, text, opening, pod, rest, with_replicas in _AROUND_THE_POD.findall(lines):
        number += 1
        like = parsed.get(words := opening + rest.replace(f"can't schedule pod {pod}:", "", 1))
        if like is None:
            facts += (own := facts_of_lines(before, [(number, (fraction, text))]))
            if own and own[0].at.text == text and pod in _pods_of(own[0]):
                parsed[words] = own[0]
        elif type(like) is SimilarMisfit:
            sampled.append(pod)
        else:
            at = Evidence("log", second + float(fraction), text, file, number)
            facts.append(replace(like, at=at, pod=shared_name(pod)))
        if with_replicas:
            sampled.append(with_replicas)
            number += 1
    if sampled:
        last = facts[-1].at if facts else before
        facts.append(SimilarMisfit(last, tuple(sampled), stage=Stage.SCALE_UP))
    return facts


def _pods_of(check: Fact) -> Collection[str | None]:
    if type(check) is GroupSkipped:
        return [check.pod]
    return check.pods if type(check) is SimilarMisfit else ()


def facts_of_lines(before: Evidence, lines: Iterable[tuple[int, tuple[str, str]]]) -> list[Fact]:
    """Returns the facts of lines in the same second as `before`, by their number and IN_A_RUN."""
    facts, second, file = [], before.time // 1, before.file
    for number, (fraction, text) in lines:
        message, _, matched = parse_message(text.rstrip())
        at = Evidence("log", second + float(fraction), message, file, number)
        if matched and (fact := matched.fact(at)):
            facts.append(fact)
    return facts
