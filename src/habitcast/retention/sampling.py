"""A bounded sample of labelled user-days, the same however the users are split into batches.

`census` of each batch adds up to the whole log's, and `draw` then needs nothing else from outside its batch.
"""

import zlib
from typing import NamedTuple

import numpy as np
import polars as pl

from habitcast.retention.activity import Array, Rows
from habitcast.retention.task import Task

#: Examples come from no further back than this, as older behaviour says less about next week.
_DAYS = 180
# A long log is mostly days of users who left long ago, and those are easy. So days are split by how long the user
# has been away, and each stratum gets its share of the sample: (first day away, first day beyond, share).
_STRATA = ((0, 14, 0.8), (14, 10**6, 0.2))


class Sample(NamedTuple):
    """Labelled rows, and how many user-days of the log each stands for."""

    rows: Rows
    weight: Array


def census(task: Task) -> Array:
    """How many user-days each stratum has to offer, int64 [strata]."""
    return np.array([_spells(task, near, far)[1].sum() for near, far, _ in _STRATA])


def draw(task: Task, size: int, seed: int, totals: Array | None = None) -> Sample:
    """This batch's part of about `size` examples. `totals` is the `census` of the whole log, if the task is not it."""
    totals = census(task) if totals is None else totals
    shares = np.array([share for _, _, share in _STRATA])
    # What one stratum cannot fill goes to the other.
    rates = np.minimum(1, np.maximum(size * shares, size - totals[::-1]) / np.maximum(totals, 1))
    user, day = task.activity.active
    chance = lottery(user_keys(task.ids)[user], day, seed)
    users, days, weights = [], [], []
    for (near, far, _), rate in zip(_STRATA, rates, strict=True):
        # Evenly spaced days from a random start: each is drawn at `rate`, and the cost follows the number drawn.
        start, length = _spells(task, near, far)
        drawn = np.ceil(length * rate - chance).astype(np.int64)
        spell = np.repeat(np.arange(len(drawn)), drawn)
        place = np.arange(len(spell)) - (np.cumsum(drawn) - drawn)[spell]
        users.append(user[spell])
        days.append(start[spell] + ((place + chance[spell]) / rate).astype(np.int64))
        weights.append(np.full(len(spell), 1 / rate))
    rows = Rows(np.concatenate(users), np.concatenate(days))
    order = np.lexsort((rows.day, rows.user))
    order = order[task.labelled(rows)[order]]
    return Sample(rows.take(order), np.concatenate(weights)[order])


def user_keys(ids: pl.Series) -> Array:
    """A hash of each id, uint64 [users]. Polars' own would change the sample from one of its versions to the next."""
    return np.fromiter(map(zlib.crc32, ids.cast(pl.Binary)), np.uint64, len(ids))


def lottery(keys: Array, day: Array, seed: int) -> Array:
    """A number in [0, 1) that depends only on the user's key, the day and the seed (SplitMix64's mixing)."""
    bits = (keys << np.uint64(32)) + day.astype(np.uint64) + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return np.asarray((bits >> np.uint64(32)) / 2**32)


def some_users(task: Task, size: int, seed: int) -> Task:
    """The task with at most `size` of its scored users, chosen by lottery."""
    if len(task.scored) <= size:
        return task
    chance = lottery(user_keys(task.ids.gather(task.scored)), task.rows.day, seed)
    return task.scoring(np.sort(np.argsort(chance, kind="stable")[:size]))


def _spells(task: Task, near: int, far: int) -> tuple[Array, Array]:
    """For each active day, the first and the number of the days on which it is the latest, `near` to `far` days ago."""
    user, day = task.activity.active
    stop = np.minimum(task.as_of[user] - task.facts.horizon + 1, day + far)
    stop[:-1] = np.where(user[1:] == user[:-1], np.minimum(stop[:-1], day[1:]), stop[:-1])
    start = np.maximum(day + near, task.as_of[user] - task.facts.horizon - _DAYS)
    return start, np.maximum(stop - start, 0)
