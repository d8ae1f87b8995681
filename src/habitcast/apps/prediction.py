"""`apps predict`."""

from collections import Counter
from typing import Unpack

import numpy as np
import polars as pl

from habitcast.apps.data.blocks import Block
from habitcast.apps.data.inputs import Floats, ranked
from habitcast.apps.data.queries import Queries
from habitcast.apps.data.timeline import Timeline
from habitcast.apps.methods.protocol import Forecaster
from habitcast.apps.methods.scoring import score
from habitcast.apps.model import Model
from habitcast.apps.reading import open_partitioned
from habitcast.core.display.progress import notice
from habitcast.core.settings import whole_number
from habitcast.core.storage.atomic import PathLike
from habitcast.log.events import EventLog, ids_as_given
from habitcast.log.options import ReadOptions, Source, TableSource, Time
from habitcast.log.output import check_table_output, write_table
from habitcast.log.partitions.storage import Partitions
from habitcast.log.side import read_moments

REQUEST = "request"
_PARTS = {"query": pl.Int64, "rank": pl.Int32, "app": pl.Int32, "probability": pl.Float32}


def predict(
    log: Source,
    *,
    model: PathLike | Model | None = None,
    at: Time | TableSource | None = None,
    top: int = 5,
    learn: bool | None = None,
    out: PathLike | None = None,
    **options: Unpack[ReadOptions],
) -> pl.DataFrame:
    """Rank each user's next app.

    Args:
        log: A path, a URL or a table.
        model: A trained model or its folder. By default, the built-in weights.
        at: The time of the launch, or a table of `user, time`. Rows up to and including that time are history.
            Without it, the question is what comes next, whenever that is.
        top: How many apps to give for each user.
        learn: Whether the weights first learn from each user's history, as on a device. By default the built-in
            weights do, and a trained model does not.
        out: A CSV or Parquet file to write the result to as well.
        **options: How to read the log. See `ReadOptions`.

    Returns:
        `user, rank, app, probability`, and `time` where `at` is a table.

    >>> times = [f"2026-03-02 09:{minute:02}" for minute in range(30)]
    >>> predict({"user": [7] * 30, "time": times, "app": ["mail", "maps", "chat"] * 10}, top=1)["app"].item()
    'mail'
    """
    if out is not None:
        check_table_output(out, log, at, model)
    result = pl.concat(rankings(log, model, at, top, options, learn).collect("Joining"))
    if REQUEST in result.columns:
        result = result.sort(REQUEST, "rank").drop(REQUEST)
    if out is not None:
        write_table(result, out)
    return result


def rankings(
    source: Source,
    model: PathLike | Model | None,
    at: Time | TableSource | None,
    top: int,
    options: ReadOptions,
    learn: bool | None = None,
) -> Partitions[pl.DataFrame]:
    """`predict` for each partition of the log. Where `at` is a table, `REQUEST` has the number of its row."""
    top = whole_number(top, "--top")
    trained = Model.load(model).set_to(True if learn is None and model is None else learn)
    log = open_partitioned(source, options, trained)
    moments = None if at is None else read_moments(at, log.against(at))
    table, moment = (moments.with_row_index(REQUEST), None) if isinstance(moments, pl.DataFrame) else (None, moments)
    listed = log.share(table)

    def rank(partition: EventLog) -> tuple[pl.DataFrame, Counter[str]]:
        asked = listed(partition.users[0]) if moment is None else partition.users.to_frame().with_columns(time=moment)
        return _rank(trained, partition, asked, top)

    results, tallies = log.partitions.keep(rank, "Ranking")
    total = sum(tallies, Counter[str]())
    if early := total["early"]:
        notice(f"The model learned from events after {early:,} of these moments. For a backtest, train with --until.")
    if missing := total["asked"] - total["answered"]:
        notice(f"{missing:,} of {total['asked']:,} requests have no ranking: the user had no app by then.")
    return results


def _rank(trained: Model, log: EventLog, table: pl.DataFrame | None, top: int) -> tuple[pl.DataFrame, Counter[str]]:
    timeline = Timeline.of(log, bool(trained.manifest.get("merge_repeats")))
    if table is None:
        queries, asked = Queries.after_all(timeline), len(timeline.users)
    else:
        asked = table.height
        table = table.with_columns(pl.col("user").cast(log.events.schema["user"], strict=False)).drop_nulls("user")
        queries = Queries.at(timeline, table["user"].to_physical().to_numpy().astype(np.int64), table["time"])
    early = int((queries.time < trained.learned_until(timeline)[queries.user]).sum())
    found = top_apps(trained.forecaster, timeline, queries, top)
    result = pl.DataFrame([timeline.users.gather(queries.user[found["query"].to_numpy()]), *found.drop("query")])
    if table is not None and REQUEST in table.columns:
        result = result.hstack(table.select("time", REQUEST)[found["query"]])
    return ids_as_given(result, log.reading), Counter(asked=asked, answered=found["query"].n_unique(), early=early)


def top_apps(forecaster: Forecaster, timeline: Timeline, queries: Queries, top: int) -> pl.DataFrame:
    """`query, rank, app, probability`, sorted, where `query` is a place in `queries`."""

    def best(block: Block, probabilities: Floats) -> pl.DataFrame:
        slots = ranked(probabilities)[..., :top]
        run, place, rank = np.nonzero(np.take_along_axis(block.candidates, slots, -1) & block.real[..., None])
        slot = slots[run, place, rank]
        columns = [block.index[run, place], rank + 1, block.app[run, slot], probabilities[run, place, slot]]
        return pl.DataFrame(columns, schema=_PARTS, orient="col")

    found = pl.concat([pl.DataFrame(schema=_PARTS), *score(forecaster, timeline, queries, best)]).sort("query", "rank")
    return found.with_columns(timeline.apps.gather(found["app"]))
