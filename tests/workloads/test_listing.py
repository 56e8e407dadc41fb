"""The gauges' short list of workloads, which skips the words that no label quotes."""

import time

import pytest

from profiler.core import Core
from profiler.sources.files import Tally
from profiler.sources.recording import read_recording
from tests.support.data import DATA


def quoted(workloads):
    fields = ("namespace", "name", "pending_pods", "cause", "confidence", "node_group", "advice")
    return [[getattr(each, field) for field in fields] for each in workloads]


@pytest.mark.parametrize("recording", ["five-workloads", "second-incident"])
def test_gauges_say_of_each_workload_what_the_report_says(recording):
    core = Core()
    for seen in read_recording(DATA / "busy" / recording, Tally(), now=time.time()):
        core.feed(seen)

    listed = core.status().workloads

    assert listed
    assert quoted(listed) == quoted(core.report().workloads)
