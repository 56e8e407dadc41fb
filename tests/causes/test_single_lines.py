"""One line of each kind that the autoscaler's source can log gets a title and a fix of its own."""

import pytest

from profiler.text import quoted
from tests.causes.test_excerpts import log
from tests.support.answers import explained

AWS = "F Failed to create AWS Manager: "
AZURE = "F Failed to create Azure Manager: "
RESIZE = "E Failed to scale up: failed to increase node group size: "
TEMPLATE = "E Unable to build proper template node for wren: "
SETTING, CLOUD = "A flag or a setting is invalid", "A call to the cloud fails"
WARNING, ERROR = "The autoscaler logs a warning", "The autoscaler logs an error"

LINES = [
    ("F Failed to build Kubernetes client configuration: open /run/token: no such file", SETTING, "automountServiceAccountToken"),
    ("F cannot build management cluster config: stat /mnt/value: no such file", SETTING, "Mount the kubeconfig"),
    ("F Failed to start metrics: listen tcp :8085: bind: address already in use", SETTING, "`--address`"),
    (AWS + "unsupported discoverer specified: label", SETTING, "`--node-group-auto-discovery`"),
    ("W Error while trying to delete nodes from wren: MachineDeployment wren is under rolling update", "Failed instances are not deleted", "a rollout that is stuck"),
    ("F no node group discovery options specified", SETTING, "`--nodes`"),
    ("F Failed to get pool type: unsupported ocid value.", SETTING, "`--nodes`"),
    ("F failed to create rancher cloud provider: unable to read cloud config file", SETTING, "`--cloud-config`"),
    ("F Failed to create DigitalOcean manager: access token is not provided", SETTING, "`--cloud-config`"),
    ('F Could not create gRPC client: could not open Cert configuration file "/c"', SETTING, "`--cloud-config`"),
    ('F Failed to create magnum manager: unable to access cluster "k": Resource not found', SETTING, "`--cluster-name`"),
    ("F Couldn't access cloud provider pricing for price expander: Not implemented", SETTING, "`--expander`"),
    ("F No node config present for node group id `wren` error: <nil>", SETTING, "setting that the error names"),
    ("F Failed to create GCE Manager: google: could not find default credentials", CLOUD, "`--cloud-provider`"),
    (AWS + "Post https://autoscaling.eu-west-1.amazonaws.com/: x509: no roots", CLOUD, "CA bundle"),
    (AWS + "failed to refresh cached credentials, no EC2 IMDS role found", CLOUD, "Pod Identity"),
    (AWS + "failed to retrieve credentials: InvalidIdentityToken: no provider", CLOUD, "OIDC provider"),
    (AWS + "AccessDenied: Not authorized to perform sts:AssumeRoleWithWebIdentity", CLOUD, "trust policy"),
    (AWS + "open /run/eks.amazonaws.com/serviceaccount/token: permission denied", CLOUD, "fsGroup"),
    (AWS + "SignatureDoesNotMatch: the signature does not match", CLOUD, "Renew"),
    ("F Failed to create AWS SDK Provider: failed to determine AWS region", CLOUD, "AWS_REGION"),
    (AZURE + "Failed to refresh the Token: Identity not found", CLOUD, "ARM_USER_ASSIGNED_IDENTITY_ID"),
    ("F Could not create OCI cloud provider: Error Code: NotAuthorizedOrNotFound.", CLOUD, "dynamic group"),
    ("E Error on gRPC call NodeGroups: rpc error: code = Unavailable desc = no route", CLOUD, "gRPC server"),
    ("E Failed to query launch template wren: UnauthorizedOperation", CLOUD, "ec2:DescribeLaunchTemplateVersions"),
    ("E Failed to list: error while looking for instances of ASG: {wren}", CLOUD, "no such resource"),
    (RESIZE + 'Resizing a cluster when status is "UPDATE_IN_PROGRESS"', CLOUD, "other operation"),
    (RESIZE + "Target size 5 requested outside Max: 10, Min: 6", CLOUD, "same minimum and maximum"),
    (RESIZE + "New SetDesiredCapacity value 11 is above max value 10", "A node group is at its maximum size", "Raise the maximum"),
    (RESIZE + "422 This size would exceed your droplet limit", "A node group is in backoff", "Raise the quota"),
    (TEMPLATE + 'ASG "wren" uses the unknown EC2 instance type "m9.large"', "A node template cannot be built", "static-instance-list=false"),
    ("E Failed to get node group for node-a: wrong id: expected format aws:///<zone>/<name>", ERROR, "providerID"),
    ("E Couldn't get autoscaling options for ng: wren", ERROR, "newest patch release"),
    ('E Failed to write status configmap: configmaps "s": the object has been modified', ERROR, "second autoscaler"),
    ("E Error while adding test Node: template-node-for-wren is there: twice", ERROR, "lines that follow"),
    ('E informers/factory.go:134: Failed to watch *v1.Node: Get "https://10.0.0.1/api/v1/nodes": EOF', "The API server is unreachable", "API server is healthy"),
    ("E Failed to evict pod web-1, error: it would violate the pod's disruption budget.", ERROR, "get pdb"),
    ("E Failed to list *v1beta1.CSINode: the server could not find the requested resource", "The autoscaler is stuck at start-up", "minor version"),
    ("W Failed to remove node aws:///a/i-1: No managed instance found", "New instances never join", "providerID"),
    ("I Pod web-1 can't be scheduled on wren, predicate checking error: node(s) had untolerated taint {node.cilium.io/agent-not-ready: true}", "The pods fit no node group", "--startup-taint=node.cilium.io/agent-not-ready"),
    ("I Regenerating instance to ASG map for ASGs: []", "No node groups were found", "k8s.io/cluster-autoscaler/enabled"),
    ("W ASG wren scaling failed with description: SpotMaxPriceTooLow", "Instances fail to launch", "Spot price of node group wren"),
    ("W Instance group wren cannot provision any more nodes!", "Instances fail to launch", "describe-scaling-activities"),
    ("W Readiness for node group wren not found", "A node group has no Nodes", "instance of node group wren"),
    ("W Priority expander: node group wren not found in priority expander configuration.", "The expander skips a node group", "matches node group wren"),
    ('W ignoring vmss "wren" because of no minimum size specified', "A node group is ignored", "`min` and `max`"),
    ("I Overriding status of node node-a, which seems to have unready GPU", "A node counts as not ready", "describe node node-a"),
    ("I Instance group wren has only 1 instances created while requested count is 3.", "A node group lacks instances", "describe-scaling-activities"),
    ("W Node node-a has no providerId", "A Node has no providerID", "--provider-id"),
    ("W Failed to check cloud provider has instance for node-a: node is not present in aws", "A node is in no node group", "tags"),
    ('W Found multiple availability zones for ASG "wren"; using eu-west-1a for zone label', "A node group spans zones", "each zone"),
    ("I failed to find place for shop/web-1: no node", "A pod fits no existing node", "-n shop describe pod web-1"),
    ("I Scale down status: scaleDownForbidden=true scaleDownInCooldown=true", "Scale-down is in cooldown", "delay-after-add"),
    ("W Failed to revert timed-out scale-up for node group wren: attempt to delete existing nodes", "The warning is harmless", "the fault elsewhere"),
    ("E Failed to scale up: Wrong id: expected format aws:///<zone>/<name>, got", "An error ends iterations", "kubelet's `--provider-id`"),
    ("E Failed to scale up: AliCloud: unexpected ProviderID format, providerID=", "An error ends iterations", "kubelet's `--provider-id`"),
    ("E Failed to remove unregistered nodes: min size reached, nodes will not be deleted", CLOUD, "never joined"),
    ("W Cluster is not ready for autoscaling: wrong number of nodes for node group: wren expected: 5 actual: 4", "A group's target size is wrong", "instance of node group wren that has no Node"),
    ("I Some node group target size was fixed, skipping the iteration", "A group's target size is wrong", "has fewer instances than its target"),
    ("I Pod web-1 can't be scheduled on wren, predicate checking error: Insufficient nvidia.com/gpu", "The pods fit no node group", "GPU label"),
    ('I predicate "NodeAffinity" didn\'t pass', "The pods fit no node group", "nodeSelector"),
    ("F Failed to create magnum manager: could not create container-infra client: No suitable endpoint", CLOUD, "openstack catalog list"),
    (RESIZE + 'Status=400 Code="PropertyChangeNotAllowed"', CLOUD, "newest patch release"),
    (RESIZE + "VM has reported a failure when processing extension 'boot'", "A node group is in backoff", "start-up script"),
    ("E unable to find which node group the node node-a belongs to", ERROR, "providerID"),
    ("I failed to acquire lease kube-system/cluster-autoscaler", "This replica is on standby", "get lease"),
    ("I Skipping node-a - node group min size reached", "A node is not removed", "Lower the group's minimum"),
    ("I Pod shop/web-1 can be moved to template-node-for-wren-123456789012-upcoming-0", "Waiting for nodes", "failed launch"),
]  # fmt: skip


@pytest.fixture
def screen_for(cli, tmp_path):
    def explain(paste):
        (file := tmp_path / "paste.txt").write_text(paste)
        return " ".join(cli("explain", file).out.split())

    return explain


@pytest.mark.parametrize(("line", "title", "fix"), LINES)
@pytest.mark.parametrize("has_header", [True, False])
def test_a_line_alone_gets_its_title_and_its_fix(screen_for, line, title, fix, has_header):
    screen = screen_for(log(line) if has_header else f"{line[2:]}\n")

    assert screen.startswith(f"Now: {title} (")
    assert fix in screen.partition("What to do next")[2]


EVENT = "  Normal  {}  18m  cluster-autoscaler  {}\n  Warning  FailedScheduling  1m  default-scheduler  0/2 nodes are available: 2 Insufficient cpu.\n"
CRASHING = """Containers:
  cluster-autoscaler:
    Image:          example.com/cluster-autoscaler:v1.31.0
    State:          Waiting
      Reason:       CrashLoopBackOff
    Last State:     Terminated
      Reason:       OOMKilled
      Exit Code:    137
      Finished:     Tue, 16 Aug 2022 10:00:20 +0200
"""


@pytest.mark.parametrize(
    ("paste", "title", "fix"),
    [
        (log('I FLAG: --cores-total="0:320000"'), "The autoscaler is starting", "--previous"),
        (log("I No candidates for scale down"), "A node is not removed", "`--v=4`"),
        (log("I Pod shop/web-1 can be moved to node-a"), "Waiting for the scheduler", "FailedScheduling"),
        (log("I Throttling request took 2s, request: PUT:https://10.0.0.1/api/v1/nodes/a"), "Calls wait for the QPS limit", "--kube-client-qps"),
        (EVENT.format("TriggeredScaleUp", "pod triggered scale-up: [{wren 1->2 (max: 8)}]"), "Waiting for nodes", "failed launch"),
        (EVENT.format("NotTriggerScaleUp", "pod didn't trigger scale-up (it wouldn't fit if a new node is added)"), "Pods wait for a node", "maximum"),
        (log("I Pod shop/web-1 is unschedulable", "I Upcoming 0 nodes", "I No expansion options"), "Pods wait for a node", "--node-group-auto-discovery"),
        (log("I Scale-up: setting group wren size to 3", "E Update of scale set wren failed: ZonalAllocationFailed"), ERROR, "another instance type"),
        (log("I No unschedulable pods", "I Scale down status: scaleDownInCooldown=true"), "No problem is seen", "delay-after-add"),
        (log('I Registering ASG wren') + log("I Watch close").replace("10:00", "10:30"), "Not enough data", "`--v=4`"),
        ("> Pod didn't trigger scale-up: 2 max node group size reached\n", "A node group is at its maximum size", "maximum"),
        ("0/2 nodes are available: 2 Insufficient cpu.\n", "Pods wait for a node", "check that the autoscaler runs"),
        ("9s Warning FailedScheduling pod/web-1 0/2 nodes are available: 2 Too many pods.\n", "Pods wait for a node", "describe pod web-1"),
        ("9s Warning ScaleDownFailed node/node-a failed to drain the node, aborting ScaleDown\n", "Removing a node fails", "get pdb"),
        (log("I Scale-up: setting group wren size to 3") + log("I Pod shop/web-1 is unschedulable").replace("10:00", "10:04"), "A resize may block the loop", "audit log"),
        (CRASHING, "The autoscaler was killed", "memory limit"),
        ("InsufficientInstanceCapacity: none is left\n", CLOUD, "Add another instance type"),
        ("ZONE_RESOURCE_POOL_EXHAUSTED\nTry again later.\n", CLOUD, "Add another instance type"),
    ],
)  # fmt: skip
def test_a_paste_with_no_error_gets_its_title_and_its_next_step(screen_for, paste, title, fix):
    screen = screen_for(paste)

    assert screen.startswith(f"Now: {title} (")
    assert fix in screen.partition("What to do next")[2]


def test_a_pod_that_was_scheduled_later_is_not_said_to_wait(screen_for):
    screen = screen_for(
        "9m Warning FailedScheduling pod/web-1 0/2 nodes are available: 2 Too many pods.\n"
        "7m Normal Scheduled pod/web-1 Successfully assigned shop/web-1 to node-a\n"
    )

    assert screen.startswith("Now: The pod has a node (")
    assert "Pod shop/web-1 is bound to node node-a" in screen


TRIGGERED = "cluster-autoscaler  TriggeredScaleUp  pod triggered scale-up: [{wren 3->4 (max: 9)}]\n"
ASSIGNED = "default-scheduler  Scheduled  Successfully assigned web-1 to node-a\n"
NO_ROOM = "default-scheduler  FailedScheduling  0/3 nodes are available: 3 Too many pods.\n"


@pytest.mark.parametrize(
    ("rows", "title"),
    [
        ([NO_ROOM, TRIGGERED, ASSIGNED], "The pod has a node"),
        ([ASSIGNED, NO_ROOM, TRIGGERED], "Waiting for nodes"),
        ([NO_ROOM, TRIGGERED, ASSIGNED, ASSIGNED.replace("web", "db")], "Waiting for nodes"),
    ],
)
def test_rows_without_a_name_are_of_the_bound_pod_only_if_no_other_can_be_meant(
    screen_for, rows, title
):
    assert screen_for("".join(rows)).startswith(f"Now: {title} (")


def test_pods_that_only_events_name_are_not_taken_for_all_pods(screen_for):
    screen = screen_for(
        "kube-system 9s Normal Scheduled pod/dns Successfully assigned kube-system/dns to node-a\n"
        "shop 8s Normal Scheduled pod/db-0 Successfully assigned shop/db-0 to node-a\n"
        "shop 5s Normal NotTriggerScaleUp pod/web-1 pod didn't trigger scale-up: 1 max node group "
        "size reached\n"
    )

    assert "No node is added for pod shop/web-1" in screen


def test_refused_pods_of_two_namespaces_are_not_taken_for_all_pods(screen_for):
    row = "{} 9s Warning FailedScheduling pod/web-1 0/2 nodes are available: 2 Too many pods.\n"

    assert "every namespace's Pods" in screen_for(row.format("kube-system") + row.format("shop"))


def test_a_binding_whose_names_are_hidden_still_ends_the_wait(screen_for):
    screen = screen_for(
        "Events:\n"
        "  Warning FailedScheduling 9s default-scheduler 0/3 nodes are available: 3 Too many pods.\n"
        "  Normal Scheduled 5s default-scheduler Successfully assigned <ns>/<pod> to <node>\n"
    )

    assert "Pods wait" not in screen


BOUND_BEFORE = (
    "31m Normal TriggeredScaleUp pod/db-0 pod triggered scale-up: [{wren 1->2 (max: 5)}]\n"
    "30m Normal Scheduled pod/db-0 Successfully assigned shop/db-0 to node-a\n"
)


@pytest.mark.parametrize(
    "later",
    [
        "2m Warning FailedScheduling pod/db-0 0/3 nodes are available: 3 Insufficient cpu.",
        "2m Warning FailedScheduling pod/web-1 0/3 nodes are available: 3 Insufficient cpu.",
        "2m Normal ScaleDown pod/db-0 deleting pod for node scale down",
        "2m Normal Preempted pod/db-0 Preempted by a pod on node node-a",
    ],
)
def test_an_earlier_binding_hides_no_later_trouble(screen_for, later):
    assert "is bound to" not in screen_for(f"{BOUND_BEFORE}{later}\n")


@pytest.mark.parametrize("age", ["2m", "<unknown>"])
def test_an_undated_refusal_comes_before_its_pods_binding(screen_for, age):
    screen = screen_for(
        "Events:\n"
        "  Normal NotTriggerScaleUp 9m cluster-autoscaler pod didn't trigger scale-up: 1 max node "
        "group size reached\n"
        f"  Normal Scheduled {age} default-scheduler Successfully assigned shop/db-0 to node-a\n"
        "  Warning FailedScheduling <unknown> default-scheduler 0/3 nodes are available: 3 "
        "Insufficient cpu.\n"
    )

    assert "Pod shop/db-0 is bound to node node-a" in screen


def test_an_undated_refusal_in_a_list_can_be_of_a_later_pod_with_the_same_name(screen_for):
    screen = screen_for(
        f"{BOUND_BEFORE}<unknown> Warning FailedScheduling pod/db-0 0/3 nodes are available: 3 "
        "Insufficient cpu.\n"
    )

    assert "is bound to" not in screen


def test_each_heading_of_events_starts_another_pod(screen_for):
    screen = screen_for(
        "Events:\n  Normal NotTriggerScaleUp 4m cluster-autoscaler pod didn't trigger scale-up: 1 "
        "max node group size reached\n\n"
        "Events:\n  Normal Scheduled 3m default-scheduler Successfully assigned shop/db-0 to node-a\n"
    )

    assert "maximum size" in screen


def test_no_pod_stands_for_several_that_are_bound(screen_for):
    described = "Name: {}\nNamespace: shop\nNode: node-a\nStatus: Running\nContainers:\n  app:\n    Image: web\n\n"
    screen = screen_for(described.format("web-1") + described.format("web-2"))

    assert "The input shows 2 pods with a node, and no pod that waits for one." in screen


def test_a_described_pod_that_is_bound_is_left_to_the_kubelet(screen_for):
    screen = screen_for(
        "Name: web-1\nNamespace: shop\nNode: node-a/10.0.0.1\nStatus: Pending\nContainers:\n"
        "  app:\n    Image: web\n    State: Waiting\n      Reason: ImagePullBackOff\n"
    )

    assert screen.startswith("Now: The pod has a node (")
    assert "It has not started: ImagePullBackOff" in screen


@pytest.mark.parametrize(
    "deleted", [[], ["I Deleting 1 from wren node group because of create errors"]]
)
def test_the_code_of_failed_instances_is_quoted_and_advised(screen_for, deleted):
    found = "I Found 1 instances with errorCode OutOfResource.QUOTA_EXCEEDED in nodeGroup wren"
    said, _, advice = screen_for(log(found, *deleted)).partition("What to do next")

    assert 'failed with the code "OutOfResource.QUOTA_EXCEEDED"' in said
    assert "quota" in advice


def test_a_fallback_to_the_static_list_is_no_exit(screen_for):
    error = "UnauthorizedOperation, falling back to static list with last update time: never"
    screen = screen_for(log(f"E Failed to generate AWS EC2 Instance Types: {error}"))

    assert "exits" not in screen
    assert "ec2:DescribeInstanceTypes" in screen


def test_an_idle_excerpt_also_says_why_its_node_stays(screen_for):
    screen = screen_for(
        log("I No unschedulable pods", "I Skipping node-a - node group min size reached")
    )

    assert screen.startswith("Now: No problem is seen (nothing-to-do, likely)")
    assert "Node node-a stays" in screen
    assert "Lower the group's minimum" in screen


def test_a_known_warning_leads_an_idle_excerpt(screen_for):
    screen = screen_for(
        log("W Couldn't find template for node group wren", "I No unschedulable pods")
    )

    assert screen.startswith(f"Now: {WARNING} (nothing-to-do, likely)")
    assert screen.count("scale-from-zero") == 1


def test_a_second_failing_group_is_not_left_out(screen_for):
    screen = screen_for(
        log(
            "W Disabling scale-up for node group lark until 2026-03-04 10:05:00 errorCode=full",
            "W Instance group wren cannot provision any more nodes!",
        )
    )

    assert "lark" in screen
    assert "wren" in screen


def test_a_date_in_a_message_gives_the_log_its_year(tmp_path):
    (file := tmp_path / "paste.txt").write_text(
        log("I node-a is unneeded since 2019-03-04 09:58:00.1 +0000 UTC duration 2m0s")
    )

    assert explained.__wrapped__(file)["now"]["time"].startswith("2019-03-04T10:00")


def test_a_long_error_loses_its_filler_before_its_key_words():
    wrapped = (
        "compute.VirtualMachineScaleSetsClient#CreateOrUpdate: Failure sending request: "
        "StatusCode=0 -- Original Error: autorest/azure: Service returned an error. Status=<nil> "
        'Code="OperationNotAllowed" Message="It would exceed the quota of Cores. In use: 7. '
        f'Please read more at https://example.com/{"x" * 300}."'
    )

    assert quoted(wrapped).endswith("It would exceed the quota of Cores. In use: 7.'")


FAILED_RESIZE = (
    "Warning  FailedToScaleUpGroup  2m  cluster-autoscaler  Scale-up failed for group wren: "
    "compute.Client#Resize: the request was refused; Code=InvalidParameter Target=subnet-7/wren-net"
)


@pytest.mark.parametrize("width", [80, 100, 132])
def test_an_event_that_a_terminal_wrapped_keeps_its_whole_error(screen_for, width):
    wrapped = [FAILED_RESIZE[at : at + width] for at in range(0, len(FAILED_RESIZE), width)]

    assert "Target=subnet-7/wren-net" in screen_for("\n".join(wrapped))


@pytest.mark.parametrize(
    "after", ["Any idea what this means?", "Failed to scale up: lark is gone", "$ kubectl get pods"]
)
def test_the_line_after_a_long_event_is_not_taken_for_its_rest(screen_for, after):
    assert f"wren-net{after[0]}" not in screen_for(f"{FAILED_RESIZE}\n{after}\n")


def test_a_wrong_target_names_the_minimum_that_keeps_failed_instances(screen_for):
    screen = screen_for(
        log(
            "W Error while trying to delete nodes from wren: min size reached, nodes will not go",
            "I Decreasing size of wren, expected=5 current=3 delta=-2",
            "E Failed to fix node group sizes: failed to decrease wren: existing nodes",
        )
    )

    assert "Lower the minimum size of wren" in screen


def test_a_backoff_on_azure_quotes_the_error_that_came_in_the_background(screen_for):
    screen = screen_for(
        log(
            'E virtualMachineScaleSetsClient.CreateOrUpdate for scale set "wren" failed: ZonalFull',
            "W Disabling scale-up for node group wren until 2026-03-04 10:05:00 errorCode=other",
        )
    )

    assert "ZonalFull" in screen.partition("What to do next")[0]
