"""A stand-in autoscaler, which replays a recording in real time with its times shifted to now.

With no cluster, it writes a log file and serves /metrics and pprof:

    with Autoscaler("throttled-soft-taints", log_file=path) as ca:
        with Profiler(tmp_path, "--log-file", path, "--metrics-url", ca.metrics_url) as run:
            ca.play(until=30)
            ca.wait()

Given a Kubelet, it is the pod kube-system/cluster-autoscaler-0 (label `app=cluster-autoscaler`),
and also replays the recording's nodes, pods, events and status into the real API server. It
removes them on exit, so that tests can share a control plane:

    with Autoscaler("healthy-scale-up", plane=plane, kubelet=kubelet) as ca:
        ...  # run --kubeconfig FILE --autoscaler-pod cluster-autoscaler-0

`Profiler` is in tests.support.running. Any number of stand-ins with log files can play at once.
"""

import bisect
import contextlib
import os
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler

from tests.support.data import log_of, rows_of, truth_of
from tests.support.object_replay import ObjectReplay
from tests.support.otlp import LoopbackServer

NAMESPACE, POD, CONTAINER = "kube-system", "cluster-autoscaler-0", "cluster-autoscaler"
SELECTOR = "app=cluster-autoscaler"

_HEADER = re.compile(r"([IWEF])(\d{4} \d\d:\d\d:\d\d\.\d{6})")
_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ])\d\d:\d\d:\d\d")
_EPOCH_SERIES = re.compile(r"^(\w+_last_activity\S+|process_start_time_seconds) (\S+)$", re.M)
_LONGEST_BETWEEN_PAGES = 4  # seconds; in a longer gap the recorded process was down


def pod_manifest(name=POD, command=("./cluster-autoscaler",), **container):
    container = {"name": CONTAINER, "image": "example.test/cluster-autoscaler"} | container
    return {
        "metadata": {"name": name, "labels": dict([SELECTOR.split("=")])},
        "spec": {"containers": [container | {"command": list(command)}]},
    }


class Autoscaler:
    """Offsets count seconds from the recording's first log line.

    `truth` is the recording's truth.json; add `shift` to its times once `play` has been called.
    With `scheduler=True`, binding pods is left to the control plane's real scheduler.
    One that is `managed` has no pod, so only what it does to the cluster's objects shows.
    """

    def __init__(
        self, recording, *, log_file=None, plane=None, kubelet=None, scheduler=False, managed=False
    ):
        self._managed = managed
        self.truth = truth_of(recording)
        self.shift = None
        self.stack_requests = []  # their times
        self._log_file, self._kubelet = log_file, kubelet
        self._pages = {name: rows_of(recording, name) for name in ("metrics", "stacks")}
        rows = rows_of(recording, "objects")
        self._own = [row for row in rows if row["object"]["metadata"]["name"] == POD]
        self._lines = list(_timed(log_of(recording).splitlines(), near=rows[0]["time"]))
        self._origin = self._lines[0][0]
        others = [row for row in rows if row["object"]["metadata"]["name"] != POD]
        self._objects = kubelet and ObjectReplay(plane, others, scheduler)
        self._stopping = threading.Event()
        self._playing = []

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            server = LoopbackServer(_handler_for(self))
            stack.callback(server.close)
            self.metrics_url = f"http://127.0.0.1:{server.server_port}/metrics"
            if self._kubelet:
                stack.callback(self._objects.remove_all)
                self._objects.set_up(before=self._origin)
            if self._managed:
                self._lines = []
            elif self._kubelet:
                self._log = self._kubelet.run_pod(NAMESPACE, self._pod(server.server_port))
                stack.callback(self._kubelet.delete_pod, NAMESPACE, POD)
            else:
                self._log_file.touch()
            self._threads = stack.enter_context(ThreadPoolExecutor())
            stack.callback(self._stopping.set)
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    def play(self, skip=0, until=float("inf")):
        """Returns at once. What lies before the offset `skip` happens now, as a backlog."""
        self.shift = round(time.time() - self._origin - skip)  # whole, as last_activity is
        self._end = self._origin + until
        steps = [(at, self._write, line) for at, line in self._lines]
        if self._kubelet:
            steps = sorted(steps + list(self._restarts()), key=lambda step: step[0])
            # Pods apart, since one may wait for the scheduler, which waits for a node.
            for kinds in (["Pod"], ["Node", "ConfigMap", "Event"]):
                rows = [row for row in self._objects.rows if row["object"]["kind"] in kinds]
                changes = [(row["time"], self._change, row) for row in rows]
                self._playing.append(self._threads.submit(self._perform, changes))
        self._playing.append(self._threads.submit(self._perform, steps))

    def wait(self):
        """Until all has been played. After that the log is silent, and /metrics stands still."""
        for playing in self._playing:
            playing.result()

    def _perform(self, steps):
        for at, act, argument in steps:
            if at > self._end or self._stopping.wait(at + self.shift - time.time()):
                return
            act(at + self.shift, argument)

    def _write(self, at, line):
        if header := _HEADER.match(line):
            line = f"{header[1]}{datetime.fromtimestamp(at, UTC):%m%d %H:%M:%S.%f}{line[21:]}"
        line = self._shifted(line)
        if self._kubelet:
            self._log[CONTAINER].append(line, at=at)
        else:
            with self._log_file.open("a") as file:
                file.write(f"{line}\n")
            os.utime(self._log_file, (at, at))  # or a backlog would look like a copy of an old log

    def _change(self, _, row):
        self._objects.apply(row, self._shifted)

    def _shifted(self, text):
        def later(date):
            moment = datetime.fromisoformat(date[0]) + timedelta(seconds=self.shift)
            return moment.isoformat(date[1])

        return _DATE.sub(later, text)

    def _restarts(self):
        def restart(_, ended):
            how = {"exit_code": ended["exitCode"], "reason": ended["reason"]}
            self._kubelet.restart(NAMESPACE, POD, CONTAINER, **how)

        for row in self._own:
            for status in row["object"]["status"].get("containerStatuses", []):
                if status["restartCount"]:
                    yield row["time"], restart, status["lastState"]["terminated"]

    def _pod(self, port):
        recorded = self._own[0]["object"]["spec"]["containers"][0]
        command = [re.sub("^--address=.*", f"--address=:{port}", w) for w in recorded["command"]]
        return pod_manifest(command=command, resources=recorded["resources"])

    def _page(self, name):
        """The next recorded one, at its own time, so that a page is as fresh as a real one."""
        if self.shift is None:
            return None
        now = time.time() - self.shift
        rows = [row for row in self._pages[name] if row["time"] <= self._end]
        if not rows:
            return None
        row = rows[min(bisect.bisect(rows, now, key=lambda row: row["time"]), len(rows) - 1)]
        if row["time"] - now > _LONGEST_BETWEEN_PAGES:
            return None
        self._stopping.wait(row["time"] - now)
        return _EPOCH_SERIES.sub(lambda m: f"{m[1]} {float(m[2]) + self.shift}", row["text"])


def _timed(lines, near):
    """Each line with its time. One with no header has that of the line before."""
    year, at = datetime.fromtimestamp(near, UTC).year, near
    for line in lines:
        if header := _HEADER.match(line):
            at = datetime.strptime(f"{year}{header[2]}Z", "%Y%m%d %H:%M:%S.%f%z").timestamp()
        yield at, line


def _handler_for(autoscaler):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            name = {"/metrics": "metrics", "/debug/pprof/goroutine?debug=2": "stacks"}.get(
                self.path
            )
            if name == "stacks":
                autoscaler.stack_requests.append(time.time())
            if not autoscaler._pages.get(name):
                return self.send_error(404)
            if (page := autoscaler._page(name)) is None:
                return self.send_error(503)
            self.send_response(200)
            self.end_headers()
            return self.wfile.write(page.encode())

    return Handler
