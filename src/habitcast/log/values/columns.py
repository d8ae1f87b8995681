"""The usual names of a log's columns, and the choice among a table's own."""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache

from habitcast.core.errors import InputError

#: For each role, its name in the plain layout and then its other usual names.
USUAL = {
    "user": """user user_id uid user_name user_pseudo_id distinct_id person_id customer customer_id player player_id
        member_id account_id visitor_id client_id device_id anonymous_id participant participant_id subscriber_id""",
    "time": """time timestamp ts datetime event_time event_timestamp event_ts event_datetime start_time started_at
        created_at occurred_at timestamp_ms time_ms timestamp_utc time_utc local_time unix_time epoch epoch_ms
        launch_time login_time session_start open_time""",
    "date": "date day dt event_date activity_date active_date login_date log_date",
    "event": "event event_name event_type action",
    "app": "app app_name app_id application application_name package package_name pkg bundle_id",
    "amount": """amount duration duration_seconds duration_ms playtime seconds minutes count event_count events sessions
        launches active is_active""",
}
#: A column that probably tells people apart, although it is not among the usual names.
PERSONAL = re.compile(
    r"user|cust|member|player|account|visitor|client|person|subscriber|subject|e?mail|msisdn|imei|^device$|^phone"
    r"|^(?!session|event|app|item|row|log|message|insert|uu).*id$"
)


@lru_cache(maxsize=4096)
def key(name: object) -> str:
    """A column name without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", str(name).casefold())


def usual(role: str) -> tuple[str, ...]:
    """The usual names for a role."""
    return tuple(USUAL[role].split())


def present(names: Iterable[str], columns: Sequence[str]) -> list[str]:
    """The columns that bear one of `names`, in the order of `names`."""
    keys = [key(column) for column in columns]
    wanted = dict.fromkeys(map(key, names))
    return [column for name in wanted for column, own in zip(columns, keys, strict=True) if own == name]


def named(name: str, columns: Sequence[str], where: str) -> str:
    """The column that the user named, in any letter case, or by its position from 1."""
    found = [name] if name in columns else present([name], columns)
    if not found and name.isdecimal() and 1 <= int(name) <= len(columns):
        return columns[int(name) - 1]
    if len(found) != 1:
        raise InputError(f"{where} has no column {name!r}. Name one of: {listing(columns)}.")
    return found[0]


def choose(names: Sequence[str], columns: Sequence[str], where: str, role: str, remedy: str) -> str | None:
    """The column called `names[0]`, or else the only one with another of `names`."""
    found = present(names[:1], columns) or present(names, columns)
    if len(found) > 1:
        raise InputError(f"In {where}, the {role} could be in any of the columns {listing(found)}. {remedy}")
    return found[0] if found else None


def listing(names: Collection[str], most: int = 20) -> str:
    """Names for a message, which stays short and printable whatever they hold."""
    shown = ", ".join(repr(name[:60]) for name in list(names)[:most])
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown
