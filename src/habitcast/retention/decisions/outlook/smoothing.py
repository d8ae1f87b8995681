"""Two ways to carry a daily count forward. Each forecasts from every day of the series, which is its backtest too.

Counts are float [days], with NaN for a day that says nothing. Forecasts are [origins, ahead]: row t knows the days up
to t, and is about the days after it.
"""

from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from habitcast.retention.data.activity import Array

WEEK = 7
#: The state: log(1 + count) is the level, plus a swell that passes within days, plus the weekday's own effect.
_LEVEL, _TREND, _SWELL, _WEEKDAYS = 0, 1, 2, slice(3, 3 + WEEK)
_SIZE = 3 + WEEK
#: One filter runs for each combination. The variances are in units of the noise of a single day.
_LEVEL_STEPS, _SWELL_STEPS, _WEEKDAY_SIZES = (0.003, 0.03, 0.2, 1.5), (0.03, 0.5, 4), (0.1, 2, 60)
#: The variance of a trend's daily step, and the share of a trend that is left a day later.
_TRENDS = ((1e-4, 0.93), (1e-3, 0.99))
_WEEKDAY_STEP, _SWELL_LEFT = 0.003, 0.6
#: The degrees of freedom of a day's noise. So few mean that a wild day moves little.
_TAILS = 3
#: The weight that is left, a day later, to the evidence on the size of the noise and on which filter fits.
_NOISE_MEMORY, _FIT_MEMORY = 0.97, 0.98
_LEVEL_DAYS, _LEVEL_HALF_LIFE, _SHAPE_WEEKS = 56, 7, 13


def filtered(counts: Array, ahead: int) -> Array:
    """The forecasts of a bank of Kalman filters, each weighed by how well it has lately foretold the next day."""
    step, drift, doubt = _filters()
    values, filters = np.log1p(counts), len(step)
    state, noise, seen = np.zeros((filters, _SIZE)), np.full(filters, 0.003), 1.0
    state[:, _LEVEL] = np.nan_to_num(values[np.isfinite(values).argmax()])
    # Large weekday effects can explain any first week, a launch's growth too, so they must earn their weight.
    fit = -2 * np.log(doubt[:, _WEEKDAYS.start, _WEEKDAYS.start])
    lead = np.arange(1, ahead + 1)
    climb = np.cumsum(step[:, _TREND, _TREND, None] ** (lead - 1), axis=1)
    paths = np.zeros((len(values), ahead))
    for day, value in enumerate(values):
        if np.isfinite(value):
            parts = [_LEVEL, _SWELL, _WEEKDAYS.start + day % WEEK]
            error, link = value - state[:, parts].sum(axis=1), doubt[:, :, parts].sum(axis=2)
            spread = link[:, parts].sum(axis=1)
            surprise = error**2 / (spread + 1) / noise
            fit = _FIT_MEMORY * fit - np.log((spread + 1) * noise * (1 + surprise / _TAILS) ** (_TAILS + 1)) / 2
            trust, seen = (_TAILS + 1) / (_TAILS + surprise), _NOISE_MEMORY * seen + 1
            # A count that never moves is still known only to within its rounding.
            noise = np.maximum(noise * (1 + (trust * surprise - 1) / seen), (0.3 / np.exp(state[:, _LEVEL])) ** 2)
            gain = link / (spread + 1 / np.minimum(trust, 1))[:, None]
            state, doubt = state + gain * error[:, None], doubt - gain[:, :, None] * link[:, None, :]
        weights = np.exp(fit - fit.max())
        weights /= weights.sum()
        mean = weights @ state
        paths[day] = mean[_LEVEL] + mean[_SWELL] * _SWELL_LEFT**lead + mean[_WEEKDAYS][(day + lead) % WEEK]
        paths[day] += (weights * state[:, _TREND]) @ climb
        state, doubt = np.einsum("kij,kj->ki", step, state), step @ doubt @ step.transpose(0, 2, 1) + drift
    return np.maximum(np.expm1(paths), 0)


def weekday_shapes(counts: Array) -> Array:
    """[origins, WEEK]: each of the next 7 days against its week's mean, as the median of the last whole weeks."""
    weeks = _recent(counts, _SHAPE_WEEKS * WEEK).reshape(len(counts), _SHAPE_WEEKS, WEEK)
    means = weeks.mean(axis=2, keepdims=True)
    # Growth within a week is no weekday's doing. It is judged from the weeks on either side.
    growth = np.pad(np.nan_to_num(np.diff(np.log1p(means), axis=1)), ((0, 0), (1, 1), (0, 0)), "edge")
    weeks = weeks * np.exp(((growth[:, 1:] + growth[:, :-1]) / 2).clip(-0.5, 0.5) * (3 - np.arange(WEEK)) / WEEK)
    ratios = np.divide(weeks, means, out=np.full(weeks.shape, np.nan), where=means > 0)
    # Until there is a whole week, all days are alike.
    ratios[np.isnan(ratios).all(axis=(1, 2))] = 1
    # Of a few visits a week, each weekday's median is none. Two visits spread evenly then decide.
    visits = np.nansum(means, axis=1) * WEEK
    shapes = np.nanmedian(ratios, axis=1) + 2 / (visits + 1)
    return np.asarray(shapes / shapes.mean(axis=1, keepdims=True))


def levelled(counts: Array, shapes: Array, ahead: int) -> Array:
    """The recent level times the weekday's shape. The highest and lowest quarters of days count as the quartiles."""
    shape = np.tile(shapes, _LEVEL_DAYS // WEEK)
    levels = _recent(counts, _LEVEL_DAYS) / shape
    # A young log's level is still on the move.
    half_life = np.minimum(_LEVEL_HALF_LIFE, np.arange(1, len(counts) + 1) / 5)[:, None]
    weights = shape * 0.5 ** (np.arange(_LEVEL_DAYS)[::-1] / half_life) * np.isfinite(levels) + 1e-100
    levels = np.nan_to_num(levels)
    low, high = np.quantile(levels, [0.25, 0.75], axis=1, weights=weights, method="inverted_cdf", keepdims=True)
    level = np.average(levels.clip(low, high), axis=1, weights=weights, keepdims=True)
    return np.asarray(level * shapes[:, np.arange(ahead) % WEEK])


def _recent(counts: Array, days: int) -> Array:
    """[origins, days]: the counts that end on each day, oldest first."""
    return sliding_window_view(np.append(np.full(days - 1, np.nan), counts), days)


def _filters() -> tuple[Array, Array, Array]:
    """Each filter's daily step, the variance that a day adds, and the variance at the start: [filters, size, size]."""
    bank, balanced = [], np.eye(WEEK) - 1 / WEEK
    for level, (trend, left), swell, weekdays in product(_LEVEL_STEPS, _TRENDS, _SWELL_STEPS, _WEEKDAY_SIZES):
        step = np.diag([1, left, _SWELL_LEFT, *[1] * WEEK])
        step[_LEVEL, _TREND] = 1
        drift = np.diag([level, trend, swell, *[0] * WEEK])
        doubt = np.diag([1e4, trend / (1 - left**2), swell / (1 - _SWELL_LEFT**2), *[0] * WEEK])
        drift[_WEEKDAYS, _WEEKDAYS] = _WEEKDAY_STEP * weekdays**0.5 * balanced
        doubt[_WEEKDAYS, _WEEKDAYS] = weekdays * balanced
        bank.append((step, drift, doubt))
    steps, drifts, doubts = map(np.array, zip(*bank, strict=True))
    return steps, drifts, doubts
