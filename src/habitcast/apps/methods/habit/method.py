"""The default next-app method."""

import io
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from habitcast.apps.data.task import Task
from habitcast.apps.methods.habit import tables
from habitcast.apps.methods.habit.examples import Examples, examples
from habitcast.apps.methods.habit.features import Features
from habitcast.apps.methods.habit.network import Frozen, HabitNetwork, Personal, Scorer, Step
from habitcast.apps.methods.neural import trainer
from habitcast.apps.methods.neural.export import either_count, example_inputs, joined, serialised, to_onnx, trace
from habitcast.apps.methods.neural.network import FittedNetwork
from habitcast.apps.methods.runtime import BUILT_IN, DESCRIBE, GRAPH, LEARN, SCORE, TABLES, WEIGHTS
from habitcast.core.errors import InputError
from habitcast.core.settings import setting
from habitcast.core.storage import folder


@dataclass(frozen=True)
class Habit(trainer.Training):
    """Scores each candidate from weighted sums over the user's own past launches.

    Args:
        epochs: The most passes over the examples.
        patience: Training stops after so many epochs with no better validation loss.
        batch: Launches in a training step.
        learning_rate: AdamW's rate at the start.
        weight_decay: AdamW's decay.
        anneal: Whether the rate falls in a straight line to zero over `epochs`.
        device: `"cpu"` or `"cuda"`.
        hidden: The width of the scorer. Any but the default needs `start="scratch"`.
        sample: The most launches to learn from. It bounds the time and memory of training on any log.
        start: `"built-in"` starts from the shipped weights, and keeps them unless it beats them. `"scratch"` does not.

    >>> Habit(epochs=2).epochs
    2
    """

    epochs: int = setting(4, low=1)
    learning_rate: float = setting(6e-3, low=0, high=1)
    weight_decay: float = setting(0.05, low=0, high=1)
    anneal: bool = True
    hidden: int = setting(64, low=2, high=1024)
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
        return FittedHabit.of(scorer.to(self.device))


@dataclass(frozen=True, eq=False)
class FittedHabit(FittedNetwork):
    """Its folder also has the graphs that learn, and the tables and weights for a port."""

    network: HabitNetwork
    can_learn = True

    @classmethod
    def of(cls, scorer: Scorer) -> Self:
        """Round the weights to float16, which halves what a phone has to carry and costs no accuracy."""
        return cls(HabitNetwork(scorer.half().float()).eval())

    def files(self) -> dict[str, bytes]:
        scorer, weights = self.network.cpu().rank.scorer, io.BytesIO()
        arrays = {name: layer.detach().half().numpy() for name, layer in scorer.layers.items()}
        np.savez(weights, allow_pickle=False, **arrays)

        personal, describe = Personal(scorer), either_count(self.network.describe, Features._fields)
        features = self.network.describe(*example_inputs().values())._asdict()
        users, count = features["context"].shape[:2]
        learned = {"numbers": torch.zeros(users, 4, len(personal.start)), "lessons": torch.zeros(users).long()}
        launched = {**features, "chosen": torch.zeros(users, count).long(), **learned}
        return {
            GRAPH: serialised(joined(describe, trace(Frozen(scorer), features, ["probabilities"]))),
            DESCRIBE: serialised(describe),
            SCORE: to_onnx(personal, {**features, "change": learned["numbers"][:, 0]}, ["probabilities"]),
            LEARN: to_onnx(Step(scorer), launched, ["new_numbers", "new_lessons"]),
            TABLES: json.dumps(tables.as_json(scorer.hidden), separators=(",", ":")).encode(),
            WEIGHTS: weights.getvalue(),
        }


def shipped_scorer() -> Scorer:
    """The weights that ship in the package, ready to train."""
    weights = np.load(io.BytesIO(folder.load(BUILT_IN, "apps").files[WEIGHTS]), allow_pickle=False)
    scorer = Scorer(len(weights["context_bias"]))
    scorer.layers.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})
    return scorer


@dataclass(frozen=True)
class _Lesson:
    config: Habit
    train: Examples
    valid: Examples

    def network(self) -> Scorer:
        if self.config.start == "scratch":
            return Scorer(self.config.hidden)
        scorer = shipped_scorer()
        if scorer.hidden != self.config.hidden:
            raise InputError(f"The built-in weights have hidden={scorer.hidden}. For another size, set start=scratch.")
        return scorer

    def batches(self, rng: np.random.Generator) -> Sequence[Tensor]:
        return trainer.shuffled(len(self.train.label), self.config.batch, rng)

    def loss(self, network: Scorer, batch: Tensor) -> Tensor:
        return self.train.loss(network, batch)

    def validate(self, network: Scorer) -> float:
        return float(self.valid.loss(network, torch.arange(len(self.valid.label))))
