"""What only the whole log can settle, from what each batch of rows has told of itself."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from habitcast.errors import InputError
from habitcast.log import choices, pieces
from habitcast.log.assembly import users
from habitcast.log.assembly.rows import NO_TIME, UNREADABLE, Part
from habitcast.log.events import Clock
from habitcast.log.formats.columns import USUAL, key, present, usual
from habitcast.log.formats.layouts import Format
from habitcast.log.values import clock
from habitcast.progress import notice

#: Past this share of unreadable rows, the rest cannot be trusted to stand for the log.
MAX_UNREADABLE = 0.02
#: Rows with no time that a file may have whatever its size: totals, units and footers.
_FOOTER_ROWS = 5


@dataclass(frozen=True)
class Plan:
    """All that a piece needs to know of the rest of the log."""

    name: str
    format: Format
    options: Mapping[str, Any]
    #: Becomes `EventLog.reading`.
    facts: dict[str, Any]
    escaped: bool
    #: The columns of all the tables' rows together.
    schema: dict[str, pl.DataType]
    #: For each table, the order of day and month.
    orders: list[str | None]
    #: The column of the rows that has the user ids; or, if none does, each table's one user.
    user: str | list[str]
    #: The user ids at which the second and later pieces begin.
    bounds: pl.Series
    #: The rows that reach no piece, by reason.
    dropped: Counter[str]

    @property
    def clock(self) -> Clock:
        """What kind of times the log has."""
        kind: Clock = self.facts["clock"]
        return kind


def settle(
    parts: Sequence[Part], format: Format, options: Mapping[str, Any], like: Mapping[str, Any], name: str
) -> Plan:
    """The plan for a log whose tables are `parts`."""
    _check_readable(parts, name)
    whole = Part.total(parts)
    # The source column of each role, as the first table that has the role names it.
    columns = {role: names[0] if names else "" for part in parts[::-1] for role, names in part.columns.items()}

    own = [clock.date_order(part.dates, part.name) for part in parts]
    order = clock.agreed(own) if any(own) else like.get("date_order")
    orders = [each or order for each in own]
    for part, each in zip(parts, orders, strict=True):
        clock.apply_order(part.dates, each, part.name)

    user: str | list[str]
    dropped, rows = whole.dropped, whole.counts["rows"]
    if found := users.id_column(parts, whole.counts, format, name):
        user, columns["user"] = found
        dropped = dropped + Counter({"with no user": rows - whole.counts[user]})
        sample = whole.some_ids[user].drop_nulls()
    else:
        user = users.phones(parts, options.get("phones"), name)
        sample = pl.Series(user).gather([place for place, part in enumerate(parts) for _ in part.some_ids["row"]])

    id_names = [*usual("user"), *format.columns.get("user", ()), like.get("columns", {}).get("user", "user")]
    remembered = (*choices.BINDING, *choices.REMEMBERED, "phones")
    facts = {
        "format": format.name,
        "columns": {role: columns[role] for role in USUAL if role in columns},
        "other_ids": sorted(set(map(key, present(id_names, parts[0].available))) - {key(columns.get("user"))}),
        "clock": _clock(whole, like.get("clock"), f"the column {columns['time']!r} of {name}"),
        "date_order": order,
        "passive": sorted({*format.passive, *like.get("passive", [])}),
        **{option: options[option] for option in remembered if option in options},
    }
    count = 1 if rows <= pieces.MEMORY_ROWS or sample.is_empty() else -(-rows // pieces.piece_rows())
    bounds = sample.sort().gather([len(sample) * place // count for place in range(1, count)])
    return Plan(name, format, options, facts, whole.escaped, whole.schema, orders, user, bounds, dropped)


def _clock(whole: Part, expected: str | None, where: str) -> Clock:
    counts = whole.counts
    if 2 * counts["day numbers"] > counts["rows"]:
        return "day"
    if 2 * counts["sound"] < counts["rows"]:
        raise InputError(
            f"Most times in {where} fall outside 1990 to 2090, such as {whole.examples['clock']}, and are no day "
            "numbers. Name another column with --time, or give their spelling with --date-format."
        )
    # Dates written as timestamps count as dates, since that is how pandas writes them.
    midnights = expected != "timestamp" and counts["sound"] in (counts["local midnights"], counts["midnights"])
    return "date" if midnights or counts["dates"] == counts["sound"] else "timestamp"


def _check_readable(parts: Sequence[Part], name: str) -> None:
    total = sum(part.read for part in parts)
    faults = {
        UNREADABLE: [part.dropped[UNREADABLE] for part in parts],
        NO_TIME: [part.dropped[NO_TIME] * (part.dropped[NO_TIME] > _FOOTER_ROWS) for part in parts],
        "amount": [part.counts["bad amounts"] for part in parts],
    }
    for fault, counts in faults.items():
        count, worst = max(zip(counts, parts, strict=True), key=lambda pair: pair[0] / pair[1].read)
        # A lost shard would pass for an outage, however small its share of the log.
        if sum(counts) > MAX_UNREADABLE * total or (count > _FOOTER_ROWS and 2 * count > worst.read):
            detail = {
                UNREADABLE: f"cannot be read, such as {worst.examples.get(fault)}",
                NO_TIME: f"have nothing in the column {worst.columns['time'][0]!r}. Remove them, or change --time",
                "amount": f"have an amount that is no number, such as {worst.examples.get(fault)}. "
                "Correct them, name another column with --amount, or give --amount '' to do without",
            }
            raise InputError(f"{count:,} of the {worst.read:,} rows of {worst.name} {detail[fault]}.")
    if bad := sum(faults["amount"]):
        example = next(part.examples["amount"] for part in parts if part.counts["bad amounts"])
        notice(f"Took {bad:,} unreadable amounts in {name} as missing, such as {example}.")
