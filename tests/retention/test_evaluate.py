import json

import numpy as np
import polars as pl
import pytest

from habitcast import InputError, retention
from habitcast.retention.methods.distribution import narrowest_range


class Constant(retention.Method, retention.Forecaster):
    def fit(self, task, seed):
        return self

    def forecast(self, task):
        days = np.full(len(task.scored), 3.0)
        return retention.Forecast(days, stages={"nothing": days * 0})


@pytest.fixture(scope="module")
def evaluation(habits):
    return retention.evaluate(habits(users=1000))


def test_rules_worked_by_hand(days_of):
    log = days_of(a=[1, 8, 9, 15, 16, 17, 22, 23, 24, 25, 29, 35], late=[30], gone=[2])
    result = retention.evaluate(log, methods=["last-week", "four-weeks"], folds=1)
    assert result.as_of == [28]
    assert result.cases.select("user", "actual", "last-week", "four-weeks").rows() == [
        ("a", 2, 4, 3),
        ("gone", 0, 0, 0.1),
    ]
    assert result.scores["score"].to_list() == pytest.approx([100 * (1 - 1 / 7), 100 * (1 - 0.55 / 7)])


@pytest.mark.parametrize(
    ("days", "horizon", "as_of"), [(42, 7, [21, 28, 35]), (30, 7, [16, 23]), (21, 7, [14]), (42, 3, [33, 36, 39])]
)
def test_folds_are_as_many_as_fit(habits, days, horizon, as_of):
    assert retention.evaluate(habits(days=days), methods="last-week", horizon=horizon).as_of == as_of


def test_the_longest_horizon(habits):
    result = retention.evaluate(habits(users=60, days=300), horizon=90, settings={"rounds": 10})
    assert result.cases["actual"].max() > 85
    assert result.scores["score"][0] > 90


def test_a_fold_with_an_outage_gives_way_to_an_earlier_one(table):
    assert retention.evaluate(table.filter(pl.col("time") != 30), methods="last-week").as_of == [14, 21, 35]


def test_a_short_log_is_told_the_longest_horizon_that_fits(habits):
    log = habits(users=40, days=25)
    for verb, longest in ((retention.train, 22), (retention.evaluate, 11)):
        with pytest.raises(InputError, match=f"--horizon {longest} "):
            verb(log, horizon=longest + 1)
        verb(log, horizon=longest)


def test_lookup_gives_the_median_of_like_users(days_of):
    # Whoever comes three days in a row then stays away for eleven, which no rule that repeats the past can tell.
    log = days_of(**{f"u{n}": [day for day in range(1, 85) if (day + n) % 14 < 3] for n in range(140)})
    result = retention.evaluate(log, methods=["lookup", "last-week"])
    assert result.best_rule == "lookup"
    assert result.scores["score"][0] > 90 > 70 > result.scores["score"][1]
    assert result.cases["lookup"].to_list() == result.forecasts("lookup")["forecast"].to_list()


def test_where_nearly_all_stay_away_findings_lead_with_ranking_and_totals():
    user, day = np.nonzero(np.random.default_rng(0).random((500, 100)) < 0.02)
    result = retention.evaluate(pl.DataFrame({"user": user, "time": day + 1}), folds=1, settings={"sample": 5000})
    assert (result.sparse, result.best_rule) == (True, "lookup")
    assert "ranks leavers" in result.findings[0]
    assert "total of active days" in result.findings[1]
    assert result.leads["error_saved"].item() == pytest.approx(0, abs=0.01)


def test_a_trained_model_is_tested_only_on_days_it_has_not_seen(table):
    model = retention.train(table, method="four-weeks", as_of=28)
    result = retention.evaluate(table, model=model)
    assert (result.as_of, list(result.runs)) == ([28, 35], ["model", "last-week", "four-weeks", "lookup"])
    assert result.forecasts("model")["forecast"].equals(result.forecasts("four-weeks")["forecast"])
    with pytest.raises(InputError, match="complete to 49"):
        retention.evaluate(table, model=retention.train(table, method="last-week"))


def test_seeds_out_and_integer_ids(table, tmp_path):
    log, quick = (
        table.cast({"user": pl.Int32}),
        {"methods": "habit", "folds": 1, "settings": {"rounds": 5, "steps": 20}},
    )
    result = retention.evaluate(log, seeds=np.int64(2), out=tmp_path / "rows.parquet", **quick)
    singles = [retention.evaluate(log, seed=seed, **quick).scores["score"].item() for seed in (0, 1)]
    assert result.scores.select("score", "score_sd").row(0) == pytest.approx(
        (np.mean(singles), np.std(singles, ddof=1))
    )
    assert result.cases["user"].dtype == pl.Int32
    assert pl.read_parquet(tmp_path / "rows.parquet").drop("method").equals(result.forecasts("habit"))
    assert len(repr(result)) < 500


def test_too_little_history(habits):
    with pytest.raises(InputError, match="Too little history to evaluate"):
        retention.evaluate(habits(days=7))
    with pytest.raises(InputError, match="Too little history to train"):
        retention.evaluate(habits(days=14))
    with pytest.raises(InputError, match="--folds 2"):
        retention.evaluate(habits(days=21), methods="last-week", folds=3)


def test_a_method_of_ones_own_with_stages_that_loses_to_the_rules(table):
    result = retention.evaluate(table, methods=[Constant])
    assert result.stages.rows() == [("Constant", "nothing", pytest.approx(100 - result.cases["actual"].mean() / 0.07))]
    assert result.comparisons["high"].max() < 0
    assert result.findings[0].startswith("The rule four-weeks beats Constant")


def test_habit_is_calibrated_and_beats_the_rules(evaluation):
    habit = evaluation.scores.row(0, named=True)
    assert habit["calibration_error"] < 0.03
    assert 0.78 < habit["range_coverage"] < 0.95
    assert evaluation.comparisons["low"].min() > 0
    assert evaluation.totals.filter(method="habit")["error"].abs().max() < 0.05


def test_tables_agree_with_the_forecasts(evaluation):
    rows = evaluation.forecasts("habit")
    assert evaluation.segments.filter(method="habit")["rows"].sum() == rows.height
    recent = rows.filter(pl.col("days_since_active") < 7).sort("days_at_risk", descending=True, maintain_order=True)
    riskiest = pl.concat(fold.head(-(-fold.height // 10)) for fold in recent.partition_by("as_of"))
    reach = evaluation.targeting.filter(method="habit", riskiest_percent=10).row(0, named=True)
    assert (reach["contacted"], reach["leavers_caught"]) == (riskiest.height, (riskiest["actual"] == 0).sum())
    assert reach["lift"] == pytest.approx((riskiest["actual"] == 0).mean() / (recent["actual"] == 0).mean())
    assert evaluation.drivers["driver"][0] == "frequency"
    assert evaluation.drivers["share"].sum() == pytest.approx(1)


def test_the_range_is_the_narrowest_that_holds_80_percent():
    shares = np.random.default_rng(0).dirichlet(np.full(8, 0.3), 200)
    for row, low, high in zip(shares, *narrowest_range(shares), strict=True):
        assert row[low : high + 1].sum() >= 0.8
        assert high == low or np.convolve(row, np.ones(high - low), "valid").max() < 0.8


def test_json_holds_no_nan_when_nobody_leaves(cli, days_of, tmp_path):
    days_of(me=range(1, 31)).write_csv(tmp_path / "log.csv")
    result = json.loads(cli("retention", "evaluate", tmp_path / "log.csv", "--json").stdout)
    assert (result["rows"], result["as_of"]) == (2, [16, 23])
    assert (result["methods"]["habit"]["score"], result["methods"]["habit"]["churn_auc"]) == (100, None)


def test_printed_tables(cli, table, tmp_path):
    table.write_csv(tmp_path / "log.csv")
    printed = cli("retention", "evaluate", tmp_path / "log.csv", "--folds", 1, "--stages", "--set", "rounds=5").stdout
    assert all(word in printed for word in ("four-weeks", "95% interval", "lapsing", "leavers_caught", "networks"))
