# Written by `python -m dashboards` from dashboards/alerts.py.
# The links start with two placeholders, which the chart replaces: see docs/grafana.md.
groups:
- name: ca-profiler.autoscaler
  rules:
  - alert: ClusterAutoscalerNotRunning
    expr: max by (cluster, namespace, job, cause, node_group) (max_over_time(ca_profiler_finding_active{cause=~"autoscaler-absent"}[2m]) unless on (cluster, namespace, job, instance) (ca_profiler_leader == 0 and on (cluster, namespace, job) ca_profiler_leader == 1))
    for: 3m
    labels:
      severity: critical
    annotations:
      summary: '{{ if eq $labels.cause "autoscaler-absent" }}No autoscaler is running{{ end }} ({{ $labels.cause }}{{ with $labels.node_group }} in node group {{ . }}{{ end }})'
      description: '{{ if eq $labels.cause "autoscaler-absent" }}No replica has run for three scan intervals, and at least 60 s. No node is added or removed until one does. See whether its Deployment was scaled to zero or deleted, or cannot make a pod: `kubectl -n <namespace> get deployments,pods | grep autoscaler`. If it runs under another name, correct `--selector` or `--autoscaler-pod`.{{ end }}'
      runbook_url: RUNBOOK_URL#{{ $labels.cause }}
      dashboard_url: GRAFANA_URL/d/ca-profiler-idle?var-cluster={{ $labels.cluster | urlquery }}&var-namespace={{ $labels.namespace | urlquery }}
  - alert: ClusterAutoscalerLoopStalled
    expr: max by (cluster, namespace, job, cause, node_group) (max_over_time(ca_profiler_finding_active{cause=~"loop-stalled"}[2m]) unless on (cluster, namespace, job, instance) (ca_profiler_leader == 0 and on (cluster, namespace, job) ca_profiler_leader == 1))
    for: 3m
    labels:
      severity: critical
    annotations:
      summary: '{{ if eq $labels.cause "loop-stalled" }}The loop is stuck{{ end }} ({{ $labels.cause }}{{ with $labels.node_group }} in node group {{ . }}{{ end }})'
      description: '{{ if eq $labels.cause "loop-stalled" }}A replica runs, but its loop has shown no progress for 60 s or, if it may be asleep, for three scan intervals. An iteration has no timeout, so one call that hangs stops all scaling until the liveness probe fails, after 10 minutes. It may not recover by itself. With `--profiling` (from 1.18), first save `/debug/pprof/goroutine?debug=2` from port 8085. Then restart it, which also resets backoffs and scale-down timers: `kubectl -n <namespace> delete pod <autoscaler-pod>`.{{ end }}'
      runbook_url: RUNBOOK_URL#{{ $labels.cause }}
      dashboard_url: GRAFANA_URL/d/ca-profiler-idle?var-cluster={{ $labels.cluster | urlquery }}&var-namespace={{ $labels.namespace | urlquery }}
  - alert: ClusterAutoscalerLoopNotRunning
    expr: max by (cluster, namespace, job, cause, node_group) (max_over_time(ca_profiler_finding_active{cause=~"lost-leadership|bad-config|crash-restart|killed|cache-not-synced|forbidden|discovery-failure|apiserver-unreachable"}[2m]) unless on (cluster, namespace, job, instance) (ca_profiler_leader == 0 and on (cluster, namespace, job) ca_profiler_leader == 1))
    for: 5m
    labels:
      severity: critical
    annotations:
      summary: '{{ if eq $labels.cause "lost-leadership" }}The leader lease was lost{{ end }}{{ if eq $labels.cause "bad-config" }}A flag or a setting is refused{{ end }}{{ if eq $labels.cause "crash-restart" }}The autoscaler crashed{{ end }}{{ if eq $labels.cause "killed" }}The autoscaler was killed{{ end }}{{ if eq $labels.cause "cache-not-synced" }}The caches never fill{{ end }}{{ if eq $labels.cause "forbidden" }}RBAC denies the autoscaler{{ end }}{{ if eq $labels.cause "discovery-failure" }}API discovery fails{{ end }}{{ if eq $labels.cause "apiserver-unreachable" }}The API server is unreachable{{ end }} ({{ $labels.cause }}{{ with $labels.node_group }} in node group {{ . }}{{ end }})'
      description: "{{ if eq $labels.cause \"lost-leadership\" }}It could not renew its lease in time, and exited on purpose. A restart forgets open scale-ups, backoffs and scale-down timers. Look for a slow or restarting API server, or a starved autoscaler, at that time. To ride out longer pauses, set `--leader-elect-lease-duration=60s --leader-elect-renew-deadline=40s`.{{ end }}{{ if eq $labels.cause \"bad-config\" }}It exits at every start, on a flag that this version lacks or a value that it does not accept. No node is added or removed until that is corrected. A restart will not help. Correct the setting that the error names, in the chart's values or in `kubectl -n <namespace> edit deployment <deployment>`.{{ end }}{{ if eq $labels.cause \"crash-restart\" }}The process panicked, or exited on a fatal error that names no other cause. A restart will meet the same state and crash again. Move to the newest patch release of your minor version, and search upstream's issues for the function or the error. The whole stack is in `kubectl -n <namespace> logs <autoscaler-pod> --previous`.{{ end }}{{ if eq $labels.cause \"killed\" }}The process restarted without logging why. That is what the out-of-memory killer leaves. If the last state is OOMKilled, raise the container's memory limit: its caches grow with the number of pods. See `kubectl -n <namespace> describe pod <autoscaler-pod>`.{{ end }}{{ if eq $labels.cause \"cache-not-synced\" }}From 1.33 the loop does not start until every informer has listed its resource. One that the API server does not serve holds it for ever. Run the autoscaler's minor version that matches the cluster's, or enable the missing API. Compare its version with `kubectl version` and `kubectl api-resources`.{{ end }}{{ if eq $labels.cause \"forbidden\" }}Its service account may not do something. A denied list is harmless while iterations complete, unless it is of pods or nodes, or a pending pod needs it. Add this rule to its ClusterRole, or upgrade the chart that owns the role: `{apiGroups: [<api-groups>], resources: [<resources>], verbs: [<verbs>]}`.{{ end }}{{ if eq $labels.cause \"discovery-failure\" }}It asked the API server which APIs exist and got no usable answer, usually because an aggregated API is down or a CRD is missing. Install the missing CRD, or repair or delete the APIService that is not Available: `kubectl get apiservices | grep -v True`.{{ end }}{{ if eq $labels.cause \"apiserver-unreachable\" }}Its calls get no answer. With leader election it soon exits; without, the loop goes on with caches that no longer change, and sees no new pod. Check the control plane, and any NetworkPolicy or proxy between it and the autoscaler's node: `kubectl get --raw='/readyz?verbose'`.{{ end }}"
      runbook_url: RUNBOOK_URL#{{ $labels.cause }}
      dashboard_url: GRAFANA_URL/d/ca-profiler-idle?var-cluster={{ $labels.cluster | urlquery }}&var-namespace={{ $labels.namespace | urlquery }}
  - alert: ClusterAutoscalerNoLeader
    expr: label_replace(count by (cluster, namespace, job) (ca_profiler_leader == 0) == count by (cluster, namespace, job) (ca_profiler_build_info or on (cluster, namespace, job, instance) (up == 0 and on (cluster, namespace, job, instance) max_over_time(ca_profiler_build_info[6h]))), "cause", "standby", "", "")
    for: 5m
    labels:
      severity: critical
    annotations:
      summary: No replica leads ({{ $labels.cause }}{{ with $labels.node_group }} in node group {{ . }}{{ end }})
      description: Every replica stands by, so no loop runs. See who holds the autoscaler's Lease.
      runbook_url: RUNBOOK_URL#{{ $labels.cause }}
      dashboard_url: GRAFANA_URL/d/ca-profiler-idle?var-cluster={{ $labels.cluster | urlquery }}&var-namespace={{ $labels.namespace | urlquery }}
  - alert: ClusterAutoscalerIterationsEndEarly
    expr: max by (cluster, namespace, job, cause, node_group) (max_over_time(ca_profiler_finding_active{cause=~"silent-exit|provider-error|provider-throttled|group-size-mismatch|bad-node-template|cluster-unhealthy|iteration-error"}[2m]) unless on (cluster, namespace, job, instance) (ca_profiler_leader == 0 and on (cluster, namespace, job) ca_profiler_leader == 1))
    for: 10m
    labels:
      severity: critical
    annotations:
      summary: "{{ if eq $labels.cause \"silent-exit\" }}The loop never reaches the pods{{ end }}{{ if eq $labels.cause \"provider-error\" }}The cloud provider fails{{ end }}{{ if eq $labels.cause \"provider-throttled\" }}The cloud's API is throttling{{ end }}{{ if eq $labels.cause \"group-size-mismatch\" }}A group's target size is wrong{{ end }}{{ if eq $labels.cause \"bad-node-template\" }}A node template cannot be built{{ end }}{{ if eq $labels.cause \"cluster-unhealthy\" }}The cluster counts as unhealthy{{ end }}{{ if eq $labels.cause \"iteration-error\" }}An error ends iterations{{ end }} ({{ $labels.cause }}{{ with $labels.node_group }} in node group {{ . }}{{ end }})"
      description: "{{ if eq $labels.cause \"silent-exit\" }}Each iteration returns before it looks at pods, and logs no error. To 1.16 a node with no providerID does this; from 1.32, a cluster snapshot that cannot be built. Look for a node that the provider cannot place, such as one with no providerID or one that it does not manage: `kubectl get nodes -o custom-columns=NAME:.metadata.name,ID:.spec.providerID`.{{ end }}{{ if eq $labels.cause \"provider-error\" }}A call to the cloud fails, and ends the iteration, its scale-up or the process. This is the cloud's answer, not Kubernetes RBAC. Fix the credentials, the permission, the address or the node group that the error names. To see the identity that it runs as: `kubectl -n <namespace> describe pod <autoscaler-pod>`.{{ end }}{{ if eq $labels.cause \"provider-throttled\" }}The cloud's own rate limit refuses its calls, which leaves group sizes stale and fails scale-ups. The Kubernetes API and its QPS flags have no part in this. Raising the Kubernetes QPS will not help. Find what else calls the cloud's API in this account, ask for a higher limit, and make fewer calls: `--scan-interval=60s`.{{ end }}{{ if eq $labels.cause \"group-size-mismatch\" }}A group's target is above its number of Nodes, and lowering it fails or is needed again and again. Each attempt ends the iteration, so one such group stops scaling for all. Find the instance of {{ or $labels.node_group \"<group>\" }} that has no Node, and terminate it. If there is none, lower the group's size by hand. Compare the cloud's list with `kubectl get nodes -o custom-columns=NAME:.metadata.name,ID:.spec.providerID`.{{ end }}{{ if eq $labels.cause \"bad-node-template\" }}It cannot tell what a new node of some group would look like, as with an unknown instance type or a group at zero that has no capacity hints. One such group can block all. Correct the instance type or the scale-from-zero tags of {{ or $labels.node_group \"<group>\" }}, or take it out of discovery. Giving it one node also gives it a template. It is listed in `kubectl -n <namespace> get configmap cluster-autoscaler-status -o yaml`.{{ end }}{{ if eq $labels.cause \"cluster-unhealthy\" }}Too many nodes are unready (over 3, and over 45%), or none is ready, so it scales nothing. Repair or delete the unready nodes; those outside any group count too. To scale in spite of them, raise `--ok-total-unready-count`. List them: `kubectl get nodes | grep NotReady`.{{ end }}{{ if eq $labels.cause \"iteration-error\" }}An error that belongs to no other cause ends the iteration or fails its scaling. Fix what the error names. If that is nothing of yours, move to the newest patch release and report it upstream with `kubectl -n <namespace> logs <autoscaler-pod>`.{{ end }}"
      runbook_url: RUNBOOK_URL#{{ $labels.cause }}
      dashboard_url: GRAFANA_URL/d/ca-profiler-idle?var-cluster={{ $labels.cluster | urlquery }}&var-namespace={{ $labels.namespace | urlquery }}
  - alert: ClusterAutoscalerPodsWithoutNode
    expr: max by (cluster, namespace, job, cause, node_group) (max_over_time(ca_profiler_finding_active{cause=~"node-never-registered|node-not-ready|no-node-groups|group-backoff|group-unhealthy|max-size|resource-limit|no-fit|scheduler-disagrees"}[2m]) unless on (cluster, namespace, job, instance) (ca_profiler_leader == 0 and on (cluster, namespace, job) ca_profiler_leader == 1))
    for: 15m
    labels:
      severity: warning
    annotations:
      summary: '{{ if eq $labels.cause "node-never-registered" }}New instances never join{{ end }}{{ if eq $labels.cause "node-not-ready" }}New nodes do not become ready{{ end }}{{ if eq $labels.cause "no-node-groups" }}No node groups were found{{ end }}{{ if eq $labels.cause "group-backoff" }}A node group is backed off{{ end }}{{ if eq $labels.cause "group-unhealthy" }}A node group is unhealthy{{ end }}{{ if eq $labels.cause "max-size" }}A node group is at its maximum{{ end }}{{ if eq $labels.cause "resource-limit" }}A cluster-wide limit is reached{{ end }}{{ if eq $labels.cause "no-fit" }}The pods fit no node group{{ end }}{{ if eq $labels.cause "scheduler-disagrees" }}The scheduler disagrees{{ end }} ({{ $labels.cause }}{{ with $labels.node_group }} in node group {{ . }}{{ end }})'
      description: "{{ if eq $labels.cause \"node-never-registered\" }}The cloud accepted a scale-up, but no Node appeared within `--max-node-provision-time`. The instances are deleted and the group is backed off. The fault is in the node's boot, not in the autoscaler. On a new instance of {{ or $labels.node_group \"<group>\" }}, check the user data, the join token or node role, and the route to the API server: `journalctl -u kubelet`.{{ end }}{{ if eq $labels.cause \"node-not-ready\" }}A new Node registered, but was not ready within `--max-node-provision-time`. To the autoscaler, a start-up taint or a GPU that is not yet allocatable is also not ready. Look at the node's conditions and taints, and at the CNI and device-plugin pods that should clear them: `kubectl describe node <node>`.{{ end }}{{ if eq $labels.cause \"no-node-groups\" }}Pods are pending, but discovery found no group to scale. Events may wrongly say that the pod would not fit. Make the groups' tags or annotations match `--node-group-auto-discovery`, and check the region. Or name a group outright: `--nodes=MIN:MAX:NAME`.{{ end }}{{ if eq $labels.cause \"group-backoff\" }}A scale-up failed, usually for capacity or quota, so the group is skipped for 5 minutes, doubling to 30. It retries when the backoff ends; a restart only forgets the backoff. Raise the quota, or give these pods a group with another instance type or zone. The cloud's error is in `kubectl -n <namespace> get configmap cluster-autoscaler-status -o yaml`.{{ end }}{{ if eq $labels.cause \"group-unhealthy\" }}Too many of a group's nodes are unready or missing, so it is not scaled up. Repair or delete the unready nodes of {{ or $labels.node_group \"<group>\" }}: `kubectl get nodes | grep NotReady`.{{ end }}{{ if eq $labels.cause \"max-size\" }}A group that might take the pods is at its maximum size, so it is not even checked for fit. Raise the maximum of {{ or $labels.node_group \"<group>\" }} where it is set: in the cloud's group, its annotation, or `--nodes=MIN:MAX:{{ or $labels.node_group \"<group>\" }}`.{{ end }}{{ if eq $labels.cause \"resource-limit\" }}A cap on the whole cluster's nodes, cores, memory or GPUs stops the scale-up, though the group has room. Raise the limit that the line names: `--max-nodes-total`, `--cores-total`, `--memory-total` or `--gpu-total`.{{ end }}{{ if eq $labels.cause \"no-fit\" }}A new node of any group would not take the pods, for the scheduler's own reasons. The fault is in the pod's spec or the choice of groups. Change its requests, selectors, tolerations or volume zone, or add a group that suits it: `kubectl -n <pod-namespace> describe pod <pod>`.{{ end }}{{ if eq $labels.cause \"scheduler-disagrees\" }}Iteration after iteration it finds that a pending pod fits an existing node, and so adds none, yet the scheduler does not put the pod there. Find the constraint that the autoscaler does not simulate: another scheduler or plugin, a volume limit, or a minor version that differs from the cluster's. The scheduler's reason is in `kubectl -n <pod-namespace> describe pod <pod>`.{{ end }}"
      runbook_url: RUNBOOK_URL#{{ $labels.cause }}
      dashboard_url: GRAFANA_URL/d/ca-profiler-idle?var-cluster={{ $labels.cluster | urlquery }}&var-namespace={{ $labels.namespace | urlquery }}
  - alert: ClusterAutoscalerLoopThrottled
    expr: max by (cluster, namespace, job, cause, node_group) (max_over_time(ca_profiler_finding_active{cause=~"client-throttled|server-throttled"}[2m]) unless on (cluster, namespace, job, instance) (ca_profiler_leader == 0 and on (cluster, namespace, job) ca_profiler_leader == 1))
    for: 15m
    labels:
      severity: warning
    annotations:
      summary: '{{ if eq $labels.cause "client-throttled" }}The client-side QPS limit slows the loop{{ end }}{{ if eq $labels.cause "server-throttled" }}The API server is throttling{{ end }} ({{ $labels.cause }}{{ with $labels.node_group }} in node group {{ . }}{{ end }})'
      description: "{{ if eq $labels.cause \"client-throttled\" }}client-go's rate limiter, 5 requests a second unless set, holds back the loop's own calls. From 1.27, raise the limit: `--kube-client-qps=<qps> --kube-client-burst=<burst>`.{{ end }}{{ if eq $labels.cause \"server-throttled\" }}API Priority and Fairness answers 429, and client-go sleeps and retries, up to ten times a call. Do not raise its QPS: that adds to the load. Find who fills its priority level, or give its service account a FlowSchema of its own: `kubectl get --raw /debug/api_priority_and_fairness/dump_priority_levels`.{{ end }}"
      runbook_url: RUNBOOK_URL#{{ $labels.cause }}
      dashboard_url: GRAFANA_URL/d/ca-profiler-api?var-cluster={{ $labels.cluster | urlquery }}&var-namespace={{ $labels.namespace | urlquery }}
  - alert: ClusterAutoscalerLoopSlow
    expr: max by (cluster, namespace, job, cause, node_group) (max_over_time(ca_profiler_finding_active{cause=~"apiserver-slow|provider-slow|simulation-slow|cpu-starved|slow-iteration"}[2m]) unless on (cluster, namespace, job, instance) (ca_profiler_leader == 0 and on (cluster, namespace, job) ca_profiler_leader == 1))
    for: 15m
    labels:
      severity: warning
    annotations:
      summary: '{{ if eq $labels.cause "apiserver-slow" }}The API server is slow{{ end }}{{ if eq $labels.cause "provider-slow" }}The cloud provider is slow{{ end }}{{ if eq $labels.cause "simulation-slow" }}Simulation is slow{{ end }}{{ if eq $labels.cause "cpu-starved" }}The CPU limit starves the loop{{ end }}{{ if eq $labels.cause "slow-iteration" }}Iterations are slow{{ end }} ({{ $labels.cause }}{{ with $labels.node_group }} in node group {{ . }}{{ end }})'
      description: "{{ if eq $labels.cause \"apiserver-slow\" }}The loop's calls are sent at once, but their answers take long. More QPS will not help. Look at etcd's latency, and at admission webhooks on these calls: `kubectl get validatingwebhookconfigurations,mutatingwebhookconfigurations`.{{ end }}{{ if eq $labels.cause \"provider-slow\" }}The loop waits for the cloud's API, to refresh its groups or to resize one. Look at the cloud API's latency, and for retries that its SDK makes unseen when it is throttled. Fewer groups make a refresh shorter: narrow `--node-group-auto-discovery`.{{ end }}{{ if eq $labels.cause \"simulation-slow\" }}The loop is computing: fitting pods to nodes, on one core. Many pending pods, many groups and pod anti-affinity make that slow. Replace required pod anti-affinity where you can, and merge like groups. To bound binpacking (from 1.24): `--max-nodegroup-binpacking-duration=5s --max-nodes-per-scaleup=200`.{{ end }}{{ if eq $labels.cause \"cpu-starved\" }}It is computing at 90% or more of its container's CPU limit. Double its CPU limit, and give it at least a whole core: `kubectl -n <namespace> set resources deployment <deployment> --requests=cpu=<cores> --limits=cpu=<cores>`.{{ end }}{{ if eq $labels.cause \"slow-iteration\" }}An iteration took 2 s or more, and no signal says on what. To see where the time goes, give the autoscaler `--vmodule=round_trippers=6` and, from 1.18, `--profiling`. Then profile it live: `ca-profiler run`.{{ end }}"
      runbook_url: RUNBOOK_URL#{{ $labels.cause }}
      dashboard_url: GRAFANA_URL/d/ca-profiler-idle?var-cluster={{ $labels.cluster | urlquery }}&var-namespace={{ $labels.namespace | urlquery }}
  - alert: ClusterAutoscalerKeepsFailing
    expr: max by (cluster, namespace, job, cause, node_group) (max_over_time(ca_profiler_finding_active{cause=~"retry-loop|pod-waiting|scale-down-failed"}[2m]) unless on (cluster, namespace, job, instance) (ca_profiler_leader == 0 and on (cluster, namespace, job) ca_profiler_leader == 1))
    for: 15m
    labels:
      severity: warning
    annotations:
      summary: "{{ if eq $labels.cause \"retry-loop\" }}One call keeps failing{{ end }}{{ if eq $labels.cause \"pod-waiting\" }}A pod cannot start on its new node{{ end }}{{ if eq $labels.cause \"scale-down-failed\" }}A node's removal fails{{ end }} ({{ $labels.cause }}{{ with $labels.node_group }} in node group {{ . }}{{ end }})"
      description: "{{ if eq $labels.cause \"retry-loop\" }}A call of the loop's own has failed with the same error three times or more. Fix what the error names. For a conflict, find what else writes the object: a second autoscaler, a GitOps controller or an admission webhook. Its writers are in `kubectl get <resource> <name> -n <namespace> -o yaml --show-managed-fields`.{{ end }}{{ if eq $labels.cause \"pod-waiting\" }}The autoscaler added a node and the pod is bound to it, but the kubelet cannot start it. The autoscaler is not at fault, and more nodes will not help. Fix what the kubelet names: `kubectl -n <pod-namespace> describe pod <pod>`.{{ end }}{{ if eq $labels.cause \"scale-down-failed\" }}It began to remove a node, and gave up: an eviction is refused, a pod does not end, or the cloud keeps the instance. Each attempt may evict the node's other pods again. Fix what the error names. Each attempt has a trace: `ca-profiler search --kind node-removal`.{{ end }}"
      runbook_url: RUNBOOK_URL#{{ $labels.cause }}
      dashboard_url: GRAFANA_URL/d/ca-profiler-idle?var-cluster={{ $labels.cluster | urlquery }}&var-namespace={{ $labels.namespace | urlquery }}
  - alert: ClusterAutoscalerNodeAddSlow
    expr: label_replace(max by (cluster, namespace, job, node_group) (ca_profiler_node_add_oldest_age_seconds) > 600, "cause", "waiting-for-nodes", "", "")
    for: 1m
    labels:
      severity: warning
    annotations:
      summary: A node add is slow ({{ $labels.cause }}{{ with $labels.node_group }} in node group {{ . }}{{ end }})
      description: A node was requested {{ $value | humanizeDuration }} ago, and its add has not ended. Look at the instance in the cloud, and at its boot log.
      runbook_url: RUNBOOK_URL#{{ $labels.cause }}
      dashboard_url: GRAFANA_URL/d/ca-profiler-node-adds?var-cluster={{ $labels.cluster | urlquery }}&var-namespace={{ $labels.namespace | urlquery }}
  - alert: ClusterAutoscalerNodeAddFailing
    expr: time() - max by (cluster, namespace, job, cause, node_group) (ca_profiler_node_add_last_failure_timestamp_seconds) < 25 * 60
    for: 1m
    labels:
      severity: warning
    annotations:
      summary: A node add failed ({{ $labels.cause }}{{ with $labels.node_group }} in node group {{ . }}{{ end }})
      description: "{{ if eq $labels.cause \"group-backoff\" }}A scale-up failed, usually for capacity or quota, so the group is skipped for 5 minutes, doubling to 30. It retries when the backoff ends; a restart only forgets the backoff. Raise the quota, or give these pods a group with another instance type or zone. The cloud's error is in `kubectl -n <namespace> get configmap cluster-autoscaler-status -o yaml`.{{ end }}{{ if eq $labels.cause \"node-never-registered\" }}The cloud accepted a scale-up, but no Node appeared within `--max-node-provision-time`. The instances are deleted and the group is backed off. The fault is in the node's boot, not in the autoscaler. On a new instance of {{ or $labels.node_group \"<group>\" }}, check the user data, the join token or node role, and the route to the API server: `journalctl -u kubelet`.{{ end }}{{ if eq $labels.cause \"node-not-ready\" }}A new Node registered, but was not ready within `--max-node-provision-time`. To the autoscaler, a start-up taint or a GPU that is not yet allocatable is also not ready. Look at the node's conditions and taints, and at the CNI and device-plugin pods that should clear them: `kubectl describe node <node>`.{{ end }}"
      runbook_url: RUNBOOK_URL#{{ $labels.cause }}
      dashboard_url: GRAFANA_URL/d/ca-profiler-node-adds?var-cluster={{ $labels.cluster | urlquery }}&var-namespace={{ $labels.namespace | urlquery }}
- name: ca-profiler.profiler
  rules:
  - alert: ClusterAutoscalerProfilerBlind
    expr: label_replace(max by (cluster, namespace, job) (ca_profiler_build_info unless on (cluster, namespace, job, instance) (ca_profiler_signal_up{signal=~"log|metrics"} == 1 or ca_profiler_finding_active{cause=~"lost-leadership|bad-config|crash-restart|killed|cache-not-synced|forbidden|discovery-failure|apiserver-unreachable|autoscaler-absent"} or (ca_profiler_leader == 0 and on (cluster, namespace, job) ca_profiler_leader == 1))), "cause", "unknown", "", "")
    for: 10m
    labels:
      severity: warning
    annotations:
      summary: The profiler cannot see the loop ({{ $labels.cause }}{{ with $labels.node_group }} in node group {{ . }}{{ end }})
      description: It has neither the autoscaler's log nor its metrics, so the other alerts cannot fire. Run `ca-profiler doctor` in its container.
      runbook_url: RUNBOOK_URL#{{ $labels.cause }}
      dashboard_url: GRAFANA_URL/d/ca-profiler-idle?var-cluster={{ $labels.cluster | urlquery }}&var-namespace={{ $labels.namespace | urlquery }}
  - alert: ClusterAutoscalerProfilerAbsent
    expr: label_replace(max by (cluster, namespace, job) ((max_over_time(ca_profiler_build_info[6h]) unless on (cluster, namespace, job) ca_profiler_build_info) or (up == 0 and on (cluster, namespace, job, instance) max_over_time(ca_profiler_build_info[6h]))) or on () absent(ca_profiler_build_info), "cause", "unknown", "", "")
    for: 10m
    labels:
      severity: warning
    annotations:
      summary: The profiler is not being scraped ({{ $labels.cause }}{{ with $labels.node_group }} in node group {{ . }}{{ end }})
      description: The other alerts cannot fire without it. Check that its container runs, and that Prometheus has it as a target.
      runbook_url: RUNBOOK_URL#{{ $labels.cause }}
      dashboard_url: GRAFANA_URL/d/ca-profiler-idle?var-cluster={{ $labels.cluster | urlquery }}&var-namespace={{ $labels.namespace | urlquery }}
