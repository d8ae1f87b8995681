"""How a log is to be read."""

from collections.abc import Sequence
from typing import TypedDict


class ReadOptions(TypedDict, total=False):
    """Keyword arguments of every verb that takes a log. `None` leaves the choice to the reader."""

    user: str | None
    time: str | None
    app: str | None
    event: str | None
    amount: str | None
    timezone: str | None
    date_format: str | None
    activity: Sequence[str] | None
    keep: Sequence[str] | None
