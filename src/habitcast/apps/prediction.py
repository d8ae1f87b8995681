"""`apps predict`."""

from typing import Any, Unpack

import numpy as np
import polars as pl

from habitcast.apps.blocks import Block
from habitcast.apps.inputs import Floats, ranked
from habitcast.apps.protocol import Model
from habitcast.apps.queries import Queries
from habitcast.apps.scoring import score
from habitcast.apps.source import open_log
from habitcast.apps.stored import Trained
from habitcast.apps.timeline import Timeline
from habitcast.atomic import PathLike
from habitcast.errors import InputError
from habitcast.log.options import ReadOptions
from habitcast.log.reader import Source
from habitcast.log.side import read_moments
from habitcast.output import check_table_output, write_table
from habitcast.progress import notice

_PARTS = {"query": pl.Int64, "rank": pl.Int32, "app": pl.Int32, "probability": pl.Float32}


def predict(
    log: Source,
    *,
    model: PathLike | Trained | None = None,
    at: Any = None,
    top: int = 5,
    out: PathLike | None = None,
    **options: Unpack[ReadOptions],
) -> pl.DataFrame:
    """Each user's `top` apps, as `user, rank, app, probability`. Without `model`, the built-in weights are used.

    `at` is the time of the launch, or a table of `user, time`, which adds a `time` column to the result. Rows up to
    and including that time are history. Without it, the question is what comes next, whenever that is.
    """
    if top < 1:
        raise InputError(f"--top must be at least 1, not {top}.")
    if out is not None:
        check_table_output(out, log, at, model)
    trained = Trained.load(model)
    events, timeline = open_log(log, options, trained=trained)
    moments = None if at is None else read_moments(at, events)
    if moments is None:
        queries, asked = Queries.after_all(timeline), len(timeline.users)
    else:
        table = moments if isinstance(moments, pl.DataFrame) else events.users.to_frame().with_columns(time=moments)
        asked = table.height
        table = table.with_columns(pl.col("user").cast(events.events.schema["user"], strict=False)).drop_nulls("user")
        queries = Queries.at(timeline, table["user"].to_physical().to_numpy().astype(np.int64), table["time"])
    if early := int((queries.time < trained.learned_until(timeline.users)[queries.user]).sum()):
        notice(f"The model learned from events after {early:,} of these moments. For a backtest, train with --until.")

    found = top_apps(trained.model, timeline, queries, top)
    if missing := asked - found["query"].n_unique():
        notice(f"{missing:,} of {asked:,} requests have no ranking: the user had no app by then.")
    result = pl.DataFrame([timeline.users.gather(queries.user[found["query"].to_numpy()]), *found.drop("query")])
    if isinstance(moments, pl.DataFrame):
        result = result.with_columns(table["time"].gather(found["query"]))
    if out is not None:
        write_table(result, out)
    return result


def top_apps(model: Model, timeline: Timeline, queries: Queries, top: int) -> pl.DataFrame:
    """`query, rank, app, probability`, sorted, where `query` is a place in `queries`."""

    def best(block: Block, probabilities: Floats) -> pl.DataFrame:
        slots = ranked(probabilities)[..., :top]
        run, place, rank = np.nonzero(np.take_along_axis(block.candidates, slots, -1) & block.real[..., None])
        slot = slots[run, place, rank]
        columns = [block.index[run, place], rank + 1, block.app[run, slot], probabilities[run, place, slot]]
        return pl.DataFrame(columns, schema=_PARTS, orient="col")

    found = pl.concat([pl.DataFrame(schema=_PARTS), *score(model, timeline, queries, best)]).sort("query", "rank")
    return found.with_columns(timeline.apps.gather(found["app"]))
