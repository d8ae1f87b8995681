import numpy as np
import polars as pl
import pytest
from quick_settings import QUICK

import habitcast
from habitcast import retention
from habitcast.retention.data.preparing import prepare
from habitcast.retention.methods.habit.features import PACE, describe
from habitcast.retention.methods.habit.method import Habit, _inputs, _matrix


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
    assert (
        f"plan is {values[0]}" in retention.predict(log, profile=profile, as_of=25, top=50)["reasons"].str.join().item()
    )


def test_a_short_horizon_follows_each_users_weekdays():
    user, day = np.divmod(np.arange(280 * 42), 42)
    log = pl.DataFrame({"user": user, "time": day + 1}).filter((day + user) % 7 < 2)
    assert score(log, horizon=1) > 97


def test_effects_add_up_to_the_trees_score(table):
    task = prepare(habitcast.read(table))
    fitted = Habit(**QUICK["habit"]).fit(task, 0)
    logits = fitted.trees.predict(_matrix(_inputs(task, task.rows), fitted.names, {}), raw_score=True)
    assert logits.std() > 1
    assert np.ptp(logits - fitted.explain(task).effects.sum_horizontal().to_numpy()) < 1e-3


def test_a_small_log_does_no_worse_than_the_rules():
    scores = []
    for seed in range(3):
        log = habitcast.simulate(users=200, days=22, seed=seed, settings={"launches_per_day": 1})
        scores.append(retention.evaluate(log).scores["score"].to_numpy())
    habit, *rules = np.mean(scores, axis=0)
    assert habit >= max(rules)


def test_one_user_is_enough(days_of):
    assert retention.predict(days_of(me=range(1, 31))).select("forecast", "segment").row(0) == (7, "active")
