"""Checks that the columns mean what their names suggest, and that no spare column was meant instead."""

import re

import polars as pl

from habitcast.core import kinds
from habitcast.core.errors import InputError
from habitcast.log.checks.evidence import FINE, Evidence, Mend, Outcome
from habitcast.log.cleaning.activity import IDLE
from habitcast.log.values import cells, clock, times
from habitcast.log.values.columns import key, listing

_USER, _TIME, _DAY, _VALUE, _AMOUNT = (pl.col(name) for name in ("user", "time", "day", "value", "amount"))
#: Names of things that are measured or counted, which repeat as ids do.
_MEASURE = re.compile(
    r"duration|sec(ond)?s?$|ms$|millis|min(ute)?s?$|hour|week|month|year|day|count|total|level|battery|score|length"
    r"|bytes|price|steps|title$|version|categor|zone$|offset$"
)
#: Flags, fractions and times of day.
_NO_ID = r"(?i)^([01]|true|false|yes|no|on|off|-?\d*[.,]\d*[1-9]\d*|[\d:]+:\d\d)$"
#: What a program or a study would call someone.
_MADE_UP = r"\pL.*\d|\d.*\pL|^\d{5,}$|@"
_LONGEST_SESSION = 200
_ABOUT_TIME = re.compile(r"day|date|time")
_NEARLY_ALL = 0.95
#: One person's state, such as a place, changes less often than this from row to row. Different people's rows do not.
_INTERLEAVED = 0.1
#: So many rows after users' first ones make a pattern, with so many idle ones, which are such a share of all.
_LEAST_ROWS, _IDLE_ROWS, _IDLE, _IDLE_FOR_A_MODEL = 10, 3, 0.02, 0.2


def unknown_users(evidence: Evidence) -> Outcome:
    """A log is one person's only if no spare column tells several people apart."""
    plan, column = evidence.plan, evidence.column("user")
    if not plan.format.usual_names or evidence.is_settled("user"):
        return None
    # A column such as `client_id` with a single value may be the customer of a whole product.
    if column and (len(evidence.sample.users) > 1 or key(column) in ("user", "userid")):
        return FINE
    if found := [name for name, values in evidence.spare.items() if _tells_people_apart(evidence, name, values)]:
        fault = f"The column {column!r} of {plan.name} has one id" if column else f"Found no user column in {plan.name}"
        raise InputError(
            f"{fault}, but the values of {listing(found)} repeat like ids. Give --user {found[0]!r} if that column "
            f"tells users apart, or --user {column or ''!r} if the rows are all one person's."
        )
    if column or "phones" in plan.options or plan.format.clean:
        return FINE
    return Mend(f"Found no user column in {plan.name}, so its rows are taken as one person's.")


def _tells_people_apart(evidence: Evidence, name: str, values: pl.Series) -> bool:
    rows = evidence.glimpse.select(pl.selectors.by_name("time", "app", "event", require_all=False), value=values)
    rows = rows.drop_nulls(["time", "value"])
    count, kinds = rows["value"].n_unique(), rows["value"].unique(maintain_order=True).head(1000)
    if rows.height < _NEARLY_ALL * len(values) or count < 2 or _MEASURE.search(key(name)):
        return False
    if _mostly(kinds, _NO_ID) or _are_times(kinds):
        return False
    if count > 0.9 * rows.height:
        # The first rows of a large daily table have no repeats yet, but one person has not so many rows at a time.
        return rows.height > 100 * rows["time"].n_unique()
    # Sessions repeat too, but each ends before the next begins, and soon.
    changes = rows.sort("time", maintain_order=True).select((_VALUE.shift() != _VALUE).sum()).item()
    overlapping, made_up = changes >= 1.5 * count, _mostly(kinds, _MADE_UP)
    grouped = overlapping and rows["value"].rle_id()[-1] + 1 == count
    # A few people may have no app in common.
    few = (made_up or grouped) and "app" in rows.columns and 3 * count < rows["app"].n_unique()
    if _goes_with(rows, "event") or (_goes_with(rows, "app") and not few):
        return False
    if grouped:
        return True
    if "app" in rows.columns and count > _LEAST_ROWS and _mostly(kinds, r"^\d{1,4}$") and not _has_own_apps(rows):
        return False
    lasting = rows.height >= _LONGEST_SESSION * count
    return bool((overlapping or lasting) if made_up else overlapping and changes >= _INTERLEAVED * rows.height)


def _mostly(values: pl.Series, pattern: str) -> bool:
    return values.str.contains(pattern).sum() > 0.9 * len(values)


def _goes_with(rows: pl.DataFrame, role: str) -> bool:
    """Whether the value follows from the app or event, as its label does, or the other way round, as for a screen."""
    if role not in rows.columns or (known := rows.drop_nulls(role))[role].n_unique() < 2:
        return False
    kinds, values = known[role].n_unique(), known["value"].n_unique()
    return known.n_unique([role, "value"]) <= 1.2 * max(kinds, values * (values < known.height / 5))


def _has_own_apps(rows: pl.DataFrame) -> bool:
    """Whether two rows have the same app much more often if they have the same value. People have their habits."""

    def pairs(*columns: str) -> int:
        sizes = rows.drop_nulls("app").group_by(pl.lit(0), *columns).len()["len"].cast(pl.Int64)
        return int((sizes * (sizes - 1)).sum())

    return pairs("value", "app") * pairs() >= 1.5 * pairs("value") * pairs("app")


def sign_up_dates(evidence: Evidence) -> Outcome:
    """A time that is the same in all of a user's rows belongs to the user, and not to the event."""
    if not (evidence.spare and evidence.column("user")) or evidence.is_settled("time"):
        return None
    by_user = evidence.rows.group_by("user").agg(pl.len(), fixed=_TIME.min() == _TIME.max())
    fixed = by_user.filter(pl.col("len") > 1)["fixed"]
    if len(fixed) < 2 or fixed.sum() < _NEARLY_ALL * len(fixed):
        return FINE
    found = [
        name
        for name, values in evidence.spare.items()
        if (_are_times(values) or (_ABOUT_TIME.search(key(name)) and values.str.contains(r"^\d+$").all()))
        and _varies_within_users(evidence, values)
    ]
    if not found:
        return FINE
    column = evidence.column("time")
    raise InputError(
        f"In {evidence.plan.name}, the column {column!r} has one value for each user, like a sign-up date, while "
        f"{listing(found)} varies. Give --time {found[0]!r} if that is when events happened, or --time {column!r}."
    )


def idle_rows(evidence: Evidence) -> Outcome:
    """A daily table may list users on days when they stayed away, with 0, "no" or a blank."""
    answer, column, rows = evidence.plan.options.get("zero_amounts"), evidence.column("amount"), evidence.rows
    if answer == "active" or column == "" or not evidence.daily:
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
    tables = [table.counts for table in evidence.plan.tables]
    unnamed = sum(counts["unnamed"] for counts in tables) / sum(counts["rows"] for counts in tables)
    unanswered = evidence.untrusted([kinds.LAUNCH]) and kinds.LAUNCH not in evidence.plan.options["not_activity"]
    if _IDLE <= unnamed < 1 and unanswered and _lists_every_day(rows):
        raise InputError(
            f"{evidence.plan.name} is a daily table, and {unnamed:.0%} of its rows name no event, which makes them "
            "launches. Give --not-activity 'launch' if they are days without use, or --trust 'launch' if they count."
        )
    return FINE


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
        if share >= _IDLE and idle.sum() >= _IDLE_ROWS and _varies_within_users(evidence, idle):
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


def _are_times(values: pl.Series) -> bool:
    parsed = times.parse(values.drop_nulls().head(200))
    time = pl.coalesce(pl.selectors.by_name("time", times.DAY_FIRST, times.MONTH_FIRST, require_all=False))
    sound = parsed.with_columns(time=time).select(clock.is_sound(day_numbers=False).fill_null(False).mean()).item()
    return bool(sound and sound >= _NEARLY_ALL)


def _varies_within_users(evidence: Evidence, values: pl.Series) -> bool:
    """Whether it does in the glimpse, or might, since that has hardly any user twice."""
    if "user" not in evidence.glimpse.columns:
        return True
    rows = evidence.glimpse.select("user", value=values)
    users = rows["user"].n_unique()
    return rows.n_unique() > users or users > _NEARLY_ALL * rows.height
