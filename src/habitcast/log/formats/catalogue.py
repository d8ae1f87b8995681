"""Every format, and which of them a table is in."""

import re
from pathlib import Path

import polars as pl

from habitcast.core.errors import InputError
from habitcast.log.formats import analytics, phones
from habitcast.log.formats.layouts import PLAIN, Format
from habitcast.log.sources.readers.choosing import is_beside
from habitcast.log.sources.table import Table
from habitcast.log.values.columns import present, usual

#: In the order in which they are tried. Android's events go by their values alone, and so come after the vendors'.
FORMATS = {format.name: format for format in (*phones.FORMATS, *analytics.FORMATS, phones.USAGE_EVENTS, PLAIN)}
#: By format, the queries for well-known SQLite files.
QUERIES = {name: format.query for name, format in FORMATS.items() if format.query}
_MAIN_TABLES = "|".join(format.main_table for format in FORMATS.values() if format.main_table)
_SIDE_TABLES = "|".join(format.side_tables for format in FORMATS.values() if format.side_tables)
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
    if table.headerless:
        return bool(format.first_row) and any(
            re.fullmatch(format.first_row or "", "\n".join((cell or "").strip() for cell in row))
            for row in table.head(table.columns, 1).rows()
        )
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


def is_thin_shard(format: Format, table: Table) -> bool:
    """Whether a table with too few of a format's signs can go on from its other shards.

    JSON leaves out the fields that are null in every record, and a short shard may have none of the telling events.
    """
    if table.headerless or format is PLAIN:
        return False
    if format.looks is not None:
        roles = ("time", "event", "app")
        return has(format.signs, table) and all(
            present(format.columns.get(r) or usual(r), table.columns) for r in roles
        )
    return table.sparse and all(present(format.columns.get(role, ()), table.columns) for role in ("time", "event"))


def is_side_table(format: Format, name: str, events: str) -> bool:
    """Whether the vendor puts a file of this name beside events, or a folder of this name beside the file `events`."""
    path = Path(name)
    if _matches(format.side_tables, path.parent.name) and path.parent.absolute() != Path(events).parent.absolute():
        return True
    return _matches(format.side_tables, path.name)


def turn(name: str) -> int:
    """When a file is read: a format's main table first, and what may be a side table once the format is known."""
    parts = Path(name).parts[-2:]
    beside = is_beside(parts[-1]) or any(_matches(_SIDE_TABLES, part) for part in parts)
    return -1 if _matches(_MAIN_TABLES, parts[-1]) else int(beside)


def _matches(pattern: str | None, name: str) -> bool:
    return bool(pattern and re.fullmatch(pattern, name, re.IGNORECASE))
