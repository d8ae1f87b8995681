"""The checks as a whole, and what travels with a log."""

import datetime as dt

import polars as pl
import pytest

from habitcast import inspect, read
from habitcast.log.checks import evidence
from habitcast.log.partitions import storage
from habitcast.log.planning import rows
from habitcast.log.reader import read_partitioned


def test_inspect_lists_what_was_checked_and_mended(visits, save, cli):
    path = save(pl.concat([visits, visits]).write_csv())
    checks = inspect(path)["checks"]
    assert checks["user column"] == "fine"
    assert "2 times" in checks["doubled rows"]
    assert "system screens" not in checks
    lines = {line[:20].strip(): line[20:] for line in cli("inspect", path).stdout.splitlines()}
    assert "user column" in lines["Checked"]
    assert lines["Mended"] == checks["doubled rows"]


@pytest.mark.parametrize("sample", [10_000, 300])
def test_partitions_and_samples_change_nothing(visits, save, monkeypatch, sample):
    numbered = visits.with_columns(pl.col("user").str.slice(1))
    sent = numbered.unique("user").with_columns(time=dt.datetime(2026, 3, 30, 6), event=pl.lit("email_sent"))
    late = pl.concat(
        [numbered[400:].with_columns(pl.col("user") + ".0"), sent, sent[:1].with_columns(user=pl.lit("null"))]
    )
    path = save(pl.concat([numbered[:400], late] * 2).write_csv())
    whole = read(path)
    assert whole.events.equals(read(numbered).events)

    monkeypatch.setattr(storage, "MEMORY_ROWS", 800)
    monkeypatch.setattr(rows, "BATCH", 300)
    monkeypatch.setattr(evidence, "SAMPLE_ROWS", sample)
    monkeypatch.setattr(evidence, "SAMPLE_USERS", 30)
    split = read_partitioned(path)
    assert len(split.firsts) > 3
    assert split.whole().events.equals(whole.events)
    assert (split.head.checks, split.head.dropped) == (whole.checks, whole.dropped)


def test_columns_are_carried_along_row_by_row(visits):
    version = pl.when(pl.col("time") < dt.datetime(2026, 3, 20)).then(pl.lit("1.0")).otherwise(pl.lit("2.0"))
    table = visits.with_columns(version=version, email=pl.col("user") + "@example.org", serial=pl.int_range(pl.len()))
    log = read(table, traits=True, keep=["email"])
    assert log.kept.columns == ["user", "email"]
    assert set(log.traits.columns) == {"user", "day", "version", "email"}
    assert log.traits.filter(user="u1")["version"].to_list() == ["1.0", "2.0"]
    assert read(table).traits is None
    assert read_partitioned(table, wanted=["email", "phone"]).whole().kept.equals(log.kept)


def test_a_log_shows_itself_briefly_and_knows_the_type_of_its_ids(visits):
    log = read(visits.with_columns(pl.col("user").str.slice(1).cast(pl.Int16), event=pl.lit("<b>")))
    assert "60 users, 2026-03-02 to 2026-04-12" in repr(log)
    assert len(repr(log)) < 200
    assert "&lt;b&gt;" in log._repr_html_()
    assert log.reading["id_type"] == "Int16"
    assert "id_type" not in read(visits, like=log.reading).reading
