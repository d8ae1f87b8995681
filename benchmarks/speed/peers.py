"""torch-rechub's DIEN and SASRec as next-app methods, so that they meet habitcast's own trainer and evaluator."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, pad
from torch_rechub.basic.features import SequenceFeature, SparseFeature
from torch_rechub.basic.initializers import RandomNormal
from torch_rechub.models.matching import SASRec
from torch_rechub.models.ranking import DIEN

from habitcast.apps import Block, Task
from habitcast.apps.data.timeline import Timeline
from habitcast.apps.methods.ctr_rad.features import Pairs, value_counts
from habitcast.apps.methods.ctr_rad.method import ClickLesson, CtrRad
from habitcast.apps.methods.neural import trainer

_FIELDS = ("app", "gap", "screen")
_CONTEXT = ("slot", "headset", "wifi", "install", "affinity", "installed")
_START = RandomNormal(0, 0.1)


class Dien(nn.Module):
    """The peer in the place of CTR-RAD's click model: the same pairs, features and sizes, and no auxiliary loss.

    With `trim`, a batch is only as long as its longest history. The peer's own loaders pad every history in full.
    Of each click it reads the `fields`.
    """

    def __init__(self, config: CtrRad, apps: int, trim: bool, fields: Sequence[str] = _FIELDS) -> None:
        super().__init__()
        self.steps = 0 if trim else config.window - 1
        sizes = dict(zip([*_FIELDS, *_CONTEXT], [apps, *value_counts(config)], strict=True))
        single = {
            name: SparseFeature(name, size + 1, config.embedding, padding_idx=0, initializer=_START)
            for name, size in sizes.items()
        }
        history, negative = (
            [SequenceFeature(kind + name, sizes[name] + 1, config.embedding, "concat", name, 0) for name in fields]
            for kind in ("past_", "other_")
        )
        context, target = ([single[name] for name in names] for names in (_CONTEXT, fields))
        self.peer = DIEN(context, history, negative, target, {"dims": [config.mlp, config.mlp * 2 // 5]}, alpha=0)
        self.peer.auxiliary = lambda *_: 0

    def columns(self, pairs: Pairs) -> dict[str, Tensor]:
        """One row for each pair, as the peer takes them."""
        clicks, length, moment, candidates = pairs
        clicks = (clicks + 1) * (torch.arange(clicks.shape[1]) < length[:, None])[..., None]
        clicks = pad(clicks, (0, 0, 0, max(0, self.steps - clicks.shape[1])))
        clicks, moment = (part.repeat_interleave(candidates.shape[1], 0) for part in (clicks, moment + 1))
        app, *own = (candidates + 1).flatten(0, 1).unbind(1)
        past = {kind + name: clicks[..., i] for kind in ("past_", "other_") for i, name in enumerate(_FIELDS)}
        return past | dict(zip([*_FIELDS, *_CONTEXT], [app, *moment.unbind(1), *own], strict=True))

    def forward(self, pairs: Pairs) -> Tensor:
        return self.peer(self.columns(pairs))[0].logit(1e-7).view(pairs.candidates.shape[:2])


class DienLesson(ClickLesson):
    """CTR-RAD's samples, learned by the peer."""

    trim = True

    def network(self) -> Dien:
        return Dien(self.method, len(self.vocabulary), self.trim)


@dataclass(frozen=True)
class PeerDien(CtrRad):
    """`ctr-rad` with the peer's network."""

    name = "torch-rechub DIEN"

    def lesson(self, task: Task, seed: int) -> ClickLesson:
        return DienLesson(self, task, seed)


class SasRec(nn.Module):
    """The peer's encoder at its default depth and length, scoring apps by their embeddings."""

    length = 50

    def __init__(self, apps: int) -> None:
        super().__init__()
        feature = SequenceFeature("seq", apps + 1, 32, "concat", padding_idx=0, initializer=_START)
        self.peer = SASRec([feature], self.length, dropout_rate=0.2)

    def states(self, history: Tensor) -> Tensor:
        """[N, T] app numbers from 1, padded on the left, to [N, T, 32]."""
        # The peer squeezes every axis of size one, so a lone history goes in twice.
        rows = history.expand(2, -1) if len(history) == 1 else history
        return self.peer.seq_forward({"seq": rows}, self.table(rows).clone())[: len(history)]

    @property
    def table(self) -> nn.Embedding:
        """The apps' embeddings."""
        return self.peer.item_emb.embed_dict["seq"]

    def forward(self, history: Tensor, candidates: Tensor) -> Tensor:
        return (self.table(candidates) @ self.states(history)[:, -1, :, None])[..., 0]

    @torch.no_grad()
    def predict(self, block: Block) -> np.ndarray:
        """Probabilities, as habitcast's evaluator asks for them."""
        history = _histories(block.timeline, block.seen.ravel(), block.user.repeat(block.seen.shape[1]), self.length)
        candidates = torch.from_numpy(block.app.repeat(block.seen.shape[1], 0) + 1)
        logits = self(history, candidates).view(block.candidates.shape)
        return logits.masked_fill(~torch.from_numpy(block.candidates), -1e4).softmax(-1).numpy()


@dataclass(frozen=True)
class PeerSasRec(trainer.Training):
    """Trained on every position with a full softmax, which suits it better than its own sampled loss."""

    name = "torch-rechub SASRec"
    epochs: int = 30
    batch: int = 32
    learning_rate: float = 5e-3

    def fit(self, task: Task, seed: int) -> SasRec:
        return trainer.fit(_SasRecLesson(task, self.batch), self, seed)


@dataclass(frozen=True)
class _SasRecLesson:
    task: Task
    batch: int

    def network(self) -> SasRec:
        return SasRec(len(self.task.timeline.apps))

    def batches(self, rng: np.random.Generator) -> Sequence[np.ndarray]:
        count = max(1, len(self.task.train) // SasRec.length // self.batch)
        return list(rng.choice(self.task.train, (count, self.batch)))

    def loss(self, network: SasRec, batch: np.ndarray, first: int = 0) -> Tensor:
        timeline = self.task.timeline
        apps = _histories(timeline, batch + 1, timeline.launched("user")[batch], SasRec.length + 1)
        logits = network.states(apps[:, :-1])[:, first:] @ network.table.weight.T
        return cross_entropy(logits.transpose(1, 2), apps[:, 1:][:, first:], ignore_index=0)

    def validate(self, network: SasRec) -> float:
        return float(self.loss(network, self.task.valid[:: 1 + len(self.task.valid) // 1500], first=-1))


def _histories(timeline: Timeline, seen: np.ndarray, user: np.ndarray, length: int) -> Tensor:
    launch = seen[:, None] + np.arange(-length, 0)
    own = launch >= timeline.first_launch[user][:, None]
    return torch.from_numpy((timeline.launched("app")[launch.clip(0)] + 1) * own)
