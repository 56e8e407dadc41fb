"""Why each pending workload waits.

`decision` reads what one iteration did about the pods, and `recall` carries what later ones need.
`obstacles` sets a pod against each node group, with `fit` where the autoscaler does not check, and
`verdicts` draws the conclusion. The rules, the list of workloads and `--pod` all word that one
verdict, through `reasons` and `advice`.
"""
