"""Sums over the launches that each query sees, at a cost that follows H + C and not H x C."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import embedding, pad

from habitcast.apps.methods.habit.tables import FACTS, WEIGHTINGS


class Ballots(NamedTuple):
    """All are [U, rows, H + Q]: launches, then queries. `app` is -1 and `role` all zero for padding and for a query.

    A weighting counts the launches that equal the query in some of the `facts`, faded by their age on the two `clocks`:
    number and time. The last launch that a query sees is left out of the `traits`, which may look one launch ahead.
    """

    facts: Tensor
    clocks: Tensor
    traits: Tensor
    app: Tensor
    role: Tensor


def tally(ballots: Ballots, count: int, slots: int) -> Tensor:
    """[U, Q, K + T, C + R]: the sums under each weighting and then of each trait, by app and then by role."""
    return _one(ballots, slots) if count == 1 else _consecutive(ballots, count, slots)


def _one(ballots: Ballots, slots: int) -> Tensor:
    facts, clocks, traits, app, role = ballots
    ages = (clocks[..., -1:] - clocks).float().relu()
    # A fact that differs fades a launch to nothing, so one product gives every weight.
    penalties = facts.new_tensor([[-100 * (fact in each.same) for fact in FACTS] for each in WEIGHTINGS.values()])
    distances = torch.cat([(facts - facts[..., -1:]).abs(), ages], 1)
    weights = _faint(torch.cat([penalties, _rates(facts)], 1) @ distances)
    weights = torch.cat([weights, traits * ages[:, :1].clamp(max=1.0)], 1)

    # Padding goes to a first row of each user's, which is dropped.
    width, rows = int(weights.shape[1]), slots + 1
    by_launch = weights.transpose(1, 2).reshape(-1, width)
    start = torch.arange(1, app.shape[0] * rows, rows, device=app.device).view(-1, 1, 1)
    sums = weights.new_zeros(app.shape[0] * rows, width).index_add(0, (app + start).view(-1), by_launch)
    by_app = sums.view(-1, rows, width)[:, 1:].transpose(1, 2)
    return torch.cat([by_app, weights @ role.transpose(1, 2)], 2).unsqueeze(1)


def _consecutive(ballots: Ballots, count: int, slots: int) -> Tensor:
    """The same for several queries, at a fraction of the cost for each.

    The last Q launches are weighed for each query. The older ones are the same for all, so they are summed once for
    each context that some query has, and that sum is then faded to each query's moment.
    """
    users, roles, kinds = ballots.app.shape[0], int(ballots.role.shape[1]), len(WEIGHTINGS)
    step, width = torch.arange(count, device=ballots.app.device), 1 + slots + roles
    # A launch adds to two columns, its app's and its role's. Padding adds to a first one, which is dropped.
    role = (torch.arange(1 + slots, width, device=step.device).float() @ ballots.role).long()
    columns = torch.cat([ballots.app + 1, role[:, None]], 1)
    (old_twin, new_twin, twin), (old_clocks, new_clocks, now), (old_traits, new_traits, _), (old, new, _) = (
        (rows[..., : -2 * count], rows[..., -2 * count : -count], rows[..., -count:])
        for rows in (_twins(ballots.facts, count), ballots.clocks, ballots.traits, columns)
    )

    edge, rates = old_clocks[..., -1:], _rates(old_traits)
    weights, sums = _faint(rates @ (edge - old_clocks).float()), rates.new_zeros(users, kinds, (count + 1) * width)
    place = old_twin * width
    sums = sums.scatter_add(2, torch.cat([place + old[:, :1], place + old[:, 1:]], 2), weights.repeat(1, 1, 2))
    row = twin + (torch.arange(users * kinds, device=step.device) * (count + 1)).view(-1, kinds, 1)
    earlier = embedding(row, sums.view(-1, width)) * _faint(rates @ (now - edge).float()).unsqueeze(3)
    totals = rates.new_zeros(users, old_traits.shape[1], width)
    totals = totals.scatter_add(2, old[:, :1].expand_as(old_traits), old_traits)

    votes = rates.new_zeros(users, count, width).scatter(2, new.transpose(1, 2), 1.0)
    ages = (now.unsqueeze(3) - new_clocks.unsqueeze(2)).reshape(users, 2, -1).float()
    fading = _faint(rates @ ages).view(users, kinds, count, count) * (step[:, None] >= step).float()
    # Weights are at most 1 and different twins at least 1 apart. This is several times faster than a mask.
    weights = (fading - (twin.float().unsqueeze(3) - new_twin.float().unsqueeze(2)).abs()).relu()
    recent = (weights.view(users, -1, count) @ votes).view(users, kinds, count, width)
    ended = new_traits.unsqueeze(2) * (step[:, None] > step).float()
    traits = (ended.view(users, -1, count) @ votes).view(users, -1, count, width) + totals.unsqueeze(2)
    return torch.cat([recent + earlier, traits], 1)[..., 1:].transpose(1, 2)


def _twins(facts: Tensor, count: int) -> Tensor:
    """[U, K, H + Q]: the last query, from 1, that has the same facts under each weighting, or 0 if none has."""
    number = torch.arange(1, count + 1, device=facts.device, dtype=torch.int32)

    def last_with(keys: Tensor, size: Any) -> Tensor:
        asked, table = keys[..., -count:], number.new_zeros(keys.shape[0], keys.shape[1], size)
        return table.scatter_reduce(2, asked, number.expand_as(asked), "amax").gather(2, keys).long()

    # Facts join one at a time, so that the table of their pairs stays small. A first row is the same everywhere.
    values = pad(facts + 1, (0, 0, 1, 0)).long()
    singles, names = last_with(values, values.max() + 1), ["", *FACTS]
    depth = max(len(each.same) for each in WEIGHTINGS.values())
    rows = [[names.index(name) for name in (*each.same, *[""] * depth)[:depth]] for each in WEIGHTINGS.values()]
    twins, *others = (singles.index_select(1, values.new_tensor(column)) for column in zip(*rows, strict=True))
    for other in others:
        twins = last_with(twins * (count + 1) + other, (count + 1) * (count + 1))
    return twins


def _rates(like: Tensor) -> Tensor:
    """[K, 2]. Times a launch's age on the two clocks, it gives the log of each weight."""
    return like.new_tensor([[-1 / each.launches, -1 / each.ms] for each in WEIGHTINGS.values()])


def _faint(exponent: Tensor) -> Tensor:
    """A weight from its log. The floor keeps products clear of denormal numbers, which are very slow."""
    return exponent.clamp(-30.0, 0.0).exp()
