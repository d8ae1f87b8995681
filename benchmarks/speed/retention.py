"""Retention beside its peers, on one fold: python -m benchmarks.speed.retention [LOG]...

Without a LOG, a simulated one is used. Every time covers features and fitting.
"""

import contextlib
import io
import sys
import warnings
from dataclasses import dataclass

import lifetimes
import lightgbm
import mlforecast
import numpy as np
import pandas as pd
from mlforecast.lag_transforms import ExpandingMean, ExponentiallyWeightedMean, RollingMean

import habitcast
from benchmarks.timing import show
from habitcast.core.threads import thread_count
from habitcast.retention import Forecast, Forecaster, Method, Task, evaluate
from habitcast.retention.data.activity import Rows
from habitcast.retention.methods import METHODS


class BgNbd(Method, Forecaster):
    """The BG/NBD model of repeat visits, from `lifetimes`, rounded to whole days."""

    name = "BG/NBD (lifetimes)"

    def fit(self, task: Task, seed: int) -> Forecaster:
        # The fit often fails to converge without a penalty, so it gets the least one that works.
        for penalty in (0, 1e-4, 1e-3, 1e-2, 0.1):
            with contextlib.suppress(lifetimes.utils.ConvergenceError), contextlib.redirect_stdout(io.StringIO()):
                self.model = lifetimes.BetaGeoFitter(penalty).fit(*self._summary(task))
                return self
        raise RuntimeError("BG/NBD did not converge")

    def forecast(self, task: Task) -> Forecast:
        days = self.model.predict(task.facts.horizon, *self._summary(task))
        return Forecast(np.nan_to_num(days).clip(0, task.facts.horizon).round())

    def _summary(self, task: Task) -> tuple[np.ndarray, ...]:
        activity, rows = task.activity, task.rows
        first = activity.first_active(rows)
        return activity.count(rows, -task.facts.days, 0) - 1, activity.last_active(rows) - first, rows.day - first


@dataclass
class MlForecast(Method, Forecaster):
    """LightGBM on lags of each user's daily series. It forecasts each day, and the sum is rounded.

    With `direct` there is a model for each day ahead; without it, one model is fed its own forecasts.
    """

    name: str
    direct: bool

    def fit(self, task: Task, seed: int) -> Forecaster:
        days = np.arange(task.facts.first_day, task.facts.last_day + 1)
        rows = Rows(task.scored.repeat(len(days)), np.tile(days, len(task.scored)))
        rows = rows.take(task.activity.count(rows, -len(days), 0) > 0)
        series = pd.DataFrame({"unique_id": rows.user, "ds": rows.day, "y": task.activity.count(rows, 0, 0) * 1.0})
        means = [RollingMean(7, 1), RollingMean(28, 1), ExponentiallyWeightedMean(0.3), ExpandingMean()]
        trees = lightgbm.LGBMRegressor(n_jobs=thread_count(), random_state=seed, verbose=-1)
        model = mlforecast.MLForecast({"days": trees}, freq=1, lags=range(1, 8), lag_transforms={1: means})
        self.model = model.fit(series, dropna=False, max_horizon=task.facts.horizon if self.direct else None)
        return self

    def forecast(self, task: Task) -> Forecast:
        totals = self.model.predict(task.facts.horizon).groupby("unique_id")["days"].sum()
        return Forecast(totals.loc[task.scored].to_numpy().clip(0, task.facts.horizon).round())


def main(logs: list[str]) -> None:
    warnings.simplefilter("ignore")
    trees = METHODS.one("wsdm", {"cnn": False})[1]
    for source in logs or [habitcast.simulate(3000, 60, settings={"launches_per_day": 2})]:
        log = habitcast.read(source)
        peers = [trees, BgNbd(), MlForecast("mlforecast, recursive", False), MlForecast("mlforecast, direct", True)]
        methods = evaluate(log, methods=["habit", *peers], folds=1).to_dict()["methods"]
        rows = [
            {"method": name, **{key: figures[key] for key in ("score", "train_seconds")}}
            | {"x habit": figures["train_seconds"] / methods["habit"]["train_seconds"]}
            for name, figures in methods.items()
        ]
        show(f"One fold of {log.name}, {thread_count()} threads; wsdm is its four trees, without the CNNs", rows)


if __name__ == "__main__":
    main(sys.argv[1:])
