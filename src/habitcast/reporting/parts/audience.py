"""Who used the product and when."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from habitcast.retention.data.activity import Rows
from habitcast.retention.data.task import Facts, Task
from habitcast.retention.insights.cohorts import first_days, returning

WEEK = 7
_SEVERAL_USERS, _PERIODS = 10, 5


@dataclass(frozen=True, eq=False)
class Audience:
    """Activity up to the as-of day. Days are dates, or day numbers if the log has those."""

    facts: Facts
    #: `day`, active `users`, the `actions` that made them so, and whether it was unusually `quiet`, for every day.
    daily: pl.DataFrame
    #: For users first seen in the week from `cohort`: how many `users` were observed through the `week`-th week after
    #: it, and the `share` of them active in that week. Week 0 is the cohort itself.
    cohorts: pl.DataFrame
    #: For the last few periods of the product's rhythm, each named by its `last_day`: its `active` users, who are
    #: `new`, `kept` from the period before or `back` after longer; and those `lost` from the period before.
    flow: pl.DataFrame
    #: Whether the users' logs end on different days, so that a fall in activity may mean nothing.
    staggered: bool

    @classmethod
    def of(cls, task: Task) -> Self:
        """Count what the task may see."""
        staggered, flow = bool(np.ptp(task.as_of)), _flow(task)
        cohorts = returning(task, WEEK).rename({"period": "week"})
        return cls(task.facts, _daily(task), cohorts, flow.clear() if staggered else flow, staggered)

    @property
    def measure(self) -> str:
        """The column of `daily` that shows the trend: a count of only a few users shows none."""
        return "users" if (self.daily["users"] >= _SEVERAL_USERS).any() else "actions"

    @property
    def period(self) -> int:
        """The days in a period of `flow`."""
        return _period(self.facts)


def _daily(task: Task) -> pl.DataFrame:
    facts, activity = task.facts, task.activity
    days, place = np.arange(facts.first_day, facts.last_day + 1), activity.column("day") - facts.first_day
    return pl.DataFrame(
        {
            "day": facts.spell(days),
            "users": np.bincount(activity.active.day - facts.first_day, minlength=len(days)),
            "actions": np.bincount(place, activity.column("launches"), len(days)).astype(np.int64),
            "quiet": np.isin(days, facts.quiet_days),
        }
    )


def _period(facts: Facts) -> int:
    return facts.suited_horizon if facts.days >= 2 * WEEK else 1


def _flow(task: Task) -> pl.DataFrame:
    length, first = _period(task.facts), first_days(task)
    ends = task.facts.last_day - length * np.arange(min(_PERIODS + 1, task.facts.days // length))[::-1]
    came = np.array([task.activity.count(Rows(first.user, 0 * first.day + end), 1 - length, 0) > 0 for end in ends])
    now, before, new = came[1:], came[:-1], first.day > ends[:-1, None]
    kinds = {"active": now, "new": now & new, "kept": now & before, "back": now & ~before & ~new, "lost": before & ~now}
    return pl.DataFrame({"last_day": task.facts.spell(ends[1:])} | {name: who.sum(1) for name, who in kinds.items()})
