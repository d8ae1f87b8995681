"""DNN, RNN-Attention and AppUsage2Vec, all from Zhao et al., "AppUsage2Vec", ICDE 2019."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, one_hot

from habitcast.apps.data.task import Task
from habitcast.apps.methods.baselines.classifier import UNKNOWN, Baseline, Classifier, Names, Samples, embedding
from habitcast.core.settings import setting

#: Each hour of a working day, and of a weekend day.
TIME_SLOTS = 48


def time_slot(samples: Samples) -> Tensor:
    """[N] numbers below `TIME_SLOTS`."""
    return samples.hour + 24 * (samples.weekday > 4)


@dataclass(frozen=True)
class Dnn(Baseline):
    """Two hidden layers over the user, the time and the last apps."""

    embedding: int = setting(100, low=1, high=1024)
    hidden: int = setting(200, low=1, high=4096)

    def network(self, names: Names, task: Task) -> Classifier:
        return _DnnNetwork(self, names)


class _DnnNetwork(Classifier):
    def __init__(self, config: Dnn, names: Names) -> None:
        size, hidden = config.embedding, config.hidden
        super().__init__(hidden, names)
        self.users, self.apps = embedding(len(names.users) + 1, size), embedding(len(names.apps) + 1, size)
        self.times = embedding(TIME_SLOTS, size)
        first = nn.Linear((config.history + 2) * size, hidden)
        self.layers = nn.Sequential(first, nn.ReLU(), nn.Linear(hidden, hidden), nn.ReLU())

    def forward(self, samples: Samples) -> Tensor:
        parts = [self.users(samples.user), self.times(time_slot(samples)), self.apps(samples.apps).flatten(1)]
        hidden: Tensor = self.layers(torch.cat(parts, 1))
        return hidden


@dataclass(frozen=True)
class RnnAttention(Baseline):
    """A GRU over the last apps, and a learned weighted sum of its states."""

    learning_rate: float = setting(0.01, low=0, high=1)
    history: int = setting(8, low=1, high=256)
    hidden: int = setting(64, low=1, high=4096)

    def network(self, names: Names, task: Task) -> Classifier:
        return _RnnNetwork(self, names)


class _RnnNetwork(Classifier):
    def __init__(self, config: RnnAttention, names: Names) -> None:
        hidden = config.hidden
        super().__init__(hidden, names)
        self.apps = embedding(len(names.apps) + 1, config.embedding)
        self.gru = nn.GRU(config.embedding, hidden, batch_first=True)
        self.score = nn.Sequential(nn.Linear(hidden, hidden), nn.Tanh(), nn.Linear(hidden, 1, bias=False))

    def forward(self, samples: Samples) -> Tensor:
        states: Tensor = self.gru(self.apps(samples.apps))[0]
        weights: Tensor = self.score(states).masked_fill(samples.apps[..., None] == UNKNOWN, -1e4).softmax(1)
        return (weights * states).sum(1)


@dataclass(frozen=True)
class AppUsage2Vec(Baseline):
    """Attention over the last apps and their ages, a tower each for that and for the user, and then the time."""

    epochs: int = setting(30, low=1)
    learning_rate: float = setting(2e-3, low=0, high=1)
    weight_decay: float = setting(0.0, low=0, high=1)
    anneal: bool = False

    def network(self, names: Names, task: Task) -> Classifier:
        return _TwoTowers(self, names)


class _TwoTowers(Classifier):
    def __init__(self, config: AppUsage2Vec, names: Names) -> None:
        size = config.embedding
        super().__init__(size + 7 + 24, names)
        self.users, self.apps = embedding(len(names.users) + 1, size), embedding(len(names.apps) + 1, size)
        self.attention = nn.Linear(config.history * (size + 1), config.history)
        self.user_tower, self.app_tower = (
            nn.Sequential(nn.Linear(size, size), nn.Tanh(), nn.Linear(size, size), nn.Tanh()) for _ in range(2)
        )

    def forward(self, samples: Samples) -> Tensor:
        apps = self.apps(samples.apps)
        # A night's worth of raw minutes would saturate the tanh.
        aged = torch.cat([apps, samples.minutes.log1p()[..., None]], -1)
        weights = normalize(self.attention(aged.flatten(1)).tanh(), p=1)
        joint = self.user_tower(self.users(samples.user)) * self.app_tower((weights[..., None] * apps).sum(1))
        return torch.cat([joint, one_hot(samples.weekday, 7), one_hot(samples.hour, 24)], 1)
