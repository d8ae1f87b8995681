"""Which of a table's columns play which role in the log."""

from collections.abc import Mapping
from typing import Any

from habitcast.core.errors import InputError
from habitcast.log.formats.layouts import Format
from habitcast.log.sources.table import Table
from habitcast.log.values.columns import PERSONAL, USUAL, choose, key, listing, named, present, usual

#: Each role's columns. Only `user` and `id` can have several; a role that the user said is absent has none.
Roles = dict[str, list[str]]
#: JSON leaves out a null id, and few records tell of a login, so a sample of them can miss these.
_RARE = ("user", "anonymous", "login", "before", "after")


def pick_columns(table: Table, format: Format, options: Mapping[str, Any], before: Mapping[str, str]) -> Roles:
    """Each role's columns: as the user names them, else as a model's log had them (`before`), else as is usual."""
    given = {role: options[role] for role in USUAL if role in options}
    if "time" in given:
        pair = "," in given["time"] and given["time"] not in table.columns
        given["date"], given["time"] = given["time"].split(",", 1) if pair else ("", given["time"])
    picked = {role: [named(name, table.columns, table.name)] if name else [] for role, name in given.items()}
    for role, name in before.items():
        if role in picked:
            continue
        if name and (same := present([name], _free(table, picked))):
            picked[role] = same[:1]
            if role == "time" and "date" not in before:
                picked["date"] = []
        elif not name and role != "user":
            picked[role] = []
    for role in dict.fromkeys([*USUAL, *format.columns]):
        if role not in picked and (found := _usual(table, format, role, _free(table, picked))):
            picked[role] = found
    if not picked.get("time"):
        picked["time"] = picked.pop("date", [])
    if table.by_day and "user" not in picked and (rest := [name for name in _free(table, picked) if name.strip()]):
        remedy = "Say which with --user, or give --user '' if the rows are all one person's."
        picked["user"] = [choose(["user", *rest], rest, table.name, "user", remedy) or rest[0]]
    _check(table, format, picked, "user" in given or "phones" in options or before.get("user") == "")
    return picked


def _free(table: Table, picked: Roles) -> list[str]:
    return [name for name in table.columns if not any(name in names for names in picked.values())]


def _usual(table: Table, format: Format, role: str, free: list[str]) -> list[str]:
    if role in format.columns:
        found = present(format.columns[role], table.columns)[: None if role in ("user", "id") else 1]
        if not found and table.sparse and role in _RARE:
            return [name for name in format.columns[role][:1] if name.partition(".")[0] not in table.columns]
        return found
    remedy = f"Say which with --{'time' if role == 'date' else role}."
    chosen = choose(usual(role), free, table.name, role, remedy) if format.usual_names else None
    return [chosen] if chosen else []


def _check(table: Table, format: Format, picked: Roles, userless: bool) -> None:
    if table.headerless and not picked.get("time"):
        first = [cell or "" for row in table.head(table.columns, 1).rows() for cell in row]
        raise InputError(
            f"{table.name} has no header, and its first row is {listing(first)}. "
            "Give its columns by position, as in --user 1 --time 2."
        )
    needed = {"time", *(name for rule in format.derive.values() for name in rule.meta.root_names())} & USUAL.keys()
    if missing := sorted(role for role in needed if not picked.get(role)):
        raise InputError(
            f"Found no {missing[0]} column in {table.name}, read as the format {format.name!r}. "
            f"Name it with --{missing[0]}; the columns are {listing(table.columns)}."
        )
    personal = [name for name in _free(table, picked) if PERSONAL.search(key(name))]
    if personal and not picked.get("user") and not userless:
        raise InputError(
            f"Found no user column in {table.name}, but {listing(personal)} might be one. "
            "Name it with --user, or give --user '' if the rows are all one person's."
        )
