"""A saved model: a JSON manifest beside each library's native file."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from habitcast.core.errors import InputError
from habitcast.core.storage.atomic import PathLike, replacing

FORMAT_VERSION = 2
MANIFEST = "manifest.json"
_PRODUCT = "habitcast"


class Contents(NamedTuple):
    """What a model folder holds, or a forecaster's part of that: entries of the manifest, and files by name.

    Both tasks save alike: a forecaster's `contents()` gives these, and its method's `load(contents)` takes them back.
    """

    manifest: dict[str, Any]
    files: dict[str, bytes]


def check_target(path: PathLike) -> None:
    """Refuse a path that holds anything but an earlier model. Call it before training, so as to fail early."""
    folder = Path(path)
    if not folder.exists():
        return
    if not folder.is_dir():
        raise InputError(f"{path} is a file, and a model is a folder. Choose another --out.")
    try:
        ours = {MANIFEST, *_manifest(folder)["files"]}
    except InputError:
        ours = set()
    if others := sorted({entry.name for entry in folder.iterdir()} - ours):
        raise InputError(f"{path} holds {others[0]}, which is no part of a model. Choose a new or empty folder.")


def save(path: PathLike, task: str, facts: Mapping[str, Any], files: Mapping[str, bytes]) -> None:
    """Write a model folder whole or not at all. `facts` go into the manifest."""
    check_target(path)
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    manifest = {"product": _PRODUCT, "format_version": FORMAT_VERSION, "task": task, **facts, "files": digests}
    text = json.dumps({**manifest, "checksum": _checksum(manifest)}, indent=2)
    with replacing(path) as draft:
        draft.mkdir()
        for name, content in {**files, MANIFEST: text.encode()}.items():
            (draft / name).write_bytes(content)


def load(path: PathLike, task: str) -> Contents:
    """Read a model folder, refusing one that is damaged, altered, too new or for the other task."""
    folder = Path(path)
    manifest = _manifest(folder)
    if manifest.get("format_version") not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"{path} has model format {manifest.get('format_version')}, and this habitcast reads formats "
            f"up to {FORMAT_VERSION}. Upgrade habitcast, or train the model again."
        )
    if manifest.pop("checksum", None) != _checksum(manifest):
        raise _damaged(folder, f"{MANIFEST} has been altered")
    if manifest.get("task") != task:
        raise InputError(f"{path} is a model for `{manifest.get('task')}`. Give one made by `{task} train`.")
    return Contents(manifest, {name: _file(folder, name, digest) for name, digest in manifest["files"].items()})


def _manifest(folder: Path) -> dict[str, Any]:
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder} is not a model folder: it has no {MANIFEST}. Give the --out of a `train` command.")
    try:
        manifest = json.loads(_read(folder, MANIFEST))
    except (ValueError, RecursionError):
        raise _damaged(folder, f"{MANIFEST} cannot be read as JSON") from None
    if not (isinstance(manifest, dict) and manifest.get("product") == _PRODUCT and type(manifest.get("files")) is dict):
        raise _damaged(folder, f"{MANIFEST} is not a habitcast manifest")
    return manifest


def _file(folder: Path, name: str, digest: str) -> bytes:
    content = _read(folder, name)
    if hashlib.sha256(content).hexdigest() != digest:
        raise _damaged(folder, f"{name} has been cut short or altered")
    return content


def _read(folder: Path, name: str) -> bytes:
    file = folder / name
    if file.resolve().parent != folder.resolve():
        raise _damaged(folder, f"{name} lies outside it")
    try:
        return file.read_bytes()
    except OSError as error:
        raise _damaged(folder, f"{name} cannot be read ({error.strerror})") from None


def _checksum(manifest: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(manifest).encode()).hexdigest()


def _damaged(folder: Path, fault: str) -> InputError:
    return InputError(f"The model folder {folder} is damaged: {fault}. Restore it from a copy, or train again.")
