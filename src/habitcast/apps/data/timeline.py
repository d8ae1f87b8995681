"""A log as the next-app task sees it: each user's launches, their context, and the apps they had at each moment."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, TypeVar, cast

import numpy as np
import polars as pl

from habitcast.apps.data.inputs import FIELDS, NONE, Ints, Vocabulary
from habitcast.apps.data.slots import with_slots
from habitcast.core import kinds
from habitcast.log.events import KEPT, EventLog

T = TypeVar("T")
_EVENT = pl.col("event")
#: The fields that a notification sets. A moment reads them from the last row that is earlier in time.
HEARD = ("notified", "notified_app")


@dataclass(frozen=True, eq=False)
class Timeline:
    """Launch and context rows in log order, each with the state of the device just after it.

    Users, apps, rows and launches are all referred to by number. Rows and launches are numbered across all users.
    """

    rows: pl.DataFrame
    users: pl.Series
    apps: pl.Series
    _memo: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, log: EventLog, merge_repeats: bool = False) -> Self:
        """With `merge_repeats`, a launch of the app that was launched last is left out."""
        named = pl.col("app").is_not_null()
        rows = log.events.lazy().select(
            pl.col("user", "app").to_physical().cast(pl.Int32),
            event=_EVENT.cast(pl.Enum([kinds.LAUNCH, *kinds.CONTEXT]), strict=False),
            **clock_fields(pl.col("time")),
            **{name: pl.col(name).forward_fill().over("user") for name in log.events.columns if name.startswith(KEPT)},
        )
        rows = rows.filter(_EVENT.is_not_null() & (named | (_EVENT != kinds.LAUNCH)))
        rows = rows.with_columns(launch=_EVENT == kinds.LAUNCH)
        if merge_repeats:
            before = pl.when("launch").then("app").forward_fill().shift().over("user")
            rows = rows.filter(~pl.col("launch") | pl.col("app").ne_missing(before))
        return cls(_with_state(with_slots(rows)).collect(), log.users, log.apps)

    def where(self, keep: Any) -> Self:
        """Only the rows in the mask `keep`, which must hold a leading part of each user's rows."""
        return replace(self, rows=self.rows.filter(pl.Series(keep)))

    def memo(self, key: Hashable, build: Callable[[], T]) -> T:
        """Keep something that is derived from the whole timeline, so that each block need not build it again."""
        if key not in self._memo:
            self._memo[key] = build()
        return cast(T, self._memo[key])

    def column(self, name: str) -> Ints:
        """One value for each row."""
        return self.memo(name, lambda: self.rows[name].to_numpy())

    def launched(self, name: str) -> Ints:
        """One value for each launch: its `user`, `app`, `slot`, `time`, ..."""
        return self.memo((name, "launched"), lambda: self.column(name)[self.launch_rows].astype(np.int64))

    @cached_property
    def launch_rows(self) -> Ints:
        """The row of each launch."""
        return np.flatnonzero(self.column("launch"))

    @cached_property
    def launches(self) -> Ints:
        """[launches + 1, 10]: the `launches` input for all users, then a row of padding."""
        rows = self.launch_rows
        table = np.full((len(rows) + 1, len(FIELDS["launches"])), NONE)
        for place, name in enumerate(FIELDS["launches"]):
            if name not in HEARD:
                table[:-1, place] = self.column("slot" if name == "app" else name)[rows]
        if len(self.notification_rows):
            table[:-1, -len(HEARD) :] = self.heard(self.column("user")[rows], self.first_at_time[rows])
        return table

    def heard(self, user: Ints, end: Ints) -> Ints:
        """[..., 2]: the `HEARD` fields, as that user's rows before `end` leave them."""
        fields = np.stack([self.column(name)[end - 1] for name in HEARD], -1)
        return np.where((end > self.first_row[user])[..., None], fields, NONE)

    def latest(self, kind: str, user: Ints, end: Ints, slots: int) -> Ints:
        """[U, Q, C]: each slot's last row before `end` [U, Q] in which the column `kind` is true, or -1."""
        apart = self.rows.height + 1

        def build() -> Ints:
            rows = np.flatnonzero(self.column(kind))
            entries = self.first_slot[self.column("user")[rows]] + self.column("slot")[rows]
            return np.asarray(np.append(NONE, np.sort(entries * apart + rows)))

        keys, start = self.memo((kind, "latest"), build), (self.first_slot[user, None] + np.arange(slots)) * apart
        row = keys[np.searchsorted(keys, start[..., None] + end[:, None]) - 1] - start[..., None]
        return np.asarray(row.clip(NONE).transpose(0, 2, 1))

    @cached_property
    def first_at_time(self) -> Ints:
        """For each row, the first of its user's rows that has the same time."""
        moves = (np.diff(self.column("time"), prepend=0) != 0) | (np.diff(self.column("user"), prepend=NONE) != 0)
        return np.maximum.accumulate(np.arange(len(moves)) * moves)

    @cached_property
    def first_row(self) -> Ints:
        """[users + 1]: where each user's rows begin."""
        return np.searchsorted(self.column("user"), np.arange(len(self.users) + 1))

    @cached_property
    def first_launch(self) -> Ints:
        """[users + 1]: where each user's launches begin."""
        return np.searchsorted(self.launch_rows, self.first_row)

    @cached_property
    def slot_rows(self) -> Ints:
        """The row that first filled each slot, for one user after another."""
        return np.flatnonzero(self.column("opens") & ~self.column("evicts"))

    @cached_property
    def eviction_rows(self) -> Ints:
        """The rows at which a new app took over the slot of another."""
        return np.flatnonzero(self.column("evicts"))

    @cached_property
    def notification_rows(self) -> Ints:
        """The notifications that count: those of an app that had a slot."""
        return np.flatnonzero(self.column("notifies"))

    @cached_property
    def first_slot(self) -> Ints:
        """[users + 1]: where each user's part of `slot_rows` begins."""
        return np.searchsorted(self.slot_rows, self.first_row)

    @cached_property
    def change_rows(self) -> Ints:
        """The rows at which an app became a candidate, was installed or was removed."""
        return np.flatnonzero(self.column("changes"))

    def known_ids(self, vocabulary: Vocabulary) -> Ints:
        """The vocabulary's id for each app, or -1."""
        return self.memo(
            (vocabulary, "known"), lambda: np.array([vocabulary.known.get(name, NONE) for name in self.apps], np.int64)
        )

    def app_ids(self, vocabulary: Vocabulary) -> Ints:
        """The vocabulary's id, which may be a spare one, for each entry of `slot_rows`."""
        ids = self.known_ids(vocabulary)[self.column("app")[self.slot_rows]]
        return np.concatenate([vocabulary.with_spares(own) for own in np.split(ids, self.first_slot[1:-1])])


def clock_fields(time: pl.Expr) -> dict[str, pl.Expr]:
    """The `time` and `utc_offset` fields of a zoned datetime."""
    offset = time.dt.base_utc_offset() + time.dt.dst_offset()
    return {"time": time.dt.epoch("ms"), "utc_offset": offset.dt.total_milliseconds().cast(pl.Int32)}


def _with_state(rows: pl.LazyFrame) -> pl.LazyFrame:
    def where(holds: pl.Expr, value: pl.Expr) -> pl.Expr:
        # A user's first row stops the fill, which is quicker than filling user by user.
        first = pl.col("user").ne_missing(pl.col("user").shift())
        return pl.when(holds).then(value).when(first).then(NONE).forward_fill()

    def latest(events: list[str], value: pl.Expr) -> pl.Expr:
        return where(_EVENT.is_in(events), value)

    def flag(off: str, on: str) -> pl.Expr:
        return latest([off, on], _EVENT.eq(on).cast(pl.Int8))

    return rows.with_columns(
        screen_on=latest([kinds.SCREEN_ON], pl.col("time")),
        screen_off=latest([kinds.SCREEN_OFF], pl.col("time")),
        headset=flag(kinds.HEADSET_OFF, kinds.HEADSET_ON),  # CTR-RAD Eq. 4
        wifi=flag(kinds.WIFI_OFF, kinds.WIFI_ON),  # Eq. 5
        install_kind=flag(kinds.INSTALL, kinds.UPDATE),  # Eq. 6
        install_app=latest([kinds.INSTALL, kinds.UPDATE], pl.col("slot")),
        charging=flag(kinds.CHARGING_OFF, kinds.CHARGING_ON),
        notified=where(pl.col("notifies"), pl.col("time")),
        notified_app=where(pl.col("notifies"), pl.col("slot")),
    )
