"""Distributions over 0..horizon active days, as arrays [rows, horizon + 1], and what is read from them."""

import json
import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from habitcast.retention.data.activity import Array

RANGE_SHARE = 0.8
_SPREAD = 4.0
_LEVELS, _KNOTS, _PRIOR_ROWS = 40, 24, 10


def around(mean: Array, horizon: int) -> Array:
    """A wide beta-binomial near each `mean`: what to believe before any outcome has been seen."""
    rate = (np.clip(mean, 0, horizon)[:, None] + 0.02 * horizon) / (1.04 * horizon)
    steps, one = np.arange(horizon), np.ones((len(rate), 1))
    active = np.cumprod(np.hstack([one, _SPREAD * rate + steps]), axis=1)
    inactive = np.cumprod(np.hstack([one, _SPREAD * (1 - rate) + steps]), axis=1)[:, ::-1]
    odds = active * inactive * np.array([math.comb(horizon, days) for days in range(horizon + 1)], float)
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def median(distribution: Array) -> Array:
    """The count with the least expected absolute error."""
    return np.asarray((distribution.cumsum(axis=1) < 0.5).sum(axis=1))


def narrowest_range(distribution: Array) -> tuple[Array, Array]:
    """The ends of the narrowest run of counts that holds 80%; of several as narrow, the one that holds most.

    >>> narrowest_range(np.array([[0.1, 0.5, 0.35, 0.05]]))
    (array([1]), array([2]))
    """
    rows, counts = distribution.shape
    below = np.hstack([np.zeros((rows, 1)), distribution.cumsum(axis=1)])
    low, high, pending = np.zeros(rows, np.int64), np.full(rows, counts - 1), np.arange(rows)
    for width in range(1, counts):
        held = below[pending, width:] - below[pending, :-width]
        enough = held.max(axis=1) >= RANGE_SHARE
        found = pending[enough]
        low[found] = held[enough].argmax(axis=1)
        high[found] = low[found] + width - 1
        pending = pending[~enough]
    return low, high


class _Arrays:
    """A dataclass of arrays that is saved as JSON."""

    def dump(self) -> bytes:
        """As a JSON file."""
        return json.dumps({name: values.tolist() for name, values in vars(self).items()}).encode()

    @classmethod
    def load(cls, file: bytes) -> Self:
        """From `dump`."""
        return cls(**{name: np.array(values) for name, values in json.loads(file).items()})


@dataclass(frozen=True)
class Levels(_Arrays):
    """The outcomes seen at each level of a forecast, which give a distribution to a method that has none."""

    edges: Array
    #: [levels, horizon + 1]
    counts: Array

    @classmethod
    def fit(cls, forecast: Array, label: Array, horizon: int, weight: Array | None = None, power: int = 1) -> "Levels":
        """Count outcomes. With no rows at all, the distribution is `around` the forecast.

        A `power` of 2 puts more of the levels near 0, where most forecasts lie for a product that is seldom used.
        """
        # Half a step off the round numbers, where many forecasts lie; and 0, the commonest, has a level to itself.
        edges = np.append(1e-6, ((np.arange(_LEVELS) + 0.501) / _LEVELS) ** power * horizon)
        counts = np.zeros((len(edges) + 1, horizon + 1))
        scaled = 1.0 if weight is None or not len(weight) else weight / weight.mean()
        np.add.at(counts, (np.searchsorted(edges, forecast), label), scaled)
        return cls(edges, counts)

    def __call__(self, forecast: Array) -> Array:
        counts = self.counts[np.searchsorted(self.edges, forecast)]
        counts += _PRIOR_ROWS * around(forecast, counts.shape[1] - 1)
        return np.asarray(counts / counts.sum(axis=1, keepdims=True))


@dataclass(frozen=True)
class Curve(_Arrays):
    """The outcomes seen at each level of a forecast mean, joined smoothly, so that no two means share a distribution.

    Where most users seldom come, the whole question is the order of means that are all close to 0.
    """

    #: Rising from 0 to the horizon [knots].
    means: Array
    #: The distribution at each of them [knots, horizon + 1].
    shares: Array

    @classmethod
    def fit(cls, mean: Array, label: Array, horizon: int) -> "Curve":
        """Group the rows by their mean. Each group's knot is the mean of its outcomes, so the curve keeps any mean."""
        edges = horizon * ((np.arange(1, _KNOTS) / _KNOTS) ** 2)
        counts = np.zeros((_KNOTS, horizon + 1))
        np.add.at(counts, (np.searchsorted(edges, mean), label), 1)
        counts += _PRIOR_ROWS * around(horizon * ((np.arange(_KNOTS) + 0.5) / _KNOTS) ** 2, horizon)
        shares = np.vstack([np.eye(horizon + 1)[[0, -1]], counts / counts.sum(axis=1, keepdims=True)])
        means = shares @ np.arange(horizon + 1)
        return cls(np.sort(means), shares[means.argsort(kind="stable")])

    def __call__(self, mean: Array) -> Array:
        place = np.interp(mean, self.means, np.arange(len(self.means)))
        below = np.minimum(place.astype(np.int64), len(self.means) - 2)
        above = (place - below)[:, None]
        return np.asarray((1 - above) * self.shares[below] + above * self.shares[below + 1])
