"""`report`: the numbers and charts as one HTML file, with no script and nothing to fetch."""

import base64
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Unpack

import jinja2

from habitcast.apps.evaluation import charts as app_charts
from habitcast.core.display.charts import svg
from habitcast.core.errors import InputError
from habitcast.core.settings import whole_number
from habitcast.core.storage.atomic import PathLike, located, writing
from habitcast.log.options import ReadOptions, Source
from habitcast.log.output import check_output
from habitcast.log.reader import read_partitioned
from habitcast.reporting import charts, wording
from habitcast.reporting.numbers import Report
from habitcast.reporting.parts.next_app import METHOD
from habitcast.retention.data.preparing import AsOf, Profile, QuietDays
from habitcast.retention.evaluation import charts as retention_charts
from habitcast.retention.methods import METHODS

_FILTERS = ("amount", "counted", "day", "listed", "number", "numbers", "percent", "percents", "signed", "span")


def report(
    log: Source,
    *,
    profile: Profile = None,
    as_of: AsOf = None,
    horizon: int | None = None,
    quiet_days: QuietDays = None,
    seed: int = 0,
    out: PathLike | None = None,
    **options: Unpack[ReadOptions],
) -> Report:
    """Say what is coming, what changed, who is at risk and how newcomers stay, and backtest the forecasts.

    Args:
        log: A file, folder, glob or table of events.
        profile: A table with one row for each user, whose columns also sort the users into groups.
        as_of: The last day to look at, or a table with one for each user. By default, the last complete day.
        horizon: How many days each user's forecast covers. By default it follows the product's rhythm.
        quiet_days: Days on which an absence means nothing, beside those found to be unusually quiet.
        seed: The random seed.
        out: An .html file to write the page to.
        **options: How to read the log.

    Returns:
        Everything on the page, as tables. It prints as the findings.

    >>> print(report({"user": ["ann"] * 14, "time": list(range(1, 15))}))
    The week to day 14 had 1 action a day, level with the week before.
    """
    if out is not None:
        if Path(out).suffix != ".html" or located(out).is_dir():
            raise InputError(f"Cannot write a report to {out}. Give --out the name of a file that ends in .html.")
        check_output(out, log, profile, as_of)
    seed = whole_number(seed, "--seed", low=0)
    events = read_partitioned(log, traits=True, **options)
    # Most of the work needs only user-days, and they need the room.
    events = replace(events, partitions=events.partitions.parked())
    numbers = Report.of(events, profile, as_of, horizon, seed, quiet_days)
    if out is not None:
        write_page(numbers, out)
    return numbers


def write_page(numbers: Report, out: PathLike) -> None:
    """Write the page whole or not at all."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {name: getattr(wording, name) for name in _FILTERS}
    templates.filters["formatted"] = lambda value, pattern: pattern.format(value)
    templates.globals |= {"charts": charts, "app_charts": app_charts, "retention_charts": retention_charts}
    templates.globals |= {"partial": partial, "picture": _picture, "wording": wording}
    page = templates.get_template("page.html").render(report=numbers, RETENTION=METHODS.default, APPS=METHOD)
    with writing(out) as stream:
        stream.write(page.encode(errors="replace"))


def _picture(draw: Callable[..., None], arguments: list[Any], width: int, height: int) -> str:
    """A chart as a data address."""
    text = svg(lambda axes: draw(axes, *arguments), width, height)
    return "data:image/svg+xml;base64," + base64.b64encode(text.encode()).decode()
