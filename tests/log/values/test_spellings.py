"""Spellings that look like another, each beside the near miss that must keep its old meaning."""

import datetime as dt

import pandas as pd
import polars as pl
import pytest

from habitcast import InputError, read

NINE = dt.datetime(2025, 3, 14, 9, tzinfo=dt.UTC)
UNIX, APPLE = int(NINE.timestamp()), int(NINE.timestamp()) - 978_307_200


def times(values, **options):
    return read(pl.DataFrame({"time": values}), **options).events["time"].to_list()


@pytest.mark.parametrize(
    "value",
    [
        *("2025-03-14 09", "2025-03-14T09", "2025-03-14T09Z", "2025-03-14-09", "3/14/2025 9 AM", "14 Mar 2025 9h"),
        *("2025031409", 2025031409, "20250314 09", "20250314090000000"),
        "Fri Mar 14 2025 10:00:00 GMT+0100 (Central European Standard Time)",
        "Fri Mar 14 2025 17:00:00 GMT+0800 (中国标准时间)",
        "2025-03-14 17:00:00 GMT+8",
        "2025-03-14T10:00+01:00[Europe/Paris]",
        "2025-03-14 10:00:00 +0100 CET",
        "2025-03-14 09:00:00 +0000 UTC",
        "2025-03-14 03:30:00.000-05:30",
        "2025-03-14 11:00:00+02",
        "14/Mar/2025:10:00:00 +0100",
        "2025-03-14 05:00:00 EDT",
        "Fri Mar 14 02:00:00 PDT 2025",
        (UNIX + 11_644_473_600) * 10**6,
        str((UNIX + 11_644_473_600) * 10**7),
        (UNIX + 62_135_596_800) * 10**7,
    ],
)
def test_nine_in_the_morning(value):
    assert times([value], timezone="UTC") == [NINE]


def test_seconds_that_do_not_spell_hours_stay_seconds():
    seconds = [2_025_031_409, 2_025_039_999, 2_025_041_188]
    assert {time.year for time in times(seconds)} == {2034}


def test_spellings_may_change_from_row_to_row():
    values = ["2025-03-14T09:00:00Z", "2025-03-14T09:00:00.5Z", "2025-03-14T10:00:01.250+01:00", None]
    values += ["2025-03-14T11:00:02.123456+02:00", "2025-03-14 09:00:03", f"{UNIX + 4}"]
    seconds = [(time - NINE).total_seconds() for time in times(values, timezone="UTC")]
    assert seconds == [0, 0.5, 1.25, 2.123456, 3, 4]


@pytest.mark.parametrize(
    ("value", "format"),
    [
        ("2025031409", "%Y%m%d%H"),
        ("25031409", "%y%m%d%H"),
        ("14|03|2025 04:00 EST", "%d|%m|%Y %H:%M %Z"),
        ("14|03|2025 09:00 UTC", "%d|%m|%Y %H:%M %Z"),
        (APPLE, "apple"),
    ],
)
def test_a_date_format(value, format):
    assert times([value], date_format=format, timezone="UTC") == [NINE]


@pytest.mark.parametrize("options", [{}, {"date_format": "%Y-%m-%d %H:%M %Z"}])
def test_an_abbreviation_of_several_zones_needs_the_zone(options):
    with pytest.raises(InputError, match=r"'CST'.*--timezone"):
        times(["2025-03-14 17:00 CST"], **options)
    assert times(["2025-03-14 17:00 CST"], timezone="Asia/Shanghai", **options) == [NINE]
    with pytest.raises(InputError, match="XYZ"):
        times(["2025-03-14 17:00 XYZ"], **options)


@pytest.mark.parametrize(
    ("table", "options", "year"),
    [
        ({"ZSTARTDATE": [APPLE + 0.5]}, {"time": "ZSTARTDATE"}, 2025),
        ({"time": [APPLE], "app": ["com.apple.Safari"]}, {}, 2025),
        ({"time": [APPLE], "app": ["com.apple.Safari"]}, {"date_format": "unix"}, 1994),
        ({"time": [APPLE + 0.25]}, {}, 2025),
        ({"time": [APPLE * 1000], "app": ["com.apple.Safari"]}, {}, 2025),
        ({"time": [881_250_949], "app": ["242"]}, {}, 1997),
        ({"ZDATE": [UNIX]}, {"time": "ZDATE"}, 2025),
    ],
)
def test_apples_seconds_are_told_from_the_nineties(table, options, year):
    assert read(table, **options).events["time"][0].year == year


def as_a_spreadsheet_leaves(days):
    """Day-first dates opened where months come first."""
    return [f"{day:%Y-%d-%m} 10:00:00" if day.day <= 12 else f"{day:%d/%m/%Y} 10:00" for day in days]


@pytest.mark.parametrize("count", [20, 90, 400])
@pytest.mark.parametrize("options", [{}, {"date_format": "%d/%m/%Y %H:%M"}])
def test_days_and_months_that_a_spreadsheet_exchanged_are_put_back(count, options, caplog):
    days = [dt.date(2025, 3, 1) + dt.timedelta(number) for number in range(count)]
    assert [time.date() for time in times(as_a_spreadsheet_leaves(days), **options)] == days
    assert "exchanged day and month" in caplog.text


def test_an_export_that_changed_its_spelling_on_the_13th_is_left_alone():
    days = [dt.date(2025, 3, day) for day in range(1, 21)]
    spelled = [f"{day:%F}" if day.day <= 12 else f"{day:%d/%m/%Y}" for day in days]
    assert [time.date() for time in times(spelled)] == days


@pytest.mark.parametrize(
    ("spelled", "seconds"),
    [
        ("0 days 00:20:00.500000", 1200.5),
        ("1 day, 2:00:00", 93_600),
        ("2 days", 172_800),
        ("P0DT0H20M3S", 1203),
        ("NaT", None),
    ],
)
def test_durations_are_seconds(spelled, seconds):
    assert read({"time": [1], "duration": [spelled]}).events["amount"][0] == seconds


@pytest.mark.parametrize("elapsed", [pd.Timedelta(days=3), "3 days", "3 days 00:00:00"])
def test_whole_days_as_a_duration_are_day_numbers(elapsed):
    log = read(pd.DataFrame({"day": [elapsed]}))
    assert (log.clock, log.events.select(log.day).item()) == ("day", 3)


@pytest.mark.parametrize("clock", [pd.Timedelta(hours=9), "0 days 09:00:00", "9 AM"])
def test_a_time_of_day_may_be_a_duration(clock):
    assert read(pd.DataFrame({"date": ["2025-03-14"], "time": [clock]})).events["time"][0] == NINE
