import datetime as dt

import polars as pl
import pytest

import habitcast
from habitcast import InputError, retention
from habitcast.retention.data.preparing import prepare
from habitcast.retention.insights.cohorts import latest, returning


def days_of(**users):
    return pl.DataFrame([(user, day) for user, days in users.items() for day in days], ["user", "time"], orient="row")


def test_each_share_counts_only_users_whose_day_has_come():
    table = retention.cohorts(days_of(a=[1, 2, 8, 31], b=[3, 5], c=[9, 16], d=[30, 31], e=[31]))
    assert table.columns == ["cohort", "newcomers", "day_1", "day_7", "day_30", "by_day_7", "by_day_30"]
    assert table.rows() == [
        (1, 2, 0.5, 0.5, 1.0, 1.0, 1.0),
        (8, 1, 0.0, 1.0, None, 1.0, None),
        (29, 2, 1.0, None, None, None, None),
    ]


def test_months_are_those_of_the_calendar():
    log = days_of(a=[dt.date(2026, 1, 31), dt.date(2026, 2, 1)], b=[dt.date(2026, 2, 1), dt.date(2026, 2, 3)])
    assert retention.cohorts(log, by="month", days=[1]).rows() == [
        (dt.date(2026, 1, 1), 1, 1.0),
        (dt.date(2026, 2, 1), 1, 0.0),
    ]


def test_a_day_lost_from_the_log_is_not_held_against_a_cohort():
    log = days_of(**{f"u{n}": [day for day in range(1 + n % 30, 41) if day != 25] for n in range(600)})
    table = retention.cohorts(log, by="day", days=[1])
    assert table.filter(pl.col("day_1").is_null())["cohort"].to_list() == [24]
    assert set(table["day_1"].drop_nulls()) == {1.0}


def test_the_latest_figures_reach_the_newest_day_that_allows_each(population):
    log, _ = population(0, users=4000)
    table = latest(prepare(habitcast.read(log)), [1, 7, 30, 90])
    assert table.select("day", "last").rows() == [(1, 55), (7, 49), (30, 26)]
    # Those seen in the opening days had joined before the log began.
    assert table["first"].min() > 7
    for day, first, last, newcomers, on_day, _ in table.rows():
        users = log.group_by("user").agg(start=pl.min("time"), back=(pl.col("time") == pl.min("time") + day).any())
        back = users.filter(pl.col("start").is_between(first, last))["back"]
        assert (newcomers, on_day) == (len(back), pytest.approx(back.mean()))


def test_only_whole_periods_count():
    task = prepare(habitcast.read(days_of(a=[1, 2, 8, 15, 23], b=[7, 21], c=[9, 10], d=[22])))
    assert returning(task, 7).rows() == [(1, 0, 2, 1.0), (1, 1, 2, 0.5), (1, 2, 2, 1.0), (8, 0, 1, 1.0), (8, 1, 1, 0.0)]


def test_a_user_past_their_as_of_day_has_not_left_their_cohort():
    log, as_of = days_of(a=[1, 8, 14], b=[1, 9]), days_of(a=[14], b=[7])
    assert returning(prepare(habitcast.read(log), as_of=as_of), 7).rows() == [(1, 0, 2, 1.0), (1, 1, 1, 1.0)]
    assert retention.cohorts(log, as_of=as_of, days=[7])["day_7"].to_list() == [1.0]


@pytest.mark.parametrize(("options", "message"), [({"by": "year"}, "'day', 'week'"), ({"days": [0]}, "whole number")])
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        retention.cohorts(days_of(a=[1, 2]), **options)


def test_the_latest_figures_do_not_mix_newcomers_with_the_old_users_of_the_opening_days():
    old = {f"old{n}": range(1, 11) for n in range(900)}
    log = days_of(**old, **{f"new{n}": [3 + n % 8] for n in range(160)})
    assert latest(prepare(habitcast.read(log)), [1, 7]).select("first", "on_day").rows() == [(3, 0.0), (3, 0.0)]
    # Only they have had a day 9, which the table gives with its dates and the findings leave out.
    assert latest(prepare(habitcast.read(log)), [9]).select("first", "on_day").rows() == [(1, 1.0)]
    assert "latest newcomers, 0% came back on day 1.\n" in repr(habitcast.report(log, as_of=8))
