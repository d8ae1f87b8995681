"""Which row of a grid is its header, and which of a file's sheets or tables hold the log."""

import re
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise

from habitcast.core.errors import InputError
from habitcast.log.values.columns import USUAL, key, listing, present, usual

Row = Sequence[str | None]

HEADER_WITHIN = 50
_KNOWN = frozenset(key(name) for role in USUAL for name in usual(role)) | {"id"}
_TIME = re.compile(
    r"\d{1,4}([-/.])\d\d?\1\d{1,4}\b.*|\d{4}-\d\d-\d\dT.*|\d{8,19}(\.\d*)?|.*\b[A-Z][a-z]{2,8}\b.*\b(19|20)\d\d\b.*"
)
_NUMBER = re.compile(r"[+-]?\d{1,30}([.,]\d*)?")
#: Titles of sheets and tables that are about the log, or about its users.
_BESIDE = re.compile(
    r"(users?|customers?|accounts?|members?|people|players?|devices?)(list|info|profiles?)?|profiles?|signups?"
    r"|summary|overview|notes?|readme|about|pivot.*|totals?|androidmetadata"
)
_SIGN_UP = "createdat"


def header(rows: Sequence[Row], expected: Collection[str]) -> tuple[tuple[int, int], int]:
    """The score and the index of the row most like a header: most known names, then most cells, then earliest."""
    known = _known(expected)
    widths = [sum(bool(cell and cell.strip()) for cell in row) for row in rows]
    # Above a column for each day, pandas leaves the corner blank.
    widths = [
        width + bool(len(row) > 3 and not row[0] and _TIME.fullmatch(row[2] or "") and _TIME.fullmatch(row[1] or ""))
        for row, width in zip(rows, widths, strict=True)
    ]
    # Titles are narrower than the table, and only a row of group names can be as wide and still lie above the header.
    full = widths.index(max(widths))
    scores = [
        (len(known.intersection(map(key, row))) - (index > full), width)
        for index, (row, width) in enumerate(zip(rows[: full + 2], widths, strict=False))
    ]
    return max(scores), scores.index(max(scores))


def first_data_row(rows: Sequence[Row], likeliest: int, expected: Collection[str]) -> int | None:
    """Where the data starts, if even the `likeliest` header is data: it has a time just where the next row has one."""
    cells = [cell.strip() for cell in rows[likeliest] if cell]
    if not re.search(r"\d", "".join(cells)):
        return None
    times = [{place for place, cell in enumerate(row) if cell and _TIME.fullmatch(cell.strip())} for row in rows]
    own, later = times[likeliest], [places for places in times[likeliest + 1 :] if places]
    if own and (own & later[0] if later else len(rows) == likeliest + 1):
        return next(index for index, places in enumerate(times) if places & own)
    # With day numbers there is no time to go by. Numbers in a header count up: they are days, or pandas' own names.
    numbers = [cell for cell in cells if _NUMBER.fullmatch(cell)]
    counted = all(map(str.isdecimal, numbers)) and all(int(b) - int(a) == 1 for a, b in pairwise(numbers))
    is_header = (
        own or _known(expected) & set(map(key, cells)) or (counted and (len(numbers) > 3 or numbers[:2] == ["0", "1"]))
    )
    return likeliest if numbers and not is_header else None


def _known(expected: Collection[str]) -> frozenset[str]:
    return _KNOWN | {key(name) for name in expected if not name.isdecimal()}


def positions(count: int) -> list[str]:
    """The names of a headerless table's columns."""
    return [str(place + 1) for place in range(count)]


def candidates(tables: Mapping[str, Sequence[str]], expected: Collection[str]) -> dict[str, dict[str, str]]:
    """By title, the tables that could hold events, each with the `key` of the column for each of its roles."""
    found = {title: _roles(columns, expected) for title, columns in tables.items()}
    timed = {title: roles for title, roles in found.items() if "time" in roles or "named" in roles}
    likely = {title: roles for title, roles in timed.items() if not is_beside(title)} or timed
    return {title: roles for title, roles in likely.items() if roles.get("time") != _SIGN_UP} or likely


def is_beside(title: str) -> bool:
    """Whether the name of a sheet, table or file says that it is about the log or its users, like `users.csv`."""
    return _BESIDE.fullmatch(key(title.partition(".")[0])) is not None


def _roles(columns: Sequence[str], expected: Collection[str]) -> dict[str, str]:
    names = {role: usual(role) for role in USUAL if role != "date"} | {"named": tuple(expected)}
    names["time"] = (*(name for name in usual("time") if key(name) != _SIGN_UP), *usual("date"), _SIGN_UP)
    found = {role: present(names[role], columns) for role in names}
    return {role: ",".join(map(key, own if role == "named" else own[:1])) for role, own in found.items() if own}


def table_named(name: str | None, titles: Sequence[str], where: str) -> str:
    """The table that the user named, in any letter case."""
    found = [name] if name in titles else [title for title in titles if name and title.lower() == name.lower()]
    if len(found) != 1 or not found[0]:
        fault = f"{where} has no table {name!r}" if name else f"Cannot tell which table of {where} is the log"
        raise InputError(f"{fault}. Give --table one of: {listing(titles) or 'none, as it is empty'}.")
    return found[0]


def quoted(name: str) -> str:
    """A table's or a column's name as SQL must have it, whatever it holds."""
    return '"' + name.replace('"', '""') + '"'
