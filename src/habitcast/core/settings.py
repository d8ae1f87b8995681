"""Overrides for frozen configs, from Python values or from `--set NAME=VALUE` text."""

import dataclasses
import math
import numbers
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from habitcast.core.errors import InputError

Settings = Mapping[str, Any]
C = TypeVar("C")

_SWITCHES = {"true": True, "on": True, "yes": True, "1": True, "false": False, "off": False, "no": False, "0": False}


def setting(default: Any, low: float = -math.inf, high: float = math.inf, choices: Sequence[str] = ()) -> Any:
    """A config field whose overrides must lie in [low, high], or among `choices`."""
    return dataclasses.field(default=default, metadata={"range": (low, high), "choices": tuple(choices)})


@dataclasses.dataclass(frozen=True)
class Configurable:
    """A frozen dataclass whose fields are settings. They are checked when it is made, however that happens."""

    def __post_init__(self) -> None:
        for name, field in _fields(self).items():
            if type(field.default) in (bool, int, float, str):
                object.__setattr__(self, name, _checked(field, type(field.default), getattr(self, name)))


def whole_number(value: object, flag: str, low: int = 1, high: float = math.inf) -> int:
    """An option that counts something, as an `int`. NumPy's integers are integers too."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not low <= int(value) <= high:
        span = f"from {low} to {high:,}" if high < math.inf else f"of {low} or more"
        raise InputError(f"Cannot use {value} for {flag}. Give a whole number {span}.")
    return int(value)


def configure(configs: Sequence[C], settings: Settings | None) -> list[C]:
    """Apply each setting to every one of the dataclasses that has it. A setting that none has is refused.

    >>> @dataclasses.dataclass(frozen=True)
    ... class Trees:
    ...     rounds: int = setting(80, low=1)
    >>> configure([Trees()], {"rounds": "20"})
    [Trees(rounds=20)]
    """
    given = {name.replace("-", "_"): value for name, value in (settings or {}).items()}
    known = {name for config in configs for name in _fields(config)}
    if unknown := sorted(given.keys() - known):
        available = ", ".join(sorted(known)) or "none, as the method has nothing to set"
        raise InputError(f"Unknown setting {unknown[0]!r}. The settings here are: {available}.")
    return [_override(config, given) for config in configs]


def _fields(config: Any) -> dict[str, dataclasses.Field[Any]]:
    return {field.name: field for field in dataclasses.fields(config)} if dataclasses.is_dataclass(config) else {}


def _override(config: Any, given: Settings) -> Any:
    changes = {
        name: _checked(field, type(getattr(config, name)), given[name])
        for name, field in _fields(config).items()
        if name in given
    }
    return dataclasses.replace(config, **changes) if changes else config


def _checked(field: dataclasses.Field[Any], kind: type, value: Any) -> Any:
    try:
        parsed = _SWITCHES[str(value).lower()] if kind is bool else kind(str(value))
    except (KeyError, ValueError):
        expected = {bool: "true or false", int: "a whole number"}.get(kind, "a number")
        raise InputError(f"Setting {field.name!r} takes {expected}, not {value!r}.") from None
    low, high = field.metadata.get("range", (-math.inf, math.inf))
    if kind in (int, float) and not low <= parsed <= high:
        raise InputError(f"Setting {field.name!r} must lie between {low} and {high}, not {value!r}.")
    if (choices := field.metadata.get("choices")) and parsed not in choices:
        raise InputError(f"Setting {field.name!r} must be one of {', '.join(choices)}, not {value!r}.")
    return parsed
