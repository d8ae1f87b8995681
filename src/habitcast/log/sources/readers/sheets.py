"""Excel workbooks, new and old."""

import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from typing import IO

import polars as pl

from habitcast.core.errors import InputError
from habitcast.log.sources.paths import ROUTINE
from habitcast.log.sources.readers import choosing
from habitcast.log.sources.table import Request, Table, distinct, explained
from habitcast.log.sources.unpack import MIB, File

#: A sheet may span this many cells, or one for each 8 bytes of its XML if that is more. A filled cell takes over 20.
_ALWAYS_ALLOWED, _BYTES_A_CELL = 2_000_000, 8
_MAX_CELLS = 50_000_000
_FILLED = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]{1,3})(\d{1,7})"[^>]*(?<!/)>')
#: The record in which a sheet of an old workbook states its first and last row and column.
_DIMENSIONS = re.compile(rb"\0\x02\x0e\0..\0\0(..[\0\x01]\0).\0(.[\0\x01])\0\0", re.DOTALL)


def tables(file: File, request: Request) -> Iterator[Table]:
    """The sheets that hold the log."""
    from fastexcel import FastExcelError

    if file.head(2) == b"PK":
        _check_extent(file)
    else:
        _check_old_extent(file)
    with explained(file.name, FastExcelError):
        book = pl.read_excel(
            file.rewound().read(), sheet_id=0, has_header=False, infer_schema_length=0, raise_if_empty=False
        )
    names = {title: f"{file.name}/{title}" if len(book) > 1 else file.name for title in book}
    found = {title: _table(names[title], sheet, request) for title, sheet in book.items() if sheet.height}
    if request.table:
        chosen = [choosing.table_named(request.table, list(found), file.name)]
    else:
        chosen = _choose(found, {title: sheet.height for title, sheet in book.items()}, request) if found else []
    for title in book:
        if title in chosen:
            yield found[title]
        elif not request.table:
            request.skipped[names[title]] = "a sheet with other columns" if title in found else ROUTINE


def _table(name: str, sheet: pl.DataFrame, request: Request) -> Table:
    top = sheet.head(choosing.HEADER_WITHIN).rows()
    place = choosing.header(top, request.expected)[1]
    first = choosing.first_data_row(top, place, request.expected)
    body = sheet.slice(place + 1 if first is None else first)
    body.columns = distinct(top[place]) if first is None else choosing.positions(sheet.width)
    return replace(Table.of(name, body.lazy()), headerless=first is not None)


def _choose(sheets: dict[str, Table], heights: dict[str, int], request: Request) -> list[str]:
    """The sheets whose user and time columns cover the most rows, and any others that play the same roles."""
    roles = choosing.candidates({title: table.columns for title, table in sheets.items()}, request.expected)
    if not roles:
        largest = sheets[max(sheets, key=heights.__getitem__)]
        return [title for title, table in sheets.items() if table.columns == largest.columns]
    kinds = {title: (own.get("named", ""), own.get("user"), own.get("time")) for title, own in roles.items()}
    rows = Counter[object]()
    for title, kind in kinds.items():
        rows[kind] += heights[title]
    best = max(roles, key=lambda title: (len(kinds[title][0]), "user" in roles[title], rows[kinds[title]]))
    chosen: list[str] = []
    for title, table in sheets.items():
        alike = title in roles and (kinds[title] == kinds[best] or roles[title].keys() == roles[best].keys())
        # Rows that overflow a sheet go on in the next, with no header.
        if alike or (table.headerless and chosen and len(table.columns) == len(sheets[chosen[-1]].columns)):
            chosen.append(title)
    return chosen


def _check_extent(file: File) -> None:
    """A sheet is read as a full grid, so one stray cell in a far corner would take memory out of all proportion."""
    with zipfile.ZipFile(file.rewound()) as book:
        members = [member for member in book.infolist() if re.search(r"worksheets/[^/]*\.xml$", member.filename)]
        if not members:
            raise InputError(f"{file.name} is an office document that habitcast does not read. Save it as xlsx or CSV.")
        for member in members:
            limit = min(_MAX_CELLS, max(_ALWAYS_ALLOWED, member.file_size // _BYTES_A_CELL))
            with book.open(member) as sheet:
                stated = re.search(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,7})"', sheet.read(4096))
                # What a sheet says of its extent may count empty cells, or be wrong. Looking is slow for a large one.
                if stated and _cells(stated[1], int(stated[2])) <= limit and member.file_size > 4 * MIB:
                    continue
                sheet.seek(0)
                column, row = _corner(sheet)
            if _cells(column, row) > limit:
                raise InputError(
                    f"A sheet of {file.name} reaches the cell {column.decode()}{row}, past the limit of {limit:,} "
                    "cells for a sheet of its size. Delete stray cells, or save it as CSV."
                )


def _check_old_extent(file: File) -> None:
    with file.mapped() as content:
        limit = max(_ALWAYS_ALLOWED, len(content))
        sizes = [[int.from_bytes(count, "little") for count in found] for found in _DIMENSIONS.findall(content)]
    for rows, columns in sizes:
        if rows * columns > limit:
            raise InputError(
                f"A sheet of {file.name} reaches row {rows:,} and column {columns}, past the limit of {limit:,} "
                "cells for a file of its size. Delete stray cells, or save it as CSV."
            )


def _corner(sheet: IO[bytes]) -> tuple[bytes, int]:
    """The last column and the last row that have a filled cell."""
    column, row, rest = b"", 0, b""
    while block := sheet.read(MIB):
        for letters, number in _FILLED.findall(rest + block):
            column, row = max(column, letters, key=lambda each: (len(each), each)), max(row, int(number))
        rest = block[-200:]
    return column, row


def _cells(column: bytes, row: int) -> int:
    return reduce(lambda total, letter: 26 * total + letter - 64, column, 0) * row
