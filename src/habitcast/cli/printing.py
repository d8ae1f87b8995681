"""Results on standard output."""

import json
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    import polars as pl


def show_json(value: Any) -> None:
    """Print strict JSON; a figure that does not exist must be `None`, never NaN."""
    click.echo(json.dumps(value, indent=2, default=str, allow_nan=False))


def show_table(table: "pl.DataFrame", rows: int | None = None, decimals: int = 2) -> None:
    """Print aligned columns: every row, or the first `rows` and a count of the rest."""
    shown = table if rows is None else table.head(rows)
    columns = []
    for column in shown.iter_columns():
        cells = [_cell(value, decimals) for value in [column.name, *column]]
        align = str.rjust if column.dtype.is_numeric() else str.ljust
        width = max(map(len, cells))
        columns.append([align(cell, width) for cell in cells])
    for line in zip(*columns, strict=True):
        click.echo("  ".join(line).rstrip())
    if shown.height < table.height:
        click.echo(f"... and {table.height - shown.height:,} more rows; --out FILE writes them all.")


def _cell(value: Any, decimals: int) -> str:
    if value is None:
        return "-"
    text = f"{value:.{decimals}f}" if isinstance(value, float) else str(value)
    # A name from a log must not be able to send escape codes to the terminal.
    return text if text.isprintable() else repr(text)
