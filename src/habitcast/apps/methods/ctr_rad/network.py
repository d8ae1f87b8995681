"""CTR-RAD from raw events to probabilities (sections 3.2.2 and 3.3)."""

from itertools import accumulate

import torch
from torch import Tensor, nn

from habitcast.apps.data.inputs import APP_ID, CANDIDATE, TIME_KNOWN
from habitcast.apps.methods.ctr_rad.calibration import Calibration
from habitcast.apps.methods.ctr_rad.config import Config
from habitcast.apps.methods.ctr_rad.encoders import Encoder
from habitcast.apps.methods.ctr_rad.features import Features, Pairs, describe, pair, value_counts

# From so many ids on, updating only the rows that a batch touches is faster than updating the whole table.
_SPARSE_FROM = 20_000


class ClickModel(nn.Module):
    """The learned part (Fig. 2): embeddings, an encoder of the click window, and an MLP."""

    starts: Tensor

    def __init__(self, config: Config, encoder: Encoder, ids: int) -> None:
        super().__init__()
        size, first, second = config.embedding, config.mlp, config.mlp * 2 // 5
        *starts, values = accumulate(value_counts(config), initial=0)
        self.apps = nn.Embedding(ids, size, sparse=ids >= _SPARSE_FROM)
        # All other features share one table, each with its own range of rows.
        self.values = nn.Embedding(values, size)
        self.register_buffer("starts", torch.tensor(starts), persistent=False)
        # Apps must be told apart from the start, whereas a rare value of another feature should add little noise.
        nn.init.normal_(self.apps.weight, std=0.3)
        nn.init.normal_(self.values.weight, std=0.03)
        self.encoder = encoder
        # The MLP's first layer is in two parts, as the moment is the same for every candidate.
        self.candidate = nn.Linear(encoder.width + 3 * size, first, bias=False)
        self.moment = nn.Linear(6 * size, first)
        self.head = nn.Sequential(nn.ReLU(True), nn.Linear(first, second), nn.ReLU(), nn.Linear(second, 1))

    def embed(self, clicks: Tensor) -> Tensor:
        """e(1:n): [N, T, 3] to [N, T, 3d]."""
        return torch.cat([self.apps(clicks[..., 0]), self.values(clicks[..., 1:] + self.starts[:2]).flatten(2)], -1)

    def forward(self, pairs: Pairs) -> Tensor:
        """[N, C]: the logit of each candidate's click-through rate."""
        app = self.apps(pairs.candidates[..., 0])
        own = self.values(pairs.candidates[..., 1:] + self.starts[6:]).flatten(2)
        moment = self.values(pairs.moment + self.starts[:6])[:, None]
        targets = torch.cat([app, moment[:, :, :2].flatten(2).expand(-1, app.shape[1], -1)], -1)  # e(n+1)
        interest = self.encoder(self.embed(pairs.clicks), pairs.length, targets)
        logits: Tensor = self.head(self.candidate(torch.cat([interest, app, own], -1)) + self.moment(moment.flatten(2)))
        return logits[..., 0]


class CtrNetwork(nn.Module):
    """What is exported: the features, the click model and the calibration."""

    def __init__(self, config: Config, model: ClickModel) -> None:
        super().__init__()
        self.config, self.model, self.calibration = config, model, Calibration()

    def logits(self, launches: Tensor, queries: Tensor, apps: Tensor) -> Tensor:
        """[U, Q, C]: each slot's click-through logit. Its order is the ranking of Eq. 11."""
        features = describe(self.config, launches, queries, apps.shape[2])
        order = features.length.argsort(descending=True)
        ids = apps[..., APP_ID].flatten(0, 1)[order]
        slots = torch.arange(ids.shape[1], device=ids.device).expand_as(ids)
        pairs = pair(Features(*(part[order] for part in features)), slots, lambda slot: ids.gather(1, slot))
        logits: Tensor = self.model(pairs)[order.argsort()]
        return logits.view(apps.shape[:3])

    def forward(self, launches: Tensor, queries: Tensor, apps: Tensor) -> Tensor:
        logits = self.logits(launches, queries, apps)
        calibrated: Tensor = self.calibration(logits, apps[..., CANDIDATE], queries[..., TIME_KNOWN])
        return calibrated.softmax(-1)[..., :-1]
