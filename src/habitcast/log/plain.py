"""Any log in the plain layout."""

from typing import Unpack

import polars as pl

from habitcast.atomic import PathLike
from habitcast.log import kinds
from habitcast.log.options import ReadOptions, Source
from habitcast.log.reader import read
from habitcast.output import check_table_output, write_table


def convert(source: Source, out: PathLike | None = None, **options: Unpack[ReadOptions]) -> pl.DataFrame:
    """The log as `user,time,event`, and whichever other columns it needs to read back the same. `out` saves it."""
    if out is not None:
        check_table_output(out, source)
    log = read(source, **options)
    events = log.events
    time = {"timestamp": pl.col("time"), "date": pl.col("time").dt.date(), "day": log.day}[log.clock]
    inactive = ~pl.col("active") & ~pl.col("event").cast(pl.String).is_in(kinds.CONTEXT)
    optional = events.select(
        pl.col("app").cast(pl.String),
        "amount",
        pl.selectors.by_name("subtype", require_all=False).alias("launch_subtype"),
        features_only=pl.when(inactive).then(True),
    )
    table = events.select(pl.col("user").cast(pl.String), time.alias("time"), pl.col("event").cast(pl.String))
    table = table.hstack([values for values in optional if values.count()])
    if out is not None:
        write_table(table, out)
    return table
