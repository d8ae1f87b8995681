"""Facts about users, without those that would tell training how each user turned out."""

import polars as pl
import polars.selectors as cs

from habitcast.core.display.progress import notice
from habitcast.core.errors import InputError
from habitcast.log.events import EventLog
from habitcast.log.options import TableSource
from habitcast.log.side import read_profile

_DATE = r"^(\d{4}[-/]\d{1,2}[-/]\d{1,2}|\d{1,2}[/.]\d{1,2}[/.]\d{4}|\d{1,2}/\d{1,2}/\d{2})(\b|T)"


def read(source: TableSource | None, log: EventLog) -> pl.DataFrame | None:
    """`user`, and the columns to learn from; None if there are none."""
    ids = log.users
    table = log.profile if source is None else read_profile(source, log)
    if table is None:
        return None
    if source is not None and not ids.is_in(table["user"].implode()).any():
        raise InputError(
            f"No user of the profile is in {log.name}, whose ids look like {ids[0]!r}. Give both the same kind of id."
        )
    # A profile is today's, so a date in it, such as the last login, would tell training how each user turned out.
    dates = [
        column.name for column in table.select(cs.string() - cs.by_name("user")) if column.str.contains(_DATE).any()
    ]
    if dates:
        notice(f"Left out the profile's dates ({', '.join(dates)}), as they may lie after the days trained on.")
    return table.drop(dates) if table.width - len(dates) > 1 else None
