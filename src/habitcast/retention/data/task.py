"""The retention question: what is known about each user, whom to forecast, and which labels exist."""

import datetime as dt
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl

from habitcast.core.errors import InputError
from habitcast.log.calendar import HORIZON, LEAD_DAYS, Quiet, Turnout
from habitcast.log.events import Clock
from habitcast.retention.data.activity import NEVER, Activity, Array, Rows

LONGEST_HORIZON = 90
#: The periods in which people think of a product's use: a week, a fortnight, a month and a quarter.
RHYTHMS = (7, 14, 30, 90)
#: A label may lack this share of its days' exposure: not a whole day of a week, but Christmas in a quarter.
_MOST_LOST = 1 / 8


@dataclass(frozen=True)
class Facts:
    """What is settled once for the whole log, and handed to every batch of its users. Days count from 1970."""

    first_day: int
    #: The latest as-of day of any user.
    last_day: int
    #: How many days after the as-of day a forecast is about.
    horizon: int
    clock: Clock
    #: Whether any row has an amount.
    amounts: bool
    #: Whether a usual day has 100 users or more.
    large: bool
    #: The unusually quiet days, each with its weight from 0 to 1.
    quiet: Quiet = ()
    #: The shortest of `RHYTHMS` within which half of all returns happen.
    rhythm: int = HORIZON
    #: What the log calls its amounts.
    amount_name: str = "amount"
    #: The counts from which `quiet` was judged. A saved model does not keep them.
    turnout: Turnout = field(default_factory=Turnout, repr=False)

    @property
    def days(self) -> int:
        """How many days the log spans."""
        return self.last_day - self.first_day + 1

    @property
    def daily_users(self) -> Array:
        """How many users were active on each day from `first_day` to `last_day`."""
        return np.array(self.turnout.users, np.int64)

    @property
    def quiet_days(self) -> list[int]:
        """The days that weigh less than 1."""
        return [day for day, _ in self.quiet]

    @property
    def dip_since(self) -> int | None:
        """The first day of a dip that is still going on at `last_day`."""
        days = self.quiet_days
        run = [day for back, day in enumerate(reversed(days)) if day == self.last_day - back]
        return run[-1] if run else None

    @property
    def dip_days(self) -> list[int]:
        """The days of that dip, but for those that the log's owner named as quiet."""
        since = self.last_day + 1 if self.dip_since is None else self.dip_since
        return sorted(set(range(since, self.last_day + 1)) - set(self.turnout.named))

    @property
    def dormant_days(self) -> int:
        """A user who has been away this long is dormant."""
        return 4 * self.rhythm

    @property
    def suited_horizon(self) -> int:
        """The product's rhythm; or, where the log is too short to backtest that well, the next shorter period."""
        return max(days for days in RHYTHMS if days == HORIZON or days <= min(self.rhythm, self.days / 3))

    def longest_horizon(self, tested: bool = False) -> int:
        """The longest horizon that the log is long enough to train for, or to backtest. It may be 0."""
        return max(0, min((self.days - LEAD_DAYS) // (1 + tested), LONGEST_HORIZON))

    def shorter_horizon(self, tested: bool = False) -> str:
        """For the remedy of a message: "--horizon 5 (the longest that fits) or ", or nothing if none is shorter."""
        longest = self.longest_horizon(tested)
        return f"--horizon {longest} (the longest that fits) or " if 0 < longest < self.horizon else ""

    def exposure(self, days: Array) -> Array:
        """The weight of each of `days`, an array of any shape: 1 unless it was unusually quiet."""
        return self.exposed(days, days)

    def exposed(self, first: Array, last: Array) -> Array:
        """The days from `first` to `last`, both included, each counted by its weight."""
        days, lost = self._lost
        return np.asarray(
            last - first + 1 - lost[np.searchsorted(days, last, "right")] + lost[np.searchsorted(days, first)]
        )

    @cached_property
    def _lost(self) -> tuple[Array, Array]:
        """The quiet days, and the exposure lost before each of them and in all."""
        return np.array(self.quiet_days, np.int64), np.cumsum([0.0, *(1 - weight for _, weight in self.quiet)])

    def spell(self, days: Array) -> pl.Series:
        """Days as the log writes them: dates, or day numbers."""
        return pl.Series("as_of", days).cast(pl.Int32).cast(pl.Int64 if self.clock == "day" else pl.Date)

    def day_label(self, day: int) -> dt.date | int:
        """One day as the log writes it."""
        label: dt.date | int = self.spell(np.array([day])).item()
        return label

    def day_name(self, day: int) -> str:
        """One day for a sentence: "2024-03-01", or "day 12"."""
        return f"{'day ' * (self.clock == 'day')}{self.day_label(day)}"


@dataclass(frozen=True)
class Task:
    """Everything a method may see. `activity` holds nothing after a user's as-of day, so no method can look ahead.

    A `Method` is given one. `rows` are the questions, `examples(users)` the labelled days, `labels(rows)` their
    outcomes, and `activity` counts what users did.

    >>> import habitcast
    >>> from habitcast.retention.data.preparing import prepare
    >>> task = prepare(habitcast.read({"user": ["a"] * 4, "time": [1, 2, 5, 9]}))
    >>> task.labels(task.examples(task.scored)), task.activity.count(task.rows, -6, 0)
    (array([2, 2]), array([2]))
    """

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
    #: Whether each user was active on a day after the as-of day that was left out as incomplete, bool [users].
    #: It keeps them off lists, and no method may read it.
    seen_later: Array | None = None

    @property
    def rows(self) -> Rows:
        """The questions to answer: each scored user on their as-of day."""
        return Rows(self.scored, self.as_of[self.scored])

    def labelled(self, rows: Rows) -> Array:
        """Whether each row's horizon was observed: it ends by the as-of day, and little of it was unusually quiet."""
        return np.asarray(self.exposure(rows) >= 1 - _MOST_LOST)

    def exposure(self, rows: Rows) -> Array:
        """The mean weight of the days of each row's horizon; 0 if it ends after the as-of day."""
        end = rows.day + self.facts.horizon
        return np.asarray((end <= self.as_of[rows.user]) * self.facts.exposed(rows.day + 1, end) / self.facts.horizon)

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
        turnout = self.facts.turnout.until(last_day)
        amounts = bool(activity.column("amount_rows").any())
        facts = replace(self.facts, last_day=last_day, amounts=amounts, quiet=turnout.quiet(), turnout=turnout)
        seen = activity.first_active(Rows(self.scored, as_of[self.scored])) != NEVER
        return replace(self, facts=facts, as_of=as_of, scored=self.scored[seen], activity=activity, seen_later=None)

    def scoring(self, index: Array | slice) -> "Task":
        """The same task with only some of the scored users to forecast."""
        return replace(self, scored=self.scored[index])

    def batches(self, size: int = 50_000) -> Iterator["Task"]:
        """The scored users, a bounded number at a time. A task that is small enough is its own batch."""
        if 0 < len(self.scored) <= size:
            return iter([self])
        return (self.scoring(slice(start, start + size)) for start in range(0, len(self.scored), size))

    def require_history(self, days: int, method: str) -> None:
        """Refuse to train on a log that spans fewer than `days`."""
        if (known := max(self.facts.days, 0)) < days:
            raise InputError(
                f"Too little history to train `{method}`: the log has {known} complete day{'s' * (known != 1)} up to "
                f"{self.facts.day_name(self.facts.last_day)}, and a horizon of {self.facts.horizon} needs {days}. "
                f"Give {self.facts.shorter_horizon()}a longer log, or use --method 'last-week'."
            )
