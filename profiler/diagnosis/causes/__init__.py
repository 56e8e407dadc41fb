"""Every cause, by tier. Within a tier, the earlier wins an iteration."""

from profiler.diagnosis.cause import Cause
from profiler.diagnosis.causes import (
    blind,
    cloud,
    early_end,
    failed_nodes,
    no_node,
    normal,
    persistent,
    process,
    rbac,
    scale_down,
    slow,
    slow_calls,
)

CAUSES: dict[str, Cause] = {
    each.id: each
    for each in (
        process.autoscaler_absent,
        process.standby,
        process.lost_leadership,
        process.bad_config,
        process.crash_restart,
        process.killed,
        blind.cache_not_synced,
        rbac.forbidden,
        blind.discovery_failure,
        blind.apiserver_unreachable,
        blind.loop_stalled,
        early_end.silent_exit,
        cloud.provider_error,
        cloud.provider_throttled,
        cloud.group_size_mismatch,
        cloud.bad_node_template,
        early_end.cluster_unhealthy,
        early_end.iteration_error,
        failed_nodes.node_never_registered,
        failed_nodes.node_not_ready,
        no_node.no_node_groups,
        failed_nodes.group_backoff,
        no_node.group_unhealthy,
        no_node.max_size,
        no_node.resource_limit,
        no_node.no_fit,
        no_node.scheduler_disagrees,
        slow_calls.client_throttled,
        slow_calls.server_throttled,
        slow_calls.apiserver_slow,
        slow.provider_slow,
        slow.simulation_slow,
        slow.cpu_starved,
        slow.slow_iteration,
        persistent.retry_loop,
        persistent.pod_waiting,
        scale_down.scale_down_failed,
        scale_down.scale_down_blocked,
        normal.pods_too_new,
        normal.scaled_up,
        normal.scaled_down,
        normal.waiting_for_nodes,
        normal.nothing_to_do,
        normal.unknown,
    )
}

UNKNOWN = normal.unknown
