"""The autoscaler's flags that are known to be harmless. Any other could hold a secret."""

_HARMLESS = """
    v vmodule logging-format profiling cloud-provider write-status-configmap
    leader-elect leader-elect-lease-duration leader-elect-renew-deadline leader-elect-retry-period
    scan-interval frequent-loops-enabled max-inactivity max-failing-time
    kube-client-qps kube-client-burst kube-api-content-type record-duplicated-events

    nodes max-nodes-total cores-total memory-total gpu-total enforce-node-group-min-size
    expander estimator balance-similar-node-groups scale-up-from-zero parallel-scale-up
    new-pod-scale-up-delay expendable-pods-priority-cutoff enable-provisioning-requests
    max-nodes-per-scaleup max-nodegroup-binpacking-duration max-binpacking-time
    max-node-provision-time max-total-unready-percentage ok-total-unready-count
    initial-node-group-backoff-duration max-node-group-backoff-duration
    node-group-backoff-reset-timeout startup-taint ignore-taint status-taint

    scale-down-enabled scale-down-unready-enabled scale-down-unneeded-time scale-down-unready-time
    scale-down-utilization-threshold scale-down-gpu-utilization-threshold
    scale-down-delay-after-add scale-down-delay-after-delete scale-down-delay-after-failure
    scale-down-delay-type-local scale-down-simulation-timeout unremovable-node-recheck-timeout
    scale-down-non-empty-candidates-count scale-down-candidates-pool-ratio
    scale-down-candidates-pool-min-count ignore-daemonsets-utilization
    ignore-mirror-pods-utilization skip-nodes-with-system-pods skip-nodes-with-local-storage
    skip-nodes-with-custom-controller-pods min-replica-count max-bulk-soft-taint-count
    max-bulk-soft-taint-time max-empty-bulk-delete max-scale-down-parallelism
    max-drain-parallelism max-graceful-termination-sec max-pod-eviction-time
    node-deletion-delay-timeout node-deletion-batcher-interval node-delete-delay-after-taint
    cordon-node-before-terminating daemonset-eviction-for-empty-nodes
    daemonset-eviction-for-occupied-nodes
"""
HARMLESS_FLAGS = frozenset(_HARMLESS.split())
