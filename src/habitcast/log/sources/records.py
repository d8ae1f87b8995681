"""JSON: one record on each line, or one document that holds them all."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

import polars as pl

from habitcast.core.errors import InputError
from habitcast.log.sources import dumps
from habitcast.log.sources.table import MALFORMED, Table, flatten
from habitcast.log.sources.unpack import MAX_LINE, MIB, check_lines, scratch

JSON = re.compile(r'\s*(\{\s*["}]|\[\s*[\[{\]])')
_MAX_DOCUMENT = 1024 * MIB
_BLOCK = 64 * MIB
_RUNS, _RUN = 50, 20
_FIELD_DEPTH = 3


def tables(name: str, file: Path) -> Iterator[Table]:
    """The table in a JSON file, if it holds any record."""
    with file.open("rb") as stream:
        top = [line.strip() for line in islice(filter(bytes.strip, iter(lambda: stream.readline(MAX_LINE), b"")), 2)]
    if len(top) > 1 and all(line.startswith(b"{") for line in top):
        check_lines(name, file)
        yield _lines(name, file)
        return
    if file.stat().st_size > _MAX_DOCUMENT:
        raise InputError(f"{name} is one JSON document of over 1 GiB. Export it as JSON Lines.")
    try:
        document = _load(name, file.read_bytes())
    except json.JSONDecodeError as error:
        raise InputError(f"{name} is not valid JSON: {error}. Export it again.") from None
    if isinstance(document, dict) and "buckets" in document:
        yield dumps.activitywatch(name, document["buckets"])
        return
    if isinstance(document, dict):
        wrapped = (document.get(field) for field in ("events", "results", "data", "rows", "batch"))
        document = next((value for value in wrapped if isinstance(value, list)), [document])
    if document:
        with scratch() as copy:
            copy.write_text("".join(f"{json.dumps(record)}\n" for record in document))
            yield _lines(name, copy)


def _sample(file: Path) -> Iterator[bytes]:
    """Runs of lines from all through a file, since exports leave out fields that are null."""
    size = file.stat().st_size
    with file.open("rb") as stream:
        for place in range(0, size, size // _RUNS + 1):
            if place > stream.tell():
                stream.seek(place)
                stream.readline()
            yield from filter(bytes.strip, islice(stream, _RUN))


def _lines(name: str, file: Path) -> Table:
    fields = {".".join(path): path for line in _sample(file) for path in _paths(_record(name, line), ())}
    fields[MALFORMED] = (MALFORMED,)

    def scan(columns: Sequence[str]) -> pl.LazyFrame:
        # Every field is read as text, which keeps long ids exact and lets unused fields hold anything.
        schema = _schema([fields[column] for column in (*columns, MALFORMED)])
        return flatten(pl.concat(pl.defer(partial(_block, name, file, span, schema), schema=schema) for span in spans))

    spans = list(pairwise(_block_starts(file)))
    parents = {path[:-1] for path in fields.values()}
    return Table(name, [column for column, path in fields.items() if path not in parents and column != MALFORMED], scan)


def _block_starts(file: Path) -> Iterator[int]:
    """Offsets between lines, the file's end included, so that a large file is read a block at a time."""
    size, start = file.stat().st_size, 0
    with file.open("rb") as stream:
        while start < size:
            yield start
            start = stream.seek(start + _BLOCK) + len(stream.readline())
    yield size


def _block(name: str, file: Path, span: tuple[int, int], schema: dict[str, Any]) -> pl.DataFrame:
    with file.open("rb") as stream:
        text = stream.read(span[1] - stream.seek(span[0]))
    try:
        return pl.read_ndjson(text, schema=schema, ignore_errors=True)
    except pl.exceptions.ComputeError:
        # One broken line makes Polars refuse them all; marked, it counts as one unreadable row.
        marked = "".join(f"{json.dumps(_record(name, line))}\n" for line in text.split(b"\n") if line.strip())
        return pl.read_ndjson(marked.encode(), schema=schema, ignore_errors=True)


def _record(name: str, line: bytes) -> dict[str, Any]:
    try:
        record = _load(name, line)
    except (json.JSONDecodeError, UnicodeError):
        record = None
    return record if isinstance(record, dict) else {MALFORMED: "x"}


def _load(name: str, text: bytes) -> Any:
    try:
        # Python writes NaN for a missing value, and an id may have more digits than any integer type.
        return json.loads(text, parse_constant=lambda _: None, parse_int=str)
    except RecursionError:
        raise InputError(f"{name} nests JSON about 1,000 levels deep or more. Export flatter records.") from None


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
