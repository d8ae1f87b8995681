"""What the outlook's own past errors say: how wide its band must be, and how good it has been."""

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view

from habitcast.retention.data.activity import Array

COVERAGE = 0.8
#: The errors of the forecasts from so many of the latest days set the band, and make the backtest.
_ORIGINS = 182
#: Forecasts from the first week know no weekday, so their errors say little of later ones.
_FIRST_ORIGIN = 6
_SPANS = ((1, 7), (1, 28), (1, 90))
_SCHEMA = {
    "days_ahead": pl.String,
    "forecasts": pl.Int64,
    "error": pl.Float64,
    "last_week_error": pl.Float64,
    "band_held": pl.Float64,
}


def band(counts: Array, paths: Array, path: Array) -> tuple[Array, Array]:
    """The low and high ends around `path` [days], given the `paths` [origins, days] from each day of `counts`."""
    errors = np.abs(_steadied(_outcomes(counts, paths.shape[1])) - _steadied(paths))[-_ORIGINS:]
    growth = np.sqrt(1 + np.arange(paths.shape[1]) / 14)
    scaled = (errors / growth)[~np.isnan(errors)]
    width = growth * (np.quantile(scaled, COVERAGE) if len(scaled) else 0.3)
    return _unsteadied(_steadied(path) - width), _unsteadied(_steadied(path) + width)


def backtest(counts: Array, paths: Array) -> pl.DataFrame:
    """`Outlook.backtest`, for the forecasts from every third day. Each one's band knows only the errors before it."""
    days = paths.shape[1]
    origins = np.arange(len(counts) - 2, max(_FIRST_ORIGIN, len(counts) - _ORIGINS) - 1, -3)
    if not len(origins):
        return pl.DataFrame(schema=_SCHEMA)
    truth = _outcomes(counts, days)[origins]
    repeated = counts[origins[:, None] - 6 + np.arange(days) % 7]
    low, high = np.stack([band(counts[: day + 1], paths[: day + 1], paths[day]) for day in origins], axis=1).round()
    known = ~np.isnan(truth + repeated)
    reach, rows = np.flatnonzero(known.any(axis=0)).max(initial=-1) + 1, {}
    for first, last in _SPANS:
        cells = known & (np.arange(days) < last)
        if total := truth[cells].sum():
            errors = (np.abs(guess - truth)[cells].sum() / total for guess in (paths[origins], repeated))
            held = ((low <= truth) & (truth <= high))[cells].mean()
            rows[f"{first} to {min(last, reach)}"] = (cells.any(axis=1).sum(), *errors, held)
    return pl.DataFrame([(span, *figures) for span, figures in rows.items()], _SCHEMA, orient="row")


def _outcomes(counts: Array, days: int) -> Array:
    """[origins, days]: the counts after each day; NaN where they are not known."""
    return sliding_window_view(np.append(counts[1:], np.full(days, np.nan)), days)


def _steadied(counts: Array) -> Array:
    """On this scale an error is about as large on a quiet day as on a busy one."""
    return np.asarray((counts + 1) ** 0.25)


def _unsteadied(values: Array) -> Array:
    return np.maximum(values, 1) ** 4 - 1
