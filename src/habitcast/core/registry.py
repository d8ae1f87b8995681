"""Methods by name. Each is imported only when it is asked for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from habitcast.core.errors import InputError
from habitcast.core.imports import imported, require
from habitcast.core.settings import Settings, configure

M = TypeVar("M")


class Entry(NamedTuple):
    """A method's `module:Class` within its task's package, and the extra that it needs."""

    home: str
    extra: str | None = None
    saves: bool = True
    #: A rule is a cheap alternative that a learned method has to beat. It reads no amounts and no profile.
    rule: bool = False


@dataclass(frozen=True)
class Registry(Generic[M]):
    """One task's methods. A method of the caller's own goes by its `name` attribute, or else by its class's."""

    package: str
    entries: Mapping[str, Entry]

    @property
    def default(self) -> str:
        """The first one listed."""
        return next(iter(self.entries))

    @property
    def rules(self) -> list[str]:
        """The methods that a learned one has to beat."""
        return [name for name, entry in self.entries.items() if entry.rule]

    def resolve(
        self, methods: str | M | type[M] | Sequence[str | M | type[M]], settings: Settings | None = None
    ) -> dict[str, M]:
        """One or several methods by name, each with those of `settings` that it has."""
        named: dict[str, M] = {}
        for given in methods if isinstance(methods, Sequence) and not isinstance(methods, str) else [methods]:
            method = self._make(given) if isinstance(given, str) else given() if isinstance(given, type) else given
            name = getattr(method, "name", None) or self.name_of(method) or type(method).__name__
            if named.setdefault(name, method) != method:
                raise InputError(f"Two different methods are called {name!r}. Give each a `name` attribute of its own.")
        return dict(zip(named, configure(list(named.values()), settings), strict=True))

    def one(self, method: str | M | type[M], settings: Settings | None = None) -> tuple[str, M]:
        """`resolve` for a single method."""
        [found] = self.resolve([method], settings).items()
        return found

    def name_of(self, method: M) -> str | None:
        """The name under which the method's very class is registered."""
        home = f"{type(method).__module__}:{type(method).__name__}"
        return next((name for name, entry in self.entries.items() if f"{self.package}.{entry.home}" == home), None)

    def is_rule(self, method: M) -> bool:
        """Whether the method is one of the `rules`."""
        return self.name_of(method) in self.rules

    def _make(self, name: str) -> M:
        if name not in self.entries:
            raise InputError(f"Unknown method {name!r}. Choose one of: {', '.join(self.entries)}.")
        entry = self.entries[name]
        if entry.extra:
            require(entry.extra, f"The method `{name}`")
        module, attribute = entry.home.split(":")
        method: M = getattr(imported(f"{self.package}.{module}", light=not entry.extra), attribute)()
        return method
