"""Which files a file name, a folder or a glob stands for."""

import glob
import os
import re
from fnmatch import fnmatch
from pathlib import Path

from habitcast.atomic import PathLike
from habitcast.errors import InputError

_DATA = re.compile(r".*\.(csv|tsv|txt|jsonl?|ndjson|parquet|pq|xlsx|zip|gz|bz2|xz|zst)", re.IGNORECASE)


def is_data(inner: Path) -> bool:
    """Whether a path inside a folder or an archive is part of the log, rather than a note or a hidden file."""
    hidden = any(part.startswith((".", "_", "~$")) for part in inner.parts)
    name = inner.name.lower()
    return bool(_DATA.fullmatch(name)) and not hidden and not name.startswith(("readme", "manifest.", "license"))


def find(source: PathLike) -> list[Path]:
    """The files of a log, in the order of their names with numbers counted as numbers."""
    path = Path(source).expanduser()
    if os.path.isdir(path):  # noqa: PTH112 - unlike Path.is_dir, it does not raise on an overlong name
        files = [file for file in path.rglob("*") if file.is_file() and is_data(file.relative_to(path))]
    elif os.path.exists(path):  # noqa: PTH110
        files = [path]
    else:
        files = [
            file
            for match in _matches(path)
            for file in (find(match) if match.is_dir() else [match])
            if is_data(Path(file.name)) or not _DATA.fullmatch(file.name)
        ]
    if not files:
        raise InputError(f"Found no data file at {source}. Give a file, a folder of exports or a quoted glob.")
    return sorted(set(files), key=natural)


def natural(path: Path) -> list[str]:
    """A sort key under which part-2 comes before part-10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", str(path))]


def would_include(source: PathLike, target: Path) -> bool:
    """Whether `find(source)` would take `target`, a resolved path that need not exist yet."""
    path = Path(source).expanduser()
    if os.path.exists(path):  # noqa: PTH110
        if target.exists() and target.samefile(path):
            return True
        root = path.resolve()
        # A name with no ending is a folder, whose files would be picked up.
        return target.is_relative_to(root) and is_data(target.relative_to(root) / ("" if target.suffix else "a.csv"))
    pattern = path.resolve()
    patterns = {str(pattern), str(pattern).replace("/**/", "/")}
    deep = "**" in pattern.parts
    return any(
        fnmatch(str(place), option) and (deep or len(place.parts) == len(pattern.parts))
        for place in (target, *target.parents)
        for option in patterns
    )


def _matches(pattern: Path) -> list[Path]:
    return [Path(match) for match in glob.glob(str(pattern), recursive=True)]  # noqa: PTH207
