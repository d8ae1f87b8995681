import json

import polars as pl
import pytest

from habitcast import InputError, retention


@pytest.fixture(scope="module")
def forecasts(table):
    return retention.predict(table, as_of=35)


def test_files_score_as_the_backtest_does(cli, table, tmp_path):
    dated = table.with_columns(user="+" + pl.col("user"), time=(pl.col("time") + 20_000).cast(pl.Date))
    dated.write_csv(log := tmp_path / "log.csv")
    backtest = retention.evaluate(log, methods="habit", folds=2)
    for day in backtest.as_of:
        retention.predict(log, as_of=day, out=tmp_path / f"{day}.csv")
    result = json.loads(cli("retention", "check", *tmp_path.glob("20*.csv"), log, "--json").stdout)
    assert (result["rows"], result["retrain"]) == (backtest.cases.height, False)
    assert result["methods"]["forecasts"]["score"] == pytest.approx(backtest.scores["score"].item())
    assert "No need to retrain" in cli("retention", "check", tmp_path / "20*.csv", log).stdout


def test_a_change_in_behaviour_calls_for_retraining(table, forecasts):
    result = retention.check(forecasts, table.filter((pl.col("time") <= 35) | (pl.col("user") >= "0090")))
    assert result.retrain
    assert any("Churn probabilities" in fault for fault in result.faults)


def test_forecasts_wait_for_their_week(table, forecasts):
    with pytest.raises(InputError, match=r"too early.* run to day 42.* complete to day 41"):
        retention.check(forecasts, table.filter(pl.col("time") < 42))
    with pytest.raises(InputError, match="starts by day 29, and not on day 33"):
        retention.check(forecasts, table.filter(pl.col("time") > 32))
    later = retention.predict(table, method="last-week")
    result = retention.check([forecasts, later], table)
    assert (result.evaluation.cases.height, result.pending) == (forecasts.height, later.height)


def test_refusals(table, forecasts):
    for given, message in [
        (forecasts.drop("churn_probability"), "no column 'churn_probability'"),
        (forecasts.with_columns(forecast=pl.lit("many")), "'many'"),
        (forecasts.with_columns(user="x" + pl.col("user")), "No user of the forecasts"),
    ]:
        with pytest.raises(InputError, match=message):
            retention.check(given, table)


def test_a_holiday_that_has_passed_is_no_reason_to_retrain(habits):
    log = habits(days=49)
    forecasts = [retention.predict(log, as_of=day, method="four-weeks") for day in (28, 35)]
    closed = log.filter(~pl.col("time").is_between(38, 40))
    result = retention.check(forecasts, closed)
    assert (result.evaluation.as_of, result.pending) == ([28], forecasts[1].height)
    with pytest.raises(InputError, match="unusually quiet"):
        retention.check(forecasts[1], closed)


def test_files_of_the_first_release_and_kept_groups_are_plain_forecasts(table, forecasts):
    plain = forecasts.select(
        "user", "as_of", "forecast", "expected_days", "churn_probability", "low", "high", "horizon"
    )
    result = retention.check(plain.with_columns(group=pl.lit("premium")), table)
    assert result.lift is None
    assert result.evaluation.targeting.equals(retention.check(forecasts, table).evaluation.targeting)
