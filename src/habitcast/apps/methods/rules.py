"""The five rules that launchers use. Each orders the candidates from a user's whole history."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from habitcast.apps.data.blocks import Block
from habitcast.apps.data.inputs import APP, MAX_APPS, NONE, Floats, Ints
from habitcast.apps.data.task import Task
from habitcast.apps.data.timeline import Timeline
from habitcast.core.settings import Configurable, setting
from habitcast.core.storage.folder import Contents

Scores = NDArray[np.float64] | Ints
_FITTED_PLACES = 32
_FITTED_TARGETS = 10_000


@dataclass(frozen=True)
class Rule(Configurable, ABC):
    """A rule gives an order. Fitting only counts how often each place is right, which serves as its probability."""

    @abstractmethod
    def scores(self, block: Block) -> Scores:
        """[U, Q, C], higher first. Ties go to the app used last."""

    def places(self, block: Block) -> Ints:
        """[U, Q, C]: each slot's place in the order, from 0."""
        return _places(block, self.scores(block))

    def fit(self, task: Task, seed: int) -> "FittedRule":
        targets = task.sample(task.valid, _FITTED_TARGETS, np.random.default_rng(seed))
        hits = np.zeros(_FITTED_PLACES, np.int64)
        for block, right in task.blocks(targets):
            hits += np.bincount(self.places(block)[right], minlength=_FITTED_PLACES)[:_FITTED_PLACES]
        return FittedRule(self, sorted(hits.tolist(), reverse=True), len(targets))

    def load(self, contents: Contents) -> "FittedRule":
        """The forecaster that was saved as `contents`."""
        return FittedRule(self, **contents.manifest["rule"])


@dataclass(frozen=True)
class FittedRule:
    """A rule, and how many of `targets` launches each of its first places caught."""

    rule: Rule
    hits: list[int]
    targets: int

    def predict(self, block: Block) -> Floats:
        # The falling pseudo-count keeps the order strict, also where no launch was counted.
        counts = 5 / np.arange(1, MAX_APPS + 1) ** 2 + np.pad(self.hits, (0, MAX_APPS - len(self.hits)))
        shares: Floats = (counts / (self.targets + 10)).astype(np.float32)
        return shares[self.rule.places(block)]

    def contents(self) -> Contents:
        return Contents({"rule": {"hits": self.hits, "targets": self.targets}}, {})


class MostFrequent(Rule):
    """By the number of launches so far."""

    def scores(self, block: Block) -> Scores:
        return _history(block, 0).count(block)


class MostRecent(Rule):
    """By last use."""

    def scores(self, block: Block) -> Scores:
        return np.zeros(block.candidates.shape)


class Previous(MostRecent):
    """By last use, with the first two swapped: the app to go back to comes first."""

    def scores(self, block: Block) -> Scores:
        return np.where(_places(block, super().scores(block)) == 1, 1, 0)


class Markov(Rule):
    """By what followed the last two apps, backing off to the last one, and then to all launches."""

    def scores(self, block: Block) -> Scores:
        share = np.zeros(block.candidates.shape)
        for order in range(3):
            counts = _history(block, order).count(block)
            share = (counts + 5 * share) / (counts.sum(-1, keepdims=True) + 5)
        return share


@dataclass(frozen=True)
class Frecency(Rule):
    """Each launch moves its app's weight toward 1 by `rate`, and shrinks the other weights by as much.

    >>> Frecency(rate=0.1).rate
    0.1
    """

    rate: float = setting(0.03, low=1e-6, high=0.99)

    def scores(self, block: Block) -> Scores:
        history, fading = _history(block, 0), -np.log1p(-self.rate)

        def log_weights() -> NDArray[np.float64]:
            """Just after each launch. One running sum serves all apps: a long step between them clears it."""
            same_app = np.diff(history.keys // history.size, prepend=NONE) == 0
            clock = np.cumsum(np.where(same_app, np.diff(history.keys, prepend=0) * fading, 40).clip(max=40))
            return np.asarray(np.logaddexp.accumulate(clock) - clock)

        weights = block.timeline.memo(self, log_weights)
        last = history.last(block)
        return np.where(last == NONE, -np.inf, weights[history.before(block) - 1] + last * fading)


class _History:
    """Launches sorted by the `order` apps before them, their app and their number, so that bisection counts them."""

    def __init__(self, timeline: Timeline, order: int) -> None:
        self.timeline, self.order = timeline, order
        user, slot = timeline.launched("user"), timeline.launched("slot")
        launch = np.arange(len(user))
        self.size = len(user) + 1
        groups, group = np.unique(self._context(user, launch) + slot, return_inverse=True)
        # A last entry that nothing matches keeps every look-up in range.
        self.groups = np.r_[groups, np.iinfo(np.int64).max]
        self.keys = np.r_[np.sort(group * self.size + launch), (len(groups) + 1) * self.size]
        self.starts = np.searchsorted(self.keys, np.arange(len(self.groups)) * self.size)

    def before(self, block: Block) -> Ints:
        """[U, Q, C]: the place in `keys` just after the slot's last launch in the query's context."""
        return np.searchsorted(self.keys, self._group(block) * self.size + block.seen[..., None])

    def count(self, block: Block) -> Ints:
        """[U, Q, C]: how many launches the slot's app has had in that context."""
        group = self._group(block)
        if not len(self.timeline.eviction_rows):
            return self.before(block) - self.starts[group]
        arrived = np.searchsorted(self.timeline.launch_rows, block.taken_over)
        return self.before(block) - np.searchsorted(self.keys, group * self.size + arrived)

    def last(self, block: Block) -> Ints:
        """[U, Q, C]: the number of that launch, or -1."""
        place = self.before(block)
        return np.where(place > self.starts[self._group(block)], self.keys[place - 1] % self.size, NONE)

    def _group(self, block: Block) -> Ints:
        wanted = self._context(block.user[:, None], block.seen)[..., None] + np.arange(block.slots)
        group = np.searchsorted(self.groups, wanted)
        return np.where(self.groups[group] == wanted, group, len(self.groups) - 1)

    def _context(self, user: Ints, launch: Ints) -> Ints:
        key = user
        for back in range(1, self.order + 1):
            earlier = np.where(launch - back >= self.timeline.first_launch[user], launch - back, NONE)
            key = key * (MAX_APPS + 1) + self.timeline.launches[earlier, APP] + 1
        return key * MAX_APPS


def _history(block: Block, order: int) -> _History:
    return block.timeline.memo((_History, order), lambda: _History(block.timeline, order))


def _places(block: Block, scores: Scores) -> Ints:
    order = np.lexsort((-_history(block, 0).last(block), -scores, ~block.candidates))
    places = np.empty_like(order)
    np.put_along_axis(places, order, np.arange(block.slots), axis=-1)
    return places
