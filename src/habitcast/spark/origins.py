"""Logs whose rows are read by the executors."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any

import polars as pl
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from habitcast.core.errors import InputError
from habitcast.core.storage.atomic import PathLike
from habitcast.log.cleaning.loading import Batch, Loader, Note, Origin
from habitcast.log.partitions.storage import Local, Partitions
from habitcast.log.planning import rows
from habitcast.log.planning.rows import Survey
from habitcast.log.sources.frames import any_zone
from habitcast.log.sources.table import Table, explained
from habitcast.spark.cluster import Batches, Cluster

#: The driver recognises the format from so many rows, and the checks look at their unused columns.
_FIRST_ROWS = 5000


@contextmanager
def on_cluster(log: DataFrame | PathLike, keep_result: bool = False) -> Iterator[Any]:
    """A log that any verb takes: a DataFrame, the URL of Parquet files, or a path that the executors can see too.

    What the work stores on the executors is freed when the block ends. `keep_result` spares the last thing stored.
    """
    session = log.sparkSession if isinstance(log, DataFrame) else _session()
    if not isinstance(log, DataFrame | str | os.PathLike):
        raise InputError(f"Expected a Spark DataFrame or a path, and received {type(log).__name__}.")
    if isinstance(log, str) and "://" in log:
        log = session.read.parquet(log)
    cluster, done = Cluster(session), False
    try:
        yield (_Frame if isinstance(log, DataFrame) else _Files)(log, cluster)
        done = True
    finally:
        cluster.release(but=done and keep_result)


def _session() -> SparkSession:
    return SparkSession.getActiveSession() or SparkSession.builder.getOrCreate()


class _Remote(Origin):
    def __init__(self, source: Any, cluster: Cluster) -> None:
        super().__init__(source)
        self.cluster, self.workers = cluster, cluster.workers()


class _Files(_Remote):
    """Each file is one task's, which reads it as a local run would."""

    def batches(self, loader: Loader) -> tuple[Partitions[pl.DataFrame], list[Note]]:
        # The first rows settle the format, to which every file is then held.
        with closing(loader.batches(self.source, self.files)) as batches:
            next(batches, None)
        files = [file.absolute() for file in self.files]

        def read(numbers: Batches) -> Iterator[Batch]:
            for file in (files[number] for batch in numbers for number in batch["id"].to_pylist()):
                yield from loader.batches(file, [file])

        return self.cluster.store(self.cluster.session.range(len(files), numPartitions=len(files)), read)


class _Frame(_Remote):
    """A DataFrame is one table, in the order of its partitions."""

    def batches(self, loader: Loader) -> tuple[Partitions[pl.DataFrame], list[Note]]:
        frame: DataFrame = self.source
        _, found = Local.store(loader.batches(frame.limit(_FIRST_ROWS).toArrow(), ()))
        if not (found and isinstance(first := found[0], Survey) and (format := loader.format)):
            return Local([]), []
        used = {name for names in first.columns.values() for name in names}
        # Spark then reads only these from a wide table. A column `a.b` is a field of the struct `a`.
        needed = [name for name in frame.columns if any(f"{each}.".startswith(f"{name.strip()}.") for each in used)]
        size = rows.BATCH

        def read(batches: Batches) -> Iterator[Batch]:
            for some in _tables(batches, size):
                with explained(first.name), any_zone():
                    table = Table.of(first.name, pl.LazyFrame(some))
                    for batch, survey in loader.reader.read(table, format, first.columns):
                        yield batch, replace(survey, available=first.available)

        return self.cluster.store(frame.select(*(f"`{name.replace('`', '``')}`" for name in needed)), read)


def _tables(batches: Batches, size: int) -> Iterator[pa.Table]:
    """Spark's small batches, joined into tables of about `size` rows."""
    waiting = []
    for batch in batches:
        waiting.append(batch)
        if sum(map(len, waiting)) >= size:
            yield pa.Table.from_batches(waiting)
            waiting = []
    if waiting:
        yield pa.Table.from_batches(waiting)
