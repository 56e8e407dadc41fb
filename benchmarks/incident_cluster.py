"""The largest cluster that Kubernetes supports, in a bad hour, behind a mock API server.

A real server takes many minutes and gigabytes to fill. This one answers as the real one does: over
TLS, with gzip, in pages where `limit` is given and in one piece for `resourceVersion=0`.
"""

import json
import ssl
import threading
import time
import zlib
from datetime import UTC, datetime
from functools import cache
from http.server import BaseHTTPRequestHandler
from itertools import chain
from urllib.parse import parse_qsl, urlsplit

import trustme

from tests.support import big_cluster as big
from tests.support.autoscaler import CONTAINER, NAMESPACE, pod_manifest
from tests.support.otlp import LoopbackServer

NODES, PODS, EVENTS, WORKLOADS = 5000, 30_000, 10_000, 300
NODE_BYTES, POD_BYTES = 10_000, 7000
_NAMED_PODS = 20  # below --v=5, the autoscaler only counts the rest
_GONE = {"type": "ERROR", "object": {"kind": "Status", "code": 410, "message": "too old"}}


def _padded(item, size):
    """With managed fields, which are the bulk of a real object and the dearest part to parse."""
    count = max(size - len(_encoded(item)), 0) // len('"f:field-000":{".":{}},')
    item["metadata"]["managedFields"] = [{"manager": "controller", "fieldsV1": _fields(count)}]
    return item


@cache
def _fields(count):
    return {f"f:field-{n:03}": {".": {}} for n in range(count)}


def _encoded(item):
    return json.dumps(item, separators=(",", ":")).encode()


def _pod_name(number):
    return f"service-{number % WORKLOADS}-7d9f8b6c5d-{number:05}"


def _node(number, created):
    node = big.node(number, created)
    node["status"]["allocatable"] = {"cpu": "16", "memory": "64Gi", "pods": "110"}
    return node


def _pod(number, created, message):
    pod, owner = big.pod(number, created), _pod_name(number).rpartition("-")[0]
    pod["metadata"] |= {
        "name": _pod_name(number),
        "creationTimestamp": big.stamp(created),
        "labels": {"app": owner, "pod-template-hash": owner.rpartition("-")[2]},
        "ownerReferences": [{"kind": "ReplicaSet", "name": owner, "controller": True}],
    }
    requests = {"cpu": "32", "memory": f"{1024 + number % WORKLOADS}Mi"}
    pod["spec"]["containers"][0]["resources"] = {"requests": requests}
    pod["spec"]["tolerations"] = [
        {"key": f"node.kubernetes.io/{key}", "operator": "Exists", "effect": "NoExecute"}
        for key in ("not-ready", "unreachable")
    ]
    pod["status"]["conditions"][0]["message"] = message
    return pod


def _event(number, sent):
    return {
        "metadata": {"name": f"{_pod_name(number)}.18{number:014x}", "namespace": "default"},
        "involvedObject": {"kind": "Pod", "namespace": "default", "name": _pod_name(number)},
        "source": {"component": "cluster-autoscaler"},
        "reason": "NotTriggerScaleUp",
        "message": f"pod didn't trigger scale-up: {big.GROUPS} Insufficient cpu",
        "lastTimestamp": big.stamp(sent),
    }


class IncidentCluster:
    """A context manager. `first_pod` is the oldest pod that still waits."""

    def __init__(self, work, metrics_port):
        self.first_pod, self.kubeconfig = 0, work / "incident.kubeconfig"
        self.changed, self.lines = threading.Condition(), []
        self.expiries, self.watches = 0, []  # the latter: the kind of each that has been opened
        self._began, self._nodes_seen = time.time() - 600, NODES
        self._own = pod_manifest(command=["./ca", "--v=4", f"--address=:{metrics_port}"])
        self._own["metadata"]["namespace"] = NAMESPACE
        self._own["status"] = {"phase": "Running", "podIP": "127.0.0.1"}
        self._own["status"]["containerStatuses"] = [{"name": CONTAINER, "state": {"running": {}}}]

    def __enter__(self):
        authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert("127.0.0.1").configure_cert(tls)
        authority.cert_pem.write_to_path(ca_file := self.kubeconfig.with_suffix(".pem"))
        self._server = LoopbackServer(_Handler, tls=tls)
        self._server.cluster = self
        server = f"https://127.0.0.1:{self._server.server_port}"
        cluster = {"server": server, "certificate-authority": str(ca_file)}
        config = {
            "current-context": "mock",
            "contexts": [{"name": "mock", "context": {"cluster": "mock"}}],
            "clusters": [{"name": "mock", "cluster": cluster}],
        }
        self.kubeconfig.write_text(json.dumps(config))
        return self

    def __exit__(self, *_):
        self._server.close()

    def expire_watches(self):
        """Meanwhile a third of the pods were replaced, and the scheduler reworded all the rest."""
        with self.changed:
            self.first_pod += PODS // 3
            self._nodes_seen -= 1
            self.expiries += 1
            self.changed.notify_all()

    def iterate(self, start):
        """Logs an iteration that finds no group for any workload, and no node to remove."""
        pods = [f"default/{_pod_name(self.first_pod + n)}" for n in range(WORKLOADS)]
        named = [f"Pod {name} is unschedulable" for name in pods[:_NAMED_PODS]]
        named.append(f"{PODS - _NAMED_PODS} other pods are also unschedulable")
        lines = big.logged(start, big.messages(named, pods, NODES))
        stamp = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%f}000Z"
        with self.changed:
            self.lines += [f"{stamp} {line}\n".encode() for line in lines]
            self.changed.notify_all()

    def collection(self, kind):
        """How many items it has, and what makes the nth."""
        began, first = self._began, self.first_pod
        message = f"0/{self._nodes_seen} nodes are available: {self._nodes_seen} Insufficient cpu."
        return {
            "nodes": (NODES, lambda n: _padded(_node(n, began), NODE_BYTES)),
            "pods": (PODS, lambda n: _padded(_pod(first + n, began, message), POD_BYTES)),
            "events": (EVENTS, lambda n: _event(first + n, began + 300)),
            "own": (1, lambda _: self._own),
        }.get(kind, (0, None))


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        url, cluster = urlsplit(self.path), self.server.cluster
        query, kind = dict(parse_qsl(url.query)), url.path.rpartition("/")[2]
        kind = "own" if url.path.endswith(f"{NAMESPACE}/pods") else kind
        if "/proxy/" in url.path:  # The chart does not grant it.
            self.send_error(403)
        elif kind == "log" and query["previous"] == "true":
            self.send_error(400)
        elif kind == "log":
            self._answer(_log(cluster, follow=query["follow"] == "true"))
        elif "watch" in query:
            self._answer(_watch(cluster, kind))
        else:
            self._answer(_list(*cluster.collection(kind), query), "gzip")

    def _answer(self, chunks, encoding="identity"):
        self.send_response(200)
        self.send_header("Content-Encoding", encoding)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for chunk in chain(filter(None, chunks), [b""]):
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))


def _list(count, item, query):
    """It is made beforehand, so that it arrives as fast as a real server's would."""
    first = int(query.get("continue", 0))
    end = min(first + int(query.get("limit", count)), count)
    metadata = {"resourceVersion": "1", "continue": str(end) if end < count else ""}
    gzip = zlib.compressobj(1, wbits=31)
    body = [gzip.compress(b'{"metadata":%b,"items":[' % _encoded(metadata))]
    body += (gzip.compress(b"," * (n > first) + _encoded(item(n))) for n in range(first, end))
    return [*body, gzip.compress(b"]}"), gzip.flush()]


def _watch(cluster, kind):
    with cluster.changed:
        cluster.watches.append(kind)
        expiries = cluster.expiries
        cluster.changed.wait_for(lambda: cluster.expiries > expiries)
    yield _encoded(_GONE) + b"\n"


def _log(cluster, follow):
    sent = len(cluster.lines)
    yield b"".join(cluster.lines[:sent])
    while follow:
        with cluster.changed:
            while not (lines := cluster.lines[sent:]):
                cluster.changed.wait()
        sent += len(lines)
        yield b"".join(lines)
