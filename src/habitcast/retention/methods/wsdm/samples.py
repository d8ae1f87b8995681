"""Which user-days train the models (section 2.1), and which of them choose the CNNs' shares."""

from dataclasses import dataclass

import numpy as np

from habitcast.core.display.progress import notice
from habitcast.core.errors import InputError
from habitcast.log.partitions.lottery import lottery, user_keys
from habitcast.retention.data.activity import NEVER, Array, Rows
from habitcast.retention.data.sampling import some_users
from habitcast.retention.data.task import Task

GROUPS = 5
_FEWEST_USERS, _FEWEST_ROWS = 2 * GROUPS, 200
_VALIDATION_ROWS = 30_000


@dataclass(frozen=True)
class Samples:
    """Labelled user-days in random order. Every array is [rows]."""

    rows: Rows
    label: Array
    #: Users are dealt into `GROUPS` groups. The CNNs never see group 0.
    group: Array
    #: How many days before its user's as-of day a row lies.
    age: Array

    @classmethod
    def of(cls, task: Task, most: int, seed: int) -> "Samples":
        """Every labelled day of the users to be scored; of fewer users, if that would be more than `most` rows."""
        first = task.activity.first_active(task.rows)
        days = np.where(first == NEVER, 0, task.rows.day - task.facts.horizon - first + 1).clip(0)
        task = task.scoring(days > 0)
        if days.sum() > most:
            task = some_users(task, max(_FEWEST_USERS, int(len(task.scored) * most / days.sum())), seed)
            notice(f"`wsdm` learns from {len(task.scored):,} of the users, to keep to about {most:,} rows.")
        rows = task.examples(task.scored)
        users, position = np.unique(rows.user, return_inverse=True)
        if len(users) < _FEWEST_USERS or len(position) < _FEWEST_ROWS:
            raise InputError(
                f"`wsdm` learns from the past of the users it forecasts, and needs {_FEWEST_ROWS} days with a known "
                f"outcome from {_FEWEST_USERS} of them. There are {len(position):,} from {len(users):,}. "
                "Give a longer log or more users, or use --method 'habit'."
            )
        keys = user_keys(task.ids.gather(users))
        group = lottery(keys, np.zeros_like(keys), seed + 1).argsort(kind="stable").argsort() % GROUPS
        order = lottery(keys[position], rows.day, seed).argsort(kind="stable")
        rows = rows.take(order)
        return cls(rows, task.labels(rows), group[position[order]], task.as_of[rows.user] - rows.day)

    def thinned(self, zeros_kept: float) -> Array:
        """The positions of all rows with a label above 0, and of a share of the others."""
        zero = self.label == 0
        return np.flatnonzero(~zero | (zero.cumsum() <= np.ceil(zeros_kept * zero.sum())))

    @property
    def validation(self) -> Array:
        """The positions of group 0's latest rows, as those are most like the days to be forecast."""
        held = np.flatnonzero(self.group == 0)
        return held[self.age[held].argsort(kind="stable")[:_VALIDATION_ROWS]]
