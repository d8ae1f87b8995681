"""From a file, however it is packed, to the plain files inside it."""

import bz2
import gzip
import io
import lzma
import mmap
import sys
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any

from habitcast.core.errors import InputError
from habitcast.log.sources.paths import is_data, natural, set_aside
from habitcast.log.sources.table import Request

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MIB = 2**20
#: A file may unpack to this many times its size, or to `_ALWAYS_ALLOWED` if that is more. Real exports stay under 100.
MAX_EXPANSION = 300
_ALWAYS_ALLOWED = 64 * MIB
_MAX_LAYERS = 4
MAX_LINE = 4 * MIB
_STREAMS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": zstd.open,
}
#: What the archive libraries raise for a damaged, encrypted or unsupported file.
DAMAGE = (
    OSError,
    EOFError,
    RuntimeError,
    zlib.error,
    lzma.LZMAError,
    zstd.ZstdError,
    zipfile.BadZipFile,
    tarfile.TarError,
)


@dataclass(frozen=True)
class File:
    """An open file, with its name for messages. A temporary one has no `path`."""

    name: str
    stream: IO[bytes]
    path: Path | None = None

    def rewound(self) -> IO[bytes]:
        """The stream, at its start."""
        self.stream.flush()
        self.stream.seek(0)
        return self.stream

    def head(self, size: int) -> bytes:
        """The first `size` bytes."""
        return self.rewound().read(size)

    @contextmanager
    def text(self, encoding: str, newline: str | None = None, errors: str = "strict") -> Iterator[IO[str]]:
        """The stream as text, which leaves it open."""
        text = io.TextIOWrapper(self.rewound(), encoding, errors, newline)
        try:
            yield text
        finally:
            text.detach()

    def mapped(self) -> mmap.mmap:
        """All the bytes, which take memory only as the system sees fit."""
        return mmap.mmap(self.rewound().fileno(), 0, access=mmap.ACCESS_READ)

    def for_polars(self) -> Path | IO[bytes]:
        """What Polars is to scan."""
        return self.path or self.rewound()

    def check_lines(self) -> None:
        """Refuse text with an overlong line, looking at one line end in each stretch of that length."""
        with self.mapped() as text:
            start = 0
            while len(text) - start > MAX_LINE:
                start = text.rfind(b"\n", start, start + MAX_LINE + 1) + 1
                if not start:
                    raise InputError(
                        f"{self.name} has a line of over {MAX_LINE // MIB} MiB. Export one event on each line."
                    )


@contextmanager
def scratch(name: str) -> Iterator[File]:
    """A temporary file. No folder lists it, so it is gone however the process ends."""
    with tempfile.TemporaryFile() as stream:
        yield File(name, stream)


def order(name: str, request: Request) -> tuple[bool, int]:
    """A sort key that leaves until last the files that can only be judged by those before them."""
    return not is_data(name), request.turn(name)


class Unpacker:
    """Yields each plain file in a path or a stream. A file lasts until the next is asked for."""

    def __init__(self, name: str, request: Request) -> None:
        self._name, self._request = name, request
        self._room = sys.maxsize

    def path(self, path: Path) -> Iterator[File]:
        """The files in a file, or in a named pipe."""
        with path.open("rb") as stream:
            if path.is_file():
                yield from self._begin(File(self._name, stream, path), path.stat().st_size)
            else:
                yield from self.pipe(stream)

    def pipe(self, stream: IO[bytes]) -> Iterator[File]:
        """A pipe can be read only once, and the readers look at a file's start before they read it."""
        with scratch(self._name) as file:
            self._copy(stream, file)
            yield from self._begin(file, file.stream.tell())

    def _begin(self, file: File, size: int) -> Iterator[File]:
        self._room = max(_ALWAYS_ALLOWED, MAX_EXPANSION * size)
        return self._open(file, 0)

    def _open(self, file: File, layer: int) -> Iterator[File]:
        if layer > _MAX_LAYERS:
            raise InputError(f"{file.name} is packed more than {_MAX_LAYERS} layers deep. Unpack it first.")
        start = file.head(262)
        if unpack := next((opener for magic, opener in _STREAMS.items() if start.startswith(magic)), None):
            yield from self._spool(file.name, unpack(file.rewound()), layer)
        elif start.startswith(b"PK\x03\x04"):
            with zipfile.ZipFile(file.rewound()) as archive:
                if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
                    self._spend(sum(member.file_size for member in archive.infolist()))
                    yield file
                else:
                    members = {member.filename: member for member in archive.infolist() if not member.is_dir()}
                    yield from self._members(file, members, archive.open, layer)
        elif start[257:] == b"ustar":
            with tarfile.open(fileobj=file.rewound()) as tar:
                entries = {entry.name: entry for entry in tar.getmembers() if entry.isfile()}
                yield from self._members(file, entries, tar.extractfile, layer)
        else:
            yield file

    def _members(
        self, file: File, members: Mapping[str, Any], open: Callable[[Any], Any], layer: int
    ) -> Iterator[File]:
        for inner in sorted(members, key=lambda inner: (order(inner, self._request), natural(inner))):
            if aside := set_aside(PurePosixPath(inner)):
                self._request.skipped[f"{file.name}/{aside[0].as_posix()}"] = aside[1]
            else:
                yield from self._spool(f"{file.name}/{inner}", open(members[inner]), layer)

    def _spool(self, name: str, packed: IO[bytes], layer: int) -> Iterator[File]:
        with scratch(name) as file:
            with packed:
                self._copy(packed, file)
            yield from self._open(file, layer + 1)

    def _copy(self, source: IO[bytes], file: File) -> None:
        while block := source.read(MIB):
            self._spend(file.stream.write(block))

    def _spend(self, size: int) -> None:
        self._room -= size
        if self._room < 0:
            raise InputError(
                f"{self._name} unpacks to over {MAX_EXPANSION} times its size, which no real export does. "
                "If it is sound, unpack it and give the result."
            )
