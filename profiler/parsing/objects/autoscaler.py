"""Tells the autoscaler's pods from others, however it was installed."""

import re
from typing import Any

from profiler.parsing.patterns import regex

# The upstream chart and manifests, kops, OpenShift, Cluster API and Gardener all keep this word in
# the container's command, its image or its name. Their labels have nothing in common.
_NAME = regex(r"(?:[\w.-]*-)?cluster-autoscaler(?:-(?:amd64|arm64|s390x))?")
_OWN_FLAG = regex(r"(?<!\S)--?(?:nodes|node-group-auto-discovery|cloud-provider)[= ]")
_OPERATOR = regex(r"autoscaler-operator|ca-profiler")


def autoscaler_container(pod: dict[str, Any]) -> str | None:
    """The name of the pod's container that runs the Cluster Autoscaler, if one does."""
    for container in (pod.get("spec") or {}).get("containers") or ():
        command, arguments = container.get("command") or [], container.get("args") or []
        name, image = container.get("name", ""), container.get("image", "")
        program = command[0].rpartition("/")[2] if command else ""
        repository = re.split("[:@]", image.rpartition("/")[2])[0]
        if _OPERATOR.search(f"{name} {program} {repository}"):
            continue
        if any(map(_NAME.fullmatch, (program, repository, name))) or (
            "autoscaler" in f"{name} {program} {repository}"
            and _OWN_FLAG.search(" ".join([*command, *arguments]))
        ):
            return str(name)
    return None
