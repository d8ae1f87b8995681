"""The charts of a retention evaluation. `label` turns a method's name into what the chart calls it."""

from collections.abc import Callable
from functools import partial
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from habitcast.core.display.charts import COLOURS, RULE, apart, bars, figure, legend
from habitcast.retention.methods import METHODS

if TYPE_CHECKING:
    from habitcast.retention.evaluation.results import Evaluation


def figures(evaluation: "Evaluation") -> dict[str, Figure]:
    """Every chart, by name."""
    titles = {
        errors: "Average error in active days",
        ranking: "How often a leaver was ranked riskier than a stayer",
        calibration: "Do the probabilities hold?",
    }
    return {draw.__name__: figure(partial(draw, evaluation=evaluation), title) for draw, title in titles.items()}


def errors(axes: Axes, evaluation: "Evaluation", label: Callable[[str], str] = str) -> None:
    """Each method's mean error."""
    names, values = evaluation.scores.sort("mae", maintain_order=True)["method", "mae"]
    bars(axes, list(map(label, names)), list(values), apart(list(values)), _learned(list(names)))


def ranking(axes: Axes, evaluation: "Evaluation", label: Callable[[str], str] = str) -> None:
    """Each method's AUC for staying away. The bars start at 0.5, which is chance."""
    scores = evaluation.scores.drop_nulls("churn_auc").sort("churn_auc", descending=True, maintain_order=True)
    names, values = scores["method", "churn_auc"]
    texts = [f"{text}%" for text in apart(list(100 * values), 1)]
    bars(axes, list(map(label, names)), list((values - 0.5).clip(0)), texts, _learned(list(names)))


def calibration(axes: Axes, evaluation: "Evaluation", label: Callable[[str], str] = str) -> None:
    """Forecast against observed shares, for the learned methods. A dot's area follows its number of forecasts."""
    names = [name for name in evaluation.runs if name not in METHODS.rules] or list(evaluation.runs)
    axes.plot([0, 1], [0, 1], color=RULE, linewidth=1.2, linestyle=(0, (4, 3)))
    for name, colour in zip(names, cycle(COLOURS)):
        predicted, observed, rows = evaluation.calibration.filter(method=name)["predicted", "observed", "rows"]
        sizes = 20 + 260 * rows.to_numpy() / rows.to_numpy().max()
        axes.scatter(predicted, observed, sizes, colour, edgecolors="white", zorder=3, clip_on=False, label=label(name))
    axes.set(xlim=(0, 1), ylim=(0, 1.03), xlabel="Forecast chance of staying away", ylabel="Share who did")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(np.linspace(0, 1, 5))
        axis.set_major_formatter(PercentFormatter(1))
    axes.grid()
    if names[1:]:
        legend(axes)


def _learned(names: list[str]) -> list[bool]:
    return [name not in METHODS.rules for name in names]
