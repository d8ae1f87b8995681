"""The size of a simulated log and the strength of each signal planted in it."""

from dataclasses import dataclass, fields
from types import MappingProxyType
from typing import Any

from habitcast.core.settings import Settings, setting

#: The first apps of the catalogue are on every phone, so that a model with no user id can learn their roles.
PREINSTALLED = 4


@dataclass(frozen=True)
class Sizes:
    """How much there is of everything. None of these makes a launch or an active day predictable."""

    apps: int = setting(300, PREINSTALLED, 1_000_000)
    #: The apps that a user may ever hold; the whole catalogue if that is smaller.
    apps_per_user: int = setting(40, PREINSTALLED, 1000)
    #: The mean on an active day.
    launches_per_day: float = setting(30.0, 1, 500)
    #: The chance that a typical user who has not left is active on a day.
    active_rate: float = setting(0.7, 0.001, 1)
    #: The share of a user's apps that they install during the log. Half as many are uninstalled.
    turnover: float = setting(0.3, 0, 1)
    #: The share of the catalogue that is released during the log.
    late_apps: float = setting(0.1, 0, 1)


def _strength() -> Any:
    return setting(1.0, 0, 20)


@dataclass(frozen=True)
class Simulation(Sizes):
    """The sizes, and one strength for each signal: 1 is lifelike, 0 is off."""

    popularity: float = _strength()
    favourites: float = _strength()
    drift: float = _strength()
    transitions: float = _strength()
    going_back: float = _strength()
    repeats: float = _strength()
    rhythm: float = _strength()
    screen: float = _strength()
    headset: float = _strength()
    wifi: float = _strength()
    install: float = _strength()
    lifecycle: float = _strength()
    notifications: float = _strength()
    charging: float = _strength()


#: Every signal off: the next app is uniform over the user's apps, and each day is a coin flip at `active_rate`.
NOISE: Settings = MappingProxyType({field.name: 0.0 for field in fields(Simulation)[len(fields(Sizes)) :]})
