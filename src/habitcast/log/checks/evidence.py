"""What a check is given, and what it gives back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, TypeAlias

import polars as pl

from habitcast.log.cleaning.draft import Draft
from habitcast.log.events import KEPT, EventLog
from habitcast.log.partitions.logs import PartitionedLog, joined
from habitcast.log.planning.plan import Plan
from habitcast.log.values.cells import recode
from habitcast.log.values.times import DAY_FIRST, MONTH_FIRST

#: The sample has about so many rows, unless it takes more to have so many users with so many rows each.
SAMPLE_ROWS, SAMPLE_USERS, _ROWS_A_USER = 50_000, 100, 2_000
_SIDES: tuple[Literal["left"], Literal["right"]] = ("left", "right")


@dataclass(frozen=True)
class Mend:
    """A fault that is certain, and its repair."""

    #: The one line that tells the user.
    notice: str
    #: Fields of the `Plan` to change, for a check that runs before the rows are sorted.
    plan: Mapping[str, Any] = field(default_factory=dict)
    #: What to do to each partition, for a check that runs after.
    rows: Callable[[Draft], None] | None = None
    #: Entries of `EventLog.reading`, which a model remembers.
    reading: Mapping[str, Any] = field(default_factory=dict)
    #: Other fields of the `EventLog`.
    log: Mapping[str, Any] = field(default_factory=dict)


FINE: Literal["fine"] = "fine"
#: None if the check does not apply to the log. The last outcome, a question, is an `InputError`.
Outcome: TypeAlias = Mend | Literal["fine"] | None


@dataclass(frozen=True)
class Evidence:
    """A sorted log, as the checks see it."""

    plan: Plan
    #: The `reading` of the model that is to score the log, or nothing.
    like: Mapping[str, Any]
    #: The whole log's names and `reading`, with no rows.
    head: EventLog
    #: From `sample_of`, with the mends so far.
    sample: EventLog
    #: From `spare.glimpse`.
    first_rows: pl.DataFrame | None

    @cached_property
    def rows(self) -> pl.DataFrame:
        """The sample's events, each with its `day`."""
        return self.sample.events.with_columns(self.sample.day)

    @cached_property
    def glimpse(self) -> pl.DataFrame:
        """The table's first rows in its own order, with any reading of `time`, and the spare columns as text."""
        if self.first_rows is None:
            return pl.DataFrame()
        time = pl.coalesce(pl.selectors.by_name("time", DAY_FIRST, MONTH_FIRST, require_all=False))
        return self.first_rows.with_columns(time=time).rename({"user0": "user"}, strict=False)

    @property
    def spare(self) -> dict[str, pl.Series]:
        """The glimpse's columns that have no role, by their names in the table."""
        return {values.name.removeprefix(KEPT): values for values in self.glimpse if values.name.startswith(KEPT)}

    @cached_property
    def daily(self) -> bool:
        """Whether all the rows of a day have one time, as in a table that a daily job fills."""
        if self.head.clock != "timestamp":
            return True
        time = pl.col("time")
        return bool(self.rows.group_by("day").agg(one=time.min() == time.max())["one"].all())

    @cached_property
    def one_row_a_day(self) -> bool:
        """Whether no user has two rows on a day."""
        user, day = pl.col("user").to_physical(), pl.col("day")
        return not self.rows.select(((user == user.shift()) & (day == day.shift())).any()).item()

    def varies_within_users(self, values: pl.Series) -> bool:
        """Whether a column of the glimpse does, or might, since the glimpse has hardly any user twice."""
        if "user" not in self.glimpse.columns:
            return True
        rows = self.glimpse.select("user", value=values)
        users = rows["user"].n_unique()
        return rows.n_unique() > users or users > 0.95 * rows.height

    def column(self, role: str) -> str | None:
        """The table's name for the column of a role. It is empty if the user said that there is none."""
        name: str | None = self.plan.facts["columns"].get(role)
        return name

    def is_settled(self, role: str) -> bool:
        """Whether the user chose the role's column, now or for the model."""
        return role in self.plan.options or self.like.get("columns", {}).get(role) == (self.column(role) or "")

    def untrusted(self, names: Sequence[str] | pl.Series) -> list[str]:
        """Those of `names` that `--trust` does not vouch for."""
        trusted = {name.lower() for name in self.plan.options.get("trust", ())}
        return [name for name in names if name.lower() not in trusted]


def sample_of(log: PartitionedLog, users: int, always: Callable[[pl.Series], pl.Series]) -> EventLog:
    """The latest rows of some users, who are the same however the log is partitioned. `always` picks further ids."""
    if log.rows <= SAMPLE_ROWS:
        return log.whole()
    share, most = max(SAMPLE_ROWS / log.rows, SAMPLE_USERS / users), max(_ROWS_A_USER, SAMPLE_ROWS // users)

    def some(part: EventLog) -> EventLog:
        chosen = ((part.users.hash() / 2.0**64 < share) | always(part.users)).arg_true()
        user = part.events["user"].to_physical()
        first, end = (user.search_sorted(chosen.cast(user.dtype), side=side).cast(pl.Int64) for side in _SIDES)
        places = pl.int_ranges(first.zip_with(end - first <= most, end - most), end, eager=True)
        events = part.events.select(~pl.selectors.starts_with(KEPT))[places.explode()]
        return replace(part, events=events.with_columns(recode(events["user"])), kept=None)

    return joined(log.partitions.map(some).collect("Checking"))
