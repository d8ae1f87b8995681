"""The apps that exist in a simulated world, in order of popularity."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from habitcast.simulation.arrays import Array
from habitcast.simulation.config import PREINSTALLED, Simulation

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
        downloads=downloads / downloads[-1],
        release=late * rng.uniform(0.25, 0.95, config.apps) * days,
        peak_hour=rng.uniform(6, 25, config.apps),
        weekend=rng.normal(0, 0.4, config.apps),
    )
