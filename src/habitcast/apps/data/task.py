"""Which launches a method learns from, and which it is tested on."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from habitcast.apps.data.blocks import Block, blocks
from habitcast.apps.data.inputs import STEP, Ints
from habitcast.apps.data.queries import Queries
from habitcast.apps.data.timeline import Timeline
from habitcast.core.errors import InputError

#: The fewest launches from which a network is trained.
FEWEST_LAUNCHES = 100


@dataclass(frozen=True)
class Task:
    """All that a method may learn from. `train` and `valid` number launches of `timeline`, which has no test row."""

    timeline: Timeline
    train: Ints
    valid: Ints

    @classmethod
    def of(cls, timeline: Timeline) -> Self:
        """Keep the last tenth of each user's launches for validation."""
        late = _late_launches(timeline, 9, 10)
        return cls(timeline, np.flatnonzero(~late), np.flatnonzero(late))

    def check_size(self) -> None:
        """Refuse too little history to train a network."""
        # A user's first launch has no candidates, so it teaches nothing.
        firsts = self.timeline.first_launch
        usable = min(len(np.setdiff1d(self.train, firsts)), FEWEST_LAUNCHES * len(np.setdiff1d(self.valid, firsts)))
        if usable < FEWEST_LAUNCHES:
            raise InputError(
                f"Too little history to train: {usable} launches to learn from, and it takes {FEWEST_LAUNCHES}. "
                "Give a longer log, or use the `built-in` method, which needs no training."
            )

    def blocks(self, targets: Ints) -> Iterator[tuple[Block, NDArray[np.bool_]]]:
        """Blocks that ask for the launches `targets`, each with a mask [U, Q, C] of the slots that were launched."""
        slot = self.timeline.launched("slot")[targets]
        for block in blocks(self.timeline, Queries.before(self.timeline, targets)):
            yield block, block.holds(slot) & block.real[..., None]

    def sample(self, targets: Ints, limit: int, rng: np.random.Generator) -> Ints:
        """About `limit` of `targets` at most, drawn as whole runs, which share their history and so cost least."""
        if len(targets) <= limit:
            return targets
        user = self.timeline.launched("user")[targets]
        part = (targets - self.timeline.first_launch[user] - 1).clip(0) // STEP
        run = np.cumsum((np.diff(user, prepend=user[0]) != 0) | (np.diff(part, prepend=part[0]) != 0))
        turn = rng.permutation(run[-1] + 1)[run]
        return targets.compress(turn <= np.partition(turn, limit - 1)[limit - 1])


@dataclass(frozen=True)
class Split:
    """A task, and the launches of the whole timeline that test it."""

    task: Task
    test: Ints

    @classmethod
    def by_share(cls, timeline: Timeline) -> Self:
        """Test each user's launches from index floor(0.8 n) on."""
        tested = np.zeros(timeline.rows.height, np.int64)
        tested[timeline.launch_rows] = _late_launches(timeline, 4, 5)
        so_far = np.r_[0, np.cumsum(tested)]
        return cls.holding_out(timeline, so_far[1:] > so_far[timeline.first_row][timeline.column("user")])

    @classmethod
    def by_time(cls, timeline: Timeline, milliseconds: int) -> Self:
        """Test every launch from that time on."""
        return cls.holding_out(timeline, timeline.column("time") >= milliseconds)

    @classmethod
    def holding_out(cls, timeline: Timeline, rows: NDArray[np.bool_]) -> Self:
        """Test the launches among `rows`, which must mark a trailing part of each user's rows."""
        return cls(Task.of(timeline.where(~rows)), np.flatnonzero(rows[timeline.launch_rows]))


def _late_launches(timeline: Timeline, parts: int, whole: int) -> NDArray[np.bool_]:
    first, user = timeline.first_launch, timeline.launched("user")
    late: NDArray[np.bool_] = np.arange(len(user)) >= (first[:-1] + np.diff(first) * parts // whole)[user]
    return late
