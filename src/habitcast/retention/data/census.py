"""Counts over a partition's users that add up to the facts of the whole log."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from habitcast.log.calendar import HORIZON, Turnout
from habitcast.retention.data.activity import Array
from habitcast.retention.data.task import RHYTHMS, Task

#: Fewer returns than this do not show a product's rhythm.
_FEWEST_RETURNS = 30


@dataclass(frozen=True)
class Census:
    """Of the activity up to each user's as-of day."""

    #: Active users on each of the log's days [days].
    users: Array
    #: For each day, the active days of the users whose log ends on it, in four weeks that all were observed [days].
    ending: Array
    #: How many returns came within each of `RHYTHMS` and no shorter one, and then how many took longer.
    returns: Array
    user_days: int
    amount_days: int

    @classmethod
    def of(cls, task: Task, earliest: int) -> "Census":
        """`earliest` is the first as-of day of any user in the whole log."""
        (user, day), facts, table = task.activity.active, task.facts, task.activity.table
        lately = user[(day <= earliest) & (day > earliest - 28)]
        gaps = np.diff(day)[user[1:] == user[:-1]]
        return cls(
            np.bincount(day - facts.first_day, minlength=facts.days),
            np.bincount(task.as_of[lately] - facts.first_day, minlength=facts.days),
            np.bincount(np.searchsorted(RHYTHMS, gaps), minlength=len(RHYTHMS) + 1),
            table.height,
            int((table["amount_rows"] > 0).sum()),
        )

    @classmethod
    def joined(cls, parts: Sequence["Census"]) -> "Census":
        """Of all the partitions."""
        return cls(*(reduce(add, counts) for counts in zip(*(vars(part).values() for part in parts), strict=True)))

    @property
    def amounts(self) -> bool:
        """Whether any row has an amount."""
        return self.amount_days > 0

    @property
    def rhythm(self) -> int:
        """The shortest of `RHYTHMS` within which half of all returns happen."""
        if self.returns.sum() < _FEWEST_RETURNS:
            return HORIZON
        return RHYTHMS[min(int(np.searchsorted(self.returns.cumsum(), self.returns.sum() / 2)), len(RHYTHMS) - 1)]

    def turnout(self, first_day: int, named: tuple[int, ...]) -> Turnout:
        """The daily counts. Where users' logs end on different days, fewer are expected as they end."""
        remaining = self.ending[::-1].cumsum()[::-1]
        covered = () if remaining[0] == remaining[-1] else tuple((remaining / remaining[0]).tolist())
        return Turnout(first_day, tuple(self.users.tolist()), named, covered)
