"""`run` and `doctor` with no flag: they find the autoscaler, or work from objects without it."""

import pytest

from tests.live.saved_cluster import create_deployment, ensure_namespace
from tests.live.stand_ins import closed_port
from tests.support.autoscaler import Autoscaler
from tests.support.running import Profiler
from tests.support.waiting import eventually

pytestmark = pytest.mark.server

# The namespace, the labels, and the container's name, image and command.
INSTALLS = {
    "the upstream chart": (
        "scaling",
        {"app.kubernetes.io/name": "aws-cluster-autoscaler", "app.kubernetes.io/instance": "ca"},
        (
            "aws-cluster-autoscaler",
            "registry.k8s.io/autoscaling/cluster-autoscaler:v1.35.0",
            "./cluster-autoscaler",
        ),
    ),
    "kops": (
        "kube-system",
        {"app": "cluster-autoscaler"},
        ("cluster-autoscaler", "mirror.example/ca@sha256:" + "0" * 64, "./cluster-autoscaler"),
    ),
    "OpenShift": (
        "openshift-machine-api",
        {"cluster-autoscaler": "default", "k8s-app": "cluster-autoscaler"},
        ("cluster-autoscaler", "quay.example/ocp-art-dev@sha256:" + "0" * 64, "cluster-autoscaler"),
    ),
    "Cluster API": (
        "capi-system",
        {"app": "ca"},
        ("manager", "example.test/ca", "/cluster-autoscaler"),
    ),
}


@pytest.fixture
def doctor(cli, plane):
    return lambda: " ".join(cli("doctor", "--kubeconfig", plane.kubeconfig()).out.split())


@pytest.fixture
def install(plane, kubelet):
    made = []

    def install(namespace, labels, container, name="scaler"):
        own = dict(zip(("name", "image"), container, strict=False))
        own["command"] = [container[2], f"--address=:{closed_port()}"]
        ensure_namespace(plane, namespace)
        create_deployment(plane, namespace, name, labels, own)
        pod = {"metadata": {"name": f"{name}-1", "labels": labels}, "spec": {"containers": [own]}}
        kubelet.run_pod(namespace, pod)
        made.append((namespace, name))

    yield install
    for namespace, name in made:
        plane.call("DELETE", f"/apis/apps/v1/namespaces/{namespace}/deployments/{name}")
        kubelet.delete_pod(namespace, f"{name}-1")


@pytest.mark.parametrize("how", INSTALLS)
def test_doctor_finds_it_however_it_was_installed(how, install, doctor):
    operator = ("cluster-autoscaler-operator", "example.test/op", "cluster-autoscaler-operator")
    install("openshift-machine-api", {"k8s-app": "operator"}, operator, "operator")
    install(*INSTALLS[how])

    assert f"ok pod container {INSTALLS[how][2][0]} of {INSTALLS[how][0]}/scaler-1" in doctor()


def test_of_two_autoscalers_neither_is_guessed_at(install, doctor):
    install(*INSTALLS["kops"])
    install(*INSTALLS["OpenShift"])
    told = doctor()

    assert "there are 2 autoscalers" in told
    assert "`--namespace kube-system --selector app=cluster-autoscaler`" in told


def test_with_no_sign_of_an_autoscaler_doctor_does_not_say_that_all_is_well(doctor):
    told = doctor()

    assert "no pod in this cluster runs the autoscaler" in told
    assert "there is no status ConfigMap" in told


def test_run_finds_it_with_the_charts_rights(plane, kubelet, account, tmp_path):
    with (
        Autoscaler("max-size-round-trips", plane=plane, kubelet=kubelet) as ca,
        Profiler(tmp_path, f"--kubeconfig={account.kubeconfig}") as run,
    ):
        ca.play(skip=30, until=45)
        run.wait_for("log", "objects")
        eventually(lambda: run.metric("current_cause", cause="max-size") == 1)


def test_run_with_no_pod_in_sight_traces_node_adds_from_objects(plane, kubelet, account, tmp_path):
    with (
        Autoscaler("v135-healthy-scale-up", plane=plane, kubelet=kubelet, managed=True) as ca,
        Profiler(tmp_path, f"--kubeconfig={account.kubeconfig}") as run,
    ):
        run.wait_for("objects")
        ca.play()
        eventually(lambda: run.metric("node_adds_total", outcome="completed"), 120)
        report = run.report()

        assert run.metric("last_complete_iteration_timestamp_seconds")
    assert {add["node"] for add in report["node_adds"]} & {a["node"] for a in ca.truth["node_adds"]}
    assert all(add["trace_id"] for add in report["node_adds"])
    assert [f["cause"] for f in report["findings"] if f["tier"] < 6 and not f["harmless"]] == []


def test_run_with_no_pod_in_sight_names_a_waiting_workload(plane, kubelet, account, tmp_path):
    with (
        Autoscaler("max-size-round-trips", plane=plane, kubelet=kubelet, managed=True) as ca,
        Profiler(tmp_path, f"--kubeconfig={account.kubeconfig}") as run,
    ):
        run.wait_for("objects")
        ca.play(skip=10)
        eventually(lambda: run.metric("workload_pending_pods", cause="max-size"))

        assert run.metric("finding_active", cause="max-size")
