"""The tables of one log, from where they lie to partitions of whole users."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from habitcast.core.errors import InputError
from habitcast.log.formats import catalogue
from habitcast.log.formats.layouts import PLAIN, Format
from habitcast.log.formats.roles import pick_columns
from habitcast.log.options import Source
from habitcast.log.partitions.storage import Local, Partitions
from habitcast.log.planning import spare
from habitcast.log.planning.rows import RowReader, Survey
from habitcast.log.side import profile_of
from habitcast.log.sources.opening import describe, open_tables
from habitcast.log.sources.table import Table, explained
from habitcast.log.values.columns import USUAL

#: Rows and their `Survey`; or no rows, and a profile that came with the log.
Batch = tuple[pl.DataFrame | None, Survey | pl.DataFrame]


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
        self.name, files = describe(source)
        self.files = tuple(sorted(files, key=lambda file: catalogue.turn(str(file))))

    def batches(self, loader: "Loader") -> tuple[Partitions[pl.DataFrame], list[Survey | pl.DataFrame]]:
        """Keep all that `loader.batches` gives."""
        return Local.store(loader.batches(self.source, self.files))


class Loader:
    """The tables of one log, which are all in one format."""

    def __init__(self, options: Mapping[str, Any], like: Mapping[str, Any], zone_given: bool = True) -> None:
        self.options, self.like = options, like
        self.format = catalogue.by_name(options["format"]) if "format" in options else None
        self.reader = RowReader(options.get("date_format"), options["timezone"])
        self._glimpse: pl.DataFrame | None = None
        #: Settled by the first table.
        self._traits: list[str] | None = None

    def read(self, origin: Origin) -> Loaded:
        batches, notes = origin.batches(self)
        if not (self.format and (surveys := [note for note in notes if isinstance(note, Survey)])):
            raise InputError(f"{origin.name} has no rows. Give a log with a header and at least one event.")
        profile = next((note for note in notes[::-1] if isinstance(note, pl.DataFrame)), None)
        source = Path(origin.source) if origin.files else None
        facts = {"rows_read": sum(survey.read for survey in surveys), "profile": profile, "source": source}
        return Loaded(batches, surveys, self.format, self.options, self._glimpse, facts | {"files": origin.files})

    def batches(self, source: Source, files: Sequence[Path]) -> Generator[Batch]:
        """The normalised rows of a table in memory, or of some of the log's files."""
        named = [self.options[role] for role in USUAL if role in self.options]
        with closing(open_tables(source, files, [*named, *self.like.get("columns", {}).values()])) as tables:
            for table in tables:
                with explained(table.name):
                    yield from (batch for batch in self._table(table) if batch[0] is None or batch[1].read)

    def _table(self, table: Table) -> Iterator[Any]:
        if self.format and self.format.companions and not catalogue.fits(self.format, table):
            if companion := next((each for each in self.format.companions if catalogue.fits(each, table)), None):
                yield from self.reader.read(table, companion, pick_columns(table, companion, {}, {}))
            elif self.format.profile and catalogue.has(self.format.profile, table):
                yield None, profile_of(table)
            return
        format = self.format if self.format and "format" in self.options else self._recognise(table)
        before = self.like.get("columns", {}) if self.like.get("format") == format.name else {}
        columns = pick_columns(table, format, self.options, before)
        if self._traits is None:
            self._traits = spare.find_traits(table, format, columns) if self.options.get("traits") else []
            self._glimpse = spare.glimpse(table, format, columns, self.reader) if format is PLAIN else None
        yield from self.reader.read(table, format, columns | spare.kept_columns(table, self.options, self._traits))

    def _recognise(self, table: Table) -> Format:
        format = catalogue.recognise(table, self.format.name if self.format else self.like.get("format"))
        if self.format and format.name != self.format.name:
            raise InputError(
                f"{table.name} is in the format {format.name!r}, and the files before it in {self.format.name!r}. "
                "Give a folder or a glob that holds one export and nothing else, or name its --format."
            )
        self.format = format
        return format
