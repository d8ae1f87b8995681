"""Measures of forecast quality that both tasks share."""

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

_RESAMPLES = 1000
_MOST_GROUPS = 2000


def calibration_table(probability: ArrayLike, outcome: ArrayLike, bins: int = 10) -> pl.DataFrame:
    """For each equal-width bin that has rows: `low`, `high`, `rows`, mean `predicted` and `observed` share."""
    predicted = np.asarray(probability, np.float64)
    index = np.clip((predicted * bins).astype(np.int64), 0, bins - 1)
    rows = np.bincount(index, minlength=bins)
    used = np.flatnonzero(rows)
    return pl.DataFrame(
        {
            "low": used / bins,
            "high": (used + 1) / bins,
            "rows": rows[used],
            "predicted": np.bincount(index, predicted)[used] / rows[used],
            "observed": np.bincount(index, np.asarray(outcome, np.float64))[used] / rows[used],
        }
    )


def calibration_error(probability: ArrayLike, outcome: ArrayLike, bins: int = 10) -> float:
    """The gap between predicted and observed shares, averaged over the rows' bins.

    >>> calibration_error([0.25, 0.25, 1.0, 1.0], [0, 1, 1, 1])
    0.125
    """
    table = calibration_table(probability, outcome, bins)
    return float(np.average((table["predicted"] - table["observed"]).abs().to_numpy(), weights=table["rows"]))


def auc(score: ArrayLike, outcome: ArrayLike) -> float | None:
    """The chance that a positive row outscores a negative one, ties counting half. `None` without both kinds.

    >>> auc([0.1, 0.5, 0.5, 0.9], [0, 0, 1, 1])
    0.875
    """
    positive = np.asarray(outcome, bool)
    hits, misses = int(positive.sum()), int((~positive).sum())
    if not (hits and misses):
        return None
    ranks = pl.Series(np.asarray(score)).rank().to_numpy()
    return float((ranks[positive].sum() - hits * (hits + 1) / 2) / (hits * misses))


def resampled_interval(values: ArrayLike, groups: ArrayLike, seed: int = 0) -> tuple[float, float]:
    """The 95% interval of the mean of `values`, by resampling whole groups, as one user's rows are not independent."""
    rng = np.random.default_rng(seed)
    labels = groups if isinstance(groups, pl.Series) else pl.Series(np.asarray(groups))
    group = labels.rank("dense").to_numpy().astype(np.int64) - 1
    count = int(group.max()) + 1
    if count > _MOST_GROUPS:
        # Random pools of groups are independent too, so resampling them gives the same interval at a bounded cost.
        group, count = (rng.permutation(count) % _MOST_GROUPS)[group], _MOST_GROUPS
    totals, sizes = np.bincount(group, np.asarray(values, np.float64)), np.bincount(group)
    draws = rng.integers(count, size=(_RESAMPLES, count))
    low, high = np.quantile(totals[draws].sum(axis=1) / sizes[draws].sum(axis=1), [0.025, 0.975])
    return float(low), float(high)
