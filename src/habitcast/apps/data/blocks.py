"""Queries in batches of similar shape, as every method receives them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from habitcast.apps.data.inputs import FIELDS, NONE, STEP, Inputs, Ints, Vocabulary, window_start
from habitcast.apps.data.queries import Queries
from habitcast.apps.data.timeline import Timeline
from habitcast.core.display.progress import track

# The size of a block in array cells. Larger ones fall out of the processor's cache; smaller ones are all overhead.
_CELLS = 40_000


@dataclass(frozen=True, eq=False)
class Block:
    """U runs of up to Q consecutive queries, each from one user who has up to C apps.

    `index` [U, Q] says which of `queries` stands in each place, and `seen` [U, Q] is the number of the first launch
    that it may not see. Where `real` is false, the place only repeats the run's last query.
    """

    timeline: Timeline
    queries: Queries
    index: Ints
    seen: Ints
    real: NDArray[np.bool_]
    slots: int

    @cached_property
    def user(self) -> Ints:
        """[U]: each run's user."""
        return self.queries.user[self.index[:, 0]]

    @cached_property
    def app(self) -> Ints:
        """[U, C]: the number of the app in each slot. A slot that is no candidate may hold any."""
        return self.timeline.column("app")[self.timeline.slot_rows[self._slot_entries]]

    @cached_property
    def candidates(self) -> NDArray[np.bool_]:
        """[U, Q, C]: whether the slot is to be ranked."""
        return np.asarray((self._change != NONE) & ~self.timeline.column("removes")[self._change])

    def holds(self, slot: Ints) -> NDArray[np.bool_]:
        """[U, Q, C]: where `slot`, which has one value for each of `queries`, is among the candidates."""
        found: NDArray[np.bool_] = self.candidates & (slot[self.index][..., None] == np.arange(self.slots))
        return found

    def inputs(self, vocabulary: Vocabulary | None = None) -> Inputs:
        """The block as a network takes it."""
        timeline = self.timeline
        first_launch = timeline.first_launch[self.user][:, None]
        first = self.seen[:, :1]
        start = first_launch + window_start(first - first_launch)
        launch = first + np.arange(-(first - start).max(), self.index.shape[1] - 1)
        launches = timeline.launches[np.where((launch >= start) & (launch < self.seen[:, -1:]), launch, NONE)]

        last_row = self.queries.end[self.index] - 1
        fields = [
            getattr(self.queries, name)[self.index] if hasattr(self.queries, name) else timeline.column(name)[last_row]
            for name in FIELDS["queries"]
        ]
        change = self._change
        installed = np.where(
            (change != NONE) & timeline.column("installs")[change], timeline.column("time")[change], NONE
        )
        ids = timeline.app_ids(vocabulary)[self._slot_entries][:, None] if vocabulary else 0
        apps = np.stack(np.broadcast_arrays(self.candidates, installed, ids), axis=-1)
        return Inputs(launches, np.stack(fields, axis=-1), apps)

    @cached_property
    def _slot_entries(self) -> Ints:
        entries = self.timeline.first_slot[self.user][:, None] + np.arange(self.slots)
        return np.asarray(entries.clip(max=len(self.timeline.slot_rows) - 1))

    @cached_property
    def _change(self) -> Ints:
        """[U, Q, C]: the last row that added or removed the slot's app, or -1."""
        timeline, end = self.timeline, self.queries.end[self.index]
        low, high = np.searchsorted(timeline.change_rows, [timeline.first_row[self.user], end[:, -1]])
        run = np.repeat(np.arange(len(low)), high - low)
        row = timeline.change_rows[np.arange(len(run)) + (high - np.cumsum(high - low))[run]]
        apart = np.arange(len(low)) * (timeline.rows.height + 1)
        place = np.searchsorted((end + apart[:, None]).ravel(), row + apart[run], side="right")
        change = np.full((end.size, self.slots), NONE)
        np.maximum.at(change, (place, timeline.column("slot")[row]), row)
        return np.maximum.accumulate(change.reshape(*end.shape, self.slots), axis=1)


def blocks(timeline: Timeline, queries: Queries, label: str = "ranking") -> Iterator[Block]:
    """Every query of a user who has had an app by then, once, in no particular order. Shows progress as `label`."""
    slots = np.searchsorted(timeline.slot_rows, queries.end) - timeline.first_slot[queries.user]
    order = np.flatnonzero(slots)
    if not len(order):
        return
    order = order[np.argsort(queries.end[order], kind="stable")]
    user, slots = queries.user[order], slots[order]
    seen = np.searchsorted(timeline.launch_rows, queries.end[order])
    count = seen - timeline.first_launch[user]
    breaks = (np.diff(user) != 0) | (np.diff(seen) != 1) | (count[1:] % STEP == 1)
    first = np.flatnonzero(np.r_[True, breaks])
    length = np.diff(first, append=len(order))
    history, width = (count - window_start(count))[first], slots[first + length - 1]
    for runs in track(_batches(length, history, width), label):
        step = np.arange(length[runs].max())
        place = first[runs, None] + np.minimum(step, length[runs, None] - 1)
        yield Block(timeline, queries, order[place], seen[place], step < length[runs, None], int(width[runs].max()))


def _batches(length: Ints, history: Ints, width: Ints) -> list[Ints]:
    """Group runs whose three sizes are alike, so that little of a block is padding."""
    classes = np.ceil(np.log2([length, history + 32, width + 8]) * [[2], [1], [2]]).astype(np.int64)
    kind = np.ravel_multi_index(tuple(classes), (64, 64, 64))
    order = np.lexsort((length, kind))
    batches: list[Ints] = []
    for runs in np.split(order, np.flatnonzero(np.diff(kind[order])) + 1):
        cells = length[runs].max() * (width[runs].max() + (length[runs].max() + history[runs].max()) // 4)
        size = max(1, _CELLS // cells)
        batches += np.split(runs, range(size, len(runs), size))
    return batches
