"""Reads what one iteration did about the pending pods, by pod and by node group."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from profiler.cluster.groups import resizes_in
from profiler.cluster.objects import Objects, ScaleUps
from profiler.cluster.pending_pods import (
    fits_while_filtering,
    left_without_nodes,
    needing_nodes,
    some_fit,
)
from profiler.loop.period import Period
from profiler.model.facts import groups, scaling
from profiler.model.facts.api import Failed
from profiler.model.facts.loop import Fact
from profiler.text import Text

ANY_POD = ""  # This stands for the pending pods where no line names one.

_AT_THE_NODE_LIMIT = "max total nodes in cluster reached"  # The autoscaler words it so elsewhere.
_ABOUT_PODS = frozenset(
    {scaling.Pending, scaling.GroupSkipped, scaling.TooNew, scaling.PodIgnored, scaling.PodFits}
    | {scaling.Resized, scaling.NoOptions, scaling.ClusterFull, Failed}
)
CAPS: dict[groups.Cap, str] = {
    "cluster-nodes": "the cluster's node limit, `--max-nodes-total`",
    "quota": "a resource limit or a quota, such as `--cores-total`",
    "group-max": "the group's maximum size",
    "estimate": "the room left in the group or the cluster, or `--max-nodes-per-scaleup`",
    "time": "the time allowed for binpacking, `--max-nodegroup-binpacking-duration`",
}


class ScaleUpNote(NamedTuple):
    """Says why a scale-up was smaller than the pods need, or went to the group that it did."""

    text: Text
    fact: Fact
    capped: bool = False


class ScaleUpDecision(Struct, frozen=True, kw_only=True):
    """What one iteration did about the pending pods. A pod is named NS/NAME where possible."""

    start: float = 0.0
    end: float = 0.0
    trace_id: str | None = None
    awaited: tuple[str, ...] = ()  # These groups have nodes on their way.
    none_pending: scaling.NonePending | None = None
    some_fit: scaling.SomeFit | None = None
    gave_up: bool = False  # Pods needed a node, and it asked for none.
    said_so: bool = False  # It logged that it has no option, and did not merely fall silent.
    whole: bool = False  # No line is missing, so a group with no line was not passed over.
    begins_late: bool = False  # The input has only the last of the iteration's lines.
    names_every_group: bool = False  # It began to go through the groups, and no line is missing.
    pending: Mapping[str, Fact] = {}  # These pods need a new node.
    placed: Mapping[str, scaling.PodFits] = {}
    on_existing_nodes: Mapping[str, scaling.PodFits] = {}
    young: Mapping[str, scaling.TooNew] = {}
    ignored: Mapping[str, scaling.PodIgnored] = {}
    misfits: Mapping[str, Mapping[str, scaling.GroupSkipped]] = {}  # These are by pod, then group.
    samples: Mapping[str, str] = {}  # For each template, this pod was checked for its replicas.
    skipped: Mapping[str, scaling.GroupSkipped] = {}  # These groups were not checked for fit.
    node_limit: scaling.GroupSkipped | None = None  # The cluster is full, so no group was checked.
    options: Mapping[str, Fact] = {}  # These groups would take some pod.
    resized: Mapping[str, scaling.Resized] = {}
    failure: Failed | None = None
    notes: tuple[ScaleUpNote, ...] = ()

    @property
    def named(self) -> list[str]:
        return list(dict.fromkeys([*self.pending, *self.placed, *self.young, *self.ignored]))


def decision_of(
    period: Period, objects: Objects, scale_ups: ScaleUps, is_drained: Callable[[str], object]
) -> ScaleUpDecision:
    facts, whole = period.facts, period.has_all_its_lines
    decision = ScaleUpDecision(
        start=period.start,
        end=period.end,
        trace_id=period.trace_id,
        awaited=scale_ups.awaited_groups,
        none_pending=facts.first(scaling.NonePending),
        some_fit=some_fit(period),
        gave_up=left_without_nodes(period),
        said_so=scaling.NoOptions in facts,
        whole=whole,
        begins_late=scaling.Upcoming not in facts and scaling.Pending not in facts,
        names_every_group=whole and scaling.Upcoming in facts,
    )
    if _ABOUT_PODS.isdisjoint(facts) and not decision.some_fit:
        return decision
    limits = (each for each in facts.of(Failed) if each.ends and each.fault.kind == "cluster-limit")
    if full := facts.first(scaling.ClusterFull) or next(limits, None):
        limit = scaling.GroupSkipped(full.at, "", "limit", _AT_THE_NODE_LIMIT)
        decision = replace(decision, gave_up=True, said_so=True, whole=False, node_limit=limit)
    if not _ABOUT_PODS.isdisjoint(facts):
        decision = _with_pods(decision, period, objects)
    if not (decision.placed or decision.some_fit):
        return decision
    # The autoscaler looks for room for the pods of a node that it drains, though they still run.
    placed = {
        pod: fit
        for pod, fit in decision.placed.items()
        if not (is_drained(pod) or objects.is_made_up(pod))
    }
    existing = {pod: fit for pod, fit in placed.items() if fit.upcoming_in is None}
    if not period.reached.start_line and (
        said := _fits_with_no_node_coming(period, objects, scale_ups)
    ):
        existing = {pod: scaling.PodFits(said.at, pod, "") for pod in objects.unschedulable}
    return replace(decision, placed=placed, on_existing_nodes=existing)


def _fits_with_no_node_coming(
    period: Period, objects: Objects, scale_ups: ScaleUps
) -> scaling.SomeFit | None:
    """Returns the count of pods that fit, if the watches show that no new node is due."""
    facts = period.facts
    if scaling.NonePending not in facts or scaling.Unregistered in facts or scale_ups.any_open:
        return None
    return some_fit(period) if all(node.ready_since for node in objects.nodes.values()) else None


def _with_pods(idle: ScaleUpDecision, period: Period, objects: Objects) -> ScaleUpDecision:
    facts, full = period.facts, _full_names(period, objects)
    pending: dict[str, Fact] = {full(each.pod): each for each in needing_nodes(period)}
    skipped: dict[str, scaling.GroupSkipped] = {}
    misfits: dict[str, dict[str, scaling.GroupSkipped]] = {}
    by_logged_name: dict[str | None, dict[str, scaling.GroupSkipped]] = {}
    full_cluster = facts.first(groups.NoNodeAllowed)
    skips = _skips_by_round(period) if scaling.Resized in facts else facts.of(scaling.GroupSkipped)
    for each in skips:
        if each.obstacle != "no-fit":
            skipped[each.group] = each
        elif full_cluster and not each.pod:  # "No pod can fit" is logged of any empty estimate
            skipped[each.group] = replace(
                each, at=full_cluster.at, obstacle="limit", reason=_AT_THE_NODE_LIMIT
            )
        else:
            if each.pod not in by_logged_name:
                pod = full(each.pod) if each.pod else ANY_POD
                by_logged_name[each.pod] = misfits.setdefault(pod, {})
                if pod:
                    pending.setdefault(pod, each)
            by_logged_name[each.pod].setdefault(each.group, each)
    options: dict[str, Fact] = {each.group: each for each in facts.of(groups.Preferred)}
    options |= {each.group: each for each in facts.of(groups.Estimated)}
    for_minimum = any(plan.for_minimum for plan in facts.of(scaling.Planned))
    resized = [] if for_minimum else resizes_in(period)
    return replace(
        idle,
        awaited=(*idle.awaited, *(each.group for each in facts.of(scaling.GroupNotNeeded))),
        pending={pod: line for pod, line in pending.items() if not objects.is_copy(pod)},
        placed={full(each.pod): each for each in fits_while_filtering(period)},
        young={
            full(each.pod): each
            for each in facts.of(scaling.TooNew)
            if each.pod and not objects.is_copy(each.pod)
        },
        ignored={full(each.pod): each for each in facts.of(scaling.PodIgnored)},
        misfits=misfits,
        samples=_samples(period, objects, [pod for pod in misfits if pod], scaled_up=bool(resized)),
        skipped=skipped | _dropped(period),
        options=options,
        resized={each.group: each for each in resized},
        failure=next((f for f in facts.of(Failed) if f.step == "scale-up" and f.ends), None),
        notes=tuple(_notes(period)) if scaling.Resized in facts else (),
    )


def _skips_by_round(period: Period) -> Iterator[scaling.GroupSkipped]:
    """Yields why groups were passed over. A salvo's later round is only about the pods left."""
    facts, resizes = period.facts, period.facts.of(scaling.Resized)
    for skip in facts.of(scaling.GroupSkipped):
        earlier = () if skip.pod else [each for each in resizes if each.at.time < skip.at.time]
        if not earlier or earlier[-1].at.source != "log":
            yield skip
        elif skip.obstacle == "no-fit":
            since, until = earlier[-1].at.time, skip.at.time
            left = (each.pod for each in facts.of(scaling.Pending) if since < each.at.time <= until)
            yield from (replace(skip, pod=pod) for pod in left)
        elif all(each.group != skip.group for each in earlier):  # It did grow in its own round.
            yield skip


def _full_names(period: Period, objects: Objects) -> Callable[[str], str]:
    """Returns a function that adds the namespace, which some lines leave out before 1.28."""
    known: dict[str, str] = {}

    def full(pod: str) -> str:
        if "/" in pod:
            return pod
        if not known:
            logged = [each.pod for each in period.facts.of(scaling.Pending)]
            for name in dict.fromkeys([*logged, *objects.unschedulable, ANY_POD]):
                short = name.partition("/")[2]
                known[short] = short if short in known else name
        return known.get(pod, pod)

    return full


def _samples(
    period: Period, objects: Objects, checked: list[str], *, scaled_up: bool
) -> dict[str, str]:
    """Maps each template to the pod that was checked. After a scale-up, a line must say so."""
    if scaled_up:
        similar = {pod for each in period.facts.of(groups.SimilarMisfit) for pod in each.pods}
        checked = [pod for pod in checked if {pod, pod.rpartition("/")[2]} & similar]
    return {objects.owner_of(pod).template: pod for pod in checked}


def _dropped(period: Period) -> dict[str, scaling.GroupSkipped]:
    """Returns the groups that would have done, if the scale-up was given up after all."""
    facts = period.facts
    if abandoned := facts.first(groups.Abandoned):
        cap, need = facts.last(groups.Capped), facts.last(groups.Estimated)
        group, nodes = (need.group, f"all {need.count} nodes") if need else ("", "all its nodes")
        obstacle: scaling.Obstacle = "max-size" if cap and cap.by == "group-max" else "limit"
        reason = f"an all-or-nothing scale-up cannot have {nodes}"
        reason += " within the cluster's node limit" if cap and cap.by == "cluster-nodes" else ""
        return {
            group: scaling.GroupSkipped(
                (cap or abandoned).at, group, obstacle, reason, all_or_nothing=True
            )
        }
    rejected = next((each for each in facts.of(scaling.NoOptions) if each.by_expander), None)
    return {"": scaling.GroupSkipped(rejected.at, "", "expander")} if rejected else {}


def _notes(period: Period) -> Iterator[ScaleUpNote]:
    facts = period.facts
    grown = {each.group for each in facts.of(scaling.Resized)}
    for plan in facts.of(scaling.Planned):
        if plan.for_minimum:
            yield ScaleUpNote(
                Text("The reason is `--enforce-node-group-min-size`, not a pending pod"), plan
            )
    # Binpacking is capped for each group that is considered, so only the last cap counts.
    if cap := facts.last(groups.Capped):
        text = Text("The scale-up was capped by {cap}", cap=CAPS[cap.by])
        if cap.by in ("estimate", "time"):
            text = Text("The estimated number of nodes was limited by {cap}", cap=CAPS[cap.by])
        elif need := facts.last(groups.Estimated):
            text += Text(", and the pods need {nodes:count node}", nodes=need.count)
        yield ScaleUpNote(text, cap, capped=True)
    preferred = facts.of(groups.Preferred)
    about_groups: dict[str, Sequence[scaling.GroupSkipped | groups.Preferred | groups.Unranked]] = {
        "The autoscaler skipped {names:listed} because of a backoff": [
            each for each in facts.of(scaling.GroupSkipped) if each.obstacle == "backoff"
        ],
        "The {first.expander} expander also considered {names:listed}": [
            each for each in preferred if each.group not in grown
        ],
        "The priority expander has no rule for {names:listed}": facts.of(groups.Unranked),
    }
    for template, lines in about_groups.items():
        if lines:
            text = Text(template, first=lines[0], names=[each.group for each in lines])
            yield ScaleUpNote(text, lines[0])
    for left_out in facts.of(groups.NotBalanced)[:1]:
        if left_out.group:
            said = "The scale-up was not shared with {line.group}: {line.reason:quoted}"
            yield ScaleUpNote(Text(said, line=left_out), left_out)
        elif period.process.flags.get("balance-similar-node-groups") != "false":
            yield ScaleUpNote(Text("No other group is similar enough to share it"), left_out)
