"""The default next-app method."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from habitcast.apps.data.task import Task
from habitcast.apps.methods.habit.examples import Examples, examples
from habitcast.apps.methods.habit.network import HabitNetwork, Scorer
from habitcast.apps.methods.neural import trainer
from habitcast.apps.methods.neural.network import FittedNetwork
from habitcast.apps.methods.runtime import BUILT_IN
from habitcast.core.errors import InputError
from habitcast.core.settings import setting
from habitcast.core.storage import folder

WEIGHTS = "weights.npz"


@dataclass(frozen=True)
class Habit(trainer.Training):
    """Scores each candidate from weighted sums over the user's own past launches."""

    epochs: int = setting(4, low=1)
    learning_rate: float = setting(6e-3, low=0, high=1)
    weight_decay: float = setting(0.05, low=0, high=1)
    anneal: bool = True
    hidden: int = setting(64, low=2, high=1024)
    #: The most launches to learn from. It bounds the time and memory of training on any log.
    sample: int = setting(100_000, low=100)
    start: str = setting("built-in", choices=("built-in", "scratch"))

    def fit(self, task: Task, seed: int) -> FittedNetwork:
        task.check_size()
        rng = np.random.default_rng(seed)
        train, valid = (
            examples(task.timeline, task.sample(targets, limit, rng), rng, self.device)
            for targets, limit in ((task.train, self.sample), (task.valid, self.sample // 10))
        )
        return self.learn(train, valid, seed)

    def learn(self, train: Examples, valid: Examples, seed: int) -> FittedNetwork:
        """Fit on examples that are ready, which may come from several logs."""
        scorer = trainer.fit(_Lesson(self, train, valid), self, seed, pretrained=self.start == "built-in")
        stream = io.BytesIO()
        np.savez(stream, allow_pickle=False, **{name: t.cpu().numpy() for name, t in scorer.state_dict().items()})
        return FittedNetwork(HabitNetwork(scorer).to(self.device).eval(), files={WEIGHTS: stream.getvalue()})


@dataclass(frozen=True)
class _Lesson:
    config: Habit
    train: Examples
    valid: Examples

    def network(self) -> Scorer:
        scorer = Scorer(self.config.hidden)
        if self.config.start == "built-in":
            weights = np.load(io.BytesIO(folder.load(BUILT_IN, "apps").files[WEIGHTS]), allow_pickle=False)
            if (hidden := len(weights["apps.weight"])) != self.config.hidden:
                raise InputError(f"The built-in weights have hidden={hidden}. For another size, set start=scratch.")
            scorer.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})
        return scorer

    def batches(self, rng: np.random.Generator) -> Sequence[Tensor]:
        return trainer.shuffled(len(self.train.label), self.config.batch, rng)

    def loss(self, network: Scorer, batch: Tensor) -> Tensor:
        return self.train.loss(network, batch)

    def validate(self, network: Scorer) -> float:
        return float(self.valid.loss(network, torch.arange(len(self.valid.label))))
