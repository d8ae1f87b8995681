"""A `Format` holds all that is known about one layout, as a mapping onto the plain one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from habitcast.log.sources.table import Query

#: The event of a row that a format has, but that is neither a launch nor context.
OTHER = "\0other"


@dataclass(frozen=True)
class Format:
    """One layout. Expressions see the columns under the names of their roles, as text."""

    name: str

    # How it is recognised.
    #: A table is in this format if it has all of these columns, where `a|b` stands for either, ...
    signs: tuple[str, ...] = ()
    #: ... none of these, ...
    foreign: tuple[str, ...] = ()
    #: ... and first rows for which this holds.
    looks: pl.Expr | None = None
    #: Where the export has no header: a pattern for its first row, with a cell on each line, and the columns' names.
    first_row: str | None = None
    positions: tuple[str, ...] = ()
    #: Where the export is a SQLite file.
    query: Query | None = None

    # What lies beside the events. Patterns match a whole file name, in any letter case.
    #: Tables that are no part of the log.
    side_tables: str | None = None
    #: The table that gives the others their meaning, and so is read first.
    main_table: str | None = None
    #: Tables of other shapes that add rows to the log. If there are any, the export's remaining tables are passed over.
    companions: tuple["Format", ...] = ()
    #: The signs of a table of facts about users.
    profile: tuple[str, ...] = ()

    # What its columns mean.
    #: For each role, its columns in order of preference. Besides the plain layout's roles, these have a meaning:
    #: - `id` identifies an event, so that repeats count once;
    #: - `anonymous` and `login` are a device's id and its person's, which a row with both links;
    #: - `zone`, `offset` (seconds east of UTC) and `local_date` show the zone that the export's days are in.
    #: Any other role only serves `derive`.
    columns: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    #: Whether roles missing from `columns` are looked for under their usual names.
    usual_names: bool = False
    #: A pattern for all that `derive` needs of the role `properties`, whose JSON is too large to hold a batch of.
    of_properties: str | None = None
    #: Roles that are worked out from others.
    derive: Mapping[str, pl.Expr] = field(default_factory=dict)
    #: "utc" if times without a zone are in UTC; "wall" if epoch times count the local wall clock.
    times: str | None = None
    #: Whether rows may run newest first, which reverses those with equal times too.
    either_way: bool = False

    # What its events mean.
    #: Roles that must match, besides the user and the id, for a row to be a repeat. GA4 needs no id to match.
    repeat_key: tuple[str, ...] = ()
    always_keyed: bool = False
    #: Events that the user did not cause, and those among them that say that the product was removed.
    passive: tuple[str, ...] = ()
    removals: tuple[str, ...] = ()
    #: Given all rows in order and the names of home screens, each row's final event: null if it is to be dropped.
    clean: Callable[[pl.DataFrame, Sequence[str]], pl.Series] | None = None

    # What to tell the user.
    #: Sentences for `inspect`.
    notes: tuple[str, ...] = ()
    #: The notice for a log of nothing but launches, if this format should have more.
    if_only_launches: str | None = None

    @property
    def linked(self) -> bool:
        """Whether rows can show that a device's anonymous id became a person's login."""
        return "login" in self.columns


PLAIN = Format("plain", columns={"features_only": ("features_only",), "subtype": ("launch_subtype",)}, usual_names=True)
