"""Where each user stands on their as-of day. Segments come from the log alone, not from a model."""

import numpy as np
import polars as pl

from habitcast.log.calendar import HORIZON
from habitcast.retention.data.activity import NEVER, Array, Rows
from habitcast.retention.data.task import Task

SEGMENTS = ("new", "active", "lapsing", "dormant", "unknown")
#: A user's norm goes by this many horizons, and at least this many weeks.
_NORM = 4

#: Selects the users whom a message could still keep.
RECENT = pl.col("segment").is_in(["new", "active"])


def standing(task: Task, rows: Rows) -> pl.DataFrame:
    """Where each row's user stands.

    The columns are `user`, `as_of`, `segment`, `days_since_active` (null if never active), `uninstalled`, `seen_later`,
    `recent` (whether they belong in a list's pool), `usual_days` and, if the log has amounts, `usual_amount`.
    """
    facts, activity = task.facts, task.activity
    last, first = activity.last_active(rows), activity.first_active(rows)
    norms = _norms(task, rows, last)
    table = pl.DataFrame(
        {
            "user": task.ids.gather(rows.user),
            "as_of": facts.spell(rows.day),
            "days_since_active": pl.Series(rows.day - last).cast(pl.Int32).set(pl.Series(last == NEVER), None),
            "uninstalled": activity.removed(rows),
            "seen_later": np.zeros(len(last), bool) if task.seen_later is None else task.seen_later[rows.user],
            # Nobody lapses during an outage or a holiday.
            "away": facts.exposed(last + 1, rows.day),
            "new": rows.day - first < facts.rhythm,
            **norms,
        }
    )
    away, gone = pl.col("away") * ~pl.col("seen_later"), pl.col("uninstalled") & ~pl.col("seen_later")
    segment = (
        pl.when(pl.col("days_since_active").is_null())
        .then(pl.lit("unknown"))
        .when(gone | (away >= facts.dormant_days))
        .then(pl.lit("dormant"))
        .when(away >= facts.rhythm)
        .then(pl.lit("lapsing"))
        .when("new")
        .then(pl.lit("new"))
        .otherwise(pl.lit("active"))
    )
    recent = (pl.col("away") < max(facts.horizon, HORIZON)) & ~pl.col("uninstalled") & ~pl.col("seen_later")
    return table.select(
        "user",
        "as_of",
        segment.alias("segment"),
        "days_since_active",
        "uninstalled",
        "seen_later",
        recent.alias("recent"),
        *norms,
    )


def with_risks(forecasts: pl.DataFrame) -> pl.DataFrame:
    """`standing` and a `churn_probability`, with what each user's leaving would cost, times its chance."""
    chance = pl.col("churn_probability") * ~pl.col("seen_later")
    usual = [unit for unit in ("days", "amount") if f"usual_{unit}" in forecasts.columns]
    return forecasts.with_columns(
        (chance * pl.col(f"usual_{unit}")).round(6).alias(f"{unit}_at_risk") for unit in usual
    )


def _norms(task: Task, rows: Rows, last: Array) -> dict[str, Array]:
    """Each user's active days and amount in a usual horizon. A newcomer's are not scaled up: one visit is no habit."""
    facts, period = task.facts, max(task.facts.horizon, HORIZON)
    # Someone who has been away for longer is measured as they were when they had been away for one period.
    until = Rows(rows.user, np.where(last == NEVER, rows.day, np.minimum(rows.day, last + period - 1)))
    window = _NORM * period
    exposed = facts.exposed(until.day - window + 1, until.day)
    exposed = np.minimum(exposed, facts.exposed(np.array([facts.first_day]), rows.day))
    days = task.activity.count(until, 1 - window, 0)
    scale = facts.horizon / np.maximum(exposed, np.maximum(days, 1))
    norms = {"usual_days": days * scale}
    if facts.amounts:
        norms["usual_amount"] = task.activity.total(until, 1 - window, 0, "amount").clip(0) * scale
    return {name: values.round(6) for name, values in norms.items()}
