"""Checks that the columns mean what their names suggest, and that no spare column was meant instead."""

import re

import polars as pl

from habitcast.core.errors import InputError
from habitcast.log.checks.evidence import FINE, Evidence, Mend, Outcome
from habitcast.log.values import clock, times
from habitcast.log.values.columns import key, listing

_TIME, _VALUE = pl.col("time"), pl.col("value")
#: Names of things that are measured or counted, which repeat as ids do.
_MEASURE = re.compile(
    r"duration|sec(ond)?s?$|ms$|millis|min(ute)?s?$|hour|week|month|year|day|count|total|level|battery|score|length"
    r"|bytes|price|steps|title$|version|categor|zone$|offset$"
)
#: Names of the things that one person does, uses or visits.
_SORT = re.compile(
    r".*(type|kind|genre|status|state|mode)|(activity|task|project|sport|screen|page|url|domain|site|artist|track|place"
    r"|location|city|country|network|wifi|ssid|platform|os|browser|source|channel|language|process|program)(name)?"
)
#: Flags, fractions and times of day. A Google Analytics id is two long numbers with a point between them.
_NO_ID = r"(?i)^([01]|true|false|yes|no|on|off|-?\d*[.,]\d*[1-9]\d*|\d+(:\d\d){1,2})$"
_COOKIE = r"^\d{5,}\.\d{8,10}$"
#: What a program or a study would call someone.
_MADE_UP = rf"\pL.*\d|\d.*\pL|^\d{{5,}}$|@|{_COOKIE}"
_LONGEST_SESSION = 200
_ABOUT_TIME = re.compile(r"day|date|time")
_NEARLY_ALL = 0.95
#: One person's state, such as a place, changes less often than this from row to row. Different people's rows do not.
_INTERLEAVED = 0.1
_FEW_PEOPLE, _LEAST_DATES = 10, 4


def unknown_users(evidence: Evidence) -> Outcome:
    """A log is one person's only if no spare column tells several people apart."""
    plan, column = evidence.plan, evidence.column("user")
    if not plan.format.usual_names or evidence.is_settled("user"):
        return None
    # A column such as `client_id` with a single value may be the customer of a whole product.
    if column and (len(evidence.sample.users) > 1 or key(column) in ("user", "userid")):
        return FINE
    if not column and (people := _columns_of_users(evidence)):
        raise InputError(
            f"{plan.name} seems to have a column for each user: {listing(people, 3)}. Transpose it, so that it has a "
            "row for each user and a column for each day, or give --user '' if the rows are all one person's."
        )
    if found := [name for name, values in evidence.spare.items() if _tells_people_apart(evidence, name, values)]:
        fault = f"The column {column!r} of {plan.name} has one id" if column else f"Found no user column in {plan.name}"
        raise InputError(
            f"{fault}, but the values of {listing(found)} repeat like ids. Give --user {found[0]!r} if that column "
            f"tells users apart, or --user {column or ''!r} if the rows are all one person's."
        )
    if column or "phones" in plan.options or plan.format.clean:
        return FINE
    return Mend(f"Found no user column in {plan.name}, so its rows are taken as one person's.")


def _columns_of_users(evidence: Evidence) -> list[str]:
    """The spare columns, if they are named like ids in a table with one row for each day."""
    names = [name for name in evidence.spare if re.search(r"[\d@]", name) and not _MEASURE.search(key(name))]
    return names if len(names) >= max(3, 0.8 * len(evidence.spare)) and evidence.one_row_a_day else []


def _tells_people_apart(evidence: Evidence, name: str, values: pl.Series) -> bool:
    rows = evidence.glimpse.select(pl.selectors.by_name("time", "app", "event", require_all=False), value=values)
    rows = rows.drop_nulls(["time", "value"])
    count, kinds = rows["value"].n_unique(), rows["value"].unique(maintain_order=True).head(1000)
    made_up = _mostly(kinds, _MADE_UP)
    # Visitors who have not logged in leave gaps among ids.
    if rows.height < (0.5 if made_up else _NEARLY_ALL) * len(values) or count < 2:
        return False
    if _MEASURE.search(key(name)) or _SORT.fullmatch(key(name)):
        return False
    if (_mostly(kinds, _NO_ID) and not _mostly(kinds, _COOKIE)) or (not made_up and evidence.one_row_a_day):
        return False
    if count > 0.9 * rows.height:
        # The first rows of a large daily table have no repeats yet, but one person has not so many rows at a time.
        return rows.height > 100 * rows["time"].n_unique() and not _are_times(kinds)
    # Sessions repeat too, but each ends before the next begins, and soon.
    changes = rows.sort("time", maintain_order=True).select((_VALUE.shift() != _VALUE).sum()).item()
    overlapping = changes >= 1.5 * count
    # Many numbers could be times. Those that are move on with the rows' own, where ids come back.
    if _are_times(kinds) and not (
        overlapping and _mostly(kinds, rf"^\d+$|{_COOKIE}") and not _ABOUT_TIME.search(key(name))
    ):
        return False
    grouped = overlapping and rows["value"].rle_id()[-1] + 1 == count
    # A few people may have no app in common.
    few = (made_up or grouped) and "app" in rows.columns and 3 * count < rows["app"].n_unique()
    if _goes_with(rows, "event") or (_goes_with(rows, "app") and not few):
        return False
    if grouped:
        return True
    if "app" in rows.columns and count > _FEW_PEOPLE and _mostly(kinds, r"^\d{1,4}$") and not _has_own_apps(rows):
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
    column = evidence.column("time")
    if evidence.head.clock == "day" and (found := _dates_beside_numbers(evidence)):
        raise InputError(
            f"In {evidence.plan.name}, the column {column!r} has small numbers, which were taken for days, while "
            f"{listing(found)} has dates. Give --time {found[0]!r} if that is when events happened, "
            f"or --time {column!r}."
        )
    by_user = evidence.rows.group_by("user").agg(pl.len(), fixed=_TIME.min() == _TIME.max())
    fixed = by_user.filter(pl.col("len") > 1)["fixed"]
    if len(fixed) < 2 or fixed.sum() < _NEARLY_ALL * len(fixed):
        return FINE
    found = [
        name
        for name, values in evidence.spare.items()
        if (_are_times(values) or (_ABOUT_TIME.search(key(name)) and values.str.contains(r"^\d+$").all()))
        and evidence.varies_within_users(values)
    ]
    if not found:
        return FINE
    raise InputError(
        f"In {evidence.plan.name}, the column {column!r} has one value for each user, like a sign-up date, while "
        f"{listing(found)} varies. Give --time {found[0]!r} if that is when events happened, or --time {column!r}."
    )


def _dates_beside_numbers(evidence: Evidence) -> list[str]:
    """Spare dates that vary within users and do not follow the day numbers, which may be weekdays or durations."""
    found = []
    for name, values in evidence.spare.items():
        if "user" in evidence.glimpse.columns and _mostly(values.drop_nulls(), r"\d\D+\d+\D+\d") and _are_times(values):
            rows = evidence.glimpse.select("user", "time", value=values.str.head(10)).drop_nulls()
            if all(rows.n_unique([own, "value"]) > rows[own].n_unique() for own in ("user", "time")):
                found.append(name)
    return found


def swapped_dates(evidence: Evidence) -> Outcome:
    """A program that guesses each date's order exchanges day and month up to the 12th, and scatters those dates."""
    if evidence.head.clock == "day" or "date_format" in evidence.plan.options:
        return None
    dates = evidence.rows["day"].unique().sort().cast(pl.Date).to_list()
    late, early = [date for date in dates if date.day > 12], [date for date in dates if date.day <= 12]
    if min(len(late), len(early)) < _LEAST_DATES:
        return FINE
    mended = sorted([*late, *(date.replace(month=date.day, day=date.month) for date in early)])
    # Put back, they lie close together, and leave few days without rows.
    span = (mended[-1] - mended[0]).days
    if 1.25 * span > (dates[-1] - dates[0]).days or span > 2 * len(mended):
        return FINE
    odd = dates[0] if dates[0] < mended[0] else dates[-1]
    raise InputError(
        f"In {evidence.plan.name}, the dates up to the 12th seem to have day and month exchanged: {odd} lies far from "
        f"the rest, where {odd:%Y-%d-%m} would not. Export the log again from its source, or give the dates' spelling "
        "with --date-format if they are right."
    )


def _are_times(values: pl.Series) -> bool:
    parsed = times.parse(values.drop_nulls().head(200))
    time = pl.coalesce(pl.selectors.by_name("time", times.DAY_FIRST, times.MONTH_FIRST, require_all=False))
    sound = parsed.with_columns(time=time).select(clock.is_sound(day_numbers=False).fill_null(False).mean()).item()
    return bool(sound and sound >= _NEARLY_ALL)
