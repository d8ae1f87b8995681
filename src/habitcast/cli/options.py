"""Options that several commands share."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from habitcast.core.threads import limit_threads

F = TypeVar("F", bound=Callable[..., Any])


def _threads(_context: click.Context, _option: click.Parameter, count: int | None) -> None:
    if count:
        limit_threads(count)


def _settings(_context: click.Context, _option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    for pair in pairs:
        if "=" not in pair:
            raise click.BadParameter(f"expected NAME=VALUE, got {pair!r}")
    return dict(pair.split("=", 1) for pair in pairs)


threads = click.option(
    "--threads", type=click.IntRange(1), callback=_threads, expose_value=False, help="Most threads to use."
)
seed = click.option("--seed", type=click.IntRange(0, 2**31 - 1), default=0, show_default=True, help="Random seed.")
settings = click.option(
    "--set", "settings", multiple=True, callback=_settings, metavar="NAME=VALUE", help="Change a setting (repeatable)."
)
device = click.option("--device", type=click.Choice(["cpu", "cuda"]), help="Where PyTorch runs.  [default: cpu]")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
profile = click.option("--profile", metavar="FILE", help="Facts about users, one row for each.")
as_of = click.option(
    "--as-of",
    metavar="DAY|TABLE",
    help="The last known day, or a table of one for each user.  [default: the last complete day]",
)
HORIZON_HELP = "Days ahead to forecast, from 1 to 90."
horizon = click.option("--horizon", type=int, default=7, show_default=True, help=HORIZON_HELP)

_READING = [
    click.option("--user", metavar="COLUMN", help="Column of user ids."),
    click.option("--time", metavar="COLUMN", help="Column of times, dates or day numbers."),
    click.option("--app", metavar="COLUMN", help="Column of app names."),
    click.option("--event", metavar="COLUMN", help="Column of event names."),
    click.option("--amount", metavar="COLUMN", help="Column of amounts, such as seconds played."),
    click.option("--timezone", metavar="ZONE", help="Zone of days and hours, such as Asia/Shanghai.  [default: UTC]"),
    click.option("--date-format", metavar="FORMAT", help="How times are spelled, such as '%d/%m/%Y %H:%M'."),
    click.option("--format", metavar="NAME", help="The log's layout, such as ga4, if it is not recognised."),
    click.option("--encoding", metavar="NAME", help="Encoding of text files, such as cp1252.  [default: UTF-8]"),
    click.option("--table", metavar="NAME", help="The table of a database, or the sheet of a workbook."),
    click.option("--query", metavar="SQL", help="A query whose result is the log, for a database."),
    click.option("--activity", multiple=True, metavar="EVENT", help="Count only this event as activity (repeatable)."),
    click.option("--not-activity", multiple=True, metavar="EVENT", help="Do not count this event (repeatable)."),
    click.option("--ignore-app", "ignore_apps", multiple=True, metavar="APP", help="Leave this app out (repeatable)."),
    click.option("--home", multiple=True, metavar="APP", help="A home screen beyond the well-known ones (repeatable)."),
    click.option("--trust", multiple=True, metavar="NAME", help="Count this event or app as users' own (repeatable)."),
    click.option("--ids", type=click.Choice(["text", "numbers"]), help="Whether 007 and 7 are two users or one."),
    click.option("--phones", type=click.Choice(["one", "each"]), help="Are the files from one phone, or one each?"),
    click.option("--zero-amounts", type=click.Choice(["active", "inactive"]), help="What a row with amount 0 means."),
]


def log(command: F) -> F:
    """Add LOG, `--threads` and the reading options, which arrive as the keywords of `ReadOptions`."""
    for decorate in reversed([click.argument("log"), *_READING, threads]):
        command = decorate(command)
    return command


def on_device(arguments: dict[str, Any]) -> dict[str, Any]:
    """`--device` is the setting of that name."""
    if (device := arguments.pop("device")) == "cuda":
        arguments["settings"] = {**arguments["settings"], "device": device}
    return arguments
