"""`apps evaluate`: every method on the same targets and candidates."""

import time
from collections.abc import Mapping, Sequence
from typing import Unpack

import numpy as np
import polars as pl

from habitcast.apps.data.blocks import Block
from habitcast.apps.data.inputs import MAX_APPS, Floats, Ints
from habitcast.apps.data.task import Task
from habitcast.apps.evaluation.results import BUDGETS, TOPS, Evaluation, Outcome
from habitcast.apps.evaluation.trial import Moment, SplitKind, Tested, Trial
from habitcast.apps.learned import recognised
from habitcast.apps.methods import METHODS
from habitcast.apps.methods.protocol import Forecaster, Method
from habitcast.apps.methods.scoring import score
from habitcast.apps.model import Model
from habitcast.apps.reading import cut, open_partitioned
from habitcast.core.display.progress import notice
from habitcast.core.errors import InputError
from habitcast.core.imports import installed
from habitcast.core.settings import Settings, configure, whole_number
from habitcast.core.storage.atomic import PathLike
from habitcast.log.options import ReadOptions, Source, TableSource, Time
from habitcast.log.output import check_table_output, write_table

#: The methods that are the shipped weights, and so cannot do without them.
_SHIPPED = ("personal", "built-in")


def evaluate(
    log: Source,
    *,
    methods: str | Method | Sequence[str | Method] = (),
    model: PathLike | Model | None = None,
    learn: bool | None = None,
    split: SplitKind = "time",
    test_from: Time | None = None,
    as_of: Time | TableSource | None = None,
    sample: int | None = None,
    moment: Moment = "launch",
    top: int | Sequence[int] = (),
    budget: int | Sequence[int] = (),
    merge_repeats: bool = False,
    settings: Settings | None = None,
    seed: int = 0,
    seeds: int = 1,
    out: PathLike | None = None,
    **options: Unpack[ReadOptions],
) -> Evaluation:
    """Backtest next-app methods on the same targets and candidates.

    Args:
        log: A path, a URL or a table.
        methods: Names, or methods of your own. By default `habit`, `personal` and the five rules.
        model: A trained model or its folder, which is tested under the name "model" on launches that it has not seen.
        learn: Whether `model` learns from each launch after forecasting it, as `personal` does.
        split: "time" tests the last fifth of each user's launches, and "user" all those of a fifth of the users.
        test_from: Test every launch from this time on instead.
        as_of: Cut the log after this day first, or after each user's own day in a table of `user` and day.
        sample: Use only randomly drawn users, who have about this many launches between them.
        moment: "launch" if the forecast knows the launch's time, and "previous-event" if it does not.
        top: Values of k to report beside 1, 3 and 5.
        budget: How many apps fit in memory, for the preloading table. By default 3, 5 and 8.
        merge_repeats: Count launches of one app in a row as one.
        settings: Settings by name. Each goes to the methods that have it.
        seed: The random seed.
        seeds: Fit each method so many times, with the seeds that follow `seed`.
        out: A CSV or Parquet file for each target's rank under each method.
        **options: How to read the log. See `ReadOptions`.

    Returns:
        The scores, and the tables that break them down.

    >>> import habitcast
    >>> evaluate(habitcast.simulate(users=3, days=9), methods="markov", top=10).headline.columns
    ['method', 'top1', 'top1_no_resumes', 'top3', 'top5', 'top10', 'mrr', 'ndcg']
    """
    if out is not None:
        check_table_output(out, log, model, as_of)
    tops, budgets = sorted({*TOPS, *_counts(top, "--top")}), _counts(budget, "--budget") or BUDGETS
    all_seeds = seed_range(seed, seeds)
    fitters = METHODS.resolve(methods or [*(default_methods() if model is None else ()), *METHODS.rules], settings)
    if model is None and learn is not None:
        raise InputError("--learn goes with --model. The shipped weights learn as `personal`, and not as `built-in`.")
    trained = None if model is None else Model.load(model).set_to(learn)
    events = open_partitioned(log, options, trained)
    events = events if as_of is None else cut(events, as_of)
    trial = Trial.of(events, split, test_from, merge_repeats, all_seeds[0], sample, trained)
    fitters, notes = without_leaks(trial, fitters, chosen=bool(methods))
    outcomes = backtest(trial, trial.task(all_seeds[0]), fitters, moment, all_seeds)
    evaluation = Evaluation(trial, outcomes, moment, tops, budgets, notes)
    if out is not None:
        write_table(evaluation.ranks, out)
    return evaluation


def default_methods() -> list[str]:
    """`habit` where it can be trained, and otherwise its shipped weights; and those weights as they learn."""
    return [METHODS.default if installed("train") else "built-in", "personal"]


def seed_range(seed: int, seeds: int) -> range:
    """The seeds that `--seed` and `--seeds` ask for."""
    first = whole_number(seed, "--seed", low=0)
    return range(first, first + whole_number(seeds, "--seeds"))


def without_leaks(trial: Trial, methods: dict[str, Method], chosen: bool) -> tuple[dict[str, Method], list[str]]:
    """The methods to test on a log that the shipped weights may have learned from, and the notes that go with them.

    Where those weights know test launches, a method that only starts from them starts from scratch. One that is
    nothing without them is left out, unless the user has `chosen` it.
    """
    shipped = {name for name, method in methods.items() if METHODS.name_of(method) in _SHIPPED}
    starters = {name for name, method in methods.items() if getattr(method, "start", None) == "built-in"} - shipped
    inherits = trial.trained is not None and _inherits(trial.trained)
    if not (shipped or starters or inherits):
        return methods, []
    seen = recognised(Model.load(None).learned, trial.log.partitions)
    if seen.is_empty():
        return methods, []
    targets = trial.targets.select(pl.col("user").cast(pl.String), pl.col("time").dt.epoch("ms")).join(seen, "user")
    # With coarse time stamps, the first test launch may share its time with the last one learned.
    if targets.filter(pl.col("time") < pl.col("last")).height:
        known = targets.filter(pl.col("time") <= pl.col("last")).height
        notes = [f"The shipped weights learned from {known:,} of the {trial.targets.height:,} test launches."]
        if starters:
            notes.append("So training starts from scratch, and not from those weights.")
            methods = methods | {name: configure([methods[name]], {"start": "scratch"})[0] for name in starters}
        if shipped and not chosen:
            notes.append(f"The table leaves out {_listed(shipped)}.")
            methods = {name: method for name, method in methods.items() if name not in shipped}
        elif tainted := shipped | ({"model"} if inherits else set()):
            notes.append(f"The figures of {_listed(tainted)} are therefore too high.")
    else:
        notes = [
            f"The shipped weights learned from earlier launches of {seen.height:,} of these users, though from no test "
            "launch. This log does not show how they do on people whom they have never seen."
        ]
    notice(" ".join(notes))
    return methods, [" ".join(notes)]


def backtest(
    trial: Trial, task: Task, methods: Mapping[str, Method], moment: Moment, seeds: Sequence[int]
) -> dict[str, list[Outcome]]:
    """Fit each method on `task` once for each seed, and test it, and the trial's own model, partition by partition."""
    if moment not in ("launch", "previous-event"):
        raise InputError(f"--moment is 'launch' or 'previous-event', not {moment!r}.")
    count = trial.targets.height
    fits = [("model", trial.trained.forecaster, 0.0)] if trial.trained else []
    for name, method in methods.items():
        for seed in seeds:
            started = time.perf_counter()
            fits.append((name, method.fit(task, seed), time.perf_counter() - started))
    del task
    ranks, chances = np.zeros((len(fits), count), np.int32), np.zeros((len(fits), 2, count), np.float32)
    seconds, done = np.zeros(len(fits)), 0
    for tested in trial.partitions("Testing"):
        rows = slice(done, done := done + len(tested.targets))
        for place, (_, forecaster, _) in enumerate(fits):
            started = time.perf_counter()
            ranks[place, rows], chances[place, :, rows] = _measure(forecaster, tested, moment)
            seconds[place] += time.perf_counter() - started
    outcomes: dict[str, list[Outcome]] = {}
    for place, (name, forecaster, training) in enumerate(fits):
        chance, confidence = chances[place]
        outcome = Outcome(ranks[place], chance, confidence, training, float(seconds[place]), forecaster)
        outcomes.setdefault(name, []).append(outcome)
    return outcomes


def _measure(forecaster: Forecaster, tested: Tested, moment: Moment) -> tuple[Ints, Floats]:
    """Each target's rank [targets]; and its probability and that of the top app [2, targets]."""
    slot = tested.timeline.launched("slot")[tested.targets]
    rank, chances = np.zeros(len(slot), np.int64), np.zeros((2, len(slot)), np.float32)

    def judge(block: Block, probabilities: Floats) -> None:
        index, right, every = block.index[block.real], block.holds(slot)[block.real], probabilities[block.real]
        own = (every * right).sum(-1, keepdims=True)
        ahead = (every > own) | ((every == own) & (np.arange(block.slots) < slot[index, None]))
        rank[index] = right.any(-1) * (ahead.sum(-1) + 1)
        chances[:, index] = own[:, 0], every.max(-1).clip(0)

    if len(slot):
        list(score(forecaster, tested.timeline, tested.queries(moment), judge))
    return rank, chances


def _inherits(trained: Model) -> bool:
    facts = trained.manifest
    return facts.get("method") in _SHIPPED or facts.get("settings", {}).get("start") == "built-in"


def _counts(given: int | Sequence[int], flag: str) -> list[int]:
    return sorted({whole_number(count, flag, high=MAX_APPS) for count in np.asarray(given, object).ravel()})


def _listed(names: set[str]) -> str:
    return " and ".join(f"`{name}`" for name in sorted(names))
