"""Seeded usage logs with planted, adjustable signals."""

from collections.abc import Iterator
from typing import overload

import numpy as np
import polars as pl

from habitcast.core.display.progress import track
from habitcast.core.errors import InputError
from habitcast.core.settings import Settings, configure
from habitcast.core.storage.atomic import PathLike
from habitcast.log.output import write_chunks
from habitcast.simulation.choice import choose_slots
from habitcast.simulation.config import NOISE, Simulation
from habitcast.simulation.phones import draw_catalogue, draw_phones, name_apps
from habitcast.simulation.prompts import draw_prompts
from habitcast.simulation.rows import event_rows
from habitcast.simulation.timeline import draw_timeline

__all__ = ["NOISE", "Simulation", "app_categories", "simulate", "simulate_chunks"]

_MOST_USERS, _MOST_DAYS = 100_000_000, 3650
# The launches, user-days and app slots that one chunk may hold. Memory follows this, not the size of the log.
_CHUNK_CELLS = 400_000


@overload
def simulate(
    users: int = ..., days: int = ..., seed: int = ..., settings: Settings | None = ..., *, out: None = ...
) -> pl.DataFrame: ...
@overload
def simulate(
    users: int = ..., days: int = ..., seed: int = ..., settings: Settings | None = ..., *, out: PathLike
) -> None: ...
def simulate(
    users: int = 100, days: int = 60, seed: int = 0, settings: Settings | None = None, *, out: PathLike | None = None
) -> pl.DataFrame | None:
    """Simulate a phone usage log in the plain layout, sorted by user and time.

    Args:
        users: How many users to draw.
        days: The length of the log.
        seed: The same arguments and seed give the same log.
        settings: Sizes and signal strengths, by the names of the fields of `Simulation`.
        out: A CSV, gzipped CSV or Parquet file, to which the log is written in bounded memory.

    Returns:
        The log, or nothing if it went to `out`.

    >>> simulate(users=3, days=7, settings={"headset": 4}).columns
    ['user', 'time', 'event', 'app', 'amount']
    """
    chunks = simulate_chunks(users, days, seed, settings)
    if out is None:
        return pl.concat(chunks)
    write_chunks(chunks, out)
    return None


def simulate_chunks(users: int, days: int, seed: int = 0, settings: Settings | None = None) -> Iterator[pl.DataFrame]:
    """The rows of `simulate`, as tables that each hold some users' whole histories."""
    for name, value, low, high in (
        ("users", users, 1, _MOST_USERS),
        ("days", days, 1, _MOST_DAYS),
        ("seed", seed, 0, 2**31 - 1),
    ):
        if not (isinstance(value, int | np.integer) and low <= value <= high):
            raise InputError(f"Cannot simulate with {name}={value!r}. Give a whole number from {low} to {high:,}.")
    return _chunks(users, days, seed, *configure([Simulation()], settings))


def app_categories(settings: Settings | None = None) -> pl.DataFrame:
    """The table `app,category` of every app that a log simulated with these settings may name.

    >>> app_categories().row(2)
    ('music', 'audio')
    """
    return name_apps(configure([Simulation()], settings)[0].apps)


def _chunks(users: int, days: int, seed: int, config: Simulation) -> Iterator[pl.DataFrame]:
    rng = np.random.default_rng(seed)
    catalogue = draw_catalogue(rng, days, config)
    step = max(1, int(_CHUNK_CELLS / (days * (config.launches_per_day + 1) + config.apps_per_user)))
    for first in track(range(0, users, step), "Simulating"):
        numbers = pl.int_range(first + 1, min(first + step, users) + 1, eager=True)
        # Padding makes the order of the ids as text the order in which they are made.
        ids = "u" + numbers.cast(pl.String).str.zfill(len(str(users)))
        timeline = draw_timeline(rng, len(ids), days, config)
        phones = draw_phones(rng, timeline, catalogue, config)
        opened = choose_slots(rng, timeline, phones, catalogue, config)
        prompts = draw_prompts(rng, timeline, phones, opened, catalogue, config)
        yield event_rows(rng, timeline, phones, opened, prompts, ids, catalogue.name)
