"""On which days each user is active, and how busy those days are."""

import numpy as np

from habitcast.simulation.arrays import Array
from habitcast.simulation.config import Simulation

_MOST_LAUNCHES_A_DAY = 3000


def is_weekend(day: Array) -> Array:
    """Day 0 is a Monday."""
    return day % 7 >= 5


def draw_active_days(rng: np.random.Generator, users: int, days: int, config: Simulation) -> tuple[Array, Array, Array]:
    """The user, day and number of launches of every active day, sorted by user and day. Every user has one."""
    strength = config.lifecycle
    joins_late = rng.random(users) < min(0.4 * strength, 0.8)
    tenure = np.arange(days)[:, None] - joins_late * rng.integers(0, days, users)
    keenness = _keenness(rng, tenure)
    weekday_habit = rng.normal(0, 0.6, (7, users)) + is_weekend(np.arange(7))[:, None] * rng.normal(0, 1, users)

    odds = np.exp(np.clip(strength * (keenness + weekday_habit[np.arange(days) % 7]), -30, 30))
    chance = config.active_rate * odds / (config.active_rate * odds + 1 - config.active_rate)
    active = _present(rng, tenure, joins_late, keenness, strength) & (rng.random((days, users)) < chance)
    active |= joins_late & (tenure == 0)
    unseen = np.flatnonzero(~active.any(axis=0))
    active[rng.integers(0, days, len(unseen)), unseen] = True

    user, day = np.nonzero(active.T)
    appetite = 0.25 * keenness[day, user] + rng.normal(0, 0.5, users)[user] + rng.normal(0, 0.3, len(user))
    busy = np.exp(min(strength, 2) * appetite + 0.2 * min(config.rhythm, 5) * is_weekend(day))
    launches = 1 + rng.poisson((config.launches_per_day - 1) * busy / busy.mean())
    return user, day, np.minimum(launches, _MOST_LAUNCHES_A_DAY)


def _keenness(rng: np.random.Generator, tenure: Array) -> Array:
    """Log odds [days, users]: a lasting level, a mood that wanders over weeks, and for some users a steady fade."""
    days, users = tenure.shape
    mood = rng.standard_normal((days, users))
    memory = 0.93
    for day in range(1, days):
        mood[day] = memory * mood[day - 1] + np.sqrt(1 - memory**2) * mood[day]
    fade = (rng.random(users) < 0.3) * rng.exponential(0.05, users)
    keenness: Array = rng.normal(0.3, 1.5, users) + 0.9 * mood - np.minimum(fade * np.maximum(tenure, 0), 6)
    return keenness


def _present(rng: np.random.Generator, tenure: Array, joins_late: Array, keenness: Array, strength: float) -> Array:
    """Whether each user has joined and is not away [days, users]. Newcomers and the less keen leave soonest."""
    newcomer = joins_late * np.exp(-np.maximum(tenure, 0) / 3)
    hazard = strength * (0.008 * np.exp(-0.4 * keenness) + 0.12 * newcomer)
    luck = rng.random(tenure.shape)
    leaves = (luck < hazard) & (tenure > 0)
    present = tenure >= 0
    days_away = np.zeros(tenure.shape[1])
    for day in range(len(tenure)):
        # The longer someone has been away, the less likely they are to return.
        away = np.where(days_away > 0, luck[day] > 0.6 / (10 + days_away), leaves[day])
        days_away = (days_away + 1) * away
        present[day] &= ~away
    return present
