"""The rows of some users on their way to being a partition of a log."""

from collections import Counter
from collections.abc import Sequence
from typing import cast

import polars as pl

from habitcast.log.planning.plan import Plan


class EmptiedError(Exception):
    """No row of the draft is left. Other partitions of the log may still have some."""


class Draft:
    """The rows, with the count of those dropped so far."""

    def __init__(self, plan: Plan, rows: pl.DataFrame) -> None:
        self.plan, self.rows = plan, rows
        self.dropped = Counter[str]()

    def set(self, **columns: pl.Expr | pl.Series) -> None:
        """Add or replace columns."""
        self.rows = self.rows.with_columns(**columns)

    def drop(self, unwanted: pl.Expr | pl.Series, reason: str) -> None:
        """Drop and count rows, and stop if none is left."""
        mask = self.rows.select(unwanted).to_series().fill_null(False)
        if count := int(mask.sum()):
            self.dropped[reason] += count
            self.rows = self.rows.filter(~mask)
        if not self.rows.height:
            raise EmptiedError

    def names(self, role: str) -> pl.Series:
        """The values of an Enum column."""
        return cast(pl.Enum, self.rows.schema[role]).categories

    def among(self, role: str, names: Sequence[str], exact: bool = False) -> pl.Expr:
        """Whether a row's user, event or app is one of `names`: in any letter case, unless `exact`."""
        known = self.names(role)
        found = known.is_in(names) if exact else known.str.to_lowercase().is_in([name.lower() for name in names])
        return pl.lit(found).gather(pl.col(role).to_physical()).fill_null(False) if found.any() else pl.lit(False)
