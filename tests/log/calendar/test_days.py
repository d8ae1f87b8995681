import datetime as dt

import polars as pl
import pytest

import habitcast
from habitcast.log.calendar.days import STRAY, THIN, UNFINISHED, calendar_of, count_days

START = dt.datetime(2024, 1, 1)  # a Monday
FIRST = (START - dt.datetime(1970, 1, 1)).days
LATE = 23.9


def log_of(users, last_hour=LATE, extra=(), closing=LATE, **options):
    """`users[d]` users at noon on day d, and a row at each (day, hour) of `extra`.

    One user comes again at the hour of `closing`, or on the final day at `last_hour`.
    """
    hours = [closing] * (len(users) - 1) + [last_hour]
    rows = [(user, day, 12) for day, count in enumerate(users) for user in range(count)]
    rows += [(0, day, hours[day]) for day, count in enumerate(users) if count]
    rows += [(0, day, hour) for day, hour in extra]
    table = [(f"u{user}", START + dt.timedelta(days=day, hours=hour)) for user, day, hour in rows]
    return habitcast.read(pl.DataFrame(table, schema=["user", "time"], orient="row"), **options)


def calendar(log):
    return calendar_of(count_days(log), timestamps=log.clock == "timestamp")


def span(log):
    days = calendar(log)
    return days.first_day - FIRST, days.last_day - FIRST


def test_daily_users_and_empty_days():
    days = calendar(log_of([3, 0, 2, 4]))
    assert days.daily["users"].to_list() == [3, 0, 2, 4]
    assert days.empty_days == [FIRST + 1]
    assert (days.days, days.quiet, days.left_out.height) == (4, (), 0)


def test_a_final_day_that_stops_early_is_left_out_and_named():
    log = log_of([5] * 10, last_hour=22)
    assert span(log) == (0, 8)
    assert calendar(log).notices(log) == [f"Left out 2024-01-10: {UNFINISHED}."]


@pytest.mark.parametrize(("last_hour", "last"), [(17, 9), (16.8, 9), (13, 8)])
def test_a_shops_day_is_complete_at_its_own_closing_time(last_hour, last):
    assert span(log_of([5] * 10, last_hour, closing=17)) == (0, last)


def test_a_weekday_on_which_the_shop_closes_early():
    late = [(day, 20) for day in range(36) if day % 7]
    assert span(log_of([5] * 36, 14, late, closing=14)) == (0, 35)
    assert span(log_of([5] * 37, 14, late, closing=14)) == (0, 35)


def test_an_offices_day_is_complete_without_its_evening_visitor():
    def office(hours):
        rows = [
            (f"u{user}", START + dt.timedelta(day, hours=hour)) for day in range(30) for user, hour in enumerate(hours)
        ]
        return pl.DataFrame(rows, ["user", "time"], orient="row")

    table = office([8 + user / 4 for user in range(40)] + [23])
    for hour, last in ((19, 29), (15, 28)):
        assert span(habitcast.read(table.filter(pl.col("time") < START + dt.timedelta(29, hours=hour)))) == (0, last)


def test_the_last_ten_minutes_are_those_of_the_zone():
    table = pl.DataFrame({"time": [dt.datetime(2024, 1, day, 15, 55, tzinfo=dt.UTC) for day in (1, 2)]})
    assert span(habitcast.read(table)) == (0, 0)
    assert span(habitcast.read(table, timezone="Asia/Shanghai")) == (0, 1)


def test_the_final_day_of_a_log_of_day_numbers_is_complete():
    assert calendar(habitcast.read(pl.DataFrame({"time": [1, 2, 5]}))).last_day == 5


def test_a_log_may_have_no_complete_day():
    assert calendar(log_of([5], last_hour=13)).days == 0


@pytest.mark.parametrize(
    ("users", "last"),
    [([120] * 20 + [55, 30], 19), ([120] * 20 + [65], 20), ([20] * 20 + [2], 19), ([8] * 20 + [3], 20)],
)
def test_thin_trailing_days_are_incomplete_unless_chance_explains_them(users, last):
    assert span(log_of(users)) == (0, last)


def test_a_thin_morning_completes_the_day_before():
    log = log_of([120] * 20 + [20], last_hour=18)
    assert span(log) == (0, 19)
    assert calendar(log).left_out["reason"].to_list() == [THIN]


@pytest.mark.parametrize("users", [15, 120])
@pytest.mark.parametrize("last_hour", [18, LATE])
@pytest.mark.parametrize("strays", [[22], [22, 23, 40], [-3000, -900], [-2000, 22, 5000], list(range(22, 70, 2))])
def test_stray_rows_neither_move_the_last_day_nor_stretch_the_calendar(users, last_hour, strays):
    clean = log_of([users] * 20, last_hour)
    log = log_of([users] * 20, last_hour, extra=[(day, LATE) for day in strays])
    assert span(log) == span(clean)
    assert calendar(log).quiet == ()


def test_a_stray_row_on_the_next_day_does_not_complete_a_cut_day():
    assert span(log_of([120] * 20, last_hour=18, extra=[(20, 15)])) == (0, 18)


def test_one_users_row_years_back_is_a_stray():
    days = calendar(log_of([1] * 20, extra=[(-4000, 1)]))
    assert (days.first_day, days.left_out["reason"].to_list()) == (FIRST, [STRAY])


@pytest.mark.parametrize("length", [1, 20, 40])
def test_outages(length):
    log = log_of([120] * 10 + [1] * length + [120] * 5)
    assert calendar(log).quiet == tuple((FIRST + 10 + day, 0) for day in range(length))
    assert "2024-01-11" in calendar(log).notices(log)[0]


@pytest.mark.parametrize(
    "users",
    [
        ([150] * 5 + [3, 2]) * 4,
        [2000 // (day + 1) for day in range(20)],
        [1 + day * day for day in range(25)],
        [4] * 10 + [0] * 5 + [4] * 10,
    ],
    ids=["office weekends", "fading cohort", "growth", "small population"],
)
def test_real_patterns_are_neither_quiet_nor_incomplete(users):
    log = log_of(users)
    assert (span(log), calendar(log).quiet) == ((0, len(users) - 1), ())


def test_a_dip_that_is_still_going_on_is_kept_and_said():
    log = log_of([120] * 20 + [30] * 4)
    assert span(log) == (0, 23)
    assert "still going on at 2024-01-24" in calendar(log).notices(log)[-1]


def test_a_lasting_fall_becomes_the_usual_level():
    assert span(log_of([400] * 15 + [30] * 40)) == (0, 54)


def test_a_named_last_day_ignores_what_follows():
    days = calendar_of(
        count_days(log_of([120] * 10 + [0] + [120] * 5, last_hour=18)), timestamps=True, through=FIRST + 7
    )
    assert (days.last_day, days.quiet, days.left_out.height) == (FIRST + 7, (), 0)
