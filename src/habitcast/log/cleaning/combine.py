"""From the normalised rows of every table to a log in partitions, each of which is sorted and cleaned on its own."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import polars as pl

from habitcast.core.errors import InputError
from habitcast.log.cleaning import activity, repeats
from habitcast.log.cleaning.draft import Draft, EmptiedError
from habitcast.log.cleaning.sorting import by_user_and_time
from habitcast.log.events import KEPT, EventLog
from habitcast.log.partitions.logs import PartitionedLog, by_range
from habitcast.log.partitions.storage import Partitions
from habitcast.log.planning.plan import Plan
from habitcast.log.planning.rows import IDS, UNREADABLE
from habitcast.log.planning.users import NO_USER
from habitcast.log.values import cells, clock
from habitcast.log.values.times import DAY_FIRST, MONTH_FIRST

#: The rows of some users, as the batches gave them.
Group = list[pl.DataFrame]
_LINKS = ("anonymous", "login")
_SOURCES = IDS | pl.selectors.by_name(_LINKS, require_all=False)
_TIME = pl.col("time")


@dataclass
class _Findings:
    """What cleaning a partition showed."""

    dropped: Counter[str]
    #: How many rows it began with.
    given: int
    #: From `repeats.stretches`, if other files have some of the same rows.
    stretches: list[pl.DataFrame] = field(default_factory=list)
    #: The names of the events, including those then dropped as no activity.
    all_events: list[str] = field(default_factory=list)
    #: The partition with no rows and just its first user; None if no row is left.
    head: EventLog | None = None
    rows: int = 0
    users: int = 0
    has_apps: bool = False


def identified(plan: Plan, place: int, rows: pl.DataFrame) -> pl.DataFrame:
    """A batch with its `user`, which may be null, and the number of its `table`."""
    number = plan.table_of[place]
    needed = [plan.user, *(_LINKS if plan.format.linked else ())] if isinstance(plan.user, str) else []
    absent = [name for name in needed if name not in rows.columns]
    rows = rows.with_columns(**dict.fromkeys(absent, pl.lit(None, pl.String)))
    user = pl.col(plan.user) if isinstance(plan.user, str) else pl.lit(plan.user[number])
    rows = rows.with_columns(user=user, table=pl.lit(number, pl.UInt32))
    for rename in plan.renames:
        rows = rename(as_text(rows))
    return rows


def as_text(rows: pl.DataFrame) -> pl.DataFrame:
    """With every id as text, which is slower to work on than their dictionary."""
    return rows.cast({pl.selectors.by_name("user", *_LINKS, require_all=False): pl.String})


def regroup(batches: Partitions[pl.DataFrame], plan: Plan) -> Partitions[Group]:
    """Bring each user's rows together."""

    def split(place: int, rows: pl.DataFrame) -> dict[int, pl.DataFrame]:
        number = plan.table_of[place]
        rows = clock.apply_order(rows, plan.orders[number], plan.tables[number].name)
        rows = identified(plan, place, rows).drop(_SOURCES).drop_nulls("user")
        rows = rows if len(plan.tables) > 1 or plan.backward else rows.drop("table")
        return by_range(rows, plan.bounds) if rows.height else {}

    return batches.threaded().regroup(split, len(plan.bounds) + 1)


def combine(
    groups: Partitions[Group], plan: Plan, by_user: bool, facts: Mapping[str, Any]
) -> tuple[PartitionedLog, int]:
    """The groups, cleaned, as a log whose further fields are `facts`; and the number of its users."""
    one_phone = not isinstance(plan.user, str) or plan.format.clean is not None
    once = groups.spent() if one_phone or len(plan.tables) == 1 or "id" in plan.schema else groups
    logs, found = once.threaded().keep(partial(_clean, plan, range(len(plan.tables)) if one_phone else ()), "Sorting")
    # Overlapping exports of many users are rare, so the first pass took it that there are none.
    stretches = [table for each in found for table in each.stretches if not one_phone]
    if exports := repeats.overlapping(stretches, groups.map(partial(_timed, plan))):
        logs, found = groups.keep(partial(_clean, plan, exports), "Sorting")

    names = sorted({name for each in found for name in each.all_events})
    activity.check_events(plan, names, by_user)
    userless = sum(table.counts["rows"] for table in plan.tables) - sum(each.given for each in found)
    reading = plan.facts | {"passive": activity.passive_names(plan, names)}
    log = _assembled(logs, found, plan, plan.dropped + Counter({NO_USER: userless}))
    return with_facts(log, reading=reading, **facts), sum(each.users for each in found)


def revise(log: PartitionedLog, plan: Plan, changes: Sequence[Callable[[Draft], None]]) -> PartitionedLog:
    """A log with further changes to its rows."""

    def change(part: EventLog) -> tuple[EventLog | None, _Findings]:
        draft = Draft(plan, part.events)
        found = _Findings(draft.dropped, part.events.height)
        with suppress(EmptiedError):
            for each in changes:
                each(draft)
            return _finished(draft, part, found), found
        return None, found

    return _assembled(*log.partitions.spent().threaded().keep(change, "Mending"), plan, Counter(log.head.dropped))


def with_facts(log: PartitionedLog, **facts: Any) -> PartitionedLog:
    """A log whose every partition has these fields."""
    return replace(log, head=replace(log.head, **facts), partitions=log.partitions.map(partial(replace, **facts)))


def _assembled(
    logs: Partitions[EventLog], found: Sequence[_Findings], plan: Plan, before: Counter[str]
) -> PartitionedLog:
    """The partitions as one log, with the same names for events and apps. `before` are the rows dropped earlier."""
    dropped = dict(sorted(sum((each.dropped for each in found), before).items(), key=lambda n: (-n[1], n[0])))
    if not (heads := [each.head for each in found if each.head]):
        remedy = "If users cause those events, name them with --trust. " if activity.PASSIVE in dropped else ""
        raise InputError(
            f"No row of {plan.name} is left, as the format {plan.format.name!r}, after dropping: {spell(dropped)}. "
            f"{remedy}Check the file, --format and the columns named."
        )
    names = {
        role: pl.Enum(pl.concat([head.names(role) for head in heads]).unique().sort()) for role in ("event", "app")
    }

    def complete(log: EventLog) -> EventLog:
        events = log.events.with_columns(
            log.names(role).cast(dtype).gather(log.events[role].to_physical())
            for role, dtype in names.items()
            if log.events.schema[role] != dtype
        )
        return replace(log, events=events, dropped=dropped)

    return PartitionedLog(
        complete(heads[0]),
        logs.map(complete),
        [head.users[0] for head in heads],
        sum(each.rows for each in found),
        any(each.has_apps for each in found),
    )


def spell(dropped: Mapping[str, int]) -> str:
    """Counts of dropped rows, in words."""
    return ", ".join(f"{count:,} {reason}" for reason, count in dropped.items())


def _clean(plan: Plan, exports: Collection[int], group: Group) -> tuple[EventLog | None, _Findings]:
    """A partition of the log. Rows of the tables `exports` go if an earlier table has them too."""
    draft = _draft(plan, group)
    found = _Findings(draft.dropped, draft.rows.height)
    with suppress(EmptiedError):
        _set_clock(draft)
        draft.rows = by_user_and_time(draft.rows)
        if "id" in draft.rows.columns:
            draft.drop(repeats.redelivered(draft.rows, plan.format.repeat_key), "delivered twice")
        elif len(plan.tables) > 1 and (copies := repeats.copies(draft.rows)).height:
            found.stretches = [repeats.stretches(copies)]
            places = copies.filter(pl.col("table").is_in(list(exports)))["index"]
            draft.drop(pl.int_range(pl.len(), dtype=pl.UInt32).is_in(places.implode()), "in overlapping exports")
        activity.set_events(draft)
        found.all_events = draft.names("event").to_list()
        activity.set_activity(draft)
        for values in draft.rows.select(pl.selectors.starts_with(KEPT)):
            draft.set(**{values.name: cells.recode(values, lambda text: cells.tidy(text, plan.escaped))})
        empty = EventLog(pl.DataFrame(), plan.clock, plan.options["timezone"], name=plan.name)
        return _finished(draft, empty, found), found
    return None, found


def _finished(draft: Draft, like: EventLog, found: _Findings) -> EventLog:
    """The draft's rows as a log that is otherwise `like` another. `found` learns its size."""
    events = _events(draft)
    log = replace(like, events=events, kept=_kept(events, draft.plan))
    no_rows = events.clear().with_columns(user=pl.lit(None, pl.Enum([log.users[0]])))
    found.head = replace(log, events=no_rows, kept=None)
    found.rows, found.users, found.has_apps = events.height, len(log.users), log.has_apps
    return log


def _draft(plan: Plan, group: Group) -> Draft:
    """The tables end to end, each oldest first, with the columns of them all and the users numbered."""
    columns = pl.DataFrame(schema=plan.schema).drop(_SOURCES).drop(DAY_FIRST, MONTH_FIRST, strict=False)
    if len({rows.schema["user"] for rows in group}) > 1:
        group[:] = map(as_text, group)
    rows = pl.concat([columns, *group], how="diagonal", rechunk=True)
    group.clear()  # So that sorting does not hold the rows three times over.
    if plan.backward:
        tables = rows.partition_by("table")
        rows = pl.concat(table.reverse() if table["table"][0] in plan.backward else table for table in tables)
    if (user := rows["user"]).dtype == pl.String:
        user = user.cast(pl.Categorical(pl.Categories.random()))
    return Draft(plan, rows.with_columns(cells.recode(user)))


def _set_clock(draft: Draft) -> None:
    """Drop clock faults, and put the other times in the log's zone."""
    draft.drop(_TIME.is_null(), UNREADABLE)
    draft.drop(~clock.is_sound(draft.plan.clock == "day"), "with a clock fault")
    draft.rows = draft.rows.with_columns(time=clock.localise(draft.rows, draft.plan.options["timezone"])).drop("kind")


def _timed(plan: Plan, group: Group) -> pl.DataFrame:
    draft = _draft(plan, group)
    with suppress(EmptiedError):
        _set_clock(draft)
    return draft.rows.with_columns(_TIME.cast(pl.Datetime("us", plan.options["timezone"])))


def _events(draft: Draft) -> pl.DataFrame:
    """The log's events, whose Enums hold only the names still in use."""
    for role in ("user", "event", "app"):
        if draft.dropped and len(cells.distinct(draft.rows[role])) < len(draft.names(role)):
            draft.set(**{role: cells.recode(draft.rows[role])})
        cells.check_names(draft.names(role), f"The {role} column of {draft.plan.name}")
    extra = ["subtype"] if "subtype" in draft.rows.columns else []
    kept = pl.selectors.starts_with(KEPT).cast(pl.String)
    return draft.rows.select("user", "time", "event", "app", "amount", "active", *extra, kept).rechunk()


def _kept(events: pl.DataFrame, plan: Plan) -> pl.DataFrame | None:
    asked = dict.fromkeys([*plan.options.get("keep", ()), *plan.options.get("wanted", ())])
    if not (names := [name for name in asked if KEPT + name in events.columns]):
        return None
    latest = [pl.col(KEPT + name).drop_nulls().last().alias(name) for name in names if name != "user"]
    return events.group_by("user", maintain_order=True).agg(latest).cast(pl.String)
