"""Facts about scale-down: why a node stays, and how its removal goes."""

from typing import Literal

from profiler.model.facts.loop import Fact

# Why a pod keeps its node. With `no-room` it could be evicted, but fits nowhere else.
Blocker = Literal["budget", "annotation", "local-storage", "system", "no-room", "other"]


class Ungrouped(Fact, frozen=True):
    """A node belongs to no node group."""

    node: str


class NodeRemoved(Fact, frozen=True):
    """The removal of a node begins."""

    node: str
    pods: str = ""  # the names of those to be evicted, with commas between


class EvictionRefused(Fact, frozen=True):
    """A drain could not evict a pod."""

    pod: str
    reason: str


class NodeKept(Fact, frozen=True):
    """An under-used node cannot be removed."""

    node: str
    reason: str
    pod: str | None = None
    blocker: Blocker = "other"


class StillKept(Fact, frozen=True):
    """Nodes that were found unremovable are not looked at again for a while."""
