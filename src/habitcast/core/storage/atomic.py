"""Files and folders that appear whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from habitcast.core.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(target: PathLike) -> Iterator[Path]:
    """Yield a scratch path. The file or folder written there takes the place of `target` if the block succeeds."""
    final = Path(target).resolve()
    try:
        final.parent.mkdir(parents=True, exist_ok=True)
        # The scratch folder is hidden so that a folder given as LOG never picks up a killed run's remains.
        with tempfile.TemporaryDirectory(prefix=f".{final.name}.", dir=final.parent) as scratch:
            draft = Path(scratch, final.name)
            yield draft
            for file in draft.iterdir() if draft.is_dir() else [draft]:
                with file.open("rb+") as stream:
                    os.fsync(stream.fileno())
            _swap(draft, final)
    except OSError as error:
        raise InputError(
            f"Cannot write {target}: {error.strerror or error}. Free some space or choose another path."
        ) from error


def _swap(draft: Path, final: Path) -> None:
    if not (draft.is_dir() and final.is_dir()):
        draft.replace(final)
        return
    # No portable call replaces a folder that has content, so the old one steps aside until the new one is in.
    previous = draft.with_name(f"{draft.name}.previous")
    try:
        final.rename(previous)
        draft.rename(final)
    finally:
        if not final.exists():
            previous.rename(final)
