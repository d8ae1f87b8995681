"""A log divided into training and test launches, of which one partition at a time is in memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from habitcast.apps import training
from habitcast.apps.data.inputs import Ints
from habitcast.apps.data.queries import Queries
from habitcast.apps.data.task import Split, Task
from habitcast.apps.data.timeline import Timeline
from habitcast.apps.evaluation.slices import describe_targets, with_frequency
from habitcast.apps.model import Model
from habitcast.apps.reading import milliseconds, narrowed
from habitcast.core import kinds
from habitcast.core.display.progress import notice
from habitcast.core.errors import InputError
from habitcast.core.settings import whole_number
from habitcast.log.events import EventLog, ids_as_given
from habitcast.log.options import Time
from habitcast.log.partitions.logs import PartitionedLog, joined

Moment = Literal["launch", "previous-event"]
SplitKind = Literal["time", "user"]

_TEST_SHARE_OF_USERS = 0.2


class Tested(NamedTuple):
    """Some users' whole histories, and the numbers of the launches among them that are asked for."""

    timeline: Timeline
    targets: Ints

    def queries(self, moment: Moment) -> Queries:
        """One for each target."""
        return Queries.before(self.timeline, self.targets, moment == "launch")


@dataclass(frozen=True, eq=False)
class Trial:
    """What every method of an evaluation learns from and is tested on.

    All its timelines number users and apps alike, so what a method learned of user 7 holds in any partition.
    """

    log: PartitionedLog
    #: Every id, in order.
    ids: pl.Series
    #: How many users with launches take part, and how many the log has.
    users: int
    of_users: int
    divide: Callable[[Timeline], Split]
    merge_repeats: bool
    #: A model whose training launches are no targets.
    trained: Model | None

    @classmethod
    def of(
        cls,
        log: PartitionedLog,
        split: SplitKind,
        test_from: Time | None,
        merge_repeats: bool,
        seed: int,
        sample: int | None = None,
        trained: Model | None = None,
    ) -> Self:
        """The trial that `evaluate`'s arguments ask for."""
        if split not in ("time", "user") or (split == "user" and test_from is not None):
            raise InputError(f"--split is 'time' or 'user', and --test-from goes with 'time' only. Got {split!r}.")
        merged = trained.manifest.get("merge_repeats") if trained else None
        if merge_repeats and merged is False:
            raise InputError("The model was trained with repeats kept. Leave out --merge-repeats, or train with it.")
        ids, launches = pl.concat(log.partitions.map(_launches_by_user).collect("Counting"))
        users = everyone = np.flatnonzero(launches.to_numpy())
        if sample is not None:
            users = users[drawn_up_to(launches.to_numpy()[users], whole_number(sample, "--sample"), seed)]
            log = narrowed(log, lambda part: _is_among(part, ids.gather(users)))
        divide: Callable[[Timeline], Split] = Split.by_share
        if split == "user":
            divide = _by_user(users, seed)
        elif test_from is not None:
            start = milliseconds(test_from, log, "--test-from")
            divide = lambda timeline: Split.by_time(timeline, start)  # noqa: E731
        return cls(log, ids, len(users), len(everyone), divide, merge_repeats or bool(merged), trained)

    def task(self, seed: int) -> Task:
        """The training launches of as many users as `train` would hold in memory."""
        if self._only and self.log.rows <= training.TRAINING_ROWS:
            return self._only[1].task
        return self._divided(self.log.sample(training.TRAINING_ROWS, seed))[1].task

    def partitions(self, label: str) -> Iterator[Tested]:
        """The test targets, in the order of `targets`. Progress shows as `label`."""
        return (self._tested(*part) for part in self._parts(label))

    def of_users_only(self, ids: pl.Series) -> Tested:
        """The test targets of a few users, in the order of `targets`."""

        def some(part: EventLog) -> EventLog:
            return replace(part, events=part.events.filter(_is_among(part, ids)))

        return self._tested(*self._divided(joined(self.log.partitions.map(some).collect("Selecting"))))

    @cached_property
    def targets(self) -> pl.DataFrame:
        """One row for each test launch, by user and time."""
        tables, counts, held_out = [], np.zeros(len(self.log.head.apps), np.int64), 0
        for timeline, split in self._parts("Splitting"):
            tables.append(describe_targets(*self._tested(timeline, split), self.log.head.timezone))
            counts += np.bincount(split.task.timeline.launched("app"), minlength=len(counts))
            held_out += len(split.test)
        targets = with_frequency(pl.concat(tables), self.log.head.apps, counts)
        if not held_out:
            raise InputError(
                f"{self.log.head.name} has no launch to test on. Give a longer log, or check --test-from and --as-of."
            )
        if self.trained and not targets.height:
            raise InputError(
                "The model has learned from every test launch: "
                f"its data ends at {self.trained.manifest['trained_until']}. "
                "Give a log with later launches, train with --until, or evaluate with --method in place of --model."
            )
        if left_out := held_out - targets.height:
            notice(f"Left out {left_out:,} test launches that the model has learned from.")
        return ids_as_given(targets, self.log.head.reading)

    def _parts(self, label: str) -> Iterator[tuple[Timeline, Split]]:
        return iter([self._only]) if self._only else self.log.partitions.map(self._divided).stream(label)

    @cached_property
    def _only(self) -> tuple[Timeline, Split] | None:
        """A log of one partition is divided once, and kept."""
        return self._divided(self.log.whole()) if len(self.log.firsts) == 1 else None

    def _divided(self, part: EventLog) -> tuple[Timeline, Split]:
        timeline = Timeline.of(part, self.merge_repeats)
        if len(timeline.users) < len(self.ids):
            number = self.ids.search_sorted(timeline.users).cast(pl.Int32)
            rows = timeline.rows.with_columns(user=number.gather(timeline.rows["user"]))
            timeline = replace(timeline, rows=rows, users=self.ids)
        return timeline, self.divide(timeline)

    def _tested(self, timeline: Timeline, split: Split) -> Tested:
        if not self.trained:
            return Tested(timeline, split.test)
        until = self.trained.learned_until(timeline)[timeline.launched("user")[split.test]]
        return Tested(timeline, split.test[timeline.launched("time")[split.test] > until])


def drawn_up_to(sizes: Ints, total: int, seed: int) -> NDArray[np.bool_]:
    """A mask of users drawn at random until their `sizes` reach `total`."""
    order = np.random.default_rng(seed).permutation(len(sizes))
    chosen = np.zeros(len(sizes), bool)
    chosen[order] = np.cumsum(sizes[order]) - sizes[order] < total
    return chosen


def _by_user(users: Ints, seed: int) -> Callable[[Timeline], Split]:
    """Test every launch of a random fifth of the `users`."""
    if len(users) < 2:
        raise InputError("A split by user needs at least two users with launches. Leave out --split.")
    tested = np.random.default_rng(seed).permutation(users)[: max(1, round(len(users) * _TEST_SHARE_OF_USERS))]
    return lambda timeline: Split.holding_out(timeline, np.isin(timeline.column("user"), tested))


def _launches_by_user(part: EventLog) -> pl.DataFrame:
    launch = pl.col("event").cast(pl.String).eq(kinds.LAUNCH) & pl.col("app").is_not_null()
    user = part.events.select(pl.col("user").to_physical().filter(launch)).to_series().to_numpy()
    return part.users.to_frame().with_columns(launches=np.bincount(user, minlength=len(part.users)))


def _is_among(part: EventLog, ids: pl.Series) -> pl.Expr:
    return pl.lit(part.users.is_in(ids.cast(pl.String).implode()).gather(part.events["user"].to_physical()))
