"""What the outlook's own past errors say: how wide its band must be, and how good it has been."""

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view

from habitcast.retention.data.activity import Array

COVERAGE = 0.8
#: Forecasts from the first week know no weekday, so their errors say little of later ones.
_FIRST_ORIGIN = 6
#: Forecasts are judged on so many days, however many were asked for. Past them, the band's growth is carried on.
JUDGED_DAYS = 28
#: An error's weight halves over this share of the days tested.
_HALF_LIFE = 1 / 6
#: The forecasts from so many of the latest days set the band, and make the backtest.
_ORIGINS = 182
#: The days that an error's variance may take to double. A log too short to tell gets the third.
_DOUBLINGS = np.array([1, 3, 7, 20, 60, 200])
#: Errors of neighbouring days are alike, so a short log shows too few of the ways to be wrong. Its band is wider by
#: this many days over the days tested.
_UNSEEN_DAYS = 2
#: With no errors to go by, the band reaches this share of the steadied count: about a third of the count itself.
_UNTESTED = 0.08
#: Days on which nobody came widen the band both ways. It stops at this many times the forecast or the busiest day.
_MOST_TIMES = 3
_SPANS = (7, 28, 90)
_SCHEMA = {
    "days_ahead": pl.String,
    "forecasts": pl.Int64,
    "error": pl.Float64,
    "last_week_error": pl.Float64,
    "band_held": pl.Float64,
}


def outcomes(counts: Array, ahead: int) -> Array:
    """[origins, ahead]: the counts after each day; NaN where they are not known."""
    return sliding_window_view(np.append(counts[1:], np.full(ahead, np.nan)), ahead)


def band(counts: Array, paths: Array) -> tuple[Array, Array]:
    """The low and high ends [ahead] around the last of the `paths` [origins, ahead] from each day of `counts`."""
    errors = np.abs(_steadied(outcomes(counts, JUDGED_DAYS)) - _steadied(paths[:, :JUDGED_DAYS]))
    errors, centre = errors[_FIRST_ORIGIN:-1][-_ORIGINS:], _steadied(paths[-1])
    growths = np.sqrt(1 + np.arange(paths.shape[1]) / _DOUBLINGS[:, None])
    if len(errors) < 3:
        width = _UNTESTED * centre * growths[2]
    else:
        origin, lead = np.nonzero(np.isfinite(errors))
        errors, tested = errors[origin, lead], len(errors)
        # Forecasts improve as a log grows, and a launch is wilder than what follows, so later errors weigh more.
        weights = 0.5 ** ((tested - origin) / (_HALF_LIFE * tested))
        # How likely each growth makes the errors, were they Laplace's. About one error a week is news.
        sizes = np.average(errors / growths[:, lead], axis=1, weights=weights) + 1e-9
        misfit = tested / 7 * np.average(np.log(sizes[:, None] * growths[:, lead]), axis=1, weights=weights)
        odds = np.exp(misfit.min() - misfit - np.abs(np.arange(len(growths)) - 2))
        growth = odds @ growths / odds.sum()
        size = np.quantile(errors / growth[lead], COVERAGE, weights=weights, method="inverted_cdf")
        width = growth * size * (1 + _UNSEEN_DAYS / tested)
    most = _MOST_TIMES * np.maximum(paths[-1], counts.max())
    return np.maximum(centre - width, 1) ** 4 - 1, np.minimum((centre + width) ** 4 - 1, most)


def backtest(counts: Array, paths: Array, ahead: int) -> pl.DataFrame:
    """`Outlook.backtest`, for the forecasts from every third day. Each one's band knows only the errors before it."""
    origins = np.arange(len(counts) - 2, max(_FIRST_ORIGIN, len(counts) - _ORIGINS) - 1, -3)
    if not len(origins):
        return pl.DataFrame(schema=_SCHEMA)
    truth = outcomes(counts, ahead)[origins]
    repeated = counts[origins[:, None] - 6 + np.arange(ahead) % 7]
    bands = np.stack([band(counts[: day + 1], paths[: day + 1]) for day in origins], axis=1)
    low, high = bands[:, :, :ahead].round()
    known = np.isfinite(truth)
    reach, rows = np.flatnonzero(known.any(axis=0)).max(initial=-1) + 1, {}
    for span in _SPANS:
        cells = known & (np.arange(ahead) < span)
        if total := truth[cells].sum():
            errors = (
                np.abs(guess - truth)[cells].sum() / total for guess in (paths[origins, :ahead].round(), repeated)
            )
            held = ((low <= truth) & (truth <= high))[cells].mean()
            rows[f"1 to {min(span, reach)}".removesuffix(" to 1")] = (cells.any(axis=1).sum(), *errors, held)
    return pl.DataFrame([(span, *figures) for span, figures in rows.items()], _SCHEMA, orient="row")


def _steadied(counts: Array) -> Array:
    """On this scale an error is about as large on a quiet day as on a busy one."""
    return np.asarray((counts + 1) ** 0.25)
