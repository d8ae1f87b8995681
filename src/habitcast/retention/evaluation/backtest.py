"""`retention evaluate`: rolling folds, each of which trains afresh on what was known on its as-of day."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import count, islice
from typing import Unpack

import numpy as np
import polars as pl

from habitcast.core.display.progress import notice, track
from habitcast.core.errors import InputError
from habitcast.core.settings import Settings
from habitcast.log.calendar import HORIZON
from habitcast.log.options import ReadOptions, Source
from habitcast.log.reader import read_partitioned
from habitcast.retention.data.activity import NEVER, Rows
from habitcast.retention.data.preparing import AsOf, Profile, prepare
from habitcast.retention.data.sampling import some_users
from habitcast.retention.data.segments import standing
from habitcast.retention.data.task import Task
from habitcast.retention.evaluation.results import Evaluation, Run
from habitcast.retention.methods import METHODS
from habitcast.retention.methods.answers import CORE, answer
from habitcast.retention.methods.protocol import Method
from habitcast.retention.methods.rules import Rule

_FOLDS = 3
#: By default a fold needs a label for each day of one week to train on.
_TRAINING_DAYS = 7
_EXPLAINED_USERS = 10_000


def evaluate(
    log: Source,
    *,
    methods: str | Method | Sequence[str | Method] = (),
    profile: Profile = None,
    as_of: AsOf = None,
    horizon: int = HORIZON,
    folds: int | None = None,
    settings: Settings | None = None,
    seed: int = 0,
    **options: Unpack[ReadOptions],
) -> Evaluation:
    """Backtest `methods`, by default `habit` and the two rules. Fold k forecasts from k horizons before the as-of day.

    There are as many `folds` as fit, up to three; or one, where users have as-of days of their own.
    """
    chosen = METHODS.resolve(methods or [METHODS.default, *METHODS.rules], settings)
    if folds is not None and folds < 1:
        raise InputError(f"--folds is {folds}. Give 1 or more.")
    task = prepare(read_partitioned(log, **options), as_of=as_of, profile=profile, horizon=horizon)
    return backtest(task, chosen, folds, seed)


def backtest(task: Task, methods: dict[str, Method], folds: int | None = None, seed: int = 0) -> Evaluation:
    """Fit and test each method on each fold."""
    cases, runs = [], defaultdict(list)
    for shift in track(_shifts(task, folds), "Backtesting"):
        past = task.earlier(shift)
        tested = past.scoring(task.labelled(past.rows))
        cases.append(outcomes(task, tested.rows))
        for name, method in methods.items():
            runs[name].append(_run(method, past, tested, seed))
    pooled = {name: Run.pooled(parts) for name, parts in runs.items()}
    return Evaluation(task.facts.horizon, pl.concat(cases), pooled, seed)


def outcomes(task: Task, rows: Rows) -> pl.DataFrame:
    """The `cases` of an evaluation: where each user stood, what then happened, and what each rule said."""
    rules = {
        name: rule.days(task, rows) for name, rule in METHODS.resolve(METHODS.rules).items() if isinstance(rule, Rule)
    }
    return standing(task, rows).hstack(pl.DataFrame({"actual": task.labels(rows).astype(np.int8), **rules}))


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
        remedy = f"--folds {len(shifts)}" if shifts else "a shorter --horizon"
        raise InputError(
            f"Too little history to evaluate: the log's {facts.days} complete days hold {len(shifts)} folds of "
            f"{facts.horizon} days that have users to test and no outage. Give a longer log, or {remedy}."
        )
    if skipped := shifts[-1] // facts.horizon - len(shifts):
        notice(f"Passed over {skipped} of the folds, as an outage hides what happened in them.")
    return shifts[::-1]


def _testable(task: Task) -> Iterator[int]:
    first = task.activity.first_active(task.rows)
    for shift in count(task.facts.horizon, task.facts.horizon):
        rows = Rows(task.scored, task.rows.day - shift)
        seen = (first != NEVER) & (first <= rows.day)
        if not seen.any():
            return
        if task.labelled(rows.take(seen)).any():
            yield shift
