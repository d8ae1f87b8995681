"""The protocol of a retention method. `evaluate` takes any class of your own that follows it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field

import polars as pl

from habitcast.core.storage.folder import Contents
from habitcast.retention.data.activity import Array
from habitcast.retention.data.task import Task


@dataclass(frozen=True)
class Forecast:
    """An answer for each of `task.rows`.

    Args:
        days: The forecast of active days [rows], which is scored by absolute error.
        distribution: The probability of each count [rows, horizon + 1]. Without it, a wide one around `days` stands in.
        stages: Other forecasts [rows] that the method made on its way, which `evaluate` scores in this order.

    >>> import numpy as np
    >>> Forecast(np.array([2.0, 0.5])).days
    array([2. , 0.5])
    """

    days: Array
    distribution: Array | None = None
    stages: Mapping[str, Array] = field(default_factory=dict)


@dataclass(frozen=True)
class Explanation:
    """Why each of `task.rows` got its forecast. Both tables have one column for each driver, such as "recency"."""

    #: How far the driver moves the user from the average, in the model's own unit. Positive is more active.
    effects: pl.DataFrame
    #: The user's facts in words, such as "last active 9 days ago"; null where there is nothing to say.
    phrases: pl.DataFrame


class Forecaster(ABC):
    """A fitted method. `Method` has an example."""

    @abstractmethod
    def forecast(self, task: Task) -> Forecast:
        """Answer `task.rows`. Users arrive in batches, so one's answer must not depend on the others."""

    def explain(self, task: Task) -> Explanation | None:
        """Give reasons for `task.rows`, if the method has any."""
        return None

    def contents(self) -> Contents:
        """What `Method.load` needs: entries of the manifest, and files in each library's native format."""
        raise NotImplementedError(f"{type(self).__name__} cannot be saved")


class Method(ABC):
    """A way to forecast. Make it a frozen dataclass, and its fields are the settings that `--set` changes.

    >>> class Fortnight(Method, Forecaster):
    ...     def fit(self, task, seed):
    ...         return self
    ...
    ...     def forecast(self, task):
    ...         return Forecast(task.activity.count(task.rows, -13, 0) / 2)
    >>> from habitcast import retention
    >>> retention.predict({"user": ["a"] * 20, "time": list(range(1, 21))}, method=Fortnight)["forecast"].item()
    7.0
    """

    @abstractmethod
    def fit(self, task: Task, seed: int) -> Forecaster:
        """Learn from `task`, whose `scored` users are the ones about to be forecast."""

    def load(self, contents: Contents) -> Forecaster:
        """Rebuild what `fit` returned from its `contents`. The settings are those it was fitted with."""
        raise NotImplementedError(f"{type(self).__name__} cannot be loaded")

    def history(self, horizon: int) -> int:
        """How many days of a user's past it reads. A saved model refuses a log that is much shorter."""
        return 56
