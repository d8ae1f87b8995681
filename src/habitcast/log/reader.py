"""From a path or a table to an `EventLog`: each table becomes normalised rows, and then the rows are combined."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import polars as pl

from habitcast.errors import InputError
from habitcast.log import formats, reading
from habitcast.log.columns import USUAL
from habitcast.log.combine import combine
from habitcast.log.events import EventLog
from habitcast.log.options import ReadOptions
from habitcast.log.roles import pick_columns
from habitcast.log.rows import Part, RowReader
from habitcast.log.side import profile_of
from habitcast.log.table import Table, explained
from habitcast.log.tables import describe, open_tables
from habitcast.progress import notice

#: A file, folder or glob; a Polars, pandas or Arrow table; or a log that has been read already.
Source = Any


def read(source: Source, *, like: Mapping[str, Any] | None = None, **options: Unpack[ReadOptions]) -> EventLog:
    """Read and validate a log. `like` is the `reading` of a model's training log, which this one must follow.

    >>> log = read(pl.DataFrame({"UserID": ["7", "007"], "Date": ["13/03/2026", "02/03/2026"]}))
    >>> log.users.to_list(), log.clock, [f"{time:%d %b}" for time in log.events["time"]]
    (['007', '7'], 'date', ['02 Mar', '13 Mar'])
    """
    chosen, like = reading.given(options), like or {}
    settled = reading.settle(chosen, like)
    if isinstance(source, EventLog):
        reading.check_options(source, chosen, like)
        reading.check_like(source, like)
        return source
    log = _Export(settled, like).read(source)
    reading.check_like(log, like)
    if log.dropped:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in log.dropped.items())
        notice(f"Dropped {sum(log.dropped.values()):,} of {log.rows_read:,} rows of {log.name}: {reasons}.")
    return log


class _Export:
    """The tables of one log, which are all in one format."""

    def __init__(self, options: Mapping[str, Any], like: Mapping[str, Any]) -> None:
        self.options, self.like = options, like
        self.format = formats.by_name(options["format"]) if "format" in options else None
        self.reader = RowReader(options.get("date_format"))
        self.parts: list[Part] = []
        self.profile: pl.DataFrame | None = None

    def read(self, source: Source) -> EventLog:
        name, files = describe(source)
        named = [self.options[role] for role in USUAL if role in self.options]
        # iQIYI's launch table goes first, since it is what gives the tables beside it their meaning.
        ordered = sorted(files, key=lambda file: "app_launch_logs" not in file.name)
        with closing(open_tables(source, ordered, [*named, *self.like.get("columns", {}).values()])) as tables:
            for table in tables:
                with explained(table.name):
                    self._add(table)
        if not (self.format and (parts := [part for part in self.parts if part.read])):
            raise InputError(f"{name} has no rows. Give a log with a header and at least one event.")
        with explained(name):
            log = combine(parts, self.format, self.options, self.like, name)
        return replace(log, files=files, source=Path(source) if files else None, profile=self.profile)

    def _add(self, table: Table) -> None:
        if self.format is formats.IQIYI and not formats.fits(formats.IQIYI, table):
            if formats.fits(formats.IQIYI_PLAYBACK, table):
                columns = pick_columns(table, formats.IQIYI_PLAYBACK, {}, {})
                self.parts.append(self.reader.read(table, formats.IQIYI_PLAYBACK, columns))
            elif formats.fits(formats.IQIYI_PROFILE, table):
                self.profile = profile_of(table)
            return
        format = self.format if self.format and "format" in self.options else self._recognise(table)
        before = self.like.get("columns", {}) if self.like.get("format") == format.name else {}
        self.parts.append(self.reader.read(table, format, pick_columns(table, format, self.options, before)))

    def _recognise(self, table: Table) -> formats.Format:
        format = formats.recognise(table, self.format.name if self.format else self.like.get("format"))
        if self.format and format is not self.format:
            raise InputError(
                f"{table.name} is in the format {format.name!r}, and the files before it in {self.format.name!r}. "
                "Give a folder or a glob that holds one export and nothing else, or name its --format."
            )
        self.format = format
        return format
