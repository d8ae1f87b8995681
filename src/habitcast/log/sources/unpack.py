"""From a file, however it is packed, to the plain files inside it."""

import bz2
import gzip
import lzma
import mmap
import sys
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any

from habitcast.core.errors import InputError
from habitcast.log.sources.paths import is_data, natural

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
_STREAMS: dict[bytes, Callable[[Path], Any]] = {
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


@contextmanager
def scratch() -> Iterator[Path]:
    """A private path that is gone when the block ends."""
    with tempfile.TemporaryDirectory(prefix="habitcast-") as folder:
        yield Path(folder, "part")


def head(file: Path, size: int) -> bytes:
    """The first `size` bytes."""
    with file.open("rb") as stream:
        return stream.read(size)


def check_lines(name: str, file: Path) -> None:
    """Refuse a text file with an overlong line, looking at one line end in each stretch of that length."""
    with file.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as text:
        start = 0
        while len(text) - start > MAX_LINE:
            start = text.rfind(b"\n", start, start + MAX_LINE + 1) + 1
            if not start:
                raise InputError(f"{name} has a line of over {MAX_LINE // MIB} MiB. Export one event on each line.")


class Unpacker:
    """Yields each plain file in `file`, with its name for messages. A file lasts until the next is asked for."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._room = max(_ALWAYS_ALLOWED, MAX_EXPANSION * file.stat().st_size) if file.is_file() else sys.maxsize

    def __iter__(self) -> Iterator[tuple[str, Path]]:
        if self._file.is_file():
            return self._open(str(self._file), self._file, 0)
        # A pipe can be read only once, and the readers look at a file's start before they read it.
        return self._spool(str(self._file), self._file.open("rb"), 0)

    def _open(self, name: str, file: Path, layer: int) -> Iterator[tuple[str, Path]]:
        if layer > _MAX_LAYERS:
            raise InputError(f"{name} is packed more than {_MAX_LAYERS} layers deep. Unpack it first.")
        start = head(file, 262)
        if unpack := next((opener for magic, opener in _STREAMS.items() if start.startswith(magic)), None):
            yield from self._spool(name, unpack(file), layer)
        elif start.startswith(b"PK\x03\x04"):
            yield from self._zip(name, file, layer)
        elif start[257:] == b"ustar":
            with tarfile.open(file) as archive:
                for member in sorted(archive.getmembers(), key=lambda member: natural(member.name)):
                    if (
                        member.isfile()
                        and is_data(PurePosixPath(member.name))
                        and (body := archive.extractfile(member))
                    ):
                        yield from self._spool(f"{name}/{member.name}", body, layer)
        else:
            yield name, file

    def _zip(self, name: str, file: Path, layer: int) -> Iterator[tuple[str, Path]]:
        with zipfile.ZipFile(file) as archive:
            if "[Content_Types].xml" in archive.namelist():
                self._spend(sum(member.file_size for member in archive.infolist()))
                yield name, file
                return
            for member in sorted(archive.infolist(), key=lambda member: natural(member.filename)):
                if not member.is_dir() and is_data(PurePosixPath(member.filename)):
                    yield from self._spool(f"{name}/{member.filename}", archive.open(member), layer)

    def _spool(self, name: str, packed: IO[bytes], layer: int) -> Iterator[tuple[str, Path]]:
        with scratch() as file:
            with packed, file.open("wb") as plain:
                while block := packed.read(MIB):
                    self._spend(plain.write(block))
            yield from self._open(name, file, layer + 1)

    def _spend(self, size: int) -> None:
        self._room -= size
        if self._room < 0:
            raise InputError(
                f"{self._file} unpacks to over {MAX_EXPANSION} times its size, which no real export does. "
                "If it is sound, unpack it and give the result."
            )
