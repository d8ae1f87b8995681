"""Users counted by how long they have been away. Weekly and monthly users follow from these counts."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from habitcast.retention.data.activity import Array
from habitcast.retention.data.partitions import PartitionedTask
from habitcast.retention.data.task import Task
from habitcast.retention.decisions.outlook.smoothing import WEEK

MONTH = 30
#: In the rates of return, a day's weight halves after so many days.
_HALF_LIFE = 10
#: How many users' worth of evidence it takes to outweigh a guessed rate.
_GUESS_USERS = 3


@dataclass(frozen=True)
class Flows:
    """A whole log's active users, in tables whose size depends on its days alone.

    The axis `absences` is how many days a user has been away: 0, 1, 2 and so on, and last a month or more.
    """

    #: [days, absences]. The day's users, by their absence on the evening before.
    returns: Array
    #: [days]. Users on their first active day.
    newcomers: Array

    @classmethod
    def of(cls, tasks: PartitionedTask) -> Self:
        """Count each partition and add up."""
        counts = np.sum(tasks.partitions.map(lambda partition: _count(partition.task)).collect("Counting days"), 0)
        return cls(counts[:, :-1], counts[:, -1])

    @cached_property
    def away(self) -> Array:
        """[days, absences]: all users seen so far, by their absence on each evening. Column 0 is the day's users."""
        away, evenings = np.zeros(MONTH + 1), []
        for returns, newcomers in zip(self.returns, self.newcomers, strict=True):
            evenings.append(away := _next_evening(away, returns, newcomers))
        return np.array(evenings)

    def rates(self, busyness: Array) -> Array:
        """[days, absences]: the chance of coming on an average day, as known on each of the last days.

        `busyness` [days] is each of those days against an average one, and 0 for a day that says nothing.
        """
        before = np.vstack([np.zeros(MONTH + 1), self.away[:-1]])[-len(busyness) :]
        age = np.subtract.outer(*[np.arange(len(busyness))] * 2)
        weights = np.tril(0.5 ** (np.abs(age) / _HALF_LIFE)) * (busyness > 0)
        returned, waiting = weights @ self.returns[-len(busyness) :], weights * busyness @ before
        rates, guess = np.zeros_like(waiting), np.full(len(busyness), 0.5)
        for absence in range(MONTH + 1):
            rates[:, absence] = (returned[:, absence] + _GUESS_USERS * guess) / (waiting[:, absence] + _GUESS_USERS)
            # A short log has seen no long absence. Among users of mixed habits the rate falls about like 1 / absence.
            guess = rates[:, absence] * (absence + 1) / (absence + 2)
        return np.asarray(rates)


def strangers(newcomers: Array, rates: Array, ahead: int) -> Array:
    """The most newcomers [ahead] to expect after a young log's `newcomers` [days], with NaN for a quiet day.

    Someone first seen on day n may be an old user who was away for n days. If all are, newcomers dwindle from day to
    day by the `rates` [absences] at which such users return; at a launch none are. The log's own fall tells which.
    """
    absence = np.arange(len(newcomers) + ahead - 1)
    known = np.minimum(absence, MONTH - 1)
    left = np.append(0, np.log1p(-(rates[known] * (known + 1) / (absence + 1)).clip(1e-6, 0.95)).cumsum())
    seen = newcomers > 0
    if seen.sum() < 2:
        return np.full(ahead, np.inf)
    past, counts = left[: len(newcomers)][seen], newcomers[seen]
    old = np.polyfit(past, np.log(counts), 1)[0].clip(0, 1)
    level = counts[-WEEK:].sum() / np.exp(old * past[-WEEK:]).sum()
    return np.asarray(level * np.exp(old * left[len(newcomers) :]))


def carried(away: Array, rates: Array, shapes: Array, newcomers: Array) -> Array:
    """Daily users [origins, ahead], if those `away` return at their `rates` and the `newcomers` [origins, ahead] come.

    Unlike a smoothed count, this knows that a day full of strangers will not last. `shapes` is [origins, weekdays].
    """
    daily = np.zeros_like(newcomers)
    for day in range(daily.shape[1]):
        chances = np.minimum(rates * shapes[:, day % shapes.shape[1], None], 1)
        away = _next_evening(away, away * chances, newcomers[:, day])
        daily[:, day] = away[:, 0]
    return daily


def steered(away: Array, rates: Array, daily: Array, newcomers: Array) -> Array:
    """`Flows.away` for coming days that have so many `daily` users and `newcomers` [ahead].

    The odds of all absences are scaled alike to give each day's total. No more users return than there are.
    """
    odds, evenings = 1 / (1 / rates.clip(1e-9, 1 - 1e-6) - 1), []
    for users, new in zip(daily, newcomers, strict=True):
        low, high = -40.0, 40.0
        while high - low > 1e-8:
            middle = (low + high) / 2
            returns = away / (1 + np.exp(-middle) / odds)
            low, high = (middle, high) if returns.sum() < users - new else (low, middle)
        evenings.append(away := _next_evening(away, returns, new))
    return np.array(evenings)


def _count(task: Task) -> Array:
    """`returns` of one partition, with `newcomers` as a further column."""
    (user, day), facts = task.activity.active, task.facts
    column = np.where(np.diff(user, prepend=-1), MONTH + 1, np.minimum(np.diff(day, prepend=0) - 1, MONTH))
    cells = np.bincount((day - facts.first_day) * (MONTH + 2) + column, minlength=facts.days * (MONTH + 2))
    return cells.reshape(facts.days, MONTH + 2)


def _next_evening(away: Array, returns: Array, newcomers: Array) -> Array:
    """The last axis is the absences."""
    stayed = away - returns
    evening = np.roll(stayed, 1, axis=-1)
    evening[..., 0] = returns.sum(axis=-1) + newcomers
    evening[..., -1] += stayed[..., -1]
    return evening
