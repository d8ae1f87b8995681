"""`retention check`: earlier forecasts against what then happened, whether to train again, and a campaign's lift."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np
import polars as pl

from habitcast.core.display.progress import notice
from habitcast.core.display.summaries import Summarised
from habitcast.core.errors import InputError
from habitcast.log.events import EventLog, ids_as_given
from habitcast.log.options import ReadOptions, Source, TableSource
from habitcast.log.partitions.logs import PartitionedLog
from habitcast.log.partitions.lottery import drawn
from habitcast.log.reader import read_partitioned
from habitcast.log.side import read_days, read_table
from habitcast.retention.data.activity import Array, Rows
from habitcast.retention.data.partitions import PartitionedTask
from habitcast.retention.data.preparing import QuietDays, prepare_partitioned
from habitcast.retention.data.task import Facts, Task
from habitcast.retention.decisions.ledger import HOLDOUT, check_ids, groups
from habitcast.retention.decisions.lift import Lift
from habitcast.retention.evaluation.backtest import outcomes
from habitcast.retention.evaluation.results import Evaluation, Run
from habitcast.retention.methods.answers import CORE

NAME = "forecasts"
#: The calibration error, and the error in total active days, that call for training again, beyond what chance gives.
_MISCALIBRATED, _OFF_TOTAL = 0.05, 0.1
#: Fewer forecasts than this can show a gross fault, but not that there is none.
_FEWEST_ROWS = 50
#: A day that weighs less than this is a gap in the logging, however long it lasts.
_NEARLY_EMPTY = 0.2
#: Of the users who were not forecast, about so many user-days are kept, for the rules to learn from.
_OTHER_DAYS = 2_000_000


@dataclass(frozen=True, repr=False)
class Check(Summarised):
    """How earlier forecasts fared and, if they were a campaign's ledger, what the campaign did.

    >>> from habitcast.retention import predict
    >>> log = {"user": ["daily"] * 28, "time": list(range(1, 29))}
    >>> check(predict(log, method="last-week", as_of=21), log)
    There are too few forecasts to say whether to retrain.
    """

    #: The forecasts are its one method, called "forecasts". Of a ledger it has the holdout alone, since contact is
    #: meant to prove a forecast wrong; and it is None if the holdout has nothing to judge by.
    evaluation: Evaluation | None
    #: Forecasts that could not be scored, as their days have not all been observed.
    pending: int
    #: A sentence for each sign that the model has gone stale.
    faults: list[str]
    #: None unless a ledger was checked.
    lift: Lift | None = None

    @property
    def retrain(self) -> bool:
        """Whether to train again."""
        return bool(self.faults)

    @property
    def verdict(self) -> str:
        """Whether to train again, in words."""
        if self.evaluation is None:
            held_out = self.lift is not None and self.lift.rows[HOLDOUT]
            why = "the log lacks ordinary days to test them on" if held_out else "nobody was held out"
            return f"The forecasts cannot be judged, as {why}."
        rows = self.evaluation.cases.height
        whose = "" if self.lift is None else f" for the {rows:,} held out"
        if self.retrain:
            return " ".join([f"Retrain: the forecasts{whose} were off." if whose else "Retrain.", *self.faults])
        if rows < _FEWEST_ROWS:
            return f"There are too few forecasts{' of users held out' if whose else ''} to say whether to retrain."
        return f"No need to retrain: the forecasts held up{whose}."

    def to_dict(self) -> dict[str, Any]:
        """As plain values."""
        return (
            {"retrain": self.retrain, "faults": self.faults, "pending": self.pending}
            | ({} if self.lift is None else {"lift": self.lift.to_dict()})
            | ({} if self.evaluation is None else self.evaluation.to_dict())
        )

    def _summary(self) -> tuple[str, pl.DataFrame | None]:
        if self.lift is None:
            return self.verdict, None
        return "\n".join([*self.lift.findings, self.verdict]), self.lift.table


def check(
    forecasts: TableSource | Sequence[TableSource],
    log: Source,
    *,
    quiet_days: QuietDays = None,
    **options: Unpack[ReadOptions],
) -> Check:
    """Score earlier forecasts against what then happened. Of a campaign's ledger, measure the lift too.

    Args:
        forecasts: A ledger, or a result of `predict`, as a file or a table; or a list of either.
        log: The log that they were made from, with the days that have passed since.
        quiet_days: Days on which an absence means nothing, each a day or a range such as `"2025-12-24..2025-12-26"`.
        **options: How to read the log; see `ReadOptions`.

    Returns:
        Whether to train again, the tables of an evaluation, and any lift.

    >>> from habitcast.retention import predict
    >>> log = {"user": ["daily"] * 28, "time": list(range(1, 29))}
    >>> check(predict(log, method="last-week", as_of=21), log).evaluation.scores["score"].item()
    100.0
    """
    events = read_partitioned(log, **options)
    sources: Sequence[Any] = forecasts if isinstance(forecasts, list | tuple) else [forecasts]
    table = _read_all(sources, events)
    tasks, head = prepare_partitioned(events, None, None, int(table["horizon"][0]), quiet_days), events.head
    del events  # From here on only user-days are needed, and then only one copy of them.
    task = _covering(tasks, table, head)
    del tasks
    facts, is_ledger = task.facts, "group" in table.columns
    rows = Rows(*table.select(pl.col("user").cast(pl.Enum(task.ids)).to_physical(), "day").cast(pl.Int64).to_numpy().T)
    passed = (rows.day + facts.horizon <= facts.last_day) & (rows.day + 1 >= facts.first_day)
    # The rules that the forecasts are set against need the days before.
    judged = _lasting(task).labelled(rows) & (rows.day - facts.first_day + 1 >= facts.horizon)
    # A quiet week is as quiet for one group as for the other, so it counts towards a lift.
    counted = passed if is_ledger else judged
    if not counted.any():
        raise InputError(_why_none(rows.day, facts, head))
    if pending := int((~counted).sum()):
        quiet = ", or were unusually quiet" * (not is_ledger and bool((passed & ~counted).any()))
        notice(f"Left out {pending:,} forecasts whose days have not all been observed{quiet}.")
    lift = None
    if is_ledger:
        lift = Lift.of(table.filter(passed).with_columns(actual=task.labels(rows.take(passed))))
        judged &= (table["group"] == HOLDOUT).to_numpy()
    if not judged.any():
        return Check(None, pending, [], lift)
    cases = ids_as_given(outcomes(task, rows.take(judged)), head.reading)
    evaluation = Evaluation(facts.horizon, cases, {NAME: Run(table.filter(judged).select(CORE))})
    return Check(evaluation, pending, _faults(evaluation), lift)


def _why_none(days: Array, facts: Facts, log: EventLog) -> str:
    """Why no forecast that was made on these `days` can be checked."""
    first, due = facts.day_name(facts.first_day), days + facts.horizon <= facts.last_day
    if not due.any():
        return (
            f"It is too early to check: the first forecasts run to {facts.day_name(days.min() + facts.horizon)}, "
            f"and {log.name} is complete to {facts.day_name(facts.last_day)}. Check again when it has that day."
        )
    latest = days[due].max()
    if (start := latest - facts.horizon + 1) < facts.first_day:
        return f"To check these forecasts, give a log that starts by {facts.day_name(start)}, and not on {first}."
    return (
        f"The days after {facts.day_name(latest)} were unusually quiet in {log.name}, so they are no test of these "
        "forecasts. Check those of another day."
    )


def _covering(tasks: PartitionedTask, table: pl.DataFrame, log: EventLog) -> Task:
    """One task with the table's users. One who is not in the log was never active, which is an outcome like any."""
    users, share = table["user"].unique(maintain_order=True), _OTHER_DAYS / tasks.user_days

    def needed(task: Task) -> Task:
        mask = task.ids.is_in(users.implode()).to_numpy() | drawn(task.ids, share, seed=0)
        return replace(task, activity=task.activity.each(lambda days: days.filter(mask[days["user"].to_numpy()])))

    task = (tasks.each(needed) if share < 1 else tasks).whole()
    absent = users.filter(~users.is_in(task.ids.implode()))
    check_ids(absent, task.ids, "The table to check")
    if len(absent) == len(users):
        raise InputError(
            f"No user of the forecasts, such as {table['user'][0]!r}, is in {log.name}. "
            "Give the log they were made from, with its newer days, and the same --user."
        )
    if len(absent):
        notice(f"{len(absent):,} of the users, such as {absent[0]!r}, are not in {log.name}, and count as away.")
    ids = pl.concat([task.ids, absent])
    return replace(task, ids=ids, as_of=np.full(len(ids), task.facts.last_day), seen_later=None)


def _lasting(task: Task) -> Task:
    """A dip that is still going on may be the very change that calls for training again, so its days count."""
    facts = task.facts
    since = math.inf if facts.dip_since is None else facts.dip_since
    quiet = tuple((day, weight) for day, weight in facts.quiet if day < since or weight < _NEARLY_EMPTY)
    return replace(task, facts=replace(facts, quiet=quiet))


def _read_all(sources: Sequence[TableSource], log: PartitionedLog) -> pl.DataFrame:
    """`user`, `day`, the forecast, `horizon` and, for ledgers, `group`."""
    tables = [_read(source, log.against(source)) for source in sources]
    if len({"group" in table.columns for table in tables}) != 1:
        raise InputError("Give either ledgers or files of forecasts to check, and not both at once.")
    table = pl.concat(tables).unique(["user", "day"], keep="last", maintain_order=True)
    if table["horizon"].n_unique() != 1:
        raise InputError("The forecasts are empty or have different horizons. Check one horizon at a time.")
    return table


def _read(source: TableSource, log: EventLog) -> pl.DataFrame:
    table, name = read_table(source), source if isinstance(source, str | os.PathLike) else "The table of forecasts"
    if missing := [column for column in ("user", "as_of", *CORE, "horizon") if column not in table.columns]:
        raise InputError(
            f"{name} has no column {missing[0]!r}. Give a file that `retention predict --out` wrote, or the --ledger "
            "of a campaign (not its list of contacts)."
        )
    numbers = table.select(pl.col(*CORE, "horizon").cast(pl.Float64, strict=False))
    for column in numbers.iter_columns():
        if (bad := table[column.name].filter(~column.is_finite().fill_null(False))).len():
            raise InputError(f"{name} has {bad[0]!r} in column {column.name!r}. Give the file as habitcast wrote it.")
    days = read_days(table.select("user", "as_of"), log)
    assert isinstance(days, pl.DataFrame)
    return numbers.hstack(days).hstack(groups(table, name))


def _faults(evaluation: Evaluation) -> list[str]:
    rows, faults = evaluation.forecasts(NAME), list(evaluation.losses)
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
