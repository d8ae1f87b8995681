"""Which app each launch opens.

Every launch has one motive, drawn by odds that the strengths multiply. Plain taste has odds of 1. It also decides
whenever another motive names an app that is not on the phone.
"""

import numpy as np

from habitcast.simulation.arrays import Array, Urn, changes, gumbel_choice, latest
from habitcast.simulation.config import PREINSTALLED, Simulation
from habitcast.simulation.lifecycle import is_weekend
from habitcast.simulation.phones import Catalogue, Phones
from habitcast.simulation.timeline import DAY, Timeline

# The motives from REPEAT on depend on earlier launches.
TASTE, SCREEN, HEADSET, WIFI, INSTALL, REPEAT, GO_BACK, TRANSITION = range(8)
_SHORTLIST = 6
# After a quick glance people switch apps; after a pause they reopen the last one.
_GAP_SECONDS = (5, 15, 40, 150, 900, 20_000)
_REPEAT_ODDS = (0.01, 0.05, 0.4, 1.6, 2.0, 0.8)
_GO_BACK_ODDS = (0.4, 0.7, 0.7, 0.5, 0.3, 0.15)


def choose_slots(
    rng: np.random.Generator, timeline: Timeline, phones: Phones, catalogue: Catalogue, config: Simulation
) -> Array:
    """The slot of `phones` that each launch opens."""
    user, launch = timeline.user, np.arange(len(timeline.user))
    liking = _liking(rng, phones, config)
    newest = _newest_slots(timeline, phones)
    motive = _motives(rng, timeline, phones, newest, config)
    slot = _by_taste(rng, timeline, phones, catalogue, Urn(liking), config)

    def settle(rows: Array, wanted: Array) -> None:
        slot[rows] = np.where(phones.holds(wanted, rows), wanted, slot[rows])

    # Habits favour liked apps, but less sharply than taste does, or they would only repeat it.
    habits = Urn(liking**0.7)
    rows = launch[motive == SCREEN]
    own_first = habits.draw(user[rows], rng.random(timeline.users)[user[rows]])
    settle(rows, np.where(rng.random(len(rows)) < 0.6, user[rows] * phones.width, own_first))
    for cue, suits in ((HEADSET, catalogue.audio), (WIFI, catalogue.video)):
        rows = launch[motive == cue]
        settle(rows, Urn(liking * suits[phones.app]).draw(user[rows], rng.random(len(rows))))
    rows = launch[motive == INSTALL]
    settle(rows, newest[rows])

    # Each pass settles the launches whose source is settled, so passes number the longest chain, not the rows.
    successors = rng.random((phones.app.size, 2))
    source = launch - np.where(motive == GO_BACK, 2, 1)
    unsettled = motive >= REPEAT
    waiting = launch[unsettled]
    while len(waiting):
        blocked = unsettled[source[waiting]]
        rows, waiting = waiting[~blocked], waiting[blocked]
        wanted = slot[source[rows]]
        moves = motive[rows] == TRANSITION
        wanted[moves] = _follow(rng, wanted[moves], phones, habits, successors)
        settle(rows, wanted)
        unsettled[rows] = False
    return slot


def _liking(rng: np.random.Generator, phones: Phones, config: Simulation) -> Array:
    """Positive weights [users, slots]: popular apps are used more, and each user departs from that in their own way."""
    personal = rng.standard_normal(phones.app.shape) * rng.uniform(0.9, 1.7, (len(phones.app), 1))
    logit = config.favourites * personal - 0.5 * config.popularity * np.log1p(phones.app)
    liking: Array = np.exp(logit - logit.max(axis=1, keepdims=True))
    return liking


def _newest_slots(timeline: Timeline, phones: Phones) -> Array:
    """For each launch, the slot that its user installed last, or -1."""
    newest = np.full(len(timeline.user), -1)
    slots = np.flatnonzero((phones.installed >= 0) & (phones.installed < len(newest)))
    newest[phones.installed.take(slots)] = slots
    return newest[latest((newest >= 0) | changes(timeline.user))]


def _motives(rng: np.random.Generator, timeline: Timeline, phones: Phones, newest: Array, config: Simulation) -> Array:
    """Draw the motive of each launch."""
    user, time = timeline.user, timeline.time
    launch = np.arange(len(user))
    earlier = launch - latest(changes(user))
    log_gap = np.log(np.maximum(np.diff(time, prepend=0), 1))
    install = np.where(newest >= 0, phones.installed.take(newest), launch)
    novelty = (newest >= 0) * 0.5 ** (launch - install) * np.exp((time[install] - time) / 600)

    odds = np.ones((TRANSITION + 1, len(user)))
    odds[SCREEN] = config.screen * 1.2 * timeline.wakes
    odds[HEADSET] = config.headset * timeline.headset * np.where(changes(timeline.headset), 4, 0.7)
    odds[WIFI] = config.wifi * timeline.wifi * np.where(changes(timeline.wifi), 1, 0.3)
    odds[INSTALL] = config.install * 5 * novelty
    odds[REPEAT] = config.repeats * (earlier >= 1) * np.interp(log_gap, np.log(_GAP_SECONDS), _REPEAT_ODDS)
    odds[GO_BACK] = config.going_back * (earlier >= 2) * np.interp(log_gap, np.log(_GAP_SECONDS), _GO_BACK_ODDS)
    odds[TRANSITION] = config.transitions * (earlier >= 1) * np.interp(log_gap, np.log([60, 1800]), [1.0, 0.3])
    odds *= rng.lognormal(0, 0.5, (len(odds), timeline.users))[:, user]
    with np.errstate(divide="ignore"):
        return gumbel_choice(rng, np.log(odds))


def _by_taste(
    rng: np.random.Generator, timeline: Timeline, phones: Phones, catalogue: Catalogue, liked: Urn, config: Simulation
) -> Array:
    """Shortlist a few apps by liking and pick the one that suits the moment, so cost does not grow with the slots."""
    user, shape = timeline.user, phones.app.shape
    launch, day = np.arange(len(user)), timeline.time / DAY
    slot = liked.draw(user, rng.random((_SHORTLIST, len(user))))

    peak = (catalogue.peak_hour[phones.app] + rng.normal(0, 3, shape)) / 24
    weekend = catalogue.weekend[phones.app] + rng.normal(0, 0.4, shape)
    suits_clock = _wave(day - peak.take(slot)) + weekend.take(slot) * is_weekend(day)
    in_fashion = _wave(day / rng.uniform(30, 200, shape).take(slot) + rng.random(shape).take(slot))
    logit = np.where(phones.holds(slot, launch), config.rhythm * suits_clock + config.drift * in_fashion, -np.inf)

    chosen = slot[gumbel_choice(rng, logit), launch]
    preinstalled = user * phones.width + rng.integers(0, PREINSTALLED, len(user))
    return np.where(phones.holds(chosen, launch), chosen, preinstalled)


def _wave(turns: Array) -> Array:
    wave: Array = np.cos(2 * np.pi * turns.astype(np.float32))
    return wave


def _follow(rng: np.random.Generator, slot: Array, phones: Phones, habits: Urn, successors: Array) -> Array:
    """The slot opened after each of `slot`: the app that follows it for everyone, or one of the user's own two."""
    user, way = slot // phones.width, rng.random(len(slot))
    common = user * phones.width + (phones.app.take(slot) + 1) % PREINSTALLED
    return np.where(way < 0.25, common, habits.draw(user, successors[slot, (way > 0.8).astype(np.intp)]))
