"""Ways to weight a user's past launches."""

from typing import NamedTuple

import torch
from torch import Tensor

from habitcast.apps.data.inputs import DAY_MS, MINUTE_MS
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
    Weighting(("last", "fine_gap"), 1000),
    Weighting(("last", "position"), 1000),
    Weighting(("position",), 12),
    Weighting(("lit", "position"), 1000),
    Weighting(("fine_gap",), 500),
    Weighting(("last_gap", "gap"), 1000),
    Weighting(("hours",), 1500),
    Weighting(("quarter",), 1500),
    Weighting(("daypart", "weekend"), 1500),
    Weighting(("headset", "wifi"), 1000),
)


def radix() -> Tensor:
    """[K, F]. Times the facts, it gives each weighting's key: a whole number, exact in float32."""
    table = torch.zeros(len(WEIGHTINGS), len(FACTS))
    for row, weighting in zip(table, WEIGHTINGS, strict=True):
        place = 1
        for fact in weighting.same:
            row[list(FACTS).index(fact)] = place
            place *= FACTS[fact]
    return table


def rates() -> Tensor:
    """[K, 2]. Times a launch's age in launches and in milliseconds, it gives the log of each weight."""
    return -1 / torch.tensor([weighting[1:] for weighting in WEIGHTINGS])
