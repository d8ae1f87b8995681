"""SGFNN: Wang, Jiang, Liu, Yin and Song, "Sequence-Graph Fusion Neural Network", ECML PKDD 2023."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cosine_similarity, normalize, softplus

from habitcast.apps.data.task import Task
from habitcast.apps.methods.baselines.classifier import Baseline, Classifier, Names, Samples, embedding
from habitcast.apps.methods.baselines.sequence import TIME_SLOTS, time_slot
from habitcast.core.settings import setting

_HEADS = 8
_FALSE_LINKS = 5


@dataclass(frozen=True)
class Sgfnn(Baseline):
    """GraphSAGE over who uses which app, then Transformers across the last launches and across their channels.

    The graph is that of all training launches, not of the batch, so that no prediction depends on its neighbours.
    """

    embedding: int = setting(32, low=1, high=1024)
    #: The width of each of the 8 heads.
    head_size: int = setting(8, low=1, high=128)
    feedforward: int = setting(128, low=1, high=4096)
    dropout: float = setting(0.1, low=0, high=0.9)
    alpha: float = setting(3.0, low=0, high=100)
    link_weight: float = setting(0.003, low=0, high=100)
    hyperedge_weight: float = setting(0.002, low=0, high=100)

    def network(self, names: Names, task: Task) -> Classifier:
        user_ids, app_ids = names.ids(task.timeline)
        user, app = (task.timeline.launched(name)[task.train] for name in ("user", "app"))
        nodes = len(names.apps) + len(names.users) + 2
        links = np.divmod(np.unique((user_ids[user] + len(names.apps) + 1) * nodes + app_ids[app]), nodes)
        return _Fusion(self, names, torch.from_numpy(np.stack(links)), nodes)


class _Fusion(Classifier):
    """The graph's nodes are the app ids, and then the user ids. `links` is [2, L]: a user and an app of theirs."""

    edges: Tensor
    degree: Tensor

    def __init__(self, config: Sgfnn, names: Names, links: Tensor, nodes: int) -> None:
        size, width, steps = config.embedding, _HEADS * config.head_size, config.history
        super().__init__(width, names)
        self.config, self.first_user = config, len(names.apps) + 1
        self.register_buffer("edges", torch.cat([links, links.flip(0), torch.arange(nodes).expand(2, -1)], 1))
        self.register_buffer("degree", self.edges[0].bincount()[:, None])
        self.nodes, self.times = embedding(nodes, size), embedding(TIME_SLOTS, size)
        self.sage = nn.ModuleList(nn.Linear(2 * size, size) for _ in range(2))
        self.project = nn.Linear(3 * size, width)
        self.across_steps = nn.TransformerEncoderLayer(
            width, _HEADS, config.feedforward, config.dropout, batch_first=True
        )
        self.across_channels = nn.TransformerEncoderLayer(steps, 1, steps, config.dropout, batch_first=True)
        # Dropping single weights of the channel-by-channel attention would take most of the training time.
        self.across_channels.self_attn.dropout = 0.0
        self.collapse = nn.Linear(steps, 1)

    def forward(self, samples: Samples) -> Tensor:
        tokens = self.project(self._triples(self._propagate(), samples).flatten(2))
        steps = self.across_steps(tokens)
        fused: Tensor = self.collapse((tokens + steps).mT + self.across_channels(steps.mT))
        return fused[..., 0]

    def extra_loss(self, samples: Samples) -> Tensor:
        """Linked nodes should be alike, and so should a user, time and app that occur together."""
        nodes = self._propagate()
        user, app = nodes[samples.user + self.first_user, None], nodes[samples.apps]
        false = nodes[torch.randint(len(nodes), (len(user), _FALSE_LINKS * app.shape[1]))]
        link = torch.cat([softplus(-(user * app).sum(-1)), softplus((user * false).sum(-1))], 1).mean()
        real = normalize(self._triples(self.nodes.weight, samples), dim=-1)
        mixed = torch.stack([part[torch.randperm(len(part))] for part in real.unbind(2)], 2)
        hyperedge = _closeness(mixed) - _closeness(real)
        return self.config.link_weight * link + self.config.hyperedge_weight * hyperedge

    def _propagate(self) -> Tensor:
        """Each node after two GraphSAGE layers with the mean aggregator."""
        nodes: Tensor = self.nodes.weight
        for layer in self.sage:
            around = torch.zeros_like(nodes).index_add(0, self.edges[0], nodes.index_select(0, self.edges[1]))
            nodes = layer(torch.cat([nodes, around / self.degree], 1)).relu()
        return nodes

    def _triples(self, nodes: Tensor, samples: Samples) -> Tensor:
        """[N, T, 3, size]: the user, the time and the app at each step."""
        user, time = nodes[samples.user + self.first_user, None], self.times(time_slot(samples))[:, None]
        return torch.stack(torch.broadcast_tensors(user, time, nodes[samples.apps]), 2)


def _closeness(triples: Tensor) -> Tensor:
    return cosine_similarity(triples, triples.mean(2, keepdim=True), dim=-1).mean(-1).sum()
