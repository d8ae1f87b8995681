"""Each phone or desktop format's `clean`: which of its rows, in order, are launches and context, and which noise."""

from collections.abc import Callable, Sequence

import polars as pl

from habitcast.core import kinds
from habitcast.log.formats import android
from habitcast.log.sources.readers.dumps import UNLOCK

_KIND, _APP = pl.col("event").cast(pl.String), pl.col("app")
_SCREEN = _KIND.is_in([kinds.SCREEN_ON, kinds.SCREEN_OFF, UNLOCK])
_LAST_SCREEN = pl.when(_SCREEN).then(_KIND).forward_fill().shift().over("user")
_CHARGING = _KIND.is_in([kinds.CHARGING_ON, kinds.CHARGING_OFF])


def clean_android(rows: pl.DataFrame, home: Sequence[str]) -> pl.Series:
    """One launch for each run of resumes, without home screens and dialogs. Events are type codes, or charging."""
    events: list[str | None] = []
    for phone in rows.select("user", "app", _KIND.cast(pl.Int32, strict=False)).partition_by("user"):
        events += map(android.Cleaner(home).feed, phone["app"], phone["event"])
    changed = _KIND.ne_missing(pl.when(_CHARGING).then(_KIND).forward_fill().shift().over("user"))
    return rows.select(
        pl.when(_CHARGING & changed).then(_KIND).otherwise(pl.Series(events, dtype=pl.String))
    ).to_series()


def clean_sessions(rows: pl.DataFrame, _home: Sequence[str]) -> pl.Series:
    """Each row is a launch of its own already. A wake and the unlock that follows it are one `screen_on`."""
    awake = (_KIND == UNLOCK) & _LAST_SCREEN.eq_missing(kinds.SCREEN_ON)
    return rows.select(pl.when(~awake & ~_of_system(rows)).then(_KIND.replace(UNLOCK, kinds.SCREEN_ON))).to_series()


def clean_windows(rows: pl.DataFrame, _home: Sequence[str]) -> pl.Series:
    """A new window or title is no launch, unless the user has been away, or at a home or lock screen, in between."""
    window = (_KIND == kinds.LAUNCH) & _APP.is_not_null() & ~_is(rows, android.is_overlay)
    returns = ((_KIND == UNLOCK) | (_KIND == kinds.SCREEN_ON) & _LAST_SCREEN.ne_missing(kinds.SCREEN_ON)).cum_sum()
    same_window = [
        value.eq_missing(pl.when(window).then(value).forward_fill().shift())
        for value in (_APP, returns, pl.col("user"))
    ]
    same_screen = (_KIND != UNLOCK) & _LAST_SCREEN.eq_missing(_KIND)
    repeat = pl.when(_KIND == kinds.LAUNCH).then(pl.all_horizontal(same_window)).otherwise(same_screen)
    return rows.select(pl.when(~repeat & ~_of_system(rows)).then(_KIND.replace(UNLOCK, kinds.SCREEN_ON))).to_series()


def _of_system(rows: pl.DataFrame) -> pl.Expr:
    return _KIND.is_in([kinds.LAUNCH, kinds.NOTIFICATION]) & _is(rows, android.is_system)


def _is(rows: pl.DataFrame, test: Callable[[str], bool]) -> pl.Expr:
    """Whether a row's app passes `test`, which runs once for each app."""
    return _APP.is_in(list(filter(test, rows["app"].drop_nulls().unique()))).fill_null(False)
