"""`lookup`: what users with the same recent counts went on to do. It is the best that a spreadsheet could do."""

import json
from dataclasses import dataclass

import numpy as np

from habitcast.core.storage.folder import Contents
from habitcast.retention.data.activity import Array, Rows
from habitcast.retention.data.sampling import draw
from habitcast.retention.data.task import Task
from habitcast.retention.methods.distribution import around, median
from habitcast.retention.methods.protocol import Forecast, Forecaster
from habitcast.retention.methods.rules import Rule

_FILE = "table.json"
_SAMPLE, _RECENT_DAYS = 200_000, 28
#: The levels of the last week, of the three weeks before it, and of the last three days.
_SHAPE = (8, 8, 4)
#: A cell starts with so many outcomes from the coarser cell that holds it, so a nearly empty one goes by that.
_PRIOR_ROWS = 3


@dataclass(frozen=True)
class Lookup(Rule):
    """The median outcome, in recent weeks, among users with the same recent activity.

    That is the active days in the last 3, in the last 7, and in the 21 before those (in threes).
    For a horizon of more than a week, the three periods grow with it.
    """

    def days(self, past: Task, rows: Rows, task: Task) -> Array:
        return median(self.fit(past, 0).shares(task, rows))

    def fit(self, task: Task, seed: int) -> "_Table":
        # A rule is a yardstick, so it does not vary with the seed.
        rows, weight = draw(task, _SAMPLE, 0, _RECENT_DAYS)
        if not task.labelled(rows).any():
            rows, weight = draw(task, _SAMPLE, 0)
        counts = np.zeros((*_SHAPE, task.facts.horizon + 1))
        np.add.at(counts, (*_cells(task, rows), task.labels(rows)), weight / weight.min(initial=np.inf))
        return _Table(counts.round(3))

    def load(self, contents: Contents) -> Forecaster:
        return _Table(np.array(json.loads(contents.files[_FILE])))

    def history(self, horizon: int) -> int:
        return 4 * max(horizon, 7)


@dataclass(frozen=True)
class _Table(Forecaster):
    #: The outcomes seen in each cell [*_SHAPE, horizon + 1].
    counts: Array

    def forecast(self, task: Task) -> Forecast:
        distribution = self.shares(task, task.rows)
        return Forecast(median(distribution), distribution)

    def shares(self, task: Task, rows: Rows) -> Array:
        """The distribution of each row's cell [rows, horizon + 1]."""
        horizon = task.facts.horizon
        level = np.arange(_SHAPE[0]) / 7
        shares = around(horizon * (level**2 if horizon > 7 else level), horizon)[:, None, None]
        for merged in ((1, 2), (2,), ()):
            counts = self.counts.sum(axis=merged, keepdims=True) + _PRIOR_ROWS * shares
            shares = counts / counts.sum(axis=-1, keepdims=True)
        return np.asarray(shares[_cells(task, rows)])

    def contents(self) -> Contents:
        return Contents({}, {_FILE: json.dumps(self.counts.tolist()).encode()})


def _cells(task: Task, rows: Rows) -> tuple[Array, ...]:
    week = max(task.facts.horizon, 7)
    periods = ((1 - week, 0), (1 - 4 * week, -week), (1 - 3 * week // 7, 0))
    cells = []
    for (first, last), levels in zip(periods, _SHAPE, strict=True):
        share = task.activity.count(rows, first, last) / (last - first + 1)
        # Over a long period most counts are small, so the small ones get more of the levels.
        cells.append(np.ceil((np.sqrt(share) if week > 7 else share) * (levels - 1) - 1e-9).astype(np.int64))
    return tuple(cells)
