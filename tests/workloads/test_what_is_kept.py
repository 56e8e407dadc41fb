"""`run` and `run --record` keep of each object what the answers need, and nothing secret."""

import json
import time

from msgspec.structs import replace

from profiler.model.observations import ObjectEvent, Target
from profiler.parsing.objects import read_object, trim
from profiler.sources.files import Tally
from profiler.sources.recording import read_recording
from tests.causes.objects import pending_pod
from tests.support.data import DATA
from tests.support.replay import run_core

NOBODY = Target(0.0)


def test_what_a_recording_keeps_gives_every_workload_the_same_answer():
    whole = list(read_recording(DATA / "busy/five-workloads", Tally(), now=time.time()))
    kept = [
        replace(seen, object=trim(seen.object, NOBODY) or {}) if type(seen) is ObjectEvent else seen
        for seen in whole
    ]
    workloads = run_core(kept).report.workloads

    assert workloads == run_core(whole).report.workloads
    assert len(workloads) == 4


def test_no_env_command_or_image_of_a_pending_pod_is_kept():
    container = {
        "name": "app",
        "image": "registry.example/planted",
        "command": ["serve", "--password=planted"],
        "env": [{"name": "DSN", "value": "planted"}],
        "resources": {"requests": {"cpu": "48"}},
    }
    kept = json.dumps(
        trim(pending_pod(1.0, containers=[container], initContainers=[container]), NOBODY)
    )

    assert "planted" not in kept
    assert '"48"' in kept


def test_replicas_share_one_copy_of_their_spec():
    pods = (pending_pod(1.0, f"shop/web-{n}", nodeSelector={"disk": "nvme"}) for n in (1, 2))
    [first], [second] = (read_object(ObjectEvent(1.0, "ADDED", pod), NOBODY) for pod in pods)

    assert first.demand is second.demand
