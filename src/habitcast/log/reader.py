"""From a path or a table to an `EventLog`: each table becomes normalised rows, and then the rows are combined."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import groupby
from pathlib import Path
from typing import Any, Unpack

import polars as pl

from habitcast.errors import InputError
from habitcast.log import formats, reading
from habitcast.log.columns import USUAL
from habitcast.log.combine import combine, regroup, spell
from habitcast.log.events import EventLog
from habitcast.log.options import ReadOptions
from habitcast.log.pieces import Local, Pieces
from habitcast.log.plan import settle
from habitcast.log.roles import pick_columns
from habitcast.log.rows import Part, RowReader
from habitcast.log.side import profile_of
from habitcast.log.split import SplitLog
from habitcast.log.table import Table, explained
from habitcast.log.tables import describe, open_tables
from habitcast.progress import notice

#: A file, folder or glob; a Polars, pandas or Arrow table; or a log that has been read already.
Source = Any
#: Rows and their `Part`; or no rows, and a profile that came with the log.
Batch = tuple[pl.DataFrame | None, Part | pl.DataFrame]


def read(source: Source, *, like: Mapping[str, Any] | None = None, **options: Unpack[ReadOptions]) -> EventLog:
    """Read and validate a log. `like` is the `reading` of a model's training log, which this one must follow.

    >>> log = read(pl.DataFrame({"UserID": ["7", "007"], "Date": ["13/03/2026", "02/03/2026"]}))
    >>> log.users.to_list(), log.clock, [f"{time:%d %b}" for time in log.events["time"]]
    (['007', '7'], 'date', ['02 Mar', '13 Mar'])
    """
    log = _checked(source, like or {}, options)
    return log.whole() if isinstance(log, SplitLog) else log


def read_split(source: Source, *, like: Mapping[str, Any] | None = None, **options: Unpack[ReadOptions]) -> SplitLog:
    """`read`, for work that goes user by user, and so needs no more than a piece of the log in memory."""
    return SplitLog.of(_checked(source, like or {}, options))


def _checked(source: Source, like: Mapping[str, Any], options: ReadOptions) -> EventLog | SplitLog:
    chosen = reading.given(options)
    settled = reading.settle(chosen, like)
    if isinstance(source, EventLog):
        reading.check_options(source, chosen, like)
        reading.check_like(source, like)
        return source
    log = Export(settled, like).read(source if isinstance(source, Origin) else Origin(source))
    head = log.head
    reading.check_like(head, like)
    if head.dropped:
        notice(
            f"Dropped {sum(head.dropped.values()):,} of {head.rows_read:,} rows of {head.name}: {spell(head.dropped)}."
        )
    return log


class Origin:
    """Where the batches of a log are read and kept: on this machine, unless a subclass has a cluster do it."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.name, files = describe(source)
        # iQIYI's launch table goes first, since it is what gives the tables beside it their meaning.
        self.files = tuple(sorted(files, key=lambda file: "app_launch_logs" not in file.name))

    def batches(self, export: "Export") -> tuple[Pieces[pl.DataFrame], list[Part | pl.DataFrame]]:
        """Keep all that `export.batches` gives."""
        return Local.store(export.batches(self.source, self.files))


class Export:
    """The tables of one log, which are all in one format."""

    def __init__(self, options: Mapping[str, Any], like: Mapping[str, Any]) -> None:
        self.options, self.like = options, like
        self.format = formats.by_name(options["format"]) if "format" in options else None
        self.reader = RowReader(options.get("date_format"), options["timezone"])

    def read(self, origin: Origin) -> SplitLog:
        batches, notes = origin.batches(self)
        if not (self.format and (parts := [note for note in notes if isinstance(note, Part)])):
            raise InputError(f"{origin.name} has no rows. Give a log with a header and at least one event.")
        profile = next((note for note in notes[::-1] if isinstance(note, pl.DataFrame)), None)
        source = Path(origin.source) if origin.files else None
        with explained(origin.name):
            tables = [Part.total(list(same)) for _, same in groupby(parts, lambda part: part.name)]
            plan = settle(tables, self.format, self.options, self.like, origin.name)
            batches_by_user = regroup(batches, [part.name for part in parts], plan)
            del batches  # That frees their memory or their temporary file.
            facts = {"rows_read": sum(part.read for part in parts), "profile": profile, "source": source}
            return combine(batches_by_user, plan, not self.like, files=origin.files, **facts)

    def batches(self, source: Source, files: Sequence[Path]) -> Generator[Batch]:
        """The normalised rows of a table in memory, or of some of the log's files."""
        named = [self.options[role] for role in USUAL if role in self.options]
        with closing(open_tables(source, files, [*named, *self.like.get("columns", {}).values()])) as tables:
            for table in tables:
                with explained(table.name):
                    yield from (batch for batch in self._table(table) if batch[0] is None or batch[1].read)

    def _table(self, table: Table) -> Iterator[Any]:
        if self.format and self.format.name == "iqiyi" and not formats.fits(formats.IQIYI, table):
            if formats.fits(formats.IQIYI_PLAYBACK, table):
                columns = pick_columns(table, formats.IQIYI_PLAYBACK, {}, {})
                yield from self.reader.read(table, formats.IQIYI_PLAYBACK, columns)
            elif formats.fits(formats.IQIYI_PROFILE, table):
                yield None, profile_of(table)
            return
        format = self.format if self.format and "format" in self.options else self._recognise(table)
        before = self.like.get("columns", {}) if self.like.get("format") == format.name else {}
        yield from self.reader.read(table, format, pick_columns(table, format, self.options, before))

    def _recognise(self, table: Table) -> formats.Format:
        format = formats.recognise(table, self.format.name if self.format else self.like.get("format"))
        if self.format and format.name != self.format.name:
            raise InputError(
                f"{table.name} is in the format {format.name!r}, and the files before it in {self.format.name!r}. "
                "Give a folder or a glob that holds one export and nothing else, or name its --format."
            )
        self.format = format
        return format
