"""The layout that device state and exported models share: named arrays between a header and a checksum.

docs/device-files.md describes it, and `FieldReader.java` reads it too.
"""

import struct
import zlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

#: No file is larger. The most apps, each with the longest name, take under half of this.
MAX_BYTES = 20_000_000
_MAX_FIELDS = 256
_TEXT = b"t"
_TYPES = {b"i": ">i4", b"l": ">i8", b"h": ">f2", b"f": ">f4", b"d": ">f8"}
_NUMBERS = {code: np.dtype(name) for code, name in _TYPES.items()}
_CODES = {dtype.name: code for code, dtype in _NUMBERS.items()}
_COUNT = struct.Struct(">I")

Field = NDArray[Any] | Sequence[str]


class Layout(NamedTuple):
    """The eight bytes that begin a kind of file, and its current version."""

    magic: bytes
    version: int


class TooNewError(ValueError):
    """The file is whole, but of a later version."""


def pack(layout: Layout, fields: Mapping[str, Field]) -> bytes:
    """A file with these fields. Arrays are laid out flat, row by row."""
    parts = [layout.magic, _COUNT.pack(layout.version), _COUNT.pack(len(fields))]
    for name, values in fields.items():
        if isinstance(values, np.ndarray):
            code, count = _CODES[values.dtype.name], values.size
            data = values.astype(_NUMBERS[code]).tobytes()
        else:
            code, count, data = _TEXT, len(values), b"".join(map(_text, values))
        parts += [_text(name), code, _COUNT.pack(count), data]
    content = b"".join(parts)
    return content + _COUNT.pack(zlib.crc32(content))


def _text(value: str) -> bytes:
    encoded = value.encode()
    return _COUNT.pack(len(encoded)) + encoded


class Container:
    """The fields of a file. Whatever is wrong with it raises `ValueError`, and no count in it is taken on trust.

    >>> layout = Layout(b"EXAMPLE.", 1)
    >>> fields = Container(layout, pack(layout, {"apps": ["mail"], "uses": np.array([3])}))
    >>> fields.texts("apps", most=9), fields.numbers("uses", np.int64).tolist()
    (['mail'], [3])
    """

    def __init__(self, layout: Layout, content: bytes) -> None:
        if not content.startswith(layout.magic) or len(content) > MAX_BYTES:
            raise ValueError("it is another kind of file")
        self._content, self._at = memoryview(content)[:-4], len(layout.magic)
        if content[-4:] != _COUNT.pack(zlib.crc32(self._content)):
            raise ValueError("it has been cut short or altered")
        if (version := self._count()) != layout.version:
            raise (TooNewError if version > layout.version else ValueError)(f"it has version {version}")
        if (count := self._count()) > _MAX_FIELDS:
            raise ValueError("it has too many fields")
        self._places: dict[str, tuple[bytes, int, int]] = {}
        for _ in range(count):
            name, code, size = self._text(), bytes(self._take(1)), self._count()
            self._places[name] = code, size, self._at
            if code in _NUMBERS:
                self._take(size * _NUMBERS[code].itemsize)
            else:
                for _ in range(size):
                    self._take(self._count())

    def numbers(self, name: str, dtype: type[np.generic], *shape: int) -> NDArray[Any]:
        """A field of finite numbers, in `shape` if one is given."""
        code = _CODES[np.dtype(dtype).name]
        values = np.frombuffer(self._take(self._seek(name, code) * _NUMBERS[code].itemsize), _NUMBERS[code])
        if not np.isfinite(values).all():
            raise ValueError(f"its field {name} is not finite")
        return values.astype(dtype).reshape(shape or -1)

    def texts(self, name: str, most: int) -> list[str]:
        """A field of at most `most` texts."""
        if (count := self._seek(name, _TEXT)) > most:
            raise ValueError(f"its field {name} is too long")
        return [self._text() for _ in range(count)]

    def _seek(self, name: str, code: bytes) -> int:
        if name not in self._places or self._places[name][0] != code:
            raise ValueError(f"it lacks the field {name}")
        _, count, self._at = self._places[name]
        return count

    def _take(self, size: int) -> memoryview:
        if size > len(self._content) - self._at:
            raise ValueError("a field runs past its end")
        self._at += size
        return self._content[self._at - size : self._at]

    def _count(self) -> int:
        return int.from_bytes(self._take(4))

    def _text(self) -> str:
        return str(self._take(self._count()), "utf-8")
