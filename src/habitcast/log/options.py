"""What a verb takes as its log, and how that is to be read."""

from collections.abc import Sequence
from typing import Any, TypedDict

#: A file, folder or glob; a Polars, pandas or Arrow table; or, where a log is meant, one that has been read already.
Source = Any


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
    #: Only these events make a day active; `"*"` stands for every event that has a name of its own, and `launch`.
    activity: Sequence[str] | None
    #: These events do not, in addition to those that the format marks.
    not_activity: Sequence[str] | None
    ignore_apps: Sequence[str] | None
    #: Home screens beyond the well-known ones.
    home: Sequence[str] | None
    #: Whether files with no user column come from `"one"` phone or from one `"each"`.
    phones: str | None
    #: Whether rows with amount 0 are `"active"` or `"inactive"`.
    zero_amounts: str | None
    #: Source columns whose latest value for each user goes into `EventLog.kept`.
    keep: Sequence[str] | None
