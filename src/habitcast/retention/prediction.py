"""`retention predict`: a forecast for every user, or the list of those worth winning back."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Unpack

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from habitcast.core.display.progress import track
from habitcast.core.errors import InputError
from habitcast.core.settings import Settings
from habitcast.core.storage.atomic import PathLike
from habitcast.log.calendar import HORIZON
from habitcast.log.events import ids_as_given
from habitcast.log.options import ReadOptions, Source
from habitcast.log.output import write_table
from habitcast.log.partitions.logs import PartitionedLog
from habitcast.log.partitions.storage import Partitions
from habitcast.log.reader import read_partitioned
from habitcast.log.side import read_profile
from habitcast.log.values.columns import listing, present
from habitcast.retention.data.partitions import Partition, PartitionedTask
from habitcast.retention.data.preparing import AsOf, Profile, QuietDays, prepare_partitioned
from habitcast.retention.data.segments import standing
from habitcast.retention.data.task import Task
from habitcast.retention.decisions.ledger import check_out
from habitcast.retention.lists import RankBy, Selection, ranked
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
    quiet_days: QuietDays = None,
    settings: Settings | None = None,
    seed: int = 0,
    top: int | None = None,
    rank_by: RankBy | None = None,
    active_within: int | None = None,
    segment: str | Sequence[str] = (),
    out: PathLike | None = None,
    submission: bool = False,
    **options: Unpack[ReadOptions],
) -> pl.DataFrame:
    """Forecast each user's active days. Any of `top`, `rank_by`, `active_within` and `segment` makes a win-back list.

    Args:
        log: The log: a file, folder, glob or database, a table, or the result of `habitcast.read`.
        model: A trained model or its folder. Without one, `method` is trained on the log first.
        method: A name or a `Method`. The default is `habit`.
        profile: A file or table of facts about users, with a `user` column.
        as_of: The last day to use, or a table with one for each user. The default is the last complete day.
        horizon: How many days a forecast is about, from 1 to 90. The default is the model's, or 7.
        quiet_days: Days on which an absence means nothing, each a day or a range such as `"2025-12-24..2025-12-26"`.
        settings: Values for the method's settings, by name.
        seed: Fixes every random choice.
        top: List only so many users; by default, of those who were recently active.
        rank_by: Order the list by the `"days"` at risk (the default), the `"amount"` at risk, or the `"churn"`
            probability alone.
        active_within: List only users who were active in so many days, the as-of day included.
        segment: List only users of this segment, or these.
        out: A .csv, .csv.gz or .parquet file to write the result to.
        submission: Write only the user and the forecast to `out`, with no header, as contests ask.
        **options: How to read the log; see `ReadOptions`. `keep` names columns of the log or of the profile to add.

    Returns:
        A row for each user, with the forecast, the chance of no active day, what is at risk, and the reasons.

    >>> log = {"user": ["daily"] * 28 + ["once"], "time": [*range(1, 29), 3]}
    >>> predict(log, method="last-week").select("user", "forecast", "segment").rows()
    [('daily', 7.0, 'active'), ('once', 0.0, 'lapsing')]
    """
    selection = Selection.asked(top, rank_by, active_within, segment)
    if submission and (out is None or selection is not None):
        raise InputError(
            "A submission is a file with every user. Give --out, and no --top, --rank-by, --segment or --active-within."
        )
    if out is not None:
        check_out(out, log, profile, as_of, model)
    tasks, trained = set_up(log, model, method, profile, as_of, horizon, quiet_days, settings, seed, options)
    if selection is None:
        table = _in_order(forecasts(trained(), tasks).collect("Joining"), tasks)
    else:
        selection.check(tasks.facts)
        table = with_kept(win_back(trained(), tasks, selection), tasks)
    table = ids_as_given(table, tasks.reading)
    if out is not None and submission:
        write_table(table.select("user", "forecast"), out, header=False, decimals=2)
    elif out is not None:
        write_table(table, out)
    return table


def set_up(
    log: Source,
    model: Model | PathLike | None,
    method: str | Method | None,
    profile: Profile,
    as_of: AsOf,
    horizon: int | None,
    quiet_days: QuietDays,
    settings: Settings | None,
    seed: int,
    options: ReadOptions,
) -> tuple[PartitionedTask, Callable[[], Model]]:
    """The task of a log, and a call that gives the model, training it if none was given."""
    if model is None:
        _, chosen = METHODS.one(method or METHODS.default, settings)
        tasks = task_for(None, log, as_of, profile, options, quiet_days, HORIZON if horizon is None else horizon)
        return tasks, lambda: Model.fit(chosen, tasks, seed)
    if method is not None or settings:
        raise InputError("A trained model has its method and settings already. Give --model, or --method and --set.")
    loaded = Model.load(model)
    loaded.require_horizon(horizon)
    return task_for(loaded, log, as_of, profile, options, quiet_days), lambda: loaded


def task_for(
    model: Model | None,
    log: Source,
    as_of: AsOf,
    profile: Profile,
    options: ReadOptions,
    quiet_days: QuietDays = None,
    horizon: int = HORIZON,
) -> PartitionedTask:
    """The task of a log, read and checked as any `model` needs it. `keep` may name columns of the profile too."""
    keep = [] if profile is None else options.get("keep") or []
    wanted = [keep] if isinstance(keep, str) else list(keep)
    options = {**options, "keep": None} if wanted else options
    events = read_partitioned(log, like=None if model is None else model.reading, wanted=wanted, **options)
    if model is None:
        tasks = prepare_partitioned(events, as_of, profile, horizon, quiet_days)
    else:
        tasks = model.prepare(events, as_of, profile, quiet_days)
    return _keeping(tasks, events, profile, wanted) if wanted and profile is not None else tasks


def forecasts(model: Model, tasks: PartitionedTask) -> Partitions[pl.DataFrame]:
    """`forecast_table` and the kept columns, for each partition that has users to score."""

    def forecast(partition: Partition) -> tuple[pl.DataFrame | None, None]:
        if not len(partition.task.scored):
            return None, None
        return _joined(forecast_table(model, partition.task), partition.kept), None

    if not getattr(model.forecaster, "thread_safe", False):
        return tasks.partitions.keep(forecast, "Forecasting")[0]
    # The limit is the process's, so two threads that each set and lifted it could leave it on.
    with threadpool_limits(1, "blas"):
        return tasks.partitions.threaded().keep(forecast, "Forecasting")[0]


def win_back(model: Model, tasks: PartitionedTask, selection: Selection) -> pl.DataFrame:
    """The list, as rows of `forecast_table` with ids as text. Each partition hands in only its own best."""

    def best(partition: Partition) -> pl.DataFrame | None:
        return forecast_table(model, partition.task, selection) if len(partition.task.scored) else None

    tables = [table for table in tasks.partitions.map(best).collect("Forecasting") if table is not None]
    return ranked(_in_order(tables, tasks), selection.rank_by, selection.top)


def forecast_table(model: Model, task: Task, selection: Selection | None = None) -> pl.DataFrame:
    """The forecasts and reasons of all scored users, or of those whom a `selection` lists."""
    if selection is None:
        # A method may still hold the features of the batch that it has just scored, which makes reasons cheap.
        batches = track(list(task.batches()), "Forecasting")
        return pl.concat([_with_reasons(model.score(batch), model, batch) for batch in batches])
    admitted = pl.concat([selection.admits(standing(batch, batch.rows)) for batch in task.batches()]).to_numpy()
    if not admitted.any():
        return forecast_table(model, task.scoring(slice(1))).clear()
    task = task.scoring(admitted)
    table = pl.concat([model.score(batch) for batch in track(list(task.batches()), "Forecasting")])
    table = ranked(table.with_row_index(), selection.rank_by, selection.top)
    return _with_reasons(table.drop("index"), model, task.scoring(table["index"].to_numpy().astype(np.int64)))


def with_kept(table: pl.DataFrame, tasks: PartitionedTask) -> pl.DataFrame:
    """A list with its users' kept columns."""
    users = table["user"]

    def own(partition: Partition) -> pl.DataFrame | None:
        return None if partition.kept is None else partition.kept.filter(pl.col("user").is_in(users.implode()))

    kept = [part for part in tasks.partitions.map(own).collect("Joining") if part is not None]
    return _joined(table, pl.concat(kept) if kept else None)


def _with_reasons(table: pl.DataFrame, model: Model, task: Task) -> pl.DataFrame:
    said = pl.concat([reasons(model.forecaster, batch) for batch in task.batches()])
    unknown = pl.when(pl.col("segment") == "unknown").then(pl.lit("no activity in the log"))
    return table.insert_column(table.get_column_index("horizon"), unknown.otherwise(said).alias("reasons"))


def _joined(table: pl.DataFrame, kept: pl.DataFrame | None) -> pl.DataFrame:
    return table if kept is None else table.join(kept, on="user", how="left", maintain_order="left", suffix="_kept")


def _in_order(tables: list[pl.DataFrame], tasks: PartitionedTask) -> pl.DataFrame:
    table = pl.concat(tables)
    return table if tasks.listed is None else table[tasks.order(table["user"])]


def _keeping(tasks: PartitionedTask, events: PartitionedLog, profile: Source, names: list[str]) -> PartitionedTask:
    """With those of the columns to keep that the log lacks taken from the profile, just as it spells them."""
    in_log = tasks.partitions.map(lambda part: [] if part.kept is None else part.kept.columns).collect("Joining")[0]
    if not (missing := [name for name in dict.fromkeys(names) if name not in in_log and name != "user"]):
        return tasks
    table = read_profile(profile, events.against(profile), typed=False)
    found = {name: [name] if name in table.columns else present([name], table.columns) for name in missing}
    if unknown := [name for name in missing if not found[name]]:
        raise InputError(
            f"Neither {events.head.name} nor the profile has a column {unknown[0]!r} to keep. "
            f"The profile has {listing(table.columns)}."
        )
    share = events.share(table.select("user", *(pl.col(found[name][0]).alias(name) for name in missing)))

    def add(partition: Partition) -> Partition:
        ids = partition.task.ids.to_frame("user")
        return Partition(partition.task, _joined(_joined(ids, partition.kept), share(ids["user"][0])))

    return replace(tasks, partitions=tasks.partitions.map(add))
