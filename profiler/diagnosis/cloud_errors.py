"""From a provider's error to its kind, and from that to the advice that fixes it."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from profiler.diagnosis.providers import Provider

_AWS_ACTIVITIES = "aws autoscaling describe-scaling-activities --auto-scaling-group-name <group>"
_AZURE_LOG = "az monitor activity-log list -g <node-resource-group> --status Failed"
_IDENTITY = (
    "To see the identity that it runs as: `kubectl -n <namespace> describe pod <autoscaler-pod>`."
)
_AKS_IDENTITY = (
    "The cluster's identity needs its role on the node resource group: `az aks show -g "
    "<resource-group> -n <cluster> --query identity`."
)
_FULL_ERROR: dict[Provider, str] = {
    "aws": f"The cloud's own account is in `{_AWS_ACTIVITIES}`.",
    "azure": f"The cloud's own account is in `{_AZURE_LOG}`.",
    "gce": "The cloud's own account is in `gcloud compute instance-groups managed list-errors`.",
    "clusterapi": "The reason is on the failed Machine: `kubectl describe machines -A`.",
    "": "The failure is in `kubectl -n <namespace> get events --field-selector type=Warning`.",
}


class Kind(NamedTuple):
    """Errors that one thing fixes."""

    name: str
    pattern: str
    advice: str
    next_step: Mapping[Provider, str] = _FULL_ERROR


# The first that matches decides. Some codes hold another kind's word, so the order matters.
KINDS = (
    # AWS calls every launch failure OutOfResource, and Azure every failed instance.
    Kind(
        "unsaid",
        r"placeholder-cannot-be-fulfilled|AWS cannot provision any more"
        r"|provisioning-state-failed|Azure failed to provision a node",
        "This code stands for any failure to launch, so find the real error first.",
    ),
    Kind(
        "network",
        r"IP_SPACE_EXHAUSTED|SubnetIsFull|InsufficientFreeAddresses|InsufficientSubnetSize"
        r"|not enough free addresses",
        "The subnet has no free address. Add a range or a subnet for <group>, or free some.",
    ),
    Kind(
        "reservation",
        r"RESERVATION_|INVALID_RESERVATION|ReservationCapacityExceeded",
        "The capacity reservation that <group> names is missing, used up or of another machine "
        "type. Correct it, or let the group run without it.",
    ),
    Kind(
        "launch-template",
        r"(?i:security group|key pair|launch template|image id|\bAMI\b|instance profile)"
        r".{0,120}?(?:does not exist|not found|[Ii]nvalid|not valid)"
        r"|Invalid(?:Group|KeyPair|AMIID|LaunchTemplate\w*|SubnetID)\.|InvalidKMSKey|ImageNotFound",
        "The launch template of <group> names something that is gone or unusable. Correct what "
        "the error names, in a new version of the template.",
    ),
    Kind(
        "policy",
        r"POLICY_CONSTRAINT|RequestDisallowedByPolicy|ScopeLocked|service control policy",
        "An organisation's policy or a lock forbids such instances. Change <group> to comply, or "
        "ask for an exemption.",
    ),
    Kind(
        "boot",
        r"VMExtensionProvisioning|OSProvisioningTimedOut",
        "The machine was made, and its start-up script failed. Check that the subnet of <group> "
        "reaches DNS, the API server and the image registry.",
    ),
    Kind(
        "machine",
        r"\bProvisioningFailed",
        "A machine of <group> could not be provisioned, and this code does not say why.",
        {"": _FULL_ERROR["clusterapi"]},
    ),
    Kind(
        "quota",
        r"QUOTA_EXCEEDED|(?:Quota|Count|(?<!Request)(?<![Rr]ate)Limit)Exceeded|exceeding approved"
        r"|[Qq]uota.{0,60}exceeded|resource_limit_exceeded|more vCPU capacity than",
        "The account is at a limit. Raise the quota that the error names, or free some of it.",
        {
            "aws": "Its value is in `aws service-quotas list-service-quotas --service-code ec2`.",
            "azure": "Its use is in `az vm list-usage --location <region> -o table`.",
            "gce": "Its use is in `gcloud compute regions describe <region>`.",
        },
    ),
    Kind(
        "placement",
        r"placement_error",
        "The placement group of <group> has no room. Use another, or none.",
    ),
    Kind(
        "capacity",
        r"Insufficient\w*Capacity|INSUFFICIENT_CAPACITY|RESOURCE_POOL_EXHAUSTED|STOCKOUT"
        r"|AllocationFailed|SkuNotAvailable|resource_unavailable|Unfulfill|[Oo]ut of (?:host )?cap"
        r"|no (?:Spot )?capacity|sufficient \S* ?capacity|not available in region",
        "The cloud has no such machines there, which no quota changes. Give these pods a group "
        "with another instance type or zone.",
    ),
    Kind(
        "credentials",
        r"ExpiredToken|InvalidClientTokenId|NoCredentialProv|[Cc]redentials|AADSTS|invalid_grant"
        r"|AssumeRoleWithWebIdentity|HCLOUD_TOKEN|\bunauthorized\b|Unauthenticated",
        "The cloud does not accept the autoscaler's credentials, which is not Kubernetes RBAC. "
        "Renew them, or repair the role's trust in its service account.",
        {"aks": _AKS_IDENTITY, "": _IDENTITY},
    ),
    Kind(
        "permission",
        r"AccessDenied|UnauthorizedOperation|AuthorizationFailed|PERMISSIONS?_(?:ERROR|DENIED)"
        r"|NotAuthorized|not authorized|PermissionDenied|Error 403",
        "The cloud denies a permission, which is not Kubernetes RBAC. Grant the action that the "
        "error names, to the identity that it names.",
        {"aks": _AKS_IDENTITY, "": _IDENTITY},
    ),
    Kind(
        "conflict",
        r"\bConflict|OperationPreempted|ScalingActivityInProgress",
        "Another operation on <group> is under way. Let it end, or find what keeps starting one.",
    ),
    Kind(
        "annotation",
        r"invalid m(?:ax|in) annotation",
        "One group's size annotation is not valid, and that hides every group. Correct it.",
        {"": "They are in `kubectl get machinedeployments,machinesets,machinepools -A -o yaml`."},
    ),
    Kind(
        "flags",
        r"can ?not be used together|Failed to parse pool spec",
        "The provider refuses its flags. Correct those that the error names.",
        {"": "They are in `kubectl -n <namespace> describe pod <autoscaler-pod>`."},
    ),
)
_UNKNOWN = Kind("unknown", "", "Fix what the cloud's error names.")


@lru_cache(maxsize=256)
def kind_of(error: str) -> Kind:
    return next((kind for kind in KINDS if re.search(kind.pattern, error, re.DOTALL)), _UNKNOWN)


def advice_for_error(error: str, provider: Provider) -> str | None:
    """None for an error of no known kind."""
    kind = kind_of(error)
    return None if kind is _UNKNOWN else _with_next_step(kind, provider)


def advice_for_failed_scale_up(error: str, provider: Provider) -> str:
    return _with_next_step(kind_of(error), provider)


def _with_next_step(kind: Kind, provider: Provider) -> str:
    cloud: Provider = "azure" if provider == "aks" else provider
    steps = {"": _FULL_ERROR[""], **kind.next_step}
    return f"{kind.advice} {steps.get(provider) or steps.get(cloud) or steps['']}"
