"""A log that is too large for memory is read in partitions, with the same result."""

import datetime as dt
import tempfile
import weakref

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import habitcast
from habitcast import InputError
from habitcast.log.partitions.storage import Local
from habitcast.log.reader import read_partitioned


def visits(users=12, days=10):
    start = dt.datetime(2026, 3, 1, 8)
    rows = [
        (f"u{user:02}", start + dt.timedelta(days=day, minutes=user), f"app{(user + day) % 7 + user // 6}", day + 1.0)
        for day in range(days)
        for user in range(users)
    ]
    return pl.DataFrame(rows, ["user", "time", "app", "amount"], orient="row")


@pytest.fixture
def both(in_partitions):
    """Read a log whole and in partitions, check that they are the same, and return it."""

    def read(source, **options):
        whole = habitcast.read(source, **options)
        with in_partitions(24):
            split = read_partitioned(source, **options)
            joined = split.whole()
        assert len(split.firsts) > 1
        assert_frame_equal(joined.events, whole.events)
        for fact in ("clock", "reading", "dropped", "rows_read"):
            assert getattr(joined, fact) == getattr(whole, fact)
        assert whole.kept is None or whole.kept.equals(joined.kept)
        return whole

    return read


def test_partitions_hold_whole_users_in_order_and_are_of_a_bounded_size(in_partitions):
    with in_partitions(80):
        partitions = read_partitioned(visits()).partitions.collect("")
    assert [user for partition in partitions for user in partition.users] == sorted(set(visits()["user"]))
    assert [partition.events.height for partition in partitions] == [20] * 6


def test_a_simulated_log_in_any_order_keeps_its_ties_and_kept_columns(both):
    log = habitcast.simulate(users=6, days=1).with_columns(pl.col("time").dt.truncate("10m"), plan="event")
    both(log.sample(fraction=1, shuffle=True, seed=0), keep=["plan"], timezone="Asia/Kolkata")


def test_a_partition_may_lose_all_its_rows(both):
    early = pl.col("user") < "u05"
    log = visits().with_columns(
        pl.when(early).then(pl.datetime(1971, 1, 1)).otherwise("time").alias("time"),
        pl.when(pl.col("user") != "u07").then("user"),
    )
    assert both(log).dropped == {"with a clock fault": 50, "with no user": 10}


def test_one_user_settles_the_clock_the_date_order_and_the_event_names_for_all(both):
    last = (pl.col("user") == "u11") & (pl.col("amount") == 10)
    log = visits().with_columns(
        time=pl.when(last).then(pl.lit("13/03/2026 09:00")).otherwise(pl.col("time").dt.to_string("%d/%m/%Y 00:00")),
        event=pl.when(last).then(pl.lit("purchase")).otherwise(pl.lit("launch")),
    )
    read = both(log, activity=["purchase"])
    assert (read.clock, read.reading["date_order"], read.events["active"].sum()) == ("timestamp", "day_first", 1)


def test_the_id_column_is_chosen_for_the_whole_log(both):
    log = visits().select(
        event_timestamp=pl.col("time").dt.epoch("us"),
        event_name=pl.lit("open"),
        user_pseudo_id=pl.when(pl.col("amount") < 7).then("x" + pl.col("user")),
        user_id="user",
    )
    read = both(pl.concat([log, log.head(3)]))
    assert (read.reading["columns"]["user"], read.dropped) == ("user_id", {"delivered twice": 3})


def test_overlapping_exports_are_told_from_shards_across_partitions(both, tmp_path):
    day = pl.col("amount")
    visits().filter(day <= 6).write_csv(tmp_path / "1.csv")
    visits().filter(day >= 5).write_csv(tmp_path / "2.csv")
    assert both(tmp_path).dropped == {"in overlapping exports": 24}
    # Now only the first user's rows are the same in both files, which is all that their partition can see.
    other = pl.when(pl.col("user") == "u00").then("app").otherwise(pl.lit("other"))
    visits().filter(day >= 5).with_columns(app=other).write_csv(tmp_path / "2.csv")
    assert both(tmp_path).dropped == {}


def test_files_of_one_phone_each(both, tmp_path):
    for (user,), rows in visits().group_by("user"):
        rows.drop("user").write_csv(tmp_path / f"{user}.csv")
    assert len(both(tmp_path, phones="each").users) == 12


def test_a_daily_table_with_zeros_is_questioned_as_a_whole(in_partitions):
    log = visits().with_columns(pl.col("time").dt.date(), amount=(pl.col("user") < "u09").cast(pl.Int8))
    with in_partitions(24), pytest.raises(InputError, match="daily table, and 25% of its rows"):
        habitcast.read(log)


def test_no_room_for_temporary_files_is_explained(in_partitions, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    with in_partitions(24), pytest.raises(InputError, match="set TMPDIR"):
        habitcast.read(visits())


def test_json_lines_are_read_a_block_at_a_time(monkeypatch, save):
    lines = visits().write_ndjson().splitlines()
    path = save("\n".join([*lines[:50], '{"user": "cut', *lines[50:], *[""] * 300]), "log.jsonl")
    whole = habitcast.read(path)
    monkeypatch.setattr("habitcast.log.sources.readers.records._FIRST_BLOCK", 200)
    in_blocks = habitcast.read(path)
    assert_frame_equal(in_blocks.events, whole.events)
    assert (in_blocks.events.height, in_blocks.dropped) == (120, {"unreadable": 1})


def test_spent_and_parked_partitions_let_go_of_their_tables():
    tables = [pl.DataFrame({"n": [number]}) for number in range(3)]
    watched = [weakref.ref(table) for table in tables]
    stored, _ = Local.store((tables.pop(0), None) for _ in range(3))
    assert all(table() is not None for table in watched)
    parked = stored.parked()
    assert all(table() is None for table in watched)
    doubled, notes = parked.threaded().keep(lambda table: (table * 2, table.item()), "Doubling")
    assert (notes, pl.concat(doubled.collect("Joining"))["n"].to_list()) == ([0, 1, 2], [0, 2, 4])
