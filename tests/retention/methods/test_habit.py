import numpy as np
import polars as pl
import pytest
from quick_settings import QUICK

import habitcast
from habitcast import retention
from habitcast.retention.data.preparing import prepare
from habitcast.retention.methods.habit.features import PACE, describe
from habitcast.retention.methods.habit.method import Habit, _inputs, _matrix
from habitcast.retention.methods.habit.phrases import phrases


def score(log, **arguments):
    return retention.evaluate(log, methods="habit", folds=1, **arguments).scores["score"].item()


def test_features_of_a_user_worked_by_hand(days_of):
    task = prepare(habitcast.read(days_of(a=[11, 12, 16, 18], b=[1, 20])))
    row = describe(task, task.rows).row(0, named=True)
    assert np.expm1([row["recency/log days"], row["tenure/log days"], row["tenure/log days unseen"]]) == pytest.approx(
        [2, 10, 10]
    )
    assert [row["last week/rate"], row["frequency/week -1"], row["frequency/rate"]] == pytest.approx(
        [2 / 7, 2 / 3, 0.4]
    )
    assert np.isnan(row["frequency/week -2"])
    weight = 0.5 ** (np.arange(14) / 3) + 0.5 ** (np.arange(14) / 7)
    assert row[PACE] == pytest.approx(weight[[2, 4, 8, 9]].sum() / weight.sum(), abs=1e-3)


def test_an_outage_is_unobserved_not_inactive(days_of):
    log = days_of(**{f"u{n}": [day for day in range(1, 31) if day not in (27, 28)] for n in range(110)})
    task = prepare(habitcast.read(log))
    row = describe(task, task.rows).row(0, named=True)
    assert row["last week/rate"] == row["last week/rate 3"] == row["frequency/rate"] == row[PACE] == 1
    assert np.expm1(row["regularity/log streak"]) == pytest.approx(28)
    assert set(retention.predict(log)["forecast"]) == {7}


def leavers(users=1200):
    """Everyone is active daily for a while. Then the even users leave, and only a side fact tells them apart."""
    user, day = np.divmod(np.arange(users * 40), 40)
    joined = user // 2 % 30
    table = pl.DataFrame({"user": user, "time": day + 1})
    return table.filter((day >= joined) & ((user % 2 == 1) | (day < joined + 3 + user // 60 % 5)))


def test_amounts_are_used():
    log = leavers()
    assert score(log.with_columns(amount=10 + 500 * (pl.col("user") % 2))) > score(log) + 1.5


@pytest.mark.parametrize("values", [("trial", "paid"), (18.5, 40.0)])
def test_profiles_are_used_and_named_in_reasons(values):
    log, profile = leavers(), pl.DataFrame({"user": range(1200), "plan": list(values) * 600})
    assert score(log, profile=profile) > score(log) + 1.5
    assert f"plan is {values[0]}" in retention.predict(log, profile=profile, as_of=25)["reasons"].str.join().item()


def test_a_customer_is_remembered_after_months_away():
    rng = np.random.default_rng(0)
    rate = np.where(np.arange(3000) % 2, 1 / 70, 0)[:, None] + (np.arange(400) == rng.integers(200, size=(3000, 1)))
    user, day = np.nonzero(rng.random(rate.shape) < rate)
    table = retention.predict(pl.DataFrame({"user": user, "time": day + 1}), horizon=30, settings={"sample": 30_000})
    away = table.filter(pl.col("days_since_active").is_between(60, 200))
    assert away["churn_probability"].mean() == pytest.approx(np.exp(-30 / 70), abs=0.07)
    assert table.filter(pl.col("user") % 2 == 0)["churn_probability"].mean() > 0.95
    assert table["reasons"].str.contains("came only once").any()


def test_event_names_are_used_saved_and_named_in_reasons(tmp_path):
    log = leavers().with_columns(
        event=pl.when(pl.col("user") % 2 == 1).then(pl.lit("buy/now")).otherwise(pl.lit("look"))
    )
    assert score(log) > score(log.drop("event")) + 1.5
    model = retention.train(log, settings=QUICK["habit"], out=tmp_path / "model")
    table = model.predict(log)
    assert table.equals(retention.predict(log, model=tmp_path / "model"))
    assert table["reasons"].str.contains("(buy/now|look) events so far").any()
    assert model.predict(log.with_columns(event=pl.lit("other"))).height == table.height


def test_phrases_give_counts_and_the_amounts_own_name(days_of):
    log = days_of(regular=[1, 9, 17, 25, 33, 41, 49, 57], new=[58, 59, 60], once=[2]).with_columns(minutes=617.0)
    task = prepare(habitcast.read(log, amount="minutes"))
    drivers = ["recency", "last week", "frequency", "regularity", "tenure", "history", "gaps", "amount"]
    new, once, regular = ([*filter(None, row)] for row in phrases(task, describe(task, task.rows), drivers).rows())
    assert new == [
        "active on the last day",
        "active on 3 of their first 3 days",
        "active 3 days in a row",
        "first seen 2 days ago",
        "minutes came to 1,850 in all",
    ]
    assert once == ["last active 58 days ago", "first seen 58 days ago", "came only once", "minutes came to 617 in all"]
    assert {"active on 4 of the last 28 days", "active on 8 days in all", "comes about every 8 days"} < set(regular)


def test_a_short_horizon_follows_each_users_weekdays():
    user, day = np.divmod(np.arange(280 * 42), 42)
    log = pl.DataFrame({"user": user, "time": day + 1}).filter((day + user) % 7 < 2)
    assert score(log, horizon=1) > 97


def test_effects_add_up_to_the_trees_score(table):
    task = prepare(habitcast.read(table))
    fitted = Habit(**QUICK["habit"]).fit(task, 0)
    logits = fitted.trees.predict(_matrix(_inputs(task, task.rows, fitted.recipe), fitted.names, {}), raw_score=True)
    assert logits.std() > 1
    assert np.ptp(logits - fitted.explain(task).effects.sum_horizontal().to_numpy()) < 1e-3


def test_a_small_log_does_no_worse_than_the_rules():
    scores = []
    for seed in range(3):
        log = habitcast.simulate(users=200, days=22, seed=seed, settings={"launches_per_day": 1})
        scores.append(retention.evaluate(log).scores["score"].to_numpy())
    habit, *rules = np.mean(scores, axis=0)
    assert habit >= max(rules)


def test_features_are_worked_out_once_for_a_forecast_and_its_reasons(table, monkeypatch):
    model, calls = retention.train(table, settings=QUICK["habit"]), []
    monkeypatch.setattr(
        "habitcast.retention.methods.habit.method.describe", lambda *given: calls.append(1) or describe(*given)
    )
    model.predict(table)
    assert len(calls) == 1


def test_one_user_is_enough(days_of):
    assert retention.predict(days_of(me=range(1, 31))).select("forecast", "segment").row(0) == (7, "active")
