"""Keeps the warnings and errors that no cause accounts for, grouped by their shape."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from msgspec.structs import replace

from profiler.causes import UNKNOWN
from profiler.causes.cause import Match, Problem
from profiler.causes.providers import provider_of
from profiler.cluster.model import Cluster
from profiler.loop.period import Period
from profiler.loop.process import ProcessView
from profiler.model.episodes import NEW_AFTER_SECONDS, merged
from profiler.model.facts.api import Failed
from profiler.model.facts.loop import Fact, Warned
from profiler.model.report import LONGEST_UNEXPLAINED, Unexplained, shape_of
from profiler.parsing.errors import advice_for_any_error, advice_for_error
from profiler.report.findings import advice_of
from profiler.text import Text

MOST_SHAPES = 100
_MOST_ALIKE = 10  # Further shapes that open with the same words are counted with the latest.
_OPENING = 24  # So many characters are compared for that.
_SHORTEST_ROOT = 20  # Fewer characters could be in a cited line by chance.
# In each of these families, one error that is cited stands for all the others.
_FAMILIES = {
    "lease",
    "forbidden",
    "unreachable",
    "not-served",
    "server-throttled",
    "provider-throttled",
}


class UnexplainedLog:
    """Counts each warning or error by its shape, until a problem accounts for it."""

    def __init__(self) -> None:
        # Each is kept with the fact of its latest line. The one that was seen last comes last.
        self._kept: dict[str, tuple[Unexplained, Fact]] = {}

    def copy(self) -> "UnexplainedLog":
        log = UnexplainedLog()
        log._kept = self._kept.copy()
        return log

    def any_since(self, time: float) -> bool:
        """Returns whether one was logged since this time, or in the few minutes before it."""
        kept = self._kept
        return bool(kept) and time - kept[next(reversed(kept))][0].end < NEW_AFTER_SECONDS

    def with_advice(self, process: ProcessView, *, general: bool = False) -> Iterator[Unexplained]:
        """Yields what is kept, each with any known fix. `general` adds the advice for its class."""
        for each, _ in self._kept.values():
            advise = advice_for_any_error if general else advice_for_error
            known = advise(each.text, provider_of(process, (), each.text))
            problem = Problem("possible", Text(), (), advice=known)
            yield (
                replace(each, advice=advice_of(Match(UNKNOWN, problem), process)) if known else each
            )

    def apply(self, period: Period, cluster: Cluster, matches: Sequence[Match]) -> None:
        """Adds the period's lines, and drops the recent ones that its problems account for."""
        if not (self._kept or Warned in period.facts):
            return
        matches = [each for each in matches if each.cause is not UNKNOWN]
        if lines := period.facts.of(Warned):
            quoted = {evidence for each in matches for evidence in each.problem.evidence}
            lines = tuple(each for each in lines if each.at not in quoted)
        if not lines and not self.any_since(period.start):
            return
        cited = _Cited(period, cluster, matches)
        # An error can come before the problem does, as lease errors come before the exit.
        for shape, (each, fact) in list(self._kept.items()):
            if period.start - each.end < NEW_AFTER_SECONDS and cited.accounts_for(fact):
                del self._kept[shape]
        for line in lines:
            if not cited.accounts_for(line.fact):
                self._count(shape_of(line.at.text), line)

    def _count(self, shape: str, line: Warned) -> None:
        if shape not in self._kept:
            alike = [each for each in self._kept if each[:_OPENING] == shape[:_OPENING]]
            shape = alike[-1] if len(alike) >= _MOST_ALIKE else shape
        time, text = line.at.time, line.at.text[:LONGEST_UNEXPLAINED]
        seen = Unexplained(level=line.level, text=text, count=1, start=time, end=time)
        if known := self._kept.pop(shape, None):
            seen = replace(known[0], count=known[0].count + 1, end=time)
        self._kept[shape] = seen, line.fact
        if len(self._kept) > MOST_SHAPES:
            del self._kept[next(iter(self._kept))]


class _Cited:
    """What the problems of one period cite and name."""

    def __init__(self, period: Period, cluster: Cluster, matches: Sequence[Match]) -> None:
        lines = {e for each in matches for e in each.problem.evidence if e.source == "log"}
        self._text = "\n".join(shape_of(line.text) for line in lines)
        errors = (*period.facts.of(Failed), *(s.latest for s in cluster.api.informers.values()))
        self._families = {name for e in errors if e.at in lines for name in _families_of(e)}
        self._names = {subject.name for each in matches for subject in each.problem.subjects} - {""}

    def accounts_for(self, fact: Fact) -> bool:
        """Returns whether a problem cites the line's error, or names what a known line is about."""
        error = getattr(fact, "error", "")
        if _root_cause(error or fact.at.text) in self._text or _families_of(fact) & self._families:
            return True
        # A group can have several problems at once, so an error of a group has to be cited.
        group: str | None = None if error else getattr(fact, "group", None)
        node: str | None = getattr(fact, "node", None)
        return group in self._names or node in self._names


def _families_of(fact: Fact) -> set[str]:
    """Returns the families that an error belongs to, by its kind and by its step."""
    return _FAMILIES & {fact.fault.kind, fact.step} if isinstance(fact, Failed) else set()


@lru_cache(maxsize=1024)
def _root_cause(error: str) -> str:
    """Returns the shape of an error's last part. Go puts each wrapper in front, with a colon."""
    shape = shape_of(error)
    return shape[:-_SHORTEST_ROOT].rpartition(": ")[2] + shape[-_SHORTEST_ROOT:]


def merged_unexplained(unexplained: Iterable[Unexplained], now: float) -> tuple[Unexplained, ...]:
    """Returns one for each shape: the recent ones first, then errors, then the most frequent."""
    dated = (replace(e, ongoing=now - e.end < NEW_AFTER_SECONDS) for e in merged(unexplained))
    ranked = sorted(dated, key=lambda e: (not e.ongoing, e.level != "error", -e.count))
    return tuple(ranked[:MOST_SHAPES])
