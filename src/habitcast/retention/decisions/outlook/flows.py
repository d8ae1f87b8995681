"""Users counted by how long they have been away. Weekly and monthly users follow from these counts."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from habitcast.retention.data.activity import Array
from habitcast.retention.data.partitions import PartitionedTask
from habitcast.retention.data.task import Task

WEEK, MONTH = 7, 30
#: The rates of return are those of the last so many days.
_RATE_DAYS = 28
#: How many users' worth of evidence it takes to outweigh a guessed rate.
_GUESS_USERS = 3


@dataclass(frozen=True)
class Flows:
    """A whole log's active users, in a table whose size depends on its days alone."""

    #: [days, MONTH + 1]. Column g counts the day's users who had been away for g days; the last, for a month or more.
    returns: Array
    #: [days]. Users on their first active day.
    newcomers: Array

    @classmethod
    def of(cls, tasks: PartitionedTask) -> Self:
        """Count each partition and add up."""
        counts = sum(tasks.partitions.map(lambda partition: _count(partition.task)).collect("Counting days"))
        assert isinstance(counts, np.ndarray)
        return cls(counts[:, :-1], counts[:, -1])

    @property
    def daily(self) -> Array:
        """Active users [days]."""
        return np.asarray(self.returns.sum(axis=1) + self.newcomers)

    def away(self) -> Array:
        """[days, MONTH + 1]: at the end of each day, how many users have been away for 0, 1, 2, ... days."""
        away, pools = np.zeros(MONTH + 1), []
        for returns, newcomers in zip(self.returns, self.newcomers, strict=True):
            pools.append(away := _next_day(away, returns, newcomers))
        return np.array(pools)

    def project(self, daily: Array, newcomers: Array, observed: Array) -> Array:
        """`away` for coming days with so many `daily` users and `newcomers`. Past days not `observed` teach nothing.

        Those who return are drawn from each length of absence as they lately were, and never more than there are.
        """
        past = self.away()
        rates, away, pools = self._rates(past, observed), past[-1], []
        for users, new in zip(daily, newcomers, strict=True):
            pools.append(away := _next_day(away, _drawn(away, rates, users - new), new))
        return np.array(pools)

    def _rates(self, away: Array, observed: Array) -> Array:
        """The chance of coming on a day, by the length of absence before it [MONTH + 1]."""
        days = np.flatnonzero(observed[1:])[-_RATE_DAYS:]
        returned, waiting = self.returns[days + 1].sum(axis=0), away[days].sum(axis=0)
        rates, guess = [], 0.5
        for absence in range(MONTH + 1):
            rates.append((returned[absence] + _GUESS_USERS * guess) / (waiting[absence] + _GUESS_USERS))
            # A short log has seen no long absence. Among users of mixed habits the rate falls about like 1 / absence.
            guess = rates[-1] * (absence + 1) / (absence + 2)
        return np.array(rates)


def _count(task: Task) -> Array:
    """`returns` of one partition, with `newcomers` as a further column."""
    (user, day), facts = task.activity.active, task.facts
    column = np.where(np.diff(user, prepend=-1), MONTH + 1, np.minimum(np.diff(day, prepend=0) - 1, MONTH))
    cells = np.bincount((day - facts.first_day) * (MONTH + 2) + column, minlength=facts.days * (MONTH + 2))
    return cells.reshape(facts.days, MONTH + 2)


def _next_day(away: Array, returns: Array, newcomers: float) -> Array:
    stayed = away - returns
    return np.concatenate([[returns.sum() + newcomers], stayed[:-2], [stayed[-2:].sum()]])


def _drawn(away: Array, rates: Array, total: float) -> Array:
    """How many return from each length of absence, when all odds are scaled alike so that `total` do."""
    odds, low, high = rates / (1 - rates), -30.0, 30.0
    for _ in range(40):
        scaled = odds * np.exp(middle := (low + high) / 2)
        returns: Array = away * scaled / (1 + scaled)
        low, high = (middle, high) if returns.sum() < total else (low, middle)
    return returns
