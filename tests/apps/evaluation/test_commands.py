"""The `apps` commands, and the defaults that keep their results right."""

import datetime as dt
import json

import polars as pl
import pytest
from apps_logs import START, lifelike, typed

from habitcast import InputError, apps
from habitcast.core import imports as extras


@pytest.fixture
def log(tmp_path):
    lifelike().write_parquet(tmp_path / "log.parquet")
    return tmp_path / "log.parquet"


def test_train_predict_and_evaluate(cli, log, tmp_path):
    cli("apps", "train", log, "--until", "2025-01-16", "--set", "epochs=1", "--out", tmp_path / "model")
    cli("apps", "predict", log, "--model", tmp_path / "model", "--top", 2, "--out", tmp_path / "next.csv")
    ranking = pl.read_csv(tmp_path / "next.csv")
    assert ranking.columns == ["user", "rank", "app", "probability"]
    assert ranking["rank"].to_list() == [1, 2] * 6
    assert "probability" in cli("apps", "predict", log).stdout

    words = ["--model", tmp_path / "model", "--json", "--out", tmp_path / "ranks.csv"]
    result = json.loads(cli("apps", "evaluate", log, *words).stdout)
    ranks = pl.read_csv(tmp_path / "ranks.csv")
    assert list(result["methods"]) == ["model", "mfu", "mru", "previous", "markov", "frecency"]
    assert result["targets"] == ranks.height
    assert result["methods"]["model"]["top3"] == pytest.approx(100 * (ranks["model"] <= 3).sum() / ranks.height)
    assert "cold_starts" in cli("apps", "evaluate", log, "--method", "built-in", "--details").stdout


def test_at_cuts_the_log_and_includes_its_own_moment():
    log, at = typed(u="a b c d e f"), START + dt.timedelta(minutes=2)
    assert apps.predict(log, at=at).equals(apps.predict(log.head(3), at=at))
    assert set(apps.predict(log, at=at)["app"]) == {"a", "b", "c"}


def test_a_table_of_moments_is_answered_row_by_row(caplog):
    log = typed(u="a b c d", v="x y")
    asked = [("v", "09:30"), ("u", "09:02"), ("nobody", "09:30"), ("u", "08:00"), ("u", "09:01"), ("u", "09:01")]
    at = pl.DataFrame([(user, f"2026-03-02 {time}") for user, time in asked], ["user", "time"], orient="row")
    expected = [apps.predict(log, at=time).filter(user=user) for user, time in at.rows()]
    caplog.clear()
    result = apps.predict(log, at=at)
    assert result["user", "rank", "app"].equals(pl.concat(expected)["user", "rank", "app"])
    assert result.filter(rank=1)["time"].dt.minute().to_list() == [30, 2, 1, 1]
    assert "2 of 6 requests have no ranking" in caplog.text


def test_without_at_predict_equals_the_previous_event_moment():
    log = typed(u="a b c " * 5 + "a screen_off: b")
    outcome = apps.evaluate(log, methods="built-in", moment="previous-event").outcomes["built-in"][0]
    assert outcome.chance[-1] == pytest.approx(apps.predict(log.head(-1)).filter(app="b")["probability"].item(), 1e-4)
    assert outcome.chance[-1] != apps.evaluate(log, methods="built-in").outcomes["built-in"][0].chance[-1]


def test_until_cuts_the_log_before_training():
    until = dt.datetime(2025, 1, 14, tzinfo=dt.UTC)
    models = [apps.train(lifelike(), until=until), apps.train(lifelike().filter(pl.col("time") <= until))]
    assert apps.predict(lifelike(), model=models[0]).equals(apps.predict(lifelike(), model=models[1]))


def test_a_model_is_scored_only_on_what_it_has_not_learned_from(tmp_path):
    log = typed(u="a b " * 10, stranger="a b " * 5)
    apps.train(log.filter(user="u").head(18), method="mfu", out=tmp_path)
    assert json.loads((tmp_path / "manifest.json").read_text())["trained_until"] == "2026-03-02T09:17:00.000Z"
    ranks = apps.evaluate(log, model=tmp_path).ranks
    assert ranks.select("user", pl.col("time").dt.minute()).rows() == [
        ("stranger", 8),
        ("stranger", 9),
        ("u", 18),
        ("u", 19),
    ]
    with pytest.raises(InputError, match="learned from every test launch"):
        apps.evaluate(log, model=apps.train(log, method="mfu"))


def test_a_model_remembers_how_its_log_was_read():
    log = typed(u="a a a a b c b")
    model = apps.train(log, method="mfu", timezone="Asia/Tokyo", merge_repeats=True)
    assert apps.predict(log, model=model)["app"][0] == "b"
    assert apps.predict(log, model=model, at="2026-03-02 18:01")["app"].to_list() == ["a"]
    with pytest.raises(InputError, match="Asia/Tokyo"):
        apps.predict(log, model=model, timezone="Europe/Paris")
    with pytest.raises(InputError, match="repeats kept"):
        apps.evaluate(log, model=apps.train(log, method="mfu"), merge_repeats=True)


def test_a_model_folder_names_no_user(tmp_path):
    apps.train(typed(**{"ada@example.org": "a b c " * 50}), out=tmp_path)
    assert not any(b"ada@" in file.read_bytes() for file in tmp_path.iterdir())


@pytest.mark.parametrize(
    ("text", "words", "message"),
    [
        ("user,time\na,2026-03-02\n", ["predict"], "no launch that names an app"),
        ("user,time,app\n", ["evaluate"], "has no rows"),
        ("user,time,app\na,2026-03-02 09:00,x\n", ["train", "--out", "model"], "Too little history"),
        ("user,time,app\na,2026-03-02 09:00,x\n", ["evaluate", "--method", "oracle"], "'oracle' is not one of"),
        ("user,time,app\na,2026-03-02 09:00,x\n", ["evaluate", "--test-from", "2027-01-01"], "no launch to test"),
        ("user,time,app\na,2026-03-02 09:00,x\n", ["evaluate", "--split", "user"], "at least two users"),
        ("user,time,app\na,2026-03-02 09:00,x\n", ["predict", "--model", "."], "not a model folder"),
        ("user,time,app\na,2026-03-02 09:00,x\n", ["predict", "--out", "log.csv"], "would replace the input"),
        ("user,time,app\na,2026-03-02 09:00,x\n", ["train", "--out", "."], "would replace the input"),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(cli, tmp_path, monkeypatch, text, words, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "log.csv").write_text(text)
    assert message in cli("apps", *words, "log.csv", status=2).stderr
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("log.csv", text)]


def test_without_the_extra_training_gives_the_install_command(cli, log, tmp_path, monkeypatch):
    monkeypatch.setitem(extras.EXTRAS, "train", ("a_library_that_is_absent",))
    assert 'pip install ".[train]"' in cli("apps", "train", log, "--out", tmp_path / "model", status=2).stderr
    assert "built-in" in cli("apps", "evaluate", log).stdout


def test_the_shipped_weights_learn_by_default_and_export(cli, log, tmp_path):
    assert cli("apps", "predict", log).stdout == cli("apps", "predict", log, "--learn").stdout
    assert cli("apps", "predict", log).stdout != cli("apps", "predict", log, "--no-learn").stdout
    cli("apps", "export", "--out", tmp_path / "command.bin")
    apps.export(out=tmp_path / "function.bin")
    assert (tmp_path / "command.bin").read_bytes() == (tmp_path / "function.bin").read_bytes()


def test_the_default_table_sets_the_best_method_against_the_best_rule(cli, log):
    printed = cli("apps", "evaluate", log, "--set", "epochs=1", "--top", 10, "--budget", 4).stdout
    for words in ("habit ", "personal ", "top1_no_resumes", "top10", "95% interval", "keep latest       4"):
        assert words in printed


@pytest.mark.parametrize("verb", [apps.predict, apps.evaluate, apps.train])
def test_daily_totals_by_app_are_refused(verb):
    days = [dt.date(2026, 3, 1) + dt.timedelta(days) for days in range(20)]
    rows = [(user, day, app, 5 + day.day) for user in "uv" for day in days for app in ("chat", "mail", "maps", "news")]
    with pytest.raises(InputError, match="totals"):
        verb(pl.DataFrame(rows, ["user", "date", "app", "minutes"], orient="row"))
