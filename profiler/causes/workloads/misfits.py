"""Says exactly what keeps a pod off a group's nodes."""

from collections.abc import Sequence
from functools import cache
from itertools import islice

from profiler.cluster.workloads.group_fit import selected_values
from profiler.cluster.workloads.refusals import GroupFit, Misfit, kind_in, misfits_of, words_for
from profiler.cluster.workloads.state import PodVerdict
from profiler.model.placement import PodRequirements
from profiler.text import Text, in_brackets, joined, listed

_IN_BYTES = ("memory", "ephemeral-storage", "hugepages-")
_BYTE_UNITS = (("Ti", 1024**4), ("Gi", 1024**3), ("Mi", 1024**2), ("Ki", 1024))
_MOST_REASONS = 2  # A summary gives this many, and the report's `groups` has them all.
_RULES = {
    "anti-affinity": "anti-affinity",
    "affinity": "pod affinity",
    "spread": "topology spread",
}


def taint_hides_labels(verdict: PodVerdict) -> bool:
    """Returns whether a group at zero refused the pod for a taint before its labels were checked.

    Such a group may be the pod's own, or another team's. Advice therefore does not name it.
    """
    if any(each.meant for each in verdict.groups) or not selected_values(verdict.pod):
        return False
    empty = (each for each in verdict.unfit if each.empty and not each.fit.misfits)
    return any(kind_in(each.fit.said) == "taint" for each in empty)


def why_none_fits(verdict: PodVerdict) -> Text:
    """Says what rules out every group, if one thing does, or else what rules out the nearest."""
    requirements, found = verdict.pod.requirements, verdict.misfits
    is_every_refusal = sum(each.fit.takes is False for each in verdict.groups) == len(found)
    for misfit in found[0] if is_every_refusal else ():
        kind, key = misfit[:2]
        same = [each for own in found for each in own if each.kind == kind and each.key == key]
        if len(same) == len(found) and (words := _in_every_group(same)):
            return words
    by_reason: dict[object, list[GroupFit]] = {}
    in_any_domain = cache(_in_any_domain)  # Most groups have the same misfits.
    for group in verdict.nearest:
        by_reason.setdefault(in_any_domain(misfits_of(group, requirements)), []).append(group)
    said = []
    for first, *others in islice(by_reason.values(), _MOST_REASONS):
        names = [each.name for each in (first, *others) if each.name]
        where = Text("{names:groups}" if names else "a new node", names=names)
        unfit = Text("the pod [[does|did]] not fit ") + where
        said.append(joined(": ", [unfit, why_unfit(first, requirements, others)]))
    more = (
        Text(". It [[fits|fitted]] no other group either")
        if len(by_reason) > _MOST_REASONS
        else None
    )
    if taint_hides_labels(verdict):
        more = Text(
            ". The group that it should run on may have no nodes, and a taint that the pod "
            "[[does|did]] not tolerate"
        )
    return joined(". Also, ", said) + more


def why_unfit(
    group: GroupFit, requirements: PodRequirements | None, alike: Sequence[GroupFit] = ()
) -> Text:
    """Gives the names and figures that we know of a misfit, and then the scheduler's words."""
    misfits, said = misfits_of(group, requirements), group.fit.said
    if misfits and misfits[0].kind == "volume" and "unbound" in said:
        return Text(
            "its volume claim is now bound, but no scale-up has followed, so the group's node "
            "template probably lacks the volume's zone"
        )
    if alike and misfits and misfits[0].kind in _RULES:
        every = (e for one in (group, *alike) for e in misfits_of(one, requirements)[:1])
        domains = listed(sorted({each.value for each in every if each.value}))
        misfits = (misfits[0]._replace(value=domains, name=""),)
    exact = [e for e in misfits if e.wanted or e.text or e.name or (e.key and e.kind != "resource")]
    if misfits and not may_be_a_taint(misfits[0]) and len({each.kind for each in misfits}) == 1:
        said = words_for(misfits[0].kind, said)
    quoted = Text("{said:quoted}", said=said) if said else None
    if not (exact and quoted):
        return quoted or misfits_text(exact)
    # For a taint or a label that we can name, the scheduler's words would add nothing.
    if all(each.kind in ("taint", "label") and not may_be_a_taint(each) for each in misfits):
        return misfits_text(exact)
    return misfits_text(exact) + in_brackets(quoted)


def misfits_text(misfits: Sequence[Misfit]) -> Text:
    return joined("; ", map(_misfit_text, misfits[:3]))


def may_be_a_taint(misfit: Misfit) -> bool:
    """Returns whether some nodes lack the labels, and the others were refused for their taints."""
    return misfit.kind == "label" and not misfit.checked


def unchecked(doubts: Sequence[Misfit]) -> list[str]:
    """Names the constraints that our own check could not decide."""
    names = {
        "resource": "how much of a node the DaemonSets use",
        "volume": "the zone of its volume",
    }
    names |= {"devices": "its ResourceClaims"} | {k: f"its {name}" for k, name in _RULES.items()}
    return list(dict.fromkeys(names.get(each.kind, each.text) for each in doubts))


def amount(resource: str, thousandths: int) -> str:
    """Writes a quantity as it is written in a spec."""
    number = thousandths / 1000
    units = _BYTE_UNITS if resource.startswith(_IN_BYTES) else ()
    unit, size = next(((unit, size) for unit, size in units if number >= size), ("", 1))
    return f"{round(number / size, 3 if size == 1 else 2):g}{unit}"


def _in_any_domain(misfits: Sequence[Misfit]) -> tuple[Misfit, ...]:
    return tuple(Misfit(each.kind, each.key) if each.kind in _RULES else each for each in misfits)


def _in_every_group(same: list[Misfit]) -> Text | None:
    first = same[0]
    if first.kind == "claim":
        return Text("the pod [[cannot|could not]] run on any node, because ") + _misfit_text(first)
    if len(same) == 1:
        return None
    if first.kind == "label" and first.text and all(each.checked for each in same):
        text = max((each.text for each in same), key=len)
        labels = "the label" if text == f"{first.key}={first.value}" else "labels that match"
        return Text(
            "no node group [[has|had]] {labels} `{text}`, which the pod [[requires|required]]",
            labels=labels,
            text=text,
        )
    if first.kind != "resource" or not first.wanted or first.key == "pods":
        return None
    largest = max(same, key=lambda each: each.offered or 0)
    most = Text(", but the largest node [[has|had]] ") + _room(largest) if largest.offered else None
    if any(each.offered is None for each in same):  # Only the autoscaler saw that group's template.
        return _asks(first) + Text(", more than any node group [[offers|offered]]") + most
    return _asks(first) + (most or Text(", but no node [[has|had]] any"))


def _misfit_text(misfit: Misfit) -> Text:
    match misfit.kind:
        case "resource":
            return _too_little(misfit)
        case "taint" if misfit.key:
            said = "the pod [[does|did]] not tolerate the taint `{it.key}" + "={it.value}" * bool(
                misfit.value
            )
            said += "`"
        case "taint":
            said = "the pod [[does|did]] not tolerate a taint"
        case "label" if may_be_a_taint(misfit) and misfit.text:
            said = (
                "each node either [[has|had]] a taint that the pod [[does|did]] not tolerate, or "
                "[[does|did]] not match `{it.text}`"
            )
        case "label":
            said = "the node's labels [[do|did]] not match "
            said += "`{it.text}`" if misfit.text else "the pod's selector"
        case "claim" if misfit.name:
            said = "its PersistentVolumeClaim {it.name} [[is|was]] not bound"
        case "claim":
            said = "it [[has|had]] a PersistentVolumeClaim that [[is|was]] not bound"
        case "volume":
            said = "the volume of its claim {it.name} " if misfit.name else "its volume "
            said += "[[needs|needed]] `{it.text}`" if misfit.text else "[[is|was]] in another zone"
        case "devices":
            said = "no device [[can|could]] be allocated to its ResourceClaim"
        case _:
            said = (
                "the pod's {rule}" + " on `{it.key}`" * bool(misfit.key) + " [[rules|ruled]] out "
            )
            said += "{it.value}" if misfit.value else "such a node"
            said += ", where pod {it.name} [[runs|ran]]" * bool(misfit.name)
    return Text(said, it=misfit, rule=_RULES.get(misfit.kind))


def _too_little(misfit: Misfit) -> Text:
    if misfit.key == "pods":
        limit = Text(", which [[is|was]] ") + _room(misfit) if misfit.offered else None
        return Text("the node would be at its pod limit") + limit
    if not misfit.wanted:
        return Text("the node [[has|had]] too little {resource}", resource=misfit.key)
    if misfit.offered is None:
        return _asks(misfit)
    return _asks(misfit) + Text(", but the node [[has|had]] ") + _room(misfit)


def _room(misfit: Misfit) -> Text:
    """Says what a node offers, and what DaemonSets take of it if that makes the difference."""
    if not misfit.offered:
        return Text("none")
    offered = Text("{amount}", amount=amount(misfit.key, misfit.offered))
    if misfit.wanted > misfit.offered:
        return offered
    if not (misfit.taken and misfit.checked):
        return offered + Text(", of which DaemonSets [[use|used]] some")
    taken = amount(misfit.key, misfit.taken)
    return offered + Text(", of which DaemonSets [[use|used]] {taken}", taken=taken)


def _asks(misfit: Misfit) -> Text:
    name = "CPU" if misfit.key == "cpu" else f"of {misfit.key}"
    return Text(
        "the pod [[requests|requested]] {amount} {name}",
        amount=amount(misfit.key, misfit.wanted),
        name=name,
    )
