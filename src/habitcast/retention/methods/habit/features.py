"""What `habit` knows about a user on a day. Training and scoring both get it from `describe`.

A feature is named "driver/detail", and the reasons for a forecast add up effects by driver.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from habitcast.retention.data.activity import NEVER, Activity, Array, Rows
from habitcast.retention.data.task import Task
from habitcast.retention.methods.habit.clock import Clock, staying_chance
from habitcast.retention.methods.habit.memory import PERIODS, by_event, common_events, remember

WINDOW = 56
#: The share of recent days that were active, as a forecast that needs no training.
PACE = "frequency/pace"
#: The pace also counts so many idle days before the user's first, or one visit would look like a daily habit.
_DAYS_BEFORE = 4
_HALF_LIVES = (1.5, 3, 7, 14, 30)
_ROWS_AT_ONCE = 4096
_UNSEEN = 28
_AGO = np.arange(WINDOW)[::-1]

# Weights and daily values lie on a coarse binary grid, so every sum is exact in float32. A user's features are then the
# same to the last bit in any batch, and never fall on the other side of a tree's threshold.
_UNIT = 1024
_DECAYS = np.stack([np.round(_UNIT * 0.5 ** (_AGO / life)) for life in _HALF_LIVES], axis=1).astype(np.float32)
_WEEKS = np.stack([week == _AGO // 7 for week in range(WINDOW // 7)], axis=1).astype(np.float32)
_LOG_STEPS, _LARGEST = 8, 1e13


class Recipe(NamedTuple):
    """What training settles about the features. The defaults are those of a model of format 1."""

    #: The event names to count.
    events: Sequence[str] = ()
    #: For the `Clock`.
    stays: float = 0
    #: Whether to look beyond the window.
    remembers: bool = False

    @classmethod
    def of(cls, task: Task) -> "Recipe":
        """In a short log the window holds nearly all there is, and lifetime totals would only tell the date."""
        return cls(common_events(task.activity), staying_chance(task.activity), task.facts.days > PERIODS[0])


def describe(task: Task, rows: Rows, recipe: Recipe = Recipe()) -> pl.DataFrame:  # noqa: B008
    """One float32 column for each feature; NaN where there is nothing to go by."""
    clock = Clock(task.facts.quiet, recipe.stays)
    starts = range(0, max(len(rows.user), 1), _ROWS_AT_ONCE)
    with np.errstate(invalid="ignore", divide="ignore"):
        blocks = [_block(task, rows.take(slice(start, start + _ROWS_AT_ONCE)), recipe, clock) for start in starts]
    return pl.DataFrame(
        {name: np.concatenate([block[name] for block in blocks], dtype=np.float32) for name in blocks[0]}
    )


def _block(task: Task, rows: Rows, recipe: Recipe, clock: Clock) -> dict[str, Array]:
    facts, activity, squeezed = task.facts, clock.of(task.activity), Rows(rows.user, clock(rows.day))
    return (
        _window(activity, squeezed, facts.first_day)
        | _weekdays(task, rows)
        | (remember(activity, squeezed, facts.amounts) if recipe.remembers else {})
        | by_event(activity, squeezed, recipe.events)
    )


def _window(activity: Activity, rows: Rows, first_day: int) -> dict[str, Array]:
    """Every array is [rows], or [rows, WINDOW] with the row's own day last."""
    launches, amount = activity.windows(rows, WINDOW, ["launches", "amount"])
    first, last = activity.first_active(rows), activity.last_active(rows)
    tenure = np.where(first == NEVER, WINDOW, np.minimum(rows.day - first + 1, WINDOW))
    # Days before the user's first say nothing about them, and count in no average.
    observed = (tenure[:, None] > _AGO).astype(np.float32)
    active = (launches > 0) * observed
    since = np.maximum(first - _DAYS_BEFORE, first_day)
    counted = ((rows.day - since)[:, None] >= _AGO).astype(np.float32)
    recent = _DECAYS[:, 1] + _DECAYS[:, 2]
    # Someone first seen on the log's first days is an old user. Someone first seen later is new, or rarely comes.
    unseen = np.clip(first - first_day, 0, _UNSEEN)
    return {
        "recency/log days": np.log1p(np.minimum(rows.day - last, 365)),
        "tenure/log days": np.log1p(tenure),
        "tenure/log days unseen": np.log1p(unseen),
        "tenure/joined": unseen >= 7,
        PACE: (active @ recent) / np.maximum(counted @ recent, 1),
        **_frequency(active, observed, tenure),
        **_regularity(active, observed),
        # A day's first event is in the features above already.
        **_intensity("events", launches - active, active, observed),
        **_intensity("amount", amount, active, observed),
    }


def _weekdays(task: Task, rows: Rows) -> dict[str, Array]:
    """Whole weeks hold every weekday once, so only the days beyond them make the weekday matter."""
    if not (spare := task.facts.horizon % 7):
        return {}
    same = spare > (-_AGO - 1) % 7
    days = rows.day[:, None] - _AGO[same]
    active = task.activity.windows(rows, WINDOW, ["launches"])[0][:, same] > 0
    observed = (days >= task.activity.first_active(rows)[:, None]) * task.facts.exposure(days)
    rate = np.minimum((active & (observed > 0)).sum(axis=1) / observed.sum(axis=1), 1)
    return {"weekday/rate": rate} | {f"weekday/is {weekday}": rows.day % 7 == weekday for weekday in range(7)}


def _frequency(active: Array, observed: Array, tenure: Array) -> dict[str, Array]:
    weeks = (active @ _WEEKS) / (observed @ _WEEKS)
    rates = (active @ _DECAYS) / (observed @ _DECAYS)
    return {
        "last week/rate": weeks[:, 0],
        **{f"last week/day -{ago}": active[:, -1 - ago] / observed[:, -1 - ago] for ago in range(1, 7)},
        **{f"last week/rate {life}": rates[:, index] for index, life in enumerate(_HALF_LIVES) if life < 7},
        **{f"frequency/rate {life}": rates[:, index] for index, life in enumerate(_HALF_LIVES) if life >= 7},
        **{f"frequency/week -{ago}": weeks[:, ago] for ago in range(1, 4)},
        "frequency/days in fortnight": active[:, -14:].sum(axis=1),
        "frequency/rate": active.sum(axis=1) / observed.sum(axis=1),
        "frequency/active weeks": (active @ _WEEKS > 0).sum(axis=1) / np.ceil(tenure / 7),
    }


def _regularity(active: Array, observed: Array) -> dict[str, Array]:
    idle = observed - active

    def follows(before: Array, lag: int, prior: float) -> Array:
        """How often the day `lag` after one in `before` was active, smoothed by one day at `prior`."""
        decay = _DECAYS[lag:, -1]
        hits, chances = (before[:, :-lag] * active[:, lag:]) @ decay, (before[:, :-lag] * observed[:, lag:]) @ decay
        return np.asarray((hits + _UNIT * prior) / (chances + _UNIT))

    since_idle = np.where(idle.any(axis=1), idle[:, ::-1].argmax(axis=1), WINDOW)
    return {
        "regularity/log streak": np.log1p((active * (since_idle[:, None] > _AGO)).sum(axis=1)),
        "regularity/stays": follows(active, 1, 0.5),
        "regularity/returns": follows(idle, 1, 0.3),
        "regularity/weekly": follows(active, 7, 0.5),
    }


def _intensity(driver: str, values: Array, active: Array, observed: Array) -> dict[str, Array]:
    values = np.clip(values, 0, _LARGEST) * observed
    level = np.round(np.log1p(values) * _LOG_STEPS) / _LOG_STEPS
    means = (level @ _DECAYS) / (observed @ _DECAYS)
    latest = WINDOW - 1 - active[:, ::-1].argmax(axis=1)
    return {
        **{f"{driver}/log mean {life}": means[:, index] for index, life in enumerate(_HALF_LIVES)},
        f"{driver}/log fortnight": np.log1p(values[:, -14:].sum(axis=1)),
        f"{driver}/log latest": level[np.arange(len(level)), latest],
        f"{driver}/log per active day": ((level * active) @ _DECAYS[:, 3]) / (active @ _DECAYS[:, 3]),
    }
