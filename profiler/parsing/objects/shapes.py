"""The fields of Kubernetes objects that are read. No other is kept, or reaches a recording."""

from datetime import datetime
from functools import lru_cache

from msgspec import Struct, field


class _Shape(Struct, rename="camel", omit_defaults=True):
    pass


class Reference(_Shape):
    kind: str = ""
    namespace: str = ""
    name: str = ""
    controller: bool = False


class Metadata(_Shape):
    name: str = ""
    namespace: str = ""
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner_references: list[Reference] = []


class Condition(_Shape):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""
    last_transition_time: datetime | None = None


class Taint(_Shape):
    key: str = ""
    value: str = ""
    effect: str = ""


class NodeSpec(_Shape):
    provider_id: str = field(name="providerID", default="")
    taints: list[Taint] = []


class NodeStatus(_Shape):
    allocatable: dict[str, str | float] = {}
    conditions: list[Condition] = []


class Node(_Shape, tag_field="kind", tag="Node"):
    metadata: Metadata
    spec: NodeSpec = field(default_factory=NodeSpec)
    status: NodeStatus = field(default_factory=NodeStatus)


class Limits(_Shape):
    cpu: str | float | None = None


class Resources(_Shape):
    limits: Limits | None = None
    requests: dict[str, str | float] = {}


class Port(_Shape):
    host_port: int = 0


class Container(_Shape):
    name: str = ""
    image: str = ""
    command: list[str] = []
    args: list[str] = []
    resources: Resources | None = None
    restart_policy: str = ""
    ports: list[Port] = []


class Present(_Shape):
    """A field of which only the presence matters."""


class EmptyDir(_Shape):
    medium: str = ""


class Volume(_Shape):
    name: str = ""
    empty_dir: EmptyDir | None = None
    host_path: Present | None = None
    persistent_volume_claim: Present | None = None
    ephemeral: Present | None = None


class Expression(_Shape):
    key: str = ""
    operator: str = ""
    values: list[str] = []


class SelectorTerm(_Shape):
    match_expressions: list[Expression] = []
    match_fields: list[Expression] = []


class NodeSelector(_Shape):
    node_selector_terms: list[SelectorTerm] = []


_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


class NodeAffinity(_Shape):
    required: NodeSelector | None = field(name=_REQUIRED, default=None)


class PodAffinityTerm(_Shape):
    topology_key: str = ""


class PodAffinity(_Shape):
    required: list[PodAffinityTerm] = field(name=_REQUIRED, default_factory=list)


class Affinity(_Shape):
    node_affinity: NodeAffinity | None = None
    pod_affinity: PodAffinity | None = None
    pod_anti_affinity: PodAffinity | None = None


class Toleration(_Shape):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""


class Spread(_Shape):
    when_unsatisfiable: str = ""


class PodSpec(_Shape):
    node_name: str = ""
    containers: list[Container] = []
    init_containers: list[Container] = []
    resources: Resources | None = None
    overhead: dict[str, str | float] = {}
    node_selector: dict[str, str] = {}
    affinity: Affinity | None = None
    tolerations: list[Toleration] = []
    topology_spread_constraints: list[Spread] = []
    priority: int = 0
    scheduler_name: str = ""
    volumes: list[Volume] = []
    resource_claims: list[Present] = []


class StateDetail(_Shape):
    reason: str = ""
    message: str = ""
    exit_code: int = 0
    started_at: datetime | None = None
    finished_at: datetime | None = None


class ContainerState(_Shape):
    waiting: StateDetail | None = None
    running: StateDetail | None = None
    terminated: StateDetail | None = None


class ContainerStatus(_Shape):
    name: str = ""
    restart_count: int = 0
    state: ContainerState = field(default_factory=ContainerState)
    last_state: ContainerState = field(default_factory=ContainerState)


class PodStatus(_Shape):
    phase: str = ""
    nominated_node_name: str = ""
    conditions: list[Condition] = []
    init_container_statuses: list[ContainerStatus] = []
    container_statuses: list[ContainerStatus] = []


class Pod(_Shape, tag_field="kind", tag="Pod"):
    metadata: Metadata
    spec: PodSpec = field(default_factory=PodSpec)
    status: PodStatus = field(default_factory=PodStatus)


class StatusData(_Shape):
    status: str = ""


class ConfigMap(_Shape, tag_field="kind", tag="ConfigMap"):
    metadata: Metadata
    data: StatusData = field(default_factory=StatusData)


class Source(_Shape):
    component: str = ""


class Event(_Shape, tag_field="kind", tag="Event"):
    metadata: Metadata
    involved_object: Reference = field(default_factory=Reference)
    source: Source = field(default_factory=Source)
    reason: str = ""
    message: str = ""
    last_timestamp: datetime | None = None


class LabelSelector(_Shape):
    match_labels: dict[str, str] = {}
    match_expressions: list[Expression] = []


class BudgetSpec(_Shape):
    selector: LabelSelector | None = None


class BudgetStatus(_Shape):
    disruptions_allowed: int = 0


class PodDisruptionBudget(_Shape, tag_field="kind", tag="PodDisruptionBudget"):
    metadata: Metadata
    spec: BudgetSpec = field(default_factory=BudgetSpec)
    status: BudgetStatus = field(default_factory=BudgetStatus)


Shape = Node | Pod | ConfigMap | Event | PodDisruptionBudget


@lru_cache(maxsize=1024)  # so that the pods of one second share one number
def epoch(stamp: datetime | None) -> float | None:
    return stamp.timestamp() if stamp else None
