"""Tables and values that accompany a log: moments, as-of days, profiles and earlier forecasts."""

import datetime as dt
from typing import Any

import polars as pl

from habitcast.log.escape import restore
from habitcast.log.events import EventLog
from habitcast.log.reader import _times


def read_table(source: Any) -> pl.DataFrame:
    """Any table. Columns of a text file stay text."""
    if isinstance(source, pl.DataFrame):
        return source
    if str(source).endswith(".parquet"):
        return pl.read_parquet(source)
    return pl.read_csv(source, infer_schema=False).select(restore(pl.all()))


def read_moments(at: Any, log: EventLog) -> dt.datetime | pl.DataFrame:
    """One moment in the log's zone, or a table of `user` and `time`."""
    if isinstance(at, dt.date | int) or (isinstance(at, str) and at[:1].isdigit()):
        moment: dt.datetime = _times(pl.Series([at]), log.timezone)[0].item()
        return moment
    table = read_table(at)
    time = _times(table[table.columns[1]], log.timezone)[0]
    return pl.DataFrame({"user": table[table.columns[0]].cast(pl.String), "time": time})


def read_days(as_of: Any, log: EventLog) -> int | pl.DataFrame:
    """One day as `EventLog.day` counts them, or a table of `user` and `day`."""
    moments = read_moments(as_of, log)
    if isinstance(moments, pl.DataFrame):
        return moments.select("user", log.day)
    return (moments.date() - dt.date(1970, 1, 1)).days


def read_profile(source: Any, log: EventLog) -> pl.DataFrame:
    """One row for each `user`: numeric columns as Float64, and the rest as text."""
    table = read_table(source).cast(pl.String)
    columns = [table[table.columns[0]].alias("user")]
    for column in table.get_columns()[1:]:
        numbers = column.cast(pl.Float64, strict=False)
        columns.append(numbers if numbers.null_count() == column.null_count() else column)
    return pl.DataFrame(columns).unique("user", keep="last", maintain_order=True)
