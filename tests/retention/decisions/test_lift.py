import json

import numpy as np
import polars as pl
import pytest

from habitcast import InputError, retention
from habitcast.retention import Lift


def trial(rng, users=400, effect=0.0, share=0.2):
    """Each user is chosen on three days, with a habit that the forecast only partly knows. Also gives the true lift."""
    rate = np.repeat(rng.beta(0.5, 2.5, users), 3)
    guess = np.clip(rate * np.repeat(rng.lognormal(0, 0.7, users), 3), 0, 1)
    contact = np.repeat(rng.random(users) >= share, 3)
    alone = rng.binomial(7, rate)
    nudged = np.maximum(alone, rng.random(len(rate)) < effect)
    table = pl.DataFrame(
        {
            "user": np.repeat(np.arange(users), 3),
            "day": np.tile([0, 15, 30], users),
            "group": np.where(contact, "contact", "holdout"),
            "churn_probability": (1 - guess) ** 7,
            "expected_days": 7 * guess,
            "actual": np.where(contact, nudged, alone),
        }
    )
    return table, np.mean(nudged - alone)


@pytest.mark.parametrize("effect", [0, 0.3])
def test_intervals_cover_at_their_stated_rate(effect):
    rng, held = np.random.default_rng(0), []
    for _ in range(200):
        table, truth = trial(rng, effect=effect)
        lift = Lift.of(table)
        held.append([outcome.low <= truth <= outcome.high for outcome in (lift.returned, lift.active_days)])
    assert np.mean(held, axis=0) == pytest.approx(0.95, abs=0.035)


def test_the_forecast_tightens_the_interval_and_repeats_of_a_user_do_not():
    table, _ = trial(np.random.default_rng(1), users=2000)

    def width(rows):
        effect = Lift.of(rows).active_days
        return min(effect.high - effect.difference, effect.difference - effect.low)

    assert width(table) < 0.8 * width(table.with_columns(churn_probability=0.5, expected_days=1.0))
    assert width(pl.concat([table, table.with_columns(pl.col("day") + 1)])) == pytest.approx(width(table), rel=0.01)


def test_repeats_leave_room_for_a_larger_lift_but_make_none_significant():
    once = trial(np.random.default_rng(1), users=2000, effect=0.5)[0].filter(day=0)
    single, twice = (Lift.of(rows).returned for rows in (once, pl.concat([once, once.with_columns(pl.col("day") + 1)])))
    assert twice.low == pytest.approx(single.low, abs=1e-3)
    assert twice.high == pytest.approx(single.high + 0.15 * single.difference, abs=1e-3)


def test_a_holdout_that_grows_in_a_busier_month_shows_no_lift():
    rng = np.random.default_rng(2)
    quiet, busy = trial(rng, 2000, share=0.1)[0], trial(rng, 2000, share=0.5)[0]
    effect = Lift.of(pl.concat([quiet, busy.with_columns(pl.col("user", "day") + 5000, pl.col("actual") + 1)])).returned
    assert effect.contact - effect.holdout < -0.1
    assert effect.low < 0 < effect.high


def test_small_groups_are_told_how_large_to_be():
    rng = np.random.default_rng(3)
    small = Lift.of(trial(rng, users=200)[0])
    size = small.needed[0]
    assert small.too_small
    assert f"{size['holdout']:,} held out" in small.findings[1]
    # About 48% of these users would stay away, so this effect brings 5 points more back.
    users = (size["contact"] + size["holdout"]) // 3
    found = [Lift.of(trial(rng, users, effect=0.05 / 0.48)[0]).returned.low > 0 for _ in range(50)]
    assert 0.6 < np.mean(found) < 0.97
    assert not Lift.of(trial(rng, 4 * users)[0]).too_small


@pytest.mark.parametrize("users", [1, 2, 5, 12])
def test_a_handful_of_users_gives_no_verdict(users):
    for seed in range(5):
        lift = Lift.of(trial(np.random.default_rng(seed), users, effect=1, share=0.4)[0])
        assert lift.too_small
        assert "too small" in repr(lift) or not lift.rows["holdout"]
        json.dumps(lift.to_dict(), allow_nan=False)


def test_a_campaign_that_works_shows_a_lift_and_no_fault_in_the_forecasts(cli, habits, tmp_path):
    log, ledger, send = habits(users=3000), tmp_path / "ledger.csv", tmp_path / "send.csv"
    log.write_csv(path := tmp_path / "log.csv")
    command = ["retention", "campaign", path, "--ledger", ledger, "--out", send, "--top", 1000, "--holdout", 0.3]
    cli(*command, "--as-of", 35)
    back = pl.read_csv(send, infer_schema=False).gather_every(2).select("user", time=pl.lit(36, pl.Int64))
    with pytest.raises(InputError, match="too early"):
        retention.check(ledger, log.filter(pl.col("time") < 40))
    cli(*command, "--method", "last-week")
    assert "brought users back" not in repr(retention.check(ledger, log))

    pl.concat([log, back], how="diagonal").write_csv(path)
    result = json.loads(cli("retention", "check", ledger, path, "--json").stdout)
    stayed_away = len(set(back["user"]) - set(log.filter(pl.col("time") > 35)["user"]))
    lift = result["lift"]
    assert 0 < lift["returned"]["low"] < stayed_away / lift["rows"]["contact"] < lift["returned"]["high"]
    assert (result["rows"], result["pending"], result["retrain"]) == (lift["rows"]["holdout"], 1000, False)
    assert "Contact brought users back" in cli("retention", "check", ledger, path).stdout


def test_a_large_log_gives_the_same_lift_without_holding_all_its_users(table, tmp_path, monkeypatch, in_partitions):
    retention.campaign(table, ledger=tmp_path / "ledger.csv", top=80, holdout=0.4, as_of=30, method="four-weeks")
    whole = retention.check(tmp_path / "ledger.csv", table)
    monkeypatch.setattr("habitcast.retention.decisions.checking._OTHER_DAYS", 500)
    with in_partitions(4000):
        thinned = retention.check(tmp_path / "ledger.csv", table)
    assert thinned.lift == whole.lift
    assert thinned.evaluation.scores.equals(whole.evaluation.scores)


def test_a_ledger_with_no_holdout_judges_nothing(table, tmp_path):
    retention.campaign(table, ledger=tmp_path / "ledger.csv", top=50, holdout=0, as_of=30, method="last-week")
    result = retention.check(tmp_path / "ledger.csv", table)
    assert (result.evaluation, result.lift.returned.difference, result.lift.too_small) == (None, None, True)
    assert "cannot be judged, as nobody was held out" in result.verdict
    assert result.lift.findings == ["Nobody was held out, so there is nothing to compare the 50 contacted with."]
