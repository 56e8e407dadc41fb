"""The ways in which handing over traces can fail, by what the sender should do next."""

from profiler.model.errors import OutsideFailure


class Postponed(OutsideFailure):
    """The receiver may take them later, and has asked for this many seconds of quiet first."""

    def __init__(self, message: str, seconds: float = 0) -> None:
        super().__init__(message)
        self.seconds = seconds


class Rejected(OutsideFailure):
    """The receiver refused the traces, and would refuse them again."""


class TooLarge(Rejected):
    """The request is too large. A smaller one may pass."""


class PartlyRejected(Rejected):
    """At most `lost` of the traces did not arrive whole. The others did, and later ones may."""

    def __init__(self, message: str, lost: int) -> None:
        super().__init__(message)
        self.lost = lost
