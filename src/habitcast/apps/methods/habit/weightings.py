"""Ways to weight a user's past launches, and the sum of each by app and by role."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding

from habitcast.apps.inputs import DAY_MS, MINUTE_MS
from habitcast.apps.methods.habit.facts import FACTS


class Weighting(NamedTuple):
    """A launch counts if it had the `same` facts as the query. It fades by e over so many `launches` or `ms`."""

    same: tuple[str, ...] = ()
    launches: float = float("inf")
    ms: float = float("inf")


WEIGHTINGS = (
    Weighting(),  # the plain count comes first: every other share is smoothed toward it
    Weighting(launches=25),
    Weighting(ms=10 * MINUTE_MS),
    Weighting(ms=2 * DAY_MS),
    Weighting(("last",), 80),
    Weighting(("last",), 1500),
    Weighting(("last", "second", "repeated"), 400),
    Weighting(("last", "gap"), 1000),
    Weighting(("last", "position"), 1000),
    Weighting(("second",), 700),
    Weighting(("position",), 12),
    Weighting(("lit", "position"), 1000),
    Weighting(("fine_gap",), 500),
    Weighting(("last_gap", "gap"), 1000),
    Weighting(("hours",), 1500),
    Weighting(("quarter",), 1500),
    Weighting(("daypart", "weekend"), 1500),
    Weighting(("headset", "wifi"), 1000),
)


#: A power of two, so that dividing by it is exact.
_MOST_QUERIES = 2.0**20


class Tally(nn.Module):
    """Sums each weighting of the past launches' votes, for consecutive queries.

    The last Q launches are weighed for each query. The older ones are the same for all, so they are summed once for
    each distinct context among the queries, and that sum is then faded to each query's moment.
    """

    radix: Tensor
    rates: Tensor

    def __init__(self) -> None:
        super().__init__()
        # One matrix product turns the facts into each weighting's key: a whole number, exact in float32.
        radix = torch.zeros(len(WEIGHTINGS), len(FACTS))
        for row, weighting in zip(radix, WEIGHTINGS, strict=True):
            place = 1
            for fact in weighting.same:
                row[list(FACTS).index(fact)] = place
                place *= FACTS[fact]
        self.register_buffer("radix", radix, persistent=False)
        self.register_buffer("rates", -1 / torch.tensor([w[1:] for w in WEIGHTINGS]), persistent=False)

    def forward(self, facts: Tensor, clocks: Tensor, old_votes: Tensor, new_votes: Tensor, causal: Tensor) -> Tensor:
        """[U, K, Q, V] sums of `old_votes` [U, H - Q, V] and `new_votes` [U, Q, V].

        `facts` [U, F, H + Q] and `clocks` [U, 2, H + Q] cover launches, then queries. The clocks are the number of
        the launch (for a query, of the last one that it sees) and the time. `causal` [Q, Q] is 1 where a query sees
        a new launch.
        """
        (users, count, width), kinds = new_votes.shape, len(WEIGHTINGS)
        keys, old = self.radix @ facts, -2 * count
        old_keys, new_keys, asked = keys[..., :old], keys[..., old:-count], keys[..., -count:]
        old_clocks, new_clocks, now = clocks[..., :old], clocks[..., old:-count], clocks[..., -count:]

        ages = (now[..., None] - new_clocks[:, :, None]).reshape(users, 2, -1)
        fading = self._fade(ages).view(users, kinds, count, count) * causal
        recent = _where_same(fading, asked[..., None], new_keys[:, :, None]).view(users, -1, count) @ new_votes

        # `twin` is the last query with the same key. Only a query that is its own twin needs a sum.
        step = torch.arange(count, device=facts.device)
        twin = (_where_same(step / _MOST_QUERIES, asked[..., None], asked[:, :, None]).amax(-1) * _MOST_QUERIES).long()
        needed = (twin == step).long().amax(0)
        kind, query = needed.nonzero().unbind(1)
        edge = old_clocks[..., -1:]
        weights = _where_same(
            self._fade(edge - old_clocks).index_select(1, kind),
            asked.reshape(users, -1, 1).index_select(1, kind * count + query),
            old_keys.index_select(1, kind),
        )
        row = (needed.expand_as(twin).reshape(-1).cumsum(0) - 1).view_as(twin).gather(2, twin)
        earlier = embedding(row, (weights @ old_votes).view(-1, width))
        return recent.view_as(earlier) + earlier * self._fade(now - edge)[..., None]

    def _fade(self, ages: Tensor) -> Tensor:
        """[U, 2, N] to [U, K, N]. The floor keeps products clear of denormal numbers, which are very slow."""
        return (self.rates @ ages.float()).clamp(-30.0, 0.0).exp()


def _where_same(weight: Tensor, key: Tensor, other: Tensor) -> Tensor:
    """Weights are at most 1 and different keys at least 1 apart. This is several times faster than a mask."""
    return (weight - (key - other).abs_()).relu_()
