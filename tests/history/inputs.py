"""Recordings, and logs written for the tests of the history."""

import time
from datetime import UTC, datetime
from functools import cache

from profiler.model.observations import LogRecord
from profiler.sources.files import Tally, read_logs
from profiler.sources.recording import read_recording
from tests.support.data import DATA
from tests.support.replay import run_core

T = 1_750_000_000.0


@cache
def report_of(name):
    """`name` is a recording or a log under tests/data."""
    path, now = DATA / name, time.time()
    if path.is_dir():
        return run_core(read_recording(path, Tally(), now=now)).report
    return run_core(read_logs([path], Tally(), now=now)).report


def lines(start, *messages):
    return [LogRecord(start + place / 1000, "I", text) for place, text in enumerate(messages)]


def boot(start, version="1.25.3", **flags):
    logged = (f'FLAG: --{name.replace("_", "-")}="{value}"' for name, value in flags.items())
    return lines(start, *logged, f"Cluster Autoscaler {version}", "successfully acquired lease a/b")


def idle(start, count, seconds=0.1):
    """Iterations with nothing to do, each followed by a sleep of 10 s."""
    for number in range(count):
        begins = start + number * (10 + seconds)
        yield from lines(begins, "Starting main loop", "No unschedulable pods")
        yield from lines(begins + seconds, "Calculating unneeded nodes", "Starting scale down")


def scale_up(start, group, count, pod="default/web-0"):
    return lines(
        start,
        "Starting main loop",
        f"Pod {pod} is unschedulable",
        f"Final scale-up plan: [{{{group} 0->{count} (max: 5000)}}]",
        f"Scale-up: setting group {group} size to {count}",
    )


def stockout(start, group, count):
    return lines(
        start,
        "Starting main loop",
        f"Failed adding {count} nodes ({count} unseen previously) to group {group} due to "
        'OutOfResource.RESOURCE_POOL_EXHAUSTED; errorMessages=[]string{"no capacity"}',
    )


def finished(start, group):
    done = f"Scale up in group {group} finished successfully in 30s"
    return lines(start, "Starting main loop", done, "No unschedulable pods")


def throttled(start, count, waits=20):
    """Iterations in which the limiter holds each of so many calls for 0.2 s."""
    wait = (
        "Waited for 199ms due to client-side throttling, not priority and fairness, "
        "request: PUT:https://10.96.0.1:443/api/v1/nodes/node-{}"
    )
    for number in range(count):
        begins = start + number * (10.1 + waits / 5)
        yield from lines(begins, "Starting main loop", "No unschedulable pods")
        yield from lines(begins + 0.1, "Calculating unneeded nodes", "Starting scale down")
        for turn in range(1, waits + 1):
            yield from lines(begins + 0.1 + turn / 5, wait.format(turn))


def held_back(start, count, pods, group="a", why="max size reached"):
    """Iterations in which these pods get no node."""
    for number in range(count):
        begins = start + number * 10.1
        pending = (f"Pod {pod} is unschedulable" for pod in pods)
        skipped = f"Skipping node group {group} - {why}"
        yield from lines(begins, "Starting main loop", *pending)
        if why == "backoff":
            skipped = f"Node group {group} is not ready for scaleup - backoff"
        yield from lines(begins + 0.09, skipped, "No expansion options")
        yield from lines(begins + 0.1, "Calculating unneeded nodes", "Starting scale down")


def failing_hours(start, hours, nodes):
    """Every five minutes so many nodes are asked for, for as many pods, and all of them fail."""
    pods = [f"batch/trainer-7f47667477-{number:05d}" for number in range(min(nodes, 20))]
    others = f"{nodes - len(pods)} other pods are also unschedulable"
    for begins in range(int(start), int(start) + hours * 3600, 300):
        yield from lines(
            begins,
            "Starting main loop",
            *(f"Pod {pod} is unschedulable" for pod in pods),
            others,
            f"Final scale-up plan: [{{spot 0->{nodes} (max: 5000)}}]",
            f"Scale-up: setting group spot size to {nodes}",
        )
        yield from stockout(begins + 10.1, "spot", nodes)
        yield from held_back(begins + 20.2, 27, pods, "spot", "backoff")


def busy_days(start, days):
    """Each hour has scale-ups, throttling and a full group, and each day a rollout."""
    for hour in range(days * 24):
        begins = start + hour * 3600
        if hour % 24 == 0:
            yield from boot(begins, max_nodes_total=int(begins) % 1000)
        yield from throttled(begins + 10, 6)
        yield from held_back(begins + 100, 29, [f"shop/web-{number}" for number in range(5)])
        for turn, at in enumerate(range(400, 3600, 400)):
            yield from scale_up(begins + at, f"pool-{turn % 3}", 3, f"jobs/job{turn}-0")
            yield from idle(begins + at + 10.1, 3)
            yield from finished(begins + at + 40.4, f"pool-{turn % 3}")
            yield from idle(begins + at + 50.5, 34)


def klog(records):
    """With each line's date, as `kubectl logs --timestamps` gives it."""
    for record in records:
        moment = datetime.fromtimestamp(record.time, UTC)
        header = f"{record.level}{moment:%m%d %H:%M:%S.%f}       1 main.go:1]"
        yield f"{moment:%Y-%m-%dT%H:%M:%S.%f}Z {header} {record.message}\n"


def saved(path, *parts):
    with path.open("w") as log:
        log.writelines(line for part in parts for line in klog(part))
    return path
