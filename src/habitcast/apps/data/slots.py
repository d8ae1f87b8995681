"""Which slot each row's app has, and when an app becomes a candidate or stops being one."""

from collections import OrderedDict

import numpy as np
import polars as pl

from habitcast.apps.data.inputs import MAX_APPS, NONE
from habitcast.core import kinds

_EVENT = pl.col("event")
_GAINS = _EVENT.is_in([kinds.LAUNCH, kinds.INSTALL]) & pl.col("app").is_not_null()


def with_slots(rows: pl.LazyFrame) -> pl.LazyFrame:
    """Number each user's apps in the order in which they were first launched or installed.

    Adds `slot`, which is -1 for an app that has none, and flags: the row `opens` a slot for its app, `evicts` another
    app to do so, `changes` the candidates, `installs`, `removes` or `notifies`.
    """
    pair = pl.col("user").cast(pl.Int64) * 2**32 + pl.col("app")
    numbered = (
        rows.with_columns(pair=pair, opens=_GAINS & pl.when(_GAINS).then(pair).is_first_distinct(), evicts=False)
        .with_columns(slot=pl.when("opens").then(pl.col("opens").cum_sum().over("user").cast(pl.Int32) - 1))
        .with_columns(pl.col("slot").forward_fill().over("pair"))
        .collect()
    )
    if len(crowded := numbered.filter(slot=MAX_APPS)["user"].unique(maintain_order=True)):
        numbered = _evict(numbered, crowded)
    had = pl.when(_GAINS).then(True).when(_EVENT == kinds.UNINSTALL).then(False).forward_fill()
    had = had.shift().over("pair").fill_null(False) & ~pl.col("opens")
    placed = pl.col("slot").is_not_null()
    return (
        numbered.lazy()
        .with_columns(
            pl.col("app", "slot").fill_null(NONE),
            changes=placed & (_EVENT.is_in([kinds.INSTALL, kinds.UNINSTALL]) | (_GAINS & ~had)),
            removes=_EVENT == kinds.UNINSTALL,
            installs=_EVENT == kinds.INSTALL,
            notifies=placed & (_EVENT == kinds.NOTIFICATION),
        )
        .drop("pair")
    )


def _evict(rows: pl.DataFrame, users: pl.Series) -> pl.DataFrame:
    """Hand out the slots of these `users` again, a row at a time: who gives way depends on who gave way before."""
    own = rows.with_row_index().filter(pl.col("user").is_in(users.implode())).select("index", "user", "app", _GAINS)
    found = [
        result
        for part in own.partition_by("user", maintain_order=True)
        for result in _hand_out(part["app"].to_list(), part.to_series(-1).to_list())
    ]
    table = np.array(found)
    return rows.with_columns(
        rows[name].clone().scatter(own["index"], pl.Series(values).cast(rows.schema[name]))
        for name, values in zip(("slot", "opens", "evicts"), table.T, strict=True)
    ).with_columns(pl.col("slot").replace(NONE, None))


def _hand_out(apps: list[int | None], gains: list[bool]) -> list[tuple[int, bool, bool]]:
    """For each of one user's rows: its slot, whether it opens that, and whether it evicts."""
    slots: OrderedDict[int | None, int] = OrderedDict()
    found = []
    for app, gain in zip(apps, gains, strict=True):
        opens = gain and app not in slots
        evicts = opens and len(slots) == MAX_APPS
        if opens:
            slots[app] = slots.popitem(last=False)[1] if evicts else len(slots)
        elif gain:
            slots.move_to_end(app)
        found.append((slots.get(app, NONE), opens, evicts))
    return found
