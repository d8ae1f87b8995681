"""Learning for a whole log, with the graphs and the timing of a device."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise

import numpy as np

from habitcast.apps.data.blocks import Block, Runs
from habitcast.apps.data.inputs import NONE, Floats, Ints
from habitcast.apps.data.queries import Queries
from habitcast.apps.data.timeline import Timeline
from habitcast.apps.methods.runtime import NO_LESSON, Described, Learned, OnnxNetwork

#: Some work that gives blocks with their probabilities, and needs nothing from any other.
Job = Callable[[], Iterator[tuple[Block, Floats]]]
# So many lessons make a job, unless one user has more. Each user in it holds about 300 KB.
_JOB_LESSONS, _JOB_USERS = 4096, 32


class Replay:
    """Goes through each user's launches in order, a run at a time, and answers the queries that fall in that run.

    A query that follows n of its user's launches has had n - 1 lessons, as the first launch is none.
    """

    def __init__(self, network: OnnxNetwork, timeline: Timeline, queries: Queries, among: Ints | None = None) -> None:
        assert network.learner
        self.network, self.learner, self.timeline, self.queries = network, network.learner, timeline, queries
        asked = Runs.of(timeline, queries, among)
        user = queries.user[asked.order]
        # The launch at the last query is a lesson too, which informs no answer but shares that query's features.
        last = np.zeros(len(timeline.users), np.int64)
        np.maximum.at(last, user, asked.count)
        self.lengths = np.where(last > self.learner.every, np.minimum(last, np.diff(timeline.first_launch) - 1), 0)
        self.early = asked.order[self.lengths[user] == 0]

        owner = timeline.launched("user")
        count = np.arange(len(owner)) - timeline.first_launch[owner]
        self.launches = np.flatnonzero((count > 0) & (count <= self.lengths[owner]))
        self.slot = timeline.launched("slot")[self.launches]
        self.lessons = Runs.of(timeline, Queries.before(timeline, self.launches))
        # Each query belongs to the run of the launch that follows it, or else to its user's nearest run.
        self.order, user, seen = (array[self.lengths[user] > 0] for array in (asked.order, user, asked.seen))
        nearest = seen.clip(timeline.first_launch[user] + 1, timeline.first_launch[user] + self.lengths[user])
        starts = self.launches[self.lessons.first]
        self.first_asked = np.r_[np.searchsorted(nearest, starts), len(nearest)]
        self.first_run = np.searchsorted(owner[starts], np.arange(len(timeline.users) + 1))

    def jobs(self) -> list[Job]:
        """Users with about as many launches go together. The longest jobs come first."""
        users = np.argsort(-self.lengths, kind="stable")[: np.count_nonzero(self.lengths)]
        jobs: list[Job] = []
        while len(users):
            size = np.clip(_JOB_LESSONS // self.lengths[users[0]], 1, _JOB_USERS)
            jobs.append(partial(self._replay, users[:size]))
            users = users[size:]
        early = Runs.of(self.timeline, self.queries, self.early)
        return jobs + [partial(self._untaught, early, runs) for runs in early.batches()]

    def _untaught(self, early: Runs, runs: Ints) -> Iterator[tuple[Block, Floats]]:
        block = early.block(runs)
        yield block, self.network.predict(block)

    def _replay(self, users: Ints) -> Iterator[tuple[Block, Floats]]:
        users = np.sort(users)
        learned, first, stop = self.learner.start(len(users)), self.first_run[users], self.first_run[users + 1]
        for turn in range((stop - first).max()):
            for runs in self.lessons.batches((first + turn)[first + turn < stop]):
                block = self.lessons.block(runs)
                features, own = self.learner.describe(block.inputs()), np.searchsorted(users, block.user)
                stages = self._learn(block, features, Learned(learned.numbers[own], learned.lessons[own]))
                learned.numbers[own], learned.lessons[own] = stages[-1]
                among = np.concatenate([self.order[self.first_asked[run] : self.first_asked[run + 1]] for run in runs])
                if len(among):
                    asked = Runs.of(self.timeline, self.queries, among)
                    for part in map(asked.block, asked.batches()):
                        yield part, self._answer(part, block, features, stages)

    def _learn(self, block: Block, features: Described, learned: Learned) -> list[Learned]:
        """What was learned before the block's lessons, and after each batch of them.

        A run begins where a batch does, or else ends within that batch.
        """
        right = block.holds(self.slot)
        chosen = np.where(block.real, np.where(right.any(-1), right.argmax(-1), NONE), NO_LESSON)
        stages = [learned]
        for start in range(0, chosen.shape[1], self.learner.every):
            batch = np.s_[:, start : start + self.learner.every]
            stages.append(self.learner.learn(Described(*(part[batch] for part in features)), chosen[batch], stages[-1]))
        return stages

    def _answer(self, asked: Block, taught: Block, features: Described, stages: list[Learned]) -> Floats:
        """The probabilities of the block `asked`, whose users all have a run in the block of lessons `taught`."""
        run = (asked.user[:, None] == taught.user).argmax(1)
        place = asked.seen - taught.seen[run, :1]
        lessons = asked.seen - self.timeline.first_launch[asked.user, None] - 1
        stage = (lessons // self.learner.every - stages[0].lessons[run, None] // self.learner.every).clip(0)
        rows = run
        if not _same_moments(asked, taught, run, place):
            features = self.learner.describe(asked.inputs())
            rows, place = np.arange(len(run)), np.broadcast_to(np.arange(place.shape[1]), place.shape)
        probabilities = np.zeros(asked.candidates.shape, np.float32)
        for row, own in enumerate(stage):
            edges = np.flatnonzero(np.diff(own[asked.real[row]], prepend=NONE, append=NONE))
            for start, stop in pairwise(edges):
                span = np.s_[rows[row] : rows[row] + 1, place[row, start] : place[row, stop - 1] + 1]
                change = stages[own[start]].numbers[run[row], :1]
                scores = self.learner.score(Described(*(part[span] for part in features)), change)
                probabilities[row, start:stop] = scores[0, :, : asked.slots]
        return probabilities


def _same_moments(asked: Block, taught: Block, run: Ints, place: Ints) -> bool:
    """Whether each query is the lesson at that `run` [U] and `place` [U, Q], and so has its features."""
    if place.min() < 0 or place.max() >= taught.index.shape[1]:
        return False
    lesson = taught.index[run[:, None], place]
    return all(
        np.array_equal(getattr(asked.queries, name)[asked.index], getattr(taught.queries, name)[lesson])
        for name in ("end", "time", "time_known")
    )
