"""The look that all charts share. A chart is a function that draws on a Matplotlib `Axes`."""

import io
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

Draw = Callable[[Axes], None]

OWN, PALE, RULE, ALERT = "#0f766e", "#b5ded9", "#9aa5b1", "#c2410c"
INK, MUTED, LINE = "#1b2733", "#5b6876", "#e4e8ec"
#: For several learned methods on one chart.
COLOURS = (OWN, ALERT, "#4338ca", "#a16207", "#be185d")
_FONTS = "system-ui, -apple-system, 'Segoe UI', Roboto, sans-serif"
_STYLE: dict[str, Any] = {
    # A fixed salt makes the ids, and so the file, the same on every run.
    "svg.hashsalt": "habitcast",
    "svg.fonttype": "none",
    "font.family": "DejaVu Sans",
    "font.size": 12,
    "text.color": INK,
    "text.parse_math": False,
    "legend.frameon": False,
    "lines.linewidth": 2.2,
    "grid.color": LINE,
    "axes.axisbelow": True,
    "axes.edgecolor": LINE,
    "axes.labelcolor": MUTED,
    "figure.titlesize": 14,
    "figure.titleweight": "bold",
    **{f"axes.spines.{side}": False for side in ("top", "right", "left")},
    **{f"{axis}tick.labelcolor": MUTED for axis in "xy"},
    **{f"{axis}tick.major.size": 0 for axis in "xy"},
    **{f"{axis}tick.major.pad": 6 for axis in "xy"},
}


class Chart(Figure):
    """A figure that a notebook shows even if pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def figure(draw: Draw, title: str, width: int = 560, height: int = 320) -> Figure:
    """A chart as a figure of its own. Pyplot and its settings are left alone."""
    with matplotlib.style.context(["default", _STYLE]):
        chart = _drawn(draw, width, height)
        chart.suptitle(title, x=0.01, ha="left")
        # Ticks are made at the first drawing, in the style of that moment.
        chart.draw_without_rendering()
    return chart


def svg(draw: Draw, width: int, height: int) -> str:
    """A chart as SVG for a web page. The size is in CSS pixels."""
    text = io.StringIO()
    with matplotlib.style.context(["default", _STYLE]):
        unsigned = dict.fromkeys(["Date", "Creator", "Format", "Type"])
        _drawn(draw, width, height).savefig(text, format="svg", transparent=True, metadata=unsigned)
    # The layout is measured in the wide font that Matplotlib ships, so the reader's own font fits it.
    return text.getvalue().replace("'DejaVu Sans'", _FONTS)


def bars(axes: Axes, names: Sequence[str], values: Sequence[float], texts: Sequence[str], own: Sequence[bool]) -> None:
    """A bar for each name from the top down, with its text at its end. Those that are not `own` are grey."""
    drawn = axes.barh(range(len(names)), values, 0.62, color=[OWN if mine else RULE for mine in own], tick_label=names)
    axes.bar_label(drawn, texts, padding=6)
    axes.invert_yaxis()
    axes.tick_params(labelcolor=INK)
    axes.margins(x=0.25)
    axes.set_xticks([])
    axes.spines["bottom"].set_visible(False)


def legend(axes: Axes) -> None:
    """Above the plot, on as few lines as its width allows."""
    axes.legend(
        loc="lower left",
        bbox_to_anchor=(0, 1.04),
        ncols=4 if axes.figure.bbox.width > 700 else 2,
        borderaxespad=0,
        borderpad=0,
        handlelength=1.1,
        columnspacing=1,
        handletextpad=0.5,
    )


def apart(values: Sequence[float], decimals: int = 2, most: int = 4) -> list[str]:
    """The values with `decimals`, or with as many more as it takes for those that differ to look different.

    >>> apart([0.0312, 0.0349, 0.2]), apart([0.2, 0.2, 1.5])
    (['0.031', '0.035', '0.200'], ['0.20', '0.20', '1.50'])
    """
    spellings = [[f"{value:z,.{places}f}" for value in values] for places in range(decimals, max(decimals, most) + 1)]
    return next(texts for texts in spellings if len(set(texts)) == len(set(spellings[-1])))


def _drawn(draw: Draw, width: int, height: int) -> Chart:
    chart = Chart((width / 72, height / 72), layout="constrained")
    draw(chart.add_subplot())
    return chart
