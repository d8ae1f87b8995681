"""Each day's exposure, from 0 to 1: who came, against who was expected from the weeks before and the weekday.

An outage, a partial load and a holiday all look alike, so all are "unusually quiet" days with a weight below 1.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import cycle
from math import sqrt
from statistics import median

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
#: The unusually quiet days in order, each with its weight. Every other day weighs 1.
Quiet = tuple[tuple[int, float], ...]

#: Weights are multiples of this, so that sums of them are exact.
STEP = 1 / 16
#: A dip that is still going on begins to count as the new level at the first length, and is it at the second.
_FADING, _LASTING = 7, 21
#: A day under this share of the users expected may be part of a dip.
_LOW = 0.75
#: A day that would weigh more than this is an ordinary one.
_MILD = 0.8
#: Under this share, a dip that has ended was a gap in the log, however long it lasted.
_BLANK = 0.05
#: A day on which fewer users are expected says nothing: a handful may all stay away for reasons of their own.
_FEWEST = 5
#: Nor does a weekday with less than this share of the busiest one's users.
_MINOR = 0.15
#: In standard deviations: a dip up to the first is put down to chance, and from the second is taken at face value.
_DOUBTED, _BELIEVED = 3.0, 4.0
#: However steady a product has been, its days may differ by this share for ordinary reasons.
_LEAST_SPREAD = 0.1


@dataclass(frozen=True)
class Turnout:
    """How many users came on each day from `first_day`.

    >>> Turnout(1, (100,) * 14 + (0, 25, 98)).quiet()
    ((15, 0.0), (16, 0.25))
    """

    first_day: int = 0
    users: tuple[int, ...] = ()
    #: Days that the log's owner calls quiet. They weigh 0.
    named: tuple[int, ...] = ()
    #: The share of the population that the log covers on each day, where users' logs end on different days.
    covered: tuple[float, ...] = ()

    def until(self, last_day: int) -> "Turnout":
        """As it was known on `last_day`."""
        days = max(last_day - self.first_day + 1, 0)
        named = tuple(day for day in self.named if day <= last_day)
        return replace(self, users=self.users[:days], named=named, covered=self.covered[:days])

    def quiet(self) -> Quiet:
        """The days that weigh less than 1."""
        weights = self.judge()[0]
        return tuple((self.first_day + int(day), float(weights[day])) for day in np.flatnonzero(weights < 1))

    def judge(self) -> tuple[Floats, Floats]:
        """Each day's weight, and the users expected on it."""
        users, covered = self.users, self.covered or (1.0,) * len(self.users)
        weights, expected = np.ones(len(users)), np.zeros(len(users))
        named = {day - self.first_day for day in self.named} & set(range(len(users)))
        norm, day, settled = _Norm(users), 0, 0
        while day < len(users):
            expected[day] = norm.expect(day) * covered[day]
            low = (
                day >= settled and expected[day] >= norm.fewest and users[day] < _LOW * min(expected[day], norm.ceiling)
            )
            usual = _stretch(users, covered, norm, day) if low else []
            came, end = users[day : day + len(usual)], day + len(usual)
            belief = _belief(came, usual, norm.spread) if usual else 0
            if belief and len(usual) >= _LASTING and (end == len(users) or sum(came) > _BLANK * sum(usual)):
                norm.forget(day)
                settled = day + _LASTING
            elif belief:
                if end == len(users):
                    belief *= 1 - lasting(len(usual))
                weights[day:end], expected[day:end] = 1 - belief * (1 - _shares(came, usual)), usual
                norm.note(day, came, usual)
                day = end
                continue
            if day not in named and covered[day]:
                norm.learn(day, users[day] / covered[day])
            day += 1
        weights[weights > _MILD] = 1
        weights[list(named)] = 0
        return np.round(weights / STEP) * STEP, expected


def lasting(days: int) -> float:
    """From 0 to 1: how far a dip that is still going on after so many days counts as the new level."""
    return min(max((days - _FADING) / (_LASTING - _FADING), 0), 1)


class _Norm:
    """What the ordinary days so far lead one to expect."""

    def __init__(self, users: Sequence[int]) -> None:
        self._users = users
        #: By what share a day falls short of what was expected, beyond the chance in counting.
        self.spread = 0.15
        self._errors = 0
        self.forget(0)

    def forget(self, day: int) -> None:
        """Start afresh at `day`."""
        self._weekdays: list[deque[float]] = [deque(maxlen=5) for _ in range(7)]
        # A weekday that has not been seen yet goes by the weeks to come, or an office's first weekend would be a dip.
        self._usual = [0.0] * 7
        for first in range(day, day + 7):
            self._usual[first % 7] = median(self._users[first + 7 : first + 22 : 7] or [np.inf])
        self._week: deque[tuple[int, float]] = deque(maxlen=7)
        self._trend, self._level, self._latest, self._days = 1.0, 0.0, 1.0, 0

    @property
    def fewest(self) -> float:
        """A day on which fewer users are expected starts no dip."""
        return max(_FEWEST, _MINOR * self._level)

    @property
    def ceiling(self) -> float:
        """A launch's crowd thins out for weeks, and that is no dip. So at first a dip must fall from the day before."""
        return 0 if self._days < 3 else self._latest if self._days < _LASTING else np.inf

    def expect(self, day: int) -> float:
        """The weekday's usual number, lowered if the last week was. It is never raised, as a rush does not last."""
        usual = self._usual[day % 7]
        return usual * self._trend if len(self._weekdays[day % 7]) >= 3 else min(usual, self._level)

    def learn(self, day: int, users: float) -> None:
        """Take in an ordinary day."""
        self._measure(users, expected := self.expect(day))
        self._latest = users if expected >= max(_FEWEST, self._level / 2) else self._latest
        self._days += 1
        self._count(day, users)
        self._week.append((day % 7, users))
        counts = [count for _, count in self._week]
        self._trend = min(1, (sum(counts) + 1) / (sum(self._usual[weekday] for weekday, _ in self._week) + 1))
        self._level = median(counts)

    def note(self, first: int, came: Sequence[int], usual: Sequence[float]) -> None:
        """Take in a dip, so that one which returns on the same weekdays becomes their usual number."""
        for day, (users, expected) in enumerate(zip(came[:7], usual, strict=False), first):
            if users > _BLANK * expected and self._weekdays[day % 7]:
                self._count(day, users)
            # Mild dips are the tail of the ordinary errors. Without them, the spread would shrink and find ever more.
            if users > expected / 3:
                self._measure(users, expected)

    def _measure(self, users: float, expected: float) -> None:
        if expected >= _FEWEST and users < expected:
            square = min((users / expected - 1) ** 2, 4 * (self.spread**2 + 1 / expected)) - 1 / expected
            self._errors += 1
            variance = self.spread**2 + (square - self.spread**2) / min(self._errors + 4, 40)
            self.spread = sqrt(max(variance, _LEAST_SPREAD**2))

    def _count(self, day: int, users: float) -> None:
        self._weekdays[day % 7].append(users)
        self._usual[day % 7] = median(self._weekdays[day % 7])


def _stretch(users: Sequence[int], covered: Sequence[float], norm: _Norm, first: int) -> list[float]:
    """The users expected on each day of the run of low days from `first`. One better day does not end the run."""
    week = [norm.expect(first + ahead) for ahead in range(7)]
    usual: list[float] = []
    length = better = seen = 0
    expected, limit = 0.0, _LOW
    for day, whole in zip(range(first, len(users)), cycle(week)):
        usual.append(whole * covered[day])
        if day > first and usual[-1] < max(_FEWEST, _MINOR * max(week) * covered[day]):
            # A day that says little, such as an office's Sunday, does not show that a dip has ended.
            length += length == len(usual) - 1 and length >= 3
        elif users[day] < limit * usual[-1]:
            length, better, seen, expected = len(usual), 0, seen + users[day], expected + usual[-1]
            # To belong to a deep dip, a day must be nearer to it than to an ordinary day.
            limit = min(_LOW, (1 + seen / expected) / 2)
        elif (better := better + 1) > (length >= 3):
            break
    return usual[:length]


def _belief(came: Sequence[int], usual: Sequence[float], spread: float) -> float:
    """From 0, where chance explains the dip, to 1."""
    # The same users and the same causes recur from day to day, so n days count as the square root of n.
    days = min(len(usual), 7) ** 0.5
    seen, expected = sum(came) / len(usual) * days, sum(usual) / len(usual) * days
    # The cube root evens out the chance in a count and in a share alike.
    deviations = 3 * (1 - ((seen + 0.5) / (expected + 0.5)) ** (1 / 3)) / sqrt(1 / expected + spread**2 / days)
    return min(max((deviations - _DOUBTED) / (_BELIEVED - _DOUBTED), 0), 1)


def _shares(came: Sequence[int], usual: Sequence[float]) -> Floats:
    """The share of the expected users who came on each day. A day that says little takes that of the whole dip."""
    seen, expected = np.array(came), np.array(usual)
    minor = expected < max(_FEWEST, _MINOR * expected.max())
    shares = np.where(minor, seen.sum() / expected.sum(), seen / np.maximum(expected, _FEWEST))
    return np.asarray(np.minimum(shares, 1))
