"""Faults of a log that show only once a forecast is made from it."""

import datetime as dt
import json
import pickle
import re
import sys
from pathlib import Path

import polars as pl

import habitcast
from habitcast import convert, retention

IDS = ["+4915112345678", "-aB3_x9Qz", "+Zm9v/w==", "007", "7"]
USERS = [*IDS, "=SUM(A1)", *(f"u{number}" for number in range(30))]


def daily(days):
    start = dt.date(2025, 1, 1)
    rows = [(user, start + dt.timedelta(day)) for n, user in enumerate(USERS) for day in range(0, days, 1 + n % 5)]
    return pl.DataFrame([*rows, ("once", dt.date(2025, 2, 10))], ["user", "time"], orient="row")


def test_ids_survive_convert_predict_and_check(cli, tmp_path):
    early, late, out = (tmp_path / f"{name}.csv" for name in ("early", "late", "forecasts"))
    convert(daily(45), early)
    convert(daily(55), late)
    cli("retention", "predict", early, "--method", "last-week", "--out", out)
    assert set(pl.read_csv(out, infer_schema=False)["user"]) >= {*IDS, "'=SUM(A1)"}
    from_files = json.loads(cli("retention", "check", out, late, "--json").stdout)
    in_memory = retention.check(retention.predict(daily(45), method="last-week"), daily(55)).to_dict()
    assert from_files["rows"] == len(USERS) + 1
    assert from_files["methods"]["forecasts"]["mae"] == in_memory["methods"]["forecasts"]["mae"]


def test_a_user_with_one_event_gets_a_finite_forecast():
    assert 0 <= retention.predict(daily(45)).filter(user="once")["expected_days"].item() <= 7


def test_the_same_job_a_week_later_gives_the_same_output():
    assert retention.predict(daily(45)).equals(retention.predict(daily(45)))
    sources = Path(habitcast.__file__).parent.rglob("*.py")
    wall_clock = re.compile(r"\.(now|utcnow|today)\(|\btime\.(time|time_ns|localtime|gmtime)\(")
    assert not [file.name for file in sources if wall_clock.search(file.read_text(encoding="utf-8"))]


def test_a_model_loads_without_pickle_and_whatever_the_python_version(cli, tmp_path, monkeypatch):
    convert(daily(45), log := tmp_path / "log.csv")
    cli("retention", "train", log, "--out", tmp_path / "model")
    before = cli("retention", "predict", log, "--model", tmp_path / "model").stdout
    monkeypatch.setattr(sys, "version_info", (3, 99, 0, "final", 0))
    for name in ("load", "loads", "Unpickler"):
        monkeypatch.delattr(pickle, name)
    assert cli("retention", "predict", log, "--model", tmp_path / "model").stdout == before
