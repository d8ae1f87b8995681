import datetime as dt
import json
from dataclasses import asdict

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import habitcast
from habitcast import InputError
from habitcast.retention.data.activity import NEVER, Rows
from habitcast.retention.data.preparing import prepare
from habitcast.retention.data.sampling import draw


def task_of(table, **arguments):
    return prepare(habitcast.read(table), **arguments)


def rows_of(*pairs):
    return Rows(*np.array(pairs).T)


@given(st.lists(st.sets(st.integers(1, 30), min_size=1), min_size=1, max_size=4), st.integers(0, 31))
def test_lookups_match_their_plain_definitions(days_of, users, day):
    activity = task_of(days_of(**{f"u{n}": sorted(days) for n, days in enumerate(users)}), as_of=30).activity
    rows = rows_of(*[(n, day) for n in range(len(users))])
    assert activity.count(rows, 1, 7).tolist() == [sum(day < d <= day + 7 for d in days) for days in users]
    assert activity.last_active(rows).tolist() == [max((d for d in days if d <= day), default=NEVER) for days in users]
    assert activity.first_active(rows).tolist() == [min((d for d in days if d <= day), default=NEVER) for days in users]
    window = [[d in days for d in range(day - 4, day + 1)] for days in users]
    assert activity.windows(rows, 5, ["launches"])[0].tolist() == window


def test_only_launches_and_named_events_make_a_day_active():
    events = ["launch", "purchase", "screen_on", "update", "launch", "launch"]
    task = task_of(pl.DataFrame({"time": [1, 2, 3, 4, 5, 5], "event": events, "amount": [None, 2, 3, None, 4, 5]}))
    assert task.activity.active.day.tolist() == [1, 2, 5]
    assert task.activity.table.select("launches", "amount", "amount_rows").rows()[2:] == [
        (0, 3, 1),
        (0, 0, 0),
        (2, 9, 2),
    ]


def test_days_are_cut_in_the_zone():
    table = pl.DataFrame({"time": ["2024-01-01T23:00:00Z", "2024-01-02T01:00:00Z", "2024-01-05T12:00:00Z"]})
    assert len(prepare(habitcast.read(table)).activity.active.day) == 2
    assert len(prepare(habitcast.read(table, timezone="Asia/Shanghai")).activity.active.day) == 1


def test_an_unfinished_day_is_left_out_with_a_notice(caplog):
    task = task_of(pl.DataFrame({"time": [dt.datetime(2024, 1, day, 12) for day in (1, 2, 3)]}))
    assert task.facts.day_label(task.facts.last_day) == dt.date(2024, 1, 2)
    assert task.activity.table.height == 2
    assert "Left out 2024-01-03" in caplog.text


def test_a_label_needs_every_one_of_its_days(days_of):
    task = task_of(days_of(a=[1, 2, 9, 10, 12]), horizon=3)
    examples = task.examples(task.scored)
    assert examples.day.tolist() == list(range(1, 10))
    assert task.labels(examples).tolist() == [1, 0, 0, 0, 0, 1, 2, 2, 2]


def test_with_a_day_for_each_user_later_days_are_unobserved(days_of):
    log = days_of(a=range(1, 21), b=range(1, 21), unlisted=range(1, 21))
    task = task_of(log, as_of=pl.DataFrame({"user": ["b", "a"], "as_of": [20, 10]}))
    assert task.ids.gather(task.scored).to_list() == ["b", "a"]
    assert task.activity.last_active(rows_of((0, 99), (1, 99), (2, 99))).tolist() == [10, 20, 10]
    assert task.labelled(rows_of((0, 3), (0, 4), (1, 4))).tolist() == [True, False, True]
    assert set(task.labels(draw(task, 1000, 0).rows)) == {7}


def test_no_label_spans_an_outage(table, caplog):
    task = task_of(table.filter(pl.col("time") != 20))
    assert task.facts.quiet == ((20, 0),)
    assert set(draw(task, 100_000, 0).rows.day) == set(range(1, 36)) - set(range(13, 20))
    assert "Unusually quiet on day 20" in caplog.text


def test_the_end_of_most_users_logs_is_no_outage(habits):
    log = habits(users=600).filter((pl.col("time") <= 25) | (pl.col("user") < "0030"))
    ends = log.select("user").unique().with_columns(as_of=pl.when(pl.col("user") < "0030").then(42).otherwise(25))
    assert task_of(log, as_of=ends).facts.quiet == ()


def test_facts_are_json(table):
    assert json.loads(json.dumps(asdict(task_of(table).facts)))["last_day"] == 42


def test_the_sample_is_bounded_and_its_weights_stand_for_the_log(habits):
    task = task_of(habits(users=2000, days=60))
    everything = task.examples(task.scored)
    rows, weight = draw(task, 5000, 0)
    assert len(weight) == pytest.approx(5000, rel=0.05)
    assert len(set(zip(*rows, strict=True))) == len(weight)
    assert weight.sum() == pytest.approx(len(everything.day), rel=0.05)
    assert np.average(task.labels(rows), weights=weight) == pytest.approx(task.labels(everything).mean(), abs=0.1)
    assert not np.array_equal(draw(task, 5000, 1).rows.day[:100], rows.day[:100])


def test_a_profile_joins_across_id_types_and_loses_its_dates(days_of, caplog):
    profile = pl.DataFrame({"user": [8, 7], "plan": ["pro", "free"], "last_login": ["2024-01-05", "2024-03-01"]})
    task = task_of(days_of(**{"7": [1], "9": [2]}), profile=profile)
    assert task.profile.to_dict(as_series=False) == {"plan": ["free", None]}
    assert "last_login" in caplog.text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"horizon": 91}, "1 to 90"),
        ({"as_of": 0}, "outside"),
        ({"as_of": 50}, "outside"),
        ({"as_of": pl.DataFrame({"user": ["0001", "0001"], "as_of": [20, 21]})}, "two days"),
        ({"profile": pl.DataFrame({"user": ["x"], "age": [3]})}, "No user of the profile"),
    ],
)
def test_refusals(table, arguments, message):
    with pytest.raises(InputError, match=message):
        task_of(table, **arguments)


def test_a_log_without_activity_is_refused():
    with pytest.raises(InputError, match="no activity"):
        task_of(pl.DataFrame({"time": [1, 2], "event": "screen_on"}))


def test_a_days_subtypes_and_removal():
    events = ["update", "launch", "launch", "uninstall", "update", "uninstall", "launch", "update"]
    table = pl.DataFrame({"time": [1] * 5 + [2, 2, 3], "event": events, "launch_subtype": [5, 0, 1, 0, 0, 0, 1, 0]})
    days = task_of(table).activity.table
    assert days.select("first_subtype", "top_subtype", "removed").rows() == [(1, 2, True), (2, 2, False), (0, 0, False)]


def test_removing_another_app_from_a_phone_is_no_uninstall():
    table = pl.DataFrame({"time": [1, 1], "event": ["launch", "uninstall"], "app": ["mail", "puzzle"]})
    assert not task_of(table).activity.table["removed"].any()
