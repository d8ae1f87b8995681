"""`retention.changes`: the groups that came much less or more than their own histories predicted."""

from typing import NamedTuple, Self, Unpack

import numpy as np
import polars as pl

from habitcast.core.errors import InputError
from habitcast.log.options import ReadOptions, Source
from habitcast.log.reader import read_partitioned
from habitcast.retention.data.activity import Array
from habitcast.retention.data.preparing import AsOf, Profile, prepare
from habitcast.retention.data.task import Task
from habitcast.retention.insights.groups import Grouping, groupings
from habitcast.retention.insights.trials import Trial, trials

_FALSE_DISCOVERIES = 0.05
_CHANGE = pl.col("change")
#: A change must be large. And when most users fall, the rest seem to rise, so it must be the group's own move too.
_NOTABLE = ((_CHANGE < -0.15) & (pl.col("own") > 1 / 4)) | ((_CHANGE > 0.15) & (pl.col("own") > 2 / 3))
#: A group that holds most users, and has fallen by more than its own interval allows.
_MOST_FELL = (pl.col("users") > pl.sum("users").over("trial") / 2) & _NOTABLE & (pl.col("high") < 0)
_MOST_CHANGES = 10
_SCHEMA = pl.Schema(
    {"column": pl.String(), "value": pl.String(), "days": pl.Int64(), "users": pl.Int64(), "actual": pl.Int64()}
    | dict.fromkeys(["expected", "change", "low", "high", "p_value"], pl.Float64())
    | {"stands_out": pl.Boolean()}
)


def changes(
    log: Source,
    *,
    profile: Profile = None,
    as_of: AsOf = None,
    all_groups: bool = False,
    **options: Unpack[ReadOptions],
) -> pl.DataFrame:
    """Name the groups of users that lately came much less or more than their own histories predicted.

    A group is a value of a profile column, or of a column that the log carries, such as country or app version. It is
    measured against everyone else, so what moves all users alike is no change here. False discoveries are held to 5%.

    Args:
        log: A file, folder, glob or table of events.
        profile: A table with one row for each user.
        as_of: The last day to look at, or a table with one for each user. By default, the last complete day.
        all_groups: Also list the groups that were tested and do not stand out.
        **options: How to read the log.

    Returns:
        One row for each group, the surest first: its `column` and `value`; the last so many `days` in which it stands
        out most; its `users` from before those days; their `actual` and `expected` active days; the `change` as a
        share, with a 95% interval from `low` to `high`; the `p_value` of that one test; and whether it `stands_out`.

    >>> visits = [(user, day) for user in range(300) for day in range(1 + user % 2, 43, 2) if user > 49 or day < 36]
    >>> log = pl.DataFrame(visits, ["user", "time"], orient="row")
    >>> countries = pl.DataFrame({"user": range(300), "country": ["PT"] * 100 + ["ES"] * 100 + ["FR"] * 100})
    >>> changes(log, profile=countries).select("value", "days", pl.col("change").round(1)).rows()
    [('PT', 7, -0.5)]
    """
    events = read_partitioned(log, traits=True, **options)
    task = prepare(events, as_of=as_of, profile=profile)
    if not (ways := groupings(task, events)):
        raise InputError(
            f"{events.head.name} has no column that sorts its users into groups, such as a country. "
            "Give a --profile, or name a column of the log with --keep."
        )
    table = Changes.of(task, ways).table
    return table if all_groups else table.filter("stands_out")


class Changes(NamedTuple):
    """The `table` of every group tested, and the numbers of the users in each one that stands out."""

    table: pl.DataFrame
    members: list[Array]

    @classmethod
    def of(cls, task: Task, ways: list[Grouping]) -> Self:
        """Take the surest fall, or else the surest rise; set its users aside, and look again.

        Otherwise a fall in one country would come back as a rise in every other, and as a fall in each of its cities.
        """
        if not (ways and (tried := list(trials(task, ways)))):
            return cls(_SCHEMA.to_frame(), [])
        aside = np.zeros(len(task.ids), bool)
        found: list[pl.DataFrame] = []
        members: list[Array] = []
        tests = _tests(tried, aside)
        count = tests.height
        while len(found) < _MOST_CHANGES:
            # Benjamini and Hochberg's thresholds, taken from the surest down.
            sure = _NOTABLE & (pl.col("p_value") * count <= _FALSE_DISCOVERIES * (len(found) + 1))
            # A dip that is still going on shows that most users fell. Whether the rest were spared is one question.
            passing = tests.filter(sure | _MOST_FELL if task.facts.dip_since is not None and not found else sure)
            if passing.is_empty():
                break
            best = _mover(passing.sort(_CHANGE > 0, maintain_order=True).head(1), tests)
            trial = tried[best["trial"].item()]
            users = trial.now.rows.user[trial.group == best["group"].item()]
            found.append(best.with_columns(stands_out=True))
            members.append(users[~aside[users]])
            aside[users] = True
            tests = _tests(tried, aside)
        table = pl.concat([*found, tests]).unique(["column", "value"], keep="first", maintain_order=True)
        return cls(table.select(_SCHEMA.names()).cast(_SCHEMA), members)


def _mover(best: pl.DataFrame, tests: pl.DataFrame) -> pl.DataFrame:
    """`best`, unless it only rose against a group that holds most users and has itself fallen."""
    fallen = tests.filter(_MOST_FELL, column=best["column"].item()).head(1)
    return fallen if best["change"].item() > 0 and fallen.height else best


def _tests(tried: list[Trial], aside: Array) -> pl.DataFrame:
    tables = (trial.tests(aside).with_columns(trial=number, stands_out=False) for number, trial in enumerate(tried))
    return pl.concat(tables).sort("surprise", descending=True, maintain_order=True)
