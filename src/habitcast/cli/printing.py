"""Results on standard output."""

import json
from typing import TYPE_CHECKING, Any

import click

from habitcast.core.display.summaries import text_lines

if TYPE_CHECKING:
    import polars as pl


def show_json(value: Any) -> None:
    """Print strict JSON; a figure that does not exist must be `None`, never NaN."""
    click.echo(json.dumps(value, indent=2, default=str, allow_nan=False))


def show_table(table: "pl.DataFrame", rows: int | None = None, decimals: int = 2, total: int | None = None) -> None:
    """Print aligned columns: every row, or the first `rows` and a count of the rest of its `total`."""
    shown = table if rows is None else table.head(rows)
    for line in text_lines(shown, decimals):
        click.echo(line)
    if rest := (total or table.height) - shown.height:
        click.echo(f"... and {rest:,} more rows; --out FILE writes them all.")
