"""Reads a log, and the times that go with it, for the next-app verbs."""

import datetime as dt
from collections.abc import Callable
from dataclasses import replace

import polars as pl

from habitcast.apps.model import Model
from habitcast.core.errors import InputError
from habitcast.log.events import EventLog
from habitcast.log.options import ReadOptions, Source, TableSource, Time
from habitcast.log.partitions.logs import PartitionedLog
from habitcast.log.reader import read_partitioned
from habitcast.log.side import read_days, read_moments


def open_partitioned(source: Source, options: ReadOptions, trained: Model | None = None) -> PartitionedLog:
    """Read the log, in the way that `trained` read its own."""
    log = read_partitioned(source, like=trained.manifest.get("reading") if trained else None, **options)
    if not log.has_apps:
        raise InputError(
            f"{log.head.name} has no launch that names an app. Name the column of apps with --app, give "
            "--event '' if launches go by another name, or use the `retention` commands, which need no app."
        )
    if not log.head.ordered:
        raise InputError(
            f"{log.head.name} has each app's totals, which do not say which app followed which. "
            "Give a log with a row for each launch, or use the `retention` commands."
        )
    return log


def milliseconds(time: Time, log: PartitionedLog, option: str) -> int:
    """One time that the user gave as `option`."""
    moment = read_moments(time, log.against(time))
    if not isinstance(moment, dt.datetime):
        raise InputError(f"{option} takes one date or time, such as 2026-03-01, and not a table.")
    return int(pl.Series([moment]).dt.epoch("ms")[0])


def cut(log: PartitionedLog, as_of: Time | TableSource) -> PartitionedLog:
    """The log through the end of one day, or of each user's own day in a table."""
    last = read_days(as_of, log.against(as_of))
    if not isinstance(last, pl.DataFrame):
        return narrowed(log, lambda part: part.day <= last)
    days = last.group_by(pl.col("user").cast(pl.String)).agg(pl.min("day"))

    def known(part: EventLog) -> pl.Expr:
        # As in retention, a user whom the table leaves out is cut at its earliest day, which is in nobody's future.
        own = part.users.replace_strict(*days, default=days["day"].min(), return_dtype=pl.Int64)
        return part.day <= own.gather(part.events["user"].to_physical())

    return narrowed(log, known)


def narrowed(log: PartitionedLog, rows: Callable[[EventLog], pl.Expr]) -> PartitionedLog:
    """Only some `rows` of each partition. Users keep their numbers."""
    partitions = log.partitions.map(lambda part: replace(part, events=part.events.filter(rows(part))))
    count = sum(partitions.map(lambda part: part.events.height).collect("Counting"))
    return replace(log, partitions=partitions, rows=count)
