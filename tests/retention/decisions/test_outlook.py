import datetime as dt

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from habitcast import InputError, retention
from habitcast.log.reader import read_partitioned
from habitcast.retention.data.preparing import prepare_partitioned
from habitcast.retention.decisions.outlook.forecast import Outlook


def product(days=130, growth=0.0, weekend=1.0, seed=0):
    """Users arrive every day, keep a rate of their own for a while, and leave."""
    rng, day = np.random.default_rng(seed), np.arange(days)
    busy = np.where(day % 7 >= 5, weekend, 1) * rng.lognormal(0, 0.03, days)
    lives = np.arange(-100, days)
    first = np.repeat(lives, rng.poisson(25 * np.exp(growth * lives)))[:, None]
    alive = (day >= first) & (day <= first + rng.exponential(25, first.shape))
    user, time = np.nonzero(alive & (rng.random(alive.shape) < busy * rng.beta(1, 2, first.shape)))
    return pl.DataFrame({"user": user, "time": time + 1})


def counted(log, days):
    def users(day, span):
        return log.filter(pl.col("time").is_between(day - span + 1, day))["user"].n_unique()

    firsts = log.group_by("user").min()["time"]
    rows = [(day, users(day, 1), users(day, 7), users(day, 30), (firsts == day).sum()) for day in days]
    return pl.DataFrame(rows, ["day", "dau", "wau", "mau", "newcomers"], orient="row")


def miss(forecast, truth, column="dau"):
    return (forecast[column] - truth[column]).abs().sum() / truth[column].sum()


def assert_consistent(table):
    order = np.array([np.zeros(table.height), *(table[name] for name in ("newcomers", "dau", "wau", "mau"))])
    assert (np.diff(order, axis=0) >= 0).all()
    assert ((table["dau_low"] >= 0) & table["dau"].is_between(table["dau_low"], table["dau_high"])).all()


@pytest.mark.parametrize("shape", [{}, {"weekend": 0.2}, {"weekend": 0}, {"growth": 0.015}, {"growth": -0.01}])
def test_it_follows_weekdays_growth_and_decline(shape):
    log = product(**shape)
    forecast, truth = retention.outlook(log, as_of=100), counted(log, range(101, 129))
    assert forecast["day"].to_list() == truth["day"].to_list()
    assert_consistent(forecast)
    assert max(miss(forecast, truth, name) for name in ("dau", "wau", "mau")) < 0.13
    assert forecast["newcomers"].sum() == pytest.approx(truth["newcomers"].sum(), rel=0.2)


def test_the_band_holds_about_four_days_in_five_and_widens():
    held = []
    for seed in range(10):
        log = product(seed=seed)
        forecast = retention.outlook(log, as_of=100)
        held += counted(log, range(101, 129))["dau"].is_between(forecast["dau_low"], forecast["dau_high"]).to_list()
        width = forecast["dau_high"] - forecast["dau_low"]
        assert width[-7:].sum() > width[:7].sum()
    assert 0.7 < np.mean(held) < 0.92


@pytest.mark.parametrize("lost", [range(99, 101), range(88, 96)])
def test_an_outage_does_not_drag_it_down(lost):
    log = product()
    forecast = retention.outlook(log.filter(~pl.col("time").is_in(lost) | (pl.col("user") % 20 == 0)), as_of=100)
    assert miss(forecast, counted(log, range(101, 129))) < 0.13


def test_days_lost_at_the_very_end_do_not_make_regulars_look_gone():
    rng = np.random.default_rng(0)
    user, time = np.nonzero(rng.random((600, 60)) < rng.beta(0.4, 0.4, (600, 1)))
    log = pl.DataFrame({"user": user, "time": time + 1})
    forecast = retention.outlook(log.filter(pl.col("time") < 51), as_of=55, quiet_days="51..55", days=3)
    assert miss(forecast, counted(log, range(56, 59))) < 0.04


def test_a_closed_fortnight_does_not_send_the_band_sky_high():
    log = product(days=36).remove(pl.col("time").is_between(24, 35))
    assert retention.outlook(log, days=90)["dau_high"].max() < 4 * log["time"].value_counts()["count"].max()


@pytest.mark.parametrize("days", [6, 10])
def test_old_users_who_turn_up_in_a_young_log_are_not_carried_on_as_growth(days):
    rng = np.random.default_rng(0)
    user, time = np.nonzero(rng.random((3000, 40)) < rng.beta(0.7, 2, (3000, 1)))
    log = pl.DataFrame({"user": user, "time": time + 1})
    forecast, truth = retention.outlook(log, as_of=days), counted(log, range(days + 1, days + 29))
    assert forecast["mau"][-1] == pytest.approx(truth["mau"][-1], rel=0.15)


def test_the_newcomers_of_a_launch_are_carried_on():
    first = np.repeat(np.arange(1, 7), 300)[:, None]
    day = np.arange(1, 7)
    user, time = np.nonzero((day == first) | (day > first) & (np.random.default_rng(0).random((1800, 6)) < 0.4))
    forecast = retention.outlook(pl.DataFrame({"user": user, "time": time + 1}), days=7)
    assert forecast["newcomers"].to_list() == pytest.approx([300] * 7, rel=0.1)
    assert forecast["dau"].min() > (time == 5).sum()


def test_a_dip_counts_for_more_as_it_goes_on_unless_its_days_are_named():
    log = product().filter((pl.col("time") < 88) | (pl.col("user") % 4 == 0))
    means = [retention.outlook(log, as_of=day)["dau"].mean() for day in (93, 98, 103)]
    assert means[0] > 1.1 * means[1] > 1.3 * means[2]
    assert retention.outlook(log, as_of=103, quiet_days="88..103")["dau"].mean() == pytest.approx(means[0], rel=0.1)


def test_a_drop_that_lasts_becomes_the_level():
    log = product().filter((pl.col("time") < 75) | (pl.col("user") % 3 == 0))
    assert miss(retention.outlook(log, as_of=100), counted(log, range(101, 129))) < 0.25


def test_it_knows_nothing_after_the_as_of_day_nor_of_partitions_nor_of_how_many_days_are_asked(in_partitions):
    log = product()
    forecast = retention.outlook(log, as_of=90, days=90)
    assert_consistent(forecast)
    with in_partitions(10_000):
        assert_frame_equal(retention.outlook(log.filter(pl.col("time") <= 90), days=np.int64(5)), forecast.head(5))


def test_history_is_counted_exactly_and_the_backtest_is_of_real_forecasts():
    log = product(days=40)
    result = Outlook.of(prepare_partitioned(read_partitioned(log), None, None, 7), days=1)
    truth = counted(log, range(1, 41))
    assert_frame_equal(result.history, truth)
    past = pl.concat(retention.outlook(log, as_of=day, days=1) for day in range(9, 40, 3))
    assert result.backtest["error"].item() == pytest.approx(miss(past, truth[9::3]), abs=0.002)


@pytest.mark.filterwarnings("error")
@given(st.lists(st.tuples(st.sampled_from("abcdef"), st.integers(1, 45)), min_size=1, max_size=60))
def test_tiny_logs_get_a_sound_outlook(rows):
    log = pl.DataFrame(rows, ["user", "time"], orient="row")
    forecast = retention.outlook(log, days=40, as_of=log["time"].max())
    assert_consistent(forecast)
    # Whoever came on the last day is still a weekly user tomorrow.
    assert forecast["wau"][0] >= log.filter(pl.col("time") > pl.col("time").max() - 6)["user"].n_unique()


def test_one_day_is_carried_on_as_it_is():
    assert set(retention.outlook({"user": list(range(50)), "time": [1] * 50})["dau"]) == {50}


def test_nobody_appears_from_nowhere(table):
    forecast = retention.outlook(table, days=90)
    assert forecast["mau"].max() <= table["user"].n_unique() + forecast["newcomers"].sum() + 1 < 320


def test_the_command(cli, table, tmp_path):
    table.with_columns((pl.col("time") + 20_000).cast(pl.Date)).write_csv(log := tmp_path / "log.csv")
    result = cli("retention", "outlook", log, "--days", 3, "--as-of", "2024-11-10")
    assert result.stdout.splitlines()[0].split() == ["day", "dau", "dau_low", "dau_high", "wau", "mau", "newcomers"]
    cli("retention", "outlook", log, "--out", tmp_path / "out.parquet", "--quiet-day", "2024-11-01..2024-11-02")
    assert pl.read_parquet(tmp_path / "out.parquet")["day"][0] == dt.date(2024, 11, 16)
    assert "from 1 to 90" in cli("retention", "outlook", log, "--days", 91, status=2).stderr
    with pytest.raises(InputError, match="not a table"):
        retention.outlook(table, as_of=pl.DataFrame({"user": ["0001"], "as_of": [30]}))
