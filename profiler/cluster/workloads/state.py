"""The types that hold what is known of pending pods, and the verdict on why they wait."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from profiler.cluster.api import Streak
from profiler.cluster.groups import NodeGroup
from profiler.cluster.workloads.decision import ScaleUpDecision
from profiler.cluster.workloads.refusals import GroupFit, Misfit, misfits_of, nearest_of
from profiler.model.facts import scaling
from profiler.model.facts.api import Failed
from profiler.model.facts.cluster import PodSeen
from profiler.model.facts.groups import AboutGroup
from profiler.model.facts.loop import Fact
from profiler.model.figures import Confidence
from profiler.model.placement import Owner, PodRequirements
from profiler.text import Text


class TemplateMismatch(NamedTuple):
    """A group's new nodes did not take a pod, although its template said that they would."""

    group: str
    confidence: Confidence
    facts: tuple[Fact, ...]
    node: str = ""
    misfits: tuple[Misfit, ...] = ()
    said: str = ""


class ExpectedPlacement(Struct, frozen=True):
    """The autoscaler expected every waiting replica to fit the nodes that a group was asked for."""

    pods: frozenset[str]
    first: Fact
    group: str
    size: int = 0  # This is the size that the group was last asked for.
    repeats: int = 0  # This counts further scale-ups for the same pods, with no failure between.
    new_taint: Fact | None = None  # This taint kept the pods off a node only afterwards.


class PendingWorkload(Struct, frozen=True):
    """What the iterations have shown of the pods of one template, for as long as any waits."""

    since: float
    requirements: PodRequirements | None = None
    iterations: int = 0
    checks: Mapping[str, Fact] = {}  # This has the autoscaler's latest check against each group.
    taints: frozenset[str] = frozenset()  # These have kept the pods off a node.
    expected: ExpectedPlacement | None = None
    mismatch: TemplateMismatch | None = None
    fitting: Mapping[str, Streak] = {}  # The autoscaler says that these pods fit existing nodes.


class WaitingPod(NamedTuple):
    """All that the signals say of one waiting pod, which stands for its like replicas."""

    name: str
    owner: Owner
    seen: PodSeen | None
    workload: PendingWorkload
    needs_node: Fact | None  # This line of the latest iteration says that it needs a new node.
    misfits: Mapping[str, scaling.GroupSkipped]  # These are that iteration's refusals, by group.
    refusal: scaling.NotTriggerScaleUp | None  # This is None if something has happened since.
    trigger: scaling.Triggered | None

    @property
    def requirements(self) -> PodRequirements | None:
        return self.seen.demand if self.seen else None


class PodVerdict(Struct, frozen=True, dict=True):
    """Why some like pods wait. Findings and the list of workloads are both made from it."""

    pod: WaitingPod
    cause: str
    confidence: Confidence
    facts: tuple[Fact | None, ...] = ()
    group: NodeGroup | None = None  # The cause is this group's obstacle or scale-up.
    groups: tuple[GroupFit, ...] = ()
    stuck: bool = False  # The autoscaler has settled on this, so it is a problem.
    detail: Text | None = None  # This holds what the groups do not tell.
    failure: Failed | None = None  # The scale-up for these pods has just failed with this.
    mismatch: TemplateMismatch | None = None
    notes: tuple[AboutGroup, ...] = ()  # A provider said these, and they may put a group at fault.
    provisioner: scaling.ProvisionerSaid | None = None  # No group helps, and this one decides.
    pods: tuple[str, ...] = ()
    # `among` sets these together with `groups`.
    candidates: Sequence[GroupFit] = ()  # It is meant for these. If for none, these are all.
    blocked: Sequence[GroupFit] = ()  # These cannot grow and would take the pod, or else might.
    unfit: Sequence[GroupFit] = ()  # These candidates would not take the pod.

    @property
    def group_name(self) -> str:
        return self.group.name if self.group else ""

    def among(self, groups: tuple[GroupFit, ...]) -> "PodVerdict":
        """Returns the verdict with these groups, sorted by how they stand to the pod."""
        candidates: Sequence[GroupFit] = groups
        if [each for each in groups if each.meant]:
            candidates = [each for each in groups if each.meant or each.fit.takes]
        skipped = [each for each in candidates if each.skipped]
        takers = [each for each in skipped if each.fit.takes]
        return replace(
            self,
            groups=groups,
            candidates=candidates,
            blocked=takers or [each for each in skipped if each.fit.takes is None],
            unfit=[each for each in candidates if each.fit.takes is False],
        )

    @cached_property
    def misfits(self) -> list[tuple[Misfit, ...]]:
        """Returns what keeps the pod off each of the unfit groups, in their order."""
        requirements = self.pod.requirements
        return [misfits_of(each, requirements) for each in self.unfit]

    @cached_property
    def nearest(self) -> list[GroupFit]:
        """Returns the unfit groups that come nearest to taking the pod, with the nearest first."""
        return nearest_of(self.unfit, self.misfits)


class FilteredPods(NamedTuple):
    """Pending pods that the autoscaler counts and then drops, without naming them."""

    pods: int
    why: Literal["expendable", "daemon-set", "unmarked", "nominated"]
    fact: Fact
    times: int = 1


class Workloads(Struct, frozen=True):
    """The workloads that have pending pods, and what the autoscaler last decided about them."""

    decision: ScaleUpDecision = ScaleUpDecision()
    by_template: Mapping[str, PendingWorkload] = {}
    filtered: FilteredPods | None = None
    verdicts: tuple[PodVerdict, ...] = ()  # This is empty if the period did not consider pods.

    @property
    def stuck(self) -> list[PodVerdict]:
        return [each for each in self.verdicts if each.stuck]

    def pods_of(self, *groups: str) -> list[str]:
        """Returns the pods that wait for these groups, and not all that are pending."""
        return [
            pod
            for each in self.verdicts
            if each.group and each.group.name in groups
            for pod in each.pods
        ]
