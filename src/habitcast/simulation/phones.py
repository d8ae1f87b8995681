"""The apps of a simulated world, in order of popularity, and which of them each user holds from when to when."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from habitcast.simulation.arrays import Array
from habitcast.simulation.config import PREINSTALLED, Simulation
from habitcast.simulation.timeline import DAY, Timeline

# Installs are spread over at least this many launches, so that a passing visitor makes few.
_SETTLING_LAUNCHES = 150
_NEVER = 2**40
# The preinstalled apps come first, and must include one audio and one video app.
_CATEGORIES = {
    "messages": "communication",
    "browser": "tools",
    "music": "audio",
    "video": "video",
    "mail": "communication",
    "social": "social",
    "maps": "travel",
    "camera": "photos",
    "phone": "communication",
    "news": "reading",
    "gallery": "photos",
    "puzzle": "games",
    "podcasts": "audio",
    "shop": "shopping",
    "calendar": "work",
    "films": "video",
    "weather": "tools",
    "bank": "finance",
    "notes": "work",
    "forum": "social",
    "transit": "travel",
    "fitness": "health",
    "books": "reading",
    "racing": "games",
}


def name_apps(count: int) -> pl.DataFrame:
    """The table `app,category`: messages, browser, ..., then messages-2, browser-2 and so on."""
    lap, kind = np.divmod(np.arange(count), len(_CATEGORIES))
    kinds = pl.DataFrame({"app": list(_CATEGORIES), "category": list(_CATEGORIES.values())})[kind]
    suffix = pl.Series(lap + 1)
    return kinds.with_columns(app=pl.when(suffix > 1).then(pl.format("{}-{}", "app", suffix)).otherwise("app"))


@dataclass(frozen=True)
class Catalogue:
    """What all users share. Every array is [apps]."""

    name: pl.Series
    audio: Array
    video: Array
    #: Whether it sends many notifications, and whether people settle down with it by a charger.
    chatty: Array
    pastime: Array
    #: The running share of all downloads.
    downloads: Array
    #: The day from which the app can be installed; 0 if it was always there.
    release: Array
    #: The hour at which people like it most, and how much more they like it at weekends.
    peak_hour: Array
    weekend: Array


def draw_catalogue(rng: np.random.Generator, days: int, config: Simulation) -> Catalogue:
    """Draw the shared facts about every app."""
    table = name_apps(config.apps)
    rank = np.arange(config.apps)
    downloads = np.cumsum((rank + 1.0) ** (-0.9 * config.popularity))
    late = (rng.random(config.apps) < config.late_apps) & (rank >= PREINSTALLED)
    return Catalogue(
        name=table["app"],
        audio=(table["category"] == "audio").to_numpy(),
        video=(table["category"] == "video").to_numpy(),
        chatty=table["category"].is_in(["communication", "social"]).to_numpy(),
        pastime=table["category"].is_in(["games", "reading"]).to_numpy(),
        downloads=downloads / downloads[-1],
        release=late * rng.uniform(0.25, 0.95, config.apps) * days,
        peak_hour=rng.uniform(6, 25, config.apps),
        weekend=rng.normal(0, 0.4, config.apps),
    )


@dataclass(frozen=True)
class Phones:
    """One slot for each app that a user may hold. Arrays are [users, slots]; a slot's number is its flat index."""

    app: Array
    #: The launch before which the app is installed: -1 if it was there from the start, past all launches if never.
    installed: Array
    #: The launch before which it is uninstalled, or past all launches.
    removed: Array

    @property
    def width(self) -> int:
        """Slots for each user."""
        return int(self.app.shape[1])

    def holds(self, slot: Array, launch: Array) -> Array:
        """Whether each slot's app is on the phone at the launch with that index."""
        held: Array = (self.installed.take(slot) <= launch) & (launch < self.removed.take(slot))
        return held


def draw_phones(rng: np.random.Generator, timeline: Timeline, catalogue: Catalogue, config: Simulation) -> Phones:
    """Give each user apps by popularity, and time the installs and uninstalls."""
    app = _distinct_apps(rng, timeline.users, catalogue, min(config.apps_per_user, config.apps))
    user = np.arange(timeline.users)[:, None]
    first, end = np.searchsorted(timeline.user, user), np.searchsorted(timeline.user, user, side="right")

    def some_launch_from(earliest: Array, happens: Array) -> Array:
        launch = earliest + (rng.random(app.shape) * np.maximum(end - earliest, _SETTLING_LAUNCHES)).astype(np.int64)
        return np.where(happens & (launch < end), launch, _NEVER)

    release = catalogue.release[app]
    late = release > 0
    earliest = np.repeat(first, app.shape[1], axis=1)
    lead_up = timeline.user * _NEVER + timeline.time - timeline.lead
    earliest[late] = np.searchsorted(lead_up, (user * _NEVER + np.ceil(release * DAY).astype(np.int64))[late])

    optional = app >= PREINSTALLED
    arrives = late | (optional & (rng.random(app.shape) < config.turnover))
    installed = np.where(arrives, some_launch_from(earliest, arrives), -1)
    goes = optional & (rng.random(app.shape) < config.turnover / 2)
    return Phones(app, installed, removed=some_launch_from(np.maximum(installed, first) + 1, goes))


def _distinct_apps(rng: np.random.Generator, users: int, catalogue: Catalogue, width: int) -> Array:
    """Increasing app numbers [users, width], with no table of users by catalogue."""
    drawn = np.searchsorted(catalogue.downloads, np.sort(rng.random((users, width - PREINSTALLED))))
    drawn = np.pad(drawn, ((0, 0), (PREINSTALLED, 0)))
    # An app drawn twice gives way to the next most popular one.
    place = np.arange(width)
    apps: Array = np.minimum(np.maximum.accumulate(drawn - place, axis=1), len(catalogue.name) - width) + place
    return apps
