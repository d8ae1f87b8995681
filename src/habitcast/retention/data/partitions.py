"""The retention task of a log of any size, as a task for each range of users."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from operator import methodcaller
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from habitcast.core.settings import whole_number
from habitcast.log.partitions.lottery import drawn, training_share
from habitcast.log.partitions.storage import Partitions
from habitcast.retention.data.activity import Activity, Array
from habitcast.retention.data.task import LONGEST_HORIZON, Facts, Task

#: Training holds about this many user-days at most, which are all those of a random share of the users.
TRAINING_DAYS = 20_000_000


class Partition(NamedTuple):
    """The task of some users, and their `EventLog.kept`, which no method may see."""

    task: Task
    kept: pl.DataFrame | None


@dataclass(frozen=True)
class PartitionedTask:
    """Every partition's task has the same `facts` and `profile` columns."""

    facts: Facts
    #: How the log was read.
    reading: dict[str, Any]
    partitions: Partitions[Partition]
    #: The rows of all the partitions' activity.
    user_days: int
    profile: list[str]
    #: The users of an as-of table, in its order.
    listed: pl.Series | None

    def each(self, change: Callable[[Task], Task]) -> Self:
        """With every partition's task changed."""
        return replace(
            self, partitions=self.partitions.map(lambda partition: Partition(change(partition.task), partition.kept))
        )

    def with_facts(self, facts: Facts) -> Self:
        """With other facts in every partition."""
        return replace(self.each(lambda task: replace(task, facts=facts)), facts=facts)

    def with_horizon(self, horizon: int) -> Self:
        """The same question about another number of days."""
        return self.with_facts(replace(self.facts, horizon=whole_number(horizon, "--horizon", high=LONGEST_HORIZON)))

    def with_profile(self, columns: list[str]) -> Self:
        """With only these of the profile's columns."""

        def narrowed(task: Task) -> Task:
            return replace(task, profile=task.profile[columns] if columns and task.profile is not None else None)

        return replace(self.each(narrowed), profile=columns)

    def whole(self) -> Task:
        """One task, in memory. It has a row for each user and day with events, and none for the events."""
        task = _joined(self.partitions.map(lambda partition: partition.task).collect("Joining"))
        return task if self.listed is None else task.scoring(self.order(task.ids.gather(task.scored)))

    def sample(self, seed: int) -> Task:
        """The task to train on."""
        share = training_share(TRAINING_DAYS, self.user_days, "user-days")
        return (self.each(lambda task: _only(task, drawn(task.ids, share, seed))) if share < 1 else self).whole()

    def order(self, users: pl.Series) -> Array:
        """The positions that put some of the `listed` users in the table's order."""
        assert self.listed is not None
        return users.cast(pl.Enum(self.listed)).to_physical().arg_sort().to_numpy()


def _only(task: Task, wanted: Array) -> Task:
    """The users in the mask `wanted`, numbered afresh."""
    number, users = np.cumsum(wanted) - 1, np.flatnonzero(wanted)

    def renumbered(table: pl.DataFrame) -> pl.DataFrame:
        table = table.filter(wanted[table["user"].to_numpy()])
        return table.with_columns(user=number[table["user"].to_numpy()].astype(np.uint32))

    activity = task.activity.each(renumbered)
    profile = None if task.profile is None else task.profile[users]
    scored = number[task.scored[wanted[task.scored]]]
    return Task(task.facts, task.ids[users], task.as_of[users], scored, activity, profile)


def _joined(tasks: Sequence[Task]) -> Task:
    if len(tasks) == 1:
        return tasks[0]
    scored, parts, start = [], [], 0
    for task in tasks:
        scored.append(task.scored + start)
        parts.append(task.activity.each(methodcaller("with_columns", pl.col("user") + start)))
        start += len(task.ids)
    profiles = [task.profile for task in tasks if task.profile is not None]
    later = [task.seen_later for task in tasks if task.seen_later is not None]
    return Task(
        tasks[0].facts,
        pl.concat([task.ids for task in tasks], rechunk=True),
        np.concatenate([task.as_of for task in tasks]),
        np.concatenate(scored),
        Activity.joined(parts),
        pl.concat(profiles, rechunk=True) if profiles else None,
        np.concatenate(later) if later else None,
    )
