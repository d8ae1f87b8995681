import datetime as dt
from zoneinfo import ZoneInfo

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from habitcast import InputError, convert, read

STAMPS = {
    **{
        format: lambda time, format=format: time.strftime(format)
        for format in (
            "%Y-%m-%d %H:%M:%S",
            "%Y-%m-%dT%H:%M:%S.%fZ",
            "%Y-%m-%d %H:%M:%S UTC",
            "%Y/%m/%d %H:%M:%S",
            "%Y%m%d%H%M%S",
            "%Y%m%dT%H%M%SZ",
            "%d/%m/%Y %H:%M:%S",
            "%d.%m.%y, %H.%M.%S",
            "%m/%d/%Y %I:%M:%S %p",
            "%d-%b-%Y %H:%M:%S",
            "%B %d, %Y at %I:%M:%S%p",
            "%Y-%m-%d %H:%M:%S,000",
            "%a %b %d %H:%M:%S %Y",
            "%a, %d %b %Y %H:%M:%S GMT",
        )
    },
    "offset": lambda time: time.astimezone(ZoneInfo("America/St_Johns")).isoformat(),
    "unpadded": lambda time: f"{time.month}/{time.day}/{time.year} {time.hour}:{time:%M:%S}",
    "seconds": lambda time: int(time.timestamp()),
    "seconds with a point": lambda time: time.timestamp(),
    "milliseconds": lambda time: int(time.timestamp()) * 10**3,
    "microseconds": lambda time: int(time.timestamp()) * 10**6,
    "nanoseconds": lambda time: int(time.timestamp()) * 10**9,
    "spreadsheet": lambda time: round(time.timestamp() / 86_400 + 25_569, 8),
}
DATES = [
    "%Y-%m-%d",
    "%Y%m%d",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d.%m.%Y",
    "%d %b %Y",
    "%b %d, %Y",
    "%Y年%m月%d日",
    "%Y-%m-%d 00:00:00",
]
SETTLING = dt.datetime(2024, 11, 23, 18, 30, 5, tzinfo=dt.UTC)
MOMENTS = st.integers(1_700_000_000, 1_730_000_000).map(lambda seconds: dt.datetime.fromtimestamp(seconds, dt.UTC))


def times(values, **options):
    return read(pl.DataFrame({"time": values}), **options).events["time"].to_list()


@pytest.mark.parametrize("spelling", STAMPS)
@settings(max_examples=8)
@given(st.lists(MOMENTS, max_size=8))
def test_any_spelling_of_a_timestamp_reads_back(spelling, moments):
    moments = [*moments, SETTLING]
    spelled = [STAMPS[spelling](moment) for moment in moments]
    assert times(spelled) == times(list(map(str, spelled))) == sorted(moments)


@pytest.mark.parametrize("spelling", STAMPS)
def test_a_time_is_wall_clock_time_unless_it_says_otherwise(spelling):
    absolute = spelling.endswith(("Z", "UTC", "GMT", "offset")) or "seconds" in spelling
    assert times([STAMPS[spelling](SETTLING)], timezone="Asia/Tokyo")[0].hour == (3 if absolute else 18)


@pytest.mark.parametrize("format", DATES)
@settings(max_examples=8)
@given(st.lists(MOMENTS, max_size=8))
def test_any_spelling_of_a_date_reads_back(format, moments):
    days = [moment.date() for moment in [*moments, SETTLING]]
    log = read(pl.DataFrame({"date": [day.strftime(format) for day in days]}), timezone="America/Lima")
    assert (log.clock, log.events["time"].dt.date().to_list()) == ("date", sorted(days))


NAMES = st.text("ab07=+-@'\",;\n\t (é", min_size=1, max_size=6).map(str.strip).filter(bool)
EVENTS = st.tuples(NAMES, MOMENTS, st.sampled_from(["launch", "screen_on", "=paid"]), NAMES, st.floats(0.5, 1e9))


@given(
    st.lists(EVENTS, min_size=1, max_size=8),
    st.sampled_from([".csv", ".csv.gz", ".parquet"]),
    st.sampled_from(["UTC", "Europe/London"]),
)
def test_a_converted_log_reads_back_unchanged(tmp_path_factory, events, ending, zone):
    table = pl.DataFrame(events, schema=["user", "time", "event", "app", "amount"], orient="row")
    out = tmp_path_factory.mktemp("plain") / f"log{ending}"
    convert(table, out, timezone=zone)
    back = read(out, timezone=zone).events.drop("active").with_columns(pl.col("time").dt.convert_time_zone("UTC"))
    assert back.rows() == sorted(events, key=lambda event: event[:2])


def test_day_first_dates_are_settled_by_any_value_or_refused(save, tmp_path):
    assert [time.month for time in times(["02/03/2025", "13/03/2025"])] == [3, 3]
    with pytest.raises(InputError, match=r"02/03/2025.*--date-format"):
        times(["02/03/2025", "04/03/2025"])
    assert [time.month for time in times(["02/03/2025", "04/03/2025 10:00"], date_format="%m/%d/%Y")] == [2, 4]
    save("user,time\na,02/03/2025\n", "1.csv")
    save("user,time\na,13/03/2025\n", "2.csv")
    log = read(tmp_path)
    assert log.events["time"].dt.month().to_list() == [3, 3]
    assert read(tmp_path / "1.csv", like=log.reading).events["time"][0].month == 3


@pytest.mark.parametrize(
    ("values", "message"),
    [(["13/03/2025", "03/14/2025"], "mixes day-first"), (["25-03-12", "25-03-13", "25-03-14"], "begin with the year")],
)
def test_dates_that_could_be_misread_are_refused(values, message):
    with pytest.raises(InputError, match=message):
        times(values)


@pytest.mark.parametrize(("zone", "day"), [("UTC", 1), ("Asia/Tokyo", 2), ("america/los_angeles", 1)])
def test_days_are_cut_in_the_zone(zone, day):
    log = read(pl.DataFrame({"time": ["2025-03-01T20:00:00Z", "2025-03-05 23:30:00"]}), timezone=zone)
    assert [log.day_label(number).day for number in log.events.select(log.day)["day"]] == [day, 5]


@pytest.mark.parametrize(
    ("clock", "minutes"),
    [
        (["2025-03-30 01:50", "2025-03-30 03:10"], [20]),
        (["2025-03-30 01:50", "2025-03-30 02:30"], [40]),
        (["2025-10-26 01:50", "2025-10-26 02:50", "2025-10-26 02:10", "2025-10-26 03:05"], [60, 20, 55]),
    ],
)
def test_gaps_stay_true_across_a_clock_change(clock, minutes):
    log = read(pl.DataFrame({"time": clock}), timezone="Europe/Paris")
    assert log.events["time"].diff().dt.total_minutes().drop_nulls().to_list() == minutes


def test_a_date_format_takes_pythons_fractions():
    assert times(["01|03|2025 10:00:00.25"], date_format="%d|%m|%Y %H:%M:%S.%f")[0].microsecond == 250_000


def test_a_date_whose_midnight_the_clocks_skipped():
    log = read(pl.DataFrame({"time": [dt.date(2018, 11, 4)]}), timezone="America/Sao_Paulo")
    assert (log.clock, f"{log.events['time'][0]:%F %H}") == ("date", "2018-11-04 01")


@pytest.mark.parametrize(
    "values",
    [
        ["1970-01-01 00:00:05", "2025-03-01 10:00:00", "2025-03-02 10:00:00", "2099-01-01 00:00:00"],
        [0, 1_740_000_000, 1_740_000_001, 2**63 - 1],
        [-1, 3, 4, 1_740_000_000, 5],
    ],
)
def test_clock_faults_are_dropped_and_counted(values):
    assert read(pl.DataFrame({"time": values})).dropped == {"with a clock fault": 2}


def test_day_numbers_stay_themselves_in_any_zone():
    log = read(pl.DataFrame({"day": ["0", "1.0", "160"]}), timezone="America/Lima")
    assert (log.clock, log.events.select(log.day)["day"].to_list()) == ("day", [0, 1, 160])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"timezone": "Europe/Pari"}, "such as Europe/Paris"),
        ({"date_format": "%H"}, "date format"),
        ({"format": "x"}, "ga4"),
    ],
)
def test_bad_options_name_the_remedy(options, message):
    with pytest.raises(InputError, match=message):
        times(["2025-03-01"], **options)
