"""The charts of a next-app evaluation. `label` turns a method's name into what the chart calls it."""

from collections.abc import Callable
from functools import partial
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from habitcast.apps.methods import METHODS
from habitcast.core.display.charts import COLOURS, RULE, apart, bars, figure, legend

if TYPE_CHECKING:
    from habitcast.apps.evaluation.results import Evaluation

#: Accuracy on fewer launches than this is too noisy to draw.
_FEWEST_TARGETS = 20


def figures(evaluation: "Evaluation") -> dict[str, Figure]:
    """Every chart, by name."""
    titles = {
        accuracy: "Launches guessed at the first try",
        by_frequency: "Launches in the top 3, from rare apps to common ones",
        by_hour: "Launches in the top 3, through the day",
    }
    return {draw.__name__: figure(partial(draw, evaluation=evaluation), title) for draw, title in titles.items()}


def accuracy(axes: Axes, evaluation: "Evaluation", label: Callable[[str], str] = str) -> None:
    """Each method's share of first guesses that were right."""
    names, values = evaluation.scores.sort("top1", descending=True, maintain_order=True)["method", "top1"]
    texts = [f"{text}%" for text in apart(list(values), 1, 2)]
    bars(axes, list(map(label, names)), list(values), texts, [name not in METHODS.rules for name in names])


def by_frequency(axes: Axes, evaluation: "Evaluation", label: Callable[[str], str] = str) -> None:
    """Top-3 accuracy from the rarest apps to the commonest."""
    _against_best_rule(axes, evaluation, label, "frequency")
    # Band n holds the shares from 2**n to 2**(n + 1), and its dot stands for their middle.
    (low, high), shares = axes.get_xlim(), 10.0 ** np.arange(-6, 1)
    axes.set_xticks(np.log2(shares) - 0.5, [f"{100 * share:g}%" for share in shares])
    axes.set_xlim(min(low, high - 4), high)
    axes.set_xlabel("The app's share of all launches")


def by_hour(axes: Axes, evaluation: "Evaluation", label: Callable[[str], str] = str) -> None:
    """Top-3 accuracy around the clock."""
    _against_best_rule(axes, evaluation, label, "hour")
    axes.set_xticks(range(0, 24, 6), [f"{hour:02}:00" for hour in range(0, 24, 6)])
    axes.set(xlim=(-0.5, 23.5), xlabel="Hour of the launch")


def _against_best_rule(axes: Axes, evaluation: "Evaluation", label: Callable[[str], str], column: str) -> None:
    names = evaluation.scores.sort("top3", descending=True, maintain_order=True)["method"].to_list()
    lines = [*zip([name for name in names if name not in METHODS.rules], cycle(COLOURS))]
    lines += [(name, RULE) for name in names if name in METHODS.rules][:1]
    table = evaluation.by(column).drop_nulls(column)
    fewest = min(_FEWEST_TARGETS, table["targets"].to_numpy().max(initial=0))
    for name, colour in lines:
        own = table.filter(pl.col("targets") >= fewest, method=name)
        # The line breaks where there is nothing to show, such as the hours of the night.
        gaps = np.flatnonzero(np.diff(own[column]) > 1) + 1
        x, y = (np.insert(own[key].to_numpy().astype(float), gaps, np.nan) for key in (column, "top3"))
        axes.plot(x, y, "o-", color=colour, ms=4.5, label=label(name), zorder=2 + (colour != RULE), clip_on=False)
    axes.set(ylim=(0, 100), yticks=range(0, 101, 25))
    axes.yaxis.set_major_formatter(PercentFormatter())
    axes.grid(axis="y")
    legend(axes)
