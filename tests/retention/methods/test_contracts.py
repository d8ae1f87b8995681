"""What every registered method must do."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from quick_settings import QUICK

from habitcast import retention
from habitcast.retention.methods import METHODS
from habitcast.retention.methods.answers import CORE

DAY = 35


@pytest.fixture(scope="module", params=METHODS.entries)
def method(request):
    return METHODS.one(request.param, QUICK.get(request.param))[1]


@pytest.fixture(scope="module")
def model(method, table):
    return retention.train(table, method=method, as_of=DAY)


@pytest.fixture(scope="module")
def forecasts(model, table):
    return retention.predict(table, model=model, as_of=DAY)


@pytest.fixture(scope="module")
def evaluation(method, table):
    return retention.evaluate(table, methods=method, folds=1)


def assert_same(left, right):
    assert_frame_equal(left.select("user", *CORE), right.select("user", *CORE), abs_tol=1e-5)


def test_answers_are_proper(forecasts):
    shares = forecasts.select("^p[0-7]$").to_numpy()
    assert shares.min() >= 0
    assert np.allclose(shares.sum(axis=1), 1, atol=1e-4)
    assert forecasts["forecast"].is_between(0, 7).all()


def test_the_same_seed_gives_the_same_result(method, table, forecasts):
    assert_frame_equal(retention.predict(table, method=method, as_of=DAY), forecasts)


def test_a_saved_model_gives_the_same_result(model, table, forecasts, tmp_path):
    model.save(tmp_path / "model")
    assert_frame_equal(retention.predict(table, model=tmp_path / "model", as_of=DAY), forecasts)


def test_later_events_never_change_an_earlier_forecast(method, table, habits, forecasts):
    other_future = habits(users=400, days=60, seed=1).filter(pl.col("time") > DAY)
    log = pl.concat([table.filter(pl.col("time") <= DAY), other_future])
    assert_frame_equal(retention.predict(log, method=method, as_of=DAY), forecasts)


def test_predict_on_a_cut_log_equals_the_evaluator(method, table, evaluation):
    (name,) = evaluation.runs
    assert_same(retention.predict(table.filter(pl.col("time") <= DAY), method=method), evaluation.forecasts(name))


def test_one_user_alone_equals_that_user_in_a_batch(model, table, forecasts):
    for user in table.filter(pl.col("time") == 3)["user"].head(3):
        alone = retention.predict(table.filter(user=user), model=model, as_of=DAY)
        assert_same(alone, forecasts.filter(user=user))


def test_new_and_unknown_users_get_finite_answers(model, table):
    log = pl.concat([table, pl.DataFrame({"user": ["once"], "time": [DAY], "amount": [None]})])
    answers = retention.predict(log, model=model, as_of=pl.DataFrame({"user": ["once", "stranger"], "as_of": DAY}))
    assert answers["segment"].to_list() == ["new", "unknown"]
    assert np.isfinite(answers.select(CORE).to_numpy()).all()


def test_a_planted_signal_is_found(evaluation):
    # Guessing the same count for everyone scores about 67 here.
    assert evaluation.scores["score"].item() > 82
    assert evaluation.scores["churn_auc"].item() > 0.85


def test_none_is_found_in_noise(method, habits):
    evaluation = retention.evaluate(habits(users=600, spread=False), methods=method, folds=1)
    (name,) = evaluation.runs
    rows = evaluation.forecasts(name)
    best_constant = (rows["actual"] - rows["actual"].median()).abs().mean()
    assert evaluation.scores["mae"].item() > best_constant - 0.08
