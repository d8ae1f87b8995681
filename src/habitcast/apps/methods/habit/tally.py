"""Sums over the launches that each query sees. The last axis of an input is H launches, then Q queries.

These functions are compiled by TorchScript for export, which is how the graph keeps the choice between the two routes.
"""

import torch
from torch import Tensor
from torch.nn.functional import embedding


@torch.jit.script_if_tracing  # type: ignore[untyped-decorator]
def tally(
    facts: Tensor,
    clocks: Tensor,
    traits: Tensor,
    app: Tensor,
    role: Tensor,
    slots: Tensor,
    seen: Tensor,
    radix: Tensor,
    rates: Tensor,
) -> Tensor:
    """[U, K + T, Q, C + R]: sums under each of K weightings and then of T `traits`, by `app` and then by `role`.

    A weighting counts the launches that equal the query in those `facts` [U, F, H + Q] for which its row of `radix`
    [K, F] is not zero. They fade at its `rates` [K, 2] by their age on the two `clocks` [U, 2, H + Q]. `seen` [Q] is
    the number of the last launch that each query sees. That launch is left out of the `traits` [U, T, H + Q], which
    may look one launch ahead. `app` is [U, 1, H + Q], `role` [U, R, H + Q] is one-hot, and `slots` counts to C.
    """
    if seen.shape[0] > 1:
        votes = torch.cat([(app.transpose(1, 2) == slots).float(), role.transpose(1, 2)], 2)
        return _consecutive(radix @ facts, clocks, rates, traits, votes, seen)
    # A fact that differs fades a launch to nothing, so one product gives every weight.
    distances = torch.cat([(facts - facts[:, :, -1:]).abs(), (clocks[:, :, -1:] - clocks).float().relu()], 1)
    weights = _faint(distances.transpose(1, 2) @ torch.cat([radix.sign() * -100.0, rates], 1).t())
    weights = torch.cat([weights, (traits * (clocks[:, :1] < seen).float()).transpose(1, 2)], 2)
    return torch.cat([_by_app(weights, app, slots.shape[0]), role @ weights], 1).transpose(1, 2).unsqueeze(2)


def _by_app(weights: Tensor, app: Tensor, slots: int) -> Tensor:
    """[U, C, K]: the rows of `weights` [U, N, K], added up by `app`. It costs N + C, where a product costs N x C."""
    users, width = weights.shape[0], weights.shape[2]
    # Padding goes to a first row of each user's, which is dropped.
    row = app[:, 0] + torch.arange(1, users * (slots + 1), slots + 1, device=app.device).unsqueeze(1)
    sums = weights.new_zeros([users * (slots + 1), width]).index_add(0, row.reshape(-1), weights.reshape(-1, width))
    return sums.view(users, -1, width)[:, 1:]


def _consecutive(keys: Tensor, clocks: Tensor, rates: Tensor, traits: Tensor, votes: Tensor, seen: Tensor) -> Tensor:
    """The same for several queries, at a fraction of the cost. `keys` [U, K, H + Q] are whole numbers.

    The last Q launches are weighed for each query. The older ones are the same for all, so they are summed once for
    each distinct key among the queries, and that sum is then faded to each query's moment.
    """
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
