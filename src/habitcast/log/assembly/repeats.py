"""Rows that tell of one event twice. Both rules expect rows sorted by user and time."""

from collections.abc import Sequence

import polars as pl

from habitcast.log.pieces import Pieces

_USER, _TIME, _PART = pl.col("user"), pl.col("time"), pl.col("part")
#: The share of a file's rows, over the stretch where it repeats earlier files, that makes it an overlapping export.
_OVERLAP = 0.9
#: Daily exports can overlap by a single date, which is no chance if this many users share it.
_MANY = 20


def redelivered(key: Sequence[str]) -> pl.Expr:
    """Later rows with the same user, event id and `key` columns as an earlier one."""
    return pl.col("id").is_not_null() & ~pl.struct(pl.col("user", "id", *key).to_physical()).is_first_distinct()


def copies(rows: pl.DataFrame) -> pl.DataFrame:
    """`index, part, user, time` of the rows that an earlier file has too.

    Equal rows within a file are separate events, and are matched one to one.
    """
    same_moment = (_USER.shift() == _USER) & (_TIME.shift() == _TIME)
    suspect = same_moment | same_moment.shift(-1)
    if not rows.select((same_moment & (_PART.shift() != _PART)).any()).item():
        rows = rows.clear()
    elif "event" in rows.columns:
        suspect &= (_PART.min() != _PART.max()).over("event")
    content = [name for name in ("user", "time", "event", "app", "amount", "subtype") if name in rows.columns]
    return (
        rows.with_row_index()
        .filter(suspect)
        .with_columns(turn=pl.int_range(pl.len()).over(*content, "part"))
        .filter(~pl.struct(*content, "turn").is_first_distinct())
        .select("index", "part", "user", "time")
    )


def stretches(copied: pl.DataFrame) -> pl.DataFrame:
    """For each file with `copies`, the stretch of time in which they lie, and how many they are."""
    return copied.group_by("part").agg(
        start=_TIME.min(), end=_TIME.max(), repeated=pl.len(), moments=pl.struct("user", "time").n_unique()
    )


def overlapping(found: Sequence[pl.DataFrame], pieces: Pieces[pl.DataFrame]) -> list[int]:
    """The files that are overlapping exports, given each piece's `stretches` and its rows.

    Shards may share a few equal rows by chance, such as two launches in one minute. So a file must repeat nearly all
    its rows over some stretch of time.
    """
    if not found:
        return []
    totals = pl.concat(found).group_by("part").agg(pl.min("start"), pl.max("end"), pl.sum("repeated", "moments"))
    totals = totals.filter((pl.col("start") < pl.col("end")) | (pl.col("moments") >= _MANY))
    if totals.is_empty():
        return []

    def within(rows: pl.DataFrame) -> pl.DataFrame:
        joined = rows.lazy().select("part", "time").join(totals.lazy(), on="part")
        return joined.filter(_TIME.is_between("start", "end")).group_by("part", "repeated").len().collect()

    counts = pl.concat(pieces.map(within).collect("Comparing files")).group_by("part", "repeated").sum()
    return counts.filter(pl.col("repeated") / pl.col("len") >= _OVERLAP)["part"].to_list()
