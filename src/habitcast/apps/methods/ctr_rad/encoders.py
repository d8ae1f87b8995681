"""Three ways to sum up the click window for each candidate: DIEN, DIN and BST.

Each takes `clicks` [N, T, E], `length` [N] in falling order, and `targets` [N, C, E], and gives [N, C, `width`].
Whatever does not depend on the candidate is computed once for all of them.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu, softplus

from habitcast.apps.methods.neural.network import ABSENT


class Encoder(nn.Module):
    """`width` is the size of the summary."""

    width: int


class Dien(Encoder):
    """Deep Interest Evolution Network: a GRU, bilinear attention, and a GRU whose update gate the attention scales."""

    def __init__(self, size: int, hidden: int) -> None:
        super().__init__()
        self.width = hidden
        self.gru = nn.GRU(size, hidden, batch_first=True)
        self.attention = nn.Linear(hidden, size, bias=False)
        self.from_input = nn.ModuleList(nn.Linear(hidden, hidden) for _ in range(3))
        self.from_state = nn.ModuleList(nn.Linear(hidden, hidden, bias=False) for _ in range(3))
        self.expected = nn.Linear(hidden, size, bias=False)

    def forward(self, clicks: Tensor, length: Tensor, targets: Tensor) -> Tensor:
        interests = self.gru(clicks)[0]
        scores = self.attention(interests) @ targets.transpose(1, 2) + _padding(clicks, length)[..., None]
        gates = [layer(interests)[:, :, None] for layer in self.from_input]
        return _fold(self._evolve, self.width, length, targets, scores.softmax(1)[..., None], *gates)

    def _evolve(self, state: Tensor, attention: Tensor, *gates: Tensor) -> Tensor:
        """One AUGRU step in the form of the DIEN paper: a click with no attention leaves the state as it is."""
        reset, update, fresh = (layer(state) for layer in self.from_state)
        proposal = (gates[2] + (gates[0] + reset).sigmoid() * fresh).tanh()
        evolved: Tensor = state + attention * ((gates[1] + update).sigmoid() * (proposal - state))
        return evolved

    def auxiliary_loss(self, clicks: Tensor, length: Tensor, others: Tensor) -> Tensor:
        """DIEN's second loss: each GRU state should accept the next click, and reject its like in `others`."""
        expected = self.expected(self.gru(clicks)[0][:, :-1])
        losses = softplus(-(expected * clicks[:, 1:]).sum(-1)) + softplus((expected * others[:, 1:]).sum(-1))
        real = _padding(clicks, length)[:, 1:] == 0
        return (losses * real).sum() / real.sum().clamp(min=1)


class Din(Encoder):
    """Deep Interest Network: a small network weighs each click against the candidate, and the clicks are summed."""

    def __init__(self, size: int, hidden: int) -> None:
        super().__init__()
        self.width = size
        # One layer on [click, target, click * target], in three parts. DIN's click - target would add nothing to it.
        self.click, self.target, self.product = (nn.Linear(size, hidden) for _ in range(3))
        self.weight = nn.Sequential(nn.PReLU(), nn.Linear(hidden, 1))

    def forward(self, clicks: Tensor, length: Tensor, targets: Tensor) -> Tensor:
        own = self.target(targets)

        def add(total: Tensor, click: Tensor) -> Tensor:
            rows = click.shape[0]
            weight: Tensor = self.weight(self.click(click) + own[:rows] + self.product(click * targets[:rows]))
            return total + weight * click

        return _fold(add, self.width, length, targets, clicks[:, :, None])


class Bst(Encoder):
    """Behavior Sequence Transformer: one layer over the clicks and the candidate, read at the candidate.

    A click's gap is its position, as in that paper. Only the outputs that are read are computed.
    """

    def __init__(self, size: int, hidden: int, heads: int) -> None:
        super().__init__()
        self.width, self.heads, self.head_size = size, heads, -(-hidden // heads)
        self.query, self.key, self.value = (nn.Linear(size, heads * self.head_size) for _ in range(3))
        self.mix = nn.Linear(heads * self.head_size, size)
        self.widen, self.narrow = nn.Linear(size, 2 * size), nn.Linear(2 * size, size)
        self.attended, self.fed = nn.LayerNorm(size), nn.LayerNorm(size)

    def forward(self, clicks: Tensor, length: Tensor, targets: Tensor) -> Tensor:
        def by_head(layer: nn.Module, tokens: Tensor) -> Tensor:
            projected: Tensor = layer(tokens)
            return projected.reshape(*tokens.shape[:2], self.heads, self.head_size).transpose(1, 2)

        query = by_head(self.query, targets) * self.head_size**-0.5
        past = query @ by_head(self.key, clicks).transpose(2, 3) + _padding(clicks, length)[:, None, None]
        own = (query * by_head(self.key, targets)).sum(-1, keepdim=True)
        weights = torch.cat([past, own], -1).softmax(-1)
        read = weights[..., :-1] @ by_head(self.value, clicks) + weights[..., -1:] * by_head(self.value, targets)
        token = self.attended(targets + self.mix(read.transpose(1, 2).flatten(2)))
        summary: Tensor = self.fed(token + self.narrow(leaky_relu(self.widen(token))))
        return summary


def _padding(clicks: Tensor, length: Tensor) -> Tensor:
    """[N, T]: 0 at a click, and `ABSENT` after the last."""
    return (torch.arange(clicks.shape[1], device=length.device) >= length[:, None]) * ABSENT


def _fold(step: Callable[..., Tensor], width: int, length: Tensor, targets: Tensor, *sequences: Tensor) -> Tensor:
    """[N, C, width]: from zeros, `step(state, *values)` for each click of the [N, T, ...] `sequences`.

    Most windows are short, so a row leaves the work when its clicks are used up. The longest rows come first.
    """
    state, finished = targets.new_zeros(targets.shape[0], 1, width), []
    for place, values in enumerate(zip(*(sequence.unbind(1) for sequence in sequences), strict=True)):
        rows = (length > place).sum()
        finished.append(state[rows:])
        state = step(state[:rows], *(value[:rows] for value in values))
    # Rows with no click still have the one state that all their candidates began with.
    return torch.cat([state, *finished[:0:-1], finished[0].repeat(1, targets.shape[1], 1)])
