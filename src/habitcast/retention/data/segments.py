"""Where each user stands on their as-of day. Segments come from the log alone, not from a model."""

import polars as pl

from habitcast.retention.data.activity import NEVER, Rows
from habitcast.retention.data.task import Task

SEGMENTS = ("new", "active", "lapsing", "dormant", "unknown")
#: Users who were active within this many days, the as-of day included, are recently active.
RECENT_DAYS = 7
DORMANT_DAYS = 28

#: Selects the users whom a message could still keep.
RECENT = pl.col("segment").is_in(["new", "active"])


def standing(task: Task, rows: Rows) -> pl.DataFrame:
    """`user`, `as_of`, `segment`, `days_since_active` (null if never active) and `uninstalled` for each row."""
    last, first = task.activity.last_active(rows), task.activity.first_active(rows)
    table = pl.DataFrame(
        {
            "user": task.ids.gather(rows.user),
            "as_of": task.facts.spell(rows.day),
            "days_since_active": pl.Series(rows.day - last).cast(pl.Int32).set(pl.Series(last == NEVER), None),
            "uninstalled": task.activity.removed(rows),
            # Nobody lapses during an outage.
            "away": rows.day - last - task.facts.outage_days(last + 1, rows.day),
            "new": rows.day - first < RECENT_DAYS,
        }
    )
    segment = (
        pl.when(pl.col("days_since_active").is_null())
        .then(pl.lit("unknown"))
        .when(pl.col("uninstalled") | (pl.col("away") >= DORMANT_DAYS))
        .then(pl.lit("dormant"))
        .when(pl.col("away") >= RECENT_DAYS)
        .then(pl.lit("lapsing"))
        .when("new")
        .then(pl.lit("new"))
        .otherwise(pl.lit("active"))
    )
    return table.select("user", "as_of", segment.alias("segment"), "days_since_active", "uninstalled")
