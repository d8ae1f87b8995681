"""Each user's days, kept sparse: memory follows the days that have rows, never users times days."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from habitcast.core import kinds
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

    @property
    def seen(self) -> Array:
        """The numbers of the users who have an active day."""
        return np.flatnonzero(np.bincount(self.active.user))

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
    """Events are sorted, so each user-day is one run of rows and needs no grouping."""
    # All of an analytics export is about one product. A phone's log also has the removals of other apps.
    names = [name for name in _REMOVALS if name in cast(pl.Enum, events.schema["event"]).categories]
    removal = pl.col("event").is_in(names) & ~pl.col("active")
    removal &= pl.col("app").is_null() | (len(log.apps) == 1)
    subtype = pl.col("subtype").fill_null(0) if "subtype" in events.columns else pl.lit(0, pl.Int8)
    columns = events.select(
        pl.col("user").to_physical().cast(pl.UInt32),
        log.day,
        "active",
        removal.alias("removal"),
        pl.col("amount").fill_null(np.nan),
        subtype=(subtype + 1) * pl.col("active").cast(pl.Int8),
    )
    user, day, active, removed, amount, kind = (column.to_numpy() for column in columns)
    # A clock set back across midnight must not reopen the day before.
    starts = np.flatnonzero(np.diff(np.maximum.accumulate(_keys(user, day)), prepend=NEVER))
    position, counted = np.arange(len(user)), ~np.isnan(amount)
    first_launch = np.minimum.reduceat(np.where(active, position, len(user)), starts)
    # An odd number marks a removal, and the largest in a run is its last launch or removal.
    last_word = np.maximum.reduceat((2 * position + removed) * (active | removed), starts)
    return pl.DataFrame(
        {
            "user": user[starts],
            "day": day[starts],
            "launches": np.add.reduceat(active, starts, dtype=np.uint32),
            "amount": np.add.reduceat(np.where(counted, amount, 0), starts).astype(np.float32),
            "amount_rows": np.add.reduceat(counted, starts, dtype=np.uint32),
            "first_subtype": np.append(kind, np.int8(0))[first_launch],
            "top_subtype": np.maximum.reduceat(kind, starts),
            "removed": last_word % 2 == 1,
        }
    )
