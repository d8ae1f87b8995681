"""`habitcast apps study`"""

from typing import Any

import click

import habitcast
from habitcast.cli import options
from habitcast.cli.apps import METHOD, fitting, testing
from habitcast.cli.printing import show_json, show_table

_LEADING_ROWS = 5


def _values(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> dict[str, list[str]]:
    vary: dict[str, list[str]] = {}
    for text in given:
        name, _, values = text.partition("=")
        if not values:
            raise click.BadParameter(f"expected NAME=VALUE,VALUE, got {text!r}")
        vary.setdefault(name.strip(), []).extend(value.strip() for value in values.split(","))
    return vary


@click.command()
@click.option(
    "--preset",
    metavar="NAME",
    help="A study of the CTR-RAD paper: hyperparameters (Table 3), ablation (Tables 4 and 8), pairs (Table 6), "
    "cost (Table 7) or gains (Fig. 5-7).",
)
@click.option(
    "--vary", multiple=True, callback=_values, metavar="NAME=A,B", help="Try these values of a setting (repeatable)."
)
@click.option("--method", type=METHOD, default="ctr-rad", show_default=True, help="The method to study.")
@click.option("--categories", metavar="FILE", help="A table of app,category, for --preset gains.")
@testing
@click.option("--out", metavar="FILE", help="Write the table as CSV or Parquet.")
@options.as_json
@fitting
@options.log
def study(as_json: bool, **arguments: Any) -> None:
    """Backtest one method on LOG under several settings, and tabulate the results."""
    table = habitcast.apps.study(**options.on_device(arguments))
    if as_json:
        show_json(table.to_dicts())
    elif arguments["preset"] == "gains":
        click.echo(f"The {_LEADING_ROWS} rows of each kind with the most rescued targets; --out FILE writes them all.")
        show_table(table.group_by("features", "by", maintain_order=True).head(_LEADING_ROWS))
    else:
        show_table(table)
