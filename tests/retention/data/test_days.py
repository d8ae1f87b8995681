"""Forecasts around quiet days and left-out days, and for products that are not used daily."""

import datetime as dt

import numpy as np
import polars as pl
import pytest
from quick_settings import QUICK

import habitcast
from habitcast import InputError, retention
from habitcast.log.reader import read_partitioned
from habitcast.retention.data.preparing import prepare
from habitcast.retention.data.segments import standing


def total(log, **arguments):
    return retention.predict(log, settings=QUICK["habit"], **arguments)["expected_days"].sum()


def thinned(log, first, last, share):
    chance = np.random.default_rng(1).random(log.height)
    return log.filter(~pl.col("time").is_between(first, last) | (chance < share))


@pytest.fixture(scope="module")
def log(habits):
    return habits(users=180, days=70).drop("amount")


@pytest.mark.parametrize(("days", "share"), [(5, 0), (4, 0.2), (7, 0.4)])
def test_a_dip_before_an_ordinary_day_leaves_the_forecast_total_alone(log, days, share):
    assert total(thinned(log, 70 - days, 69, share)) == pytest.approx(total(log), rel=0.15)


def test_a_dip_that_is_still_going_on_is_said(log, caplog):
    assert prepare(habitcast.read(thinned(log, 66, 70, 0.3))).facts.dip_since == 66
    assert "still going on at day 70" in caplog.text


def test_a_dip_that_lasts_is_followed(log):
    assert total(thinned(log, 43, 70, 0.4)) == pytest.approx(0.4 * total(log), rel=0.25)


def test_an_earlier_task_judges_its_days_as_a_cut_log_does(log):
    events = habitcast.read(thinned(log, 43, 70, 0.4))
    assert prepare(events).facts.quiet == ()
    assert prepare(events).earlier(24).facts.quiet == prepare(events, as_of=46).facts.quiet != ()


def test_named_quiet_days(days_of):
    log = days_of(me=[*range(1, 31)])
    assert retention.predict(log, as_of=39)["segment"].item() == "lapsing"
    for named in ("31..39", [31, "32", "33 .. 45"]):
        assert retention.predict(log, as_of=39, quiet_days=named).select("segment", "forecast").row(0) == ("active", 7)


def test_a_model_remembers_named_days(tmp_path):
    log = pl.DataFrame({"user": "me", "time": pl.date_range(dt.date(2025, 3, 1), dt.date(2025, 3, 30), eager=True)})
    arguments = {"as_of": "2025-04-08", "method": "last-week", "out": tmp_path / "model"}
    retention.train(log, quiet_days=["2025-03-31..2025-04-07", dt.date(2025, 4, 8)], **arguments)
    tasks = retention.Model.load(tmp_path / "model").prepare(read_partitioned(log), "2025-04-09", None, "2025-04-09")
    assert len(tasks.facts.quiet) == 10


def test_a_large_shops_closed_day_is_an_as_of_day_but_a_missing_one_is_not(days_of):
    log = habitcast.read(days_of(**{f"u{n}": [day for day in range(1, 28) if day % 7] for n in range(110)}))
    assert prepare(log, as_of=28).facts.quiet == ()
    with pytest.raises(InputError, match="outside"):
        prepare(log, as_of=29)


@pytest.mark.parametrize("named", ["Christmas", "9..3", "1..2..3", "2025-12-25", "1..9999"])
def test_quiet_days_that_cannot_be_read(days_of, named):
    with pytest.raises(InputError, match=r"--quiet-day.*20\.\.26"):
        prepare(habitcast.read(days_of(me=[1, 2])), quiet_days=named)


def test_whoever_was_seen_on_a_left_out_day_is_not_lapsing_and_not_at_risk():
    start = dt.datetime(2024, 1, 1)
    visits = [("daily", day, 17) for day in range(30)] + [("back", 10, 9), ("back", 30, 9), ("gone", 10, 9)]
    log = pl.DataFrame(
        [(user, start + dt.timedelta(day, hours=hour)) for user, day, hour in visits], ["user", "time"], orient="row"
    )
    rows = retention.predict(log, method="last-week").rows_by_key("user", named=True, unique=True)
    assert (rows["back"]["segment"], rows["back"]["days_at_risk"]) == ("active", 0)
    assert (rows["gone"]["segment"], rows["gone"]["days_at_risk"] > 0) == ("lapsing", True)
    assert retention.predict(log, method="last-week", as_of="2024-01-30")["segment"][0] == "lapsing"


@pytest.mark.parametrize(
    ("gap", "days", "rhythm", "horizon", "segment"),
    [(2, 300, 7, 7, "dormant"), (20, 300, 30, 30, "lapsing"), (20, 80, 30, 14, "lapsing"), (60, 300, 90, 90, "active")],
)
def test_segments_and_the_suited_horizon_follow_the_rhythm(days_of, gap, days, rhythm, horizon, segment):
    users = {f"u{n}": range(1 + n % gap, days + 1, gap) for n in range(60)}
    task = prepare(habitcast.read(days_of(away=[days - 70, days - 40], old=[1, days - 40], **users)))
    assert (task.facts.rhythm, task.facts.suited_horizon) == (rhythm, horizon)
    assert standing(task, task.rows).filter(user="old")["segment"].item() == segment


def test_usual_days_and_amount_worked_by_hand(days_of):
    log = days_of(regular=range(2, 61, 2), visitor=[60], left=range(1, 29)).with_columns(amount=10.0)
    task = prepare(habitcast.read(log))
    norms = standing(task, task.rows).select("user", "usual_days", "usual_amount")
    assert norms.rows() == [("left", 5.5, 55), ("regular", 3.5, 35), ("visitor", 0.25, 2.5)]
