"""`apps train`."""

from typing import Any, Unpack

import polars as pl

from habitcast.apps.data.task import Task
from habitcast.apps.data.timeline import Timeline
from habitcast.apps.methods import METHODS
from habitcast.apps.methods.protocol import Method
from habitcast.apps.model import Model
from habitcast.apps.reading import milliseconds, open_partitioned
from habitcast.core.errors import InputError
from habitcast.core.settings import Settings
from habitcast.core.storage import folder
from habitcast.core.storage.atomic import PathLike
from habitcast.log.events import EventLog
from habitcast.log.options import ReadOptions, Source
from habitcast.log.output import check_output
from habitcast.log.partitions.logs import PartitionedLog

#: Training holds about this many rows at most, which are all those of a random share of the users.
TRAINING_ROWS = 10_000_000


def train(
    log: Source,
    *,
    method: str | Method = METHODS.default,
    out: PathLike | None = None,
    until: Any = None,
    merge_repeats: bool = False,
    settings: Settings | None = None,
    seed: int = 0,
    **options: Unpack[ReadOptions],
) -> Model:
    """Fit `method` on the log, or on its rows up to and including `until`, and save it in the folder `out`."""
    name, fitter = METHODS.one(method, settings)
    if out is not None:
        if name in METHODS.entries and not METHODS.entries[name].saves:
            raise InputError(f"`{name}` is a baseline for `apps evaluate` only. Train `habit` or `ctr-rad` instead.")
        check_output(out, log)
        folder.check_target(out)
    events = _known(open_partitioned(log, options), until, seed)
    timeline = Timeline.of(events, merge_repeats)
    if not len(timeline.launch_rows):
        raise InputError(f"{events.name} has no launch to learn from. Give a longer log, or a later --until.")
    forecaster = fitter.fit(Task.of(timeline), seed)
    trained = Model.of(
        forecaster, name, fitter, timeline, seed=seed, reading=events.reading, merge_repeats=merge_repeats
    )
    if out is not None:
        trained.save(out)
    return trained


def _known(log: PartitionedLog, until: Any, seed: int) -> EventLog:
    if until is None:
        return log.sample(TRAINING_ROWS, seed)
    last = milliseconds(until, log.against(until), "--until")
    return log.sample(TRAINING_ROWS, seed, pl.col("time").dt.epoch("ms") <= last)
