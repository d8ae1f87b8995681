"""The rows of a log on their way to being one."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, cast

import polars as pl

from habitcast.errors import InputError
from habitcast.log.formats import Format
from habitcast.log.rows import Part


class Draft:
    """All the tables' rows, with the count of those dropped so far."""

    def __init__(self, parts: Sequence[Part], format: Format, options: Mapping[str, Any], name: str) -> None:
        self.parts, self.format, self.options, self.name = parts, format, options, name
        self.escaped = any(part.escaped for part in parts)
        self.dropped = sum((part.dropped for part in parts), Counter[str]())
        #: The source column of each role, as the first table that has the role names it.
        self.columns = {role: names[0] if names else "" for part in parts[::-1] for role, names in part.columns.items()}
        self.rows = pl.DataFrame()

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
            reasons = ", ".join(f"{count:,} {reason}" for reason, count in self.dropped.items())
            raise InputError(
                f"No row of {self.name} is left, as the format {self.format.name!r}, after dropping: {reasons}. "
                "Check the file, --format and the columns named."
            )

    def names(self, role: str) -> pl.Series:
        """The values of an Enum column."""
        return cast(pl.Enum, self.rows.schema[role]).categories
