"""`retention evaluate`: rolling folds, each of which trains afresh on what was known on its as-of day."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import count, islice
from typing import Unpack

import numpy as np
import polars as pl

from habitcast.core.display.progress import notice, track
from habitcast.core.errors import InputError
from habitcast.core.settings import Settings, whole_number
from habitcast.core.storage.atomic import PathLike
from habitcast.log.calendar import HORIZON, LEAD_DAYS
from habitcast.log.events import ids_as_given
from habitcast.log.options import ReadOptions, Source
from habitcast.log.output import check_table_output, write_table
from habitcast.log.reader import read_partitioned
from habitcast.retention.data.activity import NEVER, Rows
from habitcast.retention.data.preparing import AsOf, Profile, QuietDays, prepare_partitioned
from habitcast.retention.data.sampling import some_users
from habitcast.retention.data.segments import standing
from habitcast.retention.data.task import Task
from habitcast.retention.evaluation.results import Evaluation, Run
from habitcast.retention.methods import METHODS
from habitcast.retention.methods.answers import CORE, answer
from habitcast.retention.methods.protocol import Forecaster, Method
from habitcast.retention.methods.rules import Rule
from habitcast.retention.model import Model

#: What a trained model is called in the tables.
MODEL = "model"
_FOLDS = 3
#: By default a fold needs a label for each day of one week to train on.
_TRAINING_DAYS = 7
_EXPLAINED_USERS = 10_000


def evaluate(
    log: Source,
    *,
    methods: str | Method | Sequence[str | Method] = (),
    model: Model | PathLike | None = None,
    profile: Profile = None,
    as_of: AsOf = None,
    horizon: int | None = None,
    quiet_days: QuietDays = None,
    folds: int | None = None,
    settings: Settings | None = None,
    seed: int = 0,
    seeds: int = 1,
    out: PathLike | None = None,
    **options: Unpack[ReadOptions],
) -> Evaluation:
    """Backtest methods. Fold k forecasts from k horizons before the as-of day, and trains on what was known then.

    Args:
        log: The log: a file, folder or glob, a table, or the result of `habitcast.read`.
        methods: Names or `Method`s. The default is the rules, with `habit` unless a `model` is given.
        model: A trained model or its folder, to test as it is on the folds that it has not learned from.
        profile: A file or table of facts about users, with a `user` column.
        as_of: The last day to use, or a table with one for each user. The default is the last complete day.
        horizon: How many days a forecast is about, from 1 to 90. The default is the model's, or 7.
        quiet_days: Days on which an absence means nothing, each a day or a range such as `"2025-12-24..2025-12-26"`.
        folds: The default is as many as fit, up to three; or one, where users have as-of days of their own.
        settings: Values for the methods' settings, by name.
        seed: Fixes every random choice.
        seeds: Train each learned method this many times, from `seed` on. `scores` then gives means and `score_sd`.
        out: A .csv, .csv.gz or .parquet file for each method's single forecasts, beside what happened.
        **options: How to read the log; see `ReadOptions`.

    Returns:
        The forecasts, with the tables that are read from them.

    >>> evaluation = evaluate({"user": ["a"] * 30, "time": list(range(1, 31))}, methods="last-week")
    >>> evaluation.scores["score"].item()
    100.0
    """
    default = METHODS.rules if model is not None else [METHODS.default, *METHODS.rules]
    chosen = METHODS.resolve(methods or default, settings)
    folds, seeds = None if folds is None else whole_number(folds, "--folds"), whole_number(seeds, "--seeds")
    if out is not None:
        check_table_output(out, log, profile, as_of, model)
    if model is None:
        days = HORIZON if horizon is None else horizon
        tasks = prepare_partitioned(read_partitioned(log, **options), as_of, profile, days, quiet_days)
    else:
        model = Model.load(model)
        model.require_horizon(horizon)
        tasks = model.prepare(read_partitioned(log, like=model.reading, **options), as_of, profile, quiet_days)
    task, reading = tasks.whole(), tasks.reading
    del tasks  # The partitions hold a second copy of every user-day.
    evaluation = backtest(task, chosen, folds, seed, seeds, model)
    evaluation = replace(evaluation, cases=ids_as_given(evaluation.cases, reading))
    if out is not None:
        tables = (evaluation.forecasts(name).select(pl.lit(name).alias("method"), pl.all()) for name in evaluation.runs)
        write_table(pl.concat(tables), out)
    return evaluation


def backtest(
    task: Task,
    methods: dict[str, Method],
    folds: int | None = None,
    seed: int = 0,
    seeds: int = 1,
    model: Model | None = None,
) -> Evaluation:
    """Fit and test each method on each fold."""
    shifts = _shifts(task, folds)
    facts = task.facts
    if facts.horizon > facts.longest_horizon(tested=True) and METHODS.default in methods:
        raise InputError(
            f"Too little history to train and test `{METHODS.default}`: the log has {facts.days} complete days, and a "
            f"horizon of {facts.horizon} needs {2 * facts.horizon + LEAD_DAYS}. "
            f"Give {facts.shorter_horizon(tested=True)}a longer log."
        )
    if METHODS.default in methods and not _trainable(task, shifts[-1]):
        shorter = testable_horizon(task)
        raise InputError(
            f"Cannot test `{METHODS.default}`: every span of {facts.horizon} days that has enough history before it "
            f"holds unusually quiet days. Give {f'--horizon {shorter} (the longest that fits) or ' * bool(shorter)}"
            "a longer log."
        )
    if model is not None:
        shifts, methods = _unlearned(task, shifts, model), {MODEL: _Trained(model.forecaster), **methods}
    cases, runs = [], defaultdict(list)
    for shift in track(shifts, "Backtesting"):
        past = task.earlier(shift)
        tested = past.scoring(task.labelled(past.rows))
        cases.append(outcomes(task, tested.rows, past))
        for name, method in methods.items():
            repeats = 1 if isinstance(method, _Trained) or METHODS.is_rule(method) else seeds
            first, *others = (_run(method, past, tested, seed + repeat) for repeat in range(repeats))
            runs[name].append(replace(first, repeats=tuple(other.answers for other in others)))
    pooled = {name: Run.pooled(parts) for name, parts in runs.items()}
    return Evaluation(task.facts.horizon, pl.concat(cases), pooled, seed)


def testable_horizon(task: Task) -> int:
    """The task's horizon, or the longest shorter one for which a fold can be trained and tested. It may be 0."""
    for horizon in range(min(task.facts.horizon, task.facts.longest_horizon(tested=True)), 0, -1):
        shorter = replace(task, facts=replace(task.facts, horizon=horizon))
        if _trainable(shorter, next(_testable(shorter), task.facts.days)):
            return horizon
    return 0


def outcomes(task: Task, rows: Rows, past: Task | None = None) -> pl.DataFrame:
    """The `cases` of an evaluation: where each user stood, what then happened, and what each rule said.

    The rules learn from `past`, the task as it stood on the rows' day. Rows of several days go by the earliest.
    """
    stood = replace(task, seen_later=None) if past is None else past
    if past is None:
        past = task.earlier(int((task.as_of[rows.user] - rows.day).max(initial=0)))
    rules = METHODS.resolve(METHODS.rules)
    said = {name: rule.days(past, rows, task).astype(float) for name, rule in rules.items() if isinstance(rule, Rule)}
    return standing(stood, rows).hstack(pl.DataFrame({"actual": task.labels(rows).astype(np.int8), **said}))


class _Trained(Method):
    def __init__(self, forecaster: Forecaster) -> None:
        self._forecaster = forecaster

    def fit(self, task: Task, seed: int) -> Forecaster:
        return self._forecaster


def _unlearned(task: Task, shifts: list[int], model: Model) -> list[int]:
    """The folds whose outcomes all lie after the model's last day."""
    facts, trained = task.facts, model.facts.last_day
    fair = [shift for shift in shifts if facts.last_day - shift >= trained]
    if not fair:
        raise InputError(
            f"The model learned from days up to {facts.day_label(trained)}, so a fair test needs a log that is "
            f"complete to {facts.day_label(trained + facts.horizon)}. Give one, or train with an earlier --as-of."
        )
    if len(fair) < len(shifts):
        notice(f"Left out {len(shifts) - len(fair)} of the folds, as the model has learned from them.")
    return fair


def _run(method: Method, past: Task, tested: Task, seed: int) -> Run:
    started = time.perf_counter()
    forecaster = method.fit(past, seed)
    fitted = time.perf_counter()
    answers, stages = zip(
        *((a.select(CORE), s) for a, s in map(partial(answer, forecaster), tested.batches())), strict=True
    )
    finished = time.perf_counter()
    explanation = forecaster.explain(some_users(tested, _EXPLAINED_USERS, seed))
    effects = pl.DataFrame() if explanation is None else explanation.effects
    return Run(pl.concat(answers), pl.concat(stages), effects, fitted - started, finished - fitted)


def _shifts(task: Task, folds: int | None) -> list[int]:
    """How many days before the as-of day each fold lies, the earliest fold first."""
    facts = task.facts
    fitting = _testable(task)
    if folds is None:
        shifts = list(islice(fitting, 1 if np.ptp(task.as_of) else _FOLDS))
        shifts[1:] = [shift for shift in shifts[1:] if facts.days - shift >= facts.horizon + _TRAINING_DAYS]
    else:
        shifts = list(islice(fitting, folds))
    if len(shifts) < (folds or 1):
        raise InputError(
            f"Too little history to evaluate: the log's {facts.days} complete days hold {len(shifts)} folds of "
            f"{facts.horizon} days that have users to test and are not unusually quiet. Give "
            f"{f'--folds {len(shifts)} or ' if shifts else facts.shorter_horizon(tested=True)}a longer log."
        )
    if skipped := shifts[-1] // facts.horizon - len(shifts):
        notice(f"Passed over {skipped} of the folds, as they hold unusually quiet days.")
    return shifts[::-1]


def _trainable(task: Task, shift: int) -> bool:
    return task.facts.days - shift >= task.facts.horizon + LEAD_DAYS


def _testable(task: Task) -> Iterator[int]:
    first = task.activity.first_active(task.rows)
    for shift in count(task.facts.horizon, task.facts.horizon):
        rows = Rows(task.scored, task.rows.day - shift)
        seen = (first != NEVER) & (first <= rows.day)
        if not seen.any():
            return
        if task.labelled(rows.take(seen)).any():
            yield shift
