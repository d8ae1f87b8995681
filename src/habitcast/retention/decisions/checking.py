"""`check`: earlier forecasts against what then happened, and whether to train again."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np
import polars as pl

from habitcast.core.display.progress import notice
from habitcast.core.errors import InputError
from habitcast.log.events import EventLog
from habitcast.log.options import ReadOptions, Source
from habitcast.log.reader import read_partitioned
from habitcast.log.side import read_days, read_table
from habitcast.retention.data.activity import Rows
from habitcast.retention.data.preparing import prepare
from habitcast.retention.evaluation.backtest import outcomes
from habitcast.retention.evaluation.results import Evaluation, Run
from habitcast.retention.methods.answers import CORE

NAME = "forecasts"
#: The calibration error, and the error in total active days, that call for training again, beyond what chance gives.
_MISCALIBRATED, _OFF_TOTAL = 0.05, 0.1


@dataclass(frozen=True)
class Check:
    """How earlier forecasts fared. In `evaluation`, they are the one method, called "forecasts"."""

    evaluation: Evaluation
    #: Forecasts that could not be scored, as their days have not all been observed.
    pending: int
    #: A sentence for each sign that the model has gone stale.
    faults: list[str]

    @property
    def retrain(self) -> bool:
        """Whether to train again."""
        return bool(self.faults)

    def to_dict(self) -> dict[str, Any]:
        """As plain values."""
        return {"retrain": self.retrain, "faults": self.faults, "pending": self.pending} | self.evaluation.to_dict()


def check(forecasts: Source | Sequence[Source], log: Source, **options: Unpack[ReadOptions]) -> Check:
    """Score one or more results of `predict` against a log that now covers their days."""
    split = read_partitioned(log, **options)
    events = split.head
    sources: Sequence[Any] = forecasts if isinstance(forecasts, list | tuple) else [forecasts]
    table = pl.concat(_read_forecasts(source, split.against(source)) for source in sources)
    table = table.unique(["user", "day"], keep="last", maintain_order=True)
    if table["horizon"].n_unique() != 1:
        raise InputError("The forecasts are empty or have different horizons. Check one horizon at a time.")
    task = prepare(split, horizon=int(table["horizon"][0]))
    if not table["user"].is_in(task.ids.implode()).any():
        raise InputError(
            f"No user of the forecasts, such as {table['user'][0]!r}, is in {events.name}. "
            "Give the log they were made from, with its newer days, and the same --user."
        )

    # A user who is not in the log was never active in it, which is an outcome like any other.
    ids = pl.concat([task.ids, table["user"]]).unique(maintain_order=True)
    task = replace(task, ids=ids, as_of=np.full(len(ids), task.facts.last_day))
    rows = Rows(*table.select(pl.col("user").cast(pl.Enum(ids)).to_physical(), "day").cast(pl.Int64).to_numpy().T)
    ready = task.labelled(rows)
    first, last = task.facts.first_day, task.facts.last_day
    if not ready.any() or rows.day.min() - first + 1 < task.facts.horizon:
        start, end = rows.day.min() - task.facts.horizon + 1, rows.day.min() + task.facts.horizon
        raise InputError(
            f"To check these forecasts against the rules, the log must cover {events.day_label(start)} to "
            f"{events.day_label(end)} with no outage after the as-of day, and {events.name} is complete from "
            f"{events.day_label(first)} to {events.day_label(last)}. Check again with a log that does."
        )
    if pending := int((~ready).sum()):
        notice(f"Left out {pending:,} forecasts whose days have not all been observed.")
    run = Run(table.filter(ready).select(CORE))
    evaluation = Evaluation(task.facts.horizon, outcomes(task, rows.take(ready)), {NAME: run})
    return Check(evaluation, pending, _faults(evaluation))


def _read_forecasts(source: Source, log: EventLog) -> pl.DataFrame:
    table, name = read_table(source), source if isinstance(source, str | os.PathLike) else "The table of forecasts"
    if missing := [column for column in ("user", "as_of", *CORE, "horizon") if column not in table.columns]:
        raise InputError(f"{name} has no column {missing[0]!r}. Give a file that `retention predict --out` wrote.")
    numbers = table.select(pl.col(*CORE, "horizon").cast(pl.Float64, strict=False))
    for column in numbers.iter_columns():
        if (bad := table[column.name].filter(~column.is_finite().fill_null(False))).len():
            raise InputError(f"{name} has {bad[0]!r} in column {column.name!r}. Give the file as `predict` wrote it.")
    days = read_days(table.select("user", "as_of"), log)
    assert isinstance(days, pl.DataFrame)
    return numbers.hstack(days)


def _faults(evaluation: Evaluation) -> list[str]:
    rows = evaluation.forecasts(NAME)
    faults = [
        finding for finding, high in zip(evaluation.findings, evaluation.comparisons["high"], strict=True) if high < 0
    ]
    error = evaluation.scores["calibration_error"].item()
    # Ten bins of perfectly honest probabilities still show an error of up to about this much.
    if error > _MISCALIBRATED + 1.2 / math.sqrt(rows.height):
        faults.append(f"Churn probabilities were off by {error:.3f} on average.")
    excess = (rows["expected_days"] - rows["actual"]).to_numpy()
    actual = rows["actual"].to_numpy().sum()
    if abs(excess.sum()) > _OFF_TOTAL * actual + 2 * np.sqrt(np.square(excess).sum()):
        faults.append(
            f"The forecasts expected {actual + excess.sum():,.0f} active days in all, and there were {actual:,}."
        )
    return faults
