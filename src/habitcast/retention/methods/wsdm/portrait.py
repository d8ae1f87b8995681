"""The user portrait (section 2.2.2), for any profile table."""

import numpy as np
import polars as pl

from habitcast.retention.data.activity import Array

#: For each column, the values that are categories 1, 2, ...; or `None` if it is a quantity. Category 0 is the rest.
Portrait = dict[str, list[str | float] | None]

#: The one column of the contest's table that the authors did not use.
_UNUSED = "territory_code"
#: Whole numbers from 0 up to this are codes, like the contest's sex, age band and education.
_LARGEST_CODE = 20
_MOST_CATEGORIES, _FEWEST_USERS = 100, 5


def survey(profile: pl.DataFrame) -> Portrait:
    """Settle how each column is read, from one row for each training user. One that tells nobody apart is left out."""
    portrait: Portrait = {}
    for column in profile.drop(_UNUSED, strict=False).iter_columns():
        known = column.drop_nulls().rename("value")
        if column.n_unique() < 2:
            continue
        if known.dtype.is_numeric() and not ((known == known.round()) & known.is_between(0, _LARGEST_CODE)).all():
            portrait[column.name] = None
            continue
        counts = known.value_counts().filter(pl.col("count") >= _FEWEST_USERS)
        if common := counts.sort("count", "value", descending=[True, False])["value"].head(_MOST_CATEGORIES).to_list():
            portrait[column.name] = common
    return portrait


def encode(column: pl.Series, categories: list[str | float] | None) -> Array:
    """A quantity as it is, with NaN where missing; a category as its number."""
    if categories is not None:
        column = column.replace_strict(categories, range(1, len(categories) + 1), default=0, return_dtype=pl.Int32)
    return np.asarray(column.to_numpy())
