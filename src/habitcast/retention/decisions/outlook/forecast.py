"""`retention outlook`."""

from dataclasses import dataclass
from typing import Self, Unpack

import numpy as np
import polars as pl

from habitcast.core.display.progress import notice
from habitcast.core.display.summaries import Summarised
from habitcast.core.errors import InputError
from habitcast.core.settings import whole_number
from habitcast.core.storage.atomic import PathLike
from habitcast.log.calendar import HORIZON, lasting
from habitcast.log.options import ReadOptions, Source, Time
from habitcast.log.output import write_table
from habitcast.log.reader import read_partitioned
from habitcast.retention.data.activity import Array
from habitcast.retention.data.partitions import PartitionedTask
from habitcast.retention.data.preparing import QuietDays, prepare_partitioned
from habitcast.retention.data.task import Facts
from habitcast.retention.decisions.ledger import check_out
from habitcast.retention.decisions.outlook.backtest import JUDGED_DAYS, backtest, band
from habitcast.retention.decisions.outlook.blend import Blend, blend
from habitcast.retention.decisions.outlook.flows import MONTH, Flows
from habitcast.retention.decisions.outlook.smoothing import WEEK

DAYS, MOST_DAYS = 28, 90
#: Older days have no say in the forecast or its band, so they are not worked through.
_MEMORY_DAYS = 500


@dataclass(frozen=True, eq=False, repr=False)
class Outlook(Summarised):
    """The coming days, the days before them, and how such forecasts have fared on this log."""

    #: What `outlook` returns: `day`, `dau`, `dau_low`, `dau_high`, `wau`, `mau` and `newcomers`.
    table: pl.DataFrame
    #: `day`, `dau`, `wau`, `mau` and `newcomers`, as counted on each day up to the as-of day.
    history: pl.DataFrame
    #: For `days_ahead` such as "1 to 7": how many past `forecasts` were tested; their absolute `error` as a share of
    #: the true daily users, beside the `last_week_error` of repeating the last week; and the share that the
    #: `band_held`. It is empty for a log of a week or less.
    backtest: pl.DataFrame

    @classmethod
    def of(cls, tasks: PartitionedTask, days: int = DAYS) -> Self:
        """The outlook of a prepared log."""
        facts = tasks.facts
        if tasks.listed is not None:
            raise InputError("An outlook counts all users up to one day. Give --as-of a day, not a table.")
        flows, past = Flows.of(tasks), np.arange(facts.first_day, facts.last_day + 1)
        paths, away, newcomers = _forecast(flows, facts, past[-_MEMORY_DAYS:], max(days, JUDGED_DAYS))
        # Quiet days teach nothing, but they do happen, so the band and the backtest count them as they were.
        counts = flows.away[-_MEMORY_DAYS:, 0]
        daily, (low, high) = away[:, 0], band(counts, paths)
        # Rounding the running total keeps the sum right where a day brings less than one newcomer.
        newcomers = np.minimum(np.diff(newcomers.cumsum().round(), prepend=0), daily.round())
        coming = facts.spell(facts.last_day + 1 + np.arange(len(daily)))
        table = _table(coming, away, newcomers, dau_low=np.minimum(low, daily), dau_high=np.maximum(high, daily))
        history = _table(facts.spell(past), flows.away, flows.newcomers)
        return cls(table.head(days), history, backtest(counts, paths, days))

    @property
    def record(self) -> str:
        """A sentence on how far to trust it."""
        if self.backtest.is_empty():
            return "The log is too short to test the outlook on, so take it and its band as a rough guess."
        span, _, error, repeated, held = self.backtest.row(-1)
        return (
            f"On this log's past, forecasts for {'the next day' if span == '1' else f'{span} days ahead'} missed "
            f"daily users by {error:.1%} (repeating the last week: {repeated:.1%}), "
            f"and the 80% band held on {held:.0%} of days."
        )

    def _summary(self) -> tuple[str, pl.DataFrame]:
        return f"Outlook for {self.table.height} days after {self.history['day'][-1]}\n{self.record}", self.table


def outlook(
    log: Source,
    *,
    days: int = DAYS,
    as_of: Time | None = None,
    quiet_days: QuietDays = None,
    out: PathLike | None = None,
    **options: Unpack[ReadOptions],
) -> pl.DataFrame:
    """Forecast daily, weekly and monthly active users, and newcomers.

    Args:
        log: The log: a file, folder, glob or database, a table, or the result of `habitcast.read`.
        days: How many days to forecast, from 1 to 90.
        as_of: The last day that the forecast may know. By default it is the last complete day.
        quiet_days: Past days not to learn from, each a day or a range such as `"2025-12-24..2025-12-26"`.
        out: A .csv, .csv.gz or .parquet file to write the result to.
        **options: How to read the log; see `ReadOptions`.

    Returns:
        A row for each `day` after the as-of day. `dau` is its active users, and `dau_low` to `dau_high` an 80% band.
        `wau` and `mau` are the users active in the 7 and 30 days that end on it. `newcomers` are first seen on it.

    >>> log = {"user": list("abc") * 21, "time": [day for day in range(1, 22) for _ in "abc"]}
    >>> outlook(log, days=2).select("day", "dau", "wau", "newcomers").rows()
    [(22, 3, 3, 0), (23, 3, 3, 0)]
    """
    days = whole_number(days, "--days", high=MOST_DAYS)
    if out is not None:
        check_out(out, log)
    result = Outlook.of(prepare_partitioned(read_partitioned(log, **options), as_of, None, HORIZON, quiet_days), days)
    notice(result.record)
    if out is not None:
        write_table(result.table, out)
    return result.table


def _forecast(flows: Flows, facts: Facts, days: Array, ahead: int) -> Blend:
    """Learn from the ordinary `days`. The longer a dip has gone on, the more its days count as ordinary too."""
    # Until each weekday has come twice, a dip is more likely a weekend than a holiday.
    usual = ~np.isin(days, facts.quiet_days if facts.days >= 2 * WEEK else facts.turnout.named)
    passing = blend(flows, usual | ~usual.any(), ahead)
    if not (share := lasting(len(facts.dip_days))):
        return passing
    staying = blend(flows, usual | np.isin(days, facts.dip_days), ahead)
    return Blend(*(first + share * (second - first) for first, second in zip(passing, staying, strict=True)))


def _table(days: pl.Series, away: Array, newcomers: Array, **ends: Array) -> pl.DataFrame:
    wau, mau = away[:, :WEEK].sum(axis=1), away[:, :MONTH].sum(axis=1)
    counts = {"dau": away[:, 0], **ends, "wau": wau, "mau": mau, "newcomers": newcomers}
    return pl.DataFrame({"day": days} | {name: values.round().astype(np.int64) for name, values in counts.items()})
