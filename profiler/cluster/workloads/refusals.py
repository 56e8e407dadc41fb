"""Holds what keeps a pod off a group's nodes, whether by our check or the scheduler's words."""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from operator import itemgetter
from typing import Literal, NamedTuple

from msgspec import Struct

from profiler.cluster.groups import NodeGroup
from profiler.model.facts import scaling
from profiler.model.facts.loop import Fact
from profiler.model.placement import HOSTNAME, PodRequirements, Requirement, Taint

MisfitKind = Literal[
    "taint", "label", "resource", "volume", "spread", "affinity", "anti-affinity", "devices",
    "claim", "other",
]  # fmt: skip
BY_OTHER_PODS = ("spread", "affinity", "anti-affinity")  # These change as pods come and go.
# These are the scheduler's words for each kind of misfit. Of those that one message has, the first
# here is that of the node which came nearest to taking the pod.
WORDS: dict[MisfitKind, re.Pattern[str]] = {
    "claim": re.compile(r'unbound immediate Persistent|persistentvolumeclaim "([^"]+)"'),
    "devices": re.compile(r"cannot allocate all claims|resource ?claim|device ?class", re.I),
    "anti-affinity": re.compile(r"anti-affinity"),
    "affinity": re.compile(r"match pod affinity"),
    "spread": re.compile(r"topology spread"),
    "volume": re.compile(r"[vV]olume(?:'s)? (?:node affinity|zone)|available persistent volumes"),
    "resource": re.compile(r"(?:Insufficient|Too many(?= pods)) ([\w./-]*\w)"),
    "label": re.compile(r"didn't match (?:Pod's )?node (?:affinity|selector)|^predicate .NodeAff"),
    "taint": re.compile(r"taint(?: \{([^:}]+): ?([^}]*)\})?"),
}
_ON_EVERY_NODE = ("cpu", "memory", "pods", "ephemeral-storage")


class Misfit(NamedTuple):
    """One thing that keeps a pod off a node, or that might. What is not known is left empty."""

    kind: MisfitKind
    key: str = ""  # of the taint, the label, the resource or the topology
    value: str = ""  # of the taint, of the label that is required, or of the topology's domain
    text: str = ""  # the requirement, as a selector would be written
    name: str = ""  # of the volume's claim, or of the pod that is in the way
    wanted: int = 0
    offered: int | None = None  # None where only the autoscaler saw the node
    taken: int | None = None  # The DaemonSets' pods request this much of what is offered.
    checked: bool = True  # If not, the input lacks what it takes to tell.


class Fit(Struct, frozen=True, gc=False):
    """Whether a new node of a group would take a pod."""

    takes: bool | None = None  # This is None where nothing tells.
    sure: bool = False
    fact: Fact | None = None
    misfits: tuple[Misfit, ...] = ()  # These come from our own check against the group's Nodes.
    said: str = ""  # These are the autoscaler's or the scheduler's words for a misfit.
    doubts: tuple[Misfit, ...] = ()  # Our own check could not tell whether these hold.


class GroupFit(Struct, frozen=True, gc=False):
    """Whether one node group can grow, and whether its nodes would take a pod."""

    group: NodeGroup
    skipped: scaling.GroupSkipped | None  # This says why the group cannot grow at all.
    fit: Fit
    empty: bool | None = None  # It has no Node, so the autoscaler knows only its template.
    meant: bool = False  # The pod's selector or affinity points to this group.
    doubts: tuple[Misfit, ...] = ()  # These are those of our own check, whatever decided `fit`.

    @property
    def name(self) -> str:
        return self.group.name


def misfits_of(group: GroupFit, requirements: PodRequirements | None) -> tuple[Misfit, ...]:
    """Returns what keeps the pod off a group's nodes, as exactly as any signal shows it."""
    fit, fact = group.fit, group.fit.fact
    if (kind := kind_in(fit.said)) is None:
        return fit.misfits
    for each in fit.misfits:
        if each.kind == kind:
            return fit.misfits
    taints = fact.taints if type(fact) is scaling.GroupSkipped else ()
    said = misfits_in_words(fit.said, requirements, taints)
    if not group.doubts:
        return said
    keys = {each.key for each in said}
    if kind == "claim" and isinstance(fact, scaling.NotTriggerScaleUp):
        kind = "volume"  # We doubt a volume only if its claim has been bound since the Event.
    confirmed = [
        e for e in group.doubts if e.kind == kind and (kind != "resource" or e.key in keys)
    ]
    return tuple(confirmed) or said


@lru_cache(maxsize=256)
def kind_in(words: str) -> MisfitKind | None:
    """Returns the kind of misfit of the node that came nearest, by the scheduler's words."""
    return next((kind for kind, pattern in WORDS.items() if pattern.search(words)), None)


def checks_resources_first(groups: Iterable[GroupFit]) -> bool:
    """Returns whether a refusal has the words of a version that checks resources before labels."""
    return any("match node selector" in said for said in {each.fit.said for each in groups})


def words_for(kind: MisfitKind, words: str) -> str:
    """Returns the part of a message that is about one kind of misfit, or else all of it."""
    pattern = WORDS.get(kind)
    return (
        ", ".join(part for part in words.split(", ") if pattern and pattern.search(part)) or words
    )


@lru_cache(maxsize=256)  # Most groups refuse a pod in the same words.
def misfits_in_words(
    words: str, demand: PodRequirements | None, taints: tuple[Taint, ...] = ()
) -> tuple[Misfit, ...]:
    """Returns the misfits that the scheduler's words name, filled in from the pod's spec."""
    if (kind := kind_in(words)) is None:
        return ()
    named, spec = WORDS[kind].findall(words), demand or PodRequirements()
    match kind:
        case "claim":
            found = [Misfit(kind, name=name) for name in named]
        case "resource":
            found = [Misfit(kind, key, wanted=dict(spec.requests).get(key, 0)) for key in named]
        case "label":
            # If the words name taints too, a tainted node may have had the labels.
            found = [_whole_selector(spec)._replace(checked="taint" not in words)]
        case "taint":
            shown = spec.untolerated(taints) if demand or len(taints) == 1 else []
            found = [Misfit(kind, each[0], each[1]) for each in shown or named]
        case _:
            keys = [rule.topology_key for rule in spec.rules if rule.kind == kind]
            found = [Misfit(kind, key) for key in keys if key != HOSTNAME or kind == "affinity"]
    return tuple(found) or (Misfit(kind),)


def nearest_of(unfit: Sequence[GroupFit], misfits: Sequence[tuple[Misfit, ...]]) -> list[GroupFit]:
    """Returns the groups that come nearest to taking a pod, by its misfits in each of them."""
    all_misfits = [each for own in set(misfits) for each in own]
    lacking = {each.key for each in all_misfits if each.kind == "resource"}
    selective = any(each.kind == "label" for each in all_misfits)
    resources_first = checks_resources_first(unfit)
    distances: dict[object, tuple[bool, ...]] = {}  # Most groups are alike in all that counts.
    ranked = []
    for group, own in zip(unfit, misfits, strict=True):
        alike = own, group.meant, not group.fit.misfits, "gpu" in group.group.name
        if (distance := distances.get(alike)) is None:
            distance = distances[alike] = _distance(
                group, own, lacking, selective=selective, resources_first=resources_first
            )
        ranked.append((distance, len(own), group))
    nearest = min(distances.values(), default=None)
    return [
        group for distance, _, group in sorted(ranked, key=itemgetter(1)) if distance == nearest
    ]


def label_misfit(requirement: Requirement) -> Misfit:
    """Returns the misfit of a node whose labels do not meet a requirement."""
    key, operator, values = requirement
    return Misfit("label", key, values[0] if operator == "In" and values else "", str(requirement))


def _whole_selector(demand: PodRequirements) -> Misfit:
    """Returns a selector as one misfit, under the label that a template most likely lacks."""
    selector = demand.selector + (demand.affinity[0] if demand.affinity else ())
    if not selector:
        return Misfit("label")
    custom = min(selector, key=lambda each: "kubernetes.io/" in each.key)
    return label_misfit(custom)._replace(text=",".join(map(str, selector)))


def _distance(
    group: GroupFit,
    misfits: Sequence[Misfit],
    lacking: Collection[str],
    *,
    selective: bool,
    resources_first: bool,
) -> tuple[bool, ...]:
    """Returns how far a group is from the kind of node that the pod asks for."""
    taints = [each.key for each in misfits if each.kind == "taint"]
    rare = [each for each in misfits if each.kind == "resource" and each.key not in _ON_EVERY_NODE]
    # A resource that the pod lacks points to the group whose name or taint mentions it.
    named = "gpu" in group.name and any("gpu" in each for each in lacking)
    foreign_taint = not (group.meant or named or all(key in lacking for key in taints))
    # The scheduler stops at its first objection, which may come before it checks the labels.
    too_small = resources_first and any(each.kind == "resource" for each in misfits)
    unchecked_labels = (foreign_taint or too_small) and selective and not group.fit.misfits
    return (
        unchecked_labels or any(each.kind == "label" for each in misfits),
        foreign_taint,
        any(each.offered == 0 for each in rare),
        bool(rare) and not named,
        all(each.kind == "claim" for each in misfits),  # That tells nothing about the group.
    )
