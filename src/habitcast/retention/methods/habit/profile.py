"""Profile columns as numbers for the trees, coarse enough that no tree can pick out single users by them."""

import math
from typing import Any

import numpy as np
import polars as pl

from habitcast.retention.data.activity import Array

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
            levels = pl.Series(_edges(known.sort().to_numpy()), dtype=pl.Float64)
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


def _edges(values: Array) -> list[float]:
    """Round numbers near evenly spaced quantiles of sorted `values`. A model is shared, so none is anyone's value."""
    step, distinct, edges = max(_FEWEST_USERS, len(values) // _MOST_LEVELS), np.unique(values), set()
    for place in range(step - 1, len(values) - step // 2, step):
        edge = _roundest(values[place], values[place + step // 2])
        after = np.searchsorted(distinct, edge, "right")
        if after < len(distinct):
            edges.add(_roundest(edge, distinct[after]) if edge == distinct[after - 1] else edge)
    # The largest value may be common enough to hold every quantile but the lowest ones.
    if len(distinct) > 1 and step <= np.searchsorted(values, distinct[-1]) <= len(values) - step:
        edges.add(_roundest(distinct[-2], distinct[-1]))
    return sorted(edges)


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits that lies strictly between the two; `low` if there is none."""
    for digits in range(-math.ceil(math.log10(max(abs(low), abs(high), 1))), 17):
        if low < (number := round(float(low / 2 + high / 2), digits)) < high:
            return number
    return float(low)


def _codes(column: pl.Series, levels: list[Any]) -> pl.Series:
    if is_text(levels):
        return column.cast(pl.Enum(levels), strict=False).to_physical()
    return pl.Series(column.name, np.searchsorted(levels, column.to_numpy())).set(column.is_null(), None)
