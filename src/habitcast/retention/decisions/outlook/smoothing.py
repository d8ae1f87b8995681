"""Forecasts of a daily count, from each of its days."""

from itertools import product

import numpy as np

from habitcast.retention.data.activity import Array

_GRID = np.array(list(product((0.003, 0.03, 0.2, 1.5), (1e-4,), (0.03, 0.5, 4), (0.1, 2, 60))))
_TREND_FADE, _SWELL_FADE, _TAILS = 0.93, 0.6, 3


def forecasts(counts: Array, days: int) -> Array:
    """[origins, days]: row t has the forecasts of the days after t. NaN marks a count that was not observed."""
    level, trend, swell, shape = _GRID.T
    centred = np.eye(7) - 1 / 7
    step = np.diag([1, _TREND_FADE, _SWELL_FADE, *[1] * 7])
    step[0, 1] = 1
    drift, doubt = np.zeros((2, len(_GRID), 10, 10))
    drift[:, 0, 0], drift[:, 1, 1], drift[:, 2, 2] = level, trend, swell
    drift[:, 3:, 3:] = 0.003 * np.sqrt(shape)[:, None, None] * centred
    doubt[:, 0, 0], doubt[:, 1, 1], doubt[:, 2, 2] = 1e4, trend / (1 - _TREND_FADE**2), swell / (1 - _SWELL_FADE**2)
    doubt[:, 3:, 3:] = shape[:, None, None] * centred
    values = np.log1p(counts)
    state, noise, seen, fit = np.zeros((len(_GRID), 10)), np.full(len(_GRID), 0.003), 1.0, np.zeros(len(_GRID))
    state[:, 0] = values[~np.isnan(values)][0]
    states = []
    for day, value in enumerate(values):
        if not np.isnan(value):
            parts = [0, 2, 3 + day % 7]
            error, link = value - state[:, parts].sum(axis=1), doubt[:, :, parts].sum(axis=2)
            spread = link[:, parts].sum(axis=1)
            surprise = error**2 / (spread + 1) / noise
            fit = 0.98 * fit - np.log((spread + 1) * noise) / 2 - (_TAILS + 1) / 2 * np.log1p(surprise / _TAILS)
            trust = (_TAILS + 1) / (_TAILS + surprise)
            seen = 0.97 * seen + 1
            noise = np.maximum(noise * (1 + (trust * surprise - 1) / seen), (0.3 / np.exp(value)) ** 2)
            gain = link / (spread + 1 / np.minimum(trust, 1))[:, None]
            state, doubt = state + gain * error[:, None], doubt - gain[:, :, None] * link[:, None, :]
        weights = np.exp(fit - fit.max())
        states.append(weights @ state / weights.sum())
        state, doubt = state @ step.T, step @ doubt @ step.T + drift
    mean, ahead = np.array(states), np.arange(1, days + 1)
    weekday = np.take_along_axis(mean[:, 3:], (np.arange(len(counts))[:, None] + ahead) % 7, axis=1)
    path = mean[:, :1] + mean[:, 1:2] * np.cumsum(_TREND_FADE ** (ahead - 1)) + mean[:, 2:3] * _SWELL_FADE**ahead
    return np.maximum(np.expm1(path + weekday), 0)
