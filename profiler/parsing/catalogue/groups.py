"""Wordings of how a scale-up is sized and placed, and of what providers say about their groups."""

import re
from collections.abc import Callable
from functools import partial

from profiler.model.facts import groups
from profiler.model.facts.loop import Fact, Stage
from profiler.model.figures import Evidence
from profiler.parsing.catalogue.wording import rows
from profiler.parsing.patterns import regex

_TAINT_KEY = regex(r'(?i)key"?:"?([^",\s]+)')
# To 1.34 the whole activity is printed. From then on its description has the reason at its end.
_ACTIVITY = regex(r'StatusMessage: "((?:[^"\\]|\\.)*)|Status Reason: (.*)', re.DOTALL)


def _untolerated(at: Evidence, node: str, pod: str, taint: str, stage: Stage | None) -> Fact:
    key = _TAINT_KEY.search(taint)
    return groups.Untolerated(at, node, pod, key[1] if key else "", stage=stage)


def _launch_failed(at: Evidence, group: str, activity: str, stage: Stage | None) -> Fact:
    reason = _ACTIVITY.search(activity)
    return groups.LaunchFailed(at, group, reason[reason.lastindex or 0] if reason else activity)


def _binpacking_capped(at: Evidence, limit: str, stage: Stage | None) -> Fact:
    """A limit of -1 is the cluster's, since a group that is full does not come so far."""
    if limit == "-1":
        return groups.NoNodeAllowed(at, stage=stage)
    return groups.Capped(at, by="estimate", stage=stage)


def _ignored(reason: str) -> Callable[..., Fact]:
    return partial(groups.GroupIgnored, reason=reason)


_SIZING = [
    *rows(groups.Estimated, "Estimated %d nodes needed in %s"),
    *rows(partial(groups.Capped, by="cluster-nodes"), "Capping size to max cluster total size"),
    *rows(
        partial(groups.Capped, by="quota"),
        "Only %_ nodes can be added to",
        "Capping scale-up of ",
        "Capping scale-up size due to limit for resource",
    ),
    *rows(
        partial(groups.Capped, by="group-max"),
        "Requested scale-up (%_) exceeds node group set capacity",
        "Can only add %_ nodes due to node group limits",
    ),
    *rows(_binpacking_capped, "Capping binpacking after exceeding threshold of %s nodes"),
    *rows(
        partial(groups.Capped, by="time"),
        "Capping binpacking after exceeding max duration",
        "Binpacking is cut short",
    ),
    *rows(groups.Abandoned, "Not attempting scale-up due to all-or-nothing strategy"),
    *rows(groups.SimilarMisfit, "%d other pods similar to %s can't be scheduled on %s"),
]

_CHOOSING = [
    *rows(partial(groups.Preferred, expander="least-waste"), "Expanding Node Group %s would waste"),
    *rows(partial(groups.Preferred, expander="priority"), "priority expander: %s chosen as"),
    *rows(groups.Unranked, "Priority expander: node group %s not found in priority expander"),
    *rows(
        partial(groups.ExpanderFailed, expander="priority"),
        "Wrong configuration for priority expander",
        "Wrong configmap for priority expander",
        "Priority expander: no priorities info found",
    ),
    *rows(partial(groups.ExpanderFailed, expander="grpc"), "GRPC call failed, no options filtered"),
    *rows(groups.NotBalanced, "Ignoring node group %s when balancing: %v"),
    *rows(groups.NotBalanced, "No similar node groups found"),
]

# Providers say these while they refresh, start or work in the background, so they have no stage.
_PROVIDERS = [
    *rows(groups.GroupIgnored, "ignoring vmss %q because of %v", "ignoring vmss %q %v"),
    *rows(_ignored("it is paused"), "discovered a paused node group: %s"),
    *rows(_ignored("its minimum and maximum are equal"), "nodegroup %s has no scaling capacity"),
    *rows(
        _ignored("its tags do not match"),
        "nodepool ignored as the tags do not satisfy the requirement : %s ",
    ),
    *rows(groups.SpansZones, "Found multiple availability zones for ASG %q; using %s for"),
    *rows(
        groups.TemplateIncomplete,
        "Failed to get %_ from EKS DescribeNodegroup API for nodegroup %s in cluster %_ because %v",
    ),
    *rows(
        _launch_failed,
        "ASG %s scaling failed with description: %v",
        "ASG %s scaling failed with %v",
    ),
    *rows(
        partial(groups.LaunchFailed, backs_off=False),
        "Failed to update the capacity for vmss %s with error %v, invalidate the cache",
    ),
]

GROUPS = [
    *(row._replace(stage=Stage.SCALE_UP) for row in _SIZING + _CHOOSING),
    *rows(
        groups.DaemonSetsFiltered,
        "Filtered out %d daemon set pods, %d unschedulable pods left",
        stage=Stage.FILTER,
    ),
    *rows(
        groups.FailedNotRemoved,
        "Error while trying to delete nodes from %s: %v",
        stage=Stage.HOUSEKEEPING,
    ),
    *rows(
        groups.BelowMinimum,
        "ScaleUpToNodeGroupMinSize: node group is ready to scale up: %v",  # it means "not ready"
        "ScaleUpToNodeGroupMinSize: node group resource excceded: %v",
        stage=Stage.ANY,
    ),
    *rows(_untolerated, "Node %s has a taint that pod %s does not tolerate: %v"),
    *_PROVIDERS,
]
