"""What a caller may change about the core."""

from msgspec import Struct


class Settings(Struct, frozen=True, kw_only=True):
    """The thresholds and the bounds that one core works with."""

    slow_seconds: float = 2.0  # an iteration is slow from here
    stall_seconds: float = 60.0  # and stalled after so long with no progress
    keep_iterations: int | None = None  # rows kept for the report; None keeps all
    pod: str | None = None  # NS/NAME of a pod to answer for
    workload: str | None = None  # the same, of a workload
    node: str | None = None  # and the name of a node
    ordered: bool = True  # observations come in time order; if not, they wait for a Tick
