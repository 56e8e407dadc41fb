"""The structured messages whose words differ from their printf twins'.

They are those of pull request 24 of kubernetes-sigs/cluster-autoscaler. A message that kept its
words needs no row. Where one has several, the first whose keys the record has is used.
"""

TWINS: list[tuple[str, str]] = [
    # client-go's, from Kubernetes 1.33.
    ("Waited before sending request", "Waited for {delay}, limiter - request: {verb}:{URL}"),
    ("Response", "{verb} {url} {status} in {milliseconds} milliseconds"),
    (
        "Got a Retry-After response",
        "Got a Retry-After {delay} response for attempt {attempt} to {url}",
    ),
    (
        "Lease is held by and has not yet expired",
        "lock is held by {holder} and has not yet expired",
    ),
    # The scheduler's, which never had a printf form.
    (
        "node had untolerated taints",
        "Node {node} has a taint that pod {pod} does not tolerate: {untoleratedTaint}",
    ),
    # The cluster's state, and the upkeep of its groups.
    ("Function completed", "Function {functionLabel} took {duration} to complete"),
    (
        "Found pods in the cluster",
        "Found {podsCount} pods in the cluster: {scheduledPodsCount} scheduled, "
        "{nominatedPodsCount} with nominated node, {unschedulablePodsCount} unschedulable, "
        "{unprocessedPodsCount} unprocessed by scheduler, {ignoredByAllowedSchedulersPodsCount}"
        " ignored by allowed schedulers (most likely using custom scheduler), "
        "{ignoredDueToDisallowedSchedulersPodsCount} ignored due to disallowed schedulers",
    ),
    (
        "Found pods in the cluster",
        "Found {podsCount} pods in the cluster: {scheduledPodsCount} scheduled, "
        "{unschedulablePodsCount} unschedulable,",
    ),
    (
        "Scale up in group finished successfully",
        "Scale up in group {nodeGroupName} finished successfully in {duration}",
    ),
    (
        "Scale-up timed out for node group after",
        "Scale-up timed out for node group {nodeGroupName} after {duration}",
    ),
    (
        "Disabling scale-up for node group",
        "Disabling scale-up for node group {nodeGroupId} until {backoffUntil}; "
        "errorClass={errorClass}; errorCode={errorCode}",
    ),
    (
        "Failed to find readiness information",
        "Failed to find readiness information for {nodeGroupName}",
    ),
    (
        "Failed adding nodes to group",
        "Failed adding {instancesCount} nodes ({previouslyUnseenInstancesCount} unseen "
        "previously) to group {nodeGroupId} due to {errorCode}; errorMessages={errorMessages}",
    ),
    (
        "Failed to fetch cloud provider node instances",
        "Failed to fetch cloud provider node instances for {nodeGroupId}, error {err}",
    ),
    (
        "Unable to build proper template node for node group",
        "Unable to build proper template node for {nodeGroupId}: {err}",
    ),
    (
        "Overriding status of node that seems to have startup taint",
        'Overriding status of node {node}, which seems to have startup taint "{key}"',
    ),
    (
        "Overriding status of node that seems to have unready GPU",
        "Overriding status of node {node}, which seems to have unready GPU",
    ),
    ("unregistered nodes present", "{unregisteredNodesCount} unregistered nodes present"),
    (
        "Removing unregistered nodes for node group",
        "Removing {nodesCount} unregistered nodes for node group {nodeGroupId}",
    ),
    (
        "Node group min size reached, skipping removal of unregistered nodes",
        "Node group {nodeGroupId} min size reached, skipping removal of {nodesCount} "
        "unregistered nodes",
    ),
    (
        "Failed to remove unregistered nodes from node group",
        "Failed to remove unregistered nodes from node group {nodeGroupId}: {err}",
    ),
    (
        "Deleting node group because of create errors",
        "Deleting {nodesToDeleteCount} from {nodeGroupId} node group because of create errors",
    ),
    (
        "Decreasing size",
        "Decreasing size of {nodeGroupId}, expected={targetSize} current={size} delta={delta}",
    ),
    (
        "Failed to remove NotStarted node from cluster snapshot",
        "Failed to remove NotStarted node {notStartedNode} from cluster snapshot: {err}",
    ),
    # Pending pods, and the scale-up.
    (
        "Pods marked as unschedulable can be scheduled. Some pods could have been skipped due "
        "to exceeding pending pod batching timeout.",
        "{unschedulableCandidatesCount} pods marked as unschedulable can be scheduled.",
    ),
    (
        "Filtered out daemon set pods",
        "Filtered out {daemonPodsCount} daemon set pods, {nonDaemonSetPodsCount} unschedulable "
        "pods left",
    ),
    (
        "Pod is too new to consider unschedulable",
        "Pod {pod} is {podAgeSeconds} seconds old, too new to consider unschedulable",
    ),
    (
        "Max total nodes in cluster reached",
        "Max total nodes in cluster reached: {maxNodesTotal}. Current number of ready nodes: "
        "{readyNodesCount}",
    ),
    ("Upcoming nodes", "Upcoming {nodesCount} nodes"),
    (
        "Skipping node group - max size reached",
        "Skipping node group {nodeGroupId} - max size reached",
    ),
    (
        "Skipping node group - atomic scale-up exceeds cluster node count limit",
        "Skipping node group {nodeGroupId} - atomic scale-up exceeds cluster node count limit",
    ),
    (
        "Skipping node group; error checking resource quotas",
        "Skipping node group {nodeGroupId}; error checking resource quotas: {err}",
    ),
    (
        "Skipping node group; quota exceeded, resources",
        'Skipping node group {nodeGroupId}; "{quotaId}" quota exceeded, resources: '
        "{exceededResources}",
    ),
    (
        "Node group is not ready for scaleup - unhealthy",
        "Node group {nodeGroupId} is not ready for scaleup - unhealthy",
    ),
    (
        "Node group is not ready for scaleup - backoff with status",
        "Node group {nodeGroupId} is not ready for scaleup - backoff with status: {backoffStatus}",
    ),
    ("No node info for node group", "No node info for: {nodeGroupId}"),
    ("No node info for best expansion option", "No node info for: {nodeGroupId}"),
    (
        "Pod can't be scheduled, predicate checking",
        "Pod {pod} can't be scheduled on {nodeGroupId}, predicate checking error: {err}",
    ),
    (
        "Other similar pods can't be scheduled",
        "{podCount} other pods similar to {pod} can't be scheduled on {nodeGroupId}",
    ),
    ("No pod can fit to node group", "No pod can fit to {nodeGroupId}"),
    (
        "Expanding Node Group would waste resources",
        "Expanding Node Group {nodeGroupId} would waste {wastedCpuPercent}% CPU, "
        "{wastedMemoryPercent}% Memory, {wastedResourcesMeanPercent}% Blended",
    ),
    (
        "Priority expander: chose the highest available node group",
        "priority expander: {nodeGroupId} chosen as the highest available",
    ),
    ("Found best node group option to resize", "Best option to resize: {nodeGroupId}"),
    ("Estimated nodes needed", "Estimated {nodeCount} nodes needed in {nodeGroupId}"),
    (
        "Cannot add all requested nodes to the node group due to resource quotas",
        "Only {nodeCount} nodes can be added to {nodeGroupId} due to resource quotas",
    ),
    (
        "Capping binpacking after exceeding threshold number of nodes",
        "Capping binpacking after exceeding threshold of {maxNodes} nodes",
    ),
    (
        "Capping size to max cluster total size",
        "Capping size to max cluster total size ({maxNodesTotal})",
    ),
    ("Executing final scale-up plan", "Final scale-up plan: {scaleUpInfos}"),
    ("Scale-up: setting group size", "Scale-up: setting group {nodeGroupId} size to {size}"),
    # The search for unneeded nodes, and their removal.
    (
        "Node should not be processed by cluster autoscaler (no node group config)",
        "Node {node} should not be processed by cluster autoscaler (no node group config)",
    ),
    ("Skipping node - no node group config", "Skipping {node} - no node group config"),
    (
        "Skipping node - node group min size reached",
        "Skipping {node} - node group min size reached (current: {currentSize}, min: {minSize})",
    ),
    (
        "Skipping node - node group min size reached",
        "Skipping {nodeName} - node group min size reached",
    ),
    (
        "Skipping node - scale down disabled annotation found",
        "Skipping {node} - scale down disabled annotation found",
    ),
    (
        "Skipping node from delete consideration - it is currently being deleted",
        "Skipping {node} from delete consideration - the node is currently being deleted",
    ),
    (
        "Skipping node from delete consideration - it is marked as no scale down",
        "Skipping {node} from delete consideration - the node is marked as no scale down",
    ),
    (
        "Skipped node from delete consideration - it is not autoscaled",
        "Skipped {node} from delete consideration - the node is not autoscaled",
    ),
    (
        "Skipping unready node from delete consideration - scale-down of unready nodes is disabled",
        "Skipping unready node {node} from delete consideration - scale-down of unready nodes "
        "is disabled",
    ),
    (
        "Skipping scale down for node in this batch - would violate minimum limits",
        "Skipping scale down of {node} in this batch - would violate minimum limits",
    ),
    (
        "Skipping scale down on node group due to recent activity",
        "Skipping scale down on node group {nodeGroupId} because it {activity} recently at {time}",
    ),
    (
        "Node unremovable: resource utilization is above the scale-down utilization threshold",
        "Node {node} unremovable: {resource} requested ({utilization}% of allocatable) is above"
        " the scale-down utilization threshold",
    ),
    (
        "Node has active on-completion pods, delaying scale down",
        "Node {node} has active on-completion pods, delaying scale down",
    ),
    ("Simulating node removal", "Simulating node {node} removal"),
    ("Node may be removed", "Node {node} may be removed"),
    ("Node cannot be removed", "Node {node} cannot be removed: {err}"),
    ("Node is not suitable for removal", "Node {node} is not suitable for removal: {err}"),
    ("Node is unneeded", "{nodeName} is unneeded since {since} duration {duration}"),
    ("Node is unneeded", "{nodeName} was unneeded for {duration}"),
    (
        "Scale-down calculation: ignoring unremovable nodes",
        "Scale-down calculation: ignoring {nodesCount} nodes unremovable in the last {timeout}",
    ),
    (
        "Some nodes skipped in scale down simulation due to timeout",
        "{skippedNodesCount} out of {nodesCount} nodes skipped in scale down simulation due to "
        "timeout.",
    ),
    (
        "Some nodes skipped in scale down simulation: unneeded nodes count already exceeded "
        "limit so no point in looking for more.",
        "{skippedNodesCount} out of {nodesCount} nodes skipped in scale down simulation: there "
        "are already {unneededNodesCount} unneeded nodes",
    ),
    (
        "Recording scale down status",
        "Scale down status: lastScaleUpTime={lastScaleUpTime} "
        "lastScaleDownDeleteTime={lastScaleDownDeleteTime} "
        "lastScaleDownFailTime={lastScaleDownFailTime} scaleDownForbidden={scaleDownForbidden} "
        "scaleDownInCooldown={scaleDownInCooldown}",
    ),
    ("Scale-down: removing empty node", 'Scale-down: removing empty node "{node}"'),
    (
        "Scale-down: removing node",
        "Scale-down: removing node {node}, utilization: {utilization}, pods to reschedule: "
        "{podsToReschedule}",
    ),
    (
        "Scale-down: couldn't delete node with drain",
        'Scale-down: couldn\'t delete node "{node}" with drain, {statusErr}, status error: {err}',
    ),
    (
        "Scale-down: couldn't delete empty node",
        "Scale-down: couldn't delete empty node, {statusErr}, status error: {err}",
    ),
    ("Failed to evict pod", "Failed to evict pod {pod}, error: {err}"),
    ("All pods removed node", "All pods removed from {node}"),
    ("Successfully added taints on node", "Successfully added {taints} on node {node}"),
    ("Successfully released on node", "Successfully released {taints} on node {node}"),
    ("Releasing taint on node", "Releasing taint {taint} on node {node}"),
    (
        "Error while adding taints on node",
        "Error while adding {taints} taints on node {node}: {err}",
    ),
    (
        "Error while releasing taints on node",
        "Error while releasing {taints} taints on node {node}: {err}",
    ),
    ("Soft taint adding error", "Soft taint on {node} adding error {err}"),
    ("Soft taint removal error", "Soft taint on {node} removal error {err}"),
    (
        "Wait for removing annotations on node",
        "Wait for removing {annotationPrefix} annotations on node {node}",
    ),
    (
        "Delay node deletion timed out for node, delay deletion annotation wasn't removed within "
        "timeout period, this might slow down scale down.",
        "Delay node deletion timed out for node {node}, after {timeout}",
    ),
    ("Not deleted yet", "Not deleted yet {pod}"),
    (
        "Skipping scale down for nodes from node group, all nodes have to be scaled down "
        "atomically",
        "Skipping scale down for {nodesCount} nodes from node group {nodeGroupId}, all "
        "{nodeGroupSize} nodes have to be scaled down atomically",
    ),
    # Nodes that scale-down could not judge.
    (
        "Node will not scale down, has no node group config.",
        "Node {node} will not scale down, has no node group config.",
    ),
    (
        "Failed to calculate utilization for node",
        "Failed to calculate utilization for {node}: {err}",
    ),
    (
        "Failed to check utilization thresholds for node",
        "Failed to check utilization thresholds for {node}: {err}",
    ),
    (
        "Failed to get scale down unneeded/unready time for node",
        "Failed to get scale down unneeded/unready time for {node}: {err}",
    ),
    ("Failed to check limits for node", "Failed to check limits for {node}: {err}"),
    ("Node group not found for node", "Node group not found for node {node}: {err}"),
    ("Error determining node group for node", "Error determining node group for {node}: {err}"),
    (
        "Error while checking node group for node",
        "Error while checking node group for {node}: {err}",
    ),
    (
        "Can't retrieve scale-down candidate from snapshot",
        "Can't retrieve scale-down candidate {node} from snapshot, err: {err}",
    ),
    (
        "Can't retrieve node from snapshot",
        "Can't retrieve node {nodeName} from snapshot, err: {err}",
    ),
    # A scale-up that is smaller than was needed, or that is for a group's minimum.
    (
        "Requested scale-up exceeds node group set capacity, capping",
        "Requested scale-up ({scaleUpSize}) exceeds node group set capacity, capping to {capacity}",
    ),
    (
        "Cannot add all needed nodes due to node group limits",
        "Can only add {totalCapacity} nodes due to node group limits, need {nodeCount} nodes",
    ),
    (
        "Ignoring node group when balancing: quota exceeded",
        "Ignoring node group {nodeGroupId} when balancing: quota exceeded",
    ),
    (
        "Ignoring node group when balancing: group is not ready for scaleup",
        "Ignoring node group {nodeGroupId} when balancing: group is not ready for scaleup",
    ),
    (
        "Error while trying to delete nodes",
        "Error while trying to delete nodes from {nodeGroupId}: {err}",
    ),
    (
        "ScaleUpToNodeGroupMinSize: node group is not ready to scale up",
        "ScaleUpToNodeGroupMinSize: node group is ready to scale up: {skipReason}",
    ),
    (
        "ScaleUpToNodeGroupMinSize: node group resource excceded",
        "ScaleUpToNodeGroupMinSize: node group resource excceded: {skipReason}",
    ),
    (
        "ScaleUpToNodeGroupMinSize: final scale-up plan",
        "ScaleUpToNodeGroupMinSize: final scale-up plan: {scaleUpInfos}",
    ),
]

# How the other messages of a working loop begin. They state no fact, yet are not unknown.
ROUTINE = (
    "AcceptableRanges have not been populated",
    "All unschedulable pods have been helped",
    "Built template based on",
    "Capping number of unregistered nodes",
    "Considering node for atomic",
    "Failed to find acceptable ranges",
    "Failed to get template node info",
    "Finished scale up salvo",
    "Found instances with errorCode",
    "Found longUnregistered Nodes",
    "Found similar node groups",
    "GRPC call to get best options",
    "GRPC server returned invalid nodeGroup ID",
    "Injecting upcoming node groups",
    "Marking node to be",
    "No node group for node",
    "Node became needed again",
    "Node: using maxNodeStartupTime",
    "Nodegroup is nil for node",
    "Pod has deletion timestamp set",
    "Removing autoscaler ",
    "Removing node condition taint",
    "Removing taint, when creating template",
    "Scale up salvo:",
    "Scale-down: waiting before",
    "ScaleUpToNodeGroupMinSize",
    "Skipping event processing",
    "Skipping upcoming nodes",
    "Some nodes found to be unremovable in simulation",
    "Some pods can't fit to node group",
    "Successfully loaded priority configuration",
    "Taint already present",
    "node had untolerated taints",
)
