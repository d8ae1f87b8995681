"""How an object shows itself at a prompt and in a notebook."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from html import escape
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import polars as pl

_MOST_ROWS = 16


class Summarised(ABC):
    """Gives a short `repr` and an HTML view. A dataclass that inherits it needs `repr=False`."""

    @abstractmethod
    def _summary(self) -> tuple[str, "pl.DataFrame | None"]:
        """A line or a few that say what this is, and perhaps one narrow table."""

    def __repr__(self) -> str:
        text, table = self._summary()
        return "\n".join([text, *(() if table is None else text_lines(table.head(_MOST_ROWS)))])

    def _repr_html_(self) -> str:
        text, table = self._summary()
        html = "".join(f"<p>{escape(line)}</p>" for line in text.splitlines())
        if table is None:
            return html
        rows = [("th", table.columns), *(("td", row) for row in table.head(_MOST_ROWS).rows())]
        cells = ("".join(f"<{tag}>{escape(_cell(value, 2))}</{tag}>" for value in row) for tag, row in rows)
        return f"{html}<table>{''.join(f'<tr>{row}</tr>' for row in cells)}</table>"


def text_lines(table: "pl.DataFrame", decimals: int = 2) -> Iterator[str]:
    """A table as aligned lines of text, the header first."""
    columns = []
    for column in table.iter_columns():
        cells = [_cell(value, decimals) for value in [column.name, *column]]
        align = str.rjust if column.dtype.is_numeric() else str.ljust
        width = max(map(len, cells))
        columns.append([align(cell, width) for cell in cells])
    return ("  ".join(line).rstrip() for line in zip(*columns, strict=True))


def _cell(value: Any, decimals: int) -> str:
    if value is None:
        return "-"
    text = f"{value:.{decimals}f}" if isinstance(value, float) else str(value)
    # A name from a log must not be able to send escape codes to the terminal.
    return text if text.isprintable() else repr(text)
