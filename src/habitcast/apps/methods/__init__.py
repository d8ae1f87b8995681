"""The registry of next-app methods. Each is imported only when it is asked for."""

from collections.abc import Sequence
from importlib import import_module
from typing import NamedTuple

from habitcast.apps.protocol import Method
from habitcast.errors import InputError
from habitcast.extras import require
from habitcast.settings import Settings, configure


class Entry(NamedTuple):
    """Where a method's class lives, the extra that it needs, and whether its model can be saved."""

    home: str
    extra: str | None = None
    saves: bool = True


METHODS = {
    "habit": Entry("habit.method:Habit", "train"),
    "built-in": Entry("built_in:BuiltIn"),
    "ctr-rad": Entry("ctr_rad.method:CtrRad", "train"),
    "ctr-rad-din": Entry("ctr_rad.method:CtrRadDin", "train"),
    "ctr-rad-bst": Entry("ctr_rad.method:CtrRadBst", "train"),
    "dnn": Entry("baselines.sequence:Dnn", "train", saves=False),
    "rnn-attention": Entry("baselines.sequence:RnnAttention", "train", saves=False),
    "appusage2vec": Entry("baselines.sequence:AppUsage2Vec", "train", saves=False),
    "sgfnn": Entry("baselines.sgfnn:Sgfnn", "train", saves=False),
    "mfu": Entry("rules:MostFrequent"),
    "mru": Entry("rules:MostRecent"),
    "previous": Entry("rules:Previous"),
    "markov": Entry("rules:Markov"),
    "frecency": Entry("rules:Frecency"),
}
RULES = tuple(name for name, entry in METHODS.items() if entry.home.startswith("rules:"))


def resolve(methods: Sequence[str | Method], settings: Settings | None = None) -> dict[str, Method]:
    """Methods by name, with `settings` applied. An object goes by its `name` attribute, or else its class."""
    found = dict(_named(method) for method in methods)
    return dict(zip(found, configure(list(found.values()), settings), strict=True))


def _named(method: str | Method) -> tuple[str, Method]:
    if not isinstance(method, str):
        method = method() if isinstance(method, type) else method
        return getattr(method, "name", type(method).__name__), method
    if method not in METHODS:
        raise InputError(f"Unknown method {method!r}. Choose one of: {', '.join(METHODS)}.")
    entry = METHODS[method]
    if entry.extra:
        require(entry.extra, f"The method `{method}`")
    module, name = entry.home.split(":")
    return method, getattr(import_module(f"{__name__}.{module}"), name)()
