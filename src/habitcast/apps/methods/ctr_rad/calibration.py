"""From click-through rates, which sampling and suppression distort, to the chance of being the next app."""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from habitcast.apps.methods.neural.network import ABSENT


class Calibration(nn.Module):
    """A softmax over the candidates and "another app", with three numbers for each moment. It keeps their order."""

    def __init__(self) -> None:
        super().__init__()
        self.numbers = nn.Parameter(torch.zeros(2, 3))

    def forward(self, logits: Tensor, candidate: Tensor, time_known: Tensor) -> Tensor:
        """[..., C] logits and flags, and [...] moments, to [..., C + 1] logits. The last is that of another app."""
        sharpness, other, growth = self.numbers[time_known].split(1, -1)
        candidate = candidate.float()
        other = other + growth * candidate.sum(-1, keepdim=True).log1p()
        return torch.cat([logits * sharpness.exp() + (1 - candidate) * ABSENT, other], -1)

    def fit(self, logits: Tensor, candidate: Tensor, time_known: Tensor, right: Tensor) -> None:
        """Maximise the likelihood of N launches. `right` [N, C] marks each one's app, if that was a candidate."""
        label = torch.cat([right, ~right.any(1, keepdim=True)], 1).long().argmax(1)
        optimiser = torch.optim.LBFGS([self.numbers], max_iter=30, line_search_fn="strong_wolfe")

        def loss() -> Tensor:
            optimiser.zero_grad()
            # The weak prior keeps the numbers finite where, say, no launch was of another app.
            prior = self.numbers.square().sum() / (10 * len(label))
            value = cross_entropy(self(logits, candidate, time_known), label) + prior
            value.backward()
            return value

        optimiser.step(loss)
