"""What a verb takes as its log, and how that is to be read."""

import datetime as dt
import os
from collections.abc import Mapping, Sequence
from typing import Any, Protocol, TypeAlias, TypedDict

import polars as pl

from habitcast.log.events import EventLog


class ArrowTable(Protocol):
    """A table that speaks Arrow's stream protocol, as those of pandas, PyArrow and DuckDB do."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


#: A file, folder, glob or URL; or a Polars, pandas or Arrow table, or a mapping of names to columns.
TableSource: TypeAlias = str | os.PathLike[str] | pl.DataFrame | pl.LazyFrame | ArrowTable | Mapping[str, Any]
#: A log: any such table, or one that has been read already.
Source: TypeAlias = TableSource | EventLog
#: One time or day: a datetime, a date, a day number, or any of them as text.
Time: TypeAlias = dt.date | int | float | str


class ReadOptions(TypedDict, total=False):
    """Keyword arguments of every verb that takes a log. `None` leaves the choice to the reader.

    A column is named in any letter case, and `""` says that the log has none.
    """

    user: str | None
    #: One column, or a date column and a time column as `"Date,Time"`.
    time: str | None
    app: str | None
    event: str | None
    amount: str | None
    timezone: str | None
    date_format: str | None
    format: str | None
    #: Of text that is not UTF-8, such as `"cp1252"`.
    encoding: str | None
    #: The table of a database, or the sheet of a workbook.
    table: str | None
    #: SQL whose result is the log.
    query: str | None
    #: Only these events make a day active; `"*"` stands for every event that has a name of its own, and `launch`.
    activity: Sequence[str] | None
    #: These events do not, in addition to those that the format marks.
    not_activity: Sequence[str] | None
    ignore_apps: Sequence[str] | None
    #: Home screens beyond the well-known ones.
    home: Sequence[str] | None
    #: Events and apps that are users' own doing, although they look like messages or home screens.
    trust: Sequence[str] | None
    #: Whether ids are `"text"`, or `"numbers"`, so that 007 and 7 are one user.
    ids: str | None
    #: Whether files with no user column come from `"one"` phone or from one `"each"`.
    phones: str | None
    #: Whether rows with amount 0 are `"active"` or `"inactive"`.
    zero_amounts: str | None
    #: Source columns to carry along, in `EventLog.kept` and in the events.
    keep: Sequence[str] | None
