"""The groups that changed."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from habitcast.log.partitions.logs import PartitionedLog
from habitcast.retention.data.activity import Array
from habitcast.retention.data.task import Task
from habitcast.retention.insights.changes import Changes
from habitcast.retention.insights.groups import groupings

_SHOWN_SPANS = 4


@dataclass(frozen=True, eq=False)
class Changed:
    """What `retention.changes` gives for the same log and options."""

    #: The groups that stand out, and all that were tested.
    table: pl.DataFrame
    tested: pl.DataFrame
    #: The columns that sort users into groups.
    columns: list[str]
    #: For the first of `table`, on each `day` of its change and of some before: the active users of that `group`, and
    #: those of everyone else, `scaled` to match the group's before the change. Neither counts later newcomers.
    daily: pl.DataFrame | None

    @classmethod
    def of(cls, task: Task, log: PartitionedLog) -> Self:
        """Test the groups of the task's profile and of the log's own columns."""
        ways = groupings(task, log)
        tested, members = Changes.of(task, ways)
        columns = list(dict.fromkeys(way.column for way in ways))
        # Where users' logs end on different days, no days of the calendar are those of the change.
        daily = _daily(task, members[0], tested["days"][0]) if members and not np.ptp(task.as_of) else None
        return cls(tested.filter("stands_out"), tested, columns, daily)


def _daily(task: Task, members: Array, length: int) -> pl.DataFrame:
    facts, (user, day) = task.facts, task.activity.active
    days = np.arange(max(facts.first_day, facts.last_day + 1 - _SHOWN_SPANS * length), facts.last_day + 1)
    known = np.bincount(user[day <= facts.last_day - length], minlength=len(task.ids)) > 0
    shown, inside = known[user] & (day >= days[0]), np.isin(user, members)
    group, others = (np.bincount(day[shown & who] - days[0], minlength=len(days)) for who in (inside, ~inside))
    scale = group[-2 * length : -length].sum() / max(others[-2 * length : -length].sum(), 1)
    return pl.DataFrame({"day": facts.spell(days), "group": group, "scaled": others * scale})
