"""A log of any size, as partitions that each hold whole users."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import polars as pl

from habitcast.log.events import EventLog
from habitcast.log.partitions.lottery import drawn, training_share
from habitcast.log.partitions.storage import Local, Partitions
from habitcast.log.sources.paths import is_moment
from habitcast.log.values.cells import by_distinct, recode


@dataclass(frozen=True)
class PartitionedLog:
    """Each partition is an `EventLog` of a range of user ids, and all number their events and apps alike.

    The ranges follow one another, so results by user are in order when put end to end. A small log is one partition.
    """

    #: The facts of the whole log, with no rows. It does not know all the users.
    head: EventLog
    partitions: Partitions[EventLog]
    #: Each partition's first user id.
    firsts: list[str]
    rows: int
    has_apps: bool

    @classmethod
    def of(cls, log: "EventLog | PartitionedLog") -> "PartitionedLog":
        """A log that is in memory, as one partition."""
        if isinstance(log, PartitionedLog):
            return log
        head = replace(log, events=log.events.clear())
        return cls(head, Local([lambda: log]), [log.users[0]], log.events.height, log.has_apps)

    def whole(self) -> EventLog:
        """All the rows, in memory."""
        return joined(self.partitions.collect("Joining"))

    def sample(self, rows: int, seed: int, known: pl.Expr | None = None) -> EventLog:
        """The rows that are `known`, in memory. Past `rows` of them, only about that many, of randomly drawn users."""
        partitions, total = self.partitions, self.rows
        if known is not None:
            partitions = partitions.map(lambda log: replace(log, events=log.events.filter(known)))
            total = sum(partitions.map(lambda log: log.events.height).collect("Counting"))
        share = training_share(rows, total, "rows")

        def some(log: EventLog) -> EventLog:
            events = log.events.filter(pl.Series(drawn(log.users, share, seed))[log.events["user"].to_physical()])
            return replace(log, events=events.with_columns(recode(events["user"])))

        return joined((partitions.map(some) if share < 1 else partitions).collect("Sampling"))

    def against(self, side: Any) -> EventLog:
        """The log against which to read a moment or a side table. Only a table needs to have all the users listed."""
        return self.head if side is None or is_moment(side) else self._roster

    def share(self, table: pl.DataFrame | None) -> Callable[[str], pl.DataFrame | None]:
        """Deal out a table by its column `user`, unknown users too. Returns a look-up by a partition's first user."""
        if table is None:
            return lambda _: None
        shares = by_range(table, pl.Series(self.firsts[1:], dtype=pl.String))
        return {first: shares.get(place, table.clear()) for place, first in enumerate(self.firsts)}.get

    @cached_property
    def _roster(self) -> EventLog:
        return joined(self.partitions.map(lambda log: replace(log, events=log.events.clear())).collect("Listing users"))


def by_range(table: pl.DataFrame, bounds: pl.Series) -> dict[int, pl.DataFrame]:
    """The rows of a table, in their order, by how many of the sorted `bounds` their `user` has reached."""
    if bounds.is_empty():
        return {0: table}

    def find(ids: pl.Series) -> pl.Series:
        return bounds.search_sorted(ids, side="right")

    user = table["user"]
    ranges = table.with_columns((find(user) if user.dtype == pl.String else by_distinct(user, find)).alias("\0range"))
    return {key: rows for (key,), rows in ranges.partition_by("\0range", as_dict=True, include_key=False).items()}


def joined(logs: Sequence[EventLog]) -> EventLog:
    """Partitions, or selections from them, as one log."""
    if len(logs) == 1:
        return logs[0]
    ids = pl.concat([log.users for log in logs])
    users, start, events = ids.cast(pl.Enum(ids)), 0, []
    for log in logs:
        events.append(log.events.with_columns(users.gather(log.events["user"].to_physical().cast(pl.Int64) + start)))
        start += len(log.users)
    kept = [log.kept for log in logs if log.kept is not None]
    return replace(logs[0], events=pl.concat(events), kept=pl.concat(kept) if kept else None)
