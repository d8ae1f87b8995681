import csv
import datetime as dt
import json

import polars as pl
import pytest

from habitcast import InputError, inspect, read
from habitcast.log.output import check_output, check_table_output, write_table


def population(days=20, users=120, skip=()):
    start = dt.datetime(2025, 3, 1, 23, 55)
    rows = [
        (f"u{user}", start + dt.timedelta(days=day), "Mail")
        for day in range(days)
        if day not in skip
        for user in range(users)
    ]
    return pl.DataFrame(rows, ["user", "time", "app"], orient="row")


def with_rows(table, *stamps):
    return pl.concat([table, *(table.head(1).with_columns(time=dt.datetime.fromisoformat(stamp)) for stamp in stamps)])


def test_inspect_gives_the_figures_of_a_dashboard(cli, save):
    path = save(population(skip=[9]).write_csv() + ",2025-03-02T10:00:00,Mail\n")
    facts = json.loads(cli("inspect", path, "--json").stdout)
    expected = {
        "format": "plain",
        "rows_read": 2281,
        "dropped": {"with no user": 1},
        "users": 120,
        "apps": 1,
        "first_day": "2025-03-01",
        "last_complete_day": "2025-03-20",
        "last_day_complete": True,
        "days_with_no_data": ["2025-03-10"],
        "outages": ["2025-03-10"],
    }
    assert facts == facts | expected == inspect(path)
    assert [day["users"] for day in facts["daily_active_users"]] == [120] * 9 + [0] + [120] * 10
    assert all(forecast["supported"] for forecast in facts["forecasts"].values())
    assert "1 with no user" in cli("inspect", path).stdout


def test_inspect_says_why_a_forecast_is_not_supported(cli, save):
    text = cli("inspect", save("user,time\na,2025-03-01 10:00\n")).stdout
    assert "no: no launch names an app" in text
    assert "the log has 0" in text


def test_an_export_that_stops_in_the_middle_of_a_day():
    facts = inspect(with_rows(population(users=5), "2025-03-21 11:00"))
    assert (facts["last_complete_day"], facts["last_day_complete"]) == ("2025-03-20", False)
    assert "Left out 2025-03-21" in facts["notes"][0]


def test_stray_rows_move_neither_the_last_day_nor_the_calendar():
    facts = inspect(with_rows(population(), "1970-01-01 00:00", "2099-01-01 00:00", "2025-03-23 23:59"))
    assert (facts["last_complete_day"], facts["complete_days"]) == ("2025-03-20", 20)


@pytest.mark.parametrize(
    ("given", "zone", "written"),
    [
        ("2025-03-01 10:00:00.25", "UTC", "2025-03-01T10:00:00.250Z"),
        ("2025-03-01 10:00", "Asia/Kolkata", "2025-03-01T10:00:00+05:30"),
        ("20250301", "Asia/Kolkata", "2025-03-01"),
        ("12", "UTC", "12"),
    ],
)
def test_convert_writes_the_plain_layout(cli, save, tmp_path, given, zone, written):
    cli("convert", save(f"uid,ts\nb,{given}\n007,{given}\n"), "--timezone", zone, "--out", tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == f"user,time,event\n007,{written},launch\nb,{written},launch\n"


def test_reading_options_reach_the_reader(cli, save):
    path = save("user,time,event,app\na,1,launch,x\na,2,launch,y\na,3,push,\n")
    assert cli("convert", path, "--ignore-app", "x", "--not-activity", "push").stdout.split()[4:] == [
        "a",
        "2",
        "launch",
        "y",
    ]


def test_ids_survive_and_formulas_do_not_run(tmp_path):
    plain = ["+4915112345678", "+1 (555) 010-2030", "-42", "+Zm9v/w==", "-aB3_x9Qz"]
    formulas = ["=1+1", "@SUM(A1)", "+SUM(1,2)", "-2+3+cmd|' /C calc'!A0", "'=quoted"]
    write_table(pl.DataFrame({"user": plain + formulas, "time": 1}), out := tmp_path / "out.csv")
    cells = [row[0] for row in csv.reader(out.read_text().splitlines()[1:])]
    assert cells == plain + [f"'{formula}" for formula in formulas]
    assert read(out).users.to_list() == sorted(plain + formulas)


@pytest.mark.parametrize(
    ("source", "out"),
    [
        ("in/a.csv", "in/../in/a.csv"),
        ("in/a.csv", "link.csv"),
        ("in/a.csv", "in"),
        ("in", "in/deep/new.parquet"),
        ("in", "in/model.v2"),
        ("in/*.csv", "in/new.csv"),
        ("i*", "in/new.csv"),
        ("**/*.csv", "other/deep/new.csv"),
    ],
)
def test_output_never_harms_input(save, tmp_path, monkeypatch, source, out):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "link.csv").symlink_to(save("user,time\na,1\n", "in/a.csv"))
    for given in (source, read(source)):
        with pytest.raises(InputError, match="--out"):
            check_output(out, None, pl.DataFrame(), given)


@pytest.mark.parametrize(
    ("source", "out"),
    [("in/a.csv", "in/b.csv"), ("in/*.csv", "in/b.parquet"), ("in/*.csv", "in/out/b.csv"), ("in", "in/report.html")],
)
def test_output_beside_the_input_is_allowed_and_not_read_next_time(save, tmp_path, source, out):
    original = save("user,time\na,1\n", "in/a.csv")
    check_output(tmp_path / out, tmp_path / source)
    save("written", out)
    assert read(tmp_path / source).files == (original,)


def test_a_failed_command_exits_2_and_leaves_the_output_alone(cli, save):
    path, out = save("user,time\na,soon\n"), save("earlier", "out.csv")
    assert "'soon'" in cli("convert", path, "--out", out, status=2).stderr
    assert "would replace the input" in cli("convert", path, "--out", path, status=2).stderr
    assert out.read_text() == "earlier"
    with pytest.raises(InputError, match=r"\.parquet"):
        check_table_output("out.xls")
