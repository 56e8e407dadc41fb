"""One colour for each cause, the same in the terminal, the HTML report and Grafana.

A tier is a family of hues. All are of middle lightness, so they show on white and on black.
So many colours cannot be told apart by eye, so every use also names the cause.
"""

COLOURS = {
    # 1. The loop is not running, or is blind: reds.
    "autoscaler-absent": "#ff3b5c",
    "standby": "#b87878",
    "lost-leadership": "#f1677b",
    "bad-config": "#d9603f",
    "crash-restart": "#ea2221",
    "killed": "#b24037",
    "cache-not-synced": "#e78070",
    "forbidden": "#ce1750",
    "discovery-failure": "#f4543a",
    "apiserver-unreachable": "#d15a63",
    "loop-stalled": "#cd171e",
    # 2. Iterations end early: magentas.
    "silent-exit": "#d43691",
    "provider-error": "#b030aa",
    "provider-throttled": "#e970b9",
    "group-size-mismatch": "#d553d4",
    "bad-node-template": "#c787cb",
    "cluster-unhealthy": "#aa437e",
    "iteration-error": "#b4689f",
    # 3. Pods get no node: violets and blues.
    "node-never-registered": "#8047e1",
    "node-not-ready": "#ab81ef",
    "group-ignored": "#5b6bb0",
    "no-node-groups": "#785dab",
    "template-mismatch": "#9a5fd6",
    "scale-up-undone": "#1f93e0",
    "group-backoff": "#7c6df8",
    "group-unhealthy": "#4c55e2",
    "max-size": "#377df3",
    "resource-limit": "#8097f5",
    "no-fit": "#2d6ac1",
    "scheduler-disagrees": "#7b7ccc",
    "pods-ignored": "#9c93c9",
    # 4. Iterations are slow: oranges and ambers.
    "client-throttled": "#ed7b06",
    "server-throttled": "#c65802",
    "apiserver-slow": "#d29a02",
    "provider-slow": "#bc7802",
    "simulation-slow": "#9e5d06",
    "cpu-starved": "#db9062",
    "slow-iteration": "#ad8356",
    # 5. Something keeps failing: olives.
    "retry-loop": "#968808",
    "pod-waiting": "#a1a716",
    "expander-misconfigured": "#8c9455",
    "scale-down-failed": "#857a3c",
    "scale-down-blocked": "#746f1e",
    # 6. Normal: quiet greens, teals and slate.
    "pods-too-new": "#6ead9c",
    "scaled-up": "#3a9c5f",
    "scaled-down": "#2a8080",
    "waiting-for-nodes": "#5ea7be",
    "nothing-to-do": "#91a1ad",
    # 7. Grey.
    "unknown": "#747474",
}


def colour_of(cause_id: str) -> str:
    """As #rrggbb. An id from a newer version, as a trace back end may hold, is grey."""
    return COLOURS.get(cause_id, COLOURS["unknown"])
