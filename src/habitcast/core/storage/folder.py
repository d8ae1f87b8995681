"""A saved model: a JSON manifest beside each library's native file."""

import hashlib
import json
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from habitcast.core.errors import InputError
from habitcast.core.storage.atomic import PENDING, PathLike, located, write_errors, writing

if sys.platform != "win32":
    import fcntl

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
    folder = located(path)
    if folder.is_dir():
        with _locked(folder, shared=True):
            _check_entries(folder, path)
    elif folder.exists():
        raise InputError(f"{path} is a file, and a model is a folder. Choose another --out.")


def save(path: PathLike, task: str, facts: Mapping[str, Any], files: Mapping[str, bytes]) -> None:
    """Write a model folder whole or not at all. `facts` go into the manifest.

    No portable call swaps two folders, so the folder stays and its manifest decides which model it holds. The new
    files first wait under hidden names, where `load` finds them too. One rename of the manifest then changes the model.
    """
    check_target(path)
    folder = located(path)
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    own = {"product": _PRODUCT, "format_version": FORMAT_VERSION, "task": task, "files": digests}
    manifest = own | {key: value for key, value in facts.items() if key not in own}
    text = json.dumps({**manifest, "checksum": _checksum(manifest)}, indent=2)
    with write_errors(path), ExitStack() as stack:
        if not folder.exists():
            folder.mkdir(parents=True, exist_ok=True)
            stack.callback(_remove_if_empty, folder)
        stack.enter_context(_locked(folder, shared=False))
        _tidy(folder)
        stack.callback(_tidy, folder)
        earlier = _listed(folder)
        for name, content in files.items():
            like = folder / (name if name in earlier else MANIFEST)
            with writing(folder / _waiting(name, digests[name]), like=like) as stream:
                stream.write(content)
        for entry in list(folder.iterdir()):
            if entry.name in earlier.keys() - {MANIFEST, *files}:
                entry.replace(folder / _waiting(entry.name, earlier[entry.name]))
        with writing(folder / MANIFEST) as stream:
            stream.write(text.encode())


def load(path: PathLike, task: str) -> Contents:
    """Read a model folder, refusing one that is damaged, altered, too new or for the other task."""
    folder = Path(os.path.expanduser(path))  # noqa: PTH111
    with _locked(folder, shared=True):
        while True:
            before = _listed(folder)
            try:
                return _load(folder, task)
            except InputError:
                # Where folders cannot be locked, the model may have been replaced while it was read.
                if _listed(folder) == before:
                    raise


def _load(folder: Path, task: str) -> Contents:
    manifest = _manifest(folder)
    if manifest.get("format_version") not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"{folder} has model format {manifest.get('format_version')}, and this habitcast reads formats "
            f"up to {FORMAT_VERSION}. Upgrade habitcast, or train the model again."
        )
    if manifest.pop("checksum", None) != _checksum(manifest):
        raise _damaged(folder, f"{MANIFEST} has been altered")
    if manifest.get("task") != task:
        raise InputError(f"{folder} is a model for `{manifest.get('task')}`. Give one made by `{task} train`.")
    return Contents(manifest, {name: _file(folder, name, digest) for name, digest in manifest["files"].items()})


@contextmanager
def _locked(folder: Path, shared: bool) -> Iterator[None]:
    """Keep writers apart from each other and from readers. Windows and some network drives cannot lock a folder."""
    with ExitStack() as stack:
        if sys.platform != "win32":
            with suppress(OSError):
                handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
                stack.callback(os.close, handle)
                fcntl.flock(handle, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)
        yield


def _check_entries(folder: Path, path: PathLike) -> None:
    ours = {*_listed(folder), *(file.name for file in _hidden(folder))}
    if others := sorted({entry.name for entry in folder.iterdir()} - ours):
        raise InputError(f"{path} holds {others[0]}, which is no part of a model. Choose a new or empty folder.")


def _tidy(folder: Path) -> None:
    """Give the current model's waiting files their names, and remove those of any other."""
    names = {_waiting(name, digest): name for name, digest in _listed(folder).items()}
    for file in _hidden(folder):
        if file.name in names:
            file.replace(folder / Path(names[file.name]).name)
        else:
            file.unlink()


def _waiting(name: str, digest: object) -> str:
    return f".{hashlib.sha256(f'{name} {digest}'.encode(errors='replace')).hexdigest()[:32]}{PENDING}"


def _hidden(folder: Path) -> list[Path]:
    return list(folder.glob(f".{'[0-9a-f]' * 32}{PENDING}"))


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _listed(folder: Path) -> dict[str, str]:
    """The digest of each file of the model in the folder, if there is one."""
    try:
        return {MANIFEST: "", **_manifest(folder)["files"]}
    except InputError:
        return {}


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
    waiting = _waiting(name, digest)
    content = _read(folder, waiting if (folder / waiting).exists() else name)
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
