"""When each launch happens, how long it lasts, and the state of the phone around it."""

from dataclasses import dataclass

import numpy as np

from habitcast.simulation.arrays import Array, changes, latest
from habitcast.simulation.config import Simulation
from habitcast.simulation.lifecycle import draw_active_days, is_weekend

DAY = 86_400
# How readily people pick up the phone in each hour from midnight.
_HOURLY = np.array([5, 2, 1, 0.5, 0.5, 1, 3, 6, 8, 8, 8, 9, 10, 10, 9, 9, 10, 11, 12, 12, 13, 13, 12, 9])
_MOST_BUSY_SECONDS = DAY // 2


@dataclass(frozen=True)
class Timeline:
    """Launches with no app yet, sorted by user and time. Every array is [launches], and times are whole seconds."""

    user: Array
    #: Since the start of the log.
    time: Array
    #: How long before the launch the events that lead up to it happen.
    lead: Array
    dwell: Array
    #: Whether the screen was switched on for this launch.
    wakes: Array
    headset: Array
    wifi: Array

    @property
    def users(self) -> int:
        """The number of users; each has a launch."""
        return int(self.user[-1]) + 1


def draw_timeline(rng: np.random.Generator, users: int, days: int, config: Simulation) -> Timeline:
    """Lay out each active day as bouts of use, each bout as screen sessions, and each session as launches."""
    day_user, day_number, launches = draw_active_days(rng, users, days, config)
    user_day = np.repeat(np.arange(len(launches)), launches)
    user, day, count = day_user[user_day], day_number[user_day], len(user_day)

    opens_bout = changes(user_day) | (rng.random(count) < 0.16)
    # A reader trusts the final day only if it has an event in its last minutes, which a small log could lack.
    closing = np.flatnonzero(day == days - 1)[-1:]
    opens_bout[closing] = True
    wakes = opens_bout | (rng.random(count) < rng.uniform(0.1, 0.4, users)[user])

    pace = rng.normal(0, 0.4, users)[user]
    dwell = np.minimum(rng.lognormal(np.log(20) + pace, 1.3), 7200)
    dwell[closing] = np.minimum(dwell[closing], 300)
    lead = 1 + rng.exponential(np.where(wakes, 4, 1.5))
    screen_dark = (wakes & ~opens_bout) * rng.lognormal(np.log(100), 1.2, count)
    spans = np.stack([screen_dark, lead, dwell])
    # A very busy day is lived faster, so that it still ends by midnight.
    squeeze = np.minimum(1, _MOST_BUSY_SECONDS / np.bincount(user_day, spans.sum(axis=0)))[user_day]
    screen_dark, lead, dwell = np.ceil(spans * squeeze).astype(np.int64)

    bout = np.cumsum(opens_bout) - 1
    moment = _bout_moments(rng, user[opens_bout], day[opens_bout], config.rhythm)
    moment[bout[closing]] = 1
    moment = moment[np.lexsort((moment, user_day[opens_bout]))]
    # Bouts share out only the day's idle time, so they can neither overlap nor spill into the next day.
    span = screen_dark + lead + dwell
    idle = DAY - 1 - np.bincount(user_day, span)[user_day]
    spent = np.cumsum(span) - span
    spent -= spent[latest(changes(user_day))]
    time = day * DAY + (moment[bout] * idle).astype(np.int64) + spent + screen_dark + lead

    headset = _state(rng, user, np.where(wakes, 0.3, 0.08), rng.beta(2, 10, users))
    wifi = _state(rng, user, np.where(opens_bout, 0.5, 0.03), rng.beta(4, 5, users))
    return Timeline(user, time, lead, dwell, wakes, headset, wifi)


def _bout_moments(rng: np.random.Generator, user: Array, day: Array, rhythm: float) -> Array:
    """How far through its day each bout begins, from 0 to 1: by the common clock, a personal routine, or chance."""
    users, count = user[-1] + 1, len(user)
    share_by_hour = np.concatenate([[0], np.cumsum(_HOURLY)]) / _HOURLY.sum()
    common = np.interp(rng.random(count), share_by_hour, np.arange(25)) + rng.normal(0, 1, users)[user]
    routine = rng.uniform(7, 23, (users, 3))[user, rng.integers(0, 3, count)] + rng.normal(0, 0.5, count)
    hour = np.where(rng.random(count) < 0.25, routine, common) + is_weekend(day)
    return np.where(rng.random(count) < rhythm / (rhythm + 0.05), hour / 24 % 1, rng.random(count))


def _state(rng: np.random.Generator, user: Array, redraw: Array, share_on: Array) -> Array:
    """A switch that keeps its position until it is redrawn. It ignores the hour, so it cannot stand in for it."""
    redrawn = changes(user) | (rng.random(len(user)) < redraw)
    state: Array = (rng.random(len(user)) < share_on[user])[latest(redrawn)]
    return state
