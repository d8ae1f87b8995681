"""Rules, and the two that repeat a user's last weeks. Under another horizon, a "week" is that many days."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from habitcast.core.settings import Configurable
from habitcast.core.storage.folder import Contents
from habitcast.retention.data.activity import Array, Rows
from habitcast.retention.data.sampling import draw
from habitcast.retention.data.task import Task
from habitcast.retention.methods.distribution import Levels
from habitcast.retention.methods.protocol import Forecast, Forecaster, Method

_FILE = "levels.json"
_SAMPLE = 50_000


@dataclass(frozen=True)
class Rule(Configurable, Method):
    """A cheap alternative, against which every evaluation is measured, whether or not it was asked to run it."""

    @abstractmethod
    def days(self, past: Task, rows: Rows, task: Task) -> Array:
        """The forecast for any `rows` of `task`, having learned only from `past`."""


@dataclass(frozen=True)
class _Weeks(Rule):
    """A weighted sum of the last weeks' counts. Only its probabilities are learned, from the outcomes at each value."""

    #: The latest week's first.
    weights: ClassVar[tuple[float, ...]]

    def days(self, past: Task, rows: Rows, task: Task) -> Array:
        week = task.facts.horizon
        counts = [task.activity.count(rows, 1 - week * (ago + 1), -week * ago) for ago in range(len(self.weights))]
        return np.asarray(np.dot(self.weights, counts)).round(6)

    def fit(self, task: Task, seed: int) -> Forecaster:
        rows, weight = draw(task, _SAMPLE, seed)
        return _Fitted(
            self, Levels.fit(self.days(task, rows, task), task.labels(rows), task.facts.horizon, weight, power=2)
        )

    def load(self, contents: Contents) -> Forecaster:
        return _Fitted(self, Levels.load(contents.files[_FILE]))

    def history(self, horizon: int) -> int:
        return len(self.weights) * horizon


@dataclass(frozen=True)
class LastWeek(_Weeks):
    """Next week repeats the last."""

    weights = (1.0,)


@dataclass(frozen=True)
class FourWeeks(_Weeks):
    """The last four weeks, the recent ones counting more."""

    weights = (0.4, 0.3, 0.2, 0.1)


@dataclass(frozen=True)
class _Fitted(Forecaster):
    rule: _Weeks
    levels: Levels

    def forecast(self, task: Task) -> Forecast:
        days = self.rule.days(task, task.rows, task)
        return Forecast(days, self.levels(days))

    def contents(self) -> Contents:
        return Contents({}, {_FILE: self.levels.dump()})
