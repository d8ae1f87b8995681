"""What was read from a log, in the terms in which its owner would check it."""

from typing import Any, Unpack

import polars as pl

from habitcast.core.errors import worded
from habitcast.log.calendar import HORIZON, LEAD_DAYS, Calendar, add_counts, calendar_of, count_days
from habitcast.log.events import EventLog
from habitcast.log.formats.catalogue import by_name
from habitcast.log.options import ReadOptions, Source
from habitcast.log.partitions.logs import PartitionedLog
from habitcast.log.reader import read_partitioned

_DAYS_TO_TRAIN = HORIZON + LEAD_DAYS
#: The weight below which a quiet day has almost no events.
_OUTAGE = 0.1


def inspect(source: Source, **options: Unpack[ReadOptions]) -> dict[str, Any]:
    """Say what was read from a log, so that its figures can be compared with a dashboard's.

    Args:
        source: The log: a path, a URL, a table, or the result of `read`.
        **options: How to read the log. See `ReadOptions`.

    Returns:
        Plain JSON values: the `format` and `columns` chosen; rows `dropped` and files `skipped`, with reasons; the
        outcome of each of the `checks`; counts of `users`, `apps` and `events`; the span and `daily_active_users`,
        with days spelled as the log spells them; and which `forecasts` the log can support.

    Raises:
        InputError: If the log cannot be read, or could be read in two ways. The message names the option to give.

    >>> facts = inspect({"player": ["ann", "bob", None], "date": ["2026-03-01", "2026-03-02", "2026-03-02"]})
    >>> facts["columns"], facts["users"], facts["dropped"]
    ({'user': 'player', 'time': 'date'}, 2, {'with no user': 1})
    """
    return facts_of(read_partitioned(source, **options))


def facts_of(split: PartitionedLog) -> dict[str, Any]:
    """`inspect`, for a log that has been read."""
    log = split.head
    day_counts, event_counts, users = zip(*split.partitions.map(_count).collect("Counting"), strict=True)
    counts = add_counts(day_counts)
    days, first, last = calendar_of(counts, timestamps=log.clock == "timestamp"), counts["day"][0], counts["day"][-1]
    events = pl.concat(event_counts).group_by("event").agg(pl.sum("rows"), pl.any("activity"))
    obstacles = _obstacles(split.has_apps, log.ordered, events["activity"].any(), days)

    def label(day: int) -> str | int:
        return day if log.clock == "day" else str(log.day_label(day))

    def by_day(table: pl.DataFrame) -> list[dict[str, Any]]:
        return [row | {"day": label(row["day"])} for row in table.to_dicts()]

    return {
        "format": log.reading.get("format", "plain"),
        "files": len(log.files),
        "columns": {role: name for role, name in log.reading.get("columns", {}).items() if name},
        "rows_read": log.rows_read or split.rows,
        "rows_kept": split.rows,
        "dropped": log.dropped,
        "skipped": log.skipped,
        "checks": {name: worded(outcome) for name, outcome in log.checks.items()},
        "users": sum(users),
        "apps": len(log.apps),
        "events": events.sort("rows", "event", descending=[True, False]).to_dicts(),
        "clock": log.clock,
        "timezone": log.timezone,
        "first_day": label(first),
        "last_day": label(last),
        "last_complete_day": label(days.last_day) if days.days else None,
        "last_day_complete": days.last_day == last,
        "complete_days": days.days,
        "daily_active_users": by_day(days.daily.select("day", "users")),
        "days_with_no_data": [label(day) for day in days.empty_days],
        "quiet_days": [{"day": label(day), "weight": weight} for day, weight in days.quiet],
        "outages": [label(day) for day, weight in days.quiet if weight < _OUTAGE],
        "left_out": by_day(days.left_out),
        "forecasts": {task: {"supported": reason is None, "reason": reason} for task, reason in obstacles.items()},
        "notes": days.notices(log) + [worded(note) for note in by_name(log.reading.get("format", "plain")).notes],
    }


def _count(log: EventLog) -> tuple[pl.DataFrame, pl.DataFrame, int]:
    events = log.events.group_by("event").agg(rows=pl.len().cast(pl.Int64), activity=pl.any("active"))
    return count_days(log), events, len(log.users)


def _obstacles(has_apps: bool, ordered: bool, has_activity: bool, days: Calendar) -> dict[str, str | None]:
    """For each forecast, why the log cannot support it; None if it can."""
    apps = retention = None
    if not has_apps:
        apps = "no launch names an app"
    elif not ordered:
        apps = "its rows are totals by app, which have no order"
    if not has_activity:
        retention = "no row counts as activity"
    elif days.days < _DAYS_TO_TRAIN:
        retention = f"training needs {_DAYS_TO_TRAIN} complete days, and the log has {days.days}"
    return {"apps": apps, "retention": retention}
