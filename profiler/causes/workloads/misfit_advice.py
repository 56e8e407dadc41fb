"""Chooses the fix for a pod that does not fit, in the group that comes nearest to taking it."""

import re
from collections.abc import Sequence

from profiler.causes.providers import declaration
from profiler.causes.workloads.misfits import (
    amount,
    may_be_a_taint,
    taint_hides_labels,
)
from profiler.cluster.workloads.refusals import (
    GroupFit,
    Misfit,
    MisfitKind,
    misfits_in_words,
    misfits_of,
)
from profiler.cluster.workloads.state import PodVerdict, TemplateMismatch
from profiler.loop.process import ProcessView
from profiler.model.facts import groups
from profiler.model.facts.process import Provider
from profiler.model.placement import HOSTNAME
from profiler.parsing.patterns import regex

DESCRIBE = "`kubectl -n <pod-namespace> describe pod <pod>`"
_SEE_THE_RULE = "To see the rule, run `kubectl -n <pod-namespace> get pod <pod> -o yaml`"
# A provider puts these resources and labels into a template without being told.
_KNOWN_TO_PROVIDERS = re.compile(r"cpu|memory|pods|.*kubernetes\.io/(?:os|arch|instance-type)")
_OF_A_CONDITION = regex(r"node\.[\w.]*kubernetes\.io/(?:not-ready|un\w+|\w+-pressure|network-\w+)")
# Each is a format with the `group`, and with the `domain` of the misfit's topology key.
_FIXES: dict[MisfitKind, str] = {
    "claim": (
        "Fix the pod's PersistentVolumeClaim, because no node is added until it is bound. To see "
        "what is wrong with it, run `kubectl -n <pod-namespace> describe {claim}`."
    ),
    "devices": (
        "Find out why the pod's ResourceClaim cannot be allocated: `kubectl -n <pod-namespace> "
        "describe resourceclaims`. A DRA driver on the nodes of {group} must publish matching "
        "devices. To see them, run `kubectl get deviceclasses,resourceslices`."
    ),
    "anti-affinity": (
        "Add a node group in another {domain}, change the pod's anti-affinity from required to "
        f"preferred, or run fewer replicas. {_SEE_THE_RULE}."
    ),
    "affinity": (
        "Start the pods that this pod must run next to, or add a node group in their {domain}. Or "
        f"change the pod affinity from required to preferred. {_SEE_THE_RULE}."
    ),
    "spread": (
        "Add or grow a node group in the {domain} that has the fewest of these pods. Or loosen the "
        "pod's topology spread constraint: raise `maxSkew`, or set `whenUnsatisfiable: "
        f"ScheduleAnyway`. {_SEE_THE_RULE}."
    ),
}
# These are by the scheduler's words, for refusals that have no kind of their own.
_RARE_FIXES = {
    "free ports": "Change the pod's `hostPort`. A DaemonSet uses that port on each new node.",
    "max volume count": (
        "Give the pod fewer volumes, or add a node group whose instance type can attach more."
    ),
    "enough free storage": (
        "Create the pod's volume in a StorageClass that is not local to a node, or add the node by "
        "hand. A simulated node has no CSIStorageCapacity, so it seems to have no room."
    ),
    "were unschedulable": (
        "Uncordon a node of the group, or upgrade the autoscaler. It has copied a cordoned node as "
        "its template."
    ),
    "were not ready": (
        "Repair or delete the group's unready nodes. The autoscaler has copied one as its template."
    ),
    "ReadWriteOncePod": "Stop the other pod that uses the claim. No new node would help.",
    "non-existent pv": (
        "Restore the PersistentVolume that the pod's claim is bound to, or recreate the claim. No "
        "new node would help."
    ),
}
_IF_TAINTED = "Add a toleration to the pod if the node group that it should run on has a taint."
ALLOW_DESCRIBE = "Add `eks:DescribeNodegroup` to the autoscaler's IAM policy."
SPLIT_BY_ZONE = "into one group for each zone, and set `--balance-similar-node-groups`"
_LABEL_THE_GPUS = (
    " If the group has had nodes before, give its nodes the provider's GPU label "
    "(`k8s.amazonaws.com/accelerator` on AWS). Without it, the autoscaler can copy a node whose "
    "GPU is not ready yet."
)
_CLUSTER_API_DEVICES = (
    " While the group has no nodes, the autoscaler knows its devices only from the annotations "
    "`capacity.cluster-autoscaler.kubernetes.io/dra-driver` and `/gpu-count`."
)


def advice_for_no_fit(verdict: PodVerdict, provider: Provider) -> str | None:
    """Returns the fix for the nearest group. It blames the pod only if the group is right."""
    for note in verdict.notes:
        if isinstance(note, groups.TemplateIncomplete):
            return f"{ALLOW_DESCRIBE} The pod itself may need no change."
        if isinstance(note, groups.SpansZones):
            return (
                f"Split node group {note.group} {SPLIT_BY_ZONE}. The autoscaler assumes that all "
                "nodes of a group are in one zone, so the pod itself may need no change."
            )
    # A group at zero comes first, since its template may be all that is wrong.
    for group in sorted(verdict.nearest, key=lambda each: not each.empty):
        if misfits := misfits_of(group, verdict.pod.requirements):
            fix = _fix_all(misfits, group, provider)
            untolerant = may_be_a_taint(misfits[0]) and not _has_own_tolerations(verdict)
            if untolerant or taint_hides_labels(verdict):
                return f"{_IF_TAINTED} If not, {fix[0].lower()}{fix[1:]}"
            return fix
    said = " ".join(group.fit.said for group in verdict.nearest)
    return next((fix for words, fix in _RARE_FIXES.items() if words in said), None)


def advice_for_volume(refusal: str, provider: Provider) -> str | None:
    """Returns the fix if the scheduler refuses a pod for its volume, which few groups can solve."""
    for misfit in misfits_in_words(refusal, None)[:1]:
        if misfit.kind == "claim":
            return _FIXES["claim"].format(claim=f"pvc {misfit.name}".strip())
        if misfit.kind == "volume":
            return _reach_the_volume(misfit, provider)
    return None


def advice_for_mismatch(
    mismatch: TemplateMismatch, verdict: PodVerdict, process: ProcessView, provider: Provider
) -> str | None:
    """Returns the fix for a template that promises more than the group's nodes have."""
    misfits = mismatch.misfits or misfits_in_words(mismatch.said, verdict.pod.requirements)
    if not misfits:
        return None
    misfit = misfits[0]
    declared = _declared(misfit, misfit.offered or 0, provider)
    if misfit.kind == "resource":
        return (
            "Lower the pod's request, or give node group <group> larger nodes. Also set "
            f"{declared}, so that the autoscaler knows what a node really offers."
        )
    if misfit.kind == "label":
        return (
            "Add that label to the nodes of node group <group>, in the kubelet's `--node-labels`. "
            f"Or remove {declared}."
        )
    if process.managed:
        passing = (
            "rename it so that its key starts with "
            "`startup-taint.cluster-autoscaler.kubernetes.io/`"
        )
    else:
        old = (process.release or (1, 29)) < (1, 29)
        passing = f"set `--{'ignore' if old else 'startup'}-taint={misfit.key or 'KEY'}`"
    return (
        f"If the taint is removed once the node has started, {passing}. The autoscaler then waits "
        "for the node, and does not add more. If the taint is permanent, tell the autoscaler about "
        f"it: set {declared}."
    )


def _has_own_tolerations(verdict: PodVerdict) -> bool:
    """Returns whether the pod tolerates more than the API server makes every pod tolerate."""
    tolerations = verdict.pod.requirements.tolerations if verdict.pod.requirements else ()
    return any(not each.key.startswith("node.kubernetes.io/") for each in tolerations)


def undeclared(group: GroupFit, verdict: PodVerdict, provider: Provider) -> str | None:
    """Returns where to declare what the pod needs, if the group's template may just lack it."""
    misfits = misfits_of(group, verdict.pod.requirements) if group.fit.takes is False else ()
    lacking = (each for each in misfits if _may_be_undeclared(each, group))
    return next((_declared(each, each.wanted, provider) for each in lacking), None)


def _may_be_undeclared(misfit: Misfit, group: GroupFit) -> bool:
    declarable = misfit.kind in ("resource", "label") or (misfit.kind == "volume" and misfit.key)
    from_template = group.empty is not False and not group.fit.misfits
    return bool(declarable) and from_template and not _KNOWN_TO_PROVIDERS.fullmatch(misfit.key)


def _fix_all(misfits: Sequence[Misfit], group: GroupFit, provider: Provider) -> str:
    """Returns a fix for each resource that is short, and for one misfit of each other kind."""
    firsts: dict[tuple[MisfitKind, str], Misfit] = {}
    for each in misfits:
        firsts.setdefault((each.kind, each.key if each.kind == "resource" else ""), each)
    # If the labels differ, the pod is not meant for these nodes, and the rest is moot.
    if label := firsts.get(("label", "")):
        return _fix(label, group, provider)
    # What is surely lacking comes before what the template may only fail to declare.
    ordered = sorted(firsts.values(), key=lambda each: _may_be_undeclared(each, group))
    fixes = (_fix(each, group, provider).removesuffix(".") for each in ordered)
    sentences = dict.fromkeys(sentence for fix in fixes for sentence in fix.split(". "))
    return ". ".join(sentences) + "."


def _fix(misfit: Misfit, group: GroupFit, provider: Provider) -> str:
    name = f"node group {group.name}" if group.name else "the node group"
    match misfit.kind:
        case "taint":
            return _tolerate(misfit, name, provider)
        case "resource":
            fix = _make_room(misfit, name)
        case "label":
            fix = _match_the_labels(misfit, group)
        case "affinity" if misfit.key == HOSTNAME:
            return (
                "Make room on a node that runs the pods which this pod must run next to, or change "
                "the pod affinity from required to preferred. A new node would not help, because "
                "it has none of those pods."
            )
        case "anti-affinity" if misfit.key == HOSTNAME:
            return (
                "Narrow the label selector of the pod's anti-affinity. It matches pods that run on "
                f"every node, such as {misfit.name}."
            )
        case "spread" if "missing required label" in group.fit.said:
            fix = (
                f"Give the nodes of {name} the label that the pod's `topologyKey` names, and "
                f"declare it in the group's node template. {_SEE_THE_RULE}."
            )
        case "volume":
            fix = _reach_the_volume(misfit, provider)
        case kind:
            domain = "zone" if misfit.key.endswith("zone") else f"`{misfit.key}` domain"
            domain = domain if misfit.key else "zone (or other topology domain)"
            fix = _FIXES[kind].format(group=name, domain=domain, claim=f"pvc {misfit.name}".strip())
            fix += _CLUSTER_API_DEVICES * (kind == "devices" and provider == "clusterapi")
    if not _may_be_undeclared(misfit, group):
        return fix
    if misfit.wanted:
        has = f"really have {amount(misfit.key, misfit.wanted)} of {misfit.key}"
    elif misfit.kind == "resource":
        has = f"really have {misfit.key}"
    else:
        has = f"really have `{misfit.text}`" if misfit.text else "really suit the pod"
    state = "The group has no nodes, so" if group.empty else "While a group has no nodes,"
    where = _declared(misfit, misfit.wanted, provider)
    return (
        f"If the nodes of {name} {has}, set {where}. Otherwise, {fix[0].lower()}{fix[1:]} {state} "
        "the autoscaler knows only what the group's tags and settings declare."
    ) + _LABEL_THE_GPUS * (misfit.key == "nvidia.com/gpu" and group.empty is None)


def _tolerate(taint: Misfit, group: str, provider: Provider) -> str:
    if taint.key.endswith("agent-not-ready") and provider not in ("aks", "gke"):
        return (
            f"Set `--startup-taint={taint.key}` on the autoscaler (`--ignore-taint` before 1.29). "
            "An agent removes this taint once a new node has started, so the pod should not "
            "tolerate it."
        )
    if taint.key == "ToBeDeletedByClusterAutoscaler":
        return (
            f"Wait until the node of {group} that is being removed has gone, or remove this taint "
            "from it if the removal has stopped. The pod should not tolerate the taint."
        )
    if _OF_A_CONDITION.fullmatch(taint.key):
        return (
            f"Repair or delete the nodes of {group} that have the taint `{taint.key}`. Kubernetes "
            "sets it for a node's condition, so the pod should not tolerate it."
        )
    if not taint.key:
        return (
            f"Give the pod a toleration for the taint of {group}. If the pod should not run there, "
            f"add another node group for it. To see its tolerations, run {DESCRIBE}."
        )
    value = f'value: "{taint.value}"' if taint.value else "operator: Exists"
    return (
        f"Add `{{key: {taint.key}, {value}}}` to the pod's tolerations. If it should not run on "
        f"{group}, add another group for it."
    )


def _match_the_labels(label: Misfit, group: GroupFit) -> str:
    if group.meant and group.fit.misfits:
        return (
            f"Remove `{label.text}` from the pod's nodeSelector or affinity, or add a matching "
            f"label in the settings of node group {group.name}."
        )
    fix = "Correct the pod's nodeSelector or affinity, or add a node group that has these labels"
    return f"{fix}. To see the pod's selector, run {DESCRIBE}."


def _make_room(misfit: Misfit, group: str) -> str:
    if misfit.key == "pods":
        return f"Raise the kubelet's `maxPods` in {group}, or run fewer DaemonSets on its nodes."
    room = (misfit.offered or 0) - (misfit.taken or 0)
    request = f"{'CPU' if misfit.key == 'cpu' else misfit.key} request".lstrip()
    if misfit.key not in ("cpu", "memory") or room <= 0:
        lower = (
            f"Lower the pod's {request}, or add a node group whose nodes have enough. To see the "
            f"pod's requests, run {DESCRIBE}."
        )
        return lower + " Remember that DaemonSets use part of each node." * (
            misfit.key in ("cpu", "memory")
        )
    most = _as_request(misfit.key, room)
    limit = (
        f"{most} or less"
        if misfit.checked and misfit.taken
        else f"less than {most} (DaemonSets need some too)"
    )
    lower = f"Lower the pod's {request} to {limit}, or give {group} larger nodes."
    if misfit.wanted > (misfit.offered or 0):
        return lower
    return (
        f"{lower} Lowering the requests of the DaemonSets would also help. To list them, run "
        "`kubectl get daemonsets -A`."
    )


def _as_request(resource: str, thousandths: int) -> str:
    """Writes an amount of CPU or memory as people write a request. It is never rounded up."""
    if resource == "cpu":
        return f"{thousandths}m" if thousandths % 1000 else amount(resource, thousandths)
    mebibytes = thousandths // 1000 // 2**20
    return f"{mebibytes}Mi" if mebibytes % 1024 else f"{mebibytes // 1024}Gi"


def _reach_the_volume(volume: Misfit, provider: Provider) -> str:
    if volume.key == HOSTNAME:
        return (
            f"Bring back node {volume.value}, or make room on it. The pod's volume is local to "
            "that node, so no new node would help."
        )
    if volume.text:
        return (
            f"Add a node group whose nodes all have `{volume.text}`, which the pod's volume needs. "
            "Or restore the volume from a snapshot, in a zone that has a node group."
        )
    declared = declaration(provider, "label", "topology.kubernetes.io/zone", "ZONE")
    return (
        "Add a node group in the zone of the pod's volume. If that zone has a group with no nodes, "
        f"set {declared}. To see the volume's zone, run `kubectl describe pv`."
    )


def _declared(misfit: Misfit, quantity: int, provider: Provider) -> str:
    value = amount(misfit.key, quantity) if quantity else misfit.value
    kind = misfit.kind if misfit.kind == "resource" or misfit.kind == "taint" else "label"
    return declaration(provider, kind, misfit.key, value)
