"""From raw events to what `habit` knows of each candidate. Nothing here is learned, or depends on which app it is."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, pad

from habitcast.apps.inputs import CANDIDATE, INSTALLED, NONE, TIME_KNOWN
from habitcast.apps.methods.habit.facts import FACTS, SPANS, Moments, log_seconds, moments
from habitcast.apps.methods.habit.weightings import WEIGHTINGS, Tally

ROLES = 3
APP_FEATURES = 2 * len(WEIGHTINGS) + ROLES + 5
#: How many launches' worth of the app's overall share is added to each weighting.
_SMOOTHING = 0.2
#: Features are logs of about this spread, and are shifted so as to lie around zero.
SPREAD = 3.0
#: A query's features: each weighting's total, the candidate count, the facts that name no app, spans, `time_known`.
_QUERY_SCALES = [1 / SPREAD] * (len(WEIGHTINGS) + 1) + [2 / n for n in list(FACTS.values())[2:]] + [0.2] * SPANS + [1]
QUERY_FEATURES = len(_QUERY_SCALES)


class Features(NamedTuple):
    """`apps` [..., C, APP_FEATURES] and `query` [..., QUERY_FEATURES]."""

    apps: Tensor
    query: Tensor


class Describe(nn.Module):
    """Computes `Features` from the three inputs."""

    def __init__(self) -> None:
        super().__init__()
        self.tally = Tally()

    def forward(self, launches: Tensor, queries: Tensor, apps: Tensor) -> Features:
        # With two launches of padding, every launch has one before it and no part of the history is empty.
        launches = pad(launches, (0, 0, 2, 0), value=NONE)
        _, count, slots, _ = apps.shape
        past = moments(launches, queries, count)
        number = torch.arange(launches.shape[1], device=apps.device)
        seen = number[-count:]
        causal = (seen[:, None] >= seen).float()
        clocks = torch.cat([torch.cat([number, seen]).expand_as(past.time), past.time], 1)
        sums = self.tally(past.facts, clocks, *_votes(past, count, slots), causal)

        # Every launch has one of the three roles or none, so those votes add up to all.
        total = sums[..., slots:].sum(-1, keepdim=True) + _SMOOTHING
        uses = sums[:, :1] + 0.1
        prior = uses * (_SMOOTHING / (total[:, :1] + 2))
        shares = ((sums + prior) * (math.exp(SPREAD) / total)).log().transpose(1, 2)
        role = past.roles[..., -count:].transpose(1, 2)[..., None] == torch.arange(slots, device=apps.device).float()
        role = role.float()
        own = _last_use(past, number, seen, causal, apps[..., INSTALLED], uses[..., :slots]).transpose(1, 2)
        described = torch.cat([shares[..., :slots], shares[..., slots:-1] @ role, role * SPREAD, own], 2)

        sizes = torch.cat([total[..., 0], apps[..., CANDIDATE].float().sum(-1)[:, None] + 1], 1).log()
        context = torch.cat([sizes, past.facts[..., -count:][:, 2:], past.spans], 1).transpose(1, 2)
        query = torch.cat([context, queries[..., TIME_KNOWN:].float()], 2) * context.new_tensor(_QUERY_SCALES) - 0.7
        return Features(described.transpose(2, 3), query)


def _votes(past: Moments, count: int, slots: int) -> tuple[Tensor, Tensor]:
    """The old and the new launches as [C + 4] zeros and ones: the app, and the first role that it had or else none."""
    column = torch.arange(slots + (ROLES + 1), device=past.app.device)
    one_hot = (column[:, None] == column).float()
    table = pad((one_hot[:slots, None] + one_hot[slots:]).view(-1, column.shape[0]), (0, 0, ROLES + 1, 0))
    first, second, third = (past.roles - past.app.float()).abs().clamp(max=1.0).split([1, 1, 1], 1)
    row = ((past.app + 1) * (ROLES + 1) + (first * (1 + second * (1 + third))).long())[:, 0]
    return embedding(row[:, : -2 * count], table), embedding(row[:, -2 * count : -count], table)


def _last_use(past: Moments, number: Tensor, seen: Tensor, causal: Tensor, installed: Tensor, uses: Tensor) -> Tensor:
    """[U, 5, Q, C]: time since each slot's last launch, its dwell then, time since install, launches since, count."""
    users, count, slots = installed.shape
    column = past.app[..., :-count] + 1
    old, new = column[..., :-count], column[..., -count:]
    latest = number.new_zeros(users, 1, slots + 1).scatter_reduce(2, old, number[:-count].expand_as(old), "amax")
    new, visible = torch.broadcast_tensors(new, seen * causal.long())
    latest = latest.repeat(1, count, 1).scatter_reduce(2, new, visible, "amax")[:, None, :, 1:]

    seen, now = seen[:, None], past.time[..., -count:][..., None]
    # The launch after the last one that a query sees is the query itself.
    index = torch.cat([latest, torch.where(latest == seen, seen + count, latest + 1)], 1)
    used, left = past.time.gather(2, index.view(users, 1, -1)).view_as(index).split([1, 1], 1)
    spans = log_seconds(torch.cat([now - used, left - used, now - installed[:, None]], 1))
    own = torch.cat([spans, torch.cat([(seen - latest + 1).float(), uses], 1).log()], 1)
    # For an app with no launch in the window, dwell and launches since would be measured from the padding.
    kept, scale, shift = own.new_tensor([[1, 0, 1, 0, 1], [0.6, 0.8, 0.6, 1, 1], [6, 3, 9, 3, 2]])[..., None, None]
    return torch.sub(own * torch.maximum((latest > 0).float(), kept) * scale, shift)
