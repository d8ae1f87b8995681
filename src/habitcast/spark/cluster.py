"""`Partitions` as a Spark RDD, and the way from one to a DataFrame."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import polars as pl
import pyarrow as pa
from py4j.protocol import Py4JJavaError
from pyspark import RDD, StorageLevel
from pyspark.errors import PythonException
from pyspark.sql import DataFrame, SparkSession

from habitcast.core.errors import InputError
from habitcast.log.partitions.storage import Note, Partitions, T, U

#: Tables cross between a DataFrame and an RDD whole, each in one cell, so that no Python code sees single rows.
PACKED = "table binary"


@dataclass(frozen=True)
class Distributed(Partitions[T]):
    """Partitions that stay on the executors. Only what `collect` is asked for, and notes, reach the driver."""

    rdd: "RDD[T]"

    @staticmethod
    def store(results: "RDD[tuple[U | None, Note]]", label: str) -> tuple[Partitions[U], list[Note]]:
        """`keep`, for results that come from anywhere."""
        kept = results.persist(StorageLevel.DISK_ONLY)
        notes = Distributed(kept.map(itemgetter(1))).collect(label)
        return Distributed(kept.flatMap(lambda result: [] if result[0] is None else [result[0]])), notes

    def map(self, work: Callable[[T], U]) -> Partitions[U]:
        return Distributed(self.rdd.map(work))

    def stream(self, label: str) -> Iterator[T]:
        with _job(self.rdd, label):
            return iter(self.rdd.collect())

    def keep(self, work: Callable[[T], tuple[U | None, Note]], label: str) -> tuple[Partitions[U], list[Note]]:
        return Distributed.store(self.rdd.map(work), label)

    def regroup(
        self, split: Callable[[int, T], Mapping[int, pl.DataFrame]], groups: int
    ) -> Partitions[list[pl.DataFrame]]:
        def deal(numbered: tuple[T, int]) -> list[tuple[int, tuple[int, pl.DataFrame]]]:
            partition, place = numbered
            return [(group, (place, table)) for group, table in split(place, partition).items()]

        def gather(dealt: Iterable[tuple[int, tuple[int, pl.DataFrame]]]) -> list[list[pl.DataFrame]]:
            # A shuffle delivers in any order, and in another when a task is retried.
            tables = [table for _, (_, table) in sorted(dealt, key=lambda member: member[1][0])]
            return [tables] if tables else []

        return Distributed(self.rdd.zipWithIndex().flatMap(deal).partitionBy(groups, int).mapPartitions(gather))


def to_spark(partitions: Partitions[pl.DataFrame]) -> DataFrame:
    """The tables end to end."""
    assert isinstance(partitions, Distributed)
    session = SparkSession.active()
    empty = session.createDataFrame(partitions.rdd.map(pl.DataFrame.clear).first().to_arrow())
    types = empty.toArrow().schema

    def unpack(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            for cell in batch["table"]:
                yield from pl.read_ipc(cell.as_py()).to_arrow().cast(types).to_batches(max_chunksize=100_000)

    packed = partitions.rdd.map(lambda table: (pack(table),))
    return session.createDataFrame(packed, PACKED).mapInArrow(unpack, empty.schema)


def pack(table: pl.DataFrame) -> bytes:
    """A table as a cell of `PACKED`."""
    return table.write_ipc(None, compression="lz4").getvalue()


@contextmanager
def _job(rdd: "RDD[Any]", label: str) -> Iterator[None]:
    """Name a job in Spark's interface, and raise an executor's `InputError` as itself."""
    before = rdd.context.getLocalProperty("spark.job.description")
    rdd.context.setJobDescription(f"habitcast: {label}")
    try:
        yield
    except (PythonException, Py4JJavaError) as error:
        if found := re.search(r"^habitcast\.errors\.InputError: (.*)", str(error), re.MULTILINE):
            raise InputError(found[1]) from None
        raise
    finally:
        rdd.context.setJobDescription(before)  # type: ignore[arg-type]
