"""From a log, an as-of day or table, and a profile to a `Task`. The cut at the as-of day happens here, first."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
import polars.selectors as cs

from habitcast.errors import InputError
from habitcast.log.calendar import LARGE, Calendar, count_days, settle, spell_days
from habitcast.log.events import EventLog
from habitcast.log.side import read_days, read_profile
from habitcast.progress import notice
from habitcast.retention.activity import Activity, Array
from habitcast.retention.task import HORIZON, LONGEST_HORIZON, Facts, Task

#: A day, as a date, a day number or text; or a path or table with one day for each user.
AsOf = Any
#: A path or table with one row for each user.
Profile = Any

_MOST_DAYS_PAST_END = 366
_DATE = r"^(\d{4}[-/]\d{1,2}[-/]\d{1,2}|\d{1,2}[/.]\d{1,2}[/.]\d{4}|\d{1,2}/\d{1,2}/\d{2})(\b|T)"


def prepare(log: EventLog, *, as_of: AsOf = None, profile: Profile = None, horizon: int = HORIZON) -> Task:
    """The task of forecasting from `as_of`, by default the last complete day."""
    if not (isinstance(horizon, int) and 1 <= horizon <= LONGEST_HORIZON):
        raise InputError(f"Cannot forecast {horizon!r} days ahead. Give a --horizon from 1 to {LONGEST_HORIZON}.")
    asked = None if as_of is None else read_days(as_of, log)
    ids, scored = log.users, None
    if isinstance(asked, pl.DataFrame):
        ids, scored, last_days = _listed(ids, asked)
        days = _calendar(log, int(last_days.max()), listed=True)
    else:
        days = _calendar(log, asked, listed=False)
        last_days = np.full(len(ids), days.last_day)

    activity = Activity(Activity.of(log).table.filter(pl.col("day") >= days.first_day)).until(last_days)
    if not len(activity.active.day):
        raise InputError(
            f"{log.name} has no activity up to {spell_days(log, [days.last_day])}. Activity is a launch or an event "
            "with a name of its own: check --event, --activity and --as-of."
        )
    days = replace(days, outages=_outages_among_observed(days.outages, activity, last_days))
    for line in days.notices(log):
        notice(line)
    amounts = bool(activity.column("amount_rows").any())
    facts = Facts(days.first_day, days.last_day, horizon, days.outages, log.clock, amounts, days.usual_users >= LARGE)
    scored = activity.seen if scored is None else scored
    return Task(facts, ids, last_days, scored, activity, _profile(profile, log, ids))


def _calendar(log: EventLog, asked: int | None, listed: bool) -> Calendar:
    counts, timestamps = count_days(log), log.clock == "timestamp"
    whole = settle(counts, timestamps)
    if asked is None:
        if not whole.days:
            raise InputError(f"{log.name} has no complete day. Give a longer log, or name the day with --as-of.")
        return whole

    span = spell_days(log, list(range(whole.first_day, max(whole.first_day, whole.last_day) + 1)))
    # A few users may all be quiet for a while, and a table's last few users too; a large population never is.
    if whole.usual_users < LARGE:
        reached = asked <= whole.last_day + _MOST_DAYS_PAST_END
    else:
        reached = counts["day"].is_between(asked - (HORIZON if listed else 0), asked).any() or asked <= whole.last_day
    if asked < whole.first_day or not reached:
        raise InputError(
            f"The as-of day {log.day_label(asked)} is outside {log.name}, which covers {span}. "
            "Choose a day within it, or give a log that reaches that day."
        )
    # A table's users end on different days, so its log thins out towards the end.
    if asked > (counts["day"][-1] if listed else whole.last_day):
        notice(f"The log looks complete only for {span}. Taking it as complete to {log.day_label(asked)}, as asked.")
    return settle(counts, timestamps, through=asked)


def _listed(known: pl.Series, asked: pl.DataFrame) -> tuple[pl.Series, Array, Array]:
    """The ids with the table's unknown ones added, the table's user numbers, and every user's last day."""
    asked = asked.unique(maintain_order=True)
    if (twice := asked.filter(pl.col("user").is_duplicated())).height:
        raise InputError(f"The --as-of table gives user {twice['user'][0]!r} two days. Give one day for each user.")
    unknown = asked["user"].filter(~asked["user"].is_in(known.implode()))
    if len(unknown):
        notice(
            f"{len(unknown):,} of the {asked.height:,} users to forecast, such as {unknown[0]!r}, are not in the log."
        )
    ids = pl.concat([known, unknown])
    numbers = asked["user"].cast(pl.Enum(ids)).to_physical().to_numpy().astype(np.int64)
    # Nothing says how long the others were observed, and the earliest day is in no listed user's future.
    last_days = np.full(len(ids), asked["day"].to_numpy().min(), np.int64)
    last_days[numbers] = asked["day"].to_numpy()
    return ids, numbers, last_days


def _outages_among_observed(outages: tuple[int, ...], activity: Activity, last_days: Array) -> tuple[int, ...]:
    """Drop the days that look empty only because most users' logs had ended by then."""
    user, day = activity.active

    def silent(outage: int) -> bool:
        days = day[last_days[user] >= outage]
        return bool((days == outage).sum() < ((days < outage) & (days >= outage - 28)).sum() / 28 / 4)

    return tuple(outage for outage in outages if outage <= last_days.min() or silent(outage))


def _profile(source: Profile, log: EventLog, ids: pl.Series) -> pl.DataFrame | None:
    table = log.profile if source is None else read_profile(source, log)
    if table is None:
        return None
    if source is not None and not ids.is_in(table["user"].implode()).any():
        raise InputError(
            f"No user of the profile is in {log.name}, whose ids look like {ids[0]!r}. Give both the same kind of id."
        )
    # A profile is today's, so a date in it, such as the last login, would tell training how each user turned out.
    dates = [
        column.name for column in table.select(cs.string() - cs.by_name("user")) if column.str.contains(_DATE).any()
    ]
    if dates:
        notice(f"Left out the profile's dates ({', '.join(dates)}), as they may lie after the days trained on.")
    aligned = ids.to_frame("user").join(table, on="user", how="left", maintain_order="left").drop("user", *dates)
    return aligned if aligned.width else None
