"""Training examples for `habit`. The features have no parameters, so they are computed once and kept."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, pad

from habitcast.apps.data.blocks import blocks
from habitcast.apps.data.inputs import Ints
from habitcast.apps.data.queries import Queries
from habitcast.apps.data.timeline import Timeline
from habitcast.apps.methods.habit.features import Describe
from habitcast.apps.methods.habit.network import Scorer
from habitcast.apps.methods.neural.network import ABSENT, tensors

#: How many candidates an example keeps. Likely ones are drawn more often.
KEPT = 12
_UNKNOWN_TIME_SHARE = 0.25
#: The first so many features are thirds of log shares, and together say which candidates are likely.
_GUIDES = 7


class Examples(NamedTuple):
    """`apps` [N, KEPT, F], `query` [N, G], `offsets` [N, KEPT], and `label` [N], where KEPT means "another app"."""

    apps: Tensor
    query: Tensor
    offsets: Tensor
    label: Tensor

    @classmethod
    def join(cls, parts: Iterable[Self]) -> Self:
        return cls(*map(torch.cat, zip(*parts, strict=True)))

    def loss(self, scorer: Scorer, rows: Tensor) -> Tensor:
        """The mean cross-entropy of the examples `rows`."""
        apps, query, offsets, label = (part.index_select(0, rows.to(part.device)) for part in self)
        return cross_entropy(scorer(apps.float(), query, offsets), label)


@torch.no_grad()
def examples(timeline: Timeline, targets: Ints, rng: np.random.Generator, device: str = "cpu") -> Examples:
    """One example for each target that has a candidate. Some hide the time, so one model serves both moments."""
    describe, slot, parts = Describe().to(device), timeline.launched("slot")[targets], []
    queries = Queries.before(timeline, targets, rng.random(len(targets)) >= _UNKNOWN_TIME_SHARE)
    for block in blocks(timeline, queries, "features"):
        apps, query, _ = describe(*tensors(block.inputs(), device))
        arrays = (block.real, block.candidates, block.holds(slot), 1 - rng.random(block.candidates.shape, np.float32))
        real, candidates, right, luck = (torch.from_numpy(array).to(device) for array in arrays)
        likely = (apps[..., :_GUIDES] * 3).exp().sum(-1).pow(0.7) * candidates
        kept, offsets = _draw(likely, right, luck)
        apps = apps.gather(2, kept[..., None].expand(-1, -1, -1, apps.shape[-1]))
        label = torch.where(right.any(-1), 0, KEPT)
        parts.append(Examples(apps.half()[real], query[real], offsets[real], label[real]))
    return Examples.join(parts)


def _draw(likely: Tensor, right: Tensor, luck: Tensor) -> tuple[Tensor, Tensor]:
    """Priority sampling: the slots to keep, the right one first, and minus the log of each one's chance of a draw.

    Added to the logits, that makes the softmax over the kept slots learn the same as one over all of them.
    """
    priority, slot = pad((likely / luck).masked_fill(right, torch.inf), (0, KEPT)).topk(KEPT + 1)
    kept = slot[..., :-1].clamp(max=likely.shape[-1] - 1)
    offsets = (priority[..., -1:] / likely.gather(-1, kept)).clamp(min=1).log()
    return kept, offsets.masked_fill(priority[..., :-1] == 0, ABSENT)
