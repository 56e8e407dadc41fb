"""What a big cluster's autoscaler shows at --v=4: 1,000 busy nodes, and 500 pods that fit none.

The lines are worded, and the objects and the metrics page are sized, as real ones are.
"""

from datetime import UTC, datetime

from tests.support.data import rows_of

NODES, PODS, GROUPS, WORKLOADS = 1000, 500, 10, 50
SCAN_SECONDS, WORK_SECONDS = 10, 0.5
PERIOD = SCAN_SECONDS + WORK_SECONDS

_API = "https://127.0.0.1:6443/api/v1/namespaces/kube-system/configmaps/cluster-autoscaler-status"
_BUCKETS = "".join(
    f'cluster_autoscaler_function_duration_seconds_bucket{{function="f{n // 30}",le="{n}"}} 1\n'
    for n in range(1500)
)
_PAGE = [
    line
    for line in rows_of("healthy-scale-up", "metrics")[-1]["text"].splitlines(keepends=True)
    if not any(
        word in line for word in ("function=", "last_activity", "process_start", "pods_count")
    )
]


def stamp(at):
    return f"{datetime.fromtimestamp(at, UTC):%Y-%m-%dT%H:%M:%SZ}"


def node(number, created, heartbeat=None):
    name, group = f"node-{number:05}", f"group-{number % GROUPS}"
    times = {"lastHeartbeatTime": stamp(heartbeat or created), "lastTransitionTime": stamp(created)}
    images = [
        {
            "names": [f"example.test/app-{n}@sha256:{n:064}", f"example.test/app-{n}:1"],
            "sizeBytes": n,
        }
        for n in range(50)
    ]
    labels = {f"example.test/label-{n}": "value" for n in range(20)}
    return {
        "kind": "Node",
        "metadata": {
            "name": name,
            "creationTimestamp": stamp(created),
            "labels": labels | {"eks.amazonaws.com/nodegroup": group},
        },
        "spec": {"providerID": f"test://{name}"},
        "status": {"conditions": [{"type": "Ready", "status": "True"} | times], "images": images},
    }


def pod(number, created):
    variables = [{"name": f"SETTING_{n}", "value": "x" * 40} for n in range(30)]
    waiting = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    why = {"message": "0/1000 nodes are available: 1000 Insufficient cpu."}
    return {
        "kind": "Pod",
        "metadata": {"name": f"pod-{number}", "namespace": "default"},
        "spec": {"containers": [{"name": "app", "image": "example.test/app", "env": variables}]},
        "status": {
            "phase": "Pending",
            "conditions": [waiting | why | {"lastTransitionTime": stamp(created)}],
        },
    }


def iteration(start, first_pod=0, grow_to=None, thinned=1):
    """About 2,000 lines, divided by `thinned`. With `grow_to`, it asks group-0 for a node."""
    pods = [f"default/pod-{first_pod + n}" for n in range(PODS // thinned)]
    named = [f"Pod {name} is unschedulable" for name in pods]
    return logged(start, messages(named, pods[: WORKLOADS // thinned], NODES // thinned, grow_to))


def messages(about_pending_pods, checked_pods, nodes, grow_to=None):
    return [
        "Starting main loop",
        "Filtering out schedulables",
        "No schedulable pods",
        *about_pending_pods,
        "Upcoming 0 nodes",
        *(
            f"Pod {name} can't be scheduled on group-{group}, predicate checking error: "
            "Insufficient cpu; predicateName=NodeResourcesFit; reasons: Insufficient cpu; "
            "debugInfo="
            for group in range(GROUPS)
            for name in checked_pods
        ),
        f"Scale-up: setting group group-0 size to {grow_to}" if grow_to else "No expansion options",
        "Calculating unneeded nodes",
        *(
            f"Node node-{n:05} unremovable: cpu requested (75% of allocatable) is above the "
            "scale-down utilization threshold"
            for n in range(nodes)
        ),
        "Starting scale down",
        *(f"{method} {_API} 200 OK in 5 milliseconds" for method in ("GET", "PUT")),
    ]


def logged(start, messages):
    step, lines, second = WORK_SECONDS / len(messages), [], None
    for place, message in enumerate(messages):
        at = start + place * step
        if int(at) != second:
            second = int(at)
            clock = f"{datetime.fromtimestamp(second, UTC):%m%d %H:%M:%S}"
        lines.append(f"I{clock}.{int(at % 1 * 1e6):06}       1 file.go:123] {message}")
    return lines


def metrics_page(now, first_start, whole=True, pods=PODS):
    """At `now`, for iterations PERIOD apart. Unless `whole`, it lacks the buckets' 120 kB."""
    begun, into = divmod(now - first_start, PERIOD)
    done = int(begun) + (into >= WORK_SECONDS)
    series = {
        "process_start_time_seconds": int(first_start) - SCAN_SECONDS,
        'cluster_autoscaler_last_activity{activity="main"}': int(now - into),
        'cluster_autoscaler_function_duration_seconds_count{function="main"}': done,
        'cluster_autoscaler_function_duration_seconds_sum{function="main"}': done * WORK_SECONDS,
        'cluster_autoscaler_unschedulable_pods_count{type="unschedulable"}': pods,
    }
    own = [f"{name} {value}\n" for name, value in series.items()]
    return "".join([*own, *_PAGE, _BUCKETS * whole])
