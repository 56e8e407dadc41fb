"""The status ConfigMap, in both of its forms."""

from profiler.model.observations import ObjectEvent, Target
from profiler.parsing.objects import read_object

AS_YAML = """\
time: 2026-03-10 09:00:00.5 +0000 UTC
autoscalerStatus: Running
clusterWide:
  health:
    status: Healthy
nodeGroups:
- health:
    cloudProviderTarget: 3
    maxSize: 3
    minSize: 1
    nodeCounts:
      longUnregistered: 1
      registered:
        ready: 1
        total: 2
    status: Unhealthy
  name: "007"
  scaleDown:
    candidates: 2
    lastTransitionTime: null
  scaleUp:
    backoffInfo:
      errorCode: QUOTA_EXCEEDED
      errorMessage: 'Instance creation failed: Quota ''CPUS'' exceeded while Initializing. Limit:
        24.0 in region us-east1.'
    lastTransitionTime: "2026-03-10T08:59:00Z"
    status: Backoff
"""
AS_TEXT = """\
Cluster-autoscaler status at 2026-03-10 09:00:00.5 +0000 UTC:
Cluster-wide:
  Health:      Healthy (ready=1 unready=1 registered=2 longUnregistered=1)

NodeGroups:
  Name:        007
  Health:      Unhealthy (ready=1 unready=1 (resourceUnready=0) registered=2 longUnregistered=1 \
cloudProviderTarget=3 (minSize=1, maxSize=3))
               LastProbeTime:      2026-03-10 09:00:00.1 +0000 UTC m=+151.8
               LastTransitionTime: 0001-01-01 00:00:00 +0000 UTC
  ScaleUp:     Backoff (ready=1 cloudProviderTarget=3)
               LastProbeTime:      2026-03-10 09:00:00.1 +0000 UTC m=+151.8
               LastTransitionTime: 2026-03-10 08:59:00 +0000 UTC m=+91.8
  ScaleDown:   CandidatesPresent (candidates=2)
"""


def facts_of(text):
    item = {"kind": "ConfigMap", "metadata": {"name": "status"}, "data": {"status": text}}
    return read_object(ObjectEvent(1.0, "ADDED", item), Target(0))


def test_a_folded_error_is_read_whole():
    [status] = facts_of(AS_YAML)

    assert status.groups[0].error == (
        "QUOTA_EXCEEDED: Instance creation failed: Quota 'CPUS' exceeded while Initializing. "
        "Limit: 24.0 in region us-east1."
    )
    assert status.iteration_started == 1773133200.5


def test_both_forms_say_the_same_of_a_group():
    for text in (AS_YAML, AS_TEXT):
        [status] = facts_of(text)
        [group] = status.groups

        assert status.cluster.healthy
        assert (group.name, group.healthy, group.backed_off, group.full) == ("007", 0, 1, 1)
        assert (group.min_size, group.target, group.max_size) == (1, 3, 3)
        assert (group.ready, group.registered, group.long_unregistered) == (1, 2, 1)
        assert (group.scale_up_changed, group.candidates) == (1773133140, 2)


def test_a_status_that_no_iteration_has_written_says_nothing():
    initializing = "autoscalerStatus: Initializing\nclusterWide:\n  health:\n    status: ''\n"

    for text in (initializing, "Cluster-autoscaler status at now:\nInitializing", "a: [", ""):
        assert facts_of(text) == []
