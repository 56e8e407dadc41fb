"""Records whose header is spread over fields."""

import json

import pytest

TS = 1718200987123.456
CORE = {"ts": TS, "caller": "core/static_autoscaler.go:306"}


@pytest.mark.parametrize(
    ("fields", "level", "message"),
    [
        ({"msg": "Starting main loop\n", "v": 4, "logger": "x"}, "I", "Starting main loop"),
        ({"msg": "Failed to refresh"}, "E", "Failed to refresh"),
        ({"msg": "No", "n": 3, "ok": True, "err": 'a "b"'}, "E", r'"No" err="a \"b\"" n=3 ok=true'),
        ({"msg": "Bound", "v": 2, "pod": "a/b"}, "I", '"Bound" pod="a/b"'),
        ({"msg": "Bound", "v": 2, "pod": {"name": "b"}}, "I", '"Bound" pod="b"'),
    ],
)
@pytest.mark.parametrize(
    "wrap",
    [
        lambda record: json.dumps(record),
        lambda record: f"2024-06-12T14:03:07.2Z stderr F {json.dumps(record)}",
        lambda record: json.dumps({"log": json.dumps(record), "time": "2024-06-12T14:03:08Z"}),
        lambda record: json.dumps([{"jsonPayload": record, "severity": "ERROR"}], indent=1),
        lambda record: json.dumps({**record, "stream": "stderr", "kubernetes": {"host": "a"}}),
        lambda record: 'Message\n"' + json.dumps(record).replace('"', '""') + '"',
    ],
)
def test_klog_json_is_worded_as_klog_text(read, wrap, fields, level, message):
    log = read(wrap({**CORE, **fields}))

    assert log.said == [(1718200987.123456, level, message)]
    assert log.records[0].replica == ""


def test_klog_json_in_columns_keeps_its_level(read):
    log = read(f"ts,caller,msg,v\n{TS},a.go:1,Failed but harmless,4\n{TS + 1},a.go:1,Broken,\n")

    assert [said[1:] for said in log.said] == [("I", "Failed but harmless"), ("E", "Broken")]


def test_gcp_fields_make_a_record(read):
    entry = {
        "jsonPayload": {"message": "Cluster is not ready", "pid": "1"},
        "severity": "WARNING",
        "sourceLocation": {"file": "static_autoscaler.go", "line": "354"},
        "timestamp": "2024-06-12T14:03:07.123456Z",
    }

    assert read(json.dumps(entry)).said == [(1718200987.123456, "W", "Cluster is not ready")]


def test_gardener_lines_of_one_second_are_turned_round_too(read):
    def entry(second, message):
        fields = {"log": message, "pid": "1", "severity": "ERR", "source": "a.go:1"}
        return f"2024-06-12 14:03:{second}\t\n{json.dumps(fields)}\n"

    log = read(entry(20, "d") + entry(10, "c") + entry(10, "b") + entry(10, "a"))

    assert log.messages == ["a", "b", "c", "d"]
    assert {record.level for record in log.records} == {"E"}
