"""Which files a file name, a folder or a glob stands for, and what can be told of each from its name."""

import datetime as dt
import glob
import numbers
import os
import re
from fnmatch import fnmatch
from pathlib import Path, PurePath

from habitcast.core.errors import InputError
from habitcast.core.storage.atomic import PathLike

_ENDINGS = r"csv|tsv|txt|jsonl?|ndjson|parquet|pq|arrow|feather|xlsx?|db|sqlite3?|zip|tar|t?gz|bz2|xz|zst"
DATA_ENDING = re.compile(rf"\.({_ENDINGS})$", re.IGNORECASE)
#: Names that are surely part of the log: rotated files too, and data that is refused rather than passed over.
_DATA = re.compile(
    rf"[^.]*|.*\.({_ENDINGS}|avro|orc|br|lz4|sz|snappy|7z|rar|ods|xls[bm])([._-][\d._T-]+)?", re.IGNORECASE
)
_ASIDE = re.compile(r"[._].*|~\$.*|readme.*|licen[cs]e.*|.*manifest\.json", re.IGNORECASE)
#: The one reason for passing over a file that is worth no notice.
ROUTINE = "hidden, empty or a note"
SIDE_TABLE = "a side table"
_NO_DATA = {
    r".*(\.(bak|orig|tmp|part|partial|crdownload)|~)": "a backup or an unfinished file",
    r".*-(wal|shm|journal)": "SQLite's journal, which is read along with an unpacked database",
    r".*\.(md|rst|html?|pdf|docx?|pptx?|png|jpe?g|gif|svg|py|ipynb|r|sh|sql|ya?ml|toml|ini|crc|md5)": "not a table",
}
_URL = re.compile(r"[A-Za-z][\w+.:-]+://")


def find(source: PathLike) -> tuple[list[Path], dict[str, str]]:
    """The files of a log, in the order of their names; and those that are passed over, each with the reason."""
    if not os.fspath(source):
        raise InputError("A path is empty. Give a file, a folder of exports or a quoted glob.")
    path = Path(source).expanduser()
    if exists(path) and not path.is_dir():
        return [path], {}
    matches = [path] if exists(path) else map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
    files, skipped = set(), {}
    for match in matches:
        root, found = (match, filter(Path.is_file, match.rglob("*"))) if match.is_dir() else (match.parent, [match])
        for file in found:
            if aside := set_aside(file.relative_to(root)):
                skipped[str(root / aside[0])] = aside[1]
            else:
                files.add(file)
    if not files:
        raise InputError(
            f"Found no data file at {redact(str(source))}. Give a file, a folder of exports or a quoted glob."
        )
    return sorted(files, key=natural), dict(sorted(skipped.items()))


def set_aside(inner: PurePath) -> tuple[PurePath, str] | None:
    """If a path inside a folder or an archive is no part of the log: the file or folder to blame, and why."""
    for depth, part in enumerate(inner.parts, 1):
        if _ASIDE.fullmatch(part):
            might_be_data = part.startswith("_") and DATA_ENDING.search(part)
            return PurePath(*inner.parts[:depth]), "its name begins with _" if might_be_data else ROUTINE
    reasons = (reason for pattern, reason in _NO_DATA.items() if re.fullmatch(pattern, inner.name, re.IGNORECASE))
    return next(((inner, reason) for reason in reasons), None)


def is_data(name: str) -> bool:
    """Whether a file's ending shows that it is data. BigQuery's shards have no ending."""
    return bool(_DATA.fullmatch(PurePath(name).name))


def is_remote(source: object) -> bool:
    """Whether a source is a URL or standard input, and so names no file."""
    return isinstance(source, str) and bool(source == "-" or _URL.match(source))


def redact(text: str) -> str:
    """Text without the passwords and query strings of the URLs in it.

    >>> redact("postgresql://ann:p@ss@db:5432/shop?sslkey=k")
    'postgresql://ann@db:5432/shop'
    """
    text = re.sub(r"(?is)([?& ;]|^)\w*(password|pwd) *=.*", "", text)
    text = re.sub(r"(?s)(:/+[^:/@?]*):.*@", r"\1@", text)
    return re.sub(r"(?s)(:/.*?)\?\w[\w-]*=.*", r"\1", text)


def exists(path: PathLike) -> bool:
    """`Path.exists`, but false rather than an error for a name that is too long or out of reach."""
    return os.path.exists(Path(path).expanduser())  # noqa: PTH110


def natural(path: PathLike) -> list[str]:
    """A sort key under which part-2 comes before part-10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", str(path))]


def would_include(source: PathLike, target: Path) -> bool:
    """Whether `find(source)` would take `target`: a resolved path, perhaps of a folder, that need not exist yet."""
    given = Path(source).expanduser().resolve()
    if not exists(given):
        return any(_matches(place.parts, given.parts) for place in (target, *target.parents))
    if not given.is_dir():
        return exists(target) and target.samefile(given)
    if not target.is_relative_to(given):
        return False
    return target.suffix != ".html" and not any(map(_ASIDE.fullmatch, target.relative_to(given).parts))


def _matches(parts: tuple[str, ...], pattern: tuple[str, ...]) -> bool:
    if pattern[:1] == ("**",):
        return any(_matches(parts[skip:], pattern[1:]) for skip in range(len(parts) + 1))
    if not (parts and pattern):
        return parts == pattern
    return fnmatch(parts[0], pattern[0]) and _matches(parts[1:], pattern[1:])


def is_moment(at: object) -> bool:
    """Whether `at` is one time or day, and not a table of them."""
    return isinstance(at, dt.date | numbers.Real) or (
        isinstance(at, str) and not (exists(at) or is_remote(at) or DATA_ENDING.search(at))
    )
