"""Says what is new in a period, so that only the rules that read it have to run."""

from enum import IntEnum, auto

from profiler.cluster.model import Cluster
from profiler.loop.period import Period
from profiler.model.facts.loop import Fact, Stage


class State(IntEnum):
    """A state of the iteration or of the cluster that a rule can be triggered by."""

    PROCESS_ENDED = auto()
    SLOW_ITERATION = auto()
    UNDECIDED_ITERATION = auto()  # No line shows that it decided about the pending pods.
    UNTIMED_ITERATIONS = auto()  # The log shows idle iterations, but not when they start.
    FAILING_CALLS = auto()
    WAITING_WORKLOADS = auto()
    FAILING_GROUPS = auto()
    KEPT_NODES = auto()
    FLAPS = auto()  # A group was lately asked for nodes soon after it lost some.
    OBJECTS = auto()  # Nodes, Pods or the status ConfigMap are known.


# A rule is triggered by a fact of a certain type in the period, or by a state.
Trigger = type[Fact] | State
Triggers = frozenset[Trigger]


def triggers_of(period: Period, cluster: Cluster) -> Triggers | None:
    """Returns the period's triggers, or None if every rule must run."""
    if period.close == "open" or period.iteration is None or period.silences:
        return None
    return frozenset([*period.facts, *_states_of(period, cluster)])


def _states_of(period: Period, cluster: Cluster) -> list[State]:
    states = [State.PROCESS_ENDED] if period.close == "exit" else []
    if period.slow:
        states.append(State.SLOW_ITERATION)
    if period.reached.stage < Stage.DECIDE:
        states.append(State.UNDECIDED_ITERATION)
    if cluster.api.idle_lines:
        states.append(State.UNTIMED_ITERATIONS)
    if cluster.api.informers or cluster.api.repeats or cluster.api.cloud_failures:
        states.append(State.FAILING_CALLS)
    if cluster.workloads.verdicts or cluster.workloads.filtered:
        states.append(State.WAITING_WORKLOADS)
    groups = cluster.groups
    if groups.none_found or (groups.by_name and any(each.failure for each in groups)):
        states.append(State.FAILING_GROUPS)
    if cluster.nodes.troubled or cluster.nodes.cooldown:
        states.append(State.KEPT_NODES)
    if cluster.turnover.runs:
        states.append(State.FLAPS)
    if cluster.objects.watched or cluster.objects.status or cluster.objects.starting:
        states.append(State.OBJECTS)
    return states
