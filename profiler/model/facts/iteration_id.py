"""The fact that the structured log adds to every line of the loop."""

from profiler.model.facts.loop import Fact


class IterationNamed(Fact, frozen=True):
    """The next line has this `iterationId`, and no line has had a later one."""

    process: str
    number: int
