import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from habitcast import InputError, retention

HALF = pl.col("user") % 2 == 0


def vanish(log, profile, who, days=7):
    """Half of the users `who` come no more in the last `days`."""
    gone = profile.filter(who, HALF)["user"].implode()
    return log.remove(pl.col("user").is_in(gone), pl.col("time") > pl.max("time") - days)


def found(table):
    return table.select("column", "value").rows()


@pytest.mark.parametrize(("country", "days"), [("DE", 7), ("DE", 14), ("US", 7), ("IN", 28)])
def test_half_of_a_country_vanishing_is_the_only_change(population, country, days):
    log, profile = population(0, users=4000)
    [change] = retention.changes(vanish(log, profile, pl.col("country") == country, days), profile=profile).to_dicts()
    assert (change["column"], change["value"], change["days"]) == ("country", country, days)
    assert change["low"] < -0.5 < change["high"] < 0
    assert change["change"] == pytest.approx(change["actual"] / change["expected"] - 1)


def test_ordinary_logs_raise_nothing(population):
    alarms = 0
    for seed in range(12):
        log, profile = population(seed)
        rng = np.random.default_rng(seed)
        profile = profile.with_columns(
            city=rng.integers(60, size=profile.height), age=rng.normal(35, 9, profile.height)
        )
        tested = retention.changes(log, profile=profile, all_groups=True)
        assert set(tested["column"]) == {"country", "city", "age"}
        alarms += tested["stands_out"].any()
    assert alarms <= 1


def test_what_moves_everyone_is_no_group_s_change(population):
    log, profile = population(1)
    assert retention.changes(vanish(log, profile, True), profile=profile, as_of=56).is_empty()


def test_a_group_that_always_fades_faster_has_not_changed(population):
    log, profile = population(2, users=6000)
    brief = pl.col("user").is_in(profile.filter(country="BR")["user"].implode())
    log = log.remove(brief, pl.col("time") > pl.min("time").over("user") + pl.col("user") % 12)
    assert retention.changes(log, profile=profile).is_empty()


@pytest.mark.parametrize("rises", [False, True])
def test_of_two_groups_the_one_that_moved_is_named(population, rises):
    log, profile = population(3)
    profile = profile.select("user", system=pl.when(pl.col("user") % 5 < 2).then(pl.lit("a")).otherwise(pl.lit("b")))
    if rises:
        more = log.filter(pl.col("user") % 5 < 2, pl.col("time") > 49)
        log = pl.concat([log, *(more.with_columns(time=50 + (pl.col("time") + n) % 7) for n in (1, 2))])
    else:
        log = vanish(log, profile, pl.col("system") == "a")
    table = retention.changes(log, profile=profile)
    assert found(table) == [("system", "a")]
    assert (table["change"][0] > 0) == rises


@pytest.mark.parametrize("seed", [0, 6, 7])
def test_a_dip_is_put_down_to_the_group_with_nearly_all_the_users_only_if_the_rest_were_spared(population, seed):
    log, profile = population(seed, users=600)
    profile = profile.select("user", home=pl.col("user") // 2 % 16 > 0, town=pl.col("user") // 2 % 9)
    assert found(retention.changes(vanish(log, profile, pl.col("home")), profile=profile)) == [("home", "1")]
    thinned = log.remove(pl.col("time") > 49, (pl.col("user") + pl.col("time")) % 2 == 0)
    assert retention.changes(thinned, profile=profile).is_empty()


def test_a_country_s_cities_are_not_named_again(population):
    log, profile = population(4, users=4000)
    profile = profile.with_columns(city=pl.format("{}-{}", "country", pl.col("user") % 3))
    assert found(retention.changes(vanish(log, profile, pl.col("country") == "DE"), profile=profile)) == [
        ("country", "DE")
    ]


def test_a_quantity_is_cut_into_quarters(population):
    log, profile = population(5)
    profile = profile.select("user", height=150 + pl.col("user") // 2 % 100 / 2)
    table = retention.changes(vanish(log, profile, pl.col("height") < 162), profile=profile)
    assert found(table) == [("height", "under 162")]


def test_a_version_in_the_log_counts_from_the_day_it_was_seen(population):
    log, profile = population(6, users=4000)
    updated = (pl.col("user") % 3 == 0) & (pl.col("time") > 42)
    log = log.with_columns(version=pl.when(updated).then(pl.lit("2.0")).otherwise(pl.lit("1.9")))
    assert retention.changes(log).is_empty()

    hit = profile.join(log.filter(updated, pl.col("time") < 50), on="user", how="semi")
    broken = vanish(log, hit, True)
    assert found(retention.changes(broken)) == [("version", "2.0")]
    earlier = [
        retention.changes(given, as_of=47, all_groups=True) for given in (broken, log.filter(pl.col("time") < 48))
    ]
    assert_frame_equal(*earlier)


def test_partitions_give_the_same_changes(population, in_partitions):
    log, profile = population(7)
    log = vanish(log, profile, pl.col("country") == "DE").join(profile, on="user", maintain_order="left")
    whole = retention.changes(log, all_groups=True)
    with in_partitions(8000):
        assert_frame_equal(retention.changes(log, all_groups=True), whole)
    assert found(whole.filter("stands_out")) == [("country", "DE")]


def test_six_days_are_enough_and_one_is_no_error(population):
    log, profile = population(8, users=8000, days=6)
    short = vanish(log, profile, pl.col("country") == "DE", 3)
    assert found(retention.changes(short, profile=profile)) == [("country", "DE")]
    assert retention.changes(log, profile=profile, as_of=1).is_empty()


def test_a_log_with_no_groups_is_told_where_to_get_them(population):
    with pytest.raises(InputError, match="Give a --profile"):
        retention.changes(population(0, users=50)[0])
