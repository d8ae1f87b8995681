"""`report`: the numbers and charts as one HTML file, with no script and nothing to fetch."""

from pathlib import Path
from typing import Unpack

import jinja2

from habitcast.core.errors import InputError
from habitcast.core.storage.atomic import PathLike, located, writing
from habitcast.log.calendar import HORIZON
from habitcast.log.options import ReadOptions, Source
from habitcast.log.output import check_output
from habitcast.log.reader import read
from habitcast.reporting import charts, wording
from habitcast.reporting.next_app import METHOD
from habitcast.reporting.numbers import Report
from habitcast.retention.data.preparing import AsOf, Profile
from habitcast.retention.methods import METHODS


def report(
    log: Source,
    *,
    profile: Profile = None,
    as_of: AsOf = None,
    horizon: int = HORIZON,
    seed: int = 0,
    out: PathLike | None = None,
    **options: Unpack[ReadOptions],
) -> Report:
    """Make and backtest whichever forecasts the log supports. Return the numbers, and write their page to `out`."""
    if out is not None:
        if Path(out).suffix != ".html" or located(out).is_dir():
            raise InputError(f"Cannot write a report to {out}. Give --out the name of a file that ends in .html.")
        check_output(out, log, profile, as_of)
    numbers = Report.of(read(log, **options), profile, as_of, horizon, seed)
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
    templates.filters |= {f.__name__: f for f in (wording.number, wording.percent, wording.counted, wording.day)}
    templates.globals |= {"charts": charts, "wording": wording}
    page = templates.get_template("page.html").render(report=numbers, RETENTION=METHODS.default, APPS=METHOD)
    with writing(out) as stream:
        stream.write(page.encode(errors="replace"))
