import json

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import habitcast
from habitcast import InputError, retention

TINY = {"rounds": 20, "steps": 80}


@pytest.fixture(scope="module")
def model(table):
    return retention.train(table, settings=TINY)


@pytest.fixture(scope="module")
def log(table, days_of):
    others = days_of(fresh=[40, 41], slipping=range(1, 34), gone=range(1, 10), quit=range(1, 42))
    removal = pl.DataFrame({"user": ["quit"], "time": [41], "event": ["uninstall"]})
    return pl.concat([table, others, removal], how="diagonal").with_columns(
        pl.col("event").fill_null("launch"), email=pl.col("user") + "@example.org"
    )


def test_segments_and_reasons(model, log):
    rows = retention.predict(log, model=model).rows_by_key("user", named=True, unique=True)
    segments = {user: rows[user]["segment"] for user in ("fresh", "slipping", "gone", "quit")}
    assert segments == {"fresh": "new", "slipping": "lapsing", "gone": "dormant", "quit": "dormant"}
    assert rows["quit"]["uninstalled"]
    assert "last active 33 days ago" in rows["gone"]["reasons"]
    assert all(row["reasons"] for row in rows.values())


def test_risk_percentiles_are_fixed_at_training(model, table):
    everyone = retention.predict(table, model=model)
    assert np.allclose(
        everyone["risk_percentile"], 100 * everyone["churn_probability"].rank() / everyone.height, atol=1
    )
    safe = everyone.filter(pl.col("risk_percentile") < 30)
    assert_frame_equal(retention.predict(table.join(safe, on="user", how="semi"), model=model), safe)


def test_risk_percentiles_do_not_depend_on_who_is_asked_about(model, table):
    riskiest = retention.predict(table, model=model, top=1)
    assert_frame_equal(retention.predict(table, as_of=riskiest.select("user", "as_of"), settings=TINY), riskiest)


def test_an_unknown_user_is_marked_and_not_expected(model, table):
    answer = retention.predict(table, model=model, as_of=pl.DataFrame({"user": ["nobody"], "as_of": [42]}))
    assert answer.select("segment", "forecast", "reasons").row(0) == ("unknown", 0, "no activity in the log")


def test_the_win_back_list(model, log):
    everyone = retention.predict(log, model=model)
    listed = retention.predict(log, model=model, top=10, keep=["email"])
    recent = everyone.filter(pl.col("days_since_active") < 7, pl.col("user") != "quit")
    assert_frame_equal(listed.drop("email"), recent.sort("days_at_risk", descending=True, maintain_order=True)[:10])
    for order, column in ("churn", "churn_probability"), ("amount", "amount_at_risk"):
        ordered = recent.sort(column, descending=True, maintain_order=True)
        assert_frame_equal(retention.predict(log, model=model, rank_by=order), ordered)
    assert listed["email"].to_list() == [f"{user}@example.org" for user in listed["user"]]
    users = retention.predict(log, model=model, active_within=10)["user"]
    assert ("slipping" in users, "gone" in users, "quit" in users) == (True, False, False)
    assert set(retention.predict(log, model=model, segment="lapsing")["segment"]) == {"lapsing"}
    assert retention.predict(log, model=model, segment="unknown").columns == everyone.columns


def test_the_list_holds_regulars_who_are_slipping_and_not_visitors(habits, days_of):
    last_day = 10 + pl.col("user").cast(int) % 60
    visitors = days_of(**{f"visitor {number}": [1 + number % 42] for number in range(420)})
    log = pl.concat([habits(users=600).drop("amount").filter(pl.col("time") <= last_day), visitors])
    model = retention.train(log, settings=TINY)
    by_days, by_churn = (retention.predict(log, model=model, top=20, rank_by=by) for by in ("days", "churn"))
    assert not by_days["user"].str.starts_with("visitor").any()
    assert by_churn["user"].str.starts_with("visitor").mean() > 0.5


def test_the_backtest_measures_the_list_that_users_get(table):
    evaluation = retention.evaluate(table, methods="habit", folds=1, settings=TINY)
    reach = evaluation.targeting.row(-1, named=True)
    listed = retention.predict(table, as_of=35, settings=TINY, top=reach["contacted"])["user"]
    assert len(set(listed) - set(table.filter(pl.col("time") > 35)["user"])) == reach["leavers_caught"] > 0


def test_nobody_is_listed_who_came_on_an_unfinished_last_day(table):
    log = table.with_columns(time=pl.datetime(2025, 1, 1, 23, 55) + pl.duration(days="time"))
    first = retention.predict(log, method="last-week", top=1)["user"]
    morning = pl.DataFrame({"user": first}).with_columns(time=pl.datetime(2025, 2, 13, 1))
    later = pl.concat([log, morning], how="diagonal")
    for asked in {"top": 1000}, {"segment": "active"}, {"active_within": 30}:
        before, after = (set(retention.predict(rows, method="last-week", **asked)["user"]) for rows in (log, later))
        assert before - after == set(first)


def test_columns_of_the_profile_are_kept_as_written(model, log, tmp_path, in_partitions):
    users = log["user"].unique().sort()
    profile = pl.DataFrame({"user": users, "Phone": "+4400" + users, "email": "stale", "joined": "2024-01-05"})
    profile.write_csv(path := tmp_path / "profile.csv")
    arguments = {"model": model, "profile": path, "keep": ["phone", "email", "joined"]}
    for top in (None, 20):
        result = retention.predict(log, top=top, **arguments)
        assert result.select("phone", "email", "joined").rows() == [
            (f"+4400{user}", f"{user}@example.org", "2024-01-05") for user in result["user"]
        ]
        with in_partitions(4000):
            assert_frame_equal(retention.predict(log, top=top, **arguments), result)
    with pytest.raises(InputError, match="nor the profile has a column 'fax'"):
        retention.predict(log, model=model, profile=path, keep=["fax"])


def test_integer_ids_and_counts_stay_integers(model, table):
    numbered = table.cast({"user": pl.Int32})
    assert retention.predict(numbered, model=model, top=np.int64(3))["user"].dtype == pl.Int32


def test_a_model_refuses_what_it_cannot_read_as_it_learned(model, table):
    for log, arguments, message in [
        (table.filter(pl.col("time") > 40), {}, "earlier days too"),
        (table.drop("amount"), {}, "amount"),
        (table, {"horizon": 3}, "forecasts 7 days"),
        (table, {"method": "habit"}, "already"),
        (table, {"segment": "sleepy"}, "Unknown segment"),
        (table, {"rank_by": "luck"}, "--rank-by"),
        (table, {"top": 0}, "--top"),
    ]:
        with pytest.raises(InputError, match=message):
            retention.predict(log, model=model, **arguments)


def test_ranking_by_amount_needs_amounts(table):
    with pytest.raises(InputError, match="no amounts to rank by"):
        retention.predict(table.drop("amount"), rank_by="amount")


def test_a_model_asks_for_its_profile(table):
    profile = table.select("user").unique().with_columns(plan=pl.col("user").str.slice(3))
    model = retention.train(table, profile=profile, settings=TINY)
    with pytest.raises(InputError, match="'plan'"):
        retention.predict(table, model=model)


def test_a_model_remembers_its_zone_and_where_its_data_ended(tmp_path, caplog):
    log = habitcast.simulate(users=30, days=30, settings={"launches_per_day": 2})
    retention.train(log, timezone="Asia/Tokyo", settings=TINY, out=tmp_path / "model")
    answers = retention.predict(log, model=tmp_path / "model")
    assert_frame_equal(answers, retention.predict(log, timezone="Asia/Tokyo", settings=TINY))
    assert json.loads((tmp_path / "model/manifest.json").read_text())["trained_through"] == str(answers["as_of"][0])
    with pytest.raises(InputError, match="Asia/Tokyo"):
        retention.predict(log, model=tmp_path / "model", timezone="UTC")
    retention.predict(log, model=tmp_path / "model", as_of=log["time"].mean().date())
    assert "no fair test" in caplog.text


def test_commands(cli, table, tmp_path):
    (tmp_path / "logs").mkdir()
    log, model, out = tmp_path / "logs/log.csv", tmp_path / "model", tmp_path / "out.parquet"
    table.write_csv(log)
    cli("retention", "train", log, "--out", model, "--set", "rounds=5", "--seed", 3, "--horizon", 3)
    cli("retention", "predict", log, "--model", model, "--out", out)
    assert pl.read_parquet(out).columns[:5] == ["user", "as_of", "forecast", "expected_days", "churn_probability"]
    assert len(cli("retention", "predict", log, "--model", model, "--top", 3).stdout.splitlines()) == 4

    before = log.read_bytes()
    cli("retention", "predict", log, "--out", log, status=2)
    cli("retention", "predict", log.parent, "--out", log.parent / "forecasts.csv", status=2)
    cli("retention", "train", log, "--out", log.parent, status=2)
    assert (log.read_bytes(), list(log.parent.iterdir())) == (before, [log])


def test_the_contests_files(cli, table, tmp_path):
    folder = tmp_path / "contest"
    folder.mkdir()
    ends = table.select(user_id=pl.col("user").unique().sort(descending=True).cast(int))
    ends = ends.with_columns(end_date=165 + pl.col("user_id") % 8)
    rows = table.select(user_id=pl.col("user").cast(int), date=pl.col("time") + 130, playtime="amount")
    rows = rows.join(ends, on="user_id").filter(pl.col("date") <= pl.col("end_date"))
    rows.select("user_id", launch_type=pl.col("date") % 2, date="date").write_csv(folder / "app_launch_logs.csv")
    rows.select("user_id", item_id=1, playtime="playtime", date="date").write_csv(folder / "user_playback_data.csv")
    ends.select(
        "user_id", device_type=1, device_ram=pl.lit("4000;8000"), device_rom=64, sex=pl.col("user_id") % 2
    ).write_csv(folder / "user_portrait_data.csv")
    ends[:100].write_csv(test := folder / "test.csv")

    cli("retention", "predict", folder, "--as-of", test, "--submission", "--out", tmp_path / "submission.csv")
    lines = [line.split(",") for line in (tmp_path / "submission.csv").read_text().splitlines()]
    assert [int(user) for user, _ in lines] == ends["user_id"][:100].to_list()
    assert {days for _, days in lines} <= {f"{days}.00" for days in range(8)}
    result = json.loads(cli("retention", "evaluate", folder, "--as-of", test, "--json").stdout)
    assert result["as_of"] == list(range(158, 166))
    assert 90 < result["rows"] <= 100
    assert "sex" in retention.train(folder, as_of=test, settings=TINY).profile


def test_inspect_promises_a_forecast_exactly_when_there_is_one(habits):
    short, enough = habits(users=30, days=9), habits(users=30, days=10)
    assert [habitcast.inspect(log)["forecasts"]["retention"]["supported"] for log in (short, enough)] == [False, True]
    assert retention.predict(enough).height
    with pytest.raises(InputError, match="Too little history"):
        retention.predict(short)
