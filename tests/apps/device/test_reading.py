"""`Ranker` reads what the reader reads, and refuses what is wrong."""

import datetime as dt
import zoneinfo

import numpy as np
import pandas as pd
import polars as pl
import pytest

import habitcast
from habitcast import InputError
from habitcast.apps import Ranker
from habitcast.apps.device.reading.polls import REMEMBERED
from habitcast.apps.device.reading.values import Clock

NINE, HOUR = 1_772_442_000_000, 3_600_000  # 2026-03-02 09:00 in UTC
PARIS = zoneinfo.ZoneInfo("Europe/Paris")


@pytest.fixture
def saved(tmp_path):
    """All that a ranker knows, as bytes."""

    def content(ranker):
        ranker.save(tmp_path / "state")
        return (tmp_path / "state").read_bytes()

    return content


def after(*rows):
    ranker = Ranker(learn=False)
    for row in rows:
        ranker.observe(row)
    return ranker


@pytest.mark.parametrize(
    "time",
    [
        *(NINE // 1000, NINE / 1000, NINE, NINE * 1000, NINE * 10**6, str(NINE), f"{NINE // 1000}.0", 202603021000),
        *("2026-03-02 10:00", " 2026-03-02T09:00:00Z ", "2026-03-02T09:00:00+00:00", "2026/03/02 10:00:00"),
        *("2 March 2026 10:00 AM", "Mon, 02 Mar 2026 09:00:00 GMT", 46083 + 10 / 24, dt.datetime(2026, 3, 2, 10)),
    ],
    ids=repr,
)
def test_a_time_means_what_it_means_in_a_log(time):
    log = habitcast.read(pl.DataFrame({"time": [time], "app": ["a"]}), timezone="Europe/Paris")
    assert Clock(PARIS).read(time) == (log.events["time"].dt.epoch("ms").item(), HOUR) == (NINE, HOUR)


@pytest.mark.parametrize(
    ("time", "hours"),
    [
        ("2026-03-02T18:00+09:00", 9),
        ("Mon, 02 Mar 2026 05:30:00 -0330", -3.5),
        (dt.datetime(2026, 3, 2, 9, tzinfo=zoneinfo.ZoneInfo("Europe/London")), 0),
        (pd.Timestamp("2026-03-02 04:00", tz="America/New_York"), -5),
        (np.datetime64("2026-03-02T10:00"), 1),
        (np.int64(NINE), 1),
    ],
    ids=str,
)
def test_a_time_keeps_its_own_offset(time, hours):
    assert Clock(PARIS).read(time) == (NINE, hours * HOUR)


def test_the_hour_that_occurs_twice_runs_forward():
    first, _ = Clock(PARIS).read("2026-10-25 02:50")
    assert Clock(PARIS).read("2026-10-25 02:10", after=first) == (first + HOUR // 3, HOUR)


def test_day_and_month_are_never_guessed():
    with pytest.raises(InputError, match="day or its month first"):
        Clock(PARIS).read("02/03/2026 10:00")
    assert Clock(PARIS, "%d/%m/%Y %H:%M").read("02/03/2026 10:00") == (NINE, HOUR)


@pytest.mark.parametrize(
    "row",
    [
        {"timestamp": NINE, "package": " 17 "},
        {"Time": NINE, "App Name": 17, "user": "u", "event": None},
        {"date": "2026-03-02", "time": "09:00", "app": 17.0, "event_type": "LAUNCH"},
        {"time": NINE, "app": np.int32(17), "type": "game"},
    ],
    ids=str,
)
def test_rows_are_spelled_as_in_a_log(row, saved):
    ranker = after({"time": NINE, "event": "Screen On"}, row, {"time": NINE + 9, "event": "purchase", "app": "x"})
    assert saved(ranker) == saved(after({"time": NINE, "event": "screen_on"}, {"time": NINE, "app": "17"}))


def test_integer_ids_match_everywhere():
    ranker = after(*({"time": NINE + 60_000 * n, "app": n % 3} for n in range(30)))
    assert ranker.rank(candidates=np.arange(3)) == ranker.rank()
    assert [app for app, _ in ranker.rank(exclude=[0], pinned=[2])] == ["2", "1"]
    assert ranker.preload([0, 2], 2) == ([], [])
    ranker.forget(0)
    assert {app for app, _ in ranker.rank()} == {"1", "2"}


@pytest.mark.parametrize("code", [1, "1", 1.0, "ACTIVITY_RESUMED"])
def test_android_events_arrive_either_way(code, saved):
    plain = Ranker(learn=False)
    plain.observe_android(NINE, "mail", code)
    rows = [{"time": NINE, "package": "mail", "type": each} for each in (code, "ACTIVITY_PAUSED", 23)]
    assert saved(after(*rows)) == saved(plain)
    assert "1 launches" in repr(plain)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"app": "a"}, "needs a time"),
        ({"time": NINE, "aplication": "a"}, "needs an app"),
        ({"time": NINE, "type": 1}, "needs an app"),
        ({"time": NINE, "package": "a", "app_name": "A"}, "any of the columns"),
        ({"time": NINE, "app": ["a"]}, "text or a whole number"),
        ({"time": NINE, "app": "a" * 5000}, "4,096 bytes"),
        ({"time": NINE, "app": "\ud800"}, "valid text"),
        *(({"time": time, "app": "a"}, "Cannot read the time") for time in ("noon", None, 12, np.nan, pd.NaT, 10**30)),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_a_wrong_row_is_refused_and_changes_nothing(row, message, saved):
    ranker = after()
    with pytest.raises(InputError, match=message):
        ranker.observe(row)
    assert saved(ranker) == saved(after())


def test_a_wrong_code_is_refused_and_a_lost_clock_passed_over():
    ranker = after({"time": 0, "app": "a"}, {"time": "1970-01-02 00:00", "app": "a"})
    ranker.observe_android(40_000, "a", 1)
    assert ranker.rank() == []
    with pytest.raises(InputError, match="type of an Android event"):
        ranker.observe_android(NINE, 1, "org.example.mail")


def test_overlapping_polls_count_once_across_restarts_and_equal_times(tmp_path, saved):
    events = [(NINE + 1000 * (n // 2), "abc"[n % 3], (1, 1, 12, 1, 16, 15, 1)[n % 7]) for n in range(60)]
    once, polled = Ranker(), Ranker()
    for event in events:
        once.observe_android(*event)
    for start, end in [(0, 9), (8, 21), (0, 40), (39, 60), (0, 60)]:
        for event in events[start:end]:
            polled.observe_android(*event)
        polled.save(tmp_path / "between")
        polled = Ranker(state=tmp_path / "between")
    assert saved(polled) == saved(once)


@pytest.mark.parametrize("jump", [-1500, -HOUR, -9000 * HOUR, 9000 * HOUR])
def test_a_clock_jump_silences_nothing(jump):
    ranker = Ranker(learn=False)
    for n in range(12):
        ranker.observe_android(NINE + 1000 * n + (jump if 4 <= n < 8 else 0), "ab"[n % 2], 1)
    assert "12 launches" in repr(ranker)


def test_the_memory_of_polls_is_bounded(saved):
    ranker = Ranker(learn=False)
    for n in range(2 * REMEMBERED):
        ranker.observe_android(NINE + n, "android", 15)
    assert len(saved(ranker)) < 4 * REMEMBERED + 1000
