"""Imports that wait until they are needed: a package's public names, and the optional parts of an install."""

import re
import sys
from collections.abc import Mapping
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from habitcast.core.errors import InputError

EXTRAS = {
    "train": ("torch", "onnx"),
    "wsdm": ("torch", "onnx", "xgboost", "catboost", "ydf"),
    "sql": ("adbc_driver_postgresql", "pyarrow"),
    "spark": ("pyspark",),
}
_unwanted: list[str] = []


def export(package: str, homes: Mapping[str, str], extras: Mapping[str, str] | None = None) -> None:
    """Offer each name in `package`, importing its home submodule on first use.

    That is why `--help` and `Ranker` load no table library. `extras` gives the extra that some names need. Without
    it they are left out of `__all__`, so that `help` and `import *` work on any install.
    """
    namespace, needs = vars(sys.modules[package]), extras or {}
    missing = {extra for extra in set(needs.values()) if not installed(extra)}
    namespace["__all__"] = [name for name in namespace["__all__"] if needs.get(name) not in missing]

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        if name in needs:
            require(needs[name], f"`{name}`")
        return getattr(imported(f"{package}.{homes[name]}", light=False), name)

    namespace.update(__getattr__=find, __dir__=lambda: namespace["__all__"])


def imported(module: str, light: bool) -> ModuleType:
    """Import a method's module. LightGBM's and XGBoost's wheels leave it to the system to provide OpenMP.

    A `light` method needs no extra, and so none of the libraries given to `do_without`.
    """
    hidden = [name for name in _unwanted if name not in sys.modules and light]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        return import_module(module)
    except (OSError, ValueError) as error:  # XGBoost's own error is a ValueError.
        if not re.search(r"libg?omp|OpenMP", str(error)):
            raise
        remedy = "brew install libomp" if sys.platform == "darwin" else "apt-get install libgomp1"
        raise InputError(f"This method needs the OpenMP library, which is not installed. Run: {remedy}") from None
    finally:
        for name in hidden:
            del sys.modules[name]


def do_without(*libraries: str) -> None:
    """Hide these from the imports of `light` methods, which is safe only in a process that is habitcast's own."""
    _unwanted.extend(libraries)


def installed(extra: str) -> bool:
    """Whether every library of `extra` is present."""
    return all(find_spec(module) for module in EXTRAS[extra])


def require(extra: str, purpose: str) -> None:
    """Stop with the install command unless every library of `extra` is present."""
    if not installed(extra):
        raise InputError(
            f"{purpose} needs the '{extra}' extra. In the habitcast checkout, run: pip install \".[{extra}]\""
        )
