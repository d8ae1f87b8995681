"""Sums over the launches that each query sees. The last axis of an input is H launches, then Q queries.

A weighting counts the launches that equal the query in those `facts` [U, F, H + Q] for which its row of `radix` [K, F]
is not zero. They fade at its `rates` [K, 2] by their age on the two `clocks` [U, 2, H + Q]: number and time. The last
launch that a query sees is left out of the `traits` [U, T, H + Q], which may look one launch ahead.

Both routes give [U, K + T, Q, C + R]: the sums under each weighting and then of each trait, by `app` [U, 1, H + Q]
and then by `role` [U, R, H + Q], which is one-hot.
"""

import torch
from torch import Tensor
from torch.nn.functional import embedding


def tally_one(
    facts: Tensor, clocks: Tensor, traits: Tensor, app: Tensor, role: Tensor, slots: int, radix: Tensor, rates: Tensor
) -> Tensor:
    """For one query. It adds each launch into its app's row, so the cost is H + C and not H x C."""
    ages = (clocks[..., -1:] - clocks).float().relu()
    # A fact that differs fades a launch to nothing, so one product gives every weight.
    distances = torch.cat([(facts - facts[..., -1:]).abs(), ages], 1)
    weights = _faint(distances.transpose(1, 2) @ torch.cat([radix.sign() * -100.0, rates], 1).T)
    weights = torch.cat([weights, (traits * ages[:, :1].clamp(max=1.0)).transpose(1, 2)], 2)

    # Padding goes to a first row of each user's, which is dropped.
    users, width, rows = app.shape[0], len(radix) + int(traits.shape[1]), slots + 1
    row = app + torch.arange(1, users * rows, rows, device=app.device).view(-1, 1, 1)
    sums = weights.new_zeros(users * rows, width).index_add(0, row.view(-1), weights.view(-1, width))
    return torch.cat([sums.view(users, -1, width)[:, 1:], role @ weights], 1).transpose(1, 2).unsqueeze(2)


def tally_many(
    facts: Tensor, clocks: Tensor, traits: Tensor, app: Tensor, role: Tensor, slots: int, radix: Tensor, rates: Tensor
) -> Tensor:
    """For consecutive queries, at a fraction of the cost for each.

    The last Q launches are weighed for each query. The older ones are the same for all, so they are summed once for
    each distinct key among the queries, and that sum is then faded to each query's moment.
    """
    seen = clocks[0, 0, clocks[0, 0, -1] + 1 :]
    keys, one_hot = radix @ facts, app.transpose(1, 2).float() == torch.arange(slots, device=app.device).float()
    votes = torch.cat([one_hot.float(), role.transpose(1, 2)], 2)
    users, kinds, count, width = keys.shape[0], keys.shape[1], seen.shape[0], votes.shape[2]
    sizes = [keys.shape[2] - 2 * count, count, count]
    old_keys, new_keys, asked = keys.split(sizes, 2)
    old_clocks, new_clocks, now = clocks.split(sizes, 2)
    old_traits, new_traits, _ = traits.split(sizes, 2)
    old_votes, new_votes, _ = votes.split(sizes, 1)

    ages = (now.unsqueeze(3) - new_clocks.unsqueeze(2)).reshape(users, 2, -1)
    fading = _fade(rates, ages).view(users, kinds, count, count) * (seen.unsqueeze(1) >= seen).float()
    weights = _where_same(fading, asked.unsqueeze(3), new_keys.unsqueeze(2))
    recent = (weights.view(users, -1, count) @ new_votes).view(users, kinds, count, width)
    ended = new_traits.unsqueeze(2) * (seen.unsqueeze(1) > seen).float()
    totals = (ended.view(users, -1, count) @ new_votes).view(users, -1, count, width)

    # `twin` is the last query with the same key. Only a query that is its own twin needs a sum.
    # Dividing by a power of two is exact, and makes a query's number a weight.
    step = torch.arange(count, device=keys.device)
    twin = (_where_same(step.float() / 2.0**20, asked.unsqueeze(3), asked.unsqueeze(2)).amax(-1) * 2.0**20).long()
    needed = (twin == step).long().amax(0)
    pairs = needed.nonzero()
    kind, query, edge = pairs[:, 0], pairs[:, 1], old_clocks[:, :, -1:]
    weights = _where_same(
        _fade(rates, edge - old_clocks).index_select(1, kind),
        asked.reshape(users, -1, 1).index_select(1, kind * count + query),
        old_keys.index_select(1, kind),
    )
    row = (needed.expand_as(twin).reshape(-1).cumsum(0) - 1).view_as(twin).gather(2, twin)
    earlier = embedding(row, (weights @ old_votes).view(-1, width)) * _fade(rates, now - edge).unsqueeze(3)
    return torch.cat([recent + earlier, totals + (old_traits @ old_votes).unsqueeze(2)], 1)


def _fade(rates: Tensor, ages: Tensor) -> Tensor:
    """[U, 2, N] to [U, K, N]."""
    return _faint(rates @ ages.float())


def _faint(exponent: Tensor) -> Tensor:
    """A weight from its log. The floor keeps products clear of denormal numbers, which are very slow."""
    return exponent.clamp(-30.0, 0.0).exp()


def _where_same(weight: Tensor, key: Tensor, other: Tensor) -> Tensor:
    """Weights are at most 1 and different keys at least 1 apart. This is several times faster than a mask."""
    return (weight - (key - other).abs_()).relu_()
