"""A log as the next-app task sees it: each user's launches, their context, and the apps they had at each moment."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, TypeVar, cast

import numpy as np
import polars as pl

from habitcast.apps.data.inputs import FIELDS, MAX_APPS, NONE, Ints, Vocabulary
from habitcast.core import kinds
from habitcast.core.errors import InputError
from habitcast.log.events import EventLog

T = TypeVar("T")
_EVENT = pl.col("event")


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
        )
        rows = rows.filter(_EVENT.is_not_null() & (named | (_EVENT != kinds.LAUNCH)))
        rows = rows.with_columns(launch=_EVENT == kinds.LAUNCH)
        if merge_repeats:
            before = pl.when("launch").then("app").forward_fill().shift().over("user")
            rows = rows.filter(~pl.col("launch") | pl.col("app").ne_missing(before))
        timeline = cls(_with_state(_with_slots(rows)).collect(), log.users, log.apps)
        if timeline.column("slot").max(initial=0) >= MAX_APPS:
            user = timeline.users[int(timeline.column("user")[timeline.column("slot").argmax()])]
            raise InputError(
                f"In {log.name}, user {user!r} has more than {MAX_APPS:,} different apps, which is the limit. "
                "Check that --app names a column of apps, and --user one of users."
            )
        return timeline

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
        """[launches + 1, 7]: the `launches` input for all users, then a row of padding."""
        table = np.full((len(self.launch_rows) + 1, len(FIELDS["launches"])), NONE)
        for place, name in enumerate(FIELDS["launches"]):
            table[:-1, place] = self.column("slot" if name == "app" else name)[self.launch_rows]
        return table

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
        """The row that opened each slot, for one user after another."""
        return np.flatnonzero(self.column("opens"))

    @cached_property
    def first_slot(self) -> Ints:
        """[users + 1]: where each user's part of `slot_rows` begins."""
        return np.searchsorted(self.slot_rows, self.first_row)

    @cached_property
    def change_rows(self) -> Ints:
        """The rows at which an app became a candidate, was installed or was removed."""
        return np.flatnonzero(self.column("changes"))

    def app_ids(self, vocabulary: Vocabulary) -> Ints:
        """The vocabulary's id for each entry of `slot_rows`."""

        def build() -> Ints:
            by_app = np.array([vocabulary.known.get(name, NONE) for name in self.apps], np.int64)
            ids = by_app[self.column("app")[self.slot_rows]]
            unseen = np.cumsum(ids == NONE) - (ids == NONE)
            earlier = unseen - unseen[self.first_slot[self.column("user")[self.slot_rows]]]
            return np.where(ids == NONE, vocabulary.spare(earlier), ids)

        return self.memo(vocabulary, build)


def clock_fields(time: pl.Expr) -> dict[str, pl.Expr]:
    """The `time` and `utc_offset` fields of a zoned datetime."""
    offset = time.dt.base_utc_offset() + time.dt.dst_offset()
    return {"time": time.dt.epoch("ms"), "utc_offset": offset.dt.total_milliseconds().cast(pl.Int32)}


def _with_slots(rows: pl.LazyFrame) -> pl.LazyFrame:
    """Number each user's apps in the order in which they were first launched or installed."""
    pair = pl.col("user").cast(pl.Int64) * 2**32 + pl.col("app")
    gains = _EVENT.is_in([kinds.LAUNCH, kinds.INSTALL]) & pl.col("app").is_not_null()
    had = pl.when(gains).then(True).when(_EVENT == kinds.UNINSTALL).then(False).forward_fill()
    return (
        rows.with_columns(pair=pair, opens=gains & pl.when(gains).then(pair).is_first_distinct())
        .with_columns(slot=pl.when("opens").then(pl.col("opens").cum_sum().over("user").cast(pl.Int32) - 1))
        .with_columns(pl.col("slot").forward_fill().over("pair"), had=had.shift().over("pair").fill_null(False))
        .with_columns(
            pl.col("app", "slot").fill_null(NONE),
            changes=pl.col("slot").is_not_null()
            & (_EVENT.is_in([kinds.INSTALL, kinds.UNINSTALL]) | (gains & ~pl.col("had"))),
            removes=_EVENT == kinds.UNINSTALL,
            installs=_EVENT == kinds.INSTALL,
        )
        .drop("pair", "had")
    )


def _with_state(rows: pl.LazyFrame) -> pl.LazyFrame:
    def latest(events: list[str], value: pl.Expr) -> pl.Expr:
        return pl.when(_EVENT.is_in(events)).then(value).forward_fill().over("user").fill_null(NONE)

    def flag(off: str, on: str) -> pl.Expr:
        return latest([off, on], _EVENT.eq(on).cast(pl.Int8))

    return rows.with_columns(
        screen_on=latest([kinds.SCREEN_ON], pl.col("time")),
        screen_off=latest([kinds.SCREEN_OFF], pl.col("time")),
        headset=flag(kinds.HEADSET_OFF, kinds.HEADSET_ON),  # CTR-RAD Eq. 4
        wifi=flag(kinds.WIFI_OFF, kinds.WIFI_ON),  # Eq. 5
        install_kind=flag(kinds.INSTALL, kinds.UPDATE),  # Eq. 6
        install_app=latest([kinds.INSTALL, kinds.UPDATE], pl.col("slot")),
    )
