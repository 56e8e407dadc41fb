"""How long each group takes to give capacity. Field names are those of the JSON report."""

from msgspec import Struct

from profiler.model.timeline import AddBasis


class Percentiles(Struct, frozen=True):
    """Of a length of time, in seconds."""

    p50: float
    p95: float
    max: float


class NodeAddStats(Struct, frozen=True):
    """One node group's node adds, summed up."""

    node_group: str
    count: int
    failed: int  # or timed out
    seconds: Percentiles | None  # from the request until the node takes pods; None if none did
    stages: dict[str, Percentiles]  # of the completed adds or, with none, of the others
    basis: AddBasis | None = None  # of `seconds`: that of the least exact add
    slowest_stage: str | None = None  # the one that took the most time in all
    completed: int = 0
