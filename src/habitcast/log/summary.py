"""What was read from a log, in the terms in which its owner would check it."""

from typing import Any, Unpack

import polars as pl

from habitcast.log.calendar import Calendar, calendar
from habitcast.log.events import EventLog
from habitcast.log.options import ReadOptions
from habitcast.log.reader import Source, read

#: A retention model learns from a day of history and the week that followed it.
_DAYS_TO_TRAIN = 8


def inspect(source: Source, **options: Unpack[ReadOptions]) -> dict[str, Any]:
    """Facts about a log as plain JSON values, with days spelled as the log spells them."""
    log = read(source, **options)
    days = calendar(log)
    first, last = log.events.select(log.day.min(), last=log.day.max()).row(0)
    events = log.events.group_by("event").agg(rows=pl.len(), activity=pl.col("active").any())

    def label(day: int) -> str | int:
        return day if log.clock == "day" else str(log.day_label(day))

    def by_day(table: pl.DataFrame) -> list[dict[str, Any]]:
        return [row | {"day": label(row["day"])} for row in table.to_dicts()]

    return {
        "format": log.reading.get("format", "plain"),
        "files": len(log.files),
        "columns": {role: name for role, name in log.reading.get("columns", {}).items() if name},
        "rows_read": log.rows_read or log.events.height,
        "rows_kept": log.events.height,
        "dropped": log.dropped,
        "users": len(log.users),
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
        "outages": [label(day) for day in days.outages],
        "left_out": by_day(days.left_out),
        "forecasts": {
            task: {"supported": reason is None, "reason": reason} for task, reason in _obstacles(log, days).items()
        },
        "notes": days.notices(log) + _NOTES.get(log.reading.get("format", ""), []),
    }


_NOTES = {
    "ga4": ["GA4 can still add events to the last three days of an export."],
    "mixpanel": ["Times were taken as UTC. For a project from before 2023, give --format mixpanel-local."],
}


def _obstacles(log: EventLog, days: Calendar) -> dict[str, str | None]:
    """For each forecast, why the log cannot support it; None if it can."""
    apps = retention = None
    if not log.has_apps:
        apps = "no launch names an app"
    if not log.events["active"].any():
        retention = "no row counts as activity"
    elif days.days < _DAYS_TO_TRAIN:
        retention = f"training needs {_DAYS_TO_TRAIN} complete days, and the log has {days.days}"
    return {"apps": apps, "retention": retention}
