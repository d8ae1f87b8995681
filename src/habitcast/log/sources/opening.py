"""Open any source as `Table`s. A file's kind is told by its content, never by its ending."""

import json
import os
import shutil
from collections.abc import Collection, Generator, Iterator, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import polars as pl

from habitcast.core.display.progress import track
from habitcast.core.errors import InputError
from habitcast.log.sources import dumps, grids, records
from habitcast.log.sources.paths import find
from habitcast.log.sources.table import Table, distinct, explained, flatten
from habitcast.log.sources.unpack import DAMAGE, MIB, Unpacker, head, scratch


def describe(source: object) -> tuple[str, tuple[Path, ...]]:
    """What messages call a source, and its files."""
    return (str(source), tuple(find(source))) if isinstance(source, str | os.PathLike) else ("the table", ())


def open_tables(source: object, files: Collection[Path], expected: Collection[str] = ()) -> Generator[Table]:
    """Each table in turn, readable until the next is asked for. `expected` column names help to find a header."""
    if not files:
        with explained("the table"):
            table = _in_memory(source)
        yield table
    for file in track(files, "Reading"):
        with explained(str(file), *DAMAGE):
            for name, plain in Unpacker(file):
                with explained(name):
                    yield from _file(name, plain, expected)


def _file(name: str, file: Path, expected: Collection[str]) -> Iterator[Table]:
    start = head(file, MIB)
    if start.startswith(b"PAR1"):
        yield Table.of(name, pl.scan_parquet(file, glob=False))
    elif start.startswith(b"PK\x03\x04"):
        yield from grids.sheets(name, file, expected)
    elif (encoding := json.detect_encoding(start)) == "utf-8" and b"\0" in start[:12]:
        raise InputError(f"{name} is not CSV, JSON, Parquet or xlsx. Save it as one of those.")
    elif encoding != "utf-8" or b"\r" in start.replace(b"\r\n", b"").rstrip():
        # Polars reads only UTF-8 whose lines end in a line feed.
        with scratch() as copy:
            with file.open(encoding=encoding) as text, copy.open("w", encoding="utf-8", newline="") as out:
                shutil.copyfileobj(text, out)
            yield from _text(name, copy, expected)
    else:
        yield from _text(name, file, expected)


def _text(name: str, file: Path, expected: Collection[str]) -> Iterator[Table]:
    start = head(file, MIB).decode(errors="replace")
    if not start.strip():
        return
    if records.JSON.match(start):
        yield from records.tables(name, file)
    elif dumps.DUMPSYS.search(start):
        yield dumps.dumpsys(name, file)
    else:
        yield from grids.delimited(name, file, start, expected)


def _in_memory(source: Any) -> Table:
    if type(source).__module__.startswith("pandas") and hasattr(source, "columns"):
        indexed = [name for name in source.index.names if name is not None and name not in source.columns]
        frame = source.reset_index(indexed) if indexed else source
        places = {name: place for place, name in enumerate(distinct(frame.columns))}
        return Table(
            "the table",
            list(places),
            lambda names: flatten(pl.LazyFrame({name: _from_pandas(frame.iloc[:, places[name]]) for name in names})),
        )
    if isinstance(source, pl.LazyFrame | pl.DataFrame):
        return Table.of("the table", source.lazy())
    if hasattr(source, "__arrow_c_stream__") or isinstance(source, Mapping):
        return Table.of("the table", pl.DataFrame(source).lazy())
    raise InputError(f"Expected a path or a Polars, pandas or Arrow table, and received {type(source).__name__}.")


def _from_pandas(values: Any) -> pl.Series:
    if getattr(values.dtype, "tz", None):
        values = values.dt.tz_convert("UTC")  # Polars has no zones that are a bare offset.
    if values.dtype != object and not str(values.dtype).startswith("period") and find_spec("pyarrow"):
        return pl.Series(pl.from_pandas(values))
    # An object column may mix numbers with text, and without PyArrow, Polars takes few of pandas' other types.
    return pl.Series(values.convert_dtypes().astype("string").to_numpy(object, na_value=None).tolist(), dtype=pl.String)
