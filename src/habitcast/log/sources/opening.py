"""Open any source as `Table`s. A file's kind is told by its content, never by its ending."""

import codecs
import json
import os
import re
import shutil
import sys
from collections.abc import Collection, Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePath
from urllib.parse import unquote

import polars as pl

from habitcast.core.display.progress import track
from habitcast.core.errors import InputError
from habitcast.log.sources import frames, remote
from habitcast.log.sources.paths import ROUTINE, SIDE_TABLE, find, is_data, is_remote, redact
from habitcast.log.sources.readers import delimited, dumps, records, sheets, sqlite
from habitcast.log.sources.table import Request, Table, explained
from habitcast.log.sources.unpack import DAMAGE, MIB, File, Unpacker, scratch
from habitcast.log.values.columns import key, present, usual

_STDIN, _SQLITE_URL = "standard input", "sqlite:///"
_UNSUPPORTED = {
    rb"Obj\x01": "an Avro file",
    rb"ORC[^\w ,;|\"]": "an ORC file",
    rb"(?s).{8}DUCK": "a DuckDB database",
    rb"PGDMP": "a PostgreSQL dump",
    rb"\x04\x22\x4d\x18": "packed with LZ4",
    rb"\xff\x06\0\0sNaPpY": "packed with Snappy",
    rb"7z\xbc\xaf|Rar!\x1a": "packed with 7-Zip or RAR",
    rb"%PDF-": "a PDF document",
    rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table)": "XML or HTML",
}
_SUPPORTED = "CSV, JSON, Parquet, Arrow, Excel or SQLite"


def describe(source: object, request: Request | None = None) -> tuple[str, tuple[Path, ...]]:
    """What messages call a source, and its files. Those passed over go into the `request`."""
    if not isinstance(source, str | os.PathLike):
        return "the table", ()
    if is_remote(source) and not str(source).startswith(_SQLITE_URL):
        return _STDIN if source == "-" else redact(str(source)), ()
    files, skipped = find(str(source).removeprefix(_SQLITE_URL))
    if request:
        request.skipped |= skipped
    return str(source), tuple(files)


def open_tables(
    source: object, files: Collection[Path], expected: Collection[str] = (), request: Request | None = None
) -> Generator[Table]:
    """Each table in turn, readable until the next is asked for. `expected` is the only `Request` that most need."""
    request = request or Request(expected)
    with frames.any_zone():
        for path in track(files, "Reading") if files else ():
            alone = len(files) == 1 and not request.header
            with explained(str(path), *DAMAGE):
                yield from _files(Unpacker(str(path), request).path(path), request, str(path) if alone else None)
        if files:
            return
        if not is_remote(source):
            _refuse_choice("A table in memory", request)
            with explained("the table"):
                table = frames.in_memory(source)
            yield table
        elif source != "-":
            yield remote.table(str(source), request)
        elif sys.stdin is None or sys.stdin.isatty():
            raise InputError("Nothing is piped to standard input. Pipe the log in, or give its path in place of -.")
        else:
            with explained(_STDIN, *DAMAGE):
                yield from _files(Unpacker(_STDIN, request).pipe(sys.stdin.buffer), request, _STDIN)


def _files(files: Iterable[File], request: Request, named: str | None) -> Iterator[Table]:
    """The tables of some files. Only the one that the user `named` is read whatever it is called."""
    for file in files:
        if file.name != named and request.is_side_table(file.name):
            request.skipped[file.name] = SIDE_TABLE
            continue
        tables = _file(file, request) if file.name == named or is_data(file.name) else _if_alike(file, request)
        with explained(file.name):
            for table in tables:
                # The later parts of a table that was cut up have no header.
                if table.headerless and len(table.columns) == len(request.header):
                    table = table.headed(request.header)
                elif not table.headerless:
                    request.header = table.columns
                yield _with_folders(table)


def _if_alike(file: File, request: Request) -> Iterator[Table]:
    """A file with an unknown ending is part of the log if it has the columns of the files before it."""
    own = {key(name) for name in request.header}
    wanted = [*request.expected, *usual("time"), *usual("date")]
    request.skipped[file.name] = "an unknown ending, and not the log's columns"
    with suppress(InputError), explained(file.name):
        for table in _file(file, request):
            if table.headerless:
                alike = len(table.columns) == len(request.header) or not own
            elif own:
                alike = 2 * len(own & set(map(key, table.columns))) > len(own)
            else:
                alike = bool(present(wanted, table.columns))
            if alike:
                request.skipped.pop(file.name, None)
                yield table


def _with_folders(table: Table) -> Table:
    """Hive and Spark move a column's value to a folder's name, such as `event=purchase`."""
    pairs = (part.split("=", 1) for part in PurePath(table.name).parent.parts if re.fullmatch(r"\w+=.+", part))
    # A role that the table fills stays its own. Beside a time, a folder's date may be the day of arrival.
    roles = [(*usual("time"), *usual("date")), *map(usual, ("user", "event", "app", "amount"))]
    taken = {key(name) for names in (table.columns, *roles) if present(names, table.columns) for name in names}
    values = {
        name: pl.lit(None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value), pl.String)
        for name, value in pairs
        if key(name) not in taken
    }

    def scan(names: Sequence[str]) -> pl.LazyFrame:
        return table.scan([name for name in names if name not in values] or table.columns[:1]).with_columns(**values)

    return replace(table, columns=[*table.columns, *values], scan=scan) if values and not table.headerless else table


def _file(file: File, request: Request) -> Iterator[Table]:
    start = file.head(MIB)
    if start.startswith(b"SQLite format 3\0"):
        yield from sqlite.tables(file, request)
        return
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")) and not request.query:
        yield from sheets.tables(file, request)
        return
    _refuse_choice(file.name, request)
    if start.startswith(b"PAR1"):
        yield Table.of(file.name, pl.scan_parquet(file.for_polars(), glob=False))
    elif start.startswith(b"ARROW1"):
        yield Table.of(file.name, pl.scan_ipc(file.for_polars(), glob=False))
    elif kind := _unsupported(file.name, start):
        raise InputError(f"{file.name} is {kind}, which habitcast does not read. Export it as {_SUPPORTED}.")
    else:
        yield from _decoded(file, start, request)


def _refuse_choice(name: str, request: Request) -> None:
    if request.table or request.query:
        raise InputError(f"{name} is no database. Leave out {'--query' if request.query else '--table'}.")


def _unsupported(name: str, start: bytes) -> str | None:
    found = (kind for magic, kind in _UNSUPPORTED.items() if re.match(magic, start))
    # Brotli leaves no mark.
    return next(found, "packed with Brotli" if name.lower().endswith(".br") else None)


def _decoded(file: File, start: bytes, request: Request) -> Iterator[Table]:
    encoding = request.encoding or json.detect_encoding(start)
    try:
        "".encode(encoding)
    except LookupError:
        raise InputError(f"Unknown encoding {encoding!r}. Give a name such as --encoding 'cp1252'.") from None
    if encoding == "utf-8" and b"\0" in start[:12]:
        raise InputError(f"{file.name} is not {_SUPPORTED}. Save it as one of those.")
    if encoding == "utf-8" and b"\r" not in start.replace(b"\r\n", b"").rstrip():
        yield from _text(file, request)
        return
    # Polars reads only UTF-8 whose lines end in a line feed.
    with scratch(file.name) as copy:
        with file.text("utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding) as text:
            shutil.copyfileobj(text, codecs.getwriter("utf-8")(copy.stream))
        yield from _text(copy, request)


def _text(file: File, request: Request) -> Iterator[Table]:
    start = file.head(MIB).decode(errors="replace")
    if not start.strip():
        request.skipped[file.name] = ROUTINE
    elif records.JSON.match(start):
        yield from records.tables(file)
    elif below := re.match(r'(?:(?:#|//|`{3}).*\n\s*+)++(?=\[?\s*\{\s*")', start):
        raise InputError(f"{file.name} has {below[0].splitlines()[0][:60]!r} above its JSON. Remove that line.")
    elif dumps.DUMPSYS.search(start):
        yield dumps.dumpsys(file)
    else:
        yield from delimited.tables(file, start, request.expected)
