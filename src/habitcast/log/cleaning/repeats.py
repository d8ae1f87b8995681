"""Rows that tell of one event twice. Both rules expect rows sorted by user and time."""

from collections.abc import Sequence

import polars as pl

from habitcast.log.partitions.storage import Partitions

_USER, _TIME, _TABLE = pl.col("user"), pl.col("time"), pl.col("table")
_SAME_MOMENT = (_USER.shift() == _USER) & (_TIME.shift() == _TIME)
_TIED = _SAME_MOMENT | _SAME_MOMENT.shift(-1)
#: The share of a file's rows, over the stretch where it repeats earlier files, that makes it an overlapping export.
_OVERLAP = 0.9
#: Daily exports can overlap by a single date, which is no chance if this many users share it.
_MANY = 20


def redelivered(rows: pl.DataFrame, key: Sequence[str]) -> pl.Series:
    """Which rows have the same user, event id and `key` columns as an earlier one."""
    suspect = pl.col("id").is_not_null() & (_TIED if "time" in key else True)
    suspects = rows.select("user", "id", *key).with_row_index().filter(suspect)
    later = suspects.filter(~pl.struct(pl.col("user", "id", *key).to_physical()).is_first_distinct())
    return pl.repeat(False, rows.height, eager=True).scatter(later["index"], True)


def copies(rows: pl.DataFrame) -> pl.DataFrame:
    """`index, table, user, time` of the rows that an earlier file has too.

    Equal rows within a file are separate events, and are matched one to one.
    """
    suspect = _TIED
    if not rows.select((_SAME_MOMENT & (_TABLE.shift() != _TABLE)).any()).item():
        rows = rows.clear()
    elif "event" in rows.columns:
        suspect &= (_TABLE.min() != _TABLE.max()).over("event")
    content = [name for name in ("user", "time", "event", "app", "amount", "subtype") if name in rows.columns]
    return (
        rows.with_row_index()
        .filter(suspect)
        .with_columns(turn=pl.int_range(pl.len()).over(*content, "table"))
        .filter(~pl.struct(*content, "turn").is_first_distinct())
        .select("index", "table", "user", "time")
    )


def stretches(copied: pl.DataFrame) -> pl.DataFrame:
    """For each file with `copies`, the stretch of time in which they lie, and how many they are."""
    return copied.group_by("table").agg(
        start=_TIME.min(), end=_TIME.max(), repeated=pl.len(), moments=pl.struct("user", "time").n_unique()
    )


def overlapping(found: Sequence[pl.DataFrame], partitions: Partitions[pl.DataFrame]) -> list[int]:
    """The files that are overlapping exports, given each partition's `stretches` and its rows.

    Shards may share a few equal rows by chance, such as two launches in one minute. So a file must repeat nearly all
    its rows over some stretch of time.
    """
    if not found:
        return []
    totals = pl.concat(found).group_by("table").agg(pl.min("start"), pl.max("end"), pl.sum("repeated", "moments"))
    totals = totals.filter((pl.col("start") < pl.col("end")) | (pl.col("moments") >= _MANY))
    if totals.is_empty():
        return []

    def within(rows: pl.DataFrame) -> pl.DataFrame:
        joined = rows.lazy().select("table", "time").join(totals.lazy(), on="table")
        return joined.filter(_TIME.is_between("start", "end")).group_by("table", "repeated").len().collect()

    counts = pl.concat(partitions.map(within).collect("Comparing files")).group_by("table", "repeated").sum()
    return counts.filter(pl.col("repeated") / pl.col("len") >= _OVERLAP)["table"].to_list()
