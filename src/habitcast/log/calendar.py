"""Which days of a log can be trusted: its span, its last complete day and its outages."""

import datetime as dt
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from statistics import median

import numpy as np
import polars as pl
from numpy.typing import NDArray

from habitcast.log.events import EventLog

#: A retention forecast is about so many days by default, and learning one takes `LEAD_DAYS` more.
HORIZON, LEAD_DAYS = 7, 3
#: From this many users on a usual day, a thin day says something about the logging and not about the users.
LARGE = 100
#: From this many, a day with nobody at all is no accident.
_SEVERAL = 10
_OUTAGE_SHARE = 0.1
#: A silence of this many days sets a few rows apart from the log proper, however small the population.
_FAR = 90
_LAST_MINUTES = dt.time(23, 50)

STRAY = "stray rows far from the rest of the log"
THIN = "under half the usual number of users"
UNFINISHED = "no event in its last ten minutes"

Counts = NDArray[np.int64]


@dataclass(frozen=True)
class Calendar:
    """A log's days, as days since 1970. `EventLog.day_label` spells them as the log does."""

    first_day: int
    #: The last complete day. It is `first_day - 1` when no day is complete.
    last_day: int
    #: `day`, `users` (active ones) and `rows`, for every day from `first_day` to `last_day`.
    daily: pl.DataFrame
    #: `day`, `users`, `rows` and `reason`, for each day outside that span that has rows.
    left_out: pl.DataFrame
    #: Days on which a large population has almost no events.
    outages: tuple[int, ...]
    #: Active users on a usual day near the end.
    usual_users: float

    @property
    def days(self) -> int:
        """How many complete days the log spans."""
        return self.last_day - self.first_day + 1

    @property
    def empty_days(self) -> list[int]:
        """Days within the span that have no row at all."""
        return self.daily.filter(pl.col("rows") == 0)["day"].to_list()

    def notices(self, log: EventLog) -> list[str]:
        """Sentences that say which days were left out and which are outages."""
        lines = [
            f"Left out {spell_days(log, days['day'].to_list())}: {reason}."
            for (reason,), days in self.left_out.group_by("reason", maintain_order=True)
        ]
        if self.outages:
            lines.append(f"Almost no events on {spell_days(log, list(self.outages))}: treated as a logging outage.")
        return lines


def count_days(log: EventLog) -> pl.DataFrame:
    """For each day with rows: active `users`, `rows`, and the `first` and `last` wall-clock time."""
    return (
        log.events.lazy()
        .select("user", "active", log.day, pl.col("time").dt.replace_time_zone(None))
        .group_by("day")
        .agg(
            users=pl.col("user").filter("active").n_unique().cast(pl.Int64),
            rows=pl.len().cast(pl.Int64),
            first=pl.col("time").min(),
            last=pl.col("time").max(),
        )
        .sort("day")
        .collect()
    )


def add_counts(counts: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """`count_days` of a whole log, from that of its partitions."""
    return pl.concat(counts).group_by("day").agg(pl.sum("users", "rows"), pl.min("first"), pl.max("last")).sort("day")


def calendar_of(counts: pl.DataFrame, timestamps: bool, through: int | None = None) -> Calendar:
    """The calendar for the result of `count_days`.

    `through` names the last complete day outright. Later days are then not looked at, and some day must not be later.
    """
    if through is not None:
        counts = counts.filter(pl.col("day") <= through)
    first, end = _span(counts["day"].to_numpy(), counts["users"].to_numpy())
    end = end if through is None else through
    daily = (
        pl.select(day=pl.int_range(first, end + 1, dtype=pl.Int32))
        .join(counts, on="day", how="left", maintain_order="left")
        .with_columns(pl.col("users", "rows").fill_null(0))
    )
    users = daily["users"].to_numpy()
    level, usual, outage = _usual(users)
    full = complete = len(users)
    if through is None:
        full = complete = _before_thin_tail(users, level, usual)
        if timestamps and not _finished(daily.slice(full - 1, 2), usual[full - 1]):
            complete -= 1

    day = pl.col("day")
    reason = pl.when(~day.is_between(first, end)).then(pl.lit(STRAY)).when(day >= first + full).then(pl.lit(THIN))
    left_out = counts.filter(~day.is_between(first, first + complete - 1))
    return Calendar(
        first_day=first,
        last_day=first + complete - 1,
        daily=daily.select("day", "users", "rows").head(complete),
        left_out=left_out.select("day", "users", "rows", reason=reason.otherwise(pl.lit(UNFINISHED))),
        outages=tuple((first + np.flatnonzero(outage[:complete])).tolist()),
        usual_users=float(level[full - 1]),
    )


def spell_days(log: EventLog, days: list[int], most: int = 4) -> str:
    """Sorted days as text, with runs joined: "2024-03-01 to 2024-03-03, 2024-03-09"."""
    runs = [[day for _, day in run] for _, run in groupby(enumerate(days), lambda pair: pair[1] - pair[0])]
    text = ", ".join(" to ".join(str(log.day_label(day)) for day in sorted({run[0], run[-1]})) for run in runs[:most])
    rest = sum(map(len, runs[most:]))
    return ("day " if log.clock == "day" else "") + text + (f" and {rest:,} more days" if rest else "")


def _span(days: Counts, users: Counts) -> tuple[int, int]:
    """The first and last day, without the few rows that lie beyond a silence at either end."""
    gap, before, total = np.diff(days) - 1, np.cumsum(users)[:-1], users.sum()
    few = min(max(3, total / 100), total / 4)
    # Weighted by users, so that any number of nearly empty days leaves it alone.
    ordered = np.sort(users)
    typical = ordered[np.searchsorted(np.cumsum(ordered), total / 2)]
    trickle = (typical >= LARGE) & (np.maximum.accumulate(users)[:-1] <= max(3, typical / 1000))
    starts = days[1:][(before <= few) & ((gap >= _FAR) | (trickle & (gap > 0)))]
    ends = days[:-1][(total - before <= few) & (gap >= _FAR)]
    return (
        (int(starts.max(initial=days[0])), int(ends.min(initial=days[-1]))) if total else (int(days[0]), int(days[-1]))
    )


def _usual(users: Counts) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.bool_]]:
    """For each day: the level of the fortnight before, the number to expect on it, and whether it is an outage.

    The number to expect is no more than that weekday's own, or the weekends of an office tool would be outages.
    """
    counts = users.tolist()
    level, usual, silent = np.zeros(len(counts)), np.zeros(len(counts)), np.zeros(len(counts), bool)
    recent: deque[int] = deque(maxlen=14)
    weekdays: list[deque[int]] = [deque(maxlen=4) for _ in range(7)]
    for day, count in enumerate(counts):
        level[day] = median(recent or [count])
        usual[day] = min(level[day], median(weekdays[day % 7] or counts[day + 7 : day + 22 : 7] or [level[day]]))
        # A fortnight at a lower level that is well above nothing is the new normal.
        settled = day >= 14 and silent[day - 14] and min(counts[day - 14 : day + 1]) > usual[day] / 100
        silent[day] = usual[day] >= _SEVERAL and count < usual[day] * _OUTAGE_SHARE and not settled
        if not silent[day]:
            recent.append(count)
            weekdays[day % 7].append(count)
    return level, usual, silent & (usual >= LARGE)


def _before_thin_tail(users: Counts, level: NDArray[np.float64], usual: NDArray[np.float64]) -> int:
    """How many days come before the trailing ones that are too thin to be complete."""
    thin = (users < usual / 2) | (users == 0)
    tail = np.logical_and.accumulate(thin[::-1])[::-1]
    # In a small population a thin day can be chance, so there the tail starts only at an empty one.
    telling = tail & (usual >= _SEVERAL) & ((level >= LARGE) | (users == 0))
    return int(telling.argmax()) if telling.any() else len(users)


def _finished(days: pl.DataFrame, usual: float) -> bool:
    """Whether the log runs to the end of the first of `days`. The second, if any, is the thin day after it."""
    last = days["last"][0]
    if last is not None and last.time() >= _LAST_MINUTES:
        return True
    if days.height == 1 or not days["rows"][1]:
        return False
    # The next day proves that this one ended, unless it is only a stray row or two.
    follows_on = last is None or days["first"][1] - last <= dt.timedelta(hours=3)
    return bool(follows_on or days["users"][1] > max(3, usual / 50))
