"""What `habit` knows about a user on a day. Training and scoring both get it from `describe`.

A feature is named "driver/detail", and the reasons for a forecast add up effects by driver.
"""

import numpy as np
import polars as pl

from habitcast.retention.activity import NEVER, Array, Rows
from habitcast.retention.task import Task

WINDOW = 56
_HALF_LIVES = (1.5, 3, 7, 14, 30)
_ROWS_AT_ONCE = 8192
_AGO = np.arange(WINDOW)[::-1]

# Weights and daily values are small whole numbers, so every sum is exact in float32. A user's features are then the
# same to the last bit in any batch, and never fall on the other side of a tree's threshold.
_DECAYS = np.stack([np.round(1024 * 0.5 ** (_AGO / life)) for life in _HALF_LIVES], axis=1).astype(np.float32)
_WEEKS = np.stack([week == _AGO // 7 for week in range(4)], axis=1).astype(np.float32)
_LOG_STEPS = 8


def describe(task: Task, rows: Rows) -> pl.DataFrame:
    """One float32 column for each feature; NaN where there is nothing to go by."""
    starts = range(0, max(len(rows.user), 1), _ROWS_AT_ONCE)
    with np.errstate(invalid="ignore", divide="ignore"):
        blocks = [_block(task, rows.take(slice(start, start + _ROWS_AT_ONCE))) for start in starts]
    return pl.DataFrame(
        {name: np.concatenate([block[name] for block in blocks], dtype=np.float32) for name in blocks[0]}
    )


def _block(task: Task, rows: Rows) -> dict[str, Array]:
    """Every array is [rows], or [rows, WINDOW] with the row's own day last."""
    facts, activity = task.facts, task.activity
    launches, amount = activity.windows(rows, WINDOW, ["launches", "amount"])
    first, last = activity.first_active(rows), activity.last_active(rows)
    tenure = np.where(first == NEVER, WINDOW, np.minimum(rows.day - first + 1, WINDOW))
    # Days before the user's first, and days of an outage, say nothing about them and count in no average.
    logged = ~np.isin(rows.day[:, None] - _AGO, facts.outages) if facts.outages else np.True_
    observed = ((tenure[:, None] > _AGO) & logged).astype(np.float32)
    active = (launches > 0) * observed
    exposure, presence = observed @ _DECAYS, active @ _DECAYS
    weeks = 7 * (active @ _WEEKS) / (observed @ _WEEKS)
    away = rows.day - last - facts.outage_days(last + 1, rows.day)
    unbroken = np.where(active.sum(axis=1) == observed.sum(axis=1), tenure, (observed > active)[:, ::-1].argmax(axis=1))

    features = {
        "recency/days": np.minimum(away, 365),
        "streak/days": unbroken,
        "tenure/days": tenure,
        "weekday/number": (rows.day + 3) % 7,
        "last week/days": weeks[:, 0],
    }
    features |= {f"last week/day -{ago}": active[:, -1 - ago] / observed[:, -1 - ago] for ago in range(1, 7)}
    features |= {f"earlier weeks/week -{ago}": weeks[:, ago] for ago in range(1, 4)}
    for life, rate in zip(_HALF_LIVES, (presence / exposure).T, strict=True):
        features[f"{'last week' if life < 7 else 'earlier weeks'}/rate {life}"] = rate
    for driver, values in {"events": launches, "amount": amount}.items():
        level = np.minimum(np.round(np.log1p(np.maximum(values, 0)) * _LOG_STEPS), 255) * observed
        sums = level @ _DECAYS
        features |= {f"{driver}/mean {life}": mean for life, mean in zip(_HALF_LIVES, (sums / exposure).T, strict=True)}
    return features
