"""Delimited text and spreadsheets: rows of cells, with the header somewhere near the top."""

import csv
import io
import re
import zipfile
from collections.abc import Collection, Iterator, Sequence
from functools import reduce
from itertools import islice
from pathlib import Path

import polars as pl

from habitcast.core.errors import InputError
from habitcast.log.sources.table import MALFORMED, Table, distinct, explained
from habitcast.log.sources.unpack import check_lines, scratch
from habitcast.log.values.columns import USUAL, key, usual

Row = Sequence[str | None]

_HEADER_WITHIN = 50
_MAX_COLUMNS = 16_384
_MAX_CELLS = 50_000_000
_KNOWN = frozenset(key(name) for role in USUAL for name in usual(role)) | {"id"}
_USAGE_EVENT = re.compile(r"\d{13}\n.*[^\d\n.-].*\n\d\d?")


def delimited(name: str, file: Path, start: str, expected: Collection[str]) -> Iterator[Table]:
    """The table in a text file that begins with `start`, under the separator that gives the likeliest header."""
    check_lines(name, file)
    with explained(name, csv.Error):
        tops = {separator: _top(start, separator) for separator in ",;\t|"}
    headers = {separator: _header([row for row, _ in top], expected) for separator, top in tops.items()}
    separator = max(headers, key=lambda separator: headers[separator][0])
    header, skip = tops[separator][headers[separator][1]]
    first = [cell.strip() for cell in tops[separator][0][0] if cell.strip()]
    format = "usage-events" if _USAGE_EVENT.fullmatch("\n".join(first)) else None
    if format:
        header, skip = ["time", "app", "event"], 0
    if len(header) > _MAX_COLUMNS:
        raise InputError(f"{name} has over {_MAX_COLUMNS:,} columns. Export only those that the log needs.")

    def table(path: Path) -> Table:
        # One column more than the header has catches the rows that have too many cells.
        schema = dict.fromkeys([*distinct(header), MALFORMED], pl.String)
        frame = pl.scan_csv(
            path,
            has_header=False,
            separator=separator,
            skip_lines=skip,
            schema=schema,
            truncate_ragged_lines=True,
            missing_columns="insert",
            extra_columns="ignore",
            glob=False,
        )
        return Table.of(name, frame, format, separator)

    loose_quote = rf'(?m)^[^"\n]*[^"\n{separator}]"|"[{separator}] +"[^{separator}\r\n]'
    if '"' not in start or not re.search(loose_quote, start):
        yield table(file)
        return
    # Polars cannot take a quote after a space or within a bare cell. The standard library can, and writes it properly.
    with scratch() as copy, explained(name, csv.Error):
        with file.open(encoding="utf-8", newline="") as text, copy.open("w", encoding="utf-8", newline="") as out:
            csv.writer(out, delimiter=separator).writerows(csv.reader(text, delimiter=separator, skipinitialspace=True))
        yield table(copy)


def sheets(name: str, file: Path, expected: Collection[str]) -> Iterator[Table]:
    """The sheet of a workbook with the likeliest header, and any others that have the same columns."""
    from fastexcel import FastExcelError

    _check_extent(name, file)
    with explained(name, FastExcelError):
        book = pl.read_excel(
            file.read_bytes(), sheet_id=0, has_header=False, infer_schema_length=0, raise_if_empty=False
        )
    found = []
    for title, sheet in book.items():
        if sheet.height:
            score, row = _header(sheet.head(_HEADER_WITHIN).rows(), expected)
            body = sheet.slice(row + 1)
            body.columns = distinct(sheet.row(row))
            found.append((score, Table.of(f"{name}/{title}" if len(book) > 1 else name, body.lazy())))
    if found:
        best = max(found, key=lambda scored: scored[0])[1]
        yield from (table for _, table in found if table.columns == best.columns)


def _check_extent(name: str, file: Path) -> None:
    """A sheet is read as a full grid, so one stray cell in a far corner could exhaust memory."""
    with zipfile.ZipFile(file) as book:
        for member in (member for member in book.namelist() if "worksheets/" in member):
            with book.open(member) as sheet:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,7})"', sheet.read(4096))
            if (
                corner
                and reduce(lambda total, letter: 26 * total + letter - 64, corner[1], 0) * int(corner[2]) > _MAX_CELLS
            ):
                raise InputError(
                    f"A sheet of {name} reaches the cell {(corner[1] + corner[2]).decode()}, past the limit of "
                    f"{_MAX_CELLS:,} cells. Delete stray cells, or save it as CSV."
                )


def _top(start: str, separator: str) -> list[tuple[list[str], int]]:
    """The first rows, each with the number of the line on which it ends."""
    reader = csv.reader(io.StringIO(start[: csv.field_size_limit()]), delimiter=separator, skipinitialspace=True)
    return [(row, reader.line_num) for row in islice(reader, _HEADER_WITHIN)]


def _header(rows: Sequence[Row], expected: Collection[str]) -> tuple[tuple[int, int], int]:
    """The score and the index of the row most like a header: most known names, then most cells, then earliest."""
    known = _KNOWN | {key(name) for name in expected}
    widths = [sum(bool(cell and cell.strip()) for cell in row) for row in rows]
    # Titles are narrower than the table, and only a row of group names can be as wide and still lie above the header.
    full = widths.index(max(widths))
    scores = [
        (len(known.intersection(map(key, row))) - (index > full), width)
        for index, (row, width) in enumerate(zip(rows[: full + 2], widths, strict=False))
    ]
    return max(scores), scores.index(max(scores))
