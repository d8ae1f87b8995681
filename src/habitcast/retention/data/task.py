"""The retention question: what is known about each user, whom to forecast, and which labels exist."""

import datetime as dt
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from habitcast.core.errors import InputError
from habitcast.log.events import Clock
from habitcast.retention.data.activity import NEVER, Activity, Array, Rows

LONGEST_HORIZON = 30


@dataclass(frozen=True)
class Facts:
    """What is settled once for the whole log, and handed to every batch of its users. Days count from 1970."""

    first_day: int
    #: The latest as-of day of any user.
    last_day: int
    #: How many days after the as-of day a forecast is about.
    horizon: int
    outages: tuple[int, ...]
    clock: Clock
    #: Whether any row has an amount.
    amounts: bool
    #: Whether a usual day has 100 users or more.
    large: bool

    @property
    def days(self) -> int:
        """How many days the log spans."""
        return self.last_day - self.first_day + 1

    def outage_days(self, first: Array, last: Array) -> Array:
        """How many days from `first` to `last`, both included, are outages."""
        outages = np.asarray(self.outages, np.int64)
        return np.searchsorted(outages, last, side="right") - np.searchsorted(outages, first)

    def spell(self, days: Array) -> pl.Series:
        """Days as the log writes them: dates, or day numbers."""
        return pl.Series("as_of", days).cast(pl.Int32).cast(pl.Int64 if self.clock == "day" else pl.Date)

    def day_label(self, day: int) -> dt.date | int:
        """One day as the log writes it."""
        label: dt.date | int = self.spell(np.array([day])).item()
        return label


@dataclass(frozen=True)
class Task:
    """Everything a method may see. `activity` holds nothing after a user's as-of day, so no method can look ahead."""

    facts: Facts
    #: The ids as text [users]. A user's number is their position here.
    ids: pl.Series
    #: Each user's last observed day, int64 [users].
    as_of: Array
    #: The numbers of the users to forecast, in the order of the answer. Some may have no activity at all.
    scored: Array
    activity: Activity
    #: One row for each user number and one column for each fact, Float64 or text. Null where nothing is known.
    profile: pl.DataFrame | None = None

    @property
    def rows(self) -> Rows:
        """The questions to answer: each scored user on their as-of day."""
        return Rows(self.scored, self.as_of[self.scored])

    def labelled(self, rows: Rows) -> Array:
        """Whether every day of each row's horizon was observed: none is after the as-of day or in an outage."""
        end = rows.day + self.facts.horizon
        return np.asarray((end <= self.as_of[rows.user]) & (self.facts.outage_days(rows.day + 1, end) == 0))

    def labels(self, rows: Rows) -> Array:
        """The active days in the horizon after each row's day. Only rows that are `labelled` have a true one."""
        return self.activity.count(rows, 1, self.facts.horizon)

    def examples(self, users: Array) -> Rows:
        """Every labelled day of `users`, from each one's first active day. For a bounded number, see `sampling`."""
        first = self.activity.first_active(Rows(users, self.as_of[users]))
        sizes = np.where(first == NEVER, 0, self.as_of[users] - first + 1)
        rows = Rows(
            np.repeat(users, sizes), np.repeat(first + sizes - np.cumsum(sizes), sizes) + np.arange(sizes.sum())
        )
        return rows.take(self.labelled(rows))

    def earlier(self, days: int) -> "Task":
        """The task as it stood `days` before. It scores those of the scored users who had been seen by then."""
        as_of, last_day = self.as_of - days, self.facts.last_day - days
        activity = self.activity.until(as_of)
        facts = replace(
            self.facts,
            last_day=last_day,
            outages=tuple(day for day in self.facts.outages if day <= last_day),
            amounts=bool(activity.column("amount_rows").any()),
        )
        seen = activity.first_active(Rows(self.scored, as_of[self.scored])) != NEVER
        return replace(self, facts=facts, as_of=as_of, scored=self.scored[seen], activity=activity)

    def scoring(self, index: Array | slice) -> "Task":
        """The same task with only some of the scored users to forecast."""
        return replace(self, scored=self.scored[index])

    def batches(self, size: int = 50_000) -> Iterator["Task"]:
        """The scored users, a bounded number at a time."""
        return (self.scoring(slice(start, start + size)) for start in range(0, len(self.scored), size))

    def require_history(self, days: int, method: str) -> None:
        """Refuse to train on a log that spans fewer than `days`."""
        if self.facts.days < days:
            raise InputError(
                f"Too little history to train `{method}`: the log has {max(self.facts.days, 0)} complete days up to "
                f"{self.facts.day_label(self.facts.last_day)}, and a horizon of {self.facts.horizon} needs {days}. "
                "Give a longer log, a shorter --horizon, or --method last-week."
            )
