"""The registry of retention methods. A line here offers a method everywhere, and enrols it in the contract tests."""

from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING

from habitcast.errors import InputError
from habitcast.extras import require
from habitcast.settings import Settings, configure

if TYPE_CHECKING:
    from habitcast.retention.methods.base import Method

#: Each name's module and class, and the extra that it needs, if any. Nothing is imported until it is asked for.
METHODS: dict[str, tuple[str, str, str | None]] = {
    "habit": ("habit", "Habit", None),
    "wsdm": ("wsdm", "Wsdm", "wsdm"),
    "last-week": ("rules", "LastWeek", None),
    "four-weeks": ("rules", "FourWeeks", None),
}
DEFAULT = "habit"
RULES = ("last-week", "four-weeks")


def resolve(methods: "Sequence[str | Method | type[Method]]", settings: Settings | None = None) -> "dict[str, Method]":
    """Configured methods by name. A method of your own goes by its `name` attribute, or else by its class's."""
    named: dict[str, Method] = {}
    for given in methods:
        method = _registered(given) if isinstance(given, str) else given() if isinstance(given, type) else given
        name = given if isinstance(given, str) else _name(method)
        if named.setdefault(name, method) != method:
            raise InputError(f"Two different methods are called {name!r}. Give each a `name` attribute of its own.")
    return dict(zip(named, configure(list(named.values()), settings), strict=True))


def registered_name(method: "Method") -> str | None:
    """The name under which the method's very class is registered."""
    home = (type(method).__module__.removeprefix(f"{__name__}.").split(".")[0], type(method).__name__)
    return next((name for name, entry in METHODS.items() if entry[:2] == home), None)


def _name(method: "Method") -> str:
    return getattr(method, "name", None) or registered_name(method) or type(method).__name__


def _registered(name: str) -> "Method":
    if name not in METHODS:
        raise InputError(f"Unknown retention method {name!r}. Choose from {', '.join(METHODS)}.")
    module, attribute, extra = METHODS[name]
    if extra:
        require(extra, f"The method `{name}`")
    method: Method = getattr(import_module(f"{__name__}.{module}"), attribute)()
    return method
