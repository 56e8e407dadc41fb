"""What a structured record means beside those before it."""

from msgspec.structs import replace

from profiler.model.facts.iteration_id import IterationNamed
from profiler.model.facts.loop import Fact
from profiler.model.facts.scaling import Planned, Resized
from profiler.parsing.catalogue.twin import PlanStep, plan_of
from profiler.parsing.patterns import regex

_ID = regex(r"(.+)-(\d{1,18})")
_PAUSE = 0.5  # within less, nothing would take the next line for a later iteration's


class LoopContext:
    """Follows `iterationId`, and joins a plan, which names no group, to the resizes after it."""

    def __init__(self) -> None:
        self._id = ""
        self._latest: IterationNamed | None = None
        self._plan: list[PlanStep] = []

    def facts(self, fact: Fact, fields: dict[str, str]) -> list[Fact]:
        if type(fact) is Planned:
            self._plan = plan_of(fields)
        elif type(fact) is Resized:
            fact = self._with_size_before(fact)
        named, latest = fields.get("iterationId"), self._latest
        if latest and named == self._id:
            if fact.stage is None or fact.at.time - latest.at.time < _PAUSE:
                return [fact]
            self._latest = replace(latest, at=fact.at)
            return [self._latest, fact]
        if not named or not (parts := _ID.fullmatch(named)):
            return [fact]
        if latest and parts[1] == latest.process and int(parts[2]) < latest.number:
            return [
                replace(fact, stage=None)
            ]  # a drain keeps the id of the iteration that began it
        self._id, self._latest = named, IterationNamed(fact.at, parts[1], int(parts[2]))
        return [self._latest, fact]

    def _with_size_before(self, resized: Resized) -> Resized:
        step = next((each for each in self._plan if each.new_size == resized.size), None)
        if step is None:
            return resized
        self._plan.remove(step)
        return replace(resized, before=step.current_size)
