"""How often each user would have come in a span of days, had they behaved like the others with such a history."""

from typing import NamedTuple

import numpy as np

from habitcast.retention.data.activity import NEVER, Array, Rows
from habitcast.retention.data.task import Task

#: A history is the active days in each of these last so many, with the time since the first and the last.
_MEMORIES = (1, 3, 7, 14, 28, 56, 112, 365)
_FITTED_USERS, _STEPS, _RIDGE = 30_000, 12, 1.0
_BANDS, _USERS_A_BAND = 12, 100


class Span(NamedTuple):
    """The users who had been seen before a span of days. Each array is [rows]."""

    #: Each user with the day before the span.
    rows: Rows
    #: Their active days in the span, what their history predicts, and the variance of the gap between the two.
    actual: Array
    expected: Array
    variance: Array
    #: Their active days in as many days before the span.
    before: Array


def span(task: Task, days: int, ago: int = 0) -> Span | None:
    """The `days` that ended `ago` days before each user's as-of day; None if nobody seen earlier came in them.

    The curve from history to active days is fitted on this very span. So whatever moved everyone, such as a holiday
    or a gap in the logging, is in `expected` too, and only differences between users are left.
    """
    rows = Rows(np.arange(len(task.ids)), task.as_of - ago - days)
    first = task.activity.first_active(rows)
    rows, first = rows.take(first != NEVER), first[first != NEVER]
    actual = task.activity.count(rows, 1, days).astype(np.float64)
    if not actual.any():
        return None
    tenure, away = rows.day - first, rows.day - task.activity.last_active(rows)
    memories = [memory for memory in _MEMORIES if memory < 2 * tenure.max() + 2]
    counts = (task.activity.count(rows, 1 - memory, 0) for memory in memories)
    history = np.stack([np.log1p(column, dtype=np.float32) for column in (tenure, away, *counts)], axis=1)
    rate = _fitted(history, actual / days)

    # Within bands of like users, scale the curve to what happened and measure the scatter, so that neither the
    # curve's shape nor any law of chance is taken on trust. Bands hold equal shares of the expected days.
    ordered = np.sort(rate)
    bands = int(np.clip(np.count_nonzero(actual) // _USERS_A_BAND, 1, _BANDS))
    edges = ordered[np.searchsorted(np.cumsum(ordered), np.arange(1, bands) * rate.sum() / bands)]
    band = np.searchsorted(edges, rate)

    def spread(totals: Array) -> Array:
        return np.asarray(rate * np.bincount(band, totals)[band] / np.bincount(band, rate)[band])

    expected = spread(actual)
    return Span(rows, actual, expected, spread(np.square(actual - expected)), task.activity.count(rows, 1 - days, 0))


def _fitted(history: Array, share: Array) -> Array:
    """A logistic regression of the `share` of days active [rows] on `history` [rows, facts], by Newton's method."""
    history -= history.mean(axis=0)
    every = -(-len(share) // _FITTED_USERS)
    x, y = np.c_[np.ones(len(share[::every])), history[::every]], share[::every]
    weights = np.zeros(x.shape[1])
    for _ in range(_STEPS):
        chance = _sigmoid(x @ weights)
        curvature = (x.T * (chance * (1 - chance))) @ x + _RIDGE * np.eye(len(weights))
        weights += np.linalg.solve(curvature, x.T @ (y - chance) - _RIDGE * weights)
    return _sigmoid(weights[0] + (history @ weights[1:].astype(np.float32)).astype(np.float64))


def _sigmoid(logit: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-logit.clip(-30, 30))))
