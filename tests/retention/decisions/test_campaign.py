import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from habitcast import InputError, retention

STORED = Path(__file__).parents[2] / "stored/ledger-1"


@pytest.fixture
def ledger(tmp_path):
    return tmp_path / "ledger.csv"


@pytest.fixture
def run(table, ledger):
    def campaign(day, log=table, **arguments):
        defaults = {"ledger": ledger, "top": 40, "holdout": 0.3, "method": "four-weeks"}
        return retention.campaign(log, as_of=day, **defaults | arguments)

    return campaign


def read(ledger):
    return pl.read_csv(ledger, schema_overrides={"user": pl.String})


def test_the_ledger_has_the_days_list_and_the_upload_only_its_contacts(run, table, ledger, tmp_path):
    run(30, table.with_columns(email="u" + pl.col("user")), out=tmp_path / "send.csv", keep=["email"])
    rows, upload = read(ledger), read(tmp_path / "send.csv")
    listed = retention.predict(table, as_of=30, method="four-weeks", top=40)
    assert_frame_equal(rows.select("user", "amount_at_risk"), listed.select("user", "amount_at_risk"))
    assert set(rows["group"]) == {"contact", "holdout"}
    assert upload["user"].to_list() == rows.filter(group="contact")["user"].to_list()
    assert upload["email"].to_list() == [f"u{user}" for user in upload["user"]]
    assert "email" not in rows.columns
    assert os.name == "nt" or ledger.stat().st_mode & 0o077 == 0


def test_a_day_run_again_changes_nothing(run, table, ledger, tmp_path):
    run(30, out=(out := tmp_path / "send.csv"))
    run(31)
    before = ledger.read_bytes(), out.read_bytes()
    out.unlink()
    run(30, table.filter(pl.col("user") < "0200"), out=out, top=5, holdout=0.9, method="last-week")
    assert (ledger.read_bytes(), out.read_bytes()) == before


@pytest.mark.parametrize("spoiled", ["zeros in the ledger", "zeros in the log", "long ids"])
def test_ids_that_were_read_as_numbers_are_refused(run, table, ledger, spoiled):
    number = pl.col("user").cast(pl.Int64)
    # Only some ids begin with a zero, so most still match.
    log = table.with_columns(user=(number * 4).cast(pl.String).str.zfill(3))
    run(30, log)
    if spoiled == "zeros in the log":
        log = log.with_columns(number)
    else:
        read(ledger).with_columns(number if "zeros" in spoiled else pl.lit("1.23457E+15").alias("user")).write_csv(
            ledger
        )
    before = ledger.read_bytes()
    for call in (lambda: run(31, log), lambda: retention.check(ledger, log)):
        with pytest.raises(InputError, match=r"read as numbers|rounded"):
            call()
    assert ledger.read_bytes() == before


def test_users_erased_from_the_log_stop_nothing_and_are_counted(run, table, ledger, caplog):
    log = table.remove(pl.col("user").is_in(run(30)["user"].head(3).implode()))
    run(31, log)
    retention.check(ledger, log)
    assert "3 of the users" in caplog.text


def test_the_cooldown_and_a_users_group_hold_over_the_days(run, ledger):
    grown = b""
    for day in [*range(28, 36), 26]:
        run(day, cooldown=3, seed=day)
        assert ledger.read_bytes().startswith(grown)
        grown = ledger.read_bytes()
    rows = read(ledger).sort("as_of")
    assert rows.select(pl.col("as_of").diff().over("user").min()).item() == 4
    assert rows.select(pl.col("group").n_unique().over("user").max()).item() == 1
    assert 0.2 < (rows.unique("user")["group"] == "holdout").mean() < 0.4


def test_a_day_with_nobody_left_gives_an_empty_list(run, ledger, tmp_path):
    first = run(30, top=1000, active_within=30)
    before = ledger.read_bytes()
    assert run(31, out=tmp_path / "send.csv", segment="lapsing").schema == first.schema
    assert (ledger.read_bytes(), read(tmp_path / "send.csv").height) == (before, 0)


def test_odd_ids_survive_and_run_nothing_in_a_spreadsheet(run, days_of, ledger):
    ids = ["007", "7", "1e5", "=1+1", "'=1+1", "@x", "+4412", 'a,"b"', "two\nlines", "NA", "é", "9" * 25]
    log = days_of(**{user: range(1, 41) for user in ids})
    assert set(run(30, log, holdout=0)["user"]) == set(run(30, log)["user"]) == set(ids)
    assert not read(ledger)["user"].str.contains("^[=@]").any()
    assert run(31, log).is_empty()
    assert retention.check(ledger, log).lift.active_days.contact == 7


def test_integer_ids_come_back_as_integers(run, table):
    assert run(30, table.cast({"user": pl.Int64}))["user"].dtype == pl.Int64


def test_partitions_change_nothing(run, ledger, tmp_path, in_partitions):
    for day in (30, 31):
        run(day)
        with in_partitions(4000):
            run(day, ledger=tmp_path / "parts.csv")
    assert ledger.read_bytes() == (tmp_path / "parts.csv").read_bytes()


def test_runs_at_once_take_turns(run, ledger):
    with ThreadPoolExecutor(4) as pool:
        first, same, *_ = pool.map(run, [30, 30, 31, 32])
    rows = read(ledger)
    assert first.equals(same)
    assert (rows.height, rows["user"].n_unique(), set(rows["as_of"])) == (120, 120, {30, 31, 32})


@pytest.mark.parametrize("files_written", [0, 1])
def test_a_killed_run_harms_nothing_and_the_next_one_finishes_its_work(run, table, ledger, tmp_path, files_written):
    run(30)
    shutil.copy(ledger, whole := tmp_path / "whole.csv")
    before, contacts = ledger.read_bytes(), run(31, ledger=whole)
    table.write_parquet(tmp_path / "log.parquet")
    code = f"""
import itertools, os, habitcast
sync, calls = os.fsync, itertools.count()
os.fsync = lambda file: os._exit(9) if next(calls) == {files_written} else sync(file)
habitcast.retention.campaign(
    "log.parquet", ledger="ledger.csv", out="send.csv", as_of=31, top=40, holdout=0.3, method="four-weeks"
)"""
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode == 9
    assert ledger.read_bytes() == (whole.read_bytes() if files_written else before)
    assert not (tmp_path / "send.csv").exists()
    assert run(31).equals(contacts)
    assert ledger.read_bytes() == whole.read_bytes()


def test_no_file_is_written_over(run, table, ledger, tmp_path):
    (tmp_path / "logs").mkdir()
    table.write_csv(log := tmp_path / "logs/log.csv")
    with pytest.raises(InputError, match="replace the ledger"):
        run(30, out=tmp_path / "logs/../ledger.csv")
    run(30, out=(out := tmp_path / "send.csv"))
    before = [file.read_bytes() for file in (log, ledger, out)]
    for arguments, message in [
        ({"out": log}, "replace the input"),
        ({"ledger": log}, "another --ledger"),
        ({"log": log.parent, "ledger": log.parent / "ledger.csv"}, "part of the input"),
        ({"ledger": out}, "not a ledger"),
        ({"ledger": tmp_path / "other.csv", "out": ledger}, "campaign's ledger"),
    ]:
        with pytest.raises(InputError, match=message):
            run(31, **{"log": log} | arguments)
    for verb in retention.predict, retention.outlook:
        with pytest.raises(InputError, match="campaign's ledger"):
            verb(log, out=ledger)
    assert [file.read_bytes() for file in (log, ledger, out)] == before


def test_options_that_cannot_be_meant_are_refused(run, table, ledger):
    run(30)
    for arguments, message in [
        ({"holdout": 10}, "0.1 for 10%"),
        ({"cooldown": -1}, "--cooldown"),
        ({"horizon": 3}, "about 7 days"),
        ({"ledger": ledger.with_suffix(".parquet")}, "ends in .csv"),
        ({"day": pl.DataFrame({"user": ["0001"], "as_of": [31]})}, "not a table"),
        ({"day": None, "log": table.with_columns((pl.col("time") + 20_000).cast(pl.Date))}, "days such as 30"),
    ]:
        with pytest.raises(InputError, match=message):
            run(**{"day": 31} | arguments)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:-30], "Row 40 .* 'horizon'"),
        (lambda text: text.replace(",", ";"), "header"),
        (lambda text: text.replace(",30,", ",30/01,"), "'30/01'"),
        (lambda text: text.replace("holdout", "control"), "'control'"),
        (lambda text: text.replace("\n1,", "\n2,"), "Upgrade habitcast"),
        (lambda text: text + "1," * 20, "Restore the ledger"),
    ],
)
def test_a_damaged_ledger_is_refused_and_left_alone(run, ledger, damage, message):
    run(30)
    ledger.write_text(damaged := damage(ledger.read_text()))
    with pytest.raises(InputError, match=message):
        run(31)
    assert ledger.read_text() == damaged


def test_a_ledger_saved_by_an_editor_carries_on(run, ledger):
    first = run(30)
    ledger.write_bytes(b"\xef\xbb\xbf" + ledger.read_bytes().strip().replace(b"\n", b"\r\n"))
    second = run(31)
    assert run(30).equals(first)
    assert run(31).equals(second)
    assert read(ledger)["user"].n_unique() == 80


def test_a_stored_ledger_of_format_1_gives_its_answers_and_carries_on(ledger):
    shutil.copy(STORED / "ledger.csv", ledger)
    log, stored = STORED / "log.csv.gz", read(ledger)
    lift = retention.check(ledger, log).lift.to_dict()
    for outcome, figures in json.loads((STORED / "lift.json").read_text()).items():
        assert {name: lift[outcome][name] for name in figures} == pytest.approx(figures)

    arguments = {"ledger": ledger, "top": 60, "holdout": 0.3, "cooldown": 2, "method": "four-weeks"}
    last = stored.filter(as_of="2025-02-03", group="contact")["user"].str.strip_prefix("'")
    assert retention.campaign(log, as_of="2025-02-03", **arguments)["user"].to_list() == last.to_list()
    retention.campaign(log, as_of="2025-02-04", **arguments)
    assert ledger.read_bytes().startswith((STORED / "ledger.csv").read_bytes())
    again = read(ledger).filter(as_of="2025-02-04").join(stored, on="user", suffix="_then")
    assert set(again["group"]) == {"contact", "holdout"}
    assert (again["group"] == again["group_then"]).all()
    assert again["as_of_then"].max() < "2025-02-02"
