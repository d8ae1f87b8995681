"""From a log, an as-of day or table, and a profile to a `Task`. The cut at the as-of day happens here, first."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
import polars.selectors as cs

from habitcast.core.display.progress import notice
from habitcast.core.errors import InputError
from habitcast.log.calendar import HORIZON, LARGE, Calendar, add_counts, calendar_of, count_days, spell_days
from habitcast.log.events import EventLog
from habitcast.log.options import TableSource, Time
from habitcast.log.partitions.logs import PartitionedLog
from habitcast.log.side import read_days, read_profile
from habitcast.retention.data.activity import Activity
from habitcast.retention.data.partitions import Partition, PartitionedTask
from habitcast.retention.data.task import LONGEST_HORIZON, Facts, Task

#: A day, as a date, a day number or text; or a path or table with one day for each user.
AsOf = Time | TableSource | None
#: A path or table with one row for each user.
Profile = TableSource | None

_MOST_DAYS_PAST_END = 366
_DATE = r"^(\d{4}[-/]\d{1,2}[-/]\d{1,2}|\d{1,2}[/.]\d{1,2}[/.]\d{4}|\d{1,2}/\d{1,2}/\d{2})(\b|T)"


@dataclass(frozen=True)
class _Days:
    """A partition of the log, reduced to what the task needs."""

    users: pl.DataFrame
    activity: pl.DataFrame
    kept: pl.DataFrame | None


def prepare(
    log: EventLog | PartitionedLog, *, as_of: AsOf = None, profile: Profile = None, horizon: int = HORIZON
) -> Task:
    """The task of forecasting from `as_of`, by default the last complete day."""
    return prepare_partitioned(PartitionedLog.of(log), as_of, profile, horizon).whole()


def prepare_partitioned(log: PartitionedLog, as_of: AsOf, profile: Profile, horizon: int) -> PartitionedTask:
    """`prepare` for each partition of the log, with the facts of the whole settled once."""
    if not (isinstance(horizon, int) and 1 <= horizon <= LONGEST_HORIZON):
        raise InputError(f"Cannot forecast {horizon!r} days ahead. Give a --horizon from 1 to {LONGEST_HORIZON}.")
    asked = None if as_of is None else read_days(as_of, log.against(as_of))
    reduced, counts = log.partitions.keep(_reduce, "Counting days")
    if isinstance(asked, pl.DataFrame):
        table = _listed(log.against(as_of).users, asked)
        # Nothing says how long the others were observed, and the earliest day is in no listed user's future.
        earliest, latest = table.select(pl.min("day"), latest=pl.max("day")).row(0)
        days, listed = _calendar(log.head, add_counts(counts), latest, listed=True), table["user"]
    else:
        days, listed = _calendar(log.head, add_counts(counts), asked, listed=False), None
        table, earliest = None, days.last_day
    known = _profile(profile, log.against(profile))
    as_of_of, profile_of = log.share(table), log.share(known)
    large = days.usual_users >= LARGE
    draft = Facts(days.first_day, days.last_day, horizon, days.outages, log.head.clock, False, large)

    def cut(partition: _Days) -> Partition:
        first = partition.users["user"][0]
        return Partition(_task(partition, draft, earliest, as_of_of(first), profile_of(first)), partition.kept)

    partitions = reduced.map(cut)
    total = sum(partitions.map(lambda partition: _tally(partition.task)).collect("Counting days"), Counter[Any]())
    if not total["active"]:
        raise InputError(
            f"{log.head.name} has no activity up to {spell_days(log.head, [days.last_day])}. Activity is a launch or "
            "an event with a name of its own: check --event, --activity and --as-of."
        )
    # Some days look empty only because most users' logs had ended by then.
    outages = tuple(day for day in days.outages if day <= earliest or total["on", day] < total["before", day] / 28 / 4)
    for line in replace(days, outages=outages).notices(log.head):
        notice(line)
    facts = replace(draft, outages=outages, amounts=total["amounts"] > 0)
    columns = [] if known is None else known.columns[1:]
    tasks = PartitionedTask(facts, log.head.reading, partitions, total["user-days"], columns, listed)
    return tasks.each(lambda task: replace(task, facts=facts))


def _reduce(log: EventLog) -> tuple[_Days, pl.DataFrame]:
    return _Days(log.users.to_frame(), Activity.of(log).table, log.kept), count_days(log)


def _task(
    partition: _Days, facts: Facts, last_day: int, asked: pl.DataFrame | None, profile: pl.DataFrame | None
) -> Task:
    """Users who are not `asked` about are observed up to `last_day`. Those asked about need not be in the log."""
    ids = partition.users["user"]
    ids = ids if asked is None else pl.concat([ids, asked["user"]]).unique(maintain_order=True)
    last_days, scored = np.full(len(ids), last_day, np.int64), None
    if asked is not None:
        scored = asked["user"].cast(pl.Enum(ids)).to_physical().to_numpy().astype(np.int64)
        last_days[scored] = asked["day"].to_numpy()
    activity = Activity(partition.activity.filter(pl.col("day") >= facts.first_day)).until(last_days)
    if profile is not None:
        profile = ids.to_frame().join(profile, on="user", how="left", maintain_order="left").drop("user")
    return Task(facts, ids, last_days, activity.seen if scored is None else scored, activity, profile)


def _tally(task: Task) -> Counter[Any]:
    """For each outage, this includes the active days on it and in the 28 before, of users observed that long."""
    (user, day), table = task.activity.active, task.activity.table
    counts = Counter[Any](
        {"active": len(day), "user-days": table.height, "amounts": int((table["amount_rows"] > 0).sum())}
    )
    for outage in task.facts.outages:
        days = day[task.as_of[user] >= outage]
        counts["on", outage] = int((days == outage).sum())
        counts["before", outage] = int(((days < outage) & (days >= outage - 28)).sum())
    return counts


def _calendar(log: EventLog, counts: pl.DataFrame, asked: int | None, listed: bool) -> Calendar:
    timestamps = log.clock == "timestamp"
    whole = calendar_of(counts, timestamps)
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
    return calendar_of(counts, timestamps, through=asked)


def _listed(known: pl.Series, asked: pl.DataFrame) -> pl.DataFrame:
    """The as-of table with one row for each user."""
    asked = asked.unique(maintain_order=True)
    if (twice := asked.filter(pl.col("user").is_duplicated())).height:
        raise InputError(f"The --as-of table gives user {twice['user'][0]!r} two days. Give one day for each user.")
    unknown = asked["user"].filter(~asked["user"].is_in(known.implode()))
    if len(unknown):
        notice(
            f"{len(unknown):,} of the {asked.height:,} users to forecast, such as {unknown[0]!r}, are not in the log."
        )
    return asked


def _profile(source: Profile, log: EventLog) -> pl.DataFrame | None:
    """`user`, and the columns to learn from; None if there are none."""
    ids = log.users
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
    return table.drop(dates) if table.width - len(dates) > 1 else None
