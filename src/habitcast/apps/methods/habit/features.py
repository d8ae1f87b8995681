"""From raw events to what `habit` knows of each candidate. Nothing here is learned, or depends on which app it is."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from habitcast.apps.data.inputs import CANDIDATE, INSTALLED, NONE, POSTED, TIME_KNOWN, WINDOW
from habitcast.apps.methods.habit import tables
from habitcast.apps.methods.habit.facts import PADDING, Moments, differences, log_seconds, moments
from habitcast.apps.methods.habit.tables import FACTS, SMOOTHING, TRAITS, WEIGHTINGS
from habitcast.apps.methods.habit.tally import tally_many, tally_one
from habitcast.apps.methods.neural.network import ABSENT


class Features(NamedTuple):
    """`described` [U, Q, C, F] has each slot's `APP_FEATURES`, and `context` [U, Q, G] the `CONTEXT_FEATURES`.

    `standing` [U, Q, C] is higher for an app used later, 0 for one with no launch, and `ABSENT` for no candidate.
    """

    described: Tensor
    context: Tensor
    standing: Tensor


class Describe(nn.Module):
    """Computes `Features` from the three inputs."""

    def __init__(self) -> None:
        super().__init__()
        rates = -1 / torch.tensor([[weighting.launches, weighting.ms] for weighting in WEIGHTINGS.values()])
        self.radix, self.rates = (nn.Buffer(table, persistent=False) for table in (_radix(), rates))

    def forward(self, launches: Tensor, queries: Tensor, apps: Tensor) -> Features:
        # A graph has one branch for a single query, in which `count` is a constant, and one for several.
        count, slots = 1 if queries.shape[1] == 1 else queries.shape[1], apps.shape[2]
        past = moments(launches, queries, count)
        number = torch.arange(launches.shape[1] + PADDING, device=apps.device)
        seen, every_slot = number[-count:], torch.arange(slots, device=apps.device)
        sums, traits = self._sums(past, number, seen, slots).split([len(WEIGHTINGS), len(TRAITS)], 1)

        # Every launch has one of the roles or none, so those sums add up to all.
        total = sums[..., slots:].sum(-1, keepdim=True) + SMOOTHING
        uses = sums[:, :1] + 0.1
        shares = ((sums + uses * (SMOOTHING / (total[:, :1] + 2))) / total).log().transpose(1, 2)
        uses = uses[..., :slots]
        imagined = uses.new_tensor([[[trait.imagined]] for trait, _ in TRAITS.values()])
        means = ((traits[..., :slots] + imagined) / (uses + 0.9)).log().transpose(1, 2)

        latest = _latest(past.app[..., :-count], number, count, slots)
        since = torch.where(latest > 0, seen[:, None] + 1 - latest, 2 * WINDOW).float()
        fills = (past.roles[..., -count:].transpose(1, 2)[..., None] == every_slot).float()
        described = [
            shares[..., :slots],
            shares[..., slots:] @ _first_role(fills),
            means,
            _app_spans(past, latest, seen[:, None], count, apps),
            torch.cat([since, uses], 1).log().transpose(1, 2),
            fills,
        ]

        candidate = apps[..., CANDIDATE].float()
        sizes = torch.cat([total[..., 0], candidate.sum(-1)[:, None] + 1], 1).log()
        known = queries[..., TIME_KNOWN][:, None].float()
        context = torch.cat([sizes, past.of_queries(tables.CONTEXT, count), known], 1)
        return Features(
            _scaled(torch.cat(described, 2), tables.APP_FEATURES).transpose(2, 3),
            _scaled(context, tables.CONTEXT_FEATURES).transpose(1, 2),
            (latest[:, 0].float() - ABSENT) * candidate + ABSENT,
        )

    def _sums(self, past: Moments, number: Tensor, seen: Tensor, slots: int) -> Tensor:
        """[U, weightings + traits, Q, C + roles + 1]: by app, and then by the role that the app had."""
        clocks = torch.cat([torch.cat([number, seen]).expand_as(past.time), past.time], 1)
        classes = [fact for fact in FACTS.values() if fact.scale]
        scaled = past.rows(fact.measure for fact in classes) * self.rates.new_tensor([[fact.scale] for fact in classes])
        facts = torch.cat([past.rows(fact.measure for fact in FACTS.values() if not fact.scale), scaled.floor()], 1)
        now, ahead = ([trait.measure for trait, _ in TRAITS.values() if trait.ahead == step] for step in (0, 1))
        traits = torch.cat([past.rows(now), pad(past.rows(ahead)[..., 1:], (0, 1))], 1)
        role = _first_role(past.filled) * (past.measures["app"] + 1).clamp(max=1.0)
        tally = tally_one if len(seen) == 1 else tally_many
        return tally(facts, clocks, traits, past.app, role, slots, self.radix, self.rates)


def _radix() -> Tensor:
    """[K, F]. Times the facts, it gives each weighting's key: a whole number, exact in float32."""
    table = torch.zeros(len(WEIGHTINGS), len(FACTS))
    for row, weighting in zip(table, WEIGHTINGS.values(), strict=True):
        place = 1
        for fact in weighting.same:
            row[list(FACTS).index(fact)] = place
            place *= FACTS[fact].values
    return table


def _first_role(fills: Tensor) -> Tensor:
    """[..., R, N] flags to [..., R + 1, N]: the first that is set, or a last one if none is."""
    roles = range(len(tables.ROLES))
    rows = [*roles, len(roles)]
    unless_earlier = fills.new_tensor([[(role == row) - (role < row) for role in roles] for row in rows])
    return (unless_earlier @ fills + fills.new_tensor([[row not in roles] for row in rows])).relu()


def _latest(app: Tensor, number: Tensor, count: int, slots: int) -> Tensor:
    """[U, 1, Q, C]: the number of each slot's last launch, or 0, which is padding. `app` is [U, 1, H]."""
    column, latest = app + 1, number.new_zeros(app.shape[0], 1, slots + 1)
    if count == 1:
        return latest.scatter_reduce(2, column, number.expand_as(column), "amax")[:, None, :, 1:]
    old, new, seen = column[..., :-count], column[..., -count:], number[-count:]
    latest = latest.scatter_reduce(2, old, number[:-count].expand_as(old), "amax")
    new, visible = torch.broadcast_tensors(new, seen * (seen[:, None] >= seen).long())
    return latest.repeat(1, count, 1).scatter_reduce(2, new, visible, "amax")[:, None, :, 1:]


def _app_spans(past: Moments, latest: Tensor, seen: Tensor, count: int, apps: Tensor) -> Tensor:
    """[U, Q, app spans, C]."""
    spans = [span for span, _ in tables.APP_SPANS.values()]
    # The launch after the last one that a query sees is the query itself.
    index = torch.cat([latest, torch.where(latest == seen, seen + count, latest + 1)], 1).transpose(1, 2)
    used_and_left = past.time.gather(2, index.reshape(index.shape[0], 1, -1)).view_as(index)
    given = pad(apps.transpose(2, 3), (0, 0, 0, 1), value=NONE).index_select(2, apps.new_tensor([INSTALLED, POSTED]))
    own = torch.cat([used_and_left, given], 2).double()
    shared = differences(spans, tables.TIMES, own) @ past.times[..., -count:]
    return log_seconds(differences(spans, tables.APP_TIMES, own) @ own + shared.transpose(1, 2)[..., None], spans)


def _scaled(features: Tensor, scales: Mapping[str, tables.Scale]) -> Tensor:
    """[..., features, N], each by its own scale."""
    times, plus = (features.new_tensor(column)[:, None] for column in zip(*scales.values(), strict=True))
    return features * times + plus
