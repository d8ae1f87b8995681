"""The report's own charts; those of a backtest belong to its task. No text from the log goes into one."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from habitcast.core.display.charts import ALERT, LINE, OWN, PALE, RULE, figure, legend
from habitcast.reporting import wording
from habitcast.reporting.parts.audience import WEEK, Audience
from habitcast.reporting.parts.changed import Changed
from habitcast.reporting.parts.coming import Coming

if TYPE_CHECKING:
    from habitcast.reporting.numbers import Report

#: The outlook's chart goes back this far. Only a longer log needs a chart of its own.
RECENT_DAYS = 84
_MOST_BARS = 120


def figures(report: "Report") -> dict[str, Figure]:
    """Each chart that the report has the numbers for, by name."""
    made = {}
    if report.audience:
        title = f"Daily {'active users' if report.audience.measure == 'users' else 'actions'}"
        made["daily"] = figure(partial(daily, audience=report.audience), title, 800)
    if report.audience and report.outlook:
        draw = partial(outlook, coming=report.outlook, audience=report.audience)
        made["outlook"] = figure(draw, "Daily active users to come", 800)
    if report.changes and report.changes.daily is not None:
        title = wording.group(report.changes.table.row(0, named=True))
        made["change"] = figure(partial(change, changed=report.changes), title, 800)
    return made


def outlook(axes: Axes, coming: Coming, audience: Audience) -> None:
    """The last weeks' active users, and the forecast with its band."""
    # A phone has room for less of the past.
    past, table = audience.daily.tail(RECENT_DAYS if axes.figure.bbox.width > 700 else RECENT_DAYS // 2), coming.table
    ahead = np.arange(table.height) + past.height
    axes.plot(past["users"], color=RULE, linewidth=1.8, label="Counted")
    axes.plot(np.r_[ahead[0] - 1, ahead], np.r_[past["users"][-1], table["dau"]], color=OWN, label="Forecast")
    axes.fill_between(ahead, table["dau_low"], table["dau_high"], color=PALE, linewidth=0, label="80% band")
    axes.axvline(past.height - 1, color=LINE, linewidth=1.2, zorder=1)
    _over_days(axes, [*past["day"], *table["day"]], past["quiet"])


def daily(axes: Axes, audience: Audience) -> None:
    """Each day's activity, with the average of the week up to it."""
    table = audience.daily
    counts = table[audience.measure]
    if table.height <= _MOST_BARS:
        axes.bar(range(table.height), counts, 0.78, color=PALE, label="Each day")
    else:
        axes.stairs(counts, np.arange(table.height + 1) - 0.5, fill=True, color=PALE, label="Each day")
    if table.height > WEEK:
        average = counts.rolling_mean(WEEK)[WEEK - 1 :]
        axes.plot(range(WEEK - 1, table.height), average, color=OWN, linewidth=1.8, label="7-day average")
    _over_days(axes, table["day"].to_list(), table["quiet"])


def change(axes: Axes, changed: Changed) -> None:
    """The first group that stands out, beside everyone else. A few users a day are smoothed over a week."""
    assert changed.daily is not None
    days, falls = changed.table["days"][0], changed.table["change"][0] < 0
    table, smooth = changed.daily, changed.daily["group"].to_numpy().mean() < 10 and days >= WEEK
    if smooth:
        table = table.with_columns(pl.col("group", "scaled").rolling_mean(WEEK)).drop_nulls()
    label = "This group, 7-day average" if smooth else "This group"
    axes.plot(table["group"], color=ALERT if falls else OWN, label=label, zorder=3)
    axes.plot(table["scaled"], color=RULE, linewidth=1.8, label="Everyone else, scaled")
    axes.axvspan(table.height - days - 0.5, table.height - 0.5, color=LINE, alpha=0.5, linewidth=0)
    _over_days(axes, table["day"].to_list())


def _over_days(axes: Axes, days: Sequence[Any], quiet: pl.Series | None = None) -> None:
    """Counts from 0 up, over the positions of `days`."""
    if quiet is not None and len(marked := quiet.arg_true()):
        axes.plot(marked, np.zeros(len(marked)), "|", color=ALERT, mew=2, clip_on=False, label="Unusually quiet")
    step = -(-len(days) // int(axes.figure.bbox.width / 130))
    ticks = range(0, len(days), step if step < WEEK else -(-step // WEEK) * WEEK)
    axes.set_xticks(ticks, [wording.day(days[tick], year=len(days) > 365) for tick in ticks])
    axes.set(xlim=(-0.5, len(days) - 0.5), ylim=(0, max(1.08 * axes.dataLim.ymax, 1)))
    axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], integer=True))
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.grid(axis="y")
    legend(axes)
