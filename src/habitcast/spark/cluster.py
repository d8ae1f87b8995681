"""`Partitions` as Spark DataFrames, with only calls that Spark Connect has too.

Each partition travels whole in one binary cell, so that Spark moves a few large values and no Python code sees single
rows. The cells are written and read by the same job, as Spark's own are, and never stored.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl
import pyarrow as pa
from pyspark import StorageLevel, TaskContext
from pyspark.serializers import CloudPickleSerializer
from pyspark.sql import DataFrame, SparkSession, functions
from pyspark.sql.pandas.types import from_arrow_schema

from habitcast.core.errors import InputError
from habitcast.log.partitions.storage import Note, Partitions, T, U

Batches = Iterable[pa.RecordBatch]

_CELLS = pa.schema({"key": pa.int64(), "group": pa.int64(), "value": pa.binary(), "note": pa.binary()})
_WIRE = CloudPickleSerializer()
#: A key orders the cells: it is the number of the task that made the cell times this, plus the cell's turn in it.
_TASK = 2**32
_MOST_WORKERS = 10_000


@dataclass(frozen=True)
class Cluster:
    """One piece of work on a session. It remembers what it has stored on the executors' disks."""

    session: SparkSession
    stored: list[DataFrame] = field(default_factory=list)

    def store(
        self, frame: DataFrame, work: Callable[[Batches], Iterable[tuple[U | None, Note]]]
    ) -> tuple[Partitions[U], list[Note]]:
        """`Partitions.keep`, for `work` on each task's rows of any DataFrame."""

        def cells(batches: Batches) -> Iterator[pa.RecordBatch]:
            for key, (value, note) in _keyed(work(batches)):
                yield _cell(key, value=value, note=(value is not None, note))

        kept = _mapped(frame, cells).persist(StorageLevel.DISK_ONLY)
        self.stored.append(kept)
        notes = _fetched(kept.select("key", "note"))
        places = {key: place for place, key in enumerate(key for key, (has_value, _) in notes if has_value)}
        values = kept.select("key", "value").dropna()
        return Distributed(self, values, lambda batches: _read(batches, places)), [note for _, (_, note) in notes]

    def release(self, but: int = 0) -> None:
        """Free what was stored, `but` for so many of the latest results."""
        while len(self.stored) > but:
            self.stored.pop(0).unpersist()

    def workers(self) -> int:
        """How many tasks Spark runs at once by default. Spark Connect tells that only by how it divides a range."""
        return self.session.range(_MOST_WORKERS).select(functions.spark_partition_id()).distinct().count()

    def task_keys(self, tasks: int) -> list[int]:
        """For each of so many tasks, a number that Spark's hash partitioning sends to it."""
        task = functions.pmod(functions.hash("id"), tasks).alias("task")
        keys = self.session.range(50 * tasks, numPartitions=1).groupBy(task).min("id")
        return [key for _, key in sorted(keys.collect())]


@dataclass(frozen=True)
class Distributed(Partitions[T]):
    """Partitions that stay on the executors. Only what `stream` is asked for, and notes, reach the driver."""

    cluster: Cluster
    frame: DataFrame
    #: From one task's rows of `frame` to its partitions, each with its place among all of them.
    load: Callable[[Batches], Iterable[tuple[int, T]]]

    def map(self, work: Callable[[T], U]) -> Partitions[U]:
        load = self.load  # A closure that holds `self` would take the session along to the executors.
        return Distributed(self.cluster, self.frame, lambda rows: ((at, work(value)) for at, value in load(rows)))

    def stream(self, label: str) -> Iterator[T]:
        load = self.load
        cells = _mapped(self.frame, lambda rows: (_cell(place, value=[value]) for place, value in load(rows)))
        return (value for _, [value] in _fetched(cells.select("key", "value")))

    def keep(self, work: Callable[[T], tuple[U | None, Note]], label: str) -> tuple[Partitions[U], list[Note]]:
        load = self.load
        return self.cluster.store(self.frame, lambda rows: (work(value) for _, value in load(rows)))

    def regroup(
        self, split: Callable[[int, T], Mapping[int, pl.DataFrame]], groups: int
    ) -> Partitions[list[pl.DataFrame]]:
        load, keys = self.load, self.cluster.task_keys(groups)

        def deal(rows: Batches) -> Iterator[pa.RecordBatch]:
            for place, value in load(rows):
                for group, table in split(place, value).items():
                    yield _cell(place, group=keys[group], value=(group, table))

        def gather(rows: Batches) -> Iterator[tuple[int, list[pl.DataFrame]]]:
            members = defaultdict(list)
            # A shuffle delivers in any order, and in another when a task is retried.
            for _, (group, table) in sorted(_read(rows), key=lambda cell: cell[0]):
                members[group].append(table)
            yield from sorted(members.items(), key=lambda member: member[0])

        dealt = _mapped(self.frame, deal).repartition(groups, "group")
        return replace(self, frame=dealt.select("key", "value"), load=gather)  # type: ignore[arg-type, return-value]


def to_spark(partitions: Partitions[pl.DataFrame]) -> DataFrame:
    """The tables end to end."""
    assert isinstance(partitions, Distributed)
    load, types = partitions.load, partitions.map(pl.DataFrame.clear).collect("Describing")[0].to_arrow().schema
    schema = from_arrow_schema(types)
    types = partitions.cluster.session.createDataFrame([], schema).toArrow().schema

    def rows(batches: Batches) -> Iterator[pa.RecordBatch]:
        for _, table in load(batches):
            yield from table.to_arrow().cast(types).to_batches(max_chunksize=100_000)

    return partitions.frame.mapInArrow(rows, schema)


def _mapped(frame: DataFrame, cells: Callable[[Batches], Iterator[pa.RecordBatch]]) -> DataFrame:
    return frame.mapInArrow(cells, from_arrow_schema(_CELLS))


def _keyed(values: Iterable[T]) -> Iterable[tuple[int, T]]:
    task = TaskContext.get()
    assert task
    return enumerate(values, task.partitionId() * _TASK)


def _cell(key: int, group: int = 0, **values: Any) -> pa.RecordBatch:
    packed = {name: _packed(value) for name, value in values.items() if value is not None}
    return pa.RecordBatch.from_pylist([{"key": key, "group": group, **packed}], _CELLS)


def _packed(value: object) -> bytes:
    """Java holds several copies of a cell as it passes, so compression saves it both time and heap."""
    return bytes(pa.compress(_WIRE.dumps(value), "lz4", asbytes=True))


def _read(batches: Batches, places: Mapping[int, int] | None = None) -> Iterator[tuple[int, Any]]:
    """The values of rows that have a key and one cell, each with its key or that key's place."""
    for batch in batches:
        for key, cell in zip(batch[0].to_pylist(), batch[1], strict=True):
            yield places[key] if places else key, _WIRE.loads(pa.input_stream(cell.as_buffer(), "lz4").read())


def _fetched(cells: DataFrame) -> list[tuple[int, Any]]:
    with _input_errors():
        return sorted(_read(cells.toArrow().to_batches()), key=lambda cell: cell[0])


@contextmanager
def _input_errors() -> Iterator[None]:
    """Raise an executor's `InputError` as itself. Spark wraps it in a class that depends on the kind of session."""
    try:
        yield
    except Exception as error:
        if found := re.search(rf"^{re.escape(InputError.__module__)}\.InputError: (.*)", str(error), re.MULTILINE):
            raise InputError(found[1]) from None
        raise
