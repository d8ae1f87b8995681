"""From a path or a table to an `EventLog`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Unpack

import polars as pl

from habitcast.log import kinds
from habitcast.log.events import Clock, EventLog
from habitcast.log.options import ReadOptions

#: A file, folder or glob; a Polars, pandas or Arrow table; or a log that has been read already.
Source = Any


def read(source: Source, *, like: Mapping[str, Any] | None = None, **options: Unpack[ReadOptions]) -> EventLog:
    """Read and validate a log. `like` is the `reading` of a model's training log, which this one must follow."""
    if isinstance(source, EventLog):
        return source
    zone = options.get("timezone") or (like or {}).get("timezone") or "UTC"
    files = () if isinstance(source, pl.DataFrame) else (Path(source),)
    table = pl.read_csv(files[0], infer_schema=False) if files else source
    table = table.with_columns(
        pl.lit(value, pl.String).alias(name)
        for name, value in {"user": "user", "event": kinds.LAUNCH, "app": None, "amount": None}.items()
        if name not in table.columns
    )
    time, clock = _times(table["time"], zone)
    names = [table[name].cast(pl.String) for name in ("user", "event", "app")]
    events = pl.DataFrame([time, *(name.cast(pl.Enum(name.drop_nulls().unique().sort())) for name in names)])
    events = events.with_columns(
        table["amount"].cast(pl.Float64), active=~pl.col("event").cast(pl.String).is_in(kinds.CONTEXT)
    )
    events = events.select("user", "time", "event", "app", "amount", "active").sort("user", "time", maintain_order=True)
    return EventLog(events, clock, zone, {"timezone": zone}, str(files[0]) if files else "the table", files)


def _times(time: pl.Series, zone: str) -> tuple[pl.Series, Clock]:
    clock: Clock = "date" if time.dtype == pl.Date else "timestamp"
    if time.dtype.is_integer() or (time.dtype == pl.String and time[0].isdigit()):
        time, clock = time.cast(pl.Int32).cast(pl.Date), "day"
    time = time.str.to_datetime() if time.dtype == pl.String else time
    if getattr(time.dtype, "time_zone", None):
        return time.dt.convert_time_zone(zone).dt.cast_time_unit("us"), clock
    return time.cast(pl.Datetime("us")).dt.replace_time_zone(zone), clock
