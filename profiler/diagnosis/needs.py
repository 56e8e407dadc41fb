"""What a period must have for any cause of a tier to be found in it.

Most periods have none of it, and a long log is read sooner if those rules are not asked.
"""

from collections.abc import Callable

from profiler.diagnosis.cause import Tier
from profiler.diagnosis.memory import Memory
from profiler.model.facts import api, loop, scale_down, scaling
from profiler.timeline.period import Period

# These say nothing of a pod that waits, or of a node group.
_ROUTINE = frozenset(
    {loop.LoopStarted, loop.PhaseBegan, loop.Progress, loop.Took, loop.OtherLine}
    | {loop.BackgroundLine, api.Waited, api.Responded, scaling.NonePending}
    | {scale_down.Utilization, scale_down.Unneeded, scale_down.UnreadLines}
    | {scale_down.CooldownChecked}
)


def _may_concern_pods(period: Period, memory: Memory) -> bool:
    remembered = memory.pods.verdicts or memory.pods.filtered or memory.setbacks or memory.fitting
    watched = period.scrapes.latest or period.cluster.status or period.cluster.watched
    return bool(remembered or watched or not period.facts.kinds <= _ROUTINE)


def _is_slow_or_refused(period: Period, memory: Memory) -> bool:
    return period.slow or api.Failed in period.facts


NEEDS: dict[Tier, Callable[[Period, Memory], bool]] = {
    Tier.NO_NODE: _may_concern_pods,
    Tier.SLOW: _is_slow_or_refused,
}
