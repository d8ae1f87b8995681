"""The WSDM Cup's own files, from folder to submission, on a simulated log written in their layout."""

import json
import re

import numpy as np
import polars as pl
import pytest
from quick_settings import QUICK

import habitcast
from habitcast import retention

USERS, TESTED = 200, 120
every_learner = pytest.mark.parametrize("method", ["habit", "wsdm"])


def quick(method):
    settings = QUICK[method]
    return ["--method", method, *(f"--set={name}={value}" for name, value in settings.items())]


@pytest.fixture(scope="module")
def contest(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("contest"), np.random.default_rng(0)
    events = habitcast.simulate(USERS, 60, settings={"launches_per_day": 2}).filter(event="launch")
    day = pl.col("time").dt.epoch("d")
    events = events.select(
        user_id=pl.col("user").rank("dense") + 10_000_000, date=day - day.min() + 111, amount="amount"
    )
    users = events["user_id"].unique().sort().shuffle(seed=0)
    test = pl.DataFrame({"user_id": users[:TESTED], "end_date": rng.integers(161, 171, TESTED)})
    # As in the contest, a tested user's rows stop on their end date.
    events = events.join(test, on="user_id", how="left").filter(pl.col("date") <= pl.col("end_date").fill_null(170))
    events = events.sort("user_id", "date", "amount").with_columns(launch_type=rng.binomial(1, 0.1, events.height))

    def codes(count):
        return rng.choice([*map(str, np.arange(1.0, count + 1)), None], len(users)).tolist()

    portraits = {"user_id": users, "device_type": codes(4)}
    portraits |= {name: rng.choice(["2048", "3663;7500", "64000"], len(users)) for name in ("device_ram", "device_rom")}
    portraits |= {"sex": codes(2), "age": codes(5), "education": codes(3), "occupation_status": codes(2)}
    tables = {
        "app_launch_logs": events.select("user_id", "launch_type", "date").unique(maintain_order=True),
        "user_playback_data": events.filter(pl.col("user_id") % 9 > 0).select(
            "user_id", pl.lit(7).alias("item_id"), pl.col("amount").alias("playtime"), "date"
        ),
        "user_portrait_data": pl.DataFrame(portraits | {"territory_code": users % 7 + 860_101}),
        "user_interaction_data": pl.DataFrame({"user_id": users, "item_id": 7, "interact_type": 1, "date": 150}),
        "video_related_data": pl.DataFrame({"item_id": 7, "duration": 40, "father_id": 1, "tag_list": "1;2"}),
        "test": test,
    }
    for name, table in tables.items():
        table.write_csv(folder / f"{name}.csv")
    return folder


@every_learner
def test_a_submission_has_each_tested_user_in_order(cli, contest, tmp_path, method):
    out = tmp_path / "submission.csv"
    cli("retention", "predict", contest, "--as-of", contest / "test.csv", *quick(method), "--submission", "--out", out)
    users, forecasts = zip(*(line.split(",") for line in out.read_text().splitlines()), strict=True)
    assert list(map(int, users)) == pl.read_csv(contest / "test.csv")["user_id"].to_list()
    assert all(re.fullmatch(r"[0-6]\.\d\d|7\.00", forecast) for forecast in forecasts)
    assert len(set(forecasts)) > 3


@every_learner
def test_the_offline_test_is_a_week_before_each_end_date(contest, method):
    settings = QUICK[method]
    rows = retention.evaluate(contest, methods=method, as_of=contest / "test.csv", settings=settings).forecasts(method)
    launches = pl.read_csv(contest / "app_launch_logs.csv").join(pl.read_csv(contest / "test.csv"), on="user_id")
    expected = (
        launches.group_by(user=pl.col("user_id").cast(str), as_of=pl.col("end_date") - 7)
        .agg(actual=pl.col("date").filter(pl.col("date") > pl.col("end_date") - 7).n_unique(), first=pl.min("date"))
        .filter(pl.col("first") <= pl.col("as_of"))
    )
    assert sorted(rows.select("user", "as_of", "actual").rows()) == sorted(expected.drop("first").rows())
    best_constant = (rows["actual"] - rows["actual"].median()).abs().mean()
    assert (rows["forecast"] - rows["actual"]).abs().mean() < 0.8 * best_constant


def test_the_papers_tables_are_shown(cli, contest):
    result = cli("retention", "evaluate", contest, "--as-of", contest / "test.csv", *quick("wsdm"), "--json")
    evaluation = json.loads(result.stdout)
    stages = {row["stage"]: row["score"] for row in evaluation["stages"]}
    assert list(stages) == [
        *("preds_median_30", "preds_mean_4", "preds_mean_4_weighted", "weighted_median"),
        *("LightGBM", "CatBoost", "XGBoost", "YDF", "harmonic mean"),
        *("30-day rule", "never-played rule", "ends to 0 and 7", "zero CNN", "six-or-more CNN", "intervals"),
    ]
    assert stages["intervals"] == pytest.approx(evaluation["methods"]["wsdm"]["score"])


def test_the_layout_gives_the_papers_33_features(cli, contest, tmp_path):
    cli("retention", "train", contest, "--as-of", contest / "test.csv", *quick("wsdm"), "--out", tmp_path)
    fitted = retention.Model.load(tmp_path).forecaster
    assert (len(fitted.features.names), len(fitted.features.categories)) == (33, 8)
    assert [network.dense[0].in_features for network in fitted.classifiers.networks] == [297, 297]
