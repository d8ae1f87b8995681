"""How newcomers stay."""

from dataclasses import dataclass
from typing import Self

import polars as pl

from habitcast.reporting.parts.audience import WEEK
from habitcast.retention.data.task import Task
from habitcast.retention.insights.cohorts import DAYS, LENGTHS, Period, cohort_table, first_days, latest, returning
from habitcast.retention.insights.signs import sign_table

#: With fewer newcomers than this in a week, a long log's cohorts are monthly.
_FEW_NEWCOMERS = 50


@dataclass(frozen=True, eq=False)
class Newcomers:
    """What `retention.cohorts` and `retention.early_signs` give, in periods that suit the log."""

    #: For day 1, 7 and 30, or those of them that the log allows: `day`; the latest `newcomers` whose day has come, seen
    #: from `first` to `last`; and the shares active `on_day` and `by_day`. A log of a week or less has day 3 too.
    latest: pl.DataFrame
    by: Period
    cohorts: pl.DataFrame
    #: `cohort`, `period`, `users` and the `share` of them active in that period, as in `Audience.cohorts`.
    returning: pl.DataFrame
    signs: pl.DataFrame

    @classmethod
    def of(cls, task: Task) -> Self:
        """Count what the task may see."""
        days, by = [1, 3] if task.facts.days <= WEEK else DAYS, _period(task)
        return cls(latest(task, days), by, cohort_table(task, by, days), returning(task, LENGTHS[by]), sign_table(task))


def _period(task: Task) -> Period:
    facts = task.facts
    if facts.days < 3 * WEEK:
        return "day"
    few = len(first_days(task).day) < _FEW_NEWCOMERS * facts.days / WEEK
    return "month" if facts.days >= 4 * LENGTHS["month"] and (few or facts.rhythm >= LENGTHS["month"]) else "week"
