"""Chance that is the same however the users are split into partitions, and on whichever machine."""

import zlib
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from habitcast.core.display.progress import notice

Array = NDArray[Any]


def user_keys(ids: pl.Series) -> Array:
    """A hash of each id, uint64 [users]. Polars' own would change the sample from one of its versions to the next."""
    return np.fromiter(map(zlib.crc32, ids.cast(pl.Binary).to_list()), np.uint64, len(ids))


def lottery(keys: Array, day: Array, seed: int) -> Array:
    """A number in [0, 1) that depends only on the user's key, the day and the seed (SplitMix64's mixing)."""
    bits = (keys << np.uint64(32)) + day.astype(np.uint64) + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return np.asarray((bits >> np.uint64(32)) / 2**32)


def training_share(most: int, total: int, unit: str) -> float:
    """The share of the users to train on, so as to hold about `most` of their `total` rows."""
    if total <= most:
        return 1.0
    notice(f"Training on a random {100 * most / total:.2g}% of the users, who have about {most:,} {unit}.")
    return most / total


def drawn(ids: pl.Series, share: float, seed: int) -> Array:
    """A mask [users] of about `share` of the ids."""
    # Day -1 is in no log, so this draw is independent of any made for a user's day.
    return lottery(user_keys(ids), np.array([-1]), seed) < share
