"""Who used the product and when: daily activity and weekly cohorts."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from habitcast.retention.data.task import Task

WEEK = 7
_SEVERAL_USERS = 10


@dataclass(frozen=True, eq=False)
class Audience:
    """Activity up to the as-of day. Days are dates, or day numbers if the log has those."""

    #: `day`, active `users`, the `actions` that made them so, and whether it is an `outage`, for every day.
    daily: pl.DataFrame
    #: For users first seen in the week from `cohort`: how many `users` were observed through the `week`-th week after
    #: it, and the `share` of them active in that week. Week 0 is the cohort itself.
    cohorts: pl.DataFrame
    #: Whether the users' logs end on different days, so that a fall in activity may mean nothing.
    staggered: bool

    @classmethod
    def of(cls, task: Task) -> Self:
        """Count what the task may see."""
        return cls(_daily(task), _cohorts(task), bool(np.ptp(task.as_of)))

    @property
    def measure(self) -> str:
        """The column of `daily` that shows the trend: a count of only a few users shows none."""
        return "users" if (self.daily["users"] >= _SEVERAL_USERS).any() else "actions"

    def latest_cohorts(self, count: int) -> list[pl.DataFrame]:
        """The rows of each of the last `count` cohorts that have a week after their first."""
        return self.cohorts.filter(pl.len().over("cohort") > 1).partition_by("cohort")[-count:]


def _daily(task: Task) -> pl.DataFrame:
    facts, launches = task.facts, task.activity.column("launches")
    days, place = np.arange(facts.first_day, facts.last_day + 1), task.activity.column("day") - facts.first_day
    return pl.DataFrame(
        {
            "day": facts.spell(days),
            "users": np.bincount(place, launches > 0, len(days)).astype(np.int64),
            "actions": np.bincount(place, launches, len(days)).astype(np.int64),
            "outage": np.isin(days, facts.outages),
        }
    )


def _cohorts(task: Task) -> pl.DataFrame:
    first_day, (user, day) = task.facts.first_day, task.activity.active
    whole_weeks = (task.as_of - first_day + 1) // WEEK
    active = (
        pl.DataFrame({"user": user, "week": (day - first_day) // WEEK, "observed": whole_weeks[user]})
        .filter(pl.col("week") < pl.col("observed"))
        .unique()
        .with_columns(cohort=pl.col("week").min().over("user"))
    )
    observed = (
        active.filter(pl.col("week") == pl.col("cohort"))
        .group_by("cohort", "observed")
        .len()
        .with_columns(week=pl.int_ranges("cohort", "observed"))
        .explode("week")
        .group_by("cohort", "week")
        .agg(users=pl.col("len").sum())
    )
    grid = observed.join(active.group_by("cohort", "week").len(), ["cohort", "week"], "left").sort("cohort", "week")
    return grid.select(
        task.facts.spell(first_day + WEEK * grid["cohort"].to_numpy()).alias("cohort"),
        pl.col("week") - pl.col("cohort"),
        "users",
        share=pl.col("len").fill_null(0) / pl.col("users"),
    )
