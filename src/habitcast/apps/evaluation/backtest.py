"""`apps evaluate`: every method on the same targets and candidates."""

import time
from collections.abc import Sequence
from typing import Any, Literal, Unpack

import numpy as np

from habitcast.apps.data.blocks import Block
from habitcast.apps.data.inputs import Floats, Ints
from habitcast.apps.data.queries import Queries
from habitcast.apps.data.task import Split
from habitcast.apps.data.timeline import Timeline
from habitcast.apps.evaluation.results import THRESHOLDS, Evaluation, Outcome
from habitcast.apps.evaluation.slices import describe_targets
from habitcast.apps.methods import METHODS
from habitcast.apps.methods.protocol import Forecaster, Method
from habitcast.apps.methods.scoring import score
from habitcast.apps.model import Model
from habitcast.apps.reading import milliseconds, open_log
from habitcast.core.display.progress import notice
from habitcast.core.errors import InputError
from habitcast.core.imports import installed
from habitcast.core.settings import Settings
from habitcast.core.storage.atomic import PathLike
from habitcast.log.events import EventLog
from habitcast.log.options import ReadOptions, Source
from habitcast.log.output import check_table_output, write_table

Moment = Literal["launch", "previous-event"]
SplitKind = Literal["time", "user"]


def evaluate(
    log: Source,
    *,
    methods: str | Method | Sequence[str | Method] = (),
    model: PathLike | Model | None = None,
    split: SplitKind = "time",
    test_from: Any = None,
    moment: Moment = "launch",
    merge_repeats: bool = False,
    settings: Settings | None = None,
    seed: int = 0,
    seeds: int = 1,
    out: PathLike | None = None,
    **options: Unpack[ReadOptions],
) -> Evaluation:
    """Backtest `methods` (by default `habit` and the rules), and a saved `model` under the name "model".

    The test targets are the last fifth of each user's launches, or those from `test_from` on, or with `split="user"`
    all those of a fifth of the users. `moment` is when the forecast is made. `out` gets each target's ranks.
    """
    if out is not None:
        check_table_output(out, log, model)
    fitters = METHODS.resolve(methods or [*([] if model is not None else [default_method()]), *METHODS.rules], settings)
    trained = None if model is None else Model.load(model)
    events, timeline = open_log(log, options, merge_repeats, trained)
    parts = split_log(events, timeline, split, test_from, seed)
    if trained:
        parts = _unlearned(parts, timeline, trained)
    evaluation = backtest(events, timeline, parts, fitters, moment, range(seed, seed + seeds), trained)
    if out is not None:
        write_table(evaluation.ranks, out)
    return evaluation


def default_method() -> str:
    """`habit` where it can be trained, and otherwise its shipped weights."""
    return METHODS.default if installed("train") else "built-in"


def split_log(log: EventLog, timeline: Timeline, kind: SplitKind, test_from: Any, seed: int) -> Split:
    """The split that `evaluate`'s arguments ask for."""
    if kind not in ("time", "user") or (kind == "user" and test_from is not None):
        raise InputError(f"--split is 'time' or 'user', and --test-from goes with 'time' only. Got {kind!r}.")
    if kind == "user":
        return Split.by_user(timeline, seed)
    if test_from is None:
        return Split.by_share(timeline)
    return Split.by_time(timeline, milliseconds(test_from, log, "--test-from"))


def backtest(
    log: EventLog,
    timeline: Timeline,
    split: Split,
    methods: dict[str, Method],
    moment: Moment = "launch",
    seeds: Sequence[int] = (0,),
    trained: Model | None = None,
) -> Evaluation:
    """Fit each method once for each seed, and test it."""
    if moment not in ("launch", "previous-event"):
        raise InputError(f"--moment is 'launch' or 'previous-event', not {moment!r}.")
    if not seeds:
        raise InputError("--seeds must be at least 1.")
    if not len(split.test):
        raise InputError(f"{log.name} has no launch to test on. Give a longer log, or an earlier --test-from.")
    queries = Queries.before(timeline, split.test, moment == "launch")
    outcomes = {"model": [measure(trained.forecaster, timeline, split.test, queries)]} if trained else {}
    for name, method in methods.items():
        for seed in seeds:
            started = time.perf_counter()
            forecaster = method.fit(split.task, seed)
            seconds = time.perf_counter() - started
            outcomes.setdefault(name, []).append(measure(forecaster, timeline, split.test, queries, seconds))
    return Evaluation(describe_targets(log, timeline, split), outcomes, moment)


def measure(
    forecaster: Forecaster, timeline: Timeline, targets: Ints, queries: Queries, train_seconds: float = 0.0
) -> Outcome:
    """Where `forecaster` ranks each of the launches `targets`, when asked at the matching one of `queries`."""
    started = time.perf_counter()
    slot = timeline.launched("slot")[targets]
    rank, chance, confidence = np.zeros(len(slot), np.int32), np.zeros(len(slot)), np.zeros(len(slot))

    def judge(block: Block, probabilities: Floats) -> Ints:
        index, right, every = block.index[block.real], block.holds(slot)[block.real], probabilities[block.real]
        own = (every * right).sum(-1, keepdims=True)
        ahead = (every > own) | ((every == own) & (np.arange(block.slots) < slot[index, None]))
        rank[index] = right.any(-1) * (ahead.sum(-1) + 1)
        chance[index], confidence[index] = own[:, 0], every.max(-1).clip(0)
        return np.asarray((every[every >= THRESHOLDS[0], None] >= THRESHOLDS).sum(0))

    preloads = sum(score(forecaster, timeline, queries, judge), np.zeros(len(THRESHOLDS), np.int64))
    return Outcome(rank, chance, confidence, preloads, train_seconds, time.perf_counter() - started, forecaster)


def _unlearned(split: Split, timeline: Timeline, trained: Model) -> Split:
    until = trained.learned_until(timeline.users)[timeline.launched("user")[split.test]]
    later = split.test[timeline.launched("time")[split.test] > until]
    if len(split.test) and not len(later):
        raise InputError(
            f"The model has learned from every test launch: its data ends at {trained.manifest['trained_until']}. "
            "Give a log with later launches, train with --until, or evaluate with --method in place of --model."
        )
    if left_out := len(split.test) - len(later):
        notice(f"Left out {left_out:,} test launches that the model has learned from.")
    return Split(split.task, later)
