"""Which files a file name, a folder or a glob stands for."""

import datetime as dt
import glob
import numbers
import os
import re
from fnmatch import fnmatch
from pathlib import Path, PurePath

from habitcast.core.errors import InputError
from habitcast.core.storage.atomic import PathLike

DATA_ENDING = re.compile(r"\.(csv|tsv|txt|jsonl?|ndjson|parquet|pq|xlsx|zip|tar|t?gz|bz2|xz|zst)$", re.IGNORECASE)
_URL = re.compile(r"[A-Za-z][\w+.:-]+://")
_ASIDE = re.compile(r"[._].*|~\$.*|readme.*|licen[cs]e.*|.*manifest\.json", re.IGNORECASE)


def find(source: PathLike) -> list[Path]:
    """The files of a log, in the order of their names."""
    if not os.fspath(source):
        raise InputError("A path is empty. Give a file, a folder of exports or a quoted glob.")
    path = Path(source).expanduser()
    if exists(path) and not path.is_dir():
        return [path]
    matches = [path] if exists(path) else map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
    files: set[Path] = set()
    for match in matches:
        if match.is_dir():
            files.update(file for file in match.rglob("*") if file.is_file() and is_data(file.relative_to(match)))
        elif not _ASIDE.fullmatch(match.name):
            files.add(match)
    if not files:
        raise InputError(f"Found no data file at {source}. Give a file, a folder of exports or a quoted glob.")
    return sorted(files, key=natural)


def is_remote(source: object) -> bool:
    """Whether a source is a URL or standard input, and so names no file."""
    return isinstance(source, str) and bool(source == "-" or _URL.match(source))


def exists(path: PathLike) -> bool:
    """`Path.exists`, but false rather than an error for a name that is too long or out of reach."""
    return os.path.exists(Path(path).expanduser())  # noqa: PTH110


def is_data(inner: PurePath) -> bool:
    """Whether a path inside a folder or an archive is part of the log. BigQuery's shards have no ending."""
    wanted = bool(DATA_ENDING.search(inner.name)) or not inner.suffix
    return wanted and not any(map(_ASIDE.fullmatch, inner.parts))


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
        isinstance(at, str) and not exists(at) and not DATA_ENDING.search(at)
    )
