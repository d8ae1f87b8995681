"""Tables in memory: Polars', pandas' and Arrow's."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

import polars as pl

from habitcast.core.errors import InputError
from habitcast.log.sources.table import Table, distinct, flatten
from habitcast.log.values.zones import known_zone

_ANY_ZONE = "POLARS_IGNORE_TIMEZONE_PARSE_ERROR"


@contextmanager
def any_zone() -> Iterator[None]:
    """Within the block Polars takes Arrow's zones, such as +05:30, on which it would panic. `Table.of` renames them."""
    if _ANY_ZONE in os.environ:
        yield
        return
    os.environ[_ANY_ZONE] = "1"
    try:
        yield
    finally:
        os.environ.pop(_ANY_ZONE, None)


def in_memory(source: Any) -> Table:
    """A table of any of the three, or a mapping of names to columns."""
    if type(source).__module__.startswith("pandas") and hasattr(source, "columns"):
        indexed = [name for name in source.index.names if name is not None and name not in source.columns]
        frame = source.reset_index(indexed) if indexed else source
        places = {name: place for place, name in enumerate(distinct(frame.columns))}
        return Table(
            "the table",
            list(places),
            lambda names: flatten(pl.LazyFrame({name: _from_pandas(frame.iloc[:, places[name]]) for name in names})),
        )
    if isinstance(source, pl.LazyFrame | pl.DataFrame):
        return Table.of("the table", source.lazy())
    if hasattr(source, "__arrow_c_stream__") or isinstance(source, Mapping):
        return Table.of("the table", pl.DataFrame(source).lazy())
    raise InputError(f"Expected a path or a Polars, pandas or Arrow table, and received {type(source).__name__}.")


def _from_pandas(values: Any) -> pl.Series:
    if zone := getattr(values.dtype, "tz", None):
        # Polars has no zones that are a bare offset. dateutil's zones know only the file that they came from.
        name = str(getattr(zone, "_filename", zone)).rpartition("zoneinfo/")[2]
        in_utc = pl.Series(values.dt.tz_convert(None).to_numpy()).dt.replace_time_zone("UTC")
        return in_utc.dt.convert_time_zone(known_zone(name) or "UTC")
    if values.dtype != object and not str(values.dtype).startswith("period") and find_spec("pyarrow"):
        return pl.Series(pl.from_pandas(values))
    # An object column may mix numbers with text, and without PyArrow, Polars takes few of pandas' other types.
    return pl.Series(values.convert_dtypes().astype("string").to_numpy(object, na_value=None).tolist(), dtype=pl.String)
