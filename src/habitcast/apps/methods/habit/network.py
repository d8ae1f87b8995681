"""`habit` from raw events to probabilities."""

import torch
from torch import Tensor, nn

from habitcast.apps.data.inputs import CANDIDATE
from habitcast.apps.methods.habit.features import APP_FEATURES, QUERY_FEATURES, SPREAD, Describe, Features
from habitcast.apps.methods.neural.network import ABSENT


class Scorer(nn.Module):
    """The learned part: one small network, applied to each candidate."""

    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.sizes = [1, hidden, APP_FEATURES]
        self.query = nn.Sequential(nn.Linear(QUERY_FEATURES, hidden), nn.SiLU(), nn.Linear(hidden, sum(self.sizes)))
        self.apps = nn.Linear(APP_FEATURES, hidden, bias=False)
        self.head = nn.Sequential(nn.SiLU(), nn.Linear(hidden, hidden // 2), nn.SiLU(), nn.Linear(hidden // 2, 1))

    def forward(self, features: Features, offsets: Tensor) -> Tensor:
        """[..., C + 1] logits: each candidate's plus its offset, then that of an app not among them.

        The query biases the hidden layer, and also says how far to trust each feature directly.
        """
        other, bias, trust = self.query(features.query).split(self.sizes, -1)
        hidden = features.apps @ (self.apps.weight.T / SPREAD) + bias.unsqueeze(-2)
        logits = self.head(hidden) + features.apps @ (trust / SPREAD**2).unsqueeze(-1)
        return torch.cat([logits[..., 0] + offsets, other], -1)


class HabitNetwork(nn.Module):
    """What is exported: the features and the scorer."""

    def __init__(self, scorer: Scorer) -> None:
        super().__init__()
        self.describe = Describe()
        self.scorer = scorer

    def forward(self, launches: Tensor, queries: Tensor, apps: Tensor) -> Tensor:
        offsets = (1 - apps[..., CANDIDATE].float()) * ABSENT
        logits: Tensor = self.scorer(self.describe(launches, queries, apps), offsets)
        return logits.softmax(-1)[..., :-1]
