"""A bounded sample of labelled user-days."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from habitcast.log.partitions.lottery import lottery, user_keys
from habitcast.retention.data.activity import Array, Rows
from habitcast.retention.data.task import Task

#: Examples come from no further back than this, as older behaviour says less about next week.
_DAYS = 180
_DAYS_AT_ONCE = 250_000
# A long log is mostly days of users who left long ago, and those are easy. So days are split by how long the user
# has been away, and each stratum gets its share of the sample: (first day away, first day beyond, share).
_STRATA = ((0, 14, 0.8), (14, 10**6, 0.2))


class Sample(NamedTuple):
    """Labelled rows, and how many user-days of the log each stands for."""

    rows: Rows
    weight: Array


def draw(task: Task, size: int, seed: int, within: int = _DAYS) -> Sample:
    """About `size` examples, from the last `within` days that have labels."""
    active, keys = task.activity.active, user_keys(task.ids)
    # Whole users at a time, so that the working arrays stay small however large the log.
    edges = [*np.unique(np.searchsorted(active.user, active.user[::_DAYS_AT_ONCE])), len(active.user)]
    blocks = [active.take(slice(start, stop)) for start, stop in pairwise(edges)] or [active]
    totals = np.array(
        [sum(_spells(task, days, near, far, within)[1].sum() for days in blocks) for near, far, _ in _STRATA]
    )
    shares = np.array([share for _, _, share in _STRATA])
    # What one stratum cannot fill goes to the other.
    rates = np.minimum(1, np.maximum(size * shares, size - totals[::-1]) / np.maximum(totals, 1))
    users, days, weights = [], [], []
    for block in blocks:
        chance = lottery(keys[block.user], block.day, seed)
        for (near, far, _), rate in zip(_STRATA, rates, strict=True):
            start, length = _spells(task, block, near, far, within)
            # Evenly spaced days from a random start: each is drawn at `rate`, and the cost follows the number drawn.
            drawn = np.ceil(length * rate - chance).astype(np.int64)
            spell = np.repeat(np.arange(len(drawn)), drawn)
            place = np.arange(len(spell)) - (np.cumsum(drawn) - drawn)[spell]
            users.append(block.user[spell])
            days.append(start[spell] + ((place + chance[spell]) / rate).astype(np.int64))
            weights.append(np.full(len(spell), 1 / rate))
    rows = Rows(np.concatenate(users), np.concatenate(days))
    order = np.lexsort((rows.day, rows.user))
    # In a short log, quiet days may touch every label. Weak labels are then better than none.
    if (labelled := task.labelled(rows)).any():
        order = order[labelled[order]]
    return Sample(rows.take(order), np.concatenate(weights)[order])


def some_users(task: Task, size: int, seed: int) -> Task:
    """The task with at most `size` of its scored users, chosen by lottery."""
    if len(task.scored) <= size:
        return task
    chance = lottery(user_keys(task.ids.gather(task.scored)), task.rows.day, seed)
    return task.scoring(np.sort(np.argsort(chance, kind="stable")[:size]))


def _spells(task: Task, active: Rows, near: int, far: int, within: int) -> tuple[Array, Array]:
    """For each active day, the first and the number of the days on which it is the latest, `near` to `far` days ago."""
    user, day = active
    stop = np.minimum(task.as_of[user] - task.facts.horizon + 1, day + far)
    stop[:-1] = np.where(user[1:] == user[:-1], np.minimum(stop[:-1], day[1:]), stop[:-1])
    start = np.maximum(day + near, task.as_of[user] - task.facts.horizon - within)
    return start, np.maximum(stop - start, 0)
