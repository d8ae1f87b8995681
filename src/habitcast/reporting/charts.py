"""Charts, drawn by Matplotlib as SVG. No text from the log goes into one."""

import base64
import io
from collections.abc import Callable
from functools import partial
from typing import Any

import matplotlib.style
import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from habitcast.reporting import wording
from habitcast.reporting.audience import WEEK, Audience
from habitcast.reporting.next_app import METHOD, NextApp
from habitcast.reporting.outlook import Outlook
from habitcast.retention.methods import METHODS

_OWN, _PALE, _RULE, _ALERT = "#0f766e", "#b5ded9", "#9aa5b1", "#c2410c"
_INK, _MUTED, _LINE = "#1b2733", "#5b6876", "#e4e8ec"
_FONTS = "system-ui, -apple-system, 'Segoe UI', Roboto, sans-serif"
_STYLE: dict[str, Any] = {
    # A fixed salt makes the ids, and so the file, the same on every run.
    "svg.hashsalt": "habitcast",
    "svg.fonttype": "none",
    "font.family": "DejaVu Sans",
    "font.size": 12,
    "text.color": _INK,
    "legend.frameon": False,
    "lines.linewidth": 2.2,
    "grid.color": _LINE,
    "axes.axisbelow": True,
    "axes.edgecolor": _LINE,
    "axes.labelcolor": _MUTED,
    **{f"axes.spines.{side}": False for side in ("top", "right", "left")},
    **{f"{axis}tick.labelcolor": _MUTED for axis in "xy"},
    **{f"{axis}tick.major.size": 0 for axis in "xy"},
    **{f"{axis}tick.major.pad": 6 for axis in "xy"},
}
#: Accuracy on fewer launches than this is too noisy to draw.
_FEWEST_TARGETS = 20


def picture(draw: Callable[[Axes, Any], None], numbers: Any, width: int, height: int) -> str:
    """A chart as a data address. The size is in CSS pixels."""
    svg = io.StringIO()
    with matplotlib.style.context(["default", _STYLE]):
        figure = Figure((width / 72, height / 72), layout="constrained")
        draw(figure.add_subplot(), numbers)
        figure.savefig(
            svg, format="svg", transparent=True, metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"])
        )
    # The layout is measured in the wide font that Matplotlib ships, so the reader's own font fits it.
    text = svg.getvalue().replace("'DejaVu Sans'", _FONTS)
    return "data:image/svg+xml;base64," + base64.b64encode(text.encode()).decode()


def daily(axes: Axes, audience: Audience) -> None:
    """Each day's activity, with the average of the week up to it."""
    table, days = audience.daily, audience.daily["day"].to_list()
    counts, edges = table[audience.measure], np.arange(table.height + 1) - 0.5
    if table.height <= 120:
        axes.bar(range(table.height), counts, 0.78, color=_PALE, label="Each day")
    else:
        axes.stairs(counts, edges, fill=True, color=_PALE, label="Each day")
    if table.height > WEEK:
        observed = counts.set(table["outage"], None).rolling_mean(WEEK, min_samples=1)
        axes.plot(range(WEEK - 1, table.height), observed[WEEK - 1 :], color=_OWN, label="7-day average")
    if len(outages := table["outage"].arg_true()):
        axes.plot(outages, np.zeros(len(outages)), "x", color=_ALERT, clip_on=False, label="Outage")
    step = -(-len(days) // int(axes.figure.bbox.width / 140))
    ticks = range(0, len(days), step if step < WEEK else -(-step // WEEK) * WEEK)
    axes.set_xticks(ticks, [wording.day(days[tick], year=len(days) > 365) for tick in ticks])
    axes.set_xlim(edges[0], edges[-1])
    axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], integer=True))
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.grid(axis="y")
    _legend(axes)


def errors(axes: Axes, outlook: Outlook) -> None:
    """Each retention method's mean error."""
    table = outlook.evaluation.scores.sort("mae", "method")
    _bars(axes, table, "mae", "{:.2f}", partial(wording.method, horizon=outlook.evaluation.horizon))


def calibration(axes: Axes, outlook: Outlook) -> None:
    """Forecast against observed shares. A dot's area follows its number of forecasts."""
    bins = outlook.evaluation.calibration.filter(method=METHODS.default)
    axes.plot([0, 1], [0, 1], color=_RULE, linewidth=1.2, linestyle=(0, (4, 3)))
    sizes = 20 + 260 * bins["rows"].to_numpy() / bins["rows"].to_numpy().max()
    axes.scatter(bins["predicted"], bins["observed"], sizes, _OWN, edgecolors="white", zorder=3, clip_on=False)
    axes.set(xlim=(0, 1), ylim=(0, 1.03), xlabel="Forecast chance of staying away", ylabel="Share who did")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(np.linspace(0, 1, 5))
        axis.set_major_formatter(PercentFormatter(1))
    axes.grid()


def accuracy(axes: Axes, apps: NextApp) -> None:
    """Each next-app method's share of first guesses that were right."""
    _bars(axes, apps.evaluation.scores.sort("top1", "method", descending=True), "top1", "{:.1f}%", wording.method)


def by_frequency(axes: Axes, apps: NextApp) -> None:
    """Accuracy from the rarest apps to the commonest."""
    _against_rule(axes, apps, "frequency")
    # Band n holds the shares from 2**n to 2**(n + 1), and its dot stands for their middle.
    (low, high), shares = axes.get_xlim(), 10.0 ** np.arange(-6, 1)
    axes.set_xticks(np.log2(shares) - 0.5, [f"{100 * share:g}%" for share in shares])
    axes.set_xlim(min(low, high - 4), high)
    axes.set_xlabel("The app's share of all launches")


def by_hour(axes: Axes, apps: NextApp) -> None:
    """Accuracy around the clock."""
    _against_rule(axes, apps, "hour")
    axes.set_xticks(range(0, 24, 6), [f"{hour:02}:00" for hour in range(0, 24, 6)])
    axes.set(xlim=(-0.5, 23.5), xlabel="Hour of the launch")


def _bars(axes: Axes, table: pl.DataFrame, column: str, spelling: str, label: Callable[[str], str]) -> None:
    names = table["method"].to_list()
    colours = [_OWN if name in (METHODS.default, METHOD) else _RULE for name in names]
    bars = axes.barh(list(map(label, names)), table[column], 0.62, color=colours)
    axes.bar_label(bars, fmt=spelling, padding=6)
    axes.invert_yaxis()
    axes.tick_params(labelcolor=_INK)
    axes.margins(x=0.18)
    axes.set_xticks([])
    axes.spines["bottom"].set_visible(False)


def _against_rule(axes: Axes, apps: NextApp, column: str) -> None:
    table = apps.evaluation.by(column).drop_nulls(column)
    fewest = min(_FEWEST_TARGETS, table["targets"].to_numpy().max(initial=0))
    for name, colour, order in ((METHOD, _OWN, 3), (apps.best_rule, _RULE, 2)):
        own = table.filter(pl.col("targets") >= fewest, method=name)
        # The line breaks where there is nothing to show, such as the hours of the night.
        gaps = np.flatnonzero(np.diff(own[column]) > 1) + 1
        x, y = (np.insert(own[key].to_numpy().astype(float), gaps, np.nan) for key in (column, "top3"))
        axes.plot(x, y, "o-", color=colour, markersize=4.5, label=wording.method(name), zorder=order, clip_on=False)
    axes.set(ylim=(0, 100), yticks=range(0, 101, 25))
    axes.yaxis.set_major_formatter(PercentFormatter())
    axes.grid(axis="y")
    _legend(axes)


def _legend(axes: Axes) -> None:
    axes.legend(
        loc="lower left",
        bbox_to_anchor=(0, 1.04),
        ncols=3,
        borderaxespad=0,
        borderpad=0,
        handlelength=1.1,
        columnspacing=0.8,
        handletextpad=0.5,
    )
