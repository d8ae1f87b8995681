"""A log's span and its last complete day."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import polars as pl
from numpy.typing import NDArray

from habitcast.log.calendar.exposure import Floats, Quiet, Turnout
from habitcast.log.calendar.runs import first_in_runs, run_starts
from habitcast.log.events import EventLog

#: A retention forecast is about so many days by default, and learning one takes `LEAD_DAYS` more.
HORIZON, LEAD_DAYS = 7, 3
#: From this many users on a usual day, the log's first and last rows show when its logging began and ended.
LARGE = 100
#: From this many, a trickle of rows after the last ordinary day is no part of the log.
_SEVERAL = 10
#: A silence of this many days sets a few rows apart from the log proper, however small the population.
_FAR = 90
#: So many thin days at the end may still be loading. More are a dip.
_LOADING_DAYS = 2
#: In minutes: a log may stop this long before its usual closing time, and before midnight if it has none yet.
_SLACK, _LAST_MINUTES = 30, 10
#: A day is as good as complete once no more than this share of its users, and this many, are still to come.
_STRAGGLING, _STRAGGLERS = 0.05, 5
_HOUR = 3_600_000_000
_HOURS = [f"hour {hour}" for hour in range(24)]

STRAY = "stray rows far from the rest of the log"
THIN = "under half the usual number of users"
UNFINISHED = "the log stops earlier in the day than it usually does"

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
    #: The unusually quiet days, each with its weight.
    quiet: Quiet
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
        """Sentences that say which days were left out and which are unusually quiet."""
        lines = [
            f"Left out {spell_days(log, days['day'].to_list())}: {reason}."
            for (reason,), days in self.left_out.group_by("reason", maintain_order=True)
        ]
        return lines + quiet_notices(log, self.quiet, self.last_day)


def quiet_notices(log: EventLog, quiet: Quiet, last_day: int, named: Collection[int] = ()) -> list[str]:
    """Sentences on the unusually quiet days, and on a dip that is still going on at `last_day`."""
    if not quiet:
        return []
    days = [day for day, _ in quiet]
    lines = [f"Unusually quiet on {spell_days(log, days)}: an absence then counts for less."]
    if days[-1] == last_day and last_day not in named:
        lines.append(
            f"The dip is still going on at {spell_days(log, [last_day])}. Forecasts take it that users will come "
            "back, and follow the lower level if it lasts beyond a week."
        )
    return lines


def count_days(log: EventLog) -> pl.DataFrame:
    """For each day with rows: active `users`, `rows`, the `last` wall-clock time, and each hour's arriving users."""
    wall = log.events["time"].dt.replace_time_zone(None).to_physical().to_numpy()
    user, day = log.events["user"].to_physical().to_numpy(), wall // (24 * _HOUR)
    starts = run_starts(user, day)
    runs = {"day": day[starts], "rows": np.diff(starts, append=len(day)), "last": np.maximum.reduceat(wall, starts)}
    counts = pl.DataFrame(runs).group_by("day").agg(pl.sum("rows"), pl.max("last")).sort("day")
    counts = counts.cast({"day": pl.Int32, "last": pl.Datetime("us")})
    firsts = first_in_runs(log.events["active"], starts)
    firsts = firsts[firsts < len(day)]
    # A clock set back across midnight must not make a user arrive twice.
    firsts = firsts[run_starts(np.maximum.accumulate((user[firsts].astype(np.int64) << 32) + day[firsts]))]
    cells = np.searchsorted(counts["day"].to_numpy(), day[firsts]) * 24 + wall[firsts] // _HOUR % 24
    arrivals = np.bincount(cells, minlength=24 * counts.height).reshape(-1, 24)
    return counts.with_columns(users=arrivals.sum(axis=1)).hstack(pl.DataFrame(arrivals, _HOURS, orient="row"))


def add_counts(counts: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """`count_days` of a whole log, from that of its partitions."""
    return pl.concat(counts).group_by("day").agg(pl.sum("users", "rows", *_HOURS), pl.max("last")).sort("day")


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
    turnout = Turnout(first, tuple(users.tolist()))
    full = complete = len(users)
    if through is None:
        weights, expected = turnout.judge()
        full = complete = _before_thin_tail(users, weights, expected)
        if timestamps and not _finished(daily, full - 1, weights):
            complete -= 1

    day = pl.col("day")
    reason = pl.when(~day.is_between(first, end)).then(pl.lit(STRAY)).when(day >= first + full).then(pl.lit(THIN))
    left_out = counts.filter(~day.is_between(first, first + complete - 1))
    return Calendar(
        first_day=first,
        last_day=first + complete - 1,
        daily=daily.select("day", "users", "rows").head(complete),
        left_out=left_out.select("day", "users", "rows", reason=reason.otherwise(pl.lit(UNFINISHED))),
        quiet=turnout.until(first + complete - 1).quiet(),
        usual_users=_level(users[:full]),
    )


def spell_days(log: EventLog, days: list[int], most: int = 4) -> str:
    """Sorted days as text, with runs joined: "2024-03-01 to 2024-03-03, 2024-03-09". Of many, the latest."""
    runs = [[day for _, day in run] for _, run in groupby(enumerate(days), lambda pair: pair[1] - pair[0])]
    text = ", ".join(" to ".join(str(log.day_label(day)) for day in sorted({run[0], run[-1]})) for run in runs[-most:])
    rest = sum(map(len, runs[:-most]))
    return ("day " if log.clock == "day" else "") + text + (f" and {rest:,} earlier days" if rest else "")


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


def _level(users: Counts) -> float:
    """The users on a usual day of the last fortnight that had any."""
    return float(np.median(users[users > 0][-14:])) if users.any() else 0.0


def _before_thin_tail(users: Counts, weights: Floats, expected: Floats) -> int:
    """How many days come before the trailing ones that are too thin to be complete."""
    end = len(users)
    busy = np.flatnonzero(users > np.maximum(3, expected / 50))
    if len(busy) and _level(users[: busy[-1] + 1]) >= _SEVERAL:
        # An office's weekend is as thin as stray rows are, but it was expected to be.
        missing = (users < expected / 2) & (expected >= _SEVERAL) & (np.arange(end) > busy[-1])
        end = int(np.flatnonzero(users[: missing.argmax()])[-1]) + 1 if missing.any() else end
    dip = int(np.logical_and.accumulate(weights[:end][::-1] < 1).sum())
    thin = np.logical_and.accumulate(((weights < 1) & (users < expected / 2))[:end][::-1])
    # The last day of a longer dip is no less complete than the others, unless it is far thinner still.
    if dip > _LOADING_DAYS:
        return end - int(weights[end - 1] < weights[end - 3 : end - 1].min() / 2)
    return end - int(thin.sum())


def _finished(daily: pl.DataFrame, day: int, weights: Floats) -> bool:
    """Whether the log runs to the end of the `day`-th day, going by the hours at which its other days closed."""
    # The next day proves that this one ended, unless it is only a stray row or two.
    if (daily["users"][day + 1 : day + 3] > max(3, daily["users"][day] / 50)).any() or daily["last"][day] is None:
        return True
    closing = (daily["last"].dt.time().to_physical() / 60e9).to_numpy()
    known = np.flatnonzero(~np.isnan(closing[:day]) & (weights[:day] == 1))
    alike = known[(day - known) % 7 == 0][-12:]
    usual = closing[alike if len(alike) >= 4 else known[-28:]]
    if len(usual) < 4:
        return bool(closing[day] >= 24 * 60 - _LAST_MINUTES)
    # An office has a few evening visitors on some days and none on others.
    arrived = np.append(0, daily[known[-28:]].select(_HOURS).to_numpy().sum(axis=0).cumsum())
    to_come, users = 1 - np.interp(closing[day] / 60, np.arange(25), arrived) / max(arrived[-1], 1), daily["users"][day]
    if users >= _SEVERAL and 0 < to_come <= min(_STRAGGLING, _STRAGGLERS / users):
        return True
    early, late = np.quantile(usual, [0.25, 0.75])
    return bool(closing[day] >= max(early - 1.5 * (late - early), usual.min()) - _SLACK)
