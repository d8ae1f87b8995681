"""A table's spare columns, which have no role: those that are carried along with the log, and a glimpse of the rest."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from habitcast.log.events import KEPT
from habitcast.log.formats.layouts import Format
from habitcast.log.formats.roles import Roles
from habitcast.log.planning.rows import RowReader
from habitcast.log.sources.table import Table
from habitcast.log.values import cells
from habitcast.log.values.columns import key, named, present

_FIRST_ROWS = 5_000
#: A table with no user column may be sorted by its users, so more of it is needed to see a second one.
_FIRST_ROWS_WITHOUT_USERS = 200_000
_MOST_COLUMNS = 64
_MOST_TRAITS, _MOST_GROUPS = 8, 200
_TRAIT = re.compile(
    r"(country(code)?|region|platform|os(name)?|operatingsystem|version(name|string)?|language|locale|plan|tier"
    r"|channel|source|medium|devicecategory|devicetype|brand(name)?)$"
)


def kept_columns(table: Table, options: Mapping[str, Any], traits: Sequence[str]) -> Roles:
    """The roles of the columns to carry along: all of `keep`, and those of `wanted` and `traits` that are there."""
    optional = {name: present([name], table.columns)[:1] for name in (*options.get("wanted", ()), *traits)}
    required = {name: [named(name, table.columns, table.name)] for name in options.get("keep", ())}
    return {KEPT + name: found for name, found in (optional | required).items() if found}


def find_traits(table: Table, format: Format, columns: Roles) -> list[str]:
    """Columns that sort users into a few groups, such as a country or an app's version."""
    spare = sorted(_spare(table, columns), key=lambda name: (not _TRAIT.search(key(name)), len(name)))
    # A vendor's export has a hundred columns, of which only the well-known ones say anything about a person.
    spare = [name for name in spare if format.usual_names or _TRAIT.search(key(name))][:_MOST_COLUMNS]
    found = []
    for values in _head(table, spare, _FIRST_ROWS) if spare else ():
        groups = values.drop_nulls().n_unique()
        # The first rows may all have one version.
        least = 1 if _TRAIT.search(key(values.name)) else 2
        if not values.dtype.is_temporal() and least <= groups <= min(_MOST_GROUPS, values.count() / 2):
            found.append(values.name)
    return found[:_MOST_TRAITS]


def glimpse(table: Table, format: Format, columns: Roles, reader: RowReader) -> pl.DataFrame | None:
    """The first normalised rows, with every spare column kept, for the checks to see what else could be meant."""
    if not (spare := _spare(table, columns)[:_MOST_COLUMNS]):
        return None
    used = [name for names in columns.values() for name in names]
    head = _head(table, [*used, *spare], _FIRST_ROWS if columns.get("user") else _FIRST_ROWS_WITHOUT_USERS)
    head = head.with_columns(cells.spelled(head[name]) for name in spare if name in head.columns)
    roles = {role: names for role, names in columns.items() if all(name in head.columns for name in names)}
    if "time" not in roles:
        return None
    roles |= {KEPT + name: [name] for name in spare if name in head.columns}
    batches = reader.read(Table.of(table.name, head.lazy(), separator=table.separator), format, roles)
    return next((rows.cast({pl.selectors.categorical(): pl.String}) for rows, _ in batches), None)


def _spare(table: Table, columns: Roles) -> list[str]:
    return [name for name in table.columns if name.strip() and not any(name in used for used in columns.values())]


def _head(table: Table, names: Sequence[str], rows: int) -> pl.DataFrame:
    """The first rows of those columns that hold single values."""
    return table.head(names, rows).select(~pl.selectors.by_dtype(pl.Binary, pl.Object) - pl.selectors.nested())
