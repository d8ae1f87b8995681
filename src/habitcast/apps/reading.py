"""Reads a log, and the times that go with it, for the next-app verbs."""

import datetime as dt
from typing import Any

import polars as pl

from habitcast.apps.data.timeline import Timeline
from habitcast.apps.model import Model
from habitcast.core.errors import InputError
from habitcast.log.events import EventLog
from habitcast.log.options import ReadOptions, Source
from habitcast.log.partitions.logs import PartitionedLog
from habitcast.log.reader import read_partitioned
from habitcast.log.side import read_moments


def open_partitioned(source: Source, options: ReadOptions, trained: Model | None = None) -> PartitionedLog:
    """Read the log, in the way that `trained` read its own."""
    log = read_partitioned(source, like=trained.manifest.get("reading") if trained else None, **options)
    if not log.has_apps:
        raise InputError(
            f"{log.head.name} has no launch that names an app. Name the column of apps with --app, "
            "or use the `retention` commands, which need none."
        )
    return log


def open_log(
    source: Source, options: ReadOptions, merge_repeats: bool = False, trained: Model | None = None
) -> tuple[EventLog, Timeline]:
    """`open_partitioned`, with all the rows in memory."""
    facts, log = trained.manifest if trained else {}, open_partitioned(source, options, trained).whole()
    if merge_repeats and facts.get("merge_repeats") is False:
        raise InputError("The model was trained with repeats kept. Leave out --merge-repeats, or train with it.")
    return log, Timeline.of(log, merge_repeats or bool(facts.get("merge_repeats")))


def milliseconds(time: Any, log: EventLog, option: str) -> int:
    """One time that the user gave as `option`."""
    moment = read_moments(time, log)
    if not isinstance(moment, dt.datetime):
        raise InputError(f"{option} takes one date or time, such as 2026-03-01, and not a table.")
    return int(pl.Series([moment]).dt.epoch("ms")[0])
