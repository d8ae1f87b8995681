"""Training samples. Features have no parameters, so they are computed once and kept in a few bytes each."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from habitcast.apps.data.blocks import blocks
from habitcast.apps.data.inputs import MAX_APPS, NONE, Ints, Vocabulary
from habitcast.apps.data.queries import Queries
from habitcast.apps.data.timeline import Timeline
from habitcast.apps.methods.ctr_rad.config import Config
from habitcast.apps.methods.ctr_rad.features import Features, Pairs, describe, pair
from habitcast.apps.methods.neural.network import tensors

_DISGUISES = 2**16


class Batch(NamedTuple):
    """Each row's first candidate is the app that was clicked. `counts` [N, C] is 0 for a draw of no candidate."""

    pairs: Pairs
    counts: Tensor


def keep_chance(share: NDArray[np.float64], tau: float) -> NDArray[np.float64]:
    """Eq. 8: the chance that a launch is a positive sample, if its app has this `share` of all launches.

    >>> keep_chance(np.array([0.1, 0.4, 0.9]), tau=0.1).round(3).tolist()
    [1.0, 0.75, 0.444]
    """
    return np.asarray(((np.sqrt(share / tau) + 1) * tau / share).clip(max=1))


class Examples:
    """The features of the launches `targets`, each asked for at the moment that `time_known` gives."""

    def __init__(
        self, config: Config, timeline: Timeline, vocabulary: Vocabulary, targets: Ints, time_known: NDArray[np.bool_]
    ) -> None:
        self.config, self.vocabulary, self.ids = config, vocabulary, timeline.app_ids(vocabulary)
        count = len(targets)
        self.slot = timeline.launched("slot")[targets]
        self.first_slot = timeline.first_slot[timeline.launched("user")[targets]]
        slots = np.searchsorted(timeline.slot_rows, timeline.launch_rows[targets]) - self.first_slot
        self.clicks = np.zeros((count, config.window - 1, 3), np.int16)
        self.length, self.installed = np.zeros((2, count), np.int16)
        self.moment = np.zeros((count, 6), np.int16)
        #: From `start[i]` on, the affinity of each slot that target i's user had by then, or -1 for a removed app.
        self.start = np.r_[0, np.cumsum(slots)]
        self.affinity = np.full(self.start[-1], NONE, np.int8)
        ranked = np.zeros(count, bool)
        # Taken apart, the queries of each moment are consecutive, and so share their history.
        for rows in (np.flatnonzero(time_known), np.flatnonzero(~time_known)):
            slot = self.slot[rows]
            for block in blocks(timeline, Queries.before(timeline, targets[rows], time_known[rows]), "features"):
                launches, queries, _ = tensors(block.inputs(), config.device)
                real, index = block.real.ravel(), rows[block.index[block.real]]
                features = describe(config, launches, queries, block.slots)
                *parts, affinity = (part.cpu().numpy()[real] for part in features)
                self.clicks[index], self.length[index], self.moment[index], self.installed[index] = parts
                row, column = np.nonzero(block.candidates[block.real])
                self.affinity[self.start[index[row]] + column] = affinity[row, column]
                # `ids` are those of the apps that first filled the slots.
                unchanged = (block.taken_over == NONE).all(-1)
                ranked[index] = (block.holds(slot).any(-1) & unchanged)[block.real]
        #: The targets that make a sample: their app was a candidate.
        self.usable = np.flatnonzero(ranked)

    def batches(self, rows: Ints, rng: np.random.Generator) -> list[Ints]:
        """`rows` in random batches of like window length, so that little of the work is on padding."""
        rows = rng.permutation(rows)
        rows = rows[np.argsort(-self.length[rows], kind="stable")]
        size = self.config.batch
        return [rows[start : start + size] for start in rng.permutation(range(0, len(rows), size))]

    def batch(self, rows: Ints, rng: np.random.Generator, disguises: Ints) -> Batch:
        """The samples `rows`, longest first, each with fresh negatives from the user's other apps."""
        start, clicked = self.start[rows, None], self.slot[rows, None]
        others = self.start[rows + 1, None] - start - 1
        drawn = (rng.random((len(rows), self.config.negatives)) * others).astype(np.int64)
        slots = np.hstack([clicked, np.minimum(drawn + (drawn >= clicked), others)])
        affinity = self.affinity[start + slots]
        counts = (affinity != NONE) & ((slots != clicked) | (np.arange(slots.shape[1]) == 0))
        first_slot, shift = self.first_slot[rows, None], rng.integers(_DISGUISES, size=(len(rows), 1))

        def tensor(array: NDArray[np.generic]) -> Tensor:
            return torch.from_numpy(array.astype(np.int64)).to(self.config.device)

        def ids(slot: Tensor) -> Tensor:
            place = slot.cpu().numpy()
            spare = disguises[shift + place]
            return tensor(np.where(spare == NONE, self.ids[first_slot + place], spare))

        clicks = self.clicks[rows, : max(1, self.length[rows[0]])]
        parts = (clicks, self.length[rows], self.moment[rows], self.installed[rows], affinity.clip(0))
        return Batch(pair(Features(*map(tensor, parts)), tensor(slots), ids), tensor(counts))

    def disguises(self, rate: float, rng: np.random.Generator) -> Ints:
        """Spare ids at `rate`, and -1 elsewhere. Each sample lays its slots along them from a random place.

        Devices hand out the first spare ids most, so those are drawn most.
        """
        hidden, luck = rng.random((2, _DISGUISES + MAX_APPS))
        earlier = ((self.vocabulary.spares + 1) ** luck).astype(np.int64) - 1
        return np.where(hidden < rate, self.vocabulary.spare(earlier), NONE)
