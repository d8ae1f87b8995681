"""A table whose columns are known before any of them is read, and the request for a source's tables."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl
from polars.io.plugins import register_io_source

from habitcast.core.errors import InputError
from habitcast.log.sources.paths import redact
from habitcast.log.values.zones import known_zone

#: The column in which a text file's rows hold something only if they are malformed.
MALFORMED = "\0malformed"
#: Given a SQLite file's tables and their columns, the query for its log; None if it is of another kind.
Query = Callable[[Mapping[str, Collection[str]]], str | None]


@dataclass(frozen=True)
class Table:
    """One file, sheet, or table in a database or in memory. A nested field is the column `outer.inner`."""

    name: str
    columns: Sequence[str]
    #: Gives at least the columns asked for, and perhaps `MALFORMED`.
    scan: Callable[[Sequence[str]], pl.LazyFrame]
    #: The format, where the file's own structure settles it.
    format: str | None = None
    #: The separator of delimited text, whose cells may be escaped.
    separator: str | None = None
    #: Whether the columns are called "1", "2", ... for want of a header.
    headerless: bool = False
    #: Whether `columns` come from a sample of records, so that `scan` may also be asked for fields that it missed.
    sparse: bool = False
    #: Whether it had a column for each day, so that a row with no amount is a day without use.
    by_day: bool = False

    @classmethod
    def of(cls, name: str, frame: pl.LazyFrame, format: str | None = None, separator: str | None = None) -> "Table":
        """Wrap a frame, with the fields of its structs as columns of their own."""
        frame = flatten(frame)
        schema = frame.collect_schema()
        names = [name for name in schema if name != MALFORMED]
        columns = dict(zip(names, distinct(names), strict=True))
        # Arrow allows zones such as +05:30, with which Polars can do nothing but convert them.
        zones = {name: stated for name in names if (stated := getattr(schema[name], "time_zone", None))}
        frame = frame.rename(columns).with_columns(
            pl.col(columns[name]).dt.convert_time_zone(known_zone(stated) or "UTC") for name, stated in zones.items()
        )
        return cls(name, list(columns.values()), lambda _: frame, format, separator)

    def head(self, names: Sequence[str], rows: int) -> pl.DataFrame:
        """The first rows of some columns."""
        return self.scan(names).select(pl.col(name) for name in dict.fromkeys(names)).head(rows).collect()

    def headed(self, names: Sequence[str]) -> "Table":
        """A headerless table with these names for its first columns."""
        renamed = dict(zip(self.columns, distinct(names), strict=False))
        frame = self.scan(self.columns).rename(renamed)
        columns = [renamed.get(name, name) for name in self.columns]
        return replace(self, columns=columns, scan=lambda _: frame, headerless=False)


@dataclass
class Request:
    """What is wanted from a source, and what has been found in it so far."""

    #: Names of columns that help to find a header, or the sheet that is meant.
    expected: Collection[str] = ()
    encoding: str | None = None
    table: str | None = None
    query: str | None = None
    #: By format, the queries for well-known SQLite files.
    queries: Mapping[str, Query] = field(default_factory=dict)
    #: By its name, when a file is read: -1 for the main table of an export, and 1 for what may be a side table.
    turn: Callable[[str], int] = lambda _: 0
    #: By its name, whether a file is a side table.
    is_side_table: Callable[[str], bool] = lambda _: False

    #: The columns of the latest table with a header.
    header: Sequence[str] = ()
    #: The files, sheets and tables that were not read, each with the reason.
    skipped: dict[str, str] = field(default_factory=dict)


def streamed(schema: Mapping[str, Any], batches: Callable[[int | None], Iterator[pl.DataFrame]]) -> pl.LazyFrame:
    """A frame whose `batches` are made afresh for each query. They are told how many rows it needs, if not all."""

    def source(
        wanted: list[str] | None, predicate: pl.Expr | None, rows: int | None, _size: int | None
    ) -> Iterator[pl.DataFrame]:
        for batch in batches(rows):
            part = batch if rows is None else batch.head(rows)
            part = part if predicate is None else part.filter(predicate)
            yield part if wanted is None else part.select(wanted)
            if rows is not None and (rows := rows - batch.height) <= 0:
                return

    return register_io_source(source, schema=pl.Schema(schema))


def flatten(frame: pl.LazyFrame) -> pl.LazyFrame:
    """Replace each struct by its fields, at any depth."""
    while structs := [name for name, dtype in frame.collect_schema().items() if isinstance(dtype, pl.Struct)]:
        frame = frame.unnest(pl.selectors.by_name(structs), separator=".")
    return frame


def distinct(names: Iterable[object]) -> list[str]:
    """Column names that Polars can select by. Spaces, which `key` ignores, set repeats and patterns apart."""
    seen: dict[str, int] = {}
    result = []
    for name in names:
        text = "" if name is None else str(name).strip()
        seen[text] = seen.get(text, -1) + 1
        result.append(" " * text.startswith(("*", "^")) + text + " " * seen[text])
    return result


@contextmanager
def explained(name: str, *errors: type[BaseException]) -> Iterator[None]:
    """Turn a library's complaint about the file `name` into a message for the user."""
    expected: tuple[type[BaseException], ...] = (
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
        UnicodeError,
        OSError,
        *errors,
    )
    try:
        yield
    except expected as error:
        cause = redact(str(getattr(error, "strerror", None) or error).partition("\n")[0])[:200]
        if isinstance(error, UnicodeError) or re.search("utf-?8", cause, re.IGNORECASE):
            tried = getattr(error, "encoding", "utf-8")
            raise InputError(
                f"{name} is not {'UTF-8 text' if tried.startswith('utf-8') else 'text in the encoding given'}. "
                "Name its encoding, as in --encoding 'cp1252', or save it again as \"CSV UTF-8\" or xlsx."
            ) from None
        if "CSV malformed" in cause or 'could not parse `"' in cause:
            raise InputError(
                f'{name} has a stray or unclosed " mark. Put such a cell in quotes, and double the marks inside it.'
            ) from None
        raise InputError(f"Cannot read {name}: {cause!r}. Check the file, or export it again.") from None
