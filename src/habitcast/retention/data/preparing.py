"""From a log, an as-of day or table, and a profile to a `Task`. The cut at the as-of day happens here, first."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from habitcast.core.display.progress import notice
from habitcast.core.errors import InputError
from habitcast.core.settings import whole_number
from habitcast.log.calendar import (
    HORIZON,
    LARGE,
    Calendar,
    add_counts,
    calendar_of,
    count_days,
    quiet_notices,
    spell_days,
)
from habitcast.log.events import EventLog
from habitcast.log.options import TableSource, Time
from habitcast.log.partitions.logs import PartitionedLog
from habitcast.log.side import read_days
from habitcast.log.sources.paths import is_moment
from habitcast.retention.data import profiles
from habitcast.retention.data.activity import Activity
from habitcast.retention.data.census import Census
from habitcast.retention.data.partitions import Partition, PartitionedTask
from habitcast.retention.data.task import LONGEST_HORIZON, Facts, Task

#: A day, as a date, a day number or text; or a path or table with one day for each user.
AsOf = Time | TableSource | None
#: A path or table with one row for each user.
Profile = TableSource | None
#: Days that were unusually quiet: one or several, each a day or a range such as "2024-12-24..2024-12-26".
QuietDays = Time | Sequence[Time] | None

_MOST_DAYS_PAST_END = 366


@dataclass(frozen=True)
class _Days:
    """A partition of the log, reduced to what the task needs."""

    users: pl.DataFrame
    activity: pl.DataFrame
    events: pl.DataFrame
    kept: pl.DataFrame | None


def prepare(
    log: EventLog | PartitionedLog,
    *,
    as_of: AsOf = None,
    profile: Profile = None,
    horizon: int = HORIZON,
    quiet_days: QuietDays = None,
) -> Task:
    """The task of forecasting from `as_of`, by default the last complete day."""
    return prepare_partitioned(PartitionedLog.of(log), as_of, profile, horizon, quiet_days).whole()


def prepare_partitioned(
    log: PartitionedLog,
    as_of: AsOf,
    profile: Profile,
    horizon: int,
    quiet_days: QuietDays = None,
    learned: Collection[str] | None = None,
) -> PartitionedTask:
    """`prepare` for each partition of the log, with the facts of the whole settled once.

    `learned` names the profile columns of a trained model. They are taken as they are, and the others are not needed.
    """
    horizon = whole_number(horizon, "--horizon", high=LONGEST_HORIZON)
    named = _named_days(quiet_days, log.head)
    asked = None if as_of is None else read_days(as_of, log.against(as_of))
    reduced, counts = log.partitions.threaded().keep(_reduce, "Counting days")
    daily = add_counts(counts)
    if isinstance(asked, pl.DataFrame):
        table = _listed(log.against(as_of).users, asked)
        # Nothing says how long the others were observed, and the earliest day is in no listed user's future.
        earliest, latest = table.select(pl.min("day"), latest=pl.max("day")).row(0)
        days, listed = _calendar(log.head, daily, latest, True, named), table["user"]
    else:
        days, listed = _calendar(log.head, daily, asked, False, named), None
        table, earliest = None, days.last_day
    known = profiles.read(profile, log.against(profile), learned)
    as_of_of, profile_of = log.share(table), log.share(known)
    large = days.usual_users >= LARGE
    draft = Facts(days.first_day, days.last_day, horizon, log.head.clock, False, large)

    def cut(partition: _Days) -> Partition:
        first = partition.users["user"][0]
        task = _task(partition, draft, earliest, as_of_of(first), profile_of(first))
        return Partition(task if asked is not None else _with_later(task, partition.activity), partition.kept)

    partitions = reduced.map(cut)
    census = Census.joined(
        partitions.map(lambda partition: Census.of(partition.task, earliest)).collect("Counting days")
    )
    if not census.users.any():
        raise InputError(
            f"{log.head.name} has no activity up to {spell_days(log.head, [days.last_day])}. Activity is a launch or "
            "an event with a name of its own: check --event, --activity and --as-of."
        )
    turnout = census.turnout(days.first_day, named).until(days.last_day)
    amount = log.head.reading.get("columns", {}).get("amount") or "amount"
    facts = replace(
        draft, amounts=census.amounts, quiet=turnout.quiet(), rhythm=census.rhythm, amount_name=amount, turnout=turnout
    )
    for line in replace(days, quiet=()).notices(log.head) + quiet_notices(log.head, facts.quiet, facts.last_day, named):
        notice(line)
    tasks = PartitionedTask(facts, log.head.reading, partitions, census.user_days, [], listed).with_facts(facts)
    if known is None:
        return tasks
    # A profile may have been made at the as-of day, or at the end of the log.
    ends = sorted({days.last_day, daily["day"][-1]}, reverse=True) if learned is None else []
    rows = known.height

    def evidence(partition: _Days) -> profiles.Evidence:
        ids, own = partition.users["user"], profile_of(partition.users["user"][0])
        assert own is not None
        return profiles.gather(ids, Activity(partition.activity, partition.events), own, ends, rows)

    leaks = profiles.leaking(reduced.map(evidence).collect("Checking the profile"))
    return tasks.with_profile([name for name in known.columns[1:] if name not in leaks])


def _reduce(log: EventLog) -> tuple[_Days, pl.DataFrame]:
    activity = Activity.of(log)
    return _Days(log.users.to_frame(), activity.table, activity.events, log.kept), count_days(log)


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
    activity = Activity(partition.activity, partition.events)
    activity = activity.each(lambda table: table.filter(pl.col("day") >= facts.first_day)).until(last_days)
    if profile is not None:
        profile = ids.to_frame().join(profile, on="user", how="left", maintain_order="left").drop("user")
    return Task(facts, ids, last_days, activity.seen if scored is None else scored, activity, profile)


def _with_later(task: Task, user_days: pl.DataFrame) -> Task:
    """Mark the users who were active on the days that were left out after the last complete one."""
    later = user_days.filter(pl.col("day") > task.facts.last_day, pl.col("launches") > 0)["user"].to_numpy()
    return replace(task, seen_later=np.bincount(later, minlength=len(task.ids)) > 0)


def as_list(given: QuietDays) -> list[Time]:
    """None, one or several quiet days."""
    return [] if given is None else [given] if isinstance(given, Time | np.integer) else list(given)


def _named_days(given: QuietDays, log: EventLog) -> tuple[int, ...]:
    days: set[int] = set()
    for item in as_list(given):
        ends = [end.strip() for end in item.split("..")] if isinstance(item, str) else [item]
        try:
            first, last = (read_days(end, log) if is_moment(end) else None for end in (ends[0], ends[-1]))
        except InputError:
            first = last = None
        if not (isinstance(first, int) and isinstance(last, int) and len(ends) <= 2 and 0 <= last - first <= 366):
            example = "20 or 20..26" if log.clock == "day" else "2025-12-25 or 2025-12-24..2025-12-26"
            raise InputError(
                f"Cannot use {str(item)!r} for --quiet-day. Give a day, or a range of up to a year, such as {example}."
            )
        days.update(range(first, last + 1))
    return tuple(sorted(days))


def _calendar(log: EventLog, counts: pl.DataFrame, asked: int | None, listed: bool, named: tuple[int, ...]) -> Calendar:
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
        days = set(counts["day"])
        silent = range(max((day for day in days if day <= asked), default=asked) + 1, asked + 1)
        # A shop that is closed on Saturdays has no rows on any of them.
        closed = len(silent) <= HORIZON and (
            listed or not any(day - 7 in days or day - 7 < whole.first_day for day in silent)
        )
        reached = closed or asked <= whole.last_day or set(named).issuperset(silent)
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
