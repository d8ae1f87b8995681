"""The tables of one log, from where they lie to partitions of whole users."""

from collections import defaultdict
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from habitcast.core.display.progress import notice
from habitcast.core.errors import InputError
from habitcast.log.formats import catalogue
from habitcast.log.formats.layouts import PLAIN, Format
from habitcast.log.formats.roles import pick_columns
from habitcast.log.options import Source
from habitcast.log.partitions.storage import Local, Partitions
from habitcast.log.planning import spare, zone
from habitcast.log.planning.rows import RowReader, Survey
from habitcast.log.side import profile_of
from habitcast.log.sources.opening import describe, open_tables
from habitcast.log.sources.paths import ROUTINE, SIDE_TABLE, is_remote
from habitcast.log.sources.readers import choosing, wide
from habitcast.log.sources.table import Request, Table, explained
from habitcast.log.sources.unpack import order
from habitcast.log.values.columns import USUAL, key, listing

#: The `Survey` of some rows, a profile that came with the log, or what was passed over and why.
Note = Survey | pl.DataFrame | dict[str, str]
#: Only a `Survey` comes with rows.
Batch = tuple[pl.DataFrame | None, Note]


@dataclass
class Loaded:
    """A log after the first pass."""

    batches: Partitions[pl.DataFrame]
    #: One for each batch.
    surveys: list[Survey]
    format: Format
    #: The reading options, with the zone settled.
    options: Mapping[str, Any]
    #: From `spare.glimpse`, for a table in the plain layout.
    glimpse: pl.DataFrame | None
    #: Fields of `EventLog`.
    facts: dict[str, Any]


class Origin:
    """Where the batches of a log are read and kept: on this machine, unless a subclass has a cluster do it."""

    #: How many partitions can be worked on at once.
    workers = 1

    def __init__(self, source: Any) -> None:
        self.source = source
        request = Request(turn=catalogue.turn)
        self.name, files = describe(source, request)
        self.files = tuple(sorted(files, key=lambda file: order(str(file), request)))
        self.skipped = request.skipped

    def batches(self, loader: "Loader") -> tuple[Partitions[pl.DataFrame], list[Note]]:
        """Keep all that `loader.batches` gives."""
        return Local.store(loader.batches(self.source, self.files))


class Loader:
    """The tables of one log, which are all in one format."""

    def __init__(self, options: Mapping[str, Any], like: Mapping[str, Any], zone_given: bool = True) -> None:
        self.options, self.like, self._zone_given = options, like, zone_given
        self.format = catalogue.by_name(options["format"]) if "format" in options else None
        self.reader = RowReader(options.get("date_format"), options["timezone"] if zone_given else None)
        named = [name for role in USUAL for name in options.get(role, "").split(",") if name]
        self._request = Request(
            [*named, *filter(None, like.get("columns", {}).values())],
            encoding=options.get("encoding"),
            table=options.get("table"),
            query=options.get("query"),
            queries=catalogue.QUERIES,
            turn=catalogue.turn,
            is_side_table=self._is_side_table,
        )
        self._glimpse: pl.DataFrame | None = None
        #: Settled by the first table.
        self._traits: list[str] | None = None
        self._first = ""
        self._columns: set[str] = set()

    def read(self, origin: Origin) -> Loaded:
        batches, notes = origin.batches(self)
        skipped = origin.skipped | {name: why for note in notes if isinstance(note, dict) for name, why in note.items()}
        _tell_skipped(skipped)
        if not (self.format and (surveys := [note for note in notes if isinstance(note, Survey)])):
            raise InputError(f"{origin.name} has no rows. Give a log with a header and at least one event.")
        options = dict(self.options)
        if not self._zone_given:
            options["timezone"] = zone.settle([survey.zone_clues for survey in surveys], origin.name)
        facts = {
            "rows_read": sum(survey.read for survey in surveys),
            "profile": next((note for note in notes[::-1] if isinstance(note, pl.DataFrame)), None),
            "source": (origin.files[0] if is_remote(origin.source) else Path(origin.source)) if origin.files else None,
            "files": origin.files,
            "skipped": skipped,
        }
        return Loaded(batches, surveys, self.format, options, self._glimpse, facts)

    def batches(self, source: Source, files: Sequence[Path]) -> Generator[Batch]:
        """The normalised rows of a source that is no file, or of some of the log's files."""
        self._request.skipped = skipped = dict[str, str]()
        with closing(open_tables(source, files, request=self._request)) as tables:
            for table in tables:
                with explained(table.name):
                    yield from (batch for batch in self._table(table) if batch[0] is None or batch[1].read)
        if skipped:
            yield None, skipped

    def _table(self, table: Table) -> Iterator[Any]:
        if self.format and self.format.companions and not catalogue.fits(self.format, table):
            if companion := next((each for each in self.format.companions if catalogue.fits(each, table)), None):
                yield from self.reader.read(table, companion, pick_columns(table, companion, {}, {}))
            elif self.format.profile and catalogue.has(self.format.profile, table):
                yield None, profile_of(table)
            else:
                self._request.skipped[table.name] = SIDE_TABLE
            return
        own = set(map(key, table.columns))
        self._columns = self._columns or own
        # The sign-up dates in a list of users would pass for events.
        first, this = (choosing.is_beside(Path(name).name) for name in (self._first, table.name))
        if self.format is PLAIN and this and not first and own != self._columns:
            self._request.skipped[table.name] = SIDE_TABLE
            return
        if "time" not in self.options:
            table = wide.with_date(wide.by_day(table))
        format = self.format if self.format and "format" in self.options else self._recognise(table)
        if table.headerless and format.positions:
            table = table.headed(format.positions)
        before = self.like.get("columns", {}) if self.like.get("format") == format.name else {}
        columns = pick_columns(table, format, self.options, before)
        if self._traits is None:
            self._first = table.name
            self._traits = spare.find_traits(table, format, columns) if self.options.get("traits") else []
            self._glimpse = spare.glimpse(table, format, columns, self.reader) if format is PLAIN else None
        yield from self.reader.read(table, format, columns | spare.kept_columns(table, self.options, self._traits))

    def _recognise(self, table: Table) -> Format:
        format = catalogue.recognise(table, self.format.name if self.format else self.like.get("format"))
        if self.format and format is PLAIN and catalogue.is_thin_shard(self.format, table):
            return self.format
        if self.format and format.name != self.format.name:
            raise InputError(
                f"{table.name} is in the format {format.name!r}, and the files before it in {self.format.name!r}. "
                "Give a folder or a glob that holds one export and nothing else, or name its --format."
            )
        self.format = format
        return format

    def _is_side_table(self, name: str) -> bool:
        return bool(self.format and self._first and catalogue.is_side_table(self.format, name, self._first))


def _tell_skipped(skipped: Mapping[str, str]) -> None:
    names = defaultdict(list)
    for name, reason in skipped.items():
        if reason != ROUTINE:
            names[reason].append(Path(name).name)
    if names:
        notice(f"Passed over {'; '.join(f'{listing(each, 3)} ({reason})' for reason, each in names.items())}.")
