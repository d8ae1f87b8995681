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

    A column is named in any letter case, or by its position if there is no header. `""` says that the log has none.

    Attributes:
        user: The column of user ids.
        time: The column of times, dates or day numbers; or a date column and a time column, as `"Date,Time"`.
        app: The column of app names.
        event: The column of event names.
        amount: The column of amounts, such as seconds played.
        timezone: The zone of days and hours, such as `"Asia/Shanghai"`.
        date_format: How times are spelled, as for `strptime`.
        format: The log's layout, such as `"ga4"`, in place of recognition.
        encoding: The encoding of text that is not UTF-8, such as `"cp1252"`.
        table: The table of a database, or the sheet of a workbook.
        query: SQL whose result is the log.
        activity: Only these events make a day active. `"*"` stands for `launch` and every event with its own name.
        not_activity: These events do not, in addition to those that the reader knows.
        ignore_apps: Apps whose rows are left out.
        home: Home screens beyond the well-known ones.
        trust: Events, apps and user ids that are real, although they look like messages, home screens or placeholders.
        ids: Whether ids are `"text"`, or `"numbers"`, so that 007 and 7 are one user.
        phones: Whether the files come from `"one"` phone, or from one `"each"`.
        zero_amounts: Whether rows with amount 0 are `"active"` or `"inactive"`.
        keep: Columns to carry along, in the events and in `EventLog.kept`.
    """

    user: str | None
    time: str | None
    app: str | None
    event: str | None
    amount: str | None
    timezone: str | None
    date_format: str | None
    format: str | None
    encoding: str | None
    table: str | None
    query: str | None
    activity: Sequence[str] | None
    not_activity: Sequence[str] | None
    ignore_apps: Sequence[str] | None
    home: Sequence[str] | None
    trust: Sequence[str] | None
    ids: str | None
    phones: str | None
    zero_amounts: str | None
    keep: Sequence[str] | None
