"""Each user's retention forecast, the win-back list, and their backtest."""

from dataclasses import dataclass
from typing import Self

import polars as pl
import polars.selectors as cs

from habitcast.core.display.progress import track
from habitcast.core.errors import InputError
from habitcast.log.calendar import LEAD_DAYS
from habitcast.log.events import ids_as_given
from habitcast.reporting.parts import OffTopic
from habitcast.reporting.wording import counted
from habitcast.retention.data.partitions import PartitionedTask
from habitcast.retention.data.sampling import some_users
from habitcast.retention.data.segments import SEGMENTS
from habitcast.retention.data.task import Task
from habitcast.retention.evaluation.backtest import backtest
from habitcast.retention.evaluation.results import Evaluation
from habitcast.retention.lists import Selection, ranked
from habitcast.retention.methods import METHODS
from habitcast.retention.model import Model
from habitcast.retention.prediction import forecast_table

#: A log with more users than this is backtested on a sample of them. More would not move a figure on the page.
MOST_USERS = 100_000
_LISTED_USERS = 10
#: Below this, a backtest's figures are mostly chance.
_FEW_FORECASTS = 200


@dataclass(frozen=True, eq=False)
class Risk:
    """What `retention evaluate` and `retention predict` give for the same log, options and horizon."""

    evaluation: Evaluation
    #: How many users were backtested.
    tested_users: int
    #: Every user's forecast, without the reasons.
    forecasts: pl.DataFrame
    #: The head of the win-back list.
    at_risk: pl.DataFrame

    @classmethod
    def of(cls, tasks: PartitionedTask, task: Task, seed: int) -> Self:
        """Backtest the default method, then train it. `task` is `tasks` in one partition."""
        facts = task.facts
        if len(task.scored) == 1:
            raise OffTopic("The log has one user, and a backtest of who comes back needs many to compare.")
        if facts.horizon > facts.longest_horizon(tested=True):
            raise InputError(
                f"The log is too short: it has {counted(facts.days, 'complete day')}, and to learn a forecast of "
                f"{counted(facts.horizon, 'day')} and then test it takes {2 * facts.horizon + LEAD_DAYS}. "
                f"Give {facts.shorter_horizon(tested=True)}a longer log."
            )
        tested = some_users(task, MOST_USERS, seed)
        evaluation = backtest(tested, METHODS.resolve([METHODS.default, *METHODS.rules]), seed=seed)
        model = Model.fit(METHODS.one(METHODS.default)[1], tasks, seed)
        forecasts = pl.concat([model.score(batch) for batch in track(list(task.batches()), "Forecasting")])
        # Everyone has been scored, so only the head of the list need be again, for its reasons.
        wanted = Selection(top=_LISTED_USERS)
        head = ranked(forecasts.with_row_index().filter(wanted.admits(forecasts)), wanted.rank_by, wanted.top)
        listed = forecast_table(model, task.scoring(head["index"].to_numpy())) if head.height else forecasts.clear()
        return cls(evaluation, len(tested.scored), *(ids_as_given(rows, tasks.reading) for rows in (forecasts, listed)))

    @property
    def rough(self) -> bool:
        """Whether the backtest has too few forecasts to go by."""
        return self.evaluation.cases.height < _FEW_FORECASTS

    @property
    def segments(self) -> pl.DataFrame:
        """For each `segment`: its `users`, their mean `expected_days`, and how many are `expected_away` throughout.

        `days_at_risk`, and `amount_at_risk` if the log has amounts, are the segment's sums.
        """
        return (
            self.forecasts.group_by("segment")
            .agg(
                pl.len().alias("users"),
                pl.col("expected_days").mean(),
                pl.col("churn_probability").sum().alias("expected_away"),
                cs.ends_with("_at_risk").sum(),
            )
            .sort(pl.col("segment").cast(pl.Enum(SEGMENTS)))
        )

    @property
    def targeting(self) -> pl.DataFrame:
        """The backtest's lists that caught anyone, each with the largest `rule_share` of lost days of any `rule`."""
        table = self.evaluation.targeting
        if table.is_empty():
            return table
        table = table.drop_nulls("share_of_lost_days")
        rules = table.remove(method=METHODS.default).sort("share_of_lost_days", descending=True, maintain_order=True)
        best = rules.select("riskiest_percent", rule="method", rule_share="share_of_lost_days")
        own = table.filter(method=METHODS.default)
        return own.join(best.unique("riskiest_percent", keep="first"), "riskiest_percent", maintain_order="left")
