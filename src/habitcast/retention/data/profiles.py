"""Facts about users, without those that would tell training how each user turned out.

A profile is today's. A column such as "total sessions" or "last seen" therefore holds the very days that the model is
asked to forecast in training. Such a column is known by its values, since it may have any name and any unit.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
import polars.selectors as cs

from habitcast.core.display.progress import notice
from habitcast.core.errors import InputError
from habitcast.log.events import EventLog
from habitcast.log.options import TableSource
from habitcast.log.partitions.lottery import drawn
from habitcast.log.side import read_profile
from habitcast.retention.data.activity import NEVER, Activity, Array, Rows

_DATE = r"^(\d{4}[-/]\d{1,2}[-/]\d{1,2}|\d{1,2}[/.]\d{1,2}[/.]\d{4}|\d{1,2}/\d{1,2}/\d{2})(\b|T)"
#: Columns are tested on about this many users, and not on fewer than the second number.
_TESTED_USERS, _FEWEST_USERS = 10_000, 40
_LEVELS, _FEWEST_IN_LEVEL = 16, 3
#: A column leaks if it sorts users this well by something that they went on to do; see `_agreement`.
_TRACKS = 0.6
#: An honest fact with a few values, such as a plan, can sort users well. It leaks only if it does so almost exactly.
_FEW_LEVELS, _COPIES = 4, 0.95
_MOST_EVENTS = 30
#: What is known from a user's first day on. A column that follows one of these more closely is honest.
_AT_FIRST = ("first day", "events on the first day", "amount on the first day")


class Evidence(NamedTuple):
    """What one partition says about a profile."""

    users: int
    #: How many of them have a row in the profile.
    matched: int
    #: For a sample of those: their profile, and what the log shows that they did by each of several days.
    columns: pl.DataFrame
    deeds: list[pl.DataFrame]


def read(source: TableSource | None, log: EventLog, learned: Collection[str] | None) -> pl.DataFrame | None:
    """`user`, and the columns that are not dates; None if there are none."""
    ids = log.users
    table = log.profile if source is None else read_profile(source, log)
    if table is None:
        return None
    if source is not None and not ids.is_in(table["user"].implode()).any():
        raise InputError(
            f"No user of the profile is in {log.name}, whose ids look like {ids[0]!r}. Give both the same kind of id."
        )
    text = table.select(cs.string() - cs.by_name("user"))
    dates = [column.name for column in text if column.str.contains(_DATE).any()]
    if dates and learned is None:
        notice(f"Left out the profile's dates ({', '.join(dates)}), as they may lie after the days trained on.")
    return table.drop(dates) if table.width - len(dates) > 1 else None


def gather(ids: pl.Series, activity: Activity, profile: pl.DataFrame, days: Sequence[int], rows: int) -> Evidence:
    """`activity` is not cut at the as-of day, and `rows` is the height of the whole profile."""
    known = ids.to_frame("user").with_row_index("\0number").join(profile, on="user", maintain_order="left")
    tested = known.filter(drawn(known["user"], _TESTED_USERS / rows, 0)) if days else known.clear()
    users = tested["\0number"].to_numpy().astype(np.int64)
    deeds = [_deeds(activity, Rows(users, np.full(len(users), day))) for day in days]
    return Evidence(len(ids), known.height, tested.drop("user", "\0number"), deeds)


def leaking(parts: Sequence[Evidence]) -> list[str]:
    """The columns to leave out. Says which they are, and how many users the profile matched."""
    users, matched = sum(part.users for part in parts), sum(part.matched for part in parts)
    notice(f"The profile matches {matched:,} of the log's {users:,} users.")
    deeds = [pl.concat(tables, how="diagonal").fill_null(0) for tables in zip(*(p.deeds for p in parts), strict=True)]
    leaks = []
    for column in pl.concat(part.columns for part in parts):
        # Whether a cell is filled in can tell as much as its value: only leavers have a reason for leaving.
        forms = [_levels(column), column.is_null().to_numpy().astype(np.int64)]
        found = (_tracked(levels, table) for table in deeds for levels in forms)
        if deed := next(filter(None, found), None):
            notice(
                f"Left out the profile column {column.name!r}: it tracks each user's {deed} in the log, "
                "so it would tell training how they turned out."
            )
            leaks.append(column.name)
    return leaks


def _deeds(activity: Activity, rows: Rows) -> pl.DataFrame:
    first, last = activity.first_active(rows), activity.last_active(rows)
    days, start = activity.count(rows, NEVER, 0), Rows(rows.user, first)
    events, amount = (activity.total(rows, NEVER, 0, column) for column in ("launches", "amount"))
    at_first = (first, activity.total(start, 0, 0, "launches"), activity.total(start, 0, 0, "amount"))
    named = activity.events.filter(pl.col("user").is_in(rows.user.tolist()))
    deeds = {
        **dict(zip(_AT_FIRST, at_first, strict=True)),
        "last active day": last,
        "total of active days": days,
        "total of events": events,
        "total amount": amount,
        "time from first to last day": last - first,
        "share of active days": days / (rows.day - first + 1),
        **{f"active days in the last {span}": activity.count(rows, 1 - span, 0) for span in (7, 30, 90)},
        **{f"events in the last {span} days": activity.total(rows, 1 - span, 0, "launches") for span in (7, 30)},
        "amount in the last 30 days": activity.total(rows, -29, 0, "amount"),
    }
    names = activity.events["event"].dtype.categories  # type: ignore[attr-defined]
    if len(names) <= _MOST_EVENTS:
        some = Activity(activity.table, named)
        deeds |= {f"total of {name!r} events": some.events_so_far(name)(rows) for name in names}
    return pl.DataFrame(deeds).cast(pl.Float64)


def _levels(column: pl.Series) -> Array:
    """A number for each user's value, or range of values; -1 where it is missing or hardly anyone shares it."""
    if column.dtype.is_numeric() and column.n_unique() > _LEVELS:
        column = column.rank("min") * _LEVELS // (column.count() + 1)
    levels = column.rank("dense").cast(pl.Int64).fill_null(0).to_numpy()
    return np.where(np.bincount(levels)[levels] >= _FEWEST_IN_LEVEL, levels, 0) - 1


def _tracked(levels: Array, deeds: pl.DataFrame) -> str | None:
    """The deed that the levels track, if any."""
    known = (levels >= 0) & (deeds["total of active days"].to_numpy() > 0)
    _, levels, sizes = np.unique(levels[known], return_inverse=True, return_counts=True)
    # A handful of users may agree with one of the deeds by chance.
    if len(levels) < _FEWEST_USERS or len(levels) - sizes.max() < _FEWEST_USERS / 4:
        return None
    deeds, few = deeds.filter(known), len(sizes) <= _FEW_LEVELS
    agreement = {deed.name: _agreement(levels, deed, few) for deed in deeds}
    best = max(agreement, key=agreement.__getitem__)
    if best in _AT_FIRST or agreement[best] < (_COPIES if few else _TRACKS):
        return None
    exact = (name for name in agreement if name not in _AT_FIRST and agreement[name] >= _COPIES)
    return next((name for name in exact if not _apart(levels, deeds[name].to_numpy())), None) if few else best


def _agreement(levels: Array, deed: pl.Series, exact: bool) -> float:
    """From 0 to 1: the variance in the deed's ranks that the levels explain, against the most that they could.

    If `exact`, users who did the same and yet are on different levels count against it.
    """
    ranks = deed.rank().to_numpy() - (len(deed) + 1) / 2
    sizes = np.bincount(levels)
    means = np.bincount(levels, ranks) / sizes
    in_order = sizes[means.argsort(kind="stable")]
    best = (
        np.add.reduceat(
            np.arange(len(deed)) - (len(deed) - 1) / 2 if exact else np.sort(ranks), in_order.cumsum() - in_order
        )
        / in_order
    )
    by_chance = (len(sizes) - 1) * ranks.var()
    most = in_order @ best**2 - by_chance
    return float((sizes @ means**2 - by_chance) / most) if most > 10 * ranks.var() else 0.0


def _apart(levels: Array, deed: Array) -> bool:
    """Whether a wide gap lies between the lowest level and the rest.

    A flag that was worked out from the log cuts through users who are nearly alike. Groups that lie apart are real.
    """
    lowest = levels == (np.bincount(levels, deed) / np.bincount(levels)).argmin()
    # A stray user or two on the wrong side does not close the gap.
    low, high = np.quantile(deed[lowest], 0.98, method="lower"), np.quantile(deed[~lowest], 0.02, method="higher")
    values = np.unique(deed)
    first, last = np.searchsorted(values, [low, high])
    steps = np.diff(values)
    around = np.sort(np.append(steps[max(first - 5, 0) : last + 5], 0))
    return bool(low < high and steps[first:last].max() > 2 * around[-2])
