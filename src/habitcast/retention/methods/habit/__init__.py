"""`habit`, the default: each user's distribution of active days, from which the median, the mean and P(0) are read."""

from collections.abc import Mapping
from dataclasses import dataclass

import lightgbm as lgb
import numpy as np

from habitcast.retention.distribution import Levels, median
from habitcast.retention.methods.base import Forecast, Forecaster, Method
from habitcast.retention.methods.habit.features import describe
from habitcast.retention.sampling import draw
from habitcast.retention.task import Task
from habitcast.settings import setting
from habitcast.threads import thread_count


@dataclass(frozen=True)
class Habit(Method):
    sample: int = setting(200_000, 100, 10_000_000)
    rounds: int = setting(80, 1, 10_000)

    def fit(self, task: Task, seed: int) -> Forecaster:
        task.require_history(task.facts.horizon + 3, "habit")
        rows, weight = draw(task, self.sample, seed)
        features, labels = describe(task, rows).to_numpy(), task.labels(rows)
        options = {"objective": "cross_entropy", "verbose": -1, "num_threads": thread_count(), "max_bin": 63}
        options |= {"min_data_in_leaf": 100, "deterministic": True, "force_col_wise": True}
        trees = lgb.train(options, lgb.Dataset(features, labels / task.facts.horizon, weight=weight), self.rounds)
        means = np.asarray(trees.predict(features)) * task.facts.horizon
        return _Fitted(trees, Levels.fit(means, labels, task.facts.horizon, weight))

    def load(self, files: Mapping[str, bytes]) -> Forecaster:
        return _Fitted(lgb.Booster(model_str=files["trees.txt"].decode()), Levels.load(files["levels.json"]))


@dataclass(frozen=True)
class _Fitted(Forecaster):
    trees: lgb.Booster
    levels: Levels

    def forecast(self, task: Task) -> Forecast:
        means = np.asarray(self.trees.predict(describe(task, task.rows).to_numpy())) * task.facts.horizon
        distribution = self.levels(means)
        return Forecast(median(distribution), distribution)

    def files(self) -> dict[str, bytes]:
        return {"trees.txt": self.trees.model_to_string().encode(), "levels.json": self.levels.dump()}
