"""Work on data that need not fit in memory, a partition at a time. `habitcast.spark` does the same on a cluster."""

import builtins
import io
import math
import tempfile
import threading
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import IO, Any, Protocol, TypeVar

import polars as pl

from habitcast.core.display.progress import track
from habitcast.core.errors import InputError
from habitcast.core.threads import side_by_side

T = TypeVar("T")
U = TypeVar("U")
Note = TypeVar("Note")

#: Up to this many rows stay in memory. More go to a temporary file.
MEMORY_ROWS = 16_000_000
#: A wider row than this counts as more than one.
_ROW_BYTES = 36
_PARTITION_ROWS = 2_000_000


def partition_rows() -> int:
    """The size of a partition. Working on one takes several times the memory of its rows."""
    return min(_PARTITION_ROWS, MEMORY_ROWS // 4)


class Partitions(Protocol[T]):
    """Values in a fixed order, each a table or a dataclass of tables. Any `work` may run again, and elsewhere."""

    def map(self, work: Callable[[T], U]) -> "Partitions[U]":
        """Apply `work` to each partition, whenever that partition is next needed."""

    def stream(self, label: str) -> Iterator[T]:
        """Each partition in turn, on this machine. Progress shows as `label`."""

    def collect(self, label: str) -> list[T]:
        """All the partitions, in memory."""
        return list(self.stream(label))

    def spent(self) -> "Partitions[T]":
        """The partitions for one last use, in which each may be freed as soon as it has been worked on."""
        return self

    def parked(self) -> "Partitions[T]":
        """The partitions, out of memory until they are needed. This is their last use in their present form."""
        return self

    def threaded(self) -> "Partitions[T]":
        """The partitions, of which the next `keep` or `regroup` may work on two at once."""
        return self

    def keep(self, work: Callable[[T], tuple[U | None, Note]], label: str) -> "tuple[Partitions[U], list[Note]]":
        """Apply `work` now. It gives a new partition, which is stored, or None; and a small note, which is returned."""

    def regroup(
        self, split: Callable[[int, T], Mapping[int, pl.DataFrame]], groups: int
    ) -> "Partitions[list[pl.DataFrame]]":
        """For each group number that gets any, the tables that `split(place, partition)` gives it, in order."""


@dataclass(frozen=True)
class Local(Partitions[T]):
    """`Partitions` on this machine, of which one at a time is worked on, unless they are `threaded`."""

    loaders: list[Callable[[], T]]
    each: Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]] = builtins.map

    @staticmethod
    def store(results: Iterable[tuple[U | None, Note]]) -> "tuple[Partitions[U], list[Note]]":
        """`keep`, for results that come from anywhere."""
        shelf, loaders, notes = _Shelf(), [], []
        for partition, note in results:
            notes.append(note)
            if partition is not None:
                loaders.append(shelf.put(partition))
        return Local(loaders), notes

    def map(self, work: Callable[[T], U]) -> Partitions[U]:
        return Local([partial(lambda load: work(load()), load) for load in self.loaders])

    def spent(self) -> Partitions[T]:
        boxes = [[load] for load in self.loaders]
        self.loaders.clear()
        return Local([partial(lambda box: box.pop()(), box) for box in boxes])

    def stream(self, label: str) -> Iterator[T]:
        return (load() for load in track(self.loaders, label))

    def parked(self) -> Partitions[T]:
        if len(self.loaders) == 1:
            return self
        shelf = _Shelf(rows=math.inf)
        return Local([shelf.put(partition) for partition in self.spent().stream("Setting the log aside")])

    def threaded(self) -> Partitions[T]:
        return Local(self.loaders, side_by_side)

    def keep(self, work: Callable[[T], tuple[U | None, Note]], label: str) -> "tuple[Partitions[U], list[Note]]":
        return Local.store(self.each(lambda load: work(load()), track(self.loaders, label)))

    def regroup(
        self, split: Callable[[int, T], Mapping[int, pl.DataFrame]], groups: int
    ) -> Partitions[list[pl.DataFrame]]:
        shelf, members = _Shelf(), defaultdict(list)
        places = track(range(len(self.loaders)), "Splitting by user")
        for tables in self.each(lambda place: split(place, self.loaders[place]()), places):
            for group, table in tables.items():
                members[group].append(shelf.put(table))
        return Local([partial(lambda loaders: [load() for load in loaders], members[key]) for key in sorted(members)])


@dataclass(eq=False)
class _Slot:
    """A table, or its offset and size in a shelf's file."""

    content: pl.DataFrame | tuple[int, int]


class _Shelf:
    """Holds tables in memory until there are too many rows, and from then on all of them in one temporary file."""

    def __init__(self, rows: float = 0) -> None:
        # Held weakly, so that a table goes when the last way to load it does.
        self._in_memory = weakref.WeakSet[_Slot]()
        self._rows = rows
        self._reading = threading.Lock()

    def put(self, partition: Any) -> Callable[[], Any]:
        """Store a table, or the tables of a dataclass. Returns the way to get it back."""
        if not isinstance(partition, pl.DataFrame):
            tables = {
                name: self.put(value) for name, value in vars(partition).items() if isinstance(value, pl.DataFrame)
            }
            rest = replace(partition, **dict.fromkeys(tables))
            return lambda: replace(rest, **{name: load() for name, load in tables.items()})
        self._in_memory.add(slot := _Slot(partition))
        # Polars' estimate leaves out the 16 bytes that point to each text, or hold it if it is short.
        size = partition.estimated_size() + 8 * partition.height * partition.dtypes.count(pl.String())
        self._rows += max(partition.height, size / _ROW_BYTES)
        while self._rows > MEMORY_ROWS and self._in_memory:
            waiting = self._in_memory.pop()
            waiting.content = self._write(waiting.content)
        return partial(self._get, slot)

    def _write(self, table: Any) -> tuple[int, int]:
        try:
            offset = self._file.seek(0, io.SEEK_END)
            table.write_ipc(self._file)
            return offset, self._file.seek(0, io.SEEK_END) - offset
        except (OSError, pl.exceptions.ComputeError) as error:
            raise InputError(
                f"A log of this size needs temporary files, and {tempfile.gettempdir()} takes no more: {error}. "
                "Make room there, or set TMPDIR to a folder on a larger disk."
            ) from None

    def _get(self, slot: _Slot) -> pl.DataFrame:
        if isinstance(table := slot.content, pl.DataFrame):
            return table
        with self._reading:
            self._file.seek(table[0])
            stored = self._file.read(table[1])
        return pl.read_ipc(stored)

    @cached_property
    def _file(self) -> IO[bytes]:
        # The file has no name, so it is gone however the process ends.
        file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file
