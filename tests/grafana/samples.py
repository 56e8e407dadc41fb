"""Small model values, with only what a test cares about spelled out."""

from msgspec.structs import replace

from profiler.model.figures import Figure
from profiler.model.report import Autoscaler, DiagnosedIteration, Finding, Status, Subject
from profiler.model.timeline import Call, Iteration, Moments, NodeAdd, Request, TimeSplit

TRACE_ID = "4bf92f3577b34da6a3ce929d0e0e4736"


def call(
    verb="get", resource="nodes", origin="loop", status=200, seconds=0.02, wait=None, retry=None
):
    request = Request("GET", "/api/v1/nodes/n1", "", verb, resource, "n1", "/api/v1/nodes/{name}")
    end = None if seconds is None else 100 + seconds
    return Call(request, origin, 100, end, status, wait and Figure(wait, "measured"), retry)


def iteration(start=100, seconds=1, cause="nothing-to-do", throttle=None, calls=(), **split):
    delay = None if throttle is None else Figure(throttle, "inferred")
    work = Iteration(start, Figure(seconds, "measured"), delay, (), calls, None, TimeSplit(**split))
    return DiagnosedIteration(work, cause, "", True, True, None, (), (), (), TRACE_ID)


def node_add(group="workers", outcome="completed", requested=100, end=160, stages=()):
    times = Moments(pod_pending=requested - 10, requested=requested)
    start = times.pod_pending
    return NodeAdd("n1", group, (), outcome, TRACE_ID, times, start, end, stages, None, None)


def finding(cause="max-size", groups=(), **changes):
    subjects = (Subject("pod", "shop/web-1"), *(Subject("node-group", name) for name in groups))
    whole = Finding(
        cause,
        "Title",
        3,
        "proven",
        False,
        "Summary.",
        "",
        subjects,
        100,
        200,
        1,
        (),
        True,
        TRACE_ID,
    )
    return replace(whole, **changes)


def status(**changes):
    return replace(
        Status(200, "unknown", (), Autoscaler(), None, None, None, None, (), {}), **changes
    )
