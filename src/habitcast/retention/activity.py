"""Each user's days, kept sparse: memory follows the days that have rows, never users times days."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from habitcast.log import kinds
from habitcast.log.events import EventLog

Array = NDArray[Any]

#: Stands for the day of something that has not happened. It lies so far back that any "days since" is huge.
NEVER = -(10**9)
_REMOVALS = (kinds.UNINSTALL, "app_remove", "Application Uninstalled")
_EVENTS_AT_ONCE = 4_000_000


class Rows(NamedTuple):
    """Questions or examples: a user's number and the last day known about them. Both are int64 [rows]."""

    user: Array
    day: Array

    def take(self, index: Array | slice) -> "Rows":
        """Some of the rows."""
        return Rows(self.user[index], self.day[index])


@dataclass(frozen=True)
class Activity:
    """One row of `table` for each user and day with any event, sorted by `user` (a number) and `day`.

    - `launches`: the rows that count as activity. The day is active if there is one;
    - `amount`, `amount_rows`: the sum of all amounts, and how many rows had one;
    - `first_subtype`, `top_subtype`: 1 + the type code of the first launch and the largest one, or 0 with no launch;
    - `removed`: whether the day ends with the product uninstalled.
    """

    table: pl.DataFrame

    @classmethod
    def of(cls, log: EventLog) -> "Activity":
        """Reduce a log to user-days, a bounded number of events at a time."""
        user = log.events["user"].to_physical()
        starts = user.search_sorted(user.gather_every(_EVENTS_AT_ONCE)).unique().sort().to_list()
        parts = (log.events[start:stop] for start, stop in zip(starts, [*starts[1:], len(user)], strict=True))
        return cls(pl.concat([_user_days(log, part) for part in parts], rechunk=True))

    def until(self, last_day: Array) -> "Activity":
        """Without anything after each user's `last_day` [users]."""
        return Activity(self.table.filter(self.column("day") <= last_day[self.column("user")]))

    def column(self, name: str) -> Array:
        """A column of `table`, not copied."""
        return self.table[name].to_numpy()

    @cached_property
    def active(self) -> Rows:
        """Every active day of every user, in order."""
        days = self.table.select("user", "day").filter(self.table["launches"] > 0).cast(pl.Int64)
        return Rows(days["user"].to_numpy(), days["day"].to_numpy())

    def count(self, rows: Rows, first: int, last: int) -> Array:
        """Active days from `day + first` to `day + last`, both included. -6 and 0 give the last week."""
        return _after(self._active_keys, rows, last) - _after(self._active_keys, rows, first - 1)

    def last_active(self, rows: Rows) -> Array:
        """The latest active day up to `day`, or `NEVER`."""
        return self._active_day(_after(self._active_keys, rows, 0) - 1, rows)

    def first_active(self, rows: Rows) -> Array:
        """The user's first active day if it is no later than `day`, or `NEVER`."""
        return self._active_day(_after(self._active_keys, rows, NEVER), rows)

    def removed(self, rows: Rows) -> Array:
        """Whether the user had uninstalled by `day`, and not come back."""
        removals = self.table.filter("removed")
        keys = _keys(removals["user"].to_numpy(), removals["day"].to_numpy())
        return np.asarray(_after(keys, rows, 0) > _after(keys, Rows(rows.user, self.last_active(rows)), -1))

    def windows(self, rows: Rows, length: int, columns: Sequence[str]) -> Array:
        """The `length` days that end on `day`, oldest first, as float32 [columns, rows, length]; 0 where no row is."""
        start, stop = _after(self._keys, rows, -length), _after(self._keys, rows, 0)
        sizes = stop - start
        source = np.repeat(stop - np.cumsum(sizes), sizes) + np.arange(sizes.sum())
        cell = np.repeat(np.arange(1, len(sizes) + 1) * length - 1 - rows.day, sizes) + self.column("day")[source]
        dense = np.zeros((len(columns), len(sizes) * length), np.float32)
        for values, name in zip(dense, columns, strict=True):
            values[cell] = self.column(name)[source]
        return dense.reshape(len(columns), len(sizes), length)

    @cached_property
    def _keys(self) -> Array:
        return _keys(self.column("user"), self.column("day"))

    @cached_property
    def _active_keys(self) -> Array:
        return _keys(*self.active)

    def _active_day(self, index: Array, rows: Rows) -> Array:
        if not len(self.active.day):
            return np.full(len(index), NEVER)
        user, day = self.active.take(np.clip(index, 0, len(self.active.day) - 1))
        return np.where((user == rows.user) & (day <= rows.day), day, NEVER)


def _keys(user: Array, day: Array) -> Array:
    return np.asarray((user.astype(np.int64) << 32) + day)


def _after(keys: Array, rows: Rows, shift: int) -> Array:
    """The position in `keys` just after each user's `day + shift`."""
    return np.searchsorted(keys, _keys(rows.user, rows.day + shift), side="right")


def _user_days(log: EventLog, events: pl.DataFrame) -> pl.DataFrame:
    # The names of an analytics export are all about one product. A phone's log is also about other apps' removals.
    removal = pl.col("event").is_in([name for name in _REMOVALS if name in events["event"].dtype.categories])  # type: ignore[attr-defined]
    removal = removal & ~pl.col("active") & (pl.col("app").is_null() | (len(log.apps) == 1))
    subtype = pl.col("subtype").fill_null(0) if "subtype" in events.columns else pl.lit(0, pl.Int8)
    columns = events.select(
        pl.col("user").to_physical().cast(pl.UInt32),
        log.day,
        "active",
        amount=pl.col("amount").fill_nan(None),
        subtype=pl.when("active").then(subtype + 1),
        removed=pl.when(pl.col("active") | removal).then(removal),
    )
    return (
        columns.group_by("user", "day")
        .agg(
            launches=pl.col("active").sum(),
            amount=pl.col("amount").sum().cast(pl.Float32),
            amount_rows=pl.col("amount").count(),
            first_subtype=pl.col("subtype").first(ignore_nulls=True),
            top_subtype=pl.col("subtype").max(),
            removed=pl.col("removed").last(ignore_nulls=True),
        )
        .with_columns(pl.col("^.*_subtype$").fill_null(0), pl.col("removed").fill_null(False))
        .sort("user", "day")
    )
