"""`retention predict`: a forecast for every user, or the list of those worth winning back."""

from collections.abc import Sequence
from typing import Unpack

import numpy as np
import polars as pl

from habitcast.core.display.progress import track
from habitcast.core.errors import InputError
from habitcast.core.settings import Settings
from habitcast.core.storage.atomic import PathLike
from habitcast.log.calendar import HORIZON
from habitcast.log.options import ReadOptions, Source
from habitcast.log.output import check_table_output, write_table
from habitcast.log.partitions.storage import Partitions
from habitcast.log.reader import read_partitioned
from habitcast.retention.data.partitions import Partition, PartitionedTask
from habitcast.retention.data.preparing import AsOf, Profile, prepare_partitioned
from habitcast.retention.data.segments import RECENT, SEGMENTS
from habitcast.retention.data.task import Task
from habitcast.retention.methods import METHODS
from habitcast.retention.methods.answers import reasons
from habitcast.retention.methods.protocol import Method
from habitcast.retention.model import Model


def predict(
    log: Source,
    *,
    model: Model | PathLike | None = None,
    method: str | Method | None = None,
    profile: Profile = None,
    as_of: AsOf = None,
    horizon: int | None = None,
    settings: Settings | None = None,
    seed: int = 0,
    active_within: int | None = None,
    segment: str | Sequence[str] = (),
    top: int | None = None,
    out: PathLike | None = None,
    submission: bool = False,
    **options: Unpack[ReadOptions],
) -> pl.DataFrame:
    """Forecast each user's active days after the as-of day. Without `model`, train `method` on the log first.

    Any of `active_within`, `segment` and `top` makes it a win-back list, riskiest first. With `submission`, `out`
    gets only the user and the forecast, with no header.
    """
    wanted = _wanted(active_within, [segment] if isinstance(segment, str) else list(segment), top)
    if submission and (out is None or wanted is not None):
        raise InputError(
            "A submission is a file with every user. Give --out, and no --top, --segment or --active-within."
        )
    if out is not None:
        check_table_output(out, log, profile, as_of, model)

    if model is None:
        _, chosen = METHODS.one(method or METHODS.default, settings)
        tasks = prepare_partitioned(
            read_partitioned(log, **options), as_of, profile, HORIZON if horizon is None else horizon
        )
        model = Model.fit(chosen, tasks, seed)
    else:
        model = _trained(model, method, horizon, settings)
        tasks = task_for(model, log, as_of, profile, options)

    table = pl.concat(forecasts(model, tasks, wanted, top).collect("Joining"))
    if tasks.listed is not None:
        table = table[tasks.order(table["user"])]
    if wanted is not None:
        table = _riskiest(table, top)
    if out is not None and submission:
        write_table(table.select("user", "forecast"), out, header=False, decimals=2)
    elif out is not None:
        write_table(table, out)
    return table


def task_for(model: Model, log: Source, as_of: AsOf, profile: Profile, options: ReadOptions) -> PartitionedTask:
    """The task of a log, read and checked as a trained model needs it."""
    events = read_partitioned(log, like=model.reading, **options)
    return model.admit(prepare_partitioned(events, as_of, profile, model.facts.horizon))


def forecasts(
    model: Model, tasks: PartitionedTask, wanted: pl.Expr | None = None, top: int | None = None
) -> Partitions[pl.DataFrame]:
    """`forecast_table` and the kept columns, for each partition that has users to score."""

    def forecast(partition: Partition) -> tuple[pl.DataFrame | None, None]:
        table = forecast_table(model, partition.task, wanted, top) if len(partition.task.scored) else None
        if table is not None and partition.kept is not None:
            table = table.join(partition.kept, on="user", how="left", maintain_order="left", suffix="_kept")
        return table, None

    return tasks.partitions.keep(forecast, "Forecasting")[0]


def forecast_table(model: Model, task: Task, wanted: pl.Expr | None = None, top: int | None = None) -> pl.DataFrame:
    """The forecasts and reasons of all scored users, or of the `top` riskiest of those `wanted`."""
    table = pl.concat([model.score(batch) for batch in track(list(task.batches()), "Forecasting")])
    if wanted is not None:
        table = _riskiest(table.with_row_index().filter(wanted), top)
        task = task.scoring(table.drop_in_place("index").to_numpy().astype(np.int64))
    said = [reasons(model.forecaster, batch) for batch in track(list(task.batches()), "Finding reasons")]
    unknown = pl.when(pl.col("segment") == "unknown").then(pl.lit("no activity in the log"))
    column = pl.concat([pl.Series("reasons", [], pl.String), *said])
    return table.insert_column(table.get_column_index("horizon"), unknown.otherwise(column).alias("reasons"))


def _riskiest(table: pl.DataFrame, top: int | None) -> pl.DataFrame:
    return table.sort("churn_probability", descending=True, maintain_order=True).slice(0, top)


def _trained(model: Model | PathLike, method: object, horizon: int | None, settings: Settings | None) -> Model:
    if method is not None or settings:
        raise InputError("A trained model has its method and settings already. Give --model, or --method and --set.")
    model = Model.load(model)
    if horizon not in (None, model.facts.horizon):
        raise InputError(
            f"The model forecasts {model.facts.horizon} days, not {horizon}. Leave out --horizon, or train with it."
        )
    return model


def _wanted(active_within: int | None, segments: list[str], top: int | None) -> pl.Expr | None:
    """Who belongs on the win-back list; `None` if none was asked for."""
    for name, value in (("--active-within", active_within), ("--top", top)):
        if value is not None and value < 1:
            raise InputError(f"{name} is {value}. Give 1 or more.")
    if unknown := [name for name in segments if name not in SEGMENTS]:
        raise InputError(f"Unknown segment {unknown[0]!r}. Choose from {', '.join(SEGMENTS)}.")
    conditions = [pl.col("segment").is_in(segments)] if segments else []
    if active_within is not None:
        conditions.append(pl.col("days_since_active") < active_within)
    if not conditions:
        # The riskiest of all are those who left long ago, and nobody wants that list.
        return None if top is None else RECENT
    return pl.all_horizontal(*conditions, ~pl.col("uninstalled"))
