"""Operations on flat arrays whose rows come in consecutive groups."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def changes(values: Array) -> Array:
    """Whether each value differs from the one before. The first does."""
    return np.concatenate([[True], values[1:] != values[:-1]])


def latest(marked: Array) -> Array:
    """For each row, the index of the last marked row up to and including it; 0 before any."""
    return np.maximum.accumulate(np.where(marked, np.arange(len(marked)), 0))


def gumbel_choice(rng: np.random.Generator, logits: Array) -> Array:
    """Draw one row for each column of `logits` [options, n], in proportion to exp(logit)."""
    chosen: Array = (logits - np.log(rng.standard_exponential(logits.shape))).argmax(axis=0)
    return chosen


class Urn:
    """Draws one of a user's slots in proportion to weights [users, slots]."""

    def __init__(self, weights: Array) -> None:
        running = np.cumsum(weights, axis=1)
        self._width = weights.shape[1]
        self._edges = (running / running[:, -1:] + np.arange(len(weights))[:, None]).ravel()

    def draw(self, user: Array, uniform: Array) -> Array:
        slot: Array = np.minimum(np.searchsorted(self._edges, user + uniform, "right"), (user + 1) * self._width - 1)
        return slot
