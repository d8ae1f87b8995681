"""The groups into which a profile, or the log's own columns, sort the users."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from habitcast.log.partitions.logs import PartitionedLog
from habitcast.retention.data.activity import Array, Rows
from habitcast.retention.data.task import Task

#: Only a column's commonest values are groups. The users of all the others are still among "everyone else".
_MOST_GROUPS = 200
#: A column with more numbers than this is also cut into quarters.
_FEW_NUMBERS = 12


class Grouping(NamedTuple):
    """One way to sort users into groups."""

    column: str
    #: Each group's value, or None for the users who have none.
    values: list[str | None]
    #: Each row's group as it was on the row's day, int [rows]. `len(values)` stands for no group.
    of: Callable[[Rows], Array]


def groupings(task: Task, log: PartitionedLog) -> list[Grouping]:
    """Those of the task's profile, and of the columns that its log carries."""
    found: list[Grouping] = []
    for column in [] if task.profile is None else task.profile:
        found += [_fixed(column.name, text) for text in _spellings(column)]
    carried = log.partitions.map(lambda partition: partition.traits).collect("Finding groups")
    if traits := [table for table in carried if table is not None]:
        named = {grouping.column for grouping in found}
        found += [grouping for grouping in _carried(task, pl.concat(traits)) if grouping.column not in named]
    return [grouping for grouping in found if len(grouping.values) > 1]


def _fixed(name: str, text: pl.Series) -> Grouping:
    values, codes = _coded(text)
    return Grouping(name, values, lambda rows: codes.take(rows.user))


def _carried(task: Task, traits: pl.DataFrame) -> Iterator[Grouping]:
    """A user keeps a value until the log shows another, so a new app version never colours the days before it."""
    user = traits["user"].cast(pl.String).cast(pl.Enum(task.ids), strict=False).to_physical().cast(pl.Int64)
    table = traits.with_columns(user).drop_nulls("user")
    table = table.filter(table["day"].to_numpy() <= task.as_of[table["user"].to_numpy()]).sort("user", "day")
    for name in traits.columns[2:]:
        known = table.filter(table[name].is_not_null())
        values, codes = _coded(known[name].cast(pl.String))
        users = np.append(-1, known["user"].to_numpy())
        keys, codes = (users << 32) + np.append(0, known["day"].to_numpy()), np.append(len(values), codes)

        def of(rows: Rows, users: Array = users, keys: Array = keys, codes: Array = codes) -> Array:
            latest = np.searchsorted(keys, (rows.user << 32) + rows.day, side="right") - 1
            return np.asarray(codes[latest * (users[latest] == rows.user)])

        yield Grouping(name, values, of)


def _spellings(column: pl.Series) -> Iterator[pl.Series]:
    """A column as text. Many whole numbers may be codes or quantities, so they are tried both as they are and cut."""
    if not column.dtype.is_numeric():
        yield column.cast(pl.String)
        return
    numbers = column.cast(pl.Float64).fill_nan(None)
    few = numbers.n_unique() <= _FEW_NUMBERS
    if few or (numbers == numbers.round()).all():
        yield numbers.cast(pl.String).str.strip_suffix(".0")
    if not few:
        known = numbers.drop_nulls().to_numpy()
        edges = np.unique([float(f"{edge:.3g}") for edge in np.quantile(known, [0.25, 0.5, 0.75], method="nearest")])
        said = [f"{edge:,.12g}" for edge in edges]
        between = (f"{low} to under {high}" for low, high in pairwise(said))
        bands = pl.Series([f"under {said[0]}", *between, f"{said[-1]} or more"])
        yield bands.gather(np.searchsorted(edges, numbers.to_numpy(), side="right")).set(numbers.is_null(), None)


def _coded(text: pl.Series) -> tuple[list[str | None], Array]:
    """The commonest values, and each cell's place among them."""
    counts = text.rename("value").value_counts().sort("count", "value", descending=[True, False])
    values = counts["value"].head(_MOST_GROUPS)
    codes = text.replace_strict(values, range(len(values)), default=len(values), return_dtype=pl.Int16)
    return values.to_list(), codes.to_numpy()
