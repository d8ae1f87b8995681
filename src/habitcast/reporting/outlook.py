"""The retention forecast, with its backtest."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from habitcast.core.display.progress import track
from habitcast.core.errors import InputError
from habitcast.log.calendar import LEAD_DAYS
from habitcast.reporting.wording import counted
from habitcast.retention.data.partitions import PartitionedTask
from habitcast.retention.data.segments import RECENT, SEGMENTS
from habitcast.retention.data.task import Task
from habitcast.retention.evaluation.backtest import backtest
from habitcast.retention.evaluation.results import Evaluation
from habitcast.retention.methods import METHODS
from habitcast.retention.model import Model
from habitcast.retention.prediction import forecast_table

_LISTED_USERS = 10


@dataclass(frozen=True, eq=False)
class Outlook:
    """What `retention evaluate` and `retention predict` give for the same log and options."""

    evaluation: Evaluation
    #: Every user's forecast, without the reasons.
    forecasts: pl.DataFrame
    #: The head of the win-back list.
    at_risk: pl.DataFrame

    @classmethod
    def of(cls, tasks: PartitionedTask, task: Task, seed: int) -> Self:
        """Backtest the default method, then train it. `task` is `tasks` in one partition."""
        if len(task.scored) == 1:
            raise InputError("The log has one user, and a backtest of who comes back needs many to compare.")
        days, horizon = task.facts.days, task.facts.horizon
        if days < (needed := 2 * horizon + LEAD_DAYS):
            raise InputError(
                f"The log is too short: it has {counted(days, 'complete day')}, and to learn a forecast of "
                f"{counted(horizon, 'day')} and then test it takes {needed}. "
                "Give a longer log, or a shorter --horizon."
            )
        evaluation = backtest(task, METHODS.resolve([METHODS.default, *METHODS.rules]), seed=seed)
        model = Model.fit(METHODS.one(METHODS.default)[1], tasks, seed)
        forecasts = pl.concat([model.score(batch) for batch in track(list(task.batches()), "Forecasting")])
        riskiest = (
            forecasts.with_row_index().filter(RECENT).sort("churn_probability", descending=True, maintain_order=True)
        )
        listed = task.scoring(riskiest["index"].head(_LISTED_USERS).to_numpy().astype(np.int64))
        return cls(evaluation, forecasts, forecast_table(model, listed) if riskiest.height else forecasts.clear())

    @property
    def segments(self) -> pl.DataFrame:
        """For each `segment`: its `users`, their mean `expected_days`, and how many are `expected_away` throughout."""
        return (
            self.forecasts.group_by("segment")
            .agg(
                pl.len().alias("users"), pl.col("expected_days").mean(), expected_away=pl.col("churn_probability").sum()
            )
            .sort(pl.col("segment").cast(pl.Enum(SEGMENTS)))
        )
