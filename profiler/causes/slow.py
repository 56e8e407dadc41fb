"""Holds the causes of a slow iteration. Each is named for where most of the time went."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise

from msgspec.structs import asdict, astuple

from profiler.causes import cloud_calls, computing, limiter, recovery
from profiler.causes.cause import Problem, Tier, cause, cite, subjects
from profiler.causes.failures import failures, fatal_error, groups_of
from profiler.causes.triggers import State
from profiler.cluster.api import answers_in, metrics_count_429
from profiler.cluster.model import Cluster
from profiler.loop.calls import was_rejected
from profiler.loop.period import Period, any_evidence, never_looped, scrape_evidence
from profiler.loop.process import as_people_set_it
from profiler.model.cpu import GC, PROVIDER
from profiler.model.facts.api import Failed, RetryDelayed, Tapped, Waited
from profiler.model.facts.loop import CloudCalled, Fact, StackSeen, TimeUse, Took
from profiler.model.facts.scaling import Resized
from profiler.model.figures import Evidence
from profiler.model.report import Subject
from profiler.model.timeline import CallTotal, Iteration, summed
from profiler.text import Text, count, duration

_STARVED = 0.9  # The kernel's throttling keeps a process from using all of its CPU limit.
_PROFILED = 1e6  # An iteration with a profile speaks for its finding, even beside a longer one.
_NOTABLE_SHARE = 0.25  # A smaller part of an iteration is not why it was slow.
# A very slow iteration looks stalled until it ends and shows what it was waiting for.
_FOR_EACH_NODE = ("NodeGroupForNode", "HasInstance")
_ANSWER_FROM_A_CACHE = (
    "Upgrade the autoscaler or its external provider, if this repeats. The provider should answer "
    "this call from its cache, and the time grows with the number of new nodes."
)
_SLOWNESS = ("slow-iteration", "loop-stalled")
_HEDGES = {"measured": "", "inferred": "about ", "lower-bound": "at least "}
SLOW_RESIZE = (
    "Look in the cloud's audit log for retries of the resize of node group <group>. The autoscaler "
    "does nothing else until the cloud accepts a resize. To see when it resized, run `kubectl -n "
    "<namespace> get events --field-selector reason=ScaledUpGroup`."
)


@cause(
    "client-throttled",
    Tier.SLOW,
    "The client-side QPS limit [[slows|slowed]] the loop",
    order=10,
    colour="#ed7b06",
    on=(State.SLOW_ITERATION,),
    meaning=(
        "The autoscaler's own rate limit on Kubernetes API calls, 5 a second by default, delays "
        "its loop."
    ),
    advice=(
        "Raise the limit with `--kube-client-qps=<qps> --kube-client-burst=<burst>`. These flags "
        "exist from 1.27."
    ),
    explains=_SLOWNESS,
)
def client_throttled(period: Period, cluster: Cluster) -> Iterator[Problem]:
    if not (iteration := _spent_most_on(period, "throttle")):
        return
    calls = [call for call in iteration.calls if call.origin == "loop"]
    held = [call for call in calls if call.wait]
    kinds = Counter([(call.request.method, call.request.resource) for call in held or calls])
    method, resource = usual = kinds.most_common(1)[0][0] if kinds else ("", "")
    lines = [wait for wait in period.facts.of(Waited) if wait.request.is_from_loop]
    lines = [wait for wait in lines if usual == (wait.request.method, wait.request.resource)]
    evidence = [wait.at for wait in lines[:1] + lines[-1:]]
    if period.scrapes.around and (scrape := period.scrapes.around[1]).limiter:
        waited = duration(iteration.split.throttle)
        text = f"rest_client_rate_limiter_duration_seconds shows {waited} of waiting"
        evidence.append(scrape_evidence(scrape, text))
    elif held and not lines:
        text = f"{count(len(held), 'call')} were sent at the intervals that the limit allows"
        evidence.append(Evidence("calls" if held[0].tapped else "log", held[0].start, text))
    summary = "The client-side QPS limit [[delays|delayed]] the loop by {share}"
    summary += ". It [[causes|caused]] {waits:count wait}" if held else ""
    summary += ", mostly for {method} {resource}." if kinds else "."
    share = _share_of(iteration, iteration.split.throttle)
    inferred = iteration.throttle is None or iteration.throttle.basis == "inferred"
    yield Problem(
        "likely" if inferred else "proven",
        Text(summary, share=share, waits=len(held), method=method, resource=resource)
        + limiter.background_senders(period, cluster.api.throttled),
        cite(*evidence, _usual_stack(period, "throttle"), *_timers_of(period)),
        subjects("resource", [resource]),
        advice=partial(limiter.advice, period.process, cluster.api.throttled),
        figures=partial(limiter.figures, period.process, cluster.api.throttled),
    )


@cause(
    "server-throttled",
    Tier.SLOW,
    "The API server [[is|was]] throttling",
    order=20,
    colour="#c65802",
    on=(State.SLOW_ITERATION, Failed),
    meaning=(
        "The API server is overloaded, and API Priority and Fairness rejects calls with 429. The "
        "autoscaler sleeps and retries, up to ten times for each call."
    ),
    advice=(
        "Find the client that uses up the API server's capacity, and slow it down. Or give the "
        "autoscaler's service account a FlowSchema, which can reserve a priority level for it. To "
        "see the levels, run `kubectl get --raw "
        "/debug/api_priority_and_fairness/dump_priority_levels`. Do not raise the autoscaler's "
        "QPS, because that adds to the load."
    ),
    explains=(*_SLOWNESS, "apiserver-slow", "retry-loop", "group-backoff"),
)
def server_throttled(period: Period, cluster: Cluster) -> Iterator[Problem]:
    errors = failures(period, "server-throttled")
    if not never_looped(period):  # A loop that runs does not wait for calls in the background.
        errors = [each for each in errors if each.ends or each.step in ("status", "taint", "fatal")]
    if slow := _spent_most_on(period, "retry"):
        share = _share_of(slow, slow.split.retry)
        effect = Text(", and retries [[take|took]] {share}", share=share)
    elif errors:
        effect = Text(": {error:quoted}", error=errors[0].error)
    else:
        return
    calls = period.iteration.calls if period.iteration else ()
    refused = [call for call in calls if call.origin == "loop" and was_rejected(call)]
    named = [call.request.resource for call in refused] + [each.fault.resource for each in errors]
    resource = next(iter(named), "")
    summary = "The API server [[answers|answered]] 429 (too many requests) to the loop's calls"
    summary += " for {resource}{effect}." if resource else "{effect}."
    answers = [each for each in period.facts.of(Tapped) if each.status == 429]
    stated = errors or metrics_count_429(period) or any(call.status == 429 for call in refused)
    yield Problem(
        "proven" if stated else "likely",
        Text(summary, resource=resource, effect=effect),
        cite(period.facts.first(RetryDelayed), *answers[:1], *errors[:1], *_timers_of(period)),
        subjects("resource", [resource])
        + subjects("node-group", groups_of(period, errors[0]) if errors else []),
        recovered=recovery.loop_ran_or_process_changed if fatal_error(period) in errors else None,
    )


@cause(
    "apiserver-slow",
    Tier.SLOW,
    "The API server [[is|was]] slow",
    order=30,
    colour="#d29a02",
    on=(State.SLOW_ITERATION,),
    meaning=("The autoscaler sends its calls without delay, but the API server answers slowly."),
    advice=(
        "Check etcd's latency, and any admission webhook on these calls. To list the webhooks, run "
        "`kubectl get validatingwebhookconfigurations,mutatingwebhookconfigurations`. Raising the "
        "autoscaler's QPS will not help."
    ),
    explains=_SLOWNESS,
)
def apiserver_slow(period: Period, cluster: Cluster) -> Iterator[Problem]:
    if not (iteration := _spent_most_on(period, "api")):
        return
    slowest = max(answers_in(period), key=lambda each: each.seconds, default=None)
    request, stack = slowest.request if slowest else None, _usual_stack(period, "api")
    summary = "Waiting for the API server's answers [[takes|took]] {share}"
    summary += (
        ". The slowest call [[is|was]] {request.method} {request.resource}." if request else "."
    )
    yield Problem(
        "proven" if slowest else "likely",
        Text(summary, share=_share_of(iteration, iteration.split.api), request=request),
        cite(slowest, stack, *_timers_of(period)),
        subjects("resource", [request.resource if request else None])
        + subjects("function", [stack.function if stack and not slowest else None]),
    )


@cause(
    "provider-slow",
    Tier.SLOW,
    "The cloud provider [[is|was]] slow",
    order=40,
    colour="#bc7802",
    on=(State.SLOW_ITERATION,),
    meaning="The loop waits for the cloud's API, to refresh its groups or to resize one.",
    advice=(
        "Look for slow or throttled calls of the autoscaler in the cloud's audit log, such as "
        "CloudTrail. The cloud's SDK retries throttled calls without logging them. To make fewer "
        "calls, narrow `--node-group-auto-discovery` so that it finds fewer groups."
    ),
    explains=_SLOWNESS,
)
def provider_slow(period: Period, cluster: Cluster) -> Iterator[Problem]:
    if not (iteration := _spent_most_on(period, "cloud")):
        return
    totals = summed(batch.total for batch in iteration.cloud_calls)
    if sum(each.seconds or 0.0 for each in totals) > iteration.split.cloud / 2:
        yield _slow_operation(period, iteration, totals)
        return
    parts = [part for phase in iteration.phases for part in phase.parts]
    refresh = sum(part.end - part.start for part in parts if part.name == "cloudProviderRefresh")
    if refreshing := refresh > iteration.split.cloud / 2:
        function, timer, resized = "Refresh", "cloudProviderRefresh", None
    else:
        function, timer, resized = "IncreaseSize", "scaleUp", period.facts.first(Resized)
    if stack := _usual_stack(period, "cloud"):
        function = stack.function.rpartition(".")[2]
    if function in _FOR_EACH_NODE:  # A few stacks cannot tell one slow call from many quick ones.
        summary = (
            "Calls to the cloud provider's {function}, one for each node, [[take|took]] {share}."
        )
        share = _share_of(iteration, iteration.split.cloud)
        text = Text(summary, function=function, share=share)
        named = subjects("function", [function])
        yield Problem("likely", text, cite(stack), named, advice=_ANSWER_FROM_A_CACHE)
        return
    summary = "The call to the cloud provider's {function} [[takes|took]] {share}."
    yield Problem(
        "proven" if stack or refreshing else "likely",
        Text(summary, function=function, share=_share_of(iteration, iteration.split.cloud))
        + _untimed_cloud_calls(iteration),
        cite(resized, stack, *_timers_of(period, timer)),
        subjects("function", [function])
        + subjects("node-group", [resized.group if resized else None]),
        advice=SLOW_RESIZE if resized else None,
        by_absence=_is_inferred(iteration),
    )


def _slow_operation(period: Period, iteration: Iteration, totals: Sequence[CallTotal]) -> Problem:
    """Returns the problem of an iteration whose cloud time the provider's series account for."""
    worst = totals[0]
    facts = [e for e in period.facts.of(CloudCalled) if e.total.operation == worst.operation]
    summary = "Calls to {provider} [[take|took]] {share}: {calls}."
    share, calls = _share_of(iteration, iteration.split.cloud), cloud_calls.described(totals)
    return Problem(
        "proven" if worst.basis == "measured" else "likely",
        Text(summary, provider=facts[0].provider, share=share, calls=calls),
        cite(facts[0], facts[-1], _usual_stack(period, "cloud"), *_timers_of(period)),
        subject=Subject("call", worst.operation),
        advice=cloud_calls.advice_for(worst),
    )


def _untimed_cloud_calls(iteration: Iteration) -> Text | None:
    """Names the most frequent cloud call, if the provider counts its calls and times none."""
    totals = summed(batch.total for batch in iteration.cloud_calls)
    if not totals or totals[0].seconds is not None:
        return None
    words = " It [[makes|made]] {calls}, whose duration the provider does not report."
    return Text(words, calls=cloud_calls.described(totals))


@cause(
    "simulation-slow",
    Tier.SLOW,
    "Simulation [[is|was]] slow",
    order=50,
    colour="#9e5d06",
    on=(State.SLOW_ITERATION,),
    meaning=(
        "The loop spends its time simulating where pods would fit. Many pending pods, many groups "
        "and pod anti-affinity make that slow. With `--profiling`, a CPU profile names the "
        "scheduler plugin and the workloads that use it."
    ),
    advice=(
        "Change pod anti-affinity from required to preferred where you can, and merge similar node "
        "groups. To limit the time for the simulation (since version 1.24.1), set "
        "`--max-nodegroup-binpacking-duration=5s --max-nodes-per-scaleup=200`."
    ),
    explains=_SLOWNESS,
)
def simulation_slow(period: Period, cluster: Cluster) -> Iterator[Problem]:
    iteration = _spent_most_on(period, "computing")
    if iteration is None or _cpu_share(period) >= _STARVED:
        return
    stack, (phase, _) = _usual_stack(period, "computing"), _longest_phase(iteration)
    use = computing.largest_use(period, cluster)
    summary = "Computing" if use and use.part in (PROVIDER, GC) else "Simulating the scheduler"
    summary += " [[takes|took]] {share}"
    summary += ", most of it in {phase}." if phase else "."
    timers = _timers_of(period, "filterOutSchedulable", "scaleUp:estimate", "findUnneeded", phase)
    yield Problem(
        "proven" if stack or use or period.scrapes.around else "likely",
        Text(summary, share=_share_of(iteration, iteration.split.computing), phase=phase)
        + (computing.described(use, period, cluster) if use else None),
        cite(cluster.cpu.evidence if use else None, stack, *timers),
        subjects("function", [phase, use.part if use else None])
        + subjects("workload", use.workloads if use else ()),
        advice=computing.advice_for(use, phase, cluster) if use else None,
        weight=_PROFILED if use else 0.0,
        by_absence=_is_inferred(iteration),
    )


@cause(
    "cpu-starved",
    Tier.SLOW,
    "The CPU limit [[slows|slowed]] the loop",
    order=60,
    colour="#db9062",
    on=(State.SLOW_ITERATION,),
    meaning=("The autoscaler uses 90% or more of its container's CPU limit."),
    advice=(
        "Raise the autoscaler's CPU limit to a whole core, or double it if that is more: `kubectl "
        "-n <namespace> set resources deployment <deployment> --requests=cpu=<cores> "
        "--limits=cpu=<cores>`."
    ),
    explains=(*_SLOWNESS, "simulation-slow"),
)
def cpu_starved(period: Period, cluster: Cluster) -> Iterator[Problem]:
    iteration, spec = _spent_most_on(period, "computing"), period.process.configured
    around, share = period.scrapes.around, min(1, _cpu_share(period))
    if not (iteration and spec and spec.cpu_limit and around) or share < _STARVED:
        return
    summary = (
        "The autoscaler [[runs|ran]] at {share:.0%} of its CPU limit of {limit:.0f}m, so an "
        "iteration [[takes|took]] {seconds:duration}."
    )
    used = scrape_evidence(around[1], f"process_cpu_seconds_total rose at {share:.0%} of the limit")
    yield Problem(
        "proven",
        Text(summary, share=share, limit=spec.cpu_limit * 1000, seconds=iteration.duration.seconds),
        cite(spec, used, *_timers_of(period)),
        blanks={"cores": f"{max(1.0, 2 * spec.cpu_limit):g}"},
    )


@cause(
    "slow-iteration",
    Tier.SLOW,
    "Iterations [[are|were]] slow",
    order=70,
    colour="#ad8356",
    on=(State.SLOW_ITERATION, State.UNTIMED_ITERATIONS),
    meaning="An iteration took 2 s or more, and there is not enough data to say why.",
    advice=(
        "Run `ca-profiler profile` to see where the time goes. For the most detail, first add "
        "`--vmodule=round_trippers=6` (not with JSON logs) and `--profiling` (since version 1.18) "
        "to the autoscaler's flags."
    ),
    explains=("loop-stalled",),
)
def slow_iteration(period: Period, cluster: Cluster) -> Iterator[Problem]:
    if not period.slow:
        yield from _slow_by_its_rhythm(period, cluster.api.idle_lines)
    iteration = _spent_most_on(period, "other")
    if iteration is None or (_is_inferred(iteration) and not _shows_each_start(period)):
        return
    (longest, seconds), half = _longest_phase(iteration), iteration.duration.seconds / 2
    summary = "An iteration [[takes|took]] {length}"
    if phase := longest if seconds > half else "":
        summary += ", most of it in {phase}"
    elif iteration.phases and iteration.end - iteration.phases[-1].end > half:
        summary += ", most of it at the end, when the autoscaler writes its status ConfigMap"
    summary += ". There is not enough data to say why."
    yield Problem(
        "likely" if _is_inferred(iteration) else "proven",
        Text(summary, length=_length_of(iteration), phase=phase) + _untimed_cloud_calls(iteration),
        cite(period.reached.start_line, *_timers_of(period, phase)),
        subjects("function", [phase]),
        by_absence=_is_inferred(iteration),
    )


def _shows_each_start(period: Period) -> bool:
    """Returns whether every start is logged. If not, two lines may be of two iterations."""
    process, reached = period.process, period.reached
    # A log with triggers by pods and none by the timer has been filtered.
    lacks_timers = process.frequent_loops and not process.logged_interval and not reached.start_line
    return reached.start_observed and not (lacks_timers and period.scrapes.latest is None)


def _slow_by_its_rhythm(period: Period, lines: Sequence[Fact]) -> Iterator[Problem]:
    """Reports a loop whose one line per iteration comes steadily later than its sleep explains."""
    gaps = [later.at.time - earlier.at.time for earlier, later in pairwise(lines)]
    if not period.iteration or len(gaps) <= 1 or max(gaps) - min(gaps) >= period.slow_from:
        return
    known = period.process.scan_interval
    sleep = known.seconds if known and known.basis == "measured" else as_people_set_it(min(gaps))
    # A gap that is a whole number of sleeps is more likely to be lines that were left out.
    if sleep and min(gaps) > sleep and min(gaps) % sleep >= period.slow_from:
        summary = (
            "The loop [[logs|logged]] only every {gap:duration}, so an iteration [[takes|took]] at "
            "least {least:duration}, not counting the sleep after it. A log at --v=4 would show "
            "why."
        )
        text = Text(summary, gap=min(gaps), least=min(gaps) - sleep)
        yield Problem("possible", text, cite(*lines), recovered=recovery.at_once)


def _spent_most_on(period: Period, use: TimeUse) -> Iteration | None:
    """Returns the period's iteration if it was slow, and this is where most of its time went."""
    if not period.slow or period.stalled or period.iteration is None:
        return None
    spent = period.iteration.split
    known = max(astuple(spent)[:-1])
    if getattr(spent, use) < known and not (use == "computing" and period.scrapes.around):
        return None
    split, seconds = asdict(spent), period.iteration.duration.seconds
    if _cpu_share(period) >= _STARVED:  # The time that is not accounted for was a wait for a CPU.
        split["computing"] += split.pop("other")
    elif known > _NOTABLE_SHARE * seconds and _seconds_seen(period) - known < period.slow_from:
        del split["other"]  # Without its largest known part, it would not have been slow.
    return period.iteration if max(split, key=lambda place: split[place]) == use else None


def _seconds_seen(period: Period) -> float:
    """Returns how much of the iteration the input covers. A log can begin in the middle of one."""
    first = min([facts[0].at.time for facts in period.facts.values()], default=0.0)
    return period.end - (period.start if period.scrapes.around else max(period.start, first))


def _is_inferred(iteration: Iteration) -> bool:
    """Returns whether the duration is inferred from the next line, and not measured."""
    return iteration.duration.basis != "measured"


def _cpu_share(period: Period) -> float:
    """Returns the share of its CPU limit that the process used while it waited for no server."""
    spec, iteration = period.process.configured, period.iteration
    if not (spec and spec.cpu_limit and period.scrapes.around and iteration):
        return 0.0
    before, after = (scrape.cpu_seconds for scrape in period.scrapes.around)
    busy = iteration.split.computing + iteration.split.other
    if before is None or not after or not busy:
        return 0.0
    return (after - before) / busy / spec.cpu_limit


def _longest_phase(iteration: Iteration) -> tuple[str, float]:
    """Returns the name and the seconds of the longest phase. The name is empty if there is none."""
    phases = [(phase.name, phase.end - phase.start) for phase in iteration.phases]
    return max(phases, key=lambda phase: phase[1], default=("", 0.0))


def _share_of(iteration: Iteration, seconds: float) -> Text:
    share = "{seconds:duration} in an iteration that [[takes|took]] {length}"
    return Text(share, seconds=seconds, length=_length_of(iteration))


def _length_of(iteration: Iteration) -> Text:
    length = iteration.duration
    return Text("{hedge}{seconds:duration}", hedge=_HEDGES[length.basis], seconds=length.seconds)


def _timers_of(period: Period, *functions: str) -> list[Evidence]:
    """Returns the autoscaler's own timings of these functions and of the whole iteration."""
    wanted, around, timers = (*functions, "main"), period.scrapes.around, period.scrapes.timers
    logged = [took.at for took in period.facts.of(Took) if took.function in wanted]
    if logged or not (around and timers):
        return logged or [any_evidence(period)]
    risen = ", ".join(f"{name} {duration(timers[name])}" for name in wanted if name in timers)
    return [scrape_evidence(around[1], f"function_duration_seconds rose by: {risen}")]


def _usual_stack(period: Period, use: TimeUse) -> StackSeen | None:
    """Returns a stack of the function that was seen most often in this use of time."""
    if not (stacks := [stack for stack in period.facts.of(StackSeen) if stack.place == use]):
        return None
    seen = Counter(stack.function for stack in stacks)
    return max(stacks, key=lambda stack: seen[stack.function])
