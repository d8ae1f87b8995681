"""What to do with a ranking: keep a row of suggestions steady, and choose which apps to hold in memory.

`Ranker` and the evaluation both call these functions, and the Java library repeats them. In both policies an app keeps
its place until another leads it by a margin of probability, since a change has a cost and a near tie gains nothing.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import islice
from typing import Generic, NamedTuple, TypeVar

App = TypeVar("App", bound=Hashable)

ROW_MARGIN = 0.02
PRELOAD_MARGIN = 0.025


class Preload(NamedTuple, Generic[App]):
    """The apps to load, likeliest first, and those to let go."""

    load: list[App]
    release: list[App]


def row(shown: Sequence[App], chances: Mapping[App, float], size: int, margin: float = ROW_MARGIN) -> list[App]:
    """The row that follows the one `shown`. `chances` has every app that may be shown, likeliest first.

    >>> row(["maps", "mail"], {"mail": 0.5, "chat": 0.21, "maps": 0.2}, 2)
    ['maps', 'mail']
    >>> row(["maps", "mail"], {"mail": 0.5, "chat": 0.3, "maps": 0.1}, 2)
    ['chat', 'mail']
    """
    places = list(shown[:size])
    for app in islice(chances, size):
        if app in places:
            continue
        gone = [held for held in places if held not in chances]
        if not gone and len(places) < size:
            places.append(app)
            continue
        weakest = gone[0] if gone else min(places, key=chances.__getitem__)
        if not gone and chances[app] <= chances[weakest] + margin:
            break
        places[places.index(weakest)] = app
    return [app for app in places if app in chances]


def preload(
    resident: Iterable[App],
    chances: Mapping[App, float],
    budget: int,
    in_use: App | None = None,
    margin: float = PRELOAD_MARGIN,
) -> Preload[App]:
    """What to change so that at most `budget` apps are in memory, given the `resident` ones.

    `chances`, likeliest first, are for a launch at any time. `in_use`, the app launched last, is never let go.

    >>> preload(["maps", "mail", "news"], {"chat": 0.6, "maps": 0.2, "mail": 0.1}, 2, in_use="mail")
    Preload(load=['chat'], release=['news', 'maps'])
    """
    held = dict.fromkeys(resident)
    spare = sorted((app for app in held if app != in_use), key=lambda app: chances.get(app, 0.0))
    room = budget - len(held)
    # The apps to let go are always the first so many of `spare`.
    released, load = max(-room, 0), list[App]()
    for app, chance in islice(chances.items(), budget):
        if app in held:
            continue
        full = len(load) >= room
        if full and released >= len(spare):
            break
        if chance <= (chances.get(spare[released], 0.0) if full else 0.0) + margin:
            break
        load.append(app)
        released += full
    return Preload(load, spare[:released])
