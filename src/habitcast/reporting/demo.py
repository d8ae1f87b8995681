"""`demo`: both forecasts and their report, on a simulated log."""

from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from habitcast.apps.prediction import predict
from habitcast.core.display.summaries import Summarised
from habitcast.core.errors import InputError
from habitcast.core.storage.atomic import PathLike
from habitcast.log.output import write_table
from habitcast.log.reader import read
from habitcast.log.simulate import simulate
from habitcast.reporting.numbers import Report
from habitcast.reporting.page import write_page

_LOG, _PAGE = "simulated-log.csv", "report.html"
_USERS, _DAYS, _SETTINGS = 600, 56, {"launches_per_day": 6}
_RANKED_USERS = 20
_COUNTRIES = ("Brazil", "India", "India", "Germany", "Japan")


@dataclass(frozen=True, eq=False, repr=False)
class Demo(Summarised):
    """The simulated `log`, its report as a `page` and as numbers, and some users' likeliest `next_apps`."""

    log: Path
    page: Path
    report: Report
    next_apps: pl.DataFrame

    def _summary(self) -> tuple[str, None]:
        return f"The report on a simulated log is in {self.page}\n{self.report}", None


def demo(out: PathLike = "habitcast-demo") -> Demo:
    """Simulate a log, make and backtest both forecasts, and write their report.

    Args:
        out: The folder for the log and the page. It must be new, empty or an earlier demo's.

    Returns:
        The paths `log` and `page`, the `report`, and the likeliest `next_apps` of the first 20 users.

    >>> demo("habitcast-demo").page.name  # doctest: +SKIP
    'report.html'
    """
    folder = Path(out).expanduser()
    _check_folder(folder)
    events = _with_a_fall(simulate(_USERS, _DAYS, settings=_SETTINGS))
    write_table(events, folder / _LOG)
    report = replace(Report.of(read(folder / _LOG, traits=True)), simulated=True)
    write_page(report, folder / _PAGE)
    few = events.filter(pl.col("user").rank("dense") <= _RANKED_USERS)
    return Demo(folder / _LOG, folder / _PAGE, report, predict(few, top=3))


def _with_a_fall(events: pl.DataFrame) -> pl.DataFrame:
    """Give each user a country, and take half of Brazil's out of the last week, so that the report has news."""
    number, day = pl.col("user").rank("dense"), pl.col("time").dt.date()
    gone = (number % (2 * len(_COUNTRIES)) == 0) & (day > day.max() - pl.duration(weeks=1))
    return events.with_columns(country=pl.lit(pl.Series(_COUNTRIES)).gather(number % len(_COUNTRIES))).remove(gone)


def _check_folder(folder: Path) -> None:
    if not folder.exists():
        return
    if not folder.is_dir():
        raise InputError(f"{folder} is a file, and the demo writes a folder. Choose another --out.")
    if others := sorted(entry.name for entry in folder.iterdir() if not _may_stay(entry)):
        raise InputError(f"{folder} holds {others[0]}, which the demo did not write. Give --out a new or empty folder.")


def _may_stay(entry: Path) -> bool:
    # The report of a real log may well have been saved under this name. Finder leaves its file in any folder it shows.
    if entry.name == _PAGE and entry.is_file():
        return b'<meta name="generator" content="habitcast demo">' in entry.read_bytes()
    return entry.name in (_LOG, ".DS_Store")
