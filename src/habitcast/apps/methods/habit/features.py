"""From raw events to what `habit` knows of each candidate. Nothing here is learned, or depends on which app it is."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from habitcast.apps.data.inputs import CANDIDATE, INSTALLED, NONE, POSTED, TIME_KNOWN, WINDOW
from habitcast.apps.methods.habit import tables
from habitcast.apps.methods.habit.facts import PADDING, Moments, differences, moments, seconds
from habitcast.apps.methods.habit.tables import FACTS, SMOOTHING, TRAITS, WEIGHTINGS
from habitcast.apps.methods.habit.tally import Ballots, tally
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

    def forward(self, launches: Tensor, queries: Tensor, apps: Tensor) -> Features:
        # A graph has one branch for a single query, in which `count` is a constant, and one for several.
        count, slots = 1 if queries.shape[1] == 1 else queries.shape[1], apps.shape[2]
        past = moments(launches, queries, count)
        number = torch.arange(launches.shape[1] + PADDING, device=apps.device)
        sums, traits = tally(_ballots(past, number, count), count, slots).split([len(WEIGHTINGS), len(TRAITS)], 2)

        # From here on, tensors are [U, Q, rows, C]. Every launch has one of the roles or none, so those add up to all.
        total = sums[..., slots:].sum(-1, keepdim=True) + SMOOTHING
        uses = sums[:, :, :1] + 0.1
        shares = ((sums + uses * (SMOOTHING / (total[:, :, :1] + 2))) / total).log()
        uses = uses[..., :slots]
        imagined = uses.new_tensor([[trait.imagined] for trait, _ in TRAITS.values()])
        means = (traits[..., :slots] + imagined) / (uses + 0.9)

        seen, latest = number[-count:].view(-1, 1, 1), _latest(past.app[..., :-count], number, count, slots)
        since = torch.where(latest > 0, seen + 1 - latest, 2 * WINDOW).float()
        roles = past.roles[..., -count:].transpose(1, 2)[..., None]
        fills = (roles == torch.arange(slots, device=apps.device).float()).float()
        fields = pad(apps.transpose(2, 3), (0, 0, 0, 1), value=NONE)
        own = [means, _app_spans(past, latest, seen, count, fields), since, uses]
        described = [shares[..., :slots], shares[..., slots:] @ _first_role(fills), torch.cat(own, 2).log(), fills]

        candidate = fields[:, :, CANDIDATE].float()
        sizes = torch.cat([total[..., 0], candidate.sum(-1, keepdim=True) + 1], 2).log()
        known = queries[..., TIME_KNOWN : TIME_KNOWN + 1].float()
        context = torch.cat([sizes, past.of_queries(tables.CONTEXT, count).transpose(1, 2), known], 2)
        times, plus = _scales(tables.APP_FEATURES, context)
        context_times, context_plus = _scales(tables.CONTEXT_FEATURES, context)
        return Features(
            (torch.cat(described, 2) * times[:, None] + plus[:, None]).transpose(2, 3),
            context * context_times + context_plus,
            (latest[:, :, 0].float() - ABSENT) * candidate + ABSENT,
        )


def _ballots(past: Moments, number: Tensor, count: int) -> Ballots:
    clocks = torch.cat([torch.cat([number, number[-count:]]).expand_as(past.time), past.time], 1)
    classes = [fact for fact in FACTS.values() if fact.scale]
    scaled = past.rows(fact.measure for fact in classes) * past.roles.new_tensor([[fact.scale] for fact in classes])
    facts = [past.measures[fact.measure] for fact in FACTS.values() if not fact.scale]
    traits = [
        pad(past.measures[trait.measure], (-1, 1)) if trait.ahead else past.measures[trait.measure]
        for trait, _ in TRAITS.values()
    ]
    role = _first_role(past.filled) * (past.measures["app"] + 1).clamp(max=1.0)
    return Ballots(torch.cat([*facts, scaled.floor()], 1), clocks, torch.cat(traits, 1), past.app, role)


def _first_role(fills: Tensor) -> Tensor:
    """[..., R, N] flags to [..., R + 1, N]: the first that is set, or a last one if none is."""
    roles = range(len(tables.ROLES))
    rows = [*roles, len(roles)]
    unless_earlier = fills.new_tensor([[(role == row) - (role < row) for role in roles] for row in rows])
    return (unless_earlier @ fills + fills.new_tensor([[row not in roles] for row in rows])).relu()


def _latest(app: Tensor, number: Tensor, count: int, slots: int) -> Tensor:
    """[U, Q, 1, C]: the number of each slot's last launch, or 0, which is padding. `app` is [U, 1, H]."""
    column, latest = app + 1, number.new_zeros(app.shape[0], 1, slots + 1)
    if count == 1:
        return latest.scatter_reduce(2, column, number.expand_as(column), "amax")[:, :, None, 1:]
    old, new, seen = column[..., :-count], column[..., -count:], number[-count:]
    latest = latest.scatter_reduce(2, old, number[:-count].expand_as(old), "amax")
    new, visible = torch.broadcast_tensors(new, seen * (seen[:, None] >= seen).long())
    return latest.repeat(1, count, 1).scatter_reduce(2, new, visible, "amax")[:, :, None, 1:]


def _app_spans(past: Moments, latest: Tensor, seen: Tensor, count: int, fields: Tensor) -> Tensor:
    """[U, Q, app spans, C], before their log. `fields` are those of `apps`, with -1 for one that was left off."""
    spans = [span for span, _ in tables.APP_SPANS.values()]
    # The launch after the last one that a query sees is the query itself.
    index = torch.cat([latest, latest + 1 + (latest == seen).long() * (count - 1) if count > 1 else latest + 1], 2)
    used_and_left = past.time.gather(2, index.view(index.shape[0], 1, -1)).view_as(index)
    own = torch.cat([used_and_left, fields.index_select(2, fields.new_tensor([INSTALLED, POSTED]))], 2).double()
    shared = past.times[..., -count:].transpose(1, 2) @ differences(spans, tables.TIMES, own).T
    return seconds(differences(spans, tables.APP_TIMES, own) @ own + shared[..., None], spans)


def _scales(features: Mapping[str, tables.Scale], like: Tensor) -> list[Tensor]:
    return [like.new_tensor(column) for column in zip(*features.values(), strict=True)]
