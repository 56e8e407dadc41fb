"""How long each group takes to give capacity. Field names are those of the JSON report."""

from msgspec import Struct


class Percentiles(Struct, frozen=True):
    """Of a length of time, in seconds."""

    p50: float
    p95: float
    max: float


class NodeAddStats(Struct, frozen=True):
    """One node group's node adds, summed up."""

    node_group: str
    count: int
    failed: int
    seconds: Percentiles | None  # None where none completed
    stages: dict[str, Percentiles]
