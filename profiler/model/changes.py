"""What was done to the autoscaler itself. Field names are those of the JSON report."""

from typing import Literal

from msgspec import Struct


class Change(Struct, frozen=True):
    """A restart, a new leader, or a version or flag that differs from the process before."""

    time: float
    kind: Literal["restart", "leader", "version", "flag"]
    name: str
    before: str | None
    after: str | None
