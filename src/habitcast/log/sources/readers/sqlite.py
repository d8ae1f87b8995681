"""SQLite files, which are only ever opened for reading."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing

import polars as pl

from habitcast.core.errors import InputError
from habitcast.log.sources.paths import SIDE_TABLE
from habitcast.log.sources.readers import choosing
from habitcast.log.sources.readers.choosing import quoted
from habitcast.log.sources.table import Request, Table, distinct, explained, streamed
from habitcast.log.sources.unpack import File
from habitcast.log.values.columns import listing

_BATCH = 10_000
#: In a file's header, the place of two bytes that are 2 if it keeps a write-ahead log.
_JOURNAL_MODE = slice(18, 20)


def tables(file: File, request: Request) -> Iterator[Table]:
    """The result of the user's query or of a format's own; else the table named, or those that hold the log."""
    with explained(file.name, sqlite3.Error), closing(_connect(file)) as database:
        if request.query:
            yield _table(file.name, database, request.query.strip().rstrip(";"))
            return
        listed = database.execute(
            "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite!_%' ESCAPE '!' "
            "AND sql NOT LIKE 'CREATE VIRTUAL%' ORDER BY name"
        )
        columns = {
            title: [name for (name,) in database.execute("SELECT name FROM pragma_table_info(?)", [title])]
            for (title,) in listed.fetchall()
        }
        for format, known in request.queries.items():
            if not request.table and (query := known(columns)):
                yield _table(file.name, database, query, format)
                return
        chosen = _choose(file.name, columns, request)
        if not request.table:
            request.skipped |= {
                f"{file.name}/{title}": "a table with other columns" for title in columns if title not in chosen
            }
        for title in chosen:
            if request.is_side_table(f"{file.name}/{title}") and not request.table:
                request.skipped[f"{file.name}/{title}"] = SIDE_TABLE
            else:
                yield _table(f"{file.name}/{title}", database, f"SELECT * FROM {quoted(title)}")


def _connect(file: File) -> sqlite3.Connection:
    if file.path:
        # With no log beside it there is nothing to catch up on, and SQLite would leave an empty one there.
        settled = file.head(20)[_JOURNAL_MODE] == b"\2\2" and not file.path.with_name(f"{file.path.name}-wal").exists()
        uri = f"{file.path.resolve().as_uri()}?mode=ro&immutable={settled:d}"
        database = sqlite3.connect(uri, uri=True, check_same_thread=False)
    else:
        content = bytearray(file.rewound().read())
        content[_JOURNAL_MODE] = b"\1\1"
        database = sqlite3.connect(":memory:", check_same_thread=False)
        database.deserialize(content)
    database.execute("PRAGMA query_only = ON")
    database.execute("PRAGMA trusted_schema = OFF")
    return database


def _choose(name: str, columns: dict[str, list[str]], request: Request) -> list[str]:
    if request.table:
        return [choosing.table_named(request.table, list(columns), name)]
    if any(request.turn(title) < 0 for title in columns):
        return sorted(columns, key=request.turn)
    found = list(choosing.candidates(columns, request.expected) or columns)
    # A log may be kept in one table for each month, but orders and visits with like columns are two logs.
    if len({(tuple(columns[title]), title.rstrip("0123456789_-")) for title in found}) > 1:
        raise InputError(
            f"Several tables of {name} could be the log: {listing(found)}. Name one with --table, or give --query."
        )
    return found


def _table(name: str, database: sqlite3.Connection, query: str, format: str | None = None) -> Table:
    """A query's result. A column may mix numbers and text, so all are read as text."""
    own = [column[0] for column in database.execute(f"SELECT * FROM (\n{query}\n) LIMIT 0").description]
    columns = dict(zip(distinct(own), map(quoted, own), strict=True))

    def scan(names: Sequence[str]) -> pl.LazyFrame:
        schema = dict.fromkeys(names, pl.String)
        cells = ", ".join(
            f"CASE typeof({each}) WHEN 'blob' THEN hex({each}) ELSE CAST({each} AS TEXT) END"
            for each in map(columns.__getitem__, schema)
        )

        def batches(_rows: int | None) -> Iterator[pl.DataFrame]:
            with (
                explained(name, sqlite3.Error),
                closing(database.execute(f"SELECT {cells} FROM (\n{query}\n)")) as rows,
            ):
                while batch := rows.fetchmany(_BATCH):
                    yield pl.DataFrame(list(zip(*batch, strict=True)), schema, orient="col")

        return streamed(schema, batches)

    return Table(name, list(columns), scan, format)
