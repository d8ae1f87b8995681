"""Files that appear whole or not at all, and keep the permissions of the file that they replace."""

import os
import shutil
import stat
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from habitcast.core.errors import InputError

PathLike = str | os.PathLike[str]

#: The ending of a hidden file that is about to get its real name.
PENDING = ".part"
_OPEN_FILES = Path("/proc/self/fd")


def located(path: PathLike) -> Path:
    """Where a path that the user gave leads, through `~` and links."""
    return Path(os.path.expanduser(path)).resolve()  # noqa: PTH111 (pathlib's raises for a name such as ~draft.csv)


@contextmanager
def writing(target: PathLike, private: bool = False, like: Path | None = None) -> Iterator[IO[bytes]]:
    """Yield a stream, whose content takes the place of `target` if the block succeeds.

    The draft has no name until it is complete, so a killed process leaves nothing behind. It gets the permissions of
    `like`, by default the file that it replaces. A `private` file that is new can be read only by its owner.
    """
    final = located(target)
    with write_errors(target):
        final.parent.mkdir(parents=True, exist_ok=True)
        earlier = (like or final).stat() if (like or final).exists() else None
        mode = 0o600 if private or earlier else 0o666
        nameless = _linkable(final.parent, mode)
        with nameless or tempfile.TemporaryFile(dir=final.parent) as draft:
            yield draft
            draft.flush()
            pending = final.with_name(f".{uuid.uuid4().hex}{PENDING}")
            try:
                (_link if nameless else _copy)(draft, pending, mode)
                if earlier:
                    _give_permissions(pending, earlier)
                pending.replace(final)
            finally:
                pending.unlink(missing_ok=True)


@contextmanager
def write_errors(target: PathLike) -> Iterator[None]:
    """Turn the system's refusal to write `target` into a message for the user."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write {target}: {error.strerror or error}. Free some space or choose another path."
        ) from error


def _linkable(folder: Path, mode: int) -> IO[bytes] | None:
    """A nameless file that can be given a name later, which only Linux offers, and not on every file system."""
    if hasattr(os, "O_TMPFILE") and _OPEN_FILES.is_dir():
        with suppress(OSError):
            return os.fdopen(os.open(folder, os.O_TMPFILE | os.O_RDWR, mode), "w+b")
    return None


def _link(draft: IO[bytes], name: Path, _mode: int) -> None:
    os.fsync(draft.fileno())
    # Naming a folder's descriptor makes Python call linkat, which alone follows the link. An absolute path ignores it.
    os.link(_OPEN_FILES / str(draft.fileno()), name, src_dir_fd=draft.fileno())


def _copy(draft: IO[bytes], name: Path, mode: int) -> None:
    name.touch(mode)
    draft.seek(0)
    with name.open("wb") as copy:
        shutil.copyfileobj(draft, copy)
        copy.flush()
        os.fsync(copy.fileno())


def _give_permissions(file: Path, earlier: os.stat_result) -> None:
    mode = stat.S_IMODE(earlier.st_mode)
    if file.stat().st_gid != earlier.st_gid:
        try:
            os.chown(file, -1, earlier.st_gid)
        except PermissionError:
            mode &= ~stat.S_IRWXG  # What one group was allowed must not pass to another.
    file.chmod(mode)
