"""`apps train`."""

from typing import Unpack

import polars as pl

from habitcast.apps.data.task import Task
from habitcast.apps.data.timeline import Timeline
from habitcast.apps.methods import METHODS
from habitcast.apps.methods.protocol import Method
from habitcast.apps.model import Model
from habitcast.apps.reading import milliseconds, open_partitioned
from habitcast.core.errors import InputError
from habitcast.core.settings import Settings, whole_number
from habitcast.core.storage import folder
from habitcast.core.storage.atomic import PathLike
from habitcast.log.events import EventLog
from habitcast.log.options import ReadOptions, Source, Time
from habitcast.log.output import check_output
from habitcast.log.partitions.logs import PartitionedLog

#: Training holds about this many rows at most, which are all those of a random share of the users.
TRAINING_ROWS = 10_000_000


def train(
    log: Source,
    *,
    method: str | Method = METHODS.default,
    out: PathLike | None = None,
    until: Time | None = None,
    merge_repeats: bool = False,
    settings: Settings | None = None,
    seed: int = 0,
    **options: Unpack[ReadOptions],
) -> Model:
    """Fit a next-app method on a log.

    Args:
        log: A path, a URL or a table.
        method: A method's name, or a method of your own.
        out: A folder to save the model in.
        until: Learn only from the rows up to and including this time.
        merge_repeats: Count launches of one app in a row as one. The model remembers this.
        settings: The method's settings by name, such as `{"epochs": 2}`.
        seed: The random seed.
        **options: How to read the log, which the model remembers too. See `ReadOptions`.

    Returns:
        The model, which `predict`, `evaluate`, `export` and `Ranker` take.

    >>> import habitcast
    >>> train(habitcast.simulate(users=2, days=5), method="frecency", settings={"rate": 0.1}).manifest["settings"]
    {'rate': 0.1}
    """
    seed = whole_number(seed, "--seed", low=0)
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


def _known(log: PartitionedLog, until: Time | None, seed: int) -> EventLog:
    if until is None:
        return log.sample(TRAINING_ROWS, seed)
    last = milliseconds(until, log, "--until")
    return log.sample(TRAINING_ROWS, seed, pl.col("time").dt.epoch("ms") <= last)
