"""Queries in batches of similar shape, as every method receives them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from habitcast.apps.data.inputs import FIELDS, NONE, STEP, Inputs, Ints, Vocabulary, window_start
from habitcast.apps.data.queries import Queries
from habitcast.apps.data.timeline import HEARD, Timeline
from habitcast.core.display.progress import track
from habitcast.core.errors import InputError
from habitcast.log.events import KEPT

# The size of a block in array cells. Larger ones fall out of the processor's cache; smaller ones are all overhead.
_CELLS = 40_000
#: From so many slots on, a run has at most `SHORT_RUN` queries, which bounds the memory of a block.
_WIDE, SHORT_RUN = 512, 16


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
        return np.asarray(self.timeline.column("app")[self._change[:, -1]].clip(0))

    @cached_property
    def candidates(self) -> NDArray[np.bool_]:
        """[U, Q, C]: whether the slot is to be ranked."""
        return np.asarray((self._change != NONE) & ~self.timeline.column("removes")[self._change])

    def holds(self, slot: Ints) -> NDArray[np.bool_]:
        """[U, Q, C]: where `slot`, which has one value for each of `queries`, is among the candidates."""
        found: NDArray[np.bool_] = self.candidates & (slot[self.index][..., None] == np.arange(self.slots))
        if len(self.timeline.eviction_rows):
            # A launch that takes over a slot is of a new app, not of the one that was ranked there.
            found &= ~np.isin(self._end, self.timeline.eviction_rows)[..., None]
        return found

    def kept(self, name: str) -> NDArray[np.object_]:
        """[U, Q]: the latest text in the log's column `name` before each query, or None. `--keep` must name it."""
        if KEPT + name not in self.timeline.rows.columns:
            raise InputError(f"The method asks for the column {name!r}, which was not read. Name it with --keep.")
        return self.timeline.rows[KEPT + name].gather(self._end.ravel() - 1).to_numpy().reshape(self._end.shape)

    def inputs(self, vocabulary: Vocabulary | None = None) -> Inputs:
        """The block as a network takes it."""
        timeline = self.timeline
        first_launch = timeline.first_launch[self.user][:, None]
        first = self.seen[:, :1]
        start = first_launch + window_start(first - first_launch)
        launch = first + np.arange(-(first - start).max(), self.index.shape[1] - 1)
        launches = timeline.launches[np.where((launch >= start) & (launch < self.seen[:, -1:]), launch, NONE)]

        fields = [
            getattr(self.queries, name)[self.index, None]
            if hasattr(self.queries, name)
            else timeline.column(name)[self._end - 1, None]
            for name in FIELDS["queries"]
            if name not in HEARD
        ]
        heard, posted = self._notifications()
        change = self._change
        installed = np.where(
            (change != NONE) & timeline.column("installs")[change], timeline.column("time")[change], NONE
        )
        ids = vocabulary.with_spares(timeline.known_ids(vocabulary)[self.app])[:, None] if vocabulary else 0
        apps = np.stack(np.broadcast_arrays(self.candidates, installed, ids, posted), axis=-1)
        return Inputs(launches, np.concatenate([*fields, heard], axis=-1), apps)

    @cached_property
    def taken_over(self) -> Ints:
        """[U, 1, C]: the row at which the slot's app took it over from another, or -1."""
        return self.timeline.latest("evicts", self.user, self._end[:, :1], self.slots)

    def _notifications(self) -> tuple[Ints, Ints]:
        """[U, Q, 2]: the queries' `HEARD` fields. And the time of each slot's latest notification, for [U, Q, C]."""
        timeline, last = self.timeline, self._end - 1
        if not len(timeline.notification_rows):
            return np.full((*last.shape, len(HEARD)), NONE), np.array(NONE)
        # Opening an app often posts a notification, so one with the time stamp of the launch would give it away.
        tied = (self.queries.time_known[self.index] == 1) & (
            timeline.column("time")[last] >= self.queries.time[self.index]
        )
        end = np.where(tied, timeline.first_at_time[last], self._end)
        row = timeline.latest("notifies", self.user, end, self.slots)
        posted = np.where(row > self.taken_over, timeline.column("time")[row], NONE)
        return timeline.heard(self.user[:, None], end), posted

    @cached_property
    def _end(self) -> Ints:
        return self.queries.end[self.index]

    @cached_property
    def _change(self) -> Ints:
        """[U, Q, C]: the last row that added or removed the slot's app, or -1."""
        timeline, end = self.timeline, self._end
        low, high = np.searchsorted(timeline.change_rows, [timeline.first_row[self.user], end[:, -1]])
        run = np.repeat(np.arange(len(low)), high - low)
        row = timeline.change_rows[np.arange(len(run)) + (high - np.cumsum(high - low))[run]]
        apart = np.arange(len(low)) * (timeline.rows.height + 1)
        place = np.searchsorted((end + apart[:, None]).ravel(), row + apart[run], side="right")
        change = np.full((end.size, self.slots), NONE)
        np.maximum.at(change, (place, timeline.column("slot")[row]), row)
        return np.maximum.accumulate(change.reshape(*end.shape, self.slots), axis=1)


@dataclass(frozen=True, eq=False)
class Runs:
    """Queries in runs that share a history, in order of user and time. A user who has had no app yet has none.

    `order` lists the queries, `seen` and `count` say how many launches each follows in the timeline and for its user,
    and the other arrays have a value for each run, of which `first` is its place in `order`.
    """

    timeline: Timeline
    queries: Queries
    order: Ints
    seen: Ints
    count: Ints
    first: Ints
    length: Ints
    width: Ints

    @classmethod
    def of(cls, timeline: Timeline, queries: Queries, among: Ints | None = None) -> Self:
        """The runs of all the queries, or of those numbered in `among`."""
        order = np.arange(len(queries)) if among is None else among
        order = order[np.argsort(queries.end[order], kind="stable")]
        slots = np.searchsorted(timeline.slot_rows, queries.end[order]) - timeline.first_slot[queries.user[order]]
        order, slots = order[slots > 0], slots[slots > 0]
        user, end = queries.user[order], queries.end[order]
        seen = np.searchsorted(timeline.launch_rows, end)
        count = seen - timeline.first_launch[user]
        breaks = (np.diff(user, prepend=NONE) != 0) | (np.diff(seen, prepend=0) != 1)
        breaks |= count % np.where(slots < _WIDE, STEP, SHORT_RUN) == 1
        breaks |= np.diff(np.searchsorted(timeline.eviction_rows, end), prepend=0) != 0
        first = np.flatnonzero(breaks)
        length = np.diff(first, append=len(order))
        return cls(timeline, queries, order, seen, count, first, length, slots[first + length - 1])

    def batches(self, among: Ints | None = None) -> list[Ints]:
        """All the runs, or those numbered in `among`, in groups that each make a block."""
        among = np.arange(len(self.first)) if among is None else among
        if len(among) < 2:
            return [among] if len(among) else []
        count = self.count[self.first[among]]
        return [among[runs] for runs in _batches(self.length[among], count - window_start(count), self.width[among])]

    def block(self, runs: Ints) -> Block:
        """Those runs side by side."""
        length = self.length[runs, None]
        step = np.arange(length.max())
        place = self.first[runs, None] + np.minimum(step, length - 1)
        slots = int(self.width[runs].max())
        return Block(self.timeline, self.queries, self.order[place], self.seen[place], step < length, slots)


def blocks(timeline: Timeline, queries: Queries, label: str = "ranking") -> Iterator[Block]:
    """Every query of a user who has had an app by then, once, in no particular order. Shows progress as `label`."""
    runs = Runs.of(timeline, queries)
    return map(runs.block, track(runs.batches(), label))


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
