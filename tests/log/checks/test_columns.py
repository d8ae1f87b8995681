"""Columns that do not mean what their names suggest."""

import numpy as np
import polars as pl
import pytest

from habitcast import InputError, read


@pytest.mark.parametrize("order", [["time"], ["msno", "time"]])
@pytest.mark.parametrize("ids", [pl.col("user"), pl.col("user").str.slice(1).cast(pl.Int32)])
def test_an_unknown_user_column_is_asked_about(visits, order, ids):
    table = visits.select("time", msno=ids).sort(order)
    with pytest.raises(InputError, match=r"--user 'msno'.*--user ''"):
        read(table)
    assert len(read(table, user="msno").users) == 60
    alone = read(table, user="")
    assert len(alone.users) == len(read(table, like=alone.reading).users) == 1


def test_a_single_customer_does_not_hide_the_users(visits):
    with pytest.raises(InputError, match=r"'client_id'.*has one id.*--user 'msno'"):
        read(visits.rename({"user": "msno"}).with_columns(client_id=pl.lit("acme")))


def test_one_persons_other_columns_are_no_users(launches, caplog):
    row = pl.int_range(pl.len())
    table = launches.drop("user").with_columns(
        label=pl.col("app").str.to_uppercase(),
        visit=row // 5,
        dwell=pl.Series(np.random.default_rng(0).integers(1, 60, launches.height)),
        locked=row % 3 == 0,
        ended=pl.col("time") + pl.duration(seconds=9),
    )
    assert len(read(table).users) == 1
    assert "taken as one person's" in caplog.text


def test_a_sign_up_date_is_not_taken_for_the_time(visits):
    table = visits.select("user", created_at=pl.min("time").over("user"), seen=pl.col("time"))
    with pytest.raises(InputError, match=r"--time 'seen'.*--time 'created_at'"):
        read(table)
    assert read(table, time="seen").events["time"].n_unique() == visits["time"].n_unique()
    assert read(table, like=read(table, time="created_at").reading).events["time"].n_unique() == 60
    swapped = table.rename({"created_at": "joined", "seen": "created_at"})
    assert read(swapped).checks["time column"] == "fine"


@pytest.fixture
def grid(visits):
    """A row for each user and day since they joined, with whether they `came`."""
    days = visits.select("user", date=pl.col("time").dt.date(), came=True)
    every = days.group_by("user").agg(date=pl.date_range(pl.min("date"), days["date"].max())).explode("date")
    return every.join(days, on=["user", "date"], how="left").fill_null(False).sort("date", "user")


@pytest.mark.parametrize(
    ("name", "active", "idle"),
    [("sessions", 3, 0), ("sessions", 3, None), ("active", "yes", "no"), ("logins", 2, 0), ("played", "Y", "N")],
)
def test_idle_rows_of_a_daily_table_are_asked_about(grid, visits, name, active, idle):
    table = grid.select("user", "date", pl.when("came").then(pl.lit(active)).otherwise(pl.lit(idle)).alias(name))
    known = name in ("sessions", "active")
    with pytest.raises(InputError, match=("" if known else f"--amount '{name}' ") + "--zero-amounts 'inactive'"):
        read(table)
    answered = read(table, amount=name, zero_amounts="inactive")
    assert answered.events.height == read(table, like=answered.reading).events.height == visits.height
    assert read(table, zero_amounts="active").events.height == grid.height


def test_zeros_in_a_table_of_active_days_are_fine(grid, visits):
    now_and_then = pl.int_range(pl.len()) % 3
    days = grid.filter("came").drop("came")
    for table in (days.with_columns(amount=now_and_then), days.with_columns(orders=now_and_then)):
        assert read(table).events.height == visits.height
    # A fact about the user is no measure of the day.
    assert read(grid.select("user", "date", paying=pl.col("user") == "u1")).checks["idle rows"] == "fine"


def test_idle_rows_past_the_glimpse_or_with_a_blank_event(grid, visits, monkeypatch):
    blank = grid.select("user", "date", event=pl.when("came").then(pl.lit("visit")))
    with pytest.raises(InputError, match=r"--not-activity 'launch'.*--trust 'launch'"):
        read(blank)
    assert read(blank, not_activity=["launch"]).events["active"].sum() == visits.height
    assert read(blank, trust=["launch"]).events["active"].all()
    monkeypatch.setattr("habitcast.log.planning.spare._FIRST_ROWS", 5)
    with pytest.raises(InputError, match=r"may have 0.*--amount 'came'"):
        read(grid)


@pytest.mark.parametrize(
    "spell",
    [
        lambda number: str(41_000 + 131 * number),
        lambda number: str(1_700_000_000 + 7919 * number),
        lambda number: f"{number + 1}2345.1700000001",
        lambda number: f"00:11:22:33:44:{number + 10}",
        lambda number: f"K{number}" if number % 5 else None,
    ],
)
def test_ids_that_look_like_times_or_have_gaps_are_asked_about(visits, spell):
    with pytest.raises(InputError, match="--user 'card'"):
        read(visits.select("time").with_columns(card=pl.Series([spell(int(user[1:])) for user in visits["user"]])))


def test_one_persons_categories_and_diary_are_no_users(launches):
    random = np.random.default_rng(0)
    sorts = {name: random.choice(["run", "ride", "swim"], launches.height) for name in ("type", "activity", "location")}
    table = launches.select("time", partition=pl.col("time").dt.strftime("%Y%m%d%H")).with_columns(**sorts)
    assert len(read(table).users) == 1
    diary = pl.DataFrame({"day": range(60), "sleep": random.integers(5, 9, 60), "mood": sorts["type"][:60]})
    assert len(read(diary.with_columns(note=pl.when(mood="run").then(pl.lit("rain")))).users) == 1


def test_a_column_for_each_user_is_not_one_person(grid):
    table = grid.pivot("user", index="date", values="came")
    with pytest.raises(InputError, match=r"a column for each user.*Transpose.*--user ''"):
        read(table)


@pytest.mark.parametrize("number", [pl.col("time").dt.weekday(), pl.col("time").dt.second()])
def test_weekdays_and_durations_are_not_taken_for_day_numbers(visits, number):
    with pytest.raises(InputError, match=r"--time 'seen'.*--time 'day'"):
        read(visits.select("user", day=number, seen="time"))
    same = visits.select("user", day=pl.col("time").dt.ordinal_day(), seen="time", joined=pl.min("time").over("user"))
    assert read(same).clock == "day"


@pytest.mark.parametrize(
    ("name", "words", "asked", "answer"),
    [
        ("aktiv", ("ja", "nein"), "--amount 'aktiv'", {"amount": "aktiv", "zero_amounts": "inactive"}),
        ("came", ("x", None), "--amount 'came'", {"amount": "came", "zero_amounts": "inactive"}),
        ("event", ("active", "inactive"), "--not-activity 'inactive'", {"not_activity": ["inactive"]}),
        ("os", ("ios", None), "--event 'os' --not-activity 'launch'", {"event": "os", "not_activity": ["launch"]}),
    ],
)
def test_idle_days_told_in_words(grid, visits, name, words, asked, answer):
    active, idle = map(pl.lit, words)
    table = grid.select("user", "date", pl.when("came").then(active).otherwise(idle).alias(name))
    with pytest.raises(InputError, match=asked):
        read(table)
    assert read(table, **answer).events["active"].sum() == visits.height
    assert read(table.filter(grid["came"])).events.height == visits.height


def test_a_daily_table_stamped_with_the_moment_of_writing(grid, visits):
    stamp = pl.col("date").cast(pl.Datetime) + pl.duration(hours=23, seconds=pl.int_range(pl.len()) % 60)
    with pytest.raises(InputError, match="--zero-amounts 'inactive'"):
        read(grid.select("user", time=stamp, sessions=pl.col("came").cast(pl.Int8)))
    assert read(visits.with_columns(amount=0)).events.height == visits.height


def test_dates_that_were_swapped_and_saved_in_one_spelling(visits):
    time = pl.col("time")
    spelled = pl.when(time.dt.day() <= 12).then(time.dt.strftime("%Y-%d-%m")).otherwise(time.dt.strftime("%F"))
    table = visits.with_columns(time=spelled)
    with pytest.raises(InputError, match=r"exchanged: 2026-01-04 lies far.*--date-format"):
        read(table)
    assert read(table, date_format="%Y-%m-%d").events.height == visits.height
    monthly = pl.DataFrame(
        {"user": "ann", "date": [f"2026-0{month}-{day}" for month in range(1, 7) for day in (3, 20)]}
    )
    assert read(monthly).checks["swapped dates"] == read(visits).checks["swapped dates"] == "fine"
