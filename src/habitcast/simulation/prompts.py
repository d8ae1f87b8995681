"""Notifications and charging, drawn once each launch has its app.

They are planted backwards, as causes of launches that are already fixed. A model sees the same link between cause and
launch either way, and their strengths move no other row of the log.
"""

from dataclasses import dataclass

import numpy as np

from habitcast.simulation.arrays import Array, Urn, changes, latest
from habitcast.simulation.config import Simulation
from habitcast.simulation.phones import Catalogue, Phones
from habitcast.simulation.timeline import DAY, Timeline

# On three real phones there were 0.4 notifications a launch, a quarter of them were followed by their app, and that
# share ran from 0 to 0.96 among one user's apps.
_IGNORED_PER_LAUNCH = 0.3
_MEDIAN_WAIT_SECONDS = 45


@dataclass(frozen=True)
class Prompts:
    """`slot` and `time` are [notifications], and `charging` is the state at each of the launches."""

    slot: Array
    time: Array
    charging: Array


def draw_prompts(
    rng: np.random.Generator, timeline: Timeline, phones: Phones, opened: Array, world: Catalogue, config: Simulation
) -> Prompts:
    """Given the slot that each launch `opened`."""
    for_notifications, for_charging = rng.spawn(2)
    slot, time = _notifications(for_notifications, timeline, phones, opened, world, config.notifications)
    return Prompts(slot, time, _charging(for_charging, timeline, phones, opened, world, config.charging))


def _notifications(
    rng: np.random.Generator, timeline: Timeline, phones: Phones, opened: Array, world: Catalogue, strength: float
) -> tuple[Array, Array]:
    user, shape = timeline.user, phones.app.shape
    lead_up, midnight = timeline.time - timeline.lead, timeline.time // DAY * DAY
    chatty = world.chatty[phones.app]
    volume = rng.lognormal(-0.2, 0.6, timeline.users)[user]

    # Those that are ignored fall anywhere since the launch before, and most come from a few apps.
    ignored = np.repeat(np.arange(len(user)), rng.poisson(_IGNORED_PER_LAUNCH * volume))
    sender = Urn(rng.lognormal(1.5 * chatty, 1.8)).draw(user[ignored], rng.random(len(ignored)))
    since = np.where(changes(user), midnight, np.maximum(np.roll(timeline.time, 1), midnight))
    ignored_wait = rng.random(len(ignored)) * (lead_up - since)[ignored]

    # The share of an app's launches that answer a notification. Reopening the last app seldom does.
    answering = (rng.random(shape) < np.where(chatty, 0.75, 0.2)) * rng.beta(2, 3, shape)
    chance = answering.take(opened) * np.where(changes(opened), 1, 0.4) * np.minimum(volume, 1)
    answered = np.flatnonzero(_happens(rng, chance, strength))
    patience = rng.normal(np.log(_MEDIAN_WAIT_SECONDS), 0.7, shape).take(opened[answered])
    answered_wait = rng.lognormal(patience + 1.5 * timeline.wakes[answered], 1.8)

    launch, slot = np.r_[ignored, answered], np.r_[sender, opened[answered]]
    lights_up = rng.beta(0.7, 2, timeline.users)[user[launch]]
    wakes = timeline.wakes[launch] & (rng.random(len(launch)) < lights_up)
    time = lead_up[launch] - np.where(wakes, 0, np.r_[ignored_wait, answered_wait]).astype(np.int64)

    never = np.iinfo(np.int64).max
    moments = np.r_[lead_up, never, -1]
    installed, removed = (moments[np.minimum(at.take(slot), len(user))] for at in (phones.installed, phones.removed))
    kept = (time >= midnight[launch]) & (installed < time) & (time < removed)
    return slot[kept], time[kept]


def _charging(
    rng: np.random.Generator, timeline: Timeline, phones: Phones, opened: Array, world: Catalogue, strength: float
) -> Array:
    user = timeline.user
    redrawn = changes(user) | (rng.random(len(user)) < np.where(timeline.wakes, 0.4, 0.08))
    by_chance = rng.random(len(user)) < rng.beta(2, 10, timeline.users)[user]
    hungry = world.pastime[phones.app] | (rng.random(phones.app.shape) < 0.03)
    plugs_in = _happens(rng, 0.15 * hungry.take(opened), strength)
    state: Array = (by_chance | plugs_in)[latest(redrawn | plugs_in)]
    return state


def _happens(rng: np.random.Generator, chance: Array, strength: float) -> Array:
    """Events that have their `chance` at strength 1, none at 0, and near certainty as the strength grows."""
    happens: Array = rng.random(len(chance)) >= (1 - chance) ** strength
    return happens
