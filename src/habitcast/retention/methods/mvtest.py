"""The mean-variance test of independence between a number and a class (Cui and Zhong 2019), known as MvTest."""

from collections.abc import Sequence

import numpy as np
import polars as pl
import polars.selectors as cs

from habitcast.core.errors import InputError
from habitcast.log.options import Source
from habitcast.log.side import read_table
from habitcast.log.values.columns import listing
from habitcast.retention.data.activity import Array

_MOST_CLASSES = 100
_TERMS, _STEP, _STEPS = 100, 0.1, 30_000
#: With up to `_MOST_CLASSES`, the chance of a larger statistic is far below the millionth that is reported.
_CERTAIN = 50


def mv_test(table: Source, label: str, columns: Sequence[str] | None = None) -> pl.DataFrame:
    """Rank `columns`, by default all that hold numbers, by how strongly each depends on the classes in `label`.

    Gives `feature`, `statistic` and `p_value`, strongest first. A missing value counts as one more value, above all
    others, and rows with no label are left out. The p-value is for independent rows with few ties.

    >>> users = pl.DataFrame({"minutes": [1, 2, 3, 40, 50, 60], "shoe": [8, 9, 7, 9, 7, 8], "left": [1, 1, 1, 0, 0, 0]})
    >>> [(name, round(statistic, 3)) for name, statistic, _ in mv_test(users, "left").rows()]
    [('minutes', 0.528), ('shoe', 0.0)]
    """
    frame = read_table(table).select(~cs.nested()).cast({cs.categorical() | cs.enum(): pl.String})
    named = [columns] if isinstance(columns, str) else columns
    if missing := [name for name in (label, *(named or ())) if name not in frame.columns]:
        raise InputError(f"The table has no column {missing[0]!r}. Choose from {listing(frame.columns)}.")
    frame = frame.fill_nan(None).filter(pl.nth(frame.get_column_index(label)).is_not_null())
    classes = frame[label].n_unique()
    if not 2 <= classes <= _MOST_CLASSES:
        raise InputError(f"The label {label!r} has {classes:,} classes. Give one that has 2 to {_MOST_CLASSES}.")

    codes, statistics = frame[label].rank("dense").to_numpy(), {}
    for name in named or [name for name in frame.columns if name != label]:
        numbers = frame[name].cast(pl.Float64, strict=False)
        if (words := frame[name].filter(numbers.is_null()).drop_nulls()).is_empty():
            statistics[name] = mv_statistic(numbers.to_numpy(), codes)
        elif named:
            raise InputError(f"The column {name!r} holds {words[0]!r}, and MvTest needs numbers. Leave it out.")
    if not statistics:
        raise InputError(f"The table has no column of numbers to test against {label!r}. Add one.")
    values = np.array(list(statistics.values()))
    ranking = pl.DataFrame({"feature": list(statistics), "statistic": values, "p_value": _tail(values, classes)})
    return ranking.sort("statistic", descending=True, maintain_order=True)


def mv_statistic(values: Array, label: Array, strata: Array | None = None) -> float:
    """T = sum over classes r of p_r * sum over rows i of (F_r(x_i) - F(x_i))^2, with one sort and no pairs of rows.

    With `strata`, numbered from 0, F is what F_r would be if the class depended on the stratum alone.
    """
    _, rank, ties = np.unique(values, return_inverse=True, return_counts=True)
    strata, total = np.zeros(len(values), np.int64) if strata is None else strata, 0.0
    for value in np.unique(label):
        own = label == value
        by_chance = np.bincount(strata, own)[strata] / np.bincount(strata)[strata]
        gaps = np.bincount(rank, own - by_chance).cumsum() / own.sum()
        total += float(own.mean() * (ties @ np.square(gaps)))
    return total


def _tail(statistics: Array, classes: int) -> Array:
    """P(T > each) under independence, where T tends to the sum over j of chi2(classes - 1) / (pi j)^2.

    Imhof's (1961) inversion of its characteristic function. Terms beyond `_TERMS` count as their mean.
    """
    weights = 1 / np.square(np.pi * np.arange(1, _TERMS + 1))
    points = (np.arange(_STEPS) + 0.5) * _STEP
    scaled = np.outer(weights, points)
    angle = (classes - 1) * (np.arctan(scaled).sum(axis=0) + (1 / 6 - weights.sum()) * points) / 2
    height = np.exp(-(classes - 1) * np.log1p(np.square(scaled)).sum(axis=0) / 4) / points
    areas = np.array([np.sin(angle - min(value, _CERTAIN) * points / 2) @ height for value in statistics])
    return np.asarray((0.5 + areas * _STEP / np.pi).clip(0, 1).round(6))
