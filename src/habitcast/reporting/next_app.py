"""The next-app backtest, and one user's day out of it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from habitcast.apps.evaluation.backtest import evaluate
from habitcast.apps.evaluation.results import Evaluation
from habitcast.apps.methods import METHODS
from habitcast.core import kinds
from habitcast.core.errors import InputError
from habitcast.log.events import EventLog
from habitcast.retention.data.preparing import AsOf

#: The shipped weights need no PyTorch, so a log gives the same report on every install.
METHOD = "built-in"
#: A log with more launches than this is backtested on a sample of its users.
MOST_LAUNCHES = 250_000
_FEWEST_TARGETS = 20
_SHOWN_LAUNCHES, _GUESSES = 12, 3


@dataclass(frozen=True, eq=False)
class NextApp:
    """What `apps evaluate` gives for the built-in weights and the rules."""

    evaluation: Evaluation
    #: How many users were backtested, and how many have launches.
    users: int
    of_users: int
    #: A run of one user's launches: `user`, `time`, `app`, its `rank`, and the top `guesses` with their `chances`.
    day: pl.DataFrame

    @classmethod
    def of(cls, log: EventLog, as_of: AsOf, seed: int) -> Self:
        """Test on the last fifth of each user's launches up to the as-of day."""
        launches = log.events.select("event", "app").filter(
            pl.col("event").cast(pl.String) == kinds.LAUNCH, pl.col("app").is_not_null()
        )
        if (apps := launches["app"].n_unique()) < 2:
            raise InputError(
                "Every launch is of the same app, so there is nothing to choose between."
                if apps
                else "No launch names an app. If the log has a column of apps, name it with --app."
            )
        evaluation = evaluate(log, methods=[METHOD, *METHODS.rules], as_of=as_of, sample=MOST_LAUNCHES, seed=seed)
        if evaluation.targets.height < _FEWEST_TARGETS:
            raise InputError(
                f"The log is too short: a backtest needs {_FEWEST_TARGETS} launches to test on, "
                f"and the last fifth of each user's comes to {evaluation.targets.height}."
            )
        return cls(evaluation, evaluation.users, evaluation.of_users, _typical_day(evaluation))

    @property
    def best_rule(self) -> str:
        """The rule whose top 3 held the app most often."""
        rules = self.evaluation.scores.filter(pl.col("method") != METHOD)
        return str(rules.sort("top3", descending=True, maintain_order=True)["method"][0])


def _typical_day(evaluation: Evaluation) -> pl.DataFrame:
    """Of the busy days, the one whose accuracy is nearest the whole backtest's, so that it flatters nothing."""
    outcome = evaluation.outcomes[METHOD][0]
    launches = evaluation.ranks.select("user", "time", "app", rank=METHOD).with_row_index()
    day, hits = ["user", pl.col("time").dt.date()], {f"top{top}": outcome.hits(top) for top in (1, _GUESSES)}
    days = (
        launches.with_columns(**{name: hit - hit.mean() for name, hit in hits.items()})
        .filter(pl.int_range(pl.len()).over(day) < _SHOWN_LAUNCHES)
        .group_by(day, maintain_order=True)
        .agg("index", size=pl.len(), apps=pl.col("app").n_unique(), gap=pl.sum_horizontal(pl.col(*hits).mean().abs()))
        .sort(
            -pl.col("size").cast(pl.Int64), pl.col("gap").round(6), -pl.col("apps").cast(pl.Int64), maintain_order=True
        )
    )
    index = days["index"][0].to_numpy().astype(np.int64)
    return (
        launches.filter(pl.col("index").is_in(index)).drop("index").hstack(evaluation.guesses(METHOD, index, _GUESSES))
    )
