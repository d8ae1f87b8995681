"""Tests of each group's active days against its own history and against everyone else."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from habitcast.retention.data.activity import Array
from habitcast.retention.data.task import Task
from habitcast.retention.insights.expectation import Span, span
from habitcast.retention.insights.groups import Grouping

#: A change may have begun at any time, so each group is tested over the last so many days. Only a product that is
#: used once a quarter gets the last two.
_SPANS = (7, 14, 28, 56, 112, 224)
_EARLIER_SPANS = 6
#: A group is tested if its expected days say as much as this many independent visits. Fewer could show nothing.
_FEWEST_VISITS, _FEWEST_USERS = 12, 20
#: However many their users, groups differ for good by about the first share, and from span to span by the second.
_LASTING, _PASSING = 0.08, 0.04


class _Sums(NamedTuple):
    """Each group beside everyone else. Each array is [groups]."""

    users: Array
    actual: Array
    #: What the group's histories predict, scaled by how everyone else did against theirs.
    expected: Array
    #: The variance of `actual` over its mean, which is 1 for independent visits.
    scatter: Array
    #: The relative variance of `expected`, as everyone else is only so many.
    doubt: Array
    before: Array

    @classmethod
    def of(cls, days: Span, group: Array, size: int, counted: Array | float = 1.0) -> Self:
        weights = (np.ones(len(group)), days.actual, days.expected, days.variance, days.before)
        every = np.array([np.bincount(group, weight * counted, size + 1) for weight in weights])
        users, actual, expected, variance, before = every[:, :size]
        _, rest_actual, rest_expected, rest_variance, _ = every.sum(axis=1, keepdims=True) - every[:, :size] + 1e-9
        # A floor, as users who never vary would make any change infinitely sure.
        scatter = np.maximum(variance / (expected + 1e-9), 0.05)
        doubt = np.maximum(rest_variance / rest_expected, 0.05) / rest_actual
        return cls(users, actual, expected * rest_actual / rest_expected + 1e-9, scatter, doubt, before)

    def enough(self, visits: float) -> Array:
        return np.asarray(np.minimum(self.expected / self.scatter, 1 / self.doubt) >= visits)


@dataclass(frozen=True)
class Trial:
    """One grouping over the last `days`."""

    way: Grouping
    days: int
    now: Span
    #: The group of each row of `now`.
    group: Array
    #: Each group's ratio of actual to expected in earlier spans, and the relative variance of this span's about it.
    usual: Array
    drift: Array
    #: What everyone's active days in a span usually come to, as a share of those in the span before.
    carried: float

    def tests(self, aside: Array) -> pl.DataFrame:
        """A row for each group that is large enough without the users set `aside`, a mask [users].

        `surprise` is in standard deviations. `own` is the part of the change that is the group's own move, and not
        everyone else's in the other direction.
        """
        sums = _Sums.of(self.now, self.group, len(self.way.values), ~aside[self.now.rows.user])
        expected, drift = sums.expected * self.usual, self.drift + sums.doubt
        surprise = _surprise(sums.actual / sums.scatter, expected / sums.scatter, 1 / drift)
        some = np.maximum(sums.actual, sums.scatter)
        margin = np.exp(1.96 * np.sqrt(np.minimum(sums.scatter / some + drift, 100)))
        table = {
            "column": self.way.column,
            "value": pl.Series(self.way.values, dtype=pl.String),
            "days": self.days,
            "users": sums.users.astype(np.int64),
            "actual": sums.actual.astype(np.int64),
            "expected": expected,
            "change": sums.actual / expected - 1,
            "low": sums.actual / expected / margin - 1,
            "high": some / expected * margin - 1,
            "p_value": [math.erfc(size / math.sqrt(2)) for size in surprise],
            "surprise": surprise,
            "own": np.log(some / (sums.before * self.carried + 1e-9)) / (np.log(some / expected) + 1e-9),
            "group": np.arange(len(expected)),
        }
        return pl.DataFrame(table).filter(sums.enough(_FEWEST_VISITS) & (sums.users >= _FEWEST_USERS))


def trials(task: Task, ways: list[Grouping]) -> Iterator[Trial]:
    """Each grouping over each span, none longer than half the log."""
    length, longest = task.facts.days, max(_SPANS[3], 3 * task.facts.rhythm)
    for days in sorted({min(days, max(length // 2, 1)) for days in _SPANS if days <= longest}):
        if (now := span(task, days)) is None:
            continue
        # A short log has no room for earlier spans as long as this one, and shorter ones still show what is usual.
        step, carried = max(min(days, (length - days) // 2), 1), []
        earlier: list[list[_Sums]] = [[] for _ in ways]
        for ago in range(days, length - step, step)[:_EARLIER_SPANS]:
            if past := span(task, step, ago):
                carried.append(past.actual.sum() / max(past.before.sum(), 1))
                for way, sums in zip(ways, earlier, strict=True):
                    sums.append(_Sums.of(past, way.of(past.rows), len(way.values)))
        for way, sums in zip(ways, earlier, strict=True):
            usual, drift = _usual(sums, len(way.values))
            yield Trial(way, days, now, way.of(now.rows), usual, drift, min(float(np.median(carried or 1)), 1))


def _usual(earlier: list[_Sums], size: int) -> tuple[Array, Array]:
    """Each group's lasting ratio, shrunk to 1, and how far one span may stray from it with nothing amiss."""
    if not earlier:
        return np.ones(size), np.full(size, _LASTING**2 + _PASSING**2)
    gap = np.array([np.log((sums.actual + sums.scatter / 2) / (sums.expected + sums.scatter / 2)) for sums in earlier])
    noise = np.array([sums.scatter / sums.expected + sums.doubt for sums in earlier])

    # The swings of this column's groups from span to span, beyond chance. By the median, as some were real changes.
    large = np.array([sums.enough(_FEWEST_VISITS) for sums in earlier])
    pairs, passing = large[1:] & large[:-1], _PASSING**2
    steps, chance = np.square(np.diff(gap, axis=0))[pairs], (noise[1:] + noise[:-1])[pairs]
    # The median of n squared standard normals is about 0.45, and one time in ten above 0.45 + 1.4 / sqrt(n).
    while len(steps) and np.median(steps / (chance + 2 * passing)) > 0.45 + 1.4 / math.sqrt(len(steps)):
        passing *= 1.2

    weight = 1 / (noise + passing)
    mean = np.average(gap, axis=0, weights=weight)
    # Some groups always fade faster than their histories suggest. Where the past shows that, it is hardly shrunk.
    lasting = np.maximum(_LASTING**2, np.square(mean) - 1 / weight.sum(axis=0))
    certainty = weight.sum(axis=0) + 1 / lasting
    return np.exp(mean * weight.sum(axis=0) / certainty), passing + 1 / certainty


def _surprise(count: Array, mean: Array, shape: Array) -> Array:
    """The root of a negative binomial's deviance. Unlike a plain z, it allows for the skew of small counts."""
    own = count * np.log(np.maximum(count, 1e-9) / mean)
    return np.asarray(np.sqrt(np.maximum(2 * (own - (count + shape) * np.log((count + shape) / (mean + shape))), 0)))
