"""Every format, and which of them a table is in."""

import re
from pathlib import PurePath

import polars as pl

from habitcast.core.errors import InputError
from habitcast.log.formats import analytics, phones
from habitcast.log.formats.layouts import PLAIN, Format
from habitcast.log.sources.table import Table
from habitcast.log.values.columns import present, usual

#: In the order in which they are tried. Android's events go by their values alone, and so come after the vendors'.
FORMATS = {format.name: format for format in (*phones.FORMATS, *analytics.FORMATS, phones.USAGE_EVENTS, PLAIN)}
#: How many rows `Format.looks` sees.
FIRST_ROWS = 200


def by_name(name: str) -> Format:
    """The format that the user named."""
    if name.lower() not in FORMATS:
        raise InputError(f"Unknown format {name!r}. Give --format one of: {', '.join(FORMATS)}.")
    return FORMATS[name.lower()]


def recognise(table: Table, likely: str | None) -> Format:
    """The first format whose signs the table shows, starting with that of the files before it, or of a model."""
    if table.format:
        return FORMATS[table.format]
    known = [format for format in FORMATS.values() if format.signs or format.looks is not None]
    known.sort(key=lambda format: format.name != likely)
    return next((format for format in known if fits(format, table)), PLAIN)


def has(signs: tuple[str, ...], table: Table) -> bool:
    """Whether the table has a column for each sign."""
    return all(present(sign.split("|"), table.columns) for sign in signs)


def fits(format: Format, table: Table) -> bool:
    """Whether a table has a format's columns, and first rows that look like it."""
    if table.headerless and len(format.positions) == len(table.columns):
        table = table.headed(format.positions)
    if not has(format.signs, table) or present(format.foreign, table.columns):
        return False
    if format.looks is None:
        return True
    found = {role: present(format.columns.get(role) or usual(role), table.columns) for role in ("event", "app")}
    if not all(found.values()):
        return False
    sample = table.head([names[0] for names in found.values()], FIRST_ROWS)
    if any(dtype.is_nested() for dtype in sample.dtypes):
        return False
    roles = {role: pl.col(names[0]).cast(pl.String) for role, names in found.items()}
    return bool(sample.select(**roles).select(format.looks).item())


def is_side_table(format: Format, name: str) -> bool:
    """Whether a file, or the folder of shards that it lies in, is one that the format's vendor puts beside events."""
    return any(_matches(format.side_tables, part) for part in PurePath(name).parts[-2:])


def turn(name: str) -> int:
    """When a file is read: a format's main table first, and what may be a side table once the format is known."""
    if any(_matches(format.main_table, PurePath(name).name) for format in FORMATS.values()):
        return -1
    return int(any(is_side_table(format, name) for format in FORMATS.values()))


def _matches(pattern: str | None, name: str) -> bool:
    return bool(pattern and re.fullmatch(pattern, name, re.IGNORECASE))
