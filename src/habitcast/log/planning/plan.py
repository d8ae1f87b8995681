"""What only the whole log can settle, from what each batch of rows has told of itself."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import polars as pl

from habitcast.core.display.progress import notice
from habitcast.core.errors import InputError
from habitcast.log.events import Clock
from habitcast.log.formats.layouts import Format
from habitcast.log.partitions import storage
from habitcast.log.planning import choices, users
from habitcast.log.planning.rows import NO_TIME, UNREADABLE, Survey
from habitcast.log.values import clock
from habitcast.log.values.columns import USUAL, key, present, usual

#: Past this share of unreadable rows, the rest cannot be trusted to stand for the log.
MAX_UNREADABLE = 0.02
#: Rows with no time that a file may have whatever its size: totals, units and footers.
_FOOTER_ROWS = 5
#: Fewer rows than this are not worth a task of their own on a cluster.
_ROWS_A_WORKER = 100_000


@dataclass(frozen=True)
class Plan:
    """All that a partition needs to know of the rest of the log."""

    name: str
    format: Format
    options: Mapping[str, Any]
    #: Becomes `EventLog.reading`.
    facts: dict[str, Any]
    escaped: bool
    #: The columns of all the tables' rows together.
    schema: dict[str, pl.DataType]
    tables: list[Survey]
    #: For each batch, the number of its table.
    table_of: list[int]
    #: For each table, the order of day and month.
    orders: list[str | None]
    #: The column of the rows that has the user ids; or, if none does, each table's one user.
    user: str | list[str]
    #: The user ids at which the second and later partitions begin.
    bounds: pl.Series
    #: The rows that reach no partition, by reason.
    dropped: Counter[str]
    #: The numbers of the tables that run newest first.
    backward: Collection[int] = ()
    #: Each gives a batch back with its `user` mended.
    renames: Sequence[Callable[[pl.DataFrame], pl.DataFrame]] = ()

    @property
    def clock(self) -> Clock:
        """What kind of times the log has."""
        kind: Clock = self.facts["clock"]
        return kind


def make_plan(
    batches: Sequence[Survey],
    format: Format,
    options: Mapping[str, Any],
    like: Mapping[str, Any],
    name: str,
    workers: int = 1,
) -> Plan:
    """The plan for a log from the surveys of its `batches`, with a partition for each of `workers` if it is large."""
    tables = [list(same) for _, same in groupby(batches, lambda survey: survey.name)]
    surveys = [Survey.total(same) for same in tables]
    _check_readable(surveys, name)
    whole = Survey.total(surveys)
    if whole.counts["may be Apple's"] == len(batches):
        raise InputError(
            f"Counted from 1970, the times in {name} all fall before 1998. Give --date-format 'apple' if they count "
            "from 2001, as on Apple's devices, or --date-format 'unix' if the log is that old."
        )
    # The source column of each role, as the first table that has the role names it.
    columns = {role: names[0] if names else "" for survey in surveys[::-1] for role, names in survey.columns.items()}

    own = [clock.date_order(survey.dates, survey.name) for survey in surveys]
    order = clock.agreed(own) if any(own) else like.get("date_order")
    orders = [each or order for each in own]
    for survey, each in zip(surveys, orders, strict=True):
        clock.apply_order(survey.dates, each, survey.name)

    user: str | list[str]
    rows = whole.counts["rows"]
    if found := users.id_column(surveys, whole.counts, format, name):
        user, columns["user"] = found
        sample = whole.some_ids[user].drop_nulls()
    else:
        user = users.phones(surveys, options.get("phones"), name)
        sample = pl.Series(user).gather([place for place, survey in enumerate(surveys) for _ in survey.some_ids["row"]])

    id_names = [*usual("user"), *format.columns.get("user", ()), like.get("columns", {}).get("user", "user")]
    remembered = (*choices.BINDING, *choices.REMEMBERED, "phones")
    facts = {
        "format": format.name,
        "columns": {role: columns[role] for role in USUAL if role in columns},
        "other_ids": sorted(set(map(key, present(id_names, surveys[0].available))) - {key(columns.get("user"))}),
        "clock": _clock(whole, like.get("clock"), f"the column {columns['time']!r} of {name}"),
        "date_order": order,
        "passive": sorted({*format.passive, *like.get("passive", [])}),
        **{option: options[option] for option in remembered if option in options},
    }
    if format.linked:
        # Whoever names the column of ids wants those very ids.
        facts["links"] = isinstance(user, str) and "user" not in options and like.get("links", True)
    types = {survey.id_types.get(columns.get("user", "")) or "" for survey in surveys}
    if len(types) == 1 and (id_type := types.pop()).startswith(("Int", "UInt")):
        facts["id_type"] = id_type
    # Partitions are worked on in pairs, so an odd one out would leave a core idle.
    pairs = -(-rows // (2 * storage.partition_rows()))
    count = 1 if pairs <= 1 else 2 * pairs
    count = min(len(sample), max(count, min(workers, rows // _ROWS_A_WORKER)))
    bounds = sample.sort().gather([len(sample) * place // count for place in range(1, count)])
    table_of = [number for number, same in enumerate(tables) for _ in same]
    return Plan(
        name,
        format,
        options,
        facts,
        whole.escaped,
        whole.schema,
        surveys,
        table_of,
        orders,
        user,
        bounds,
        whole.dropped,
    )


def _clock(whole: Survey, expected: str | None, where: str) -> Clock:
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


def _check_readable(surveys: Sequence[Survey], name: str) -> None:
    total = sum(survey.read for survey in surveys)
    faults = {
        UNREADABLE: [survey.dropped[UNREADABLE] for survey in surveys],
        NO_TIME: [survey.dropped[NO_TIME] * (survey.dropped[NO_TIME] > _FOOTER_ROWS) for survey in surveys],
        "amount": [survey.counts["bad amounts"] for survey in surveys],
    }
    for fault, counts in faults.items():
        count, worst = max(zip(counts, surveys, strict=True), key=lambda pair: pair[0] / pair[1].read)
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
        example = next(survey.examples["amount"] for survey in surveys if survey.counts["bad amounts"])
        notice(f"Took {bad:,} unreadable amounts in {name} as missing, such as {example}.")
