"""Rows that tell of one event twice. Both rules expect rows sorted by user and time."""

from collections.abc import Sequence

import polars as pl

_USER, _TIME, _PART = pl.col("user"), pl.col("time"), pl.col("part")
#: The share of a file's rows, over the stretch where it repeats earlier files, that makes it an overlapping export.
_OVERLAP = 0.9
#: Daily exports can overlap by a single date, which is no chance if this many users share it.
_MANY = 20


def redelivered(key: Sequence[str]) -> pl.Expr:
    """Later rows with the same user, event id and `key` columns as an earlier one."""
    return pl.col("id").is_not_null() & ~pl.struct(pl.col("user", "id", *key).to_physical()).is_first_distinct()


def overlapping(rows: pl.DataFrame, one_phone: bool) -> pl.Series:
    """Rows that an earlier file has too. Equal rows within a file are separate events, and are matched one to one.

    Shards may share a few equal rows by chance, such as two launches in one minute. So unless the files are known
    to be exports of `one_phone`, a file must repeat nearly all its rows over some stretch of time.
    """
    found = pl.repeat(False, rows.height, eager=True)
    same_moment = (_USER.shift() == _USER) & (_TIME.shift() == _TIME)
    if not rows.select((same_moment & (_PART.shift() != _PART)).any()).item():
        return found
    content = [name for name in ("user", "time", "event", "app", "amount", "subtype") if name in rows.columns]
    repeats = (
        rows.lazy()
        .with_row_index()
        .filter(same_moment | same_moment.shift(-1))
        .with_columns(turn=pl.int_range(pl.len()).over(*content, "part"))
        .filter(~pl.struct(*content, "turn").is_first_distinct())
        .select("index", "part", "user", "time")
        .collect()
    )
    if not one_phone:
        stretches = repeats.group_by("part").agg(
            start=_TIME.min(), end=_TIME.max(), repeated=pl.len(), moments=pl.struct("user", "time").n_unique()
        )
        exports = (
            rows.lazy()
            .select("part", "time")
            .join(stretches.lazy().filter((pl.col("start") < pl.col("end")) | (pl.col("moments") >= _MANY)), on="part")
            .filter(_TIME.is_between("start", "end"))
            .group_by("part")
            .agg(share=pl.col("repeated").first() / pl.len())
            .filter(pl.col("share") >= _OVERLAP)
        )
        repeats = repeats.join(exports.collect(), on="part", how="semi")
    return found.scatter(repeats["index"].sort(), True)
