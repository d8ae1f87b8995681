"""From raw events to what `habit` knows of each candidate. Nothing here is learned, or depends on which app it is."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, pad

from habitcast.apps.data.inputs import CANDIDATE, INSTALLED, NONE, TIME_KNOWN
from habitcast.apps.methods.habit.facts import FACTS, ROLES, SPANS, Moments, log_seconds, moments
from habitcast.apps.methods.habit.tally import tally
from habitcast.apps.methods.habit.weightings import WEIGHTINGS, radix, rates

#: A trait is a mean over an app's launches: whether it came back from each role, and the gaps before and after.
#: Each has the value of one imagined launch that smooths it, and a scale and a shift for its log.
TRAITS = [[0.2, 1.5, -2.2]] * ROLES + [[4, 7, 10]] * 2
#: For each of `_last_use`: whether it holds for an app with no launch, and a scale and a shift.
_LAST_USE = [[1, 0.6, 6], [0, 0.8, 3], [1, 0.6, 9], [0, 1, 3], [1, 1, 2]]
APP_FEATURES = 2 * len(WEIGHTINGS) + ROLES + len(_LAST_USE) + len(TRAITS)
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
        self.radix, self.rates = (nn.Buffer(table, persistent=False) for table in (radix(), rates()))

    def forward(self, launches: Tensor, queries: Tensor, apps: Tensor) -> Features:
        # With two launches of padding, every launch has one before it and no part of the history is empty.
        launches = pad(launches, (0, 0, 2, 0), value=NONE)
        _, count, slots, _ = apps.shape
        past = moments(launches, queries, count)
        number = torch.arange(launches.shape[1], device=apps.device)
        seen = number[-count:]
        sums, traits = self._sums(past, number, seen, slots).split([len(WEIGHTINGS), len(TRAITS)], 1)

        # Every launch has one of the roles or none, so those votes add up to all.
        total = sums[..., slots:].sum(-1, keepdim=True) + _SMOOTHING
        uses = sums[:, :1] + 0.1
        prior = uses * (_SMOOTHING / (total[:, :1] + 2))
        shares = ((sums + prior) * (math.exp(SPREAD) / total)).log().transpose(1, 2)
        role = past.roles[..., -count:].transpose(1, 2)[..., None] == torch.arange(slots, device=apps.device).float()
        role, uses = role.float(), uses[..., :slots]
        own = [_last_use(past, number, seen, apps[..., INSTALLED], uses), _means(traits[..., :slots], uses)]
        described = [
            shares[..., :slots],
            shares[..., slots:-1] @ role,
            role * SPREAD,
            torch.cat(own, 1).transpose(1, 2),
        ]

        sizes = torch.cat([total[..., 0], apps[..., CANDIDATE].float().sum(-1)[:, None] + 1], 1).log()
        context = torch.cat([sizes, past.facts[..., -count:][:, 2:], past.spans], 1).transpose(1, 2)
        query = torch.cat([context, queries[..., TIME_KNOWN:].float()], 2) * context.new_tensor(_QUERY_SCALES) - 0.7
        return Features(torch.cat(described, 2).transpose(2, 3), query)

    def _sums(self, past: Moments, number: Tensor, seen: Tensor, slots: int) -> Tensor:
        """[U, weightings + traits, Q, C + ROLES + 1]: by app, and then by the role that the app had."""
        clocks = torch.cat([torch.cat([number, seen]).expand_as(past.time), past.time], 1)
        differs = (past.roles - past.app.float()).abs().clamp(max=1.0)
        traits = torch.cat([1 - differs, past.gap, pad(past.gap[..., 1:], (0, 1))], 1)
        sums: Tensor = tally(
            self.radix @ past.facts, clocks, self.rates, traits, _votes(past.app, differs, slots), seen
        )
        return sums


def _votes(app: Tensor, differs: Tensor, slots: int) -> Tensor:
    """Each launch as zeros and two ones: its app, and the first role from which that does not differ, or else none."""
    column = torch.arange(slots + (ROLES + 1), device=app.device)
    one_hot = (column[:, None] == column).float()
    table = pad((one_hot[:slots, None] + one_hot[slots:]).view(-1, column.shape[0]), (0, 0, ROLES + 1, 0))
    first, second, third = differs.split([1, 1, 1], 1)
    return embedding(((app + 1) * (ROLES + 1) + (first * (1 + second * (1 + third))).long())[:, 0], table)


def _means(traits: Tensor, uses: Tensor) -> Tensor:
    imagined, scale, shift = uses.new_tensor(TRAITS).T[..., None, None]
    return torch.sub(((traits + imagined) / (uses + 0.9)).log() * scale, shift)


def _last_use(past: Moments, number: Tensor, seen: Tensor, installed: Tensor, uses: Tensor) -> Tensor:
    """[U, 5, Q, C]: time since each slot's last launch, its dwell then, time since install, launches since, count."""
    users, count, slots = installed.shape
    column = past.app[..., :-count] + 1
    old, new = column[..., :-count], column[..., -count:]
    latest = number.new_zeros(users, 1, slots + 1).scatter_reduce(2, old, number[:-count].expand_as(old), "amax")
    new, visible = torch.broadcast_tensors(new, seen * (seen[:, None] >= seen).long())
    latest = latest.repeat(1, count, 1).scatter_reduce(2, new, visible, "amax")[:, None, :, 1:]

    seen, now = seen[:, None], past.time[..., -count:][..., None]
    # The launch after the last one that a query sees is the query itself.
    index = torch.cat([latest, torch.where(latest == seen, seen + count, latest + 1)], 1)
    used, left = past.time.gather(2, index.view(users, 1, -1)).view_as(index).split([1, 1], 1)
    spans = log_seconds(torch.cat([now - used, left - used, now - installed[:, None]], 1))
    own = torch.cat([spans, torch.cat([(seen - latest + 1).float(), uses], 1).log()], 1)
    # For an app with no launch in the window, dwell and launches since would be measured from the padding.
    kept, scale, shift = own.new_tensor(_LAST_USE).T[..., None, None]
    return torch.sub(own * torch.maximum((latest > 0).float(), kept) * scale, shift)
