import subprocess
import sys
import tracemalloc
import zlib

from msgspec.structs import replace

from profiler.model import names
from profiler.privacy.names import NameRedactor
from profiler.sinks.html import Waterfalls
from tests.report import made
from tests.support import traces
from tests.support.traces import NOON, hex_id


def ids(of):
    return {each.trace_id for each in of}


def with_attributes(trace, attributes):
    root = replace(trace.root, attributes=trace.root.attributes | attributes)
    return replace(trace, spans=(root, *trace.spans[1:]))


def heavy(trace, kilobytes):
    """With text that does not compress to less."""
    noise = tuple(hex_id((trace.trace_id, n), 64) for n in range(32 * kilobytes))
    return with_attributes(trace, {names.PODS: noise})


def test_up_to_the_limit_all_are_kept():
    offered = made.iterations(["nothing-to-do"] * 500)

    assert ids(made.waterfalls(offered).chosen()) == ids(offered)


def test_of_a_day_the_most_telling_are_kept():
    causes = ["nothing-to-do"] * 8640
    causes[1000:3000] = ["no-fit"] * 2000
    causes[4000:4003] = ["scaled-up"] * 3
    day = made.iterations(causes, {2000: 9.0})
    day[4001] = with_attributes(day[4001], {names.IDLE: False})
    startup = traces.trace_of(traces.span(names.STARTUP, NOON - 5, 5))
    add = traces.node_add(NOON)

    kept = ids(made.waterfalls([startup, add, *day]).chosen())

    assert len(kept) == 1000
    assert ids([startup, add]) <= kept
    assert ids(day[place] for place in (0, 1000, 2000, 2999, 4001)) <= kept
    assert ids(day[-50:]) <= kept


def test_a_flood_of_node_adds_leaves_room_for_iterations():
    slow = made.iterations(["client-throttled"] * 50, dict.fromkeys(range(50), 5.0))
    flood = [traces.node_add(NOON + number) for number in range(2000)]

    assert ids(slow) <= ids(made.waterfalls(slow + flood).chosen())


def test_memory_stays_near_the_byte_limit():
    offered = [heavy(trace, 10) for trace in made.iterations(["nothing-to-do"] * 100)]
    tracemalloc.start()
    kept = made.waterfalls(offered, most_bytes=100_000)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert held < 200_000
    assert 80_000 < sum(len(each.packed) for each in kept.chosen()) <= 100_000
    assert offered[-1].trace_id in ids(kept.chosen())


def test_a_trace_larger_than_the_limit_displaces_nothing():
    first, second = made.iterations(["nothing-to-do"] * 2)

    kept = made.waterfalls([first, heavy(second, 20)], most_bytes=10_000)

    assert ids(kept.chosen()) == {first.trace_id}


def test_what_has_left_the_report_gives_up_its_place():
    offered = made.iterations(["nothing-to-do"] * 1000, {0: 99.0})

    assert ids(made.waterfalls(offered, keep_iterations=100).chosen()) == ids(offered[-100:])


def test_a_trace_that_is_offered_twice_is_kept_once():
    kept = Waterfalls()
    for trace in made.iterations(["nothing-to-do"]) * 2:
        kept.offer(trace)

    assert len(kept.chosen()) == 1


def test_a_trace_that_finds_no_place_still_teaches_its_names():
    offered = made.iterations(["nothing-to-do"] * 100)
    offered[20] = with_attributes(offered[20], {names.NODE: "cache"})
    offered[-1] = with_attributes(offered[-1], {names.SUMMARY: "It waits for cache."})
    kept = Waterfalls(most_traces=5)

    kept.offer_all(offered, NameRedactor().traces)

    assert len(kept.held) == 5
    assert offered[20].trace_id not in ids(kept.held)
    assert b"It waits for node-1." in zlib.decompress(kept.held[-1].packed)


def test_the_sidecar_does_not_pay_for_jinja_until_it_renders():
    program = "import sys, profiler.sinks.html; print('jinja2' in sys.modules)"

    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"
