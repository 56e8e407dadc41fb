"""The year and the zone that klog leaves out."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from tests.logs.lines import klog


def epoch(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("days", "dates"),
    [
        (["1130"], ["2026-11-30"]),
        (["1215"], ["2025-12-15"]),
        (["1231", "0101"], ["2025-12-31", "2026-01-01"]),
        (["0101", "1231"], ["2025-12-31", "2026-01-01"]),
        (["1128", "1205"], ["2025-11-28", "2025-12-05"]),
        (["0228", "0229", "0301"], ["2024-02-28", "2024-02-29", "2024-03-01"]),
    ],
)
def test_the_year_is_the_latest_that_is_not_in_the_future(read, days, dates):
    lines = [klog(0, day=day) for day in days]

    for log in (
        read("".join(lines), now=epoch("2026-12-01")),
        read(*lines, now=epoch("2026-12-01")),
    ):
        assert [time[:10] for time in log.times] == dates
        assert f"The log has no year or zone: assumed UTC and {dates[0][:4]}." in log.tally.notes


@pytest.mark.parametrize(
    "stamp",
    [
        "2021-06-12T14:00:00Z",
        "2021-06-12T16:00:00+02:00",
        "2021-06-12 23:00:00.123",
        "6/12/2021, 2:00:00.000 PM",
        "12/06/2021 14:00",
        "12.06.21 14:00",
        "Sat, Jun 12 2021 7:00:00 am",
        "Jun 12, 2021 @ 16:00:00.000",
        "12-Jun-2021",
        "1623506400000",
    ],
)
def test_an_outer_timestamp_gives_the_year(read, stamp):
    assert read(f"{stamp} | {klog(0)}").times == ["2021-06-12 14:00:00"]


def test_a_local_outer_date_may_be_in_the_next_year(read):
    log = read(f"2022-01-01 01:00:00 {klog(0, day='1231', hour='23')}")

    assert log.times == ["2021-12-31 23:00:00"]


def test_an_outer_timestamp_with_a_zone_gives_klogs_zone(read):
    log = read(f"2021-06-12T08:30:00Z {klog(0)}")

    assert (log.times, log.tally.notes) == (["2021-06-12 08:30:00"], [])


def test_a_shippers_delay_is_not_a_new_zone(read):
    log = read(f"2021-06-12T14:00:00Z {klog(0)}2021-06-12T14:15:01Z {klog(1)}")

    assert log.times == ["2021-06-12 14:00:00", "2021-06-12 14:00:01"]


def test_the_end_of_summer_time_does_not_turn_time_back(read):
    log = read(
        f"2021-10-31T00:59:59Z {klog(3599, day='1031', hour='02')}"
        f"2021-10-31T01:00:09Z {klog(9, day='1031', hour='02')}"
    )

    assert log.times == ["2021-10-31 00:59:59", "2021-10-31 01:00:09"]


def test_a_given_zone_is_used(read):
    assert read(klog(0), zone=ZoneInfo("Europe/Berlin")).times == ["2024-06-12 12:00:00"]


def test_a_dated_file_dates_the_others(read):
    assert read(klog(1), f"2019-06-12T14:00:00Z {klog(0)}").times[1] == "2019-06-12 14:00:01"


@pytest.mark.parametrize(
    ("near", "first"),
    [
        ("2019-06-12 14:00:03", "2019-06-12 14:00:00"),
        ("2019-06-12 14:30:00", "2019-06-12 14:00:00"),  # within the log
        ("2019-06-12 12:00:03", "2019-06-12 12:00:00"),  # two hours from its start
        ("2019-06-12 12:07:00", "2019-06-12 14:00:00"),  # no zone is that far
    ],
)
def test_another_signal_gives_the_year_and_perhaps_the_zone(read, near, first):
    assert read(klog(0) + klog(3000), near=epoch(near)).times[0] == first


def test_a_guess_at_the_order_of_day_and_month_is_stated(read):
    log = read("Time,Message\n3/4/2024 14:00:05,Starting main loop\n")

    assert log.times == ["2024-03-04 14:00:05"]
    assert any("month first" in note for note in log.tally.notes)


@pytest.mark.parametrize("start", ["Starting main loop", '"Starting main loop" iterationId="a-{}"'])
def test_a_clock_step_is_noted_in_either_form_of_the_log(start, cli, tmp_path):
    seconds = [*range(0, 200, 10), *range(105, 300, 10)]
    (log := tmp_path / "ca.log").write_text(
        "".join(klog(second, start.format(turn)) for turn, second in enumerate(seconds))
    )

    assert "the clock steps back" in cli("explain", log, "--json").out
