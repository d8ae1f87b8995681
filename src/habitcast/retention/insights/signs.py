"""`retention.early_signs`: what newcomers who stay did in their first days."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple, Unpack

import numpy as np
import polars as pl

from habitcast.log.options import ReadOptions, Source
from habitcast.log.reader import read_partitioned
from habitcast.retention.data.activity import Array, Rows
from habitcast.retention.data.preparing import AsOf, prepare
from habitcast.retention.data.task import Task
from habitcast.retention.insights.cohorts import first_days, newcomers
from habitcast.retention.methods.mvtest import mv_statistic

_WEEK, _FOLLOWING_DAYS = 7, 28
_MOST_NEWCOMERS, _MOST_EVENTS = 50_000, 100
#: "At least so many" is tried at these round numbers, where each side has enough users to compare.
_CUTS = np.outer(10 ** np.arange(7), [1, 2, 3, 5]).ravel()
_FEWEST_USERS = 20
_FALSE_ALARMS = 0.05
#: Each clear event found is held equal when judging the rest, up to this many.
_MOST_HELD = 3
_SCHEMA = pl.Schema(
    {"kind": pl.String(), "name": pl.String(), "statistic": pl.Float64(), "at_least": pl.Int64()}
    | dict.fromkeys(["users", "other_users"], pl.Int64())
    | dict.fromkeys(["stayed", "others_stayed", "difference", "low", "high"], pl.Float64())
    | {"clear": pl.Boolean(), "first_days": pl.Int64(), "following_days": pl.Int64()}
)


def early_signs(log: Source, *, as_of: AsOf = None, **options: Unpack[ReadOptions]) -> pl.DataFrame:
    """Rank what newcomers did in their first week by how strongly it goes with staying. These are not causes.

    To stay is to come again in the 28 days after that week. A short log has fewer days after it, and a log of under
    three weeks uses the first day. Busy users do more of everything, so an event is judged only among newcomers who
    joined at about the same time, came on as many days and did about as much in all.

    Args:
        log: A file, folder, glob or table of events.
        as_of: The last day to look at, or a table with one for each user. By default, the last complete day.
        **options: How to read the log.

    Returns:
        One row for each sign, the `clear` ones first, by MvTest's `statistic`. Its `kind` is "event", "active days",
        "actions" or "amount", and `name` is the event's or the amount's. Of the `users` with `at_least` so many, the
        share `stayed`, against `others_stayed` of the `other_users`. `difference` is that gap among like users, with
        a 95% interval from `low` to `high`. A sign is `clear` if it holds after allowing for all that were tried.
        `first_days` and `following_days` give the two spans. The table is empty if newcomers are too few.

    >>> first = [(user, 1 + user % 29, "invite" if user % 2 else "browse") for user in range(400)]
    >>> later = [(user, 8 + day, event) for user, day, event in first if user % 2 or user % 10 == 0]
    >>> log = pl.DataFrame(first + later, ["user", "time", "event"], orient="row")
    >>> signs = early_signs(log, trust=["invite", "browse"])
    >>> signs.select("name", "at_least", pl.col("difference").round(1), "clear").row(0)
    ('invite', 1, 0.8, True)
    """
    return sign_table(prepare(read_partitioned(log, **options), as_of=as_of))


class _Sign(NamedTuple):
    """The best cut of one count."""

    row: dict[str, Any]
    #: In standard deviations.
    surprise: float
    #: The chance of such a surprise at any of the cuts tried, were there nothing to it.
    chance: float


def sign_table(task: Task) -> pl.DataFrame:
    """`early_signs` of a task."""
    facts, activity = task.facts, task.activity
    early = _WEEK if facts.days >= 3 * _WEEK else 1
    following = int(np.clip((facts.days - early) // 3, 1, max(_FOLLOWING_DAYS, facts.rhythm)))
    first = first_days(task)
    first = newcomers(task, first.take(first.day + early + following - 1 <= task.as_of[first.user]))
    first = first.take(np.sort(np.argsort(first.day, kind="stable")[-_MOST_NEWCOMERS:]))
    stayed = activity.count(first, early, early + following - 1) > 0
    if min(stayed.sum(), (~stayed).sum()) < _FEWEST_USERS:
        return _SCHEMA.to_frame()

    # Events come and go over a product's life, and so does its hold on newcomers.
    era = np.searchsorted(np.quantile(first.day, [0.25, 0.5, 0.75]), first.day)
    days, actions = activity.count(first, 0, early - 1), activity.total(first, 0, early - 1, "launches")
    signs = [_sign("active days", None, days, stayed, [era]), _sign("actions", None, actions, stayed, [era, days])]
    if facts.amounts:
        amount = activity.total(first, 0, early - 1, "amount")
        signs.append(_sign("amount", facts.amount_name, amount, stayed, [era, days, _band(actions)]))
    events = dict(_event_counts(task, first, early))
    bar = _FALSE_ALARMS / (len(signs) + len(events))

    # Among equally busy users, more of one event means less of the others, which would all seem to matter too.
    alike = [era, days]
    for held in range(_MOST_HELD + 1):
        strata = [_strata([*alike, _band(actions)])]
        tried = list(filter(None, (_sign("event", name, counts, stayed, strata) for name, counts in events.items())))
        clear = [sign for sign in tried if sign.chance < bar]
        if not clear or held == _MOST_HELD:
            break
        # Of two that mirror each other, say what stayers did and not what they did not do.
        signs.append(best := max(clear, key=lambda sign: (round(sign.surprise, 1), sign.row["difference"])))
        counts = events.pop(best.row["name"])
        alike, actions = [*alike, _band(counts)], actions - counts
    rows = [sign.row | {"clear": sign.chance < bar} for sign in [*signs, *tried] if sign]
    table = pl.DataFrame([row | {"first_days": early, "following_days": following} for row in rows], _SCHEMA)
    return table.sort("clear", "statistic", descending=True, maintain_order=True)


def _event_counts(task: Task, first: Rows, early: int) -> Iterator[tuple[str, Array]]:
    """The names that most newcomers had in their `early` days, each with its count [newcomers]."""
    events = task.activity.events
    place = np.full(len(task.ids), -1)
    place[first.user] = np.arange(len(first.user))
    row = place[events["user"].to_numpy()]
    own = events.with_columns(row=row).filter((row >= 0) & (events["day"].to_numpy() < first.day[row] + early))
    named = own.group_by(pl.col("event").cast(pl.String)).agg("row", "count", users=pl.col("row").n_unique())
    for name in named.sort("users", "event", descending=[True, False]).head(_MOST_EVENTS).iter_slices(1):
        yield name["event"][0], np.bincount(name["row"][0], name["count"][0], len(first.user))


def _band(counts: Array) -> Array:
    """Small counts as they are, and larger ones in steps of a fifth."""
    return np.asarray(np.log1p(counts) / np.log(1.2)).round().astype(np.int64)


def _strata(alike: list[Array]) -> Array:
    """A number for each combination of values [users]."""
    return pl.DataFrame(alike).select(pl.struct(pl.all()).rank("dense") - 1).to_series().to_numpy().astype(np.int64)


def _sign(kind: str, name: str | None, counts: Array, stayed: Array, alike: list[Array]) -> _Sign | None:
    """Compare users at or above a cut with those below, within strata, by Mantel and Haenszel's weights."""
    stratum = alike[0] if len(alike) == 1 else _strata(alike)
    size = np.maximum(np.bincount(stratum), 1)
    rate = np.bincount(stratum, stayed) / size
    found = []
    for cut in _CUTS[counts.max() >= _CUTS]:
        above = counts >= cut
        offset = above - (np.bincount(stratum, above) / size)[stratum]
        # This is the sum of n1 * n0 / n over strata: how many users can really be compared.
        if (weight := float(offset @ offset)) < _FEWEST_USERS / 2 or min(above.sum(), (~above).sum()) < _FEWEST_USERS:
            continue
        gap, spread = float(offset @ stayed) / weight, (size / np.maximum(size - 1, 1))[stratum]
        by_chance = np.sqrt(np.square(offset) @ (spread * (rate * (1 - rate))[stratum])) / weight
        margin = 1.96 * np.sqrt(np.square(offset * (stayed - rate[stratum] - gap * offset)) @ spread) / weight
        row = {"kind": kind, "name": name, "at_least": int(cut), "users": above.sum(), "other_users": (~above).sum()}
        row |= {"stayed": stayed[above].mean(), "others_stayed": stayed[~above].mean(), "difference": gap}
        found.append(
            (abs(gap) / (by_chance + 1e-9), row | {"low": max(gap - margin, -1), "high": min(gap + margin, 1)})
        )
    if not found:
        return None
    surprise, row = max(found, key=lambda pair: pair[0])
    chance = math.erfc(surprise / math.sqrt(2)) * len(found)
    return _Sign(row | {"statistic": mv_statistic(counts, stayed, stratum)}, surprise, chance)
