"""The outlook, beside the days that led up to it."""

from dataclasses import dataclass
from typing import Self

import polars as pl

from habitcast.reporting.parts.audience import WEEK
from habitcast.retention.data.partitions import PartitionedTask
from habitcast.retention.decisions.outlook.flows import MONTH
from habitcast.retention.decisions.outlook.forecast import DAYS, Outlook


@dataclass(frozen=True, eq=False)
class Coming:
    """What `retention outlook` gives, for four weeks, or for one if the log is shorter than that."""

    #: As in `Outlook`.
    table: pl.DataFrame
    history: pl.DataFrame
    backtest: pl.DataFrame
    record: str

    @classmethod
    def of(cls, tasks: PartitionedTask) -> Self:
        """Forecast from the as-of day."""
        outlook = Outlook.of(tasks, DAYS if tasks.facts.days >= DAYS else WEEK)
        return cls(outlook.table, outlook.history, outlook.backtest, outlook.record)

    @property
    def summary(self) -> pl.DataFrame:
        """For each `measure` that the log is long enough for: its value `now`, and `ahead`.

        `dau` and `newcomers` are a day's mean, in the last week and over the forecast. `wau` and `mau` are those of
        the as-of day and of the forecast's last.
        """
        # Everyone is a newcomer on the log's first day.
        week = self.history.tail(min(WEEK, max(self.history.height - 1, 1)))
        counts = {"wau": WEEK, "mau": MONTH}
        rows = [("dau", self.history["dau"].tail(WEEK).mean(), self.table["dau"].mean())]
        rows += [(name, week[name][-1], self.table[name][-1]) for name in counts if self.history.height >= counts[name]]
        rows += [("newcomers", week["newcomers"].mean(), self.table["newcomers"].mean())]
        return pl.DataFrame(rows, {"measure": pl.String, "now": pl.Float64, "ahead": pl.Float64}, orient="row")
