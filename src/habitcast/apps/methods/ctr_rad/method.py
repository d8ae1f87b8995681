"""The three `ctr-rad` methods, and how they are trained."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from habitcast.apps.data.blocks import blocks
from habitcast.apps.data.inputs import DAY_MS, Ints, Vocabulary
from habitcast.apps.data.queries import Queries
from habitcast.apps.data.task import Task
from habitcast.apps.methods.ctr_rad.config import Config
from habitcast.apps.methods.ctr_rad.encoders import Bst, Dien, Din, Encoder
from habitcast.apps.methods.ctr_rad.examples import Batch, Examples, keep_chance
from habitcast.apps.methods.ctr_rad.network import ClickModel, CtrNetwork
from habitcast.apps.methods.neural import trainer
from habitcast.apps.methods.neural.network import FittedNetwork, tensors
from habitcast.core.errors import InputError
from habitcast.core.settings import setting

_VALIDATION_LAUNCHES = 20_000
_CALIBRATION_LAUNCHES = 3_000


@dataclass(frozen=True)
class ClickMethod(Config):
    """CTR-RAD around any encoder of the click window."""

    def encoder(self) -> Encoder:
        """An untrained encoder for embeddings of size 3d."""
        raise NotImplementedError

    def loss(self, model: ClickModel, batch: Batch) -> Tensor:
        """What training minimises."""
        return click_loss(model, batch)

    def targets(self, task: Task) -> Ints:
        """The training launches within `train_days` of their user's last."""
        if not self.train_days:
            return task.train
        user, time = (task.timeline.launched(name)[task.train] for name in ("user", "time"))
        last = time[np.searchsorted(user, user, side="right") - 1]
        return task.train.compress(last - time <= self.train_days * DAY_MS)

    def lesson(self, task: Task, seed: int) -> "ClickLesson":
        """The samples, and the network that learns them."""
        return ClickLesson(self, task, seed)

    def fit(self, task: Task, seed: int) -> FittedNetwork:
        lesson = self.lesson(task, seed)
        network = CtrNetwork(self, trainer.fit(lesson, self, seed)).to(self.device).eval()
        _calibrate(network, task, lesson.vocabulary, seed)
        return FittedNetwork(network, lesson.vocabulary)


@dataclass(frozen=True)
class CtrRad(ClickMethod):
    """CTR-RAD as published, with DIEN. docs/ctr-rad.md lists its settings.

    >>> CtrRad(window=8, wifi=False).window
    8
    """

    #: The weight of DIEN's auxiliary loss, which CTR-RAD leaves out.
    auxiliary: float = setting(0.0, low=0, high=100)

    def encoder(self) -> Dien:
        return Dien(3 * self.embedding, self.hidden)

    def loss(self, model: ClickModel, batch: Batch) -> Tensor:
        if not self.auxiliary:
            return click_loss(model, batch)
        clicks, length, _, candidates = batch.pairs
        others = clicks.clone()
        others[..., 0] = candidates[:, 1:2, 0]
        extra = cast(Dien, model.encoder).auxiliary_loss(model.embed(clicks), length, model.embed(others))
        return click_loss(model, batch) + self.auxiliary * extra


@dataclass(frozen=True)
class CtrRadDin(ClickMethod):
    """CTR-RAD with DIN in DIEN's place."""

    def encoder(self) -> Din:
        return Din(3 * self.embedding, self.hidden)


@dataclass(frozen=True)
class CtrRadBst(ClickMethod):
    """CTR-RAD with BST in DIEN's place."""

    heads: int = setting(4, low=1, high=32)

    def encoder(self) -> Bst:
        return Bst(3 * self.embedding, self.hidden, self.heads)


def click_loss(model: ClickModel, batch: Batch) -> Tensor:
    """Eq. 10."""
    logits = model(batch.pairs)
    clicked = torch.zeros_like(logits)
    clicked[:, 0] = 1
    return binary_cross_entropy_with_logits(logits, clicked, batch.counts, reduction="sum") / batch.counts.sum()


class ClickLesson:
    """A batch is an array of sample numbers, and each sample makes 1 + `negatives` pairs."""

    def __init__(self, method: ClickMethod, task: Task, seed: int) -> None:
        task.check_size()
        timeline, targets = task.timeline, method.targets(task)
        self.method, self.rng = method, np.random.default_rng([seed, 1])
        app = timeline.launched("app")
        clicks = np.bincount(app[targets], minlength=len(timeline.apps))
        self.vocabulary = Vocabulary(timeline.apps.gather(np.flatnonzero(clicks)).to_list(), method.spares)

        def examples(targets: Ints) -> tuple[Ints, Examples]:
            again = task.sample(targets, int(len(targets) * method.unknown_time) + 1, self.rng)
            both = np.r_[targets, again]
            return both, Examples(method, timeline, self.vocabulary, both, np.arange(len(both)) < len(targets))

        asked, self.train = examples(targets)
        self.chance = keep_chance(clicks[app[asked[self.train.usable]]] / len(targets), method.tau)  # Eq. 9
        self.disguises = self.train.disguises(method.spare_rate, self.rng)
        valid = examples(task.sample(task.valid, _VALIDATION_LAUNCHES, self.rng))[1]
        if not (len(self.train.usable) and len(valid.usable)):
            raise InputError(
                "There is no click to learn from or to validate on: the launches are all of apps new to their user. "
                "Check that --app names a column of apps, or give a longer log."
            )
        plain = valid.disguises(0, self.rng)
        self.valid = [valid.batch(rows, self.rng, plain) for rows in valid.batches(valid.usable, self.rng)]

    def network(self) -> ClickModel:
        return ClickModel(self.method, self.method.encoder(), len(self.vocabulary))

    def batches(self, rng: np.random.Generator) -> Sequence[Ints]:
        return self.train.batches(self.train.usable[rng.random(len(self.chance)) < self.chance], rng)

    def loss(self, network: ClickModel, batch: Ints) -> Tensor:
        return self.method.loss(network, self.train.batch(batch, self.rng, self.disguises))

    def validate(self, network: ClickModel) -> float:
        losses = [float(click_loss(network, batch)) for batch in self.valid]
        return float(np.average(losses, weights=[int(batch.counts.sum()) for batch in self.valid]))


def _calibrate(network: CtrNetwork, task: Task, vocabulary: Vocabulary, seed: int) -> None:
    """Rank all candidates of some validation launches, each at one of the two moments, and fit to the outcome."""
    rng, timeline, device = np.random.default_rng(seed), task.timeline, network.config.device
    targets = task.sample(np.setdiff1d(task.valid, timeline.first_launch), _CALIBRATION_LAUNCHES, rng)
    queries = Queries.before(timeline, targets, rng.random(len(targets)) < 0.5)
    slot, width = timeline.launched("slot")[targets], int(np.diff(timeline.first_slot).max())
    logits, candidate, right = (np.zeros((len(targets), width), kind) for kind in (np.float32, bool, bool))
    for block in blocks(timeline, queries, "calibrating"):
        with torch.no_grad():
            scores = network.logits(*tensors(block.inputs(vocabulary), device)).cpu().numpy()
        for table, part in ((logits, scores), (candidate, block.candidates), (right, block.holds(slot))):
            table[block.index[block.real], : block.slots] = part[block.real]
    arrays = (logits, candidate, queries.time_known, right)
    network.calibration.fit(*(torch.from_numpy(array).to(device) for array in arrays))
