"""How much of a log was not understood."""

from msgspec import Struct


class Unread(Struct, frozen=True):
    """So many kinds of the loop's messages are in words that we do not know."""

    unknown: int
    kinds: int  # known and unknown together
    examples: tuple[str, ...]
