"""A log is sorted by user and time, so each user's day is one run of rows, and needs no grouping."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

Array = NDArray[Any]


def run_starts(*columns: Array) -> Array:
    """The first row, and each at which any of the columns changes."""
    starts = np.zeros(len(columns[0]), bool)
    starts[:1] = True
    for values in columns:
        starts[1:] |= values[1:] != values[:-1]
    return np.flatnonzero(starts)


def first_in_runs(marked: pl.Series, starts: Array) -> Array:
    """Each run's first marked row, or the number of all rows if it has none.

    >>> first_in_runs(pl.Series([False, True, False, True]), np.array([0, 2, 3])).tolist()
    [1, 4, 3]
    """
    rows = np.append(marked.arg_true().to_numpy().astype(np.int64), len(marked))
    first = rows[np.searchsorted(rows, starts)]
    return np.where(first < np.append(starts[1:], len(marked)), first, len(marked))
