"""The validated event log that both tasks start from."""

import datetime as dt
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, cast

import polars as pl

from habitcast.core import kinds
from habitcast.core.display.summaries import Summarised

Clock = Literal["timestamp", "date", "day"]
#: The prefix of each source column that is carried along in the events.
KEPT = "kept:"
_EPOCH = dt.date(1970, 1, 1)


@dataclass(frozen=True, repr=False)
class EventLog(Summarised):
    """Events sorted by user and time; rows with equal times keep the order in which they were given.

    `events` always has these columns:

    - `user`: an Enum of the ids in sorted order, so its physical value is the user's number;
    - `time`: Datetime("us") in the log's zone. A date is its first moment, and day number n is n days after 1970;
    - `event`, `app`: Enums of the sorted names. `app` is null where a row names none;
    - `amount`: Float64, null where a row has none;
    - `active`: whether the row makes its day an active one.

    A format may add `subtype`, a launch's Int8 type code. Each source column that is carried along is there as text,
    under the name `kept:NAME`.
    """

    events: pl.DataFrame
    clock: Clock = "timestamp"
    timezone: str = "UTC"
    #: How the log was read, as JSON. A model stores it and gives it back to `read` as `like`.
    reading: dict[str, Any] = field(default_factory=dict)
    #: What messages call the log.
    name: str = "the table"
    files: tuple[Path, ...] = ()
    #: Facts about users that came with the export: a text column `user`, then one column for each fact.
    profile: pl.DataFrame | None = None
    #: The file, folder or glob that was given.
    source: Path | None = None
    #: `user`, then each user's latest value, as text, of the source columns that `keep` named.
    kept: pl.DataFrame | None = None
    #: How many rows the source had, and how many of them were dropped for each reason.
    rows_read: int = 0
    dropped: dict[str, int] = field(default_factory=dict)
    #: The files, sheets and tables that were passed over, each with its reason.
    skipped: dict[str, str] = field(default_factory=dict)
    #: For each check that applied to the log, "fine" or what was mended.
    checks: dict[str, str] = field(default_factory=dict)
    #: False for a table of each app's totals by day or hour, whose rows are not launches in their order.
    ordered: bool = True

    def _summary(self) -> tuple[str, pl.DataFrame | None]:
        if self.events.is_empty():
            return f"EventLog of {self.name}, with no rows", None
        first, last = map(self.day_label, self.events.select(self.day.min(), last=self.day.max()).row(0))
        apps = f", {len(self.apps):,} apps" if len(self.apps) else ""
        span = f"days {first} to {last}" if self.clock == "day" else f"{first} to {last} in {self.timezone}"
        events = self.events.group_by("event").agg(rows=pl.len(), activity=pl.any("active"))
        text = f"EventLog of {self.name}: {self.events.height:,} events, {len(self.users):,} users{apps}, {span}"
        return text, events.sort("rows", "event", descending=[True, False]).head(8)

    @property
    def traits(self) -> pl.DataFrame | None:
        """`user` as text, `day`, and that day's last value of each column carried along; None if none is.

        Only a user's first day is there, and the days on which a value changed.
        """
        if not (names := [name for name in self.events.columns if name.startswith(KEPT)]):
            return None
        days = self.events.group_by("user", self.day, maintain_order=True).agg(pl.col(names).drop_nulls().last())
        first = pl.col("user").ne_missing(pl.col("user").shift())
        for_user = pl.when(pl.col(names).is_not_null() | first).then(pl.col(names).fill_null(""))
        changed = (pl.col(names) != for_user.forward_fill().shift()).fill_null(False)
        days = days.filter(first | pl.any_horizontal(changed))
        plain = {name: name.removeprefix(KEPT) for name in names if name.removeprefix(KEPT) not in ("user", "day")}
        return days.select(pl.col("user").cast(pl.String), "day", *map(pl.col, plain)).rename(plain)

    @property
    def users(self) -> pl.Series:
        """The ids as text, indexed by user number."""
        return self.names("user")

    @property
    def apps(self) -> pl.Series:
        """The app names, indexed by app number."""
        return self.names("app")

    @property
    def has_apps(self) -> bool:
        """Whether any launch or install names an app."""
        gains = pl.col("event").cast(pl.String).is_in([kinds.LAUNCH, kinds.INSTALL])
        return bool(
            self.events.select(pl.col("event").filter(pl.col("app").is_not_null()).unique()).select(gains.any()).item()
        )

    @property
    def day(self) -> pl.Expr:
        """Each row's day in the log's zone: days since 1970, which for day numbers is the number itself."""
        return pl.col("time").dt.date().cast(pl.Int32).alias("day")

    def day_label(self, day: int) -> dt.date | int:
        """A day as the log's owner writes it."""
        return int(day) if self.clock == "day" else _EPOCH + dt.timedelta(days=int(day))

    def names(self, column: str) -> pl.Series:
        """The values of `user`, `event` or `app`, indexed by their number."""
        return cast(pl.Enum, self.events.schema[column]).categories.alias(column)


def ids_as_given(table: pl.DataFrame, reading: Mapping[str, Any]) -> pl.DataFrame:
    """A result whose `user` has the type that the log's table gave it, so that the two join.

    Ids are text inside habitcast. `reading["id_type"]` names the Polars integer type of a table that had one.
    """
    if "id_type" not in reading or "user" not in table.columns:
        return table
    ids = table["user"].cast(pl.String).cast(getattr(pl, reading["id_type"]), strict=False)
    # An as-of table may name users who are not in the log, in any spelling.
    return table.with_columns(ids) if ids.count() == table["user"].count() else table
