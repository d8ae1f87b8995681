"""Logs whose rows are read by the executors."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from typing import Any

import polars as pl
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from habitcast.core.errors import InputError
from habitcast.core.storage.atomic import PathLike
from habitcast.log.cleaning.loading import Batch, Loader, Origin
from habitcast.log.partitions.storage import Local, Partitions
from habitcast.log.planning import rows
from habitcast.log.planning.rows import Survey
from habitcast.log.sources.table import Table, explained
from habitcast.spark.cluster import PACKED, Distributed, pack

#: As many rows as `layouts.fits` looks at.
_FIRST_ROWS = 200


def origin(log: DataFrame | PathLike) -> Any:
    """A DataFrame; the URL of Parquet files; or any local path that the executors can see too."""
    if isinstance(log, DataFrame):
        return _Frame(log)
    if "://" in str(log):
        return _Frame(SparkSession.builder.getOrCreate().read.parquet(str(log)))
    if not (files := _Files(log)).files:
        raise InputError(f"Expected a Spark DataFrame or a path, and received {type(log).__name__}.")
    return files


class _Files(Origin):
    """Each file is one task's, which reads it as a local run would."""

    def batches(self, loader: Loader) -> tuple[Partitions[pl.DataFrame], list[Survey | pl.DataFrame]]:
        # The first rows settle the format, to which every file is then held.
        with closing(loader.batches(self.source, self.files)) as batches:
            next(batches, None)
        context = SparkSession.builder.getOrCreate().sparkContext
        files = context.parallelize([file.absolute() for file in self.files], len(self.files))
        return Distributed.store(files.flatMap(lambda file: loader.batches(file, [file])), "Reading")


class _Frame(Origin):
    """A DataFrame is one table, in the order of its partitions."""

    def batches(self, loader: Loader) -> tuple[Partitions[pl.DataFrame], list[Survey | pl.DataFrame]]:
        frame: DataFrame = self.source
        _, found = Local.store(loader.batches(frame.limit(_FIRST_ROWS).toArrow(), ()))
        if not (found and isinstance(first := found[0], Survey) and (format := loader.format)):
            return Local([]), []
        used = {name for names in first.columns.values() for name in names}
        # Spark then reads only these from a wide table. A column `a.b` is a field of the struct `a`.
        needed = [name for name in frame.columns if any(f"{each}.".startswith(f"{name.strip()}.") for each in used)]
        size = rows.BATCH

        def packed(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for table in _tables(batches, size):
                yield pa.record_batch({"table": [pack(pl.DataFrame(table))]})

        def read(cell: bytes) -> Iterator[Batch]:
            with explained(first.name):
                table = Table.of(first.name, pl.read_ipc(cell).lazy())
                for batch, survey in loader.reader.read(table, format, first.columns):
                    yield batch, replace(survey, available=first.available)

        cells = frame.select(*(f"`{name.replace('`', '``')}`" for name in needed)).mapInArrow(packed, PACKED).rdd
        return Distributed.store(cells.flatMap(lambda row: read(bytes(row[0]))), "Reading")


def _tables(batches: Iterable[pa.RecordBatch], size: int) -> Iterator[pa.Table]:
    """Spark's small batches, joined into tables of about `size` rows."""
    waiting = []
    for batch in batches:
        waiting.append(batch)
        if sum(map(len, waiting)) >= size:
            yield pa.Table.from_batches(waiting)
            waiting = []
    if waiting:
        yield pa.Table.from_batches(waiting)
