"""Logs that people have cut, filtered, damaged and written around."""

import json
import re

import pytest

from profiler.parsing.logs import LogParser
from tests.logs.conftest import NOW
from tests.logs.forms import each, lines_of
from tests.logs.lines import klog
from tests.support.data import CASES, text_of


@pytest.mark.parametrize(
    "mark",
    ["...", "…", "[...]", "(...)", "....", "--", "<snip>", "... 200 more lines ...", ". . ."],
)
def test_a_mark_of_omission_is_a_cut(read, mark):
    log = read(f"{klog(0, 'a', level='E')}{mark}\n{klog(1, 'b')}{klog(2, 'c')}")

    assert (log.messages, log.cuts) == (["a", "b", "c"], ["b"])


def test_a_gap_in_greps_numbers_is_a_cut(read):
    assert read(f"9:{klog(0, 'a')}10-{klog(1, 'b')}15214:{klog(2, 'c')}").cuts == ["c"]


def test_another_programs_line_is_neither_a_cut_nor_a_continuation(read):
    log = read(
        f"2024-06-12T14:00:00Z [ca] {klog(0, 'a', level='E')}"
        "2024-06-12T14:00:01Z [proxy] listening port=80\n"
        f"2024-06-12T14:15:00Z [ca] {klog(900, 'b')}"
    )

    assert (log.messages, log.cuts, log.tally.unparsed_lines) == (["a", "b"], [], 1)


@pytest.mark.parametrize(
    "after",
    ["I think this is the cause.", "\nwhy? (v1.30)", "$ kubectl get pods", "then I saw panic: no"],
)
def test_prose_does_not_join_a_record(read, after):
    assert read(f"{klog(0, 'Failed: no', level='E')}{after}\n").messages == ["Failed: no"]


@pytest.mark.parametrize(
    "message",
    [
        'Failed: PUT https://a.example\n--------------------\nRESPONSE 409: Conflict\n{\n  "error"'
        ': {\n    "message": "Quota exceeded"\n  }\n}',
        'Failed:\n{"error":{"message":"Quota exceeded"}}',
        '"Failed" err=<\n\tfirst\n\tsecond\n > group="a"',
    ],
)
def test_an_answer_quoted_in_a_message_stays_in_it(read, message):
    assert read(klog(0, message, level="E") + klog(1, "b")).messages == [message, "b"]


@pytest.mark.parametrize("prefix", ["", "2024-06-12T14:00:00.5Z "])
def test_lines_joined_by_spaces_come_apart(read, prefix):
    lines = [prefix + klog(n, f"line {n}") for n in range(3)]

    assert read("".join(lines).replace("\n", " ")).said == read("".join(lines)).said


def test_a_line_that_lost_its_first_letter_is_read(read):
    assert read(klog(0)[1:] + klog(1)).said == read(klog(0) + klog(1)).said


def test_a_line_that_lost_its_time_takes_that_of_the_line_before(read):
    log = read(klog(5, "a") + "1 main.go:7] Failed to scale up\n")

    assert log.said[1] == (log.said[0][0], "E", "Failed to scale up")


@pytest.mark.parametrize(
    "line",
    [
        "2024-06-12T14:00:05Z Starting main loop",
        "2024-06-12 14:00:05 | Starting main loop",
        "2024-06-12T14:00:05Z 1 main.go:7] Starting main loop",
        "2024-06-12 14:00:05\nStarting main loop",
        "Time,Message\n2024-06-12 14:00:05,Starting main loop",
        '{"time":"2024-06-12T14:00:05Z","message":"Starting main loop"}',
    ],
)
def test_a_message_alone_is_timed_by_its_wrapper(read, line):
    log = read(line)

    assert (log.times, log.messages) == (["2024-06-12 14:00:05"], ["Starting main loop"])


@pytest.mark.parametrize("text", ["Starting main loop\n" * 2, "1 main.go:7] Anything\n"])
def test_lines_with_no_time_at_all_are_read_in_their_order_with_a_note(read, text):
    log = read(text)

    assert len(log.records) == text.count("\n")
    assert any("no time" in note for note in log.tally.notes)


def test_a_document_that_was_cut_short_gives_what_it_has(read):
    log = read('[\n {\n  "log": "I0612 14:00:00.000001 1 a.go:1] 3-\\u003e5\\n",\n  "stream": "st')

    assert log.messages == ["3->5"]
    assert "cut short" in log.tally.notes[0]


def test_a_stack_is_capped_and_stays_in_its_record(read):
    log = read(klog(0, "lost master", level="F") + "goroutine 1 [running]:\n\tmain.go:1\n" * 9000)

    assert len(log.records) == 1
    assert 60_000 < len(log.messages[0]) < 70_000


def test_a_panic_that_comes_after_a_flush_is_still_timed():
    parser = LogParser(now=NOW)

    (line,) = [*parser.feed([klog(3)]), *parser.flush()]
    (panic,) = [*parser.feed(["fatal error: out of memory", "\tmain.go:1"]), *parser.flush()]

    assert (panic.time, panic.level, panic.line) == (line.time, "F", 2)
    assert panic.message == "fatal error: out of memory\n\tmain.go:1"


def test_the_whole_entries_of_a_damaged_document_keep_their_fields(read):
    entries = [{"time": "2019-06-12T14:00:00Z", "log": klog(n), "pod": "ca-0"} for n in range(2)]

    log = read(json.dumps(entries, indent=1).removesuffix("\n]") + ",\n]")

    assert log.times == ["2019-06-12 14:00:00", "2019-06-12 14:00:01"]
    assert [(each.replica, each.line) for each in log.records] == [("ca-0", 4), ("ca-0", 9)]


@pytest.mark.parametrize("prefix", ["", "2024-06-12 14:00:00 | "])
def test_newest_first_a_cut_is_before_the_line_above_it(read, prefix):
    c, b, a = (prefix + klog(n, text, level="E") for n, text in ((9, "c"), (8, "b"), (0, "a")))

    assert read(f"{c}{b}...\n{a}").cuts == ["b"]


def test_another_programs_line_does_not_end_a_stack(read):
    lines = ["[ca] " + klog(0), "[ca] panic: no\n", "[proxy] GET / 200\n", "[ca] \tmain.go:1\n"]

    log = read("".join(f"2024-06-12T14:00:00Z {line}" for line in lines))

    assert (log.messages[1], log.tally.unparsed_lines) == ("panic: no\n\tmain.go:1", 1)


@pytest.mark.parametrize("name", ["crash-restart", "provider-error"])
@pytest.mark.parametrize(
    "damage",
    [
        lambda lines: " ".join(line.text for line in lines),
        each(lambda x: f"{x.iso} {re.sub(r'^[IWEF][0-9]{4} [0-9:.]+ +', '', x.text)}"),
        each(lambda x: f"{x.iso} {re.sub(r'^[IWEF][0-9]{4} .*?] ', '', x.text)}"),
    ],
    ids=["joined", "headers cut", "messages only"],
)
def test_last_words_survive_damage(explained, name, damage):
    log = text_of(CASES / f"{name}.log.xz")

    findings, iterations = explained(damage(lines_of(log)))

    clean_findings, clean_iterations = explained(log)
    assert (findings, len(iterations)) == (clean_findings, len(clean_iterations))
