"""The check for a daily table that lists users on days when they stayed away."""

import re

import polars as pl

from habitcast.core import kinds
from habitcast.core.errors import InputError
from habitcast.log.checks.evidence import FINE, Evidence, Mend, Outcome
from habitcast.log.cleaning.activity import IDLE
from habitcast.log.values import cells
from habitcast.log.values.columns import key

_DAY, _AMOUNT = pl.col("day"), pl.col("amount")
_NEARLY_ALL = 0.95
#: So many rows after users' first ones make a pattern, with so many idle ones, which are such a share of all.
_LEAST_ROWS, _IDLE_ROWS, _IDLE, _IDLE_FOR_A_MODEL = 10, 3, 0.02, 0.2


def idle_rows(evidence: Evidence) -> Outcome:
    """A daily table may list users on days when they stayed away, with 0, "no" or a blank."""
    answer, column, rows = evidence.plan.options.get("zero_amounts"), evidence.column("amount"), evidence.rows
    if answer == "active" or column == "":
        return None
    # A daily job may stamp each row with the moment at which it wrote it.
    if not (evidence.daily or ((column or evidence.spare) and evidence.one_row_a_day and _lists_every_day(rows))):
        return None
    # An event that never has an amount is not idle for want of one.
    measured = rows.filter(_AMOUNT.is_not_null())["event"].unique().cast(pl.String).to_list()
    blank = pl.col("active") & _AMOUNT.is_null() & pl.col("event").cast(pl.String).is_in(measured)
    zeros, blanks = rows.select((pl.col("active") & (_AMOUNT == 0)).sum(), blank=blank.sum()).row(0)
    if answer and column:
        said = f"Took the blanks in the column {column!r} of {evidence.plan.name} for 0."
        return Mend(said, rows=lambda draft: draft.drop(blank, IDLE)) if blanks else FINE
    idle = (zeros + blanks) / rows.height
    # A model may be asked about a few regulars alone, whose odd zero meant nothing among everyone else.
    many = zeros + blanks >= _IDLE_ROWS and idle >= (_IDLE_FOR_A_MODEL if evidence.like else _IDLE)
    if zeros > rows.height / 2 or (many and _lists_every_day(rows)):
        raise _idle_question(evidence, str(column), idle, "")
    if (measures := _measures(evidence)) and _lists_every_day(rows):
        idle, name = min(measures)
        raise _idle_question(evidence, name, idle, f"--amount {name!r} ")
    _ask_about_idle_events(evidence)
    return FINE


def _ask_about_idle_events(evidence: Evidence) -> None:
    """Idle days may also show in words: as a blank where the others say what was done, or as the event `inactive`."""
    plan = evidence.plan
    tables = [table.counts for table in evidence.plan.tables]
    unnamed = sum(counts["unnamed"] for counts in tables) / sum(counts["rows"] for counts in tables)
    found = [(name, f"have the event {name!r}", "") for name in evidence.head.names("event") if cells.is_no(name)]
    if _IDLE <= unnamed < 1:
        found.append((kinds.LAUNCH, "name no event, which makes them launches", ""))
    # One person's diary has its blank notes.
    named = evidence.column("amount") or evidence.column("event") or evidence.is_settled("event")
    if not named and len(evidence.sample.users) > 1:
        for name, values in evidence.spare.items():
            blank = values.str.strip_chars().fill_null("") == ""
            if _IDLE_ROWS <= blank.sum() < _NEARLY_ALL * len(blank) and evidence.varies_within_users(blank):
                found.append((kinds.LAUNCH, f"have nothing in the column {name!r}", f"--event {name!r} "))
    for event, how, naming in found:
        if (
            evidence.untrusted([event])
            and event not in plan.options["not_activity"]
            and _lists_every_day(evidence.rows)
        ):
            raise InputError(
                f"{plan.name} is a daily table, and some of its rows {how}. Give {naming}--not-activity {event!r} if "
                f"they are days without use, or --trust {event!r} if they count."
            )


def _lists_every_day(rows: pl.DataFrame) -> bool:
    """Whether users have a row on each of the log's days between their first and their last."""
    days = rows.select("user", _DAY.rank("dense")).group_by("user")
    spans = days.agg(listed=_DAY.n_unique() - 1, span=_DAY.max() - _DAY.min())
    listed, span = spans.select(pl.sum("listed", "span")).row(0)
    return bool(span >= _LEAST_ROWS and listed >= _NEARLY_ALL * span)


def _measures(evidence: Evidence) -> list[tuple[float, str]]:
    """The spare columns of numbers that are often 0 or blank, or may be past the glimpse, each after that share."""
    # The first rows of a large table may all be first days, on which everyone came.
    unseen = evidence.spare and evidence.glimpse["time"].n_unique() <= 2 and evidence.rows["day"].n_unique() > 7
    found = []
    for name, values in evidence.spare.items():
        try:
            numbers, unreadable = cells.numbers(values, name, None)
        except InputError:
            continue
        idle = numbers.fill_null(0) == 0
        share = int(idle.sum()) / len(idle)
        # A row number starts at 0, and Monday is day 0.
        calendar = re.search(r"^(is)?(week|dow|dayof|holiday)|^dayssince|^day(n|num|number|index)?$|tenure", key(name))
        if len(unreadable) or calendar or share == 1:
            continue
        if share >= _IDLE and idle.sum() >= _IDLE_ROWS and evidence.varies_within_users(idle):
            found.append((share, name))
        elif unseen and not key(name).endswith("id"):
            found.append((1, name))
    return found


def _idle_question(evidence: Evidence, column: str, share: float, naming: str) -> InputError:
    how_many = "some of its rows may" if share == 1 else f"{share:.0%} of its rows"
    return InputError(
        f"{evidence.plan.name} is a daily table, and {how_many} have 0, no or nothing in the column "
        f"{column!r}. Are those rows activity? Give {naming}--zero-amounts 'inactive' if they are days without use, "
        "or --zero-amounts 'active' if they count."
    )
