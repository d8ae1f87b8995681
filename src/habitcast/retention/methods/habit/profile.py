"""Profile columns as numbers for the trees, coarse enough that no tree can pick out single users by them."""

from typing import Any

import numpy as np
import polars as pl

PREFIX = "profile: "
_FEWEST_USERS, _MOST_LEVELS = 30, 32

#: For each column, its common values if it is text, or the edges of its bins if it is numeric.
Coding = dict[str, list[Any]]


def learn_coding(users: pl.DataFrame) -> Coding:
    """Choose levels from a table with one row for each user. A column with too few users for two levels is left out."""
    coding: Coding = {}
    for column in users.iter_columns():
        known = column.drop_nulls()
        if len(known) < 2 * _FEWEST_USERS:
            continue
        if column.dtype.is_numeric():
            # Each edge has enough users at or below it, and the last bin is the rest.
            step = max(_FEWEST_USERS, len(known) // _MOST_LEVELS)
            levels = known.sort().gather_every(step, step - 1).unique(maintain_order=True)
        else:
            counts = known.rename("level").value_counts().sort("count", "level", descending=True)
            levels = counts.filter(pl.col("count") >= _FEWEST_USERS)["level"].head(_MOST_LEVELS)
        if len(levels):
            coding[column.name] = levels.to_list()
    return coding


def is_text(levels: list[Any]) -> bool:
    """Whether these are categories and not bin edges."""
    return isinstance(levels[0], str)


def encode(table: pl.DataFrame, coding: Coding) -> pl.DataFrame:
    """The table with each coded column as its level's number; null where the value is missing or rare."""
    return table.with_columns(_codes(table[name], levels).cast(pl.Float32) for name, levels in coding.items())


def _codes(column: pl.Series, levels: list[Any]) -> pl.Series:
    if is_text(levels):
        return column.cast(pl.Enum(levels), strict=False).to_physical()
    return pl.Series(column.name, np.searchsorted(levels, column.to_numpy())).set(column.is_null(), None)
