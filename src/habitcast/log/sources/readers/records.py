"""JSON: one record on each line, or one document that holds them all."""

import json
import mmap
import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice, pairwise
from typing import Any

import polars as pl

from habitcast.core.errors import InputError
from habitcast.log.sources.readers import dumps
from habitcast.log.sources.table import MALFORMED, Table, explained, flatten, streamed
from habitcast.log.sources.unpack import MAX_LINE, MIB, File, scratch

JSON = re.compile(r'\s*(\{\s*["}]|\[\s*[\[{\]])')
_MAX_DOCUMENT = 1024 * MIB
#: The first block is small, as the first rows are looked at several times.
_FIRST_BLOCK, _BLOCK = MIB // 4, 16 * MIB
_RUNS, _RUN = 50, 20
_FIELD_DEPTH = 3
_WRAPPERS = ("events", "results", "data", "rows", "batch", "items", "records")
_MARK = re.compile(r"\s*(.?)\s*")
# Python writes NaN for a missing value, and an id may have more digits than any integer type.
_DECODER = json.JSONDecoder(parse_constant=lambda _: None, parse_int=str)


def tables(file: File) -> Iterator[Table]:
    """The table in a JSON file, if it holds any record."""
    with _parsing(file.name):
        if _is_lines(file):
            file.check_lines()
            yield _lines(file)
            return
        with file.mapped() as content:
            if len(content) > _MAX_DOCUMENT:
                raise InputError(f"{file.name} is one JSON document of over 1 GiB. Export it as JSON Lines.")
            text = str(content, "utf-8")
        if re.match(r'\s*\{[^{\[]*"buckets"\s*:\s*[{\[]', text):
            yield dumps.activitywatch(file.name, json.loads(text, object_hook=_without_titles)["buckets"])
            return
        with scratch(file.name) as copy:
            # Records are copied as they are written, since as Python's objects they would take ten times the memory.
            for start, end in _records(text):
                copy.stream.write(text[start:end].replace("\n", " ").encode() + b"\n")
            del text
            if copy.stream.tell():
                yield _lines(copy)


@contextmanager
def _parsing(name: str) -> Iterator[None]:
    try:
        with explained(name):
            yield
    except json.JSONDecodeError as error:
        raise InputError(f"{name} is not valid JSON: {error}. Export it again.") from None
    except RecursionError:
        raise InputError(f"{name} nests JSON about 1,000 levels deep or more. Export flatter records.") from None


def _is_lines(file: File) -> bool:
    """Whether the first line is a record that is complete, or cut short, and the second is another."""
    lines = iter(partial(file.rewound().readline, MAX_LINE), b"")
    first, second = islice([*islice(filter(bytes.strip, lines), 2), b"", b""], 2)
    opens_list = first.rstrip().endswith((b"[", b","))
    return first.endswith(b"\n") and not opens_list and all(line.lstrip().startswith(b"{") for line in (first, second))


def _without_titles(value: dict[str, Any]) -> dict[str, Any]:
    if "timestamp" in value or "title" in value:
        return {field: value[field] for field in dumps.ACTIVITYWATCH_FIELDS & value.keys()}
    return value


def _records(text: str) -> Iterator[tuple[int, int]]:
    """Where each record of a document lies: in a list, in a list under one of the usual names, or alone."""
    mark, place = _next(text, 0, "[{")
    if mark == "[":
        place = yield from _items(text, place)
    else:
        listed = False
        while mark != "}" and not text.startswith("}", place):
            name, place = _DECODER.raw_decode(text, place)
            place = _next(text, place, ":")[1]
            if name in _WRAPPERS and not listed and re.compile(r"\[\s*[{\]]").match(text, place):
                listed, place = True, (yield from _items(text, _next(text, place, "[")[1]))
            else:
                place = _DECODER.raw_decode(text, place)[1]
            mark, place = _next(text, place, ",}")
        if not listed:
            yield 0, len(text)
    if text[place:].strip() not in ("", "}" * (mark == "{")):
        raise json.JSONDecodeError("Extra data", text, place)


def _items(text: str, place: int) -> Generator[tuple[int, int], None, int]:
    """The items of the list that has opened before `place`. Returns the place after the list."""
    if text.startswith("]", place):
        return place + 1
    mark = ","
    while mark == ",":
        end = _DECODER.raw_decode(text, place)[1]
        yield place, end
        mark, place = _next(text, end, ",]")
    return place


def _next(text: str, place: int, marks: str) -> tuple[str, int]:
    """The next mark, which must be one of `marks`, and the place of what follows it."""
    found = _MARK.match(text, place)
    if not (found and found[1] and found[1] in marks):
        raise json.JSONDecodeError(f"Expecting {' or '.join(marks)}", text, place)
    return found[1], found.end()


def _lines(file: File) -> Table:
    with file.mapped() as text:
        fields = {".".join(path): path for line in _sample(text) for path in _paths(_record(line), ())}
        spans = list(pairwise(_block_starts(text)))
    fields[MALFORMED] = (MALFORMED,)

    def scan(columns: Sequence[str]) -> pl.LazyFrame:
        # Every field is read as text, which keeps long ids exact and lets unused fields hold anything.
        schema = _schema([fields.get(column) or tuple(column.split(".")) for column in (*columns, MALFORMED)])
        return flatten(streamed(schema, lambda _: (_block(file, span, schema) for span in spans)))

    parents = {path[:-1] for path in fields.values()}
    columns = [column for column, path in fields.items() if path not in parents and column != MALFORMED]
    return Table(file.name, columns, scan, sparse=True)


def _sample(text: mmap.mmap) -> Iterator[bytes]:
    """Runs of lines from all through a file, since exports leave out fields that are null."""
    for place in range(0, len(text), len(text) // _RUNS + 1):
        if place > text.tell():
            text.seek(place)
            text.readline()
        yield from filter(bytes.strip, islice(iter(text.readline, b""), _RUN))


def _block_starts(text: mmap.mmap) -> Iterator[int]:
    """Offsets between lines, the file's end included, so that a large file is read a block at a time."""
    start = 0
    while start < len(text):
        yield start
        start = text.find(b"\n", start + (_BLOCK if start else _FIRST_BLOCK)) + 1 or len(text)
    yield len(text)


def _block(file: File, span: tuple[int, int], schema: dict[str, Any]) -> pl.DataFrame:
    with file.mapped() as whole:
        text = whole[span[0] : span[1]]
    if not text.strip():
        return pl.DataFrame(schema=schema)
    try:
        return pl.read_ndjson(text, schema=schema, ignore_errors=True)
    except pl.exceptions.ComputeError:
        # One broken line makes Polars refuse them all; marked, it counts as one unreadable row.
        with _parsing(file.name):
            marked = "".join(f"{json.dumps(_record(line))}\n" for line in text.split(b"\n") if line.strip())
        return pl.read_ndjson(marked.encode(), schema=schema, ignore_errors=True)


def _record(line: bytes) -> dict[str, Any]:
    try:
        # A line that is cut short may end within a character. A whole one that is not UTF-8 is in another encoding.
        record = _DECODER.decode(line.decode()) if line.rstrip().endswith(b"}") else None
    except json.JSONDecodeError:
        record = None
    return record if isinstance(record, dict) else {MALFORMED: "x"}


def _paths(value: Any, above: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    if isinstance(value, dict) and len(above) < _FIELD_DEPTH:
        for field, inner in value.items():
            if field.startswith(("*", "^")):
                continue  # Polars would take the name for a pattern.
            yield (*above, field)
            yield from _paths(inner, (*above, field))


def _schema(paths: Sequence[tuple[str, ...]]) -> dict[str, Any]:
    inner = {path[0]: [other[1:] for other in paths if other[0] == path[0] and other[1:]] for path in paths}
    return {field: pl.Struct(_schema(rest)) if rest else pl.String for field, rest in inner.items()}
