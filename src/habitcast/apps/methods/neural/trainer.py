"""The one training loop for every network."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from habitcast.apps.methods.runtime import OnnxNetwork
from habitcast.core.display.progress import track
from habitcast.core.errors import InputError
from habitcast.core.pytorch import check_device, repeatable
from habitcast.core.settings import Configurable, setting
from habitcast.core.storage.folder import Contents

N = TypeVar("N", bound=nn.Module)


@dataclass(frozen=True)
class Training(Configurable):
    """Settings that every trained method has. A method's config inherits them and may change the defaults."""

    epochs: int = setting(20, low=1)
    #: Training stops after so many epochs with no better validation loss, and the best weights are kept.
    patience: int = setting(3, low=1)
    batch: int = setting(256, low=1)
    learning_rate: float = setting(1e-3, low=0, high=1)
    weight_decay: float = setting(0.0, low=0, high=1)
    #: Whether the learning rate falls in a straight line to zero over `epochs`.
    anneal: bool = False
    device: str = setting("cpu", choices=("cpu", "cuda"))

    def __post_init__(self) -> None:
        super().__post_init__()
        check_device(self.device)

    def load(self, contents: Contents) -> OnnxNetwork:
        """The forecaster that was saved as `contents`."""
        return OnnxNetwork(contents)


class Lesson(Protocol[N]):
    """A method's side of training."""

    def network(self) -> N:
        """The network to start from. PyTorch is seeded when this is called."""

    def batches(self, rng: np.random.Generator) -> Sequence[Any]:
        """One epoch, as whatever `loss` takes."""

    def loss(self, network: N, batch: Any) -> Tensor:
        """The number to minimise."""

    def validate(self, network: N) -> float:
        """The validation loss, lower being better."""


def fit(lesson: Lesson[N], config: Training, seed: int, pretrained: bool = False) -> N:
    """Train with Adam, and return the network as it was at its best validation loss, ready to predict.

    A `pretrained` network competes as it starts, so that training on a small log cannot make it worse.
    """
    rng = np.random.default_rng(seed)
    with repeatable(seed, config.device):
        network = lesson.network().to(config.device)
        optimisers = _optimisers(network, config)
        best_loss = _validate(lesson, network) if pretrained else math.inf
        best, best_epoch = copy.deepcopy(network), 0
        for epoch in track(range(config.epochs), "training"):
            batches = lesson.batches(rng)
            network.train()
            for step, batch in enumerate(track(batches, f"epoch {epoch + 1}")):
                done = (epoch + step / len(batches)) / config.epochs if config.anneal else 0
                lesson.loss(network, batch).backward()
                for optimiser in optimisers:
                    optimiser.param_groups[0]["lr"] = config.learning_rate * (1 - done)
                    optimiser.step()
                    optimiser.zero_grad()
            if (loss := _validate(lesson, network)) < best_loss:
                best, best_loss, best_epoch = copy.deepcopy(network), loss, epoch
            elif epoch - best_epoch >= config.patience:
                break
    if not math.isfinite(best_loss):
        raise InputError("Training diverged: the validation loss is not a number. Set a lower learning_rate.")
    return best


@torch.no_grad()
def _validate(lesson: Lesson[N], network: N) -> float:
    return lesson.validate(network.eval())


def _optimisers(network: nn.Module, config: Training) -> list[torch.optim.Optimizer]:
    """A sparse embedding is updated only in the rows that a batch touches, and has no weight decay."""
    sparse = [part.weight for part in network.modules() if isinstance(part, nn.Embedding) and part.sparse]
    dense = [weight for weight in network.parameters() if not any(weight is table for table in sparse)]
    adam = torch.optim.AdamW(dense, weight_decay=config.weight_decay, fused=True)
    return [adam, torch.optim.SparseAdam(sparse)] if sparse else [adam]


def shuffled(count: int, size: int, rng: np.random.Generator) -> Sequence[Tensor]:
    """The numbers below `count`, in random batches of about `size`."""
    return torch.from_numpy(rng.permutation(count)).tensor_split(math.ceil(count / size))
