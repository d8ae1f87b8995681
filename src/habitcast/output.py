"""Tables on disk: never over an input, whole or not at all, and safe to open in a spreadsheet."""

import os
from pathlib import Path

import polars as pl
import polars.selectors as cs

from habitcast.atomic import PathLike, replacing
from habitcast.errors import InputError
from habitcast.log.assembly.export import Origin
from habitcast.log.events import EventLog
from habitcast.log.files.paths import would_include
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
