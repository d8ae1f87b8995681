"""Launches, and the events around them, as rows of the plain layout."""

import datetime as dt

import numpy as np
import polars as pl

from habitcast.core import kinds
from habitcast.simulation.arrays import Array, changes
from habitcast.simulation.phones import Phones
from habitcast.simulation.prompts import Prompts
from habitcast.simulation.timeline import Timeline

_START = dt.datetime(2025, 1, 6, tzinfo=dt.UTC)  # A Monday.
_UPDATES_PER_LAUNCH = 0.015


def event_rows(
    rng: np.random.Generator,
    timeline: Timeline,
    phones: Phones,
    opened: Array,
    prompts: Prompts,
    users: pl.Series,
    apps: pl.Series,
) -> pl.DataFrame:
    """Spell out every event, given the slot that each launch `opened` and the names of the users and apps."""
    launch = np.arange(len(opened))
    lead_up = timeline.time - timeline.lead

    def rows(event: str, at: Array, slot: Array | None = None, time: Array = lead_up) -> pl.DataFrame:
        return pl.DataFrame({"user": timeline.user[at], "launch": at, "second": time[at]}).with_columns(
            event=pl.lit(event),
            app=pl.lit(None, pl.String) if slot is None else apps.gather(phones.app.take(slot)),
            amount=pl.Series(timeline.dwell, dtype=pl.Float64) if event == kinds.LAUNCH else pl.lit(None, pl.Float64),
        )

    def switches(state: Array, on: str, off: str) -> list[pl.DataFrame]:
        before = np.roll(state, 1) & ~changes(timeline.user)
        return [rows(on, launch[state & ~before]), rows(off, launch[before & ~state])]

    def turnover(event: str, when: Array) -> pl.DataFrame:
        slot = np.flatnonzero((when >= 0) & (when < len(launch)))
        return rows(event, when.take(slot), slot)

    updated = timeline.user * phones.width + rng.integers(0, phones.width, len(launch))
    updates = (rng.random(len(launch)) < _UPDATES_PER_LAUNCH) & phones.holds(updated, launch)
    # These are in the order in which they happen around one launch, which the stable sort keeps.
    events = [
        rows(kinds.SCREEN_ON, launch[timeline.wakes]),
        *switches(timeline.wifi, kinds.WIFI_ON, kinds.WIFI_OFF),
        *switches(timeline.headset, kinds.HEADSET_ON, kinds.HEADSET_OFF),
        *switches(prompts.charging, kinds.CHARGING_ON, kinds.CHARGING_OFF),
        turnover(kinds.UNINSTALL, phones.removed),
        turnover(kinds.INSTALL, phones.installed),
        rows(kinds.UPDATE, launch[updates], updated[updates]),
        rows(kinds.LAUNCH, launch, opened, timeline.time),
        rows(kinds.SCREEN_OFF, launch[np.roll(timeline.wakes, -1)], time=timeline.time + timeline.dwell),
    ]
    notifications = pl.DataFrame({"user": prompts.slot // phones.width, "second": prompts.time}).with_columns(
        launch=pl.lit(-1, pl.Int64), event=pl.lit(kinds.NOTIFICATION), app=apps.gather(phones.app.take(prompts.slot))
    )
    # A notification goes before all else in its second, such as the screen that it wakes.
    return (
        pl.concat([*events, notifications], how="diagonal")
        .sort("user", "second", "launch", maintain_order=True)
        .select(
            pl.lit(users).gather("user").alias("user"),
            (pl.lit(_START) + pl.duration(seconds="second")).alias("time"),
            "event",
            "app",
            "amount",
        )
    )
