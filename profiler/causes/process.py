"""Holds the causes in which the process does not run, does not lead, has died or is stuck."""

from collections.abc import Iterator

from msgspec.structs import replace

from profiler.causes import recovery
from profiler.causes.cause import Problem, Tier, cause, cite, first_named, subjects
from profiler.causes.failures import (
    failures_in,
    fatal_error,
    recurring_error,
    with_dead_proxy,
    with_earlier_error,
)
from profiler.causes.triggers import State
from profiler.cluster.model import Cluster, status_age, status_is_fresh
from profiler.loop.period import Period, Silence, any_evidence, never_looped
from profiler.loop.process import LEASE_WAIT_SECONDS
from profiler.model.facts.api import Failed
from profiler.model.facts.loop import LinesMissing, StackSeen, Stage
from profiler.model.facts.process import Campaigning, Exited
from profiler.model.facts.scaling import Resized
from profiler.model.figures import Confidence
from profiler.parsing.errors import has_known_fix
from profiler.parsing.patterns import regex
from profiler.text import Text

# These causes follow any exit, while the next process waits for the lease and fills its caches.
RESTART = ("standby", "cache-not-synced")

_NOT_STARTED = (
    "Find out why the autoscaler's container does not start, from the Events in `kubectl -n "
    "<namespace> describe pod <autoscaler-pod>`."
)
_NO_POD_FOUND = (
    "Check that autoscaling is still turned on for this cluster, because no autoscaler pod was "
    "found. If it is on, and your cloud provider runs the autoscaler, open a support request."
)
_REPORT_THE_PANIC = (
    "Upgrade to the newest patch release for your Kubernetes minor version, and search the "
    "issues of kubernetes/autoscaler for the function or the error. A restart will probably crash "
    "in the same way. To see the whole stack trace, run `kubectl -n <namespace> logs "
    "<autoscaler-pod> --previous`."
)
# A provider panics in these functions when it uses the result of a lookup that found nothing.
_BEHIND_A_PANIC = {
    regex(r"(?:aws|azure|gce|alicloud|hetzner)\..*(?:Template|InstanceType)"): (
        " Also check each group's instance type, because a type that is newer than this release "
        "often causes a panic here. Such a type may need a newer minor version."
    ),
    regex(r"(?:aws|azure|gce|alicloud|hetzner)\..*(?:Size|\.Nodes)$"): (
        " Also check that each group in `--nodes` exists under that name, in the region or "
        "resource group that the autoscaler uses. A missing group often causes a panic here."
    ),
}
_UNREADABLE_FILE = regex(
    r'\b(?:open|read|stat) +(/[\w./-]+): |PathError{Op:"\w+", Path:"([\w./-]+)'
)
_WHERE_FLAGS_ARE = (
    "To change a flag, edit `extraArgs` in the Helm chart, or run `kubectl -n <namespace> edit "
    "deployment <deployment>`."
)
_NEEDS_MEMORY = (
    "Raise the autoscaler's memory limit. It needs more memory as the number of pods grows."
)
_BY_WHOM = (
    "Find out what killed the container, since the kubelet does not blame its memory limit. The "
    "usual reason is a liveness probe that failed, which the pod's Events show: `kubectl -n "
    "<namespace> describe pod <autoscaler-pod>`."
)
_DURING = {
    Stage.FILTER: "while filtering pods",
    Stage.SCALE_UP: "while planning a scale-up",
    Stage.UNNEEDED: "while looking for unneeded nodes",
}
_RECENT_SECONDS = 600.0  # A Pod's status keeps its last exit for ever, so older exits are ignored.
_SIGKILL, _SIGTERM = 137, 143


@cause(
    "autoscaler-absent",
    Tier.NOT_RUNNING,
    "No autoscaler [[is|was]] running",
    order=10,
    colour="#ff3b5c",
    on=(),
    meaning=(
        "No replica has run for three scan intervals, and at least 60 s. No node is added or "
        "removed until one does."
    ),
    advice=(
        "Check whether the autoscaler's Deployment was scaled to zero, was deleted, or cannot "
        "create its pod: `kubectl -n <namespace> get deployments,pods | grep autoscaler`. If it "
        "runs under another name, correct `--selector` or `--autoscaler-pod`."
    ),
    recovered=recovery.at_once,
)
def autoscaler_absent(period: Period, cluster: Cluster) -> Iterator[Problem]:
    crashed = isinstance(period.process.ending, Failed | Exited)
    for silence in period.silences:
        # Between two crashes the kubelet holds the container back, and the crash is the problem.
        if silence.kind != "absent" or (crashed and silence.pod_exists) or not silence.evidence:
            continue
        summary = "No replica of the autoscaler [[is|was]] running: {why}."
        if pods := [] if silence.over else list(cluster.objects.unschedulable):
            summary += " That [[leaves|left]] {total:count pod} pending: {pods:listed 2}."
        yield Problem(
            # A replica that we do not follow would still write the status ConfigMap.
            "proven" if cluster.objects.watched and cluster.objects.status else "likely",
            Text(summary, why=silence.evidence.text, total=len(pods), pods=pods),
            cite(silence.evidence),
            subjects("pod", pods),
            advice=_NOT_STARTED if silence.pod_exists else None,
            secondary=True,
            span=(silence.start, silence.end),
            over=silence.over,
        )


@cause(
    "standby",
    Tier.NOT_RUNNING,
    "This replica [[is|was]] on standby",
    order=20,
    colour="#b87878",
    on=(),
    meaning=(
        "This replica does not hold the leader lease, so it runs no loop. Only the leader's log "
        "shows what the autoscaler does."
    ),
    advice=(
        "Read the leader's log instead. To find the leader, run `kubectl -n <namespace> get lease "
        "cluster-autoscaler`. If that pod no longer exists, another replica takes over within "
        "about 15 s."
    ),
    recovered=recovery.at_once,
    disproved_by=lambda period, _: period.iteration is not None,
    may_come_first=True,
    usual_seconds=LEASE_WAIT_SECONDS,
)
def standby(period: Period, cluster: Cluster) -> Iterator[Problem]:
    process = period.process
    if not never_looped(period) or process.won or fatal_error(period):
        return
    if failures_in(period, "lease"):
        return
    if process.held and (holder := process.held.holder):
        summary = (
            "This replica [[is|was]] on standby, because {holder} [[holds|held]] the leader lease."
        )
        yield Problem(
            "proven",
            Text(summary, holder=holder),
            cite(process.campaigning, process.held),
            subjects("replica", [holder]),
            advice="Explain the leader's log instead: `kubectl -n <namespace> logs <holder> | "
            "ca-profiler explain -`.",
            blanks={"holder": holder.partition("_")[0]},
        )
    elif process.held or process.campaigning:
        summary = (
            "This replica [[does|did]] no scaling, because it [[is|was]] still waiting for the "
            "leader lease."
        )
        yield Problem(
            "likely", Text(summary), cite(process.campaigning or process.held), by_absence=True
        )


@cause(
    "lost-leadership",
    Tier.NOT_RUNNING,
    "The leader lease was lost",
    order=30,
    colour="#f1677b",
    on=(State.PROCESS_ENDED,),
    meaning=(
        "The autoscaler could not renew its lease in time, and exited on purpose. A restart "
        "forgets open scale-ups, backoffs and scale-down timers."
    ),
    advice=(
        "Look for a slow or restarting API server at that time, and check whether the autoscaler "
        "was short of CPU. To survive longer pauses, set `--leader-elect-lease-duration=60s "
        "--leader-elect-renew-deadline=40s`."
    ),
    explains=(*RESTART, "apiserver-unreachable", "crash-restart", "killed", "loop-stalled"),
)
def lost_leadership(period: Period, cluster: Cluster) -> Iterator[Problem]:
    fatal = fatal_error(period)
    if not fatal or fatal.fault.kind != "lost-lease":
        return
    errors = failures_in(period, "lease") or list(filter(None, [cluster.api.lease_error]))
    # The last error of any lost lease names the rate limiter, which only met the expired deadline.
    reasons = [error for error in errors if error.fault.kind != "unknown"]
    why = Text(": {error:quoted}", error=reasons[0].error) if reasons else None
    problem = Problem(
        "proven",
        Text("The autoscaler could not renew its leader lease, and exited{why}.", why=why),
        cite(*errors[:1], *errors[-1:], fatal),
        subjects("resource", ["leases"]),
        secondary=_died_between_iterations(period),
    )
    yield with_dead_proxy(problem, period, reasons[-1]) if reasons else problem


@cause(
    "bad-config",
    Tier.NOT_RUNNING,
    "A flag or a setting [[is|was]] invalid",
    order=40,
    colour="#d9603f",
    on=(State.PROCESS_ENDED,),
    meaning=(
        "The autoscaler exits at every start, because of a flag that this version lacks, or a "
        "value that it does not accept. No node is added or removed until that is corrected."
    ),
    advice=(
        "Correct the setting that the error names, in the Helm chart's values or with `kubectl -n "
        "<namespace> edit deployment <deployment>`. A restart alone will not help."
    ),
    explains=(*RESTART, "killed", "crash-restart", "autoscaler-absent"),
    cannot_recur=True,  # Flags are read only at start, so someone has corrected them.
)
def bad_config(period: Period, cluster: Cluster) -> Iterator[Problem]:
    fatal = fatal_error(period)
    if not fatal or fatal.fault.kind not in ("usage", "setting"):
        return
    flag = fatal.fault.name
    summary = "The autoscaler [[exits|exited]] at start because of {flag}: {error:quoted}."
    yield Problem(
        "proven",
        Text(summary, flag=flag or "a setting", error=fatal.error),
        cite(fatal),
        advice=_advice_on_setting(fatal.error, flag),
    )


def _advice_on_setting(error: str, flag: str) -> str | None:
    if not has_known_fix(error) and (unreadable := _UNREADABLE_FILE.search(error)):
        setting = f"`{flag}`" if flag else "the flag that has this path, often `--cloud-config`"
        mistaken = " A hostPath that does not exist on the node is mounted as a directory."
        return (
            f"Mount the file `{unreadable[1] or unreadable[2]}` into the autoscaler's container, "
            f"or remove or correct {setting}.{mistaken if 'is a directory' in error else ''} "
            f"{_WHERE_FLAGS_ARE}"
        )
    return f"{_correction(error, flag)} {_WHERE_FLAGS_ARE}" if flag else None


def _correction(error: str, flag: str) -> str:
    if error.startswith(("unknown ", "flag provided but not")):
        return (
            f"Remove `{flag}` or correct its spelling, because this version has no such flag. If a "
            "later version has it, you can also upgrade."
        )
    if error.startswith("flag needs an argument"):
        return f"Give the flag a value, as in `{flag}=VALUE`, or remove it."
    if error.startswith("bad flag syntax"):
        return "Write each flag as an argument of its own, in the form `--name=value`."
    return f"Correct the value of `{flag}`."


@cause(
    "crash-restart",
    Tier.NOT_RUNNING,
    "The autoscaler crashed",
    order=50,
    colour="#ea2221",
    on=(State.PROCESS_ENDED, Exited),
    meaning="The process panicked, or exited on a fatal error that names no other cause.",
    advice=(
        "Fix the flag or the setting that the error names, or upgrade to the newest patch release. "
        "Until then, the autoscaler will keep exiting. To read its last log lines, run `kubectl -n "
        "<namespace> logs <autoscaler-pod> --previous`."
    ),
    explains=(*RESTART, "killed", "group-backoff", "iteration-error"),
)
def crash_restart(period: Period, cluster: Cluster) -> Iterator[Problem]:
    fatal, exited = fatal_error(period), _unexplained_exit(period)
    if fatal and fatal.step == "panic":
        function = fatal.fault.name
        where = Text(" in {function}", function=function) if function else None
        summary = "The autoscaler panicked{where}: {panic:quoted}."
        hints = (hint for pattern, hint in _BEHIND_A_PANIC.items() if pattern.match(function))
        yield Problem(
            "proven",
            Text(summary, where=where, panic=fatal.error),
            cite(period.reached.last_line, fatal),
            subjects("function", [function]),
            first_named("function", function),
            advice=_REPORT_THE_PANIC + next(hints, ""),
        )
    elif fatal and fatal.fault.kind in ("unknown", "api", "group-limit", "cluster-limit"):
        text = Text("The autoscaler exited on a fatal error: {error:quoted}.", error=fatal.error)
        yield with_earlier_error(Problem("proven", text, cite(fatal)), period, fatal)
    elif exited and exited.code not in (0, _SIGKILL, _SIGTERM):
        summary = (
            "The autoscaler exited with code {code}, and the input does not have its last log "
            "lines."
        )
        yield _reported_exit(period, "likely", Text(summary, code=exited.code), exited)


def _was_a_standby_starting(period: Period, times: int) -> bool:
    """Returns whether the apparent restart was only a standby starting, in a mixed log."""
    unelected = period.process.held is not None and not period.process.won
    return times == 1 and unelected and period.iteration is not None


@cause(
    "killed",
    Tier.NOT_RUNNING,
    "The autoscaler was killed",
    order=60,
    colour="#b24037",
    on=(State.PROCESS_ENDED, Exited),
    meaning=(
        "The process restarted without logging why. This usually means that it was OOM-killed."
    ),
    advice=(
        "Raise the autoscaler's memory limit if `kubectl -n <namespace> describe pod "
        "<autoscaler-pod>` shows OOMKilled as its last state. The autoscaler needs more memory as "
        "the number of pods grows."
    ),
    explains=RESTART,
    disproved_by=_was_a_standby_starting,
)
def killed(period: Period, cluster: Cluster) -> Iterator[Problem]:
    process, exited = period.process, _unexplained_exit(period)
    if exited and exited.code == _SIGKILL:
        summary = "The autoscaler was killed: {exited.reason}, exit code {exited.code}."
        problem = _reported_exit(period, "proven", Text(summary, exited=exited), exited)
        yield replace(problem, advice=_NEEDS_MEMORY if exited.reason == "OOMKilled" else _BY_WHOM)
    if period.close != "exit" or exited or process.said_why_it_ended or process.first_life is None:
        return
    cut = period.facts.last(LinesMissing)
    if not process.visible.log or (cut and cut.at.time >= period.end - 1):
        return
    # A log that has no line for the version has none for a clean stop either.
    if isinstance(process.ending, Campaigning):
        summary = (
            "The autoscaler restarted. Below --v=1, the log does not show whether it was killed or "
            "stopped normally."
        )
        yield Problem("possible", Text(summary), cite(process.ending), secondary=True)
        return
    summary = (
        "The autoscaler restarted without logging why, which usually means that it ran out of "
        "memory and was killed."
    )
    evidence = cite(period.reached.last_line, process.ending)
    yield Problem("likely", Text(summary), evidence, secondary=_died_between_iterations(period))


def _reported_exit(
    period: Period, confidence: Confidence, summary: Text, exited: Exited
) -> Problem:
    """Returns the problem for an exit, which the kubelet may report after the next start."""
    late = period.close != "exit"
    return Problem(
        confidence,
        summary,
        cite(exited),
        secondary=_died_between_iterations(period),
        span=(exited.finished, exited.at.time) if late else None,
        over=late and period.iteration is not None,
    )


def _died_between_iterations(period: Period) -> bool:
    """Returns whether the last iteration had done its work, and so keeps its own cause."""
    decided = period.reached.stage >= Stage.DECIDE and not period.slow
    return period.close != "exit" or period.reached.wrote_status or decided


def _unexplained_exit(period: Period) -> Exited | None:
    """Returns a recent exit that the kubelet reports, unless the log gives its reason."""
    if not (exited := period.facts.last(Exited)):
        return None
    process = period.process
    said_why = process.said_why_it_ended if process.ending else process.previous_said_why
    recent = exited.backs_off or exited.at.time - exited.finished <= _RECENT_SECONDS
    return exited if recent and not said_why else None


@cause(
    "loop-stalled",
    Tier.NOT_RUNNING,
    "The loop [[is|was]] stuck",
    order=110,
    colour="#cd171e",
    on=(),
    meaning=(
        "A replica runs, but its loop has shown no progress for at least 60 s, which is too long "
        "to be its sleep between two iterations. An iteration has no timeout, so one call that "
        "hangs stops all scaling until the liveness probe fails, after 10 minutes."
    ),
    advice=(
        "Restart the autoscaler, because it may not recover by itself. If it runs with "
        "`--profiling` (since version 1.18), first save `/debug/pprof/goroutine?debug=2` from its "
        "port 8085, which shows where it is stuck. Then run `kubectl -n <namespace> delete pod "
        "<autoscaler-pod>`. A restart resets all backoffs and scale-down timers."
    ),
    recovered=recovery.at_once,
    explains=(*RESTART, "killed"),
)
def loop_stalled(period: Period, cluster: Cluster) -> Iterator[Problem]:
    status, process = cluster.objects.status, period.process
    # A start-up that waits for its caches, and a loop that only logs errors, have their own causes.
    starting = never_looped(period) and (process.syncing or cluster.api.informers)
    for silence in period.silences:
        if silence.kind == "stalled" and not starting and not recurring_error(period):
            yield _stall(period, silence)
    age = status_age(period, cluster)
    absent = period.silence is not None and period.silence.kind != "unseen"
    died = process.ending is not None or process.number > 0  # That explains an old status.
    if not (age and status) or absent or died or status_is_fresh(period, cluster):
        return
    old = Text(
        "status ConfigMap is {age:duration} old, although each iteration should update it", age=age
    )
    summary, advice = "The autoscaler's pod [[exists|existed]], but its {old}.", None
    if not process.configured:
        summary = "The autoscaler's {old}. What it says about node groups may be out of date."
        advice = _NO_POD_FOUND
    span = (status.written, period.end)
    yield Problem("likely", Text(summary, old=old), cite(status), span=span, advice=advice)


def _stall(period: Period, silence: Silence) -> Problem:
    stage, proof = silence.stage, silence.evidence
    stacks = reversed(period.facts.of(StackSeen))
    stack = next((each for each in stacks if each.at.time <= silence.end), None)
    resized = period.facts.last(Resized) if stage is Stage.SCALE_UP else None
    group, function = resized.group if resized else None, stack.function if stack else None
    measured = stack is not None or (proof is not None and proof.source == "metrics")
    confidence: Confidence = "proven" if measured else "likely"
    if never_looped(period):
        confidence = "likely"
        summary = (
            "The loop [[has|had]] not started after {length:duration}, although this replica "
            "[[is|was]] the leader. The last lines of its log would say what it [[waits|waited]] "
            "for."
        )
    elif stage is None:
        summary = (
            "No iteration [[has begun|began]] for {length:duration}, although the autoscaler "
            "[[is|was]] running."
        )
    elif period.reached.start_observed or silence.over:
        otherwise = "before it looked at pods" if stage < Stage.FILTER else "near its end"
        summary = "An iteration [[has made|made]] no progress for {length:duration}: it stopped "
        if resized:
            summary += "while asking the cloud to resize node group {group}"
        else:
            summary += _DURING.get(stage, otherwise)
        summary += ", in {function}." if stack else "."
    else:
        confidence = "possible"
        summary = (
            "The loop logged nothing in the last {length:duration} of the log. Either it "
            "[[is|was]] stuck, or each iteration [[ends|ended]] early. A log at --v=4 would show "
            "which."
        )
    lines = cite(period.reached.start_line, any_evidence(period))
    before = [line for line in lines if not silence.over or line.time <= silence.end]
    return Problem(
        confidence,
        Text(summary, length=silence.end - silence.start, group=group, function=function),
        cite(*before, stack, proof),
        subjects("node-group", [group]) + subjects("function", [function]),
        by_absence=confidence == "likely" and proof is not None and proof.source == "log",
        secondary=silence.over or stage is None,
        span=(silence.start, silence.end),
        over=silence.over,
    )
