"""Tables on disk: never over an input, whole or not at all, and safe to open in a spreadsheet."""

import os
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import IO, Unpack

import polars as pl
import polars.selectors as cs
from polars.io.plugins import register_io_source

from habitcast.core import kinds
from habitcast.core.errors import InputError
from habitcast.core.storage.atomic import PathLike, located, writing
from habitcast.log.cleaning.loading import Origin
from habitcast.log.events import EventLog, ids_as_given
from habitcast.log.options import ReadOptions, Source
from habitcast.log.reader import read_partitioned
from habitcast.log.sources.paths import exists, is_remote, would_include
from habitcast.log.values.escape import escape

_ENDINGS = (".csv", ".csv.gz", ".parquet")


def check_output(out: PathLike, *inputs: object, flag: str = "--out") -> None:
    """Refuse an `out` that is or holds an input, or that a folder or glob among `inputs` would pick up next time."""
    target = located(out)
    for given in inputs:
        for source in (*given.files, given.source) if isinstance(given, EventLog | Origin) else (given,):
            if not isinstance(source, str | os.PathLike) or is_remote(source):
                continue
            if exists(source) and located(source).is_relative_to(target):
                raise InputError(f"Writing {out} would replace the input {source}. Choose another {flag}.")
            if would_include(source, target):
                raise InputError(f"{out} would be read as part of the input {source}. Give {flag} a path outside it.")


def check_table_output(out: PathLike, *inputs: object) -> None:
    """`check_output`, for a file that `write_table` is to write."""
    if not Path(out).name.lower().endswith(_ENDINGS):
        raise InputError(f"Cannot tell what to write to {out}. End its name with one of {', '.join(_ENDINGS)}.")
    if located(out).is_dir():
        raise InputError(f"{out} is a folder. Give --out the name of a file.")
    check_output(out, *inputs)


def write_table(table: pl.DataFrame, out: PathLike, *, header: bool = True, decimals: int | None = None) -> None:
    """Write CSV or Parquet, by the ending. `header` and `decimals` shape CSV only."""
    write_chunks([table], out, header=header, decimals=decimals)


def write_chunks(
    chunks: Iterable[pl.DataFrame], out: PathLike, *, header: bool = True, decimals: int | None = None
) -> None:
    """`write_table` for one or more tables with the same columns, of which few are in memory at a time."""
    check_table_output(out)
    ending = Path(out).suffix.lower()
    with writing(out) as stream:
        if ending == ".parquet":
            _write_parquet(iter(chunks), stream)
            return
        for number, chunk in enumerate(chunks):
            # Gzip files, like plain ones, may be joined end to end.
            _as_cells(chunk).write_csv(
                stream,
                include_header=header and not number,
                float_precision=decimals,
                compression="gzip" if ending == ".gz" else "uncompressed",
            )


def _write_parquet(chunks: Iterator[pl.DataFrame], stream: IO[bytes]) -> None:
    first = next(chunks)
    try:
        register_io_source(lambda *_: chain([first], chunks), schema=first.schema).sink_parquet(stream)
    except pl.exceptions.ComputeError as error:
        # That is how Polars reports a full disk.
        raise OSError(str(error)) from error


def _as_cells(table: pl.DataFrame) -> pl.DataFrame:
    """Times in ISO 8601, and no text that a spreadsheet would run, in the header either."""
    names, columns = _escaped(pl.Series(table.columns, dtype=pl.String)), []
    for name, values in zip(names, table, strict=True):
        if isinstance(values.dtype, pl.Datetime):
            offset = {None: "", "UTC": "Z"}.get(values.dtype.time_zone, "%:z")
            values = values.dt.to_string(f"%Y-%m-%dT%H:%M:%S%.f{offset}")
        elif isinstance(values.dtype, pl.String | pl.Categorical | pl.Enum):
            values = _escaped(values)
        columns.append(values.alias(name))
    return pl.DataFrame(columns)


def _escaped(text: pl.Series) -> pl.Series:
    return text.cast(pl.String).to_frame("text").select(escape(pl.col("text"))).to_series()


def convert(source: Source, out: PathLike | None = None, **options: Unpack[ReadOptions]) -> pl.DataFrame:
    """Give any log in the plain layout, sorted by user and time.

    Args:
        source: The log: a path, a URL or a table.
        out: A `.csv`, `.csv.gz` or `.parquet` file to write it to as well.
        **options: How to read the log. See `ReadOptions`.

    Returns:
        `user`, `time` and `event`, and whichever other columns the log needs to read back the same.

    >>> convert(pl.DataFrame({"UserID": ["ann"], "Date": ["13/03/2026"]})).row(0)
    ('ann', datetime.date(2026, 3, 13), 'launch')
    """
    tables = list(plain_chunks(source, out, options))
    if out is not None:
        write_chunks(tables, out)
    return pl.concat(tables)


def plain_chunks(source: Source, out: PathLike | None, options: ReadOptions) -> Iterator[pl.DataFrame]:
    """`convert`'s rows a partition at a time, after checking that `out` may be written."""
    if out is not None:
        check_table_output(out, source)
    log = read_partitioned(source, **options)
    filled = log.partitions.map(lambda events: _optional(events).count()).collect("Counting")
    columns = [counts.name for counts in pl.concat(filled, how="diagonal") if counts.sum()]

    def plain(events: EventLog) -> pl.DataFrame:
        time = {"timestamp": pl.col("time"), "date": pl.col("time").dt.date(), "day": events.day}[events.clock]
        table = events.events.select("user", time.alias("time"), "event").hstack(_optional(events).select(columns))
        return ids_as_given(table.cast({cs.enum(): pl.String}), events.reading)

    return log.partitions.map(plain).stream("Converting")


def _optional(log: EventLog) -> pl.DataFrame:
    inactive = ~pl.col("active") & ~pl.col("event").cast(pl.String).is_in(kinds.CONTEXT)
    subtype = cs.by_name("subtype", require_all=False).alias("launch_subtype")
    return log.events.select("app", "amount", subtype, features_only=pl.when(inactive).then(True))
