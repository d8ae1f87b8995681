"""The next-app backtest, and one user's day out of it."""

from dataclasses import dataclass
from typing import Self, cast

import numpy as np
import polars as pl

from habitcast.apps.evaluation.backtest import evaluate
from habitcast.apps.evaluation.results import Evaluation
from habitcast.apps.methods import METHODS
from habitcast.core import kinds
from habitcast.core.errors import InputError
from habitcast.log.options import Source
from habitcast.log.partitions.logs import PartitionedLog
from habitcast.reporting.parts import OffTopic
from habitcast.retention.data.preparing import AsOf

#: The shipped weights need no PyTorch, so a log gives the same report on every install.
METHOD = "personal"
#: A log with more launches than this is backtested on a sample of its users.
MOST_LAUNCHES = 250_000
_FEWEST_TARGETS = 20
_SHOWN_LAUNCHES, _GUESSES = 12, 3


@dataclass(frozen=True, eq=False)
class NextApp:
    """What `apps evaluate` gives for the shipped weights, learning from each user, and for the rules."""

    evaluation: Evaluation
    #: How many users were backtested, and how many have launches.
    users: int
    of_users: int
    #: A run of one user's launches: `user`, `time`, `app`, its `rank`, and the top `guesses` with their `chances`.
    day: pl.DataFrame

    @classmethod
    def of(cls, log: PartitionedLog, as_of: AsOf, seed: int) -> Self:
        """Test on the last fifth of each user's launches up to the as-of day."""
        launched = pl.col("app").filter(pl.col("event").cast(pl.String) == kinds.LAUNCH).drop_nulls()
        names = log.partitions.map(lambda part: part.events.select(launched.unique())) if log.has_apps else None
        if (apps := pl.concat(names.collect("Counting apps")).n_unique() if names else 0) < 2:
            raise OffTopic(
                "Every launch is of the same app, so there is nothing to choose between."
                if apps
                else "No launch names an app. If the log has a column of apps, name it with --app."
            )
        if not log.head.ordered:
            raise OffTopic("The log's rows are totals by app, which have no order.")
        evaluation = evaluate(
            cast(Source, log), methods=[METHOD, *METHODS.rules], as_of=as_of, sample=MOST_LAUNCHES, seed=seed
        )
        if evaluation.targets.height < _FEWEST_TARGETS:
            raise InputError(
                f"The log is too short: a backtest needs {_FEWEST_TARGETS} launches to test on, "
                f"and the last fifth of each user's comes to {evaluation.targets.height}."
            )
        return cls(evaluation, evaluation.users, evaluation.of_users, _typical_day(evaluation))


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
