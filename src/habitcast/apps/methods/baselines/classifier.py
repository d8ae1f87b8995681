"""What the baselines share: their inputs, their training, and one class for each app that was seen in training."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import polars as pl
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from habitcast.apps.data.blocks import Block
from habitcast.apps.data.inputs import HOUR_MS, NONE, Floats, Ints
from habitcast.apps.data.queries import Queries
from habitcast.apps.data.task import Task
from habitcast.apps.data.timeline import Timeline
from habitcast.apps.methods.neural import trainer
from habitcast.core.settings import setting

#: The id of a user or an app that training did not see, and of a missing launch.
UNKNOWN = 0
_VALIDATION_LAUNCHES = 20_000
# So many training samples hide their user, which teaches the network what to do with a new one.
_ANONYMOUS_SHARE = 0.02


class Samples(NamedTuple):
    """`apps` [N, T] are the last launches, oldest first, `minutes` [N, T] their ages at the last, the rest [N]."""

    user: Tensor
    apps: Tensor
    minutes: Tensor
    hour: Tensor
    weekday: Tensor


@dataclass(frozen=True, eq=False)
class Names:
    """The users and apps of training, numbered from 1. They go by name, as another log numbers them differently."""

    users: pl.Series
    apps: pl.Series

    @classmethod
    def of(cls, task: Task) -> Self:
        timeline = task.timeline
        user, app = (np.unique(timeline.launched(name)[task.train]) for name in ("user", "app"))
        return cls(timeline.users.gather(user), timeline.apps.gather(app))

    def ids(self, timeline: Timeline) -> tuple[Ints, Ints]:
        """The id of each of the timeline's users, and of each of its apps."""

        def look_up(names: pl.Series, known: pl.Series) -> Ints:
            ids = {name: number for number, name in enumerate(known, 1)}
            return np.array([ids.get(name, UNKNOWN) for name in names], np.int64)

        return timeline.memo(self, lambda: (look_up(timeline.users, self.users), look_up(timeline.apps, self.apps)))


class Classifier(nn.Module):
    """`forward` turns `Samples` into [N, width], from which `output` makes a logit for each app id."""

    def __init__(self, width: int, names: Names) -> None:
        super().__init__()
        self.output = nn.Linear(width, len(names.apps) + 1)

    def extra_loss(self, samples: Samples) -> Tensor | float:
        """Whatever the method minimises besides cross-entropy."""
        return 0.0


@dataclass(frozen=True)
class Baseline(trainer.Training):
    """A classifier of the next app from the user's last launches, however long ago those were."""

    epochs: int = setting(10, low=1)
    learning_rate: float = setting(3e-3, low=0, high=1)
    weight_decay: float = setting(0.1, low=0, high=1)
    anneal: bool = True
    history: int = setting(4, low=1, high=256)
    embedding: int = setting(64, low=1, high=1024)
    #: The loss of a sample whose app is already in the top `k` is multiplied by `alpha`.
    alpha: float = setting(1.0, low=0, high=100)
    k: int = setting(1, low=1)

    def network(self, names: Names, task: Task) -> Classifier:
        """The untrained network."""
        raise NotImplementedError

    def fit(self, task: Task, seed: int) -> "FittedClassifier":
        task.check_size()
        lesson = _Lesson(self, task, seed)
        timeline = task.timeline
        new = timeline.column("opens")[timeline.launch_rows[task.valid]]
        covered = float(1 - new.sum() / (len(new) + 1))
        return FittedClassifier(self, lesson.names, trainer.fit(lesson, self, seed), covered)

    def samples(self, names: Names, timeline: Timeline, queries: Queries, index: Ints) -> Samples:
        """The inputs of the queries `index`."""
        user, (user_ids, app_ids) = queries.user[index], names.ids(timeline)
        launch = np.searchsorted(timeline.launch_rows, queries.end[index])[:, None] + np.arange(-self.history, 0)
        real = launch >= timeline.first_launch[user, None]
        row = timeline.memo(Baseline, lambda: np.r_[timeline.launch_rows, 0])[np.where(real, launch, NONE)]
        time = timeline.column("time")[row]
        day, hour = np.divmod((queries.time[index] + queries.utc_offset[index]) // HOUR_MS, 24)
        apps = np.where(real, app_ids[timeline.column("app")[row]], UNKNOWN)
        minutes = ((time[:, -1:] - time) * real / 60_000).astype(np.float32)
        arrays = (user_ids[user], apps, minutes, hour, (day + 3) % 7)
        return Samples(*(torch.from_numpy(array).to(self.device) for array in arrays))


@dataclass(frozen=True, eq=False)
class FittedClassifier:
    """The candidates share `covered`: how many validation launches were of an app that the user already had."""

    method: Baseline
    names: Names
    network: Classifier
    covered: float

    @torch.inference_mode()
    def predict(self, block: Block) -> Floats:
        hidden = self.network(self.method.samples(self.names, block.timeline, block.queries, block.index.ravel()))
        ids = torch.from_numpy(self.names.ids(block.timeline)[1][block.app]).to(hidden.device)
        output = self.network.output
        logits = hidden.view(*block.index.shape, -1) @ output.weight[ids].mT + output.bias[ids][:, None]
        # A classifier has no class for an app that it has not seen, so such an app comes last.
        logits = logits.masked_fill(ids[:, None] == UNKNOWN, -1e4).cpu()
        shares: Floats = logits.masked_fill(torch.from_numpy(~block.candidates), -1e9).softmax(-1).numpy()
        return shares * np.float32(self.covered)


class _Lesson:
    def __init__(self, method: Baseline, task: Task, seed: int) -> None:
        self.method, self.task, self.names = method, task, Names.of(task)
        timeline, valid = task.timeline, task.sample(task.valid, _VALIDATION_LAUNCHES, np.random.default_rng(seed))
        targets = np.r_[task.train, valid]
        self.samples = method.samples(self.names, timeline, Queries.before(timeline, targets), np.arange(len(targets)))
        self.label = torch.from_numpy(self.names.ids(timeline)[1][timeline.launched("app")[targets]]).to(method.device)

    def network(self) -> Classifier:
        return self.method.network(self.names, self.task)

    def batches(self, rng: np.random.Generator) -> Sequence[Tensor]:
        return trainer.shuffled(len(self.task.train), self.method.batch, rng)

    def loss(self, network: Classifier, batch: Tensor) -> Tensor:
        samples = Samples(*(part[batch] for part in self.samples))
        samples.user[torch.rand(len(batch)) < _ANONYMOUS_SHARE] = UNKNOWN
        logits, label = network.output(network(samples)), self.label[batch]
        weight = torch.where(_rank(logits, label) <= self.method.k, self.method.alpha, 1.0)
        return (weight * cross_entropy(logits, label, reduction="none")).mean() + network.extra_loss(samples)

    def validate(self, network: Classifier) -> float:
        """Minus the mean reciprocal rank. Cross-entropy would stop a method early for what `alpha` does on purpose."""
        ranks = [
            _rank(network.output(network(Samples(*(part[rows] for part in self.samples)))), self.label[rows])
            for rows in torch.split(torch.arange(len(self.task.train), len(self.label)), self.method.batch)
        ]
        return -float((1 / torch.cat(ranks)).mean())


def _rank(logits: Tensor, label: Tensor) -> Tensor:
    return (logits >= logits.gather(1, label[:, None])).sum(1)


def embedding(count: int, size: int) -> nn.Embedding:
    """Vectors for `count` ids that start small, so that a rare id adds little noise."""
    table = nn.Embedding(count, size)
    nn.init.normal_(table.weight, std=0.1)
    return table
