"""Delimited text: rows of cells, with the header somewhere near the top, or none."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import islice

import polars as pl

from habitcast.core.errors import InputError
from habitcast.log.sources.readers import choosing
from habitcast.log.sources.table import MALFORMED, Table, distinct, explained
from habitcast.log.sources.unpack import File, scratch

#: The first rows, each with the number of the line on which it ends.
_Top = list[tuple[list[str], int]]

_MAX_COLUMNS = 16_384
#: A cell between spaces; and the same, except that a date and the time after it are one cell.
_WORD = r'"[^"]*"|\S+'
_WORD_OR_TIME = r"\d+[-/.]\d+[-/.]\d+ \d\d?:\d\d\S*(?: [AP]M\b| UTC\b| [+-]\d\d:?\d\d\b)?|" + _WORD


def tables(file: File, start: str, expected: Collection[str]) -> Iterator[Table]:
    """The table in a text file that begins with `start`, under the separator that gives the likeliest header."""
    file.check_lines()
    with explained(file.name, csv.Error):
        tops = {separator: _top(start, separator) for separator in ",;\t|" if separator in "," + start}
    scores = {separator: choosing.header([row for row, _ in top], expected)[0] for separator, top in tops.items()}
    separator = max(scores, key=lambda separator: scores[separator])
    if scores[separator][1] == 1 and (spaced := _spaced(file, start, expected, scores[separator])):
        yield spaced
        return
    columns, skip, headerless = _columns(file.name, tops[separator], expected)

    if "\ufffd" in "".join(columns):
        # This raises the complaint about the encoding, which would otherwise be one about the names.
        codecs.getincrementaldecoder("utf-8")().decode(file.head(len(start)))

    def table(source: File) -> Table:
        # One column more than the header has catches the rows that have too many cells.
        frame = pl.scan_csv(
            source.for_polars(),
            has_header=False,
            separator=separator,
            skip_lines=skip,
            schema=dict.fromkeys([*columns, MALFORMED], pl.String),
            truncate_ragged_lines=True,
            missing_columns="insert",
            extra_columns="ignore",
            glob=False,
        )
        return replace(Table.of(file.name, frame, separator=separator), headerless=headerless)

    loose_quote = rf'(?m)^[^"\n]*[^"\n{separator}]"|"[{separator}] +"[^{separator}\r\n]'
    if '"' not in start or not re.search(loose_quote, start):
        yield table(file)
        return
    # Polars cannot take a quote after a space or within a bare cell. The standard library can, and writes it properly.
    with scratch(file.name) as copy, explained(file.name, csv.Error):
        with file.text("utf-8", newline="") as text:
            out = csv.writer(codecs.getwriter("utf-8")(copy.stream), delimiter=separator)
            out.writerows(csv.reader(text, delimiter=separator, skipinitialspace=True))
        yield table(copy)


def _top(start: str, separator: str) -> _Top:
    reader = csv.reader(io.StringIO(start[: csv.field_size_limit()]), delimiter=separator, skipinitialspace=True)
    return [(row, reader.line_num) for row in islice(reader, choosing.HEADER_WITHIN)]


def _columns(name: str, top: _Top, expected: Collection[str]) -> tuple[list[str], int, bool]:
    """The columns' names, the number of lines above the data, and whether the names are only positions."""
    rows = [row for row, _ in top]
    place = choosing.header(rows, expected)[1]
    if len(rows[place]) > _MAX_COLUMNS:
        raise InputError(f"{name} has over {_MAX_COLUMNS:,} columns. Export only those that the log needs.")
    if (first := choosing.first_data_row(rows, place, expected)) is None:
        return distinct(rows[place]), top[place][1], False
    return choosing.positions(len(rows[place])), top[first - 1][1] if first else 0, True


def _spaced(file: File, start: str, expected: Collection[str], as_one: tuple[int, int]) -> Table | None:
    """The table, if spaces part nearly every line into the same number of cells as the header."""
    lines = [line.removeprefix("#") for line in start.split("\n", choosing.HEADER_WITHIN)[: choosing.HEADER_WITHIN]]
    for cell in (_WORD_OR_TIME, _WORD):
        split = [[word.strip('"') for word in re.findall(cell, line)] for line in lines]
        width, count = Counter(len(row) for row in split if row).most_common(1)[0] if any(split) else (0, 0)
        top = [(row, number) for number, row in enumerate(split, 1) if len(row) == width]
        if width < 2 or 2 * count <= sum(map(bool, split)):
            return None
        score = choosing.header([row for row, _ in top], expected)[0]
        # If the header names the date and the time apart, they are two cells.
        names_above = choosing.header(split[: top[0][1]], expected)[0][0]
        if score[0] >= max(as_one[0], names_above) and score > as_one:
            columns, skip, headerless = _columns(file.name, top, expected)
            cells = pl.col("line").str.extract_all(cell)
            frame = (
                pl.scan_lines(file.for_polars(), name="line", glob=False)
                .slice(skip or (top[0][1] - 1))
                .select(cells)
                .select(
                    pl.first().list.get(place, null_on_oob=True).str.strip_chars('"').alias(name)
                    for place, name in enumerate([*columns, MALFORMED])
                )
            )
            return replace(Table.of(file.name, frame, separator=" "), headerless=headerless)
    return None
