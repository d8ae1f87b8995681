"""Each user's days, kept sparse: memory follows the days that have rows, never users times days."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from habitcast.core import kinds
from habitcast.log.calendar.runs import first_in_runs, run_starts
from habitcast.log.events import EventLog

Array = NDArray[Any]
T = TypeVar("T")

#: Stands for the day of something that has not happened. It lies so far back that any "days since" is huge.
NEVER = -(10**9)
_NO_EVENTS = {"user": pl.UInt32, "day": pl.Int32, "event": pl.Enum([]), "count": pl.UInt32}
_UNITS, _LARGEST = 1024, 1e12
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

    `events` has the `count` of launches for each `user`, `day` and `event` name, sorted likewise. It is empty if
    the log has only one such name.
    """

    table: pl.DataFrame
    events: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=_NO_EVENTS))  # type: ignore[arg-type]

    @classmethod
    def of(cls, log: EventLog) -> "Activity":
        """Reduce a log to user-days, a bounded number of events at a time."""
        user = log.events["user"].to_physical()
        starts = user.search_sorted(user.gather_every(_EVENTS_AT_ONCE)).unique().sort().to_list()
        parts = (log.events[start:stop] for start, stop in zip(starts, [*starts[1:], len(user)], strict=True))
        return cls.joined([_reduced(log, part) for part in parts])

    @classmethod
    def joined(cls, parts: Sequence["Activity"]) -> "Activity":
        """Of parts whose users' numbers follow one another."""
        return cls(
            *(pl.concat(tables, rechunk=True) for tables in zip(*((p.table, p.events) for p in parts), strict=True))
        )

    def each(self, change: Callable[[pl.DataFrame], pl.DataFrame]) -> "Activity":
        """With both tables changed alike, by way of their `user` and `day`."""
        return Activity(change(self.table), change(self.events))

    def until(self, last_day: Array) -> "Activity":
        """Without anything after each user's `last_day` [users]."""
        return self.each(lambda table: table.filter(table["day"].to_numpy() <= last_day[table["user"].to_numpy()]))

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

    def total(self, rows: Rows, first: int, last: int, column: str) -> Array:
        """The sum of a column of `table` over the same days as `count`."""
        sizes, source = _spans(self._keys, rows, first, last)
        return np.bincount(np.repeat(np.arange(len(sizes)), sizes), self.column(column)[source], len(sizes))

    def so_far(self, column: str) -> "RunningTotal":
        """Each user's running total of a column of `table`."""
        return self._once(("column", column), lambda: RunningTotal.of(self.table, column))

    def events_so_far(self, name: str) -> "RunningTotal":
        """Each user's running count of the events with this name."""
        named = pl.col("event") == name if name in self.events.schema["event"].categories else pl.lit(False)  # type: ignore[attr-defined]
        return self._once(("event", name), lambda: RunningTotal.of(self.events.filter(named), "count"))

    def squeezed(self, new_day: Callable[[Array], Array]) -> "Activity":
        """With each day moved to its `new_day`, where several may become one."""

        def squeeze() -> Activity:
            moved = self.each(lambda table: table.with_columns(day=new_day(table["day"].to_numpy()).astype(np.int32)))
            starts = np.flatnonzero(np.diff(moved._keys, prepend=NEVER))
            sums = {
                name: np.add.reduceat(self.column(name), starts, dtype=self.column(name).dtype)
                for name in ("launches", "amount")
            }
            return Activity(moved.table.select("user", "day")[starts].with_columns(**sums), moved.events)

        return self._once(new_day, squeeze)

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
        sizes, source = _spans(self._keys, rows, 1 - length, 0)
        cell = np.repeat(np.arange(1, len(sizes) + 1) * length - 1 - rows.day, sizes) + self.column("day")[source]
        dense = np.zeros((len(columns), len(sizes) * length), np.float32)
        for values, name in zip(dense, columns, strict=True):
            values[cell] = self.column(name)[source]
        return dense.reshape(len(columns), len(sizes), length)

    def _once(self, key: Hashable, make: Callable[[], T]) -> T:
        """Every batch of users asks for the same, so it is kept."""
        if key not in self.made:
            self.made[key] = make()
        return cast(T, self.made[key])

    @cached_property
    def made(self) -> dict[Hashable, Any]:
        """What has been worked out from the tables, and lives as long as they do."""
        return {}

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


class RunningTotal(NamedTuple):
    """Call it with rows, for each user's sum up to their `day`."""

    keys: Array
    #: Before each key, and after the last. They are whole numbers of `_UNITS`, so no user's sum rounds another's.
    sums: Array

    @classmethod
    def of(cls, table: pl.DataFrame, column: str) -> "RunningTotal":
        """From a table sorted by `user` and `day`."""
        units = np.round(table[column].to_numpy().astype(np.float64).clip(-_LARGEST, _LARGEST) * _UNITS)
        return cls(
            _keys(table["user"].to_numpy(), table["day"].to_numpy()), np.append(0, units.astype(np.int64).cumsum())
        )

    def __call__(self, rows: Rows) -> Array:
        start = np.searchsorted(self.keys, _keys(rows.user, np.array(2 * NEVER)))
        return np.asarray((self.sums[np.maximum(_after(self.keys, rows, 0), start)] - self.sums[start]) / _UNITS)


def _keys(user: Array, day: Array) -> Array:
    keys = np.left_shift(user, 32, dtype=np.int64)
    keys += day
    return np.asarray(keys)


def _after(keys: Array, rows: Rows, shift: int) -> Array:
    """The position in `keys` just after each user's `day + shift`."""
    return np.searchsorted(keys, _keys(rows.user, rows.day + shift), side="right")


def _spans(keys: Array, rows: Rows, first: int, last: int) -> tuple[Array, Array]:
    """How many of `keys` lie from each row's `day + first` to `day + last`, and all their positions, end to end."""
    start, stop = _after(keys, rows, first - 1), _after(keys, rows, last)
    sizes = stop - start
    return sizes, np.repeat(stop - np.cumsum(sizes), sizes) + np.arange(sizes.sum())


def _reduced(log: EventLog, events: pl.DataFrame) -> Activity:
    """The user-days of some of a log's events."""
    # All of an analytics export is about one product. A phone's log also has the removals of other apps.
    names = log.names("event")
    removal = pl.col("event").is_in(list({kinds.UNINSTALL} & set(names))) & ~pl.col("active")
    removal &= pl.col("app").is_null() | (len(log.apps) == 1)
    user, day = events["user"].to_physical().to_numpy(), events.select(log.day).to_series().to_numpy()
    starts = run_starts(user, day)
    # A clock set back across midnight must not reopen the day before.
    starts = starts[run_starts(np.maximum.accumulate(_keys(user[starts], day[starts])))]

    def before(marked: pl.Series) -> tuple[Array, Array, Array]:
        """The marked rows, and how many of them lie before each run's start and end."""
        rows = marked.arg_true().to_numpy().astype(np.int64)
        passed = np.searchsorted(rows, np.append(starts, len(user)))
        return rows, passed[:-1], passed[1:]

    launch_rows, first, stop = before(events["active"])
    last_launch = np.where(stop > first, np.append(launch_rows, -1)[stop - 1], -1)
    removal_rows, _, removals = before(events.select(removal).to_series())
    last_removal = np.append(removal_rows, -1)[removals - 1]
    _, *amounts = before(events["amount"].is_not_null())
    table = pl.DataFrame(
        {
            "user": user[starts].astype(np.uint32),
            "day": day[starts],
            "launches": (stop - first).astype(np.uint32),
            "amount": np.add.reduceat(events["amount"].fill_null(0).to_numpy(), starts).astype(np.float32),
            "amount_rows": (amounts[1] - amounts[0]).astype(np.uint32),
            "first_subtype": (stop > first).astype(np.int8),
            "top_subtype": (stop > first).astype(np.int8),
            "removed": (last_removal >= starts) & (last_removal > last_launch),
        }
    )
    if "subtype" in events.columns:
        kind = ((events["subtype"].fill_null(0) + 1) * events["active"].cast(pl.Int8)).to_numpy()
        table = table.with_columns(
            first_subtype=np.append(kind, np.int8(0))[first_in_runs(events["active"], starts)],
            top_subtype=np.maximum.reduceat(kind, starts),
        )
    if len(set(names) - set(kinds.CONTEXT)) < 2:
        return Activity(table)
    run = np.repeat(np.arange(len(starts)), stop - first)
    cells, counts = np.unique(
        run * len(names) + events["event"].to_physical().to_numpy()[launch_rows], return_counts=True
    )
    named = table.select("user", "day")[cells // len(names)].with_columns(
        names.cast(events.schema["event"]).gather(cells % len(names)), count=pl.Series(counts).cast(pl.UInt32)
    )
    return Activity(table, named)
