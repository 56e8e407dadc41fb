"""Puts what kubectl printed of a recorded cluster into a real API server, as if it were now."""

import re
import time
from datetime import UTC, datetime, timedelta

import yaml

from tests.support.autoscaler import CONTAINER, NAMESPACE, POD, pod_manifest
from tests.support.data import DATA, text_of

_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ])\d\d:\d\d:\d\d")
_HEADER = re.compile(r"^([IWEF])(\d{4} \d\d:\d\d:\d\d)", re.MULTILINE)
_SERVERS_OWN = ("resourceVersion", "uid", "creationTimestamp", "managedFields", "generation")
_PATHS = {
    "Node": "/api/v1/nodes",
    "Pod": "/api/v1/namespaces/{}/pods",
    "Event": "/api/v1/namespaces/{}/events",
    "ConfigMap": "/api/v1/namespaces/{}/configmaps",
    "PodDisruptionBudget": "/apis/policy/v1/namespaces/{}/poddisruptionbudgets",
}


class SavedCluster:
    def __init__(self, plane, recording):
        self._plane, folder = plane, DATA / "busy" / recording
        self._objects = text_of(folder / "kubectl/everything.yaml.xz")
        self._log = text_of(folder / "autoscaler.log.xz")
        self._year = _DATE.search(self._objects)[0][:4]
        self._end = self._time_of(_HEADER.findall(self._log)[-1][1])

    def restore(self):
        """All but the autoscaler's pod."""
        for item in (each for each in self._items() if each["metadata"]["name"] != POD):
            meta = item["metadata"] = {
                key: value for key, value in item["metadata"].items() if key not in _SERVERS_OWN
            }
            if namespace := meta.get("namespace"):
                ensure_namespace(self._plane, namespace)
            path = _PATHS[item["kind"]].format(namespace)
            self._plane.call("POST", path, item)
            if item["kind"] == "Node":  # it was tainted as not ready
                taints = {"taints": item["spec"].get("taints")}
                self._plane.call("PATCH", f"{path}/{meta['name']}", {"spec": taints})
            elif "status" in item:
                self._plane.call(
                    "PATCH", f"{path}/{meta['name']}/status", {"status": item["status"]}
                )
            if item["kind"] == "Pod":
                self._ensure_deployment(item)

    def renew_status(self, age=0):
        """As an iteration would have, so many seconds ago."""
        [status] = [item for item in self._items() if item["kind"] == "ConfigMap"]
        text = _shifted(status["data"]["status"], timedelta(seconds=-age))
        path = f"{_PATHS['ConfigMap'].format(NAMESPACE)}/{status['metadata']['name']}"
        self._plane.call("PATCH", path, {"data": {"status": text}})

    def run_autoscaler(self, kubelet, address):
        """Its pod, with the recorded log, which ends now."""
        pod = pod_manifest(POD, ["./cluster-autoscaler", "--v=4", f"--address={address}"])
        shift = self._shift()
        log = _HEADER.sub(lambda m: f"{m[1]}{self._time_of(m[2]) + shift:%m%d %H:%M:%S}", self._log)
        kubelet.run_pod(NAMESPACE, pod)[CONTAINER].append(*_shifted(log, shift).splitlines())

    def _items(self):
        documents = yaml.load_all(_shifted(self._objects, self._shift()), _AsJson)
        return [item for each in documents for item in each.get("items", [each])]

    def _shift(self):
        return timedelta(seconds=int(time.time() - self._end.timestamp()) - 1)

    def _time_of(self, header):
        return datetime.strptime(f"{self._year}{header}", "%Y%m%d %H:%M:%S").replace(tzinfo=UTC)

    def _ensure_deployment(self, pod):
        meta = pod["metadata"]
        for owner in meta.get("ownerReferences", ()):
            if owner["kind"] == "ReplicaSet":
                name = owner["name"].rpartition("-")[0]
                create_deployment(self._plane, meta["namespace"], name, {"app": name})


class _AsJson(yaml.CSafeLoader):
    """Leaves timestamps as text."""


_AsJson.add_constructor("tag:yaml.org,2002:timestamp", _AsJson.construct_yaml_str)


def _shifted(text, shift):
    return _DATE.sub(lambda m: (datetime.fromisoformat(m[0]) + shift).isoformat(m[1]), text)


def ensure_namespace(plane, namespace):
    plane.ensure("/api/v1/namespaces", {"metadata": {"name": namespace}})
    plane.ensure(
        f"/api/v1/namespaces/{namespace}/serviceaccounts", {"metadata": {"name": "default"}}
    )


def create_deployment(plane, namespace, name, labels, container=None, replicas=1):
    """No controller runs, so it makes no pod."""
    pod = {"containers": [container or {"name": "app", "image": "example.test/app"}]}
    spec = {
        "replicas": replicas,
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": pod},
    }
    path = f"/apis/apps/v1/namespaces/{namespace}/deployments"
    plane.ensure(path, {"metadata": {"name": name}, "spec": spec})
