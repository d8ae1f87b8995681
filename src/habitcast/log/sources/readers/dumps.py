"""The two exports that are not tables: Android's dumpsys text and ActivityWatch's buckets."""

import re
from typing import Any

import polars as pl

from habitcast.core import kinds
from habitcast.core.errors import InputError
from habitcast.log.sources.table import Table
from habitcast.log.sources.unpack import File

DUMPSYS = re.compile(r"^[ \t]*time=.{1,40} type=\w+ +package=|\A\s*user=\d+\s", re.MULTILINE)
#: The event of an unlock, which is a `screen_on` unless the screen is known to be on already.
UNLOCK = "\0unlock"
#: The types of ActivityWatch's buckets that are read, and what their events are unless they have a status.
_BUCKETS = {"currentwindow": kinds.LAUNCH, "afkstatus": kinds.LAUNCH, "os.lockscreen.unlocks": UNLOCK}
#: All that is needed of an ActivityWatch export. The rest, titles above all, is dropped as it is parsed.
ACTIVITYWATCH_FIELDS = frozenset(("timestamp", "data", "app", "package", "status"))


def dumpsys(file: File) -> Table:
    """The event lines of every profile, as `time`, `event` and `app`."""
    file.check_lines()
    line = pl.col("line")
    is_event = line.str.contains(r"(^|\s)time=") & line.str.contains(r"\stype=")
    fields = {
        "time": line.str.extract(r'(?:^|\s)time=("[^"]*"|\S+)').str.strip_chars('"'),
        "event": line.str.extract(r"\stype=(\S+)"),
        "app": line.str.extract(r"\spackage=(\S+)"),
    }
    # Each profile, and each block of statistics, is a list of its own that may repeat another's events.
    starts_list = line.str.contains(r"^\s*(user=|events\s*$|Last 24 hour events|In-memory)")
    events = (
        pl.LazyFrame({"line": file.rewound().read().decode(errors="replace").splitlines()})
        .with_columns(list=starts_list.cum_sum())
        .filter(is_event)
        .select("list", **fields)
        .with_columns(turn=pl.int_range(pl.len()).over("list", *fields))
        .unique([*fields, "turn"], keep="first", maintain_order=True)
        .select(*fields)
    )
    return Table.of(file.name, events.collect().lazy(), "dumpsys")


def activitywatch(name: str, buckets: Any) -> Table:
    """Window and presence events, as `user` (the host), `time`, `event` and `app`. Titles are never touched."""
    rows = []
    try:
        for bucket in buckets.values() if isinstance(buckets, dict) else buckets:
            usual = _BUCKETS.get(bucket["type"])
            for event in reversed(bucket["events"]) if usual else ():
                data = event.get("data", {})
                kind = {"not-afk": kinds.SCREEN_ON, "afk": kinds.SCREEN_OFF}.get(data.get("status"), usual)
                # On Android, `app` is in the phone's language.
                app = data.get("package") or data.get("app")
                rows.append((bucket.get("hostname") or "user", event.get("timestamp"), kind, app))
        frame = pl.DataFrame(rows, dict.fromkeys(("user", "time", "event", "app"), pl.String), orient="row")
    except (AttributeError, KeyError, TypeError, pl.exceptions.PolarsError):
        raise InputError(f"{name} has buckets that lack ActivityWatch's type and events. Export it again.") from None
    # At equal times, the user returns before a window comes up, and leaves after it.
    turn = pl.col("event").replace_strict({UNLOCK: 0, kinds.SCREEN_ON: 0, kinds.LAUNCH: 1, kinds.SCREEN_OFF: 2})
    return Table.of(name, frame.sort(turn, maintain_order=True).lazy(), "activitywatch")
