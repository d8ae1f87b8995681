"""Ways to weight a user's past launches, and the sum of each by app."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from habitcast.apps.inputs import MAX_APPS

MINUTE, HOUR, DAY = 60.0, 3600.0, 86400.0

#: What was true just before a launch, and how many values each fact can take.
FACTS = {
    "last": MAX_APPS + 1,  # the app launched last
    "second": MAX_APPS + 1,  # the different app before it
    "third": MAX_APPS + 1,  # and the one before that
    "repeated": 2,  # whether the last launch was a repeat
    "bounced": 2,  # whether `third` is `last` again
    "position": 4,  # launches since screen-on
    "gap": 16,  # class of the time since the last launch
    "fine_gap": 64,
    "hour": 12,  # two hours of the day
    "later_hour": 12,  # the same, starting an hour later
    "quarter": 96,
    "daypart": 4,
    "weekend": 2,
    "headset": 3,
    "wifi": 3,
}


class Weighting(NamedTuple):
    """A launch counts if it had the `same` facts as the query. It fades by e over so many `launches` and `seconds`."""

    same: tuple[str, ...] = ()
    launches: float = float("inf")
    seconds: float = float("inf")


WEIGHTINGS = (
    Weighting(),  # the plain count comes first: every other share is smoothed toward it
    Weighting(launches=4),
    Weighting(launches=20),
    Weighting(launches=140),
    Weighting(seconds=10 * MINUTE),
    Weighting(seconds=3 * HOUR),
    Weighting(seconds=2 * DAY),
    Weighting(("last",), 30),
    Weighting(("last",), 200),
    Weighting(("last",), 1500),
    Weighting(("last", "second", "repeated"), 1000),
    Weighting(("last", "second"), 100),
    Weighting(("last", "gap"), 1000),
    Weighting(("last", "position"), 1000),
    Weighting(("second",), 700),
    Weighting(("third",), 700),
    Weighting(("repeated", "bounced", "position"), 500),
    Weighting(("position",), 60),
    Weighting(("gap",), 100),
    Weighting(("gap", "position"), 1000),
    Weighting(("fine_gap",), 1000),
    Weighting(("hour",), 1500),
    Weighting(("later_hour",), 1500),
    Weighting(("quarter",), 1500),
    Weighting(("daypart", "weekend"), 1500),
    Weighting(("headset",), 1000),
    Weighting(("wifi",), 1000),
)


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

    def forward(self, facts: Tensor, clocks: Tensor, votes: Tensor) -> Tensor:
        """`facts` [U, F, H + Q] and `clocks` [U, 2, H + Q] cover launches, then queries; `votes` is [U, H, V].

        The clocks are a launch count and a time in milliseconds. Returns [U, K, Q, V].
        """
        users, history = votes.shape[:2]
        queries = facts.shape[2] - history
        old = history - queries
        keys = self.radix @ facts
        asked, now = keys[:, :, history:], clocks[:, :, history:]
        step = torch.arange(queries, device=keys.device)

        ages = (now[..., None] - clocks[:, :, None, old:history]).flatten(2)
        fading = self._fade(ages).view(users, -1, queries, queries) * (step[:, None] >= step)
        weights = _where_same(fading, asked[..., None], keys[:, :, None, old:history])
        recent = weights.flatten(1, 2) @ votes[:, old:]

        # Places run over weightings, then queries. `twin` is the first place with the same key.
        twin = (asked[..., None] - asked[:, :, None]).abs().argmin(-1)
        needed = (twin == step).flatten(1).long().amax(0)
        place = needed.nonzero()[:, 0]
        kind = place // queries
        edge = clocks[:, :, old - 1 : old]
        fading = self._fade(edge - clocks[:, :, :old])
        sums = (
            _where_same(
                fading.index_select(1, kind),
                asked.flatten(1).index_select(1, place)[..., None],
                keys[:, :, :old].index_select(1, kind),
            )
            @ votes[:, :old]
        )
        row = (needed.cumsum(0) - 1).view(-1, queries).expand(users, -1, -1).gather(2, twin)
        row = row + torch.arange(users, device=keys.device)[:, None, None] * place.shape[0]
        earlier = nn.functional.embedding(row, sums.flatten(0, 1))
        return recent.view_as(earlier) + earlier * self._fade(now - edge)[..., None]

    def _fade(self, ages: Tensor) -> Tensor:
        """[U, 2, N] to [U, K, N]. The floor keeps products clear of denormal numbers, which are very slow."""
        rates = self.rates * self.rates.new_tensor([1, 1e-3])
        return (rates @ ages.float()).clamp(-30.0, 0.0).exp()


def _where_same(weight: Tensor, key: Tensor, other: Tensor) -> Tensor:
    """Weights are at most 1 and different keys at least 1 apart. This is several times faster than a mask."""
    return (weight - (key - other).abs_()).relu_()
