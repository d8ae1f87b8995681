"""`retention.cohorts`: how many newcomers came back on day 1, 7 and 30."""

from collections.abc import Sequence
from typing import Literal, Unpack, get_args

import numpy as np
import polars as pl

from habitcast.core.errors import InputError
from habitcast.core.settings import whole_number
from habitcast.log.options import ReadOptions, Source
from habitcast.log.reader import read_partitioned
from habitcast.retention.data.activity import Array, Rows
from habitcast.retention.data.preparing import AsOf, QuietDays, prepare
from habitcast.retention.data.task import Task

Period = Literal["day", "week", "month"]
DAYS = (1, 7, 30)
LENGTHS = {"day": 1, "week": 7, "month": 30}
#: The latest figure is that of the newcomers of this many days, or of more days if they are fewer users than this.
_LATEST_DAYS, _LATEST_USERS = 28, 200
_FEWEST_NEWCOMERS = 100


def cohorts(
    log: Source,
    *,
    by: Period = "week",
    days: Sequence[int] = DAYS,
    as_of: AsOf = None,
    quiet_days: QuietDays = (),
    **options: Unpack[ReadOptions],
) -> pl.DataFrame:
    """Group users by when they were first seen, and give the share of each group that was active so many days later.

    A user's first active day is their day 0. A share counts the users whose day has come and was not unusually quiet,
    and is null if there are none. The log's first cohorts also hold everyone who joined before it began.

    Args:
        log: A file, folder, glob or table of events.
        by: "day", "week" (counted from the log's first day) or "month".
        days: The days to measure.
        as_of: The last day to look at, or a table with one for each user. By default, the last complete day.
        quiet_days: Days to treat as unobserved, beside those found to be unusually quiet.
        **options: How to read the log.

    Returns:
        For each `cohort`, named by its first day: its `newcomers`; then `day_N`, the share active on day N, for each
        of `days`; then `by_day_N`, the share active on any day from 1 to N, for those after day 1.

    >>> log = pl.DataFrame({"user": ["a", "a", "a", "b", "c", "c"], "time": [1, 2, 3, 1, 2, 3]})
    >>> cohorts(log, by="day", days=[1, 7]).select("cohort", "newcomers", "day_1", "day_7").rows()
    [(1, 2, 0.5, None), (2, 1, 1.0, None)]
    """
    if by not in get_args(Period):
        raise InputError(f"Cannot make cohorts --by {by!r}. Choose from 'day', 'week' and 'month'.")
    wanted = sorted({whole_number(day, "--days", high=36_500) for day in np.atleast_1d(days).tolist()})
    return cohort_table(prepare(read_partitioned(log, **options), as_of=as_of, quiet_days=quiet_days), by, wanted)


def cohort_table(task: Task, by: Period, days: Sequence[int]) -> pl.DataFrame:
    """`cohorts` of a task."""
    first, facts = first_days(task), task.facts
    if by == "month" and facts.clock != "day":
        cohort = facts.spell(first.day).dt.month_start()
    else:
        cohort = facts.spell(first.day - (first.day - facts.first_day) % LENGTHS[by])
    returns = {day: _returns(task, first, day) for day in days}
    on = [table["on"].alias(f"day_{day}") for day, table in returns.items()]
    by_then = [table["by"].alias(f"by_day_{day}") for day, table in returns.items() if day > 1]
    users = pl.DataFrame([cohort.alias("cohort"), *on, *by_then])
    return users.group_by("cohort").agg(pl.len().cast(pl.Int64).alias("newcomers"), pl.all().mean()).sort("cohort")


def latest(task: Task, days: Sequence[int]) -> pl.DataFrame:
    """For each `day` that has come for anyone: the latest `newcomers` for whom it has, seen `first` to `last`.

    `on_day` and `by_day` are the shares of them who were active on that day, and on any day up to it.
    """
    rows, everyone = [], first_days(task)
    pools = newcomers(task, everyone), everyone
    for day in days:
        later, anyone = (pool.take(_returns(task, pool, day)["on"].is_not_null().to_numpy()) for pool in pools)
        # The opening days hold old users, who return far more often. They count only if nobody else's day has come.
        first = later if len(later.day) else anyone
        if not len(first.day):
            continue
        newest = np.sort(first.day)[-_LATEST_USERS:]
        first = first.take(first.day >= min(newest[0], newest[-1] - _LATEST_DAYS + 1))
        span = task.facts.spell(np.array([first.day.min(), first.day.max()]))
        rows.append((day, *span, len(first.day), *_returns(task, first, day).mean().row(0)))
    spelled = task.facts.spell(everyone.day[:0]).dtype
    types = (pl.Int64, spelled, spelled, pl.Int64, pl.Float64, pl.Float64)
    names = ("day", "first", "last", "newcomers", "on_day", "by_day")
    return pl.DataFrame(rows, list(zip(names, types, strict=True)), orient="row")


def returning(task: Task, length: int) -> pl.DataFrame:
    """For users first seen in the `length` days from `cohort`: the `share` of them active in each later `period`.

    Periods count from the log's first day, and only whole ones are used. Period 0 is the cohort itself. `users` is how
    many were observed to the end of the period.
    """
    first_day, (user, day) = task.facts.first_day, task.activity.active
    period, whole = (day - first_day) // length, (task.as_of - first_day + 1) // length
    active = (
        pl.DataFrame({"user": user, "period": period, "observed": whole[user]})
        .filter((period < whole[user]) & (_starts(user) | _starts(period)))
        .with_columns(cohort=pl.col("period").min().over("user"))
    )
    observed = (
        active.filter(pl.col("period") == pl.col("cohort"))
        .group_by("cohort", "observed")
        .len()
        .with_columns(period=pl.int_ranges("cohort", "observed"))
        .explode("period")
        .group_by("cohort", "period")
        .agg(users=pl.col("len").sum())
    )
    keys = ["cohort", "period"]
    grid = observed.join(active.group_by(keys).len(), keys, "left").sort(keys)
    return grid.select(
        task.facts.spell(first_day + length * grid["cohort"].to_numpy()).alias("cohort"),
        pl.col("period") - pl.col("cohort"),
        "users",
        share=pl.col("len").fill_null(0) / pl.col("users"),
    )


def first_days(task: Task) -> Rows:
    """Each user who was ever active, with their first active day."""
    return task.activity.active.take(_starts(task.activity.active.user))


def newcomers(task: Task, first: Rows) -> Rows:
    """Those of `first` not seen in the log's opening days, when all earlier users turn up; or all, if few are left."""
    opening = min(2 * task.facts.rhythm, max(task.facts.days // 4, 1))
    later = first.take(first.day >= task.facts.first_day + opening)
    return later if len(later.day) >= min(_FEWEST_NEWCOMERS, len(first.day) / 10) else first


def _starts(values: Array) -> Array:
    return np.asarray(np.diff(values, prepend=-1) != 0)


def _returns(task: Task, first: Rows, day: int) -> pl.DataFrame:
    """Whether each user was active `on` their `day`, and `by` then. Null if that day is unknown."""
    then = first.day + day
    unknown = pl.Series((then > task.as_of[first.user]) | np.isin(then, task.facts.quiet_days))
    active = {"on": task.activity.count(first, day, day) > 0, "by": task.activity.count(first, 1, day) > 0}
    return pl.DataFrame(active).select(pl.when(~unknown).then(pl.all()))
