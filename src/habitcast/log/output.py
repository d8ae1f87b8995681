"""Tables on disk: never over an input, whole or not at all, and safe to open in a spreadsheet."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Unpack

import polars as pl
import polars.selectors as cs

from habitcast.core import kinds
from habitcast.core.errors import InputError
from habitcast.core.storage.atomic import PathLike, replacing
from habitcast.log.cleaning.loading import Origin
from habitcast.log.events import EventLog
from habitcast.log.options import ReadOptions, Source
from habitcast.log.reader import read
from habitcast.log.sources.paths import would_include
from habitcast.log.values.escape import escape

_ENDINGS = (".csv", ".csv.gz", ".parquet")


def check_output(out: PathLike, *inputs: object) -> None:
    """Refuse an `out` that is or holds an input, or that a folder or glob among `inputs` would pick up next time."""
    target = Path(out).resolve()
    for given in inputs:
        for source in (*given.files, given.source) if isinstance(given, EventLog | Origin) else (given,):
            if not isinstance(source, str | os.PathLike):
                continue
            if Path(source).exists() and Path(source).resolve().is_relative_to(target):
                raise InputError(f"Writing {out} would replace the input {source}. Choose another --out.")
            if would_include(source, target):
                raise InputError(f"{out} would be read as part of the input {source}. Choose an --out outside it.")


def check_table_output(out: PathLike, *inputs: object) -> None:
    """`check_output`, for a file that `write_table` is to write."""
    if not Path(out).name.lower().endswith(_ENDINGS):
        raise InputError(f"Cannot tell what to write to {out}. End its name with one of {', '.join(_ENDINGS)}.")
    if Path(out).is_dir():
        raise InputError(f"{out} is a folder. Give --out the name of a file.")
    check_output(out, *inputs)


def write_table(table: pl.DataFrame, out: PathLike, *, header: bool = True, decimals: int | None = None) -> None:
    """Write CSV or Parquet, by the ending. `header` and `decimals` shape CSV only."""
    check_table_output(out)
    ending = Path(out).suffix.lower()
    with replacing(out) as draft:
        if ending == ".parquet":
            try:
                table.write_parquet(draft)
            except pl.exceptions.ComputeError as error:
                # That is how Polars reports a full disk.
                raise OSError(str(error)) from error
            return
        text = table.select(cs.string() | cs.categorical() | cs.enum()).columns
        table.with_columns(
            *(escape(pl.col(name).cast(pl.String)).alias(name) for name in text),
            *(_iso(table[name]) for name in table.select(cs.datetime()).columns),
        ).write_csv(
            draft,
            include_header=header,
            float_precision=decimals,
            compression="gzip" if ending == ".gz" else "uncompressed",
            check_extension=False,
        )


def _iso(time: pl.Series) -> pl.Series:
    offset = {None: "", "UTC": "Z"}.get(getattr(time.dtype, "time_zone", None), "%:z")
    return time.dt.to_string(f"%Y-%m-%dT%H:%M:%S%.f{offset}")


def convert(source: Source, out: PathLike | None = None, **options: Unpack[ReadOptions]) -> pl.DataFrame:
    """The log as `user,time,event`, and whichever other columns it needs to read back the same. `out` saves it."""
    if out is not None:
        check_table_output(out, source)
    log = read(source, **options)
    events = log.events
    time = {"timestamp": pl.col("time"), "date": pl.col("time").dt.date(), "day": log.day}[log.clock]
    inactive = ~pl.col("active") & ~pl.col("event").cast(pl.String).is_in(kinds.CONTEXT)
    optional = events.select(
        pl.col("app").cast(pl.String),
        "amount",
        pl.selectors.by_name("subtype", require_all=False).alias("launch_subtype"),
        features_only=pl.when(inactive).then(True),
    )
    table = events.select(pl.col("user").cast(pl.String), time.alias("time"), pl.col("event").cast(pl.String))
    table = table.hstack([values for values in optional if values.count()])
    if out is not None:
        write_table(table, out)
    return table


def write_chunks(chunks: Iterable[pl.DataFrame], out: PathLike) -> None:
    """Write the rows that `write_table` would write for the joined chunks, whole or not at all."""
    check_table_output(out)
    with replacing(out) as draft:
        parts = []
        for number, chunk in enumerate(chunks):
            parts.append(draft.with_name(f"{number}-{Path(out).name}"))
            write_table(chunk, parts[-1], header=number == 0)
        if Path(out).suffix.lower() == ".parquet":
            pl.scan_parquet(parts, glob=False, hive_partitioning=False).sink_parquet(draft)
            return
        # Gzip files, like plain ones, may be joined end to end.
        with draft.open("wb") as stream:
            for part in parts:
                stream.write(part.read_bytes())
                part.unlink()
