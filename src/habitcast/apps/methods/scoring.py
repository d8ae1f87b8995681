"""Runs a forecaster over many queries."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from habitcast.apps.data.blocks import Block, Runs
from habitcast.apps.data.inputs import Floats, Ints
from habitcast.apps.data.queries import Queries
from habitcast.apps.data.timeline import Timeline
from habitcast.apps.methods.personal import Learning
from habitcast.apps.methods.protocol import Forecaster
from habitcast.apps.methods.replay import Job
from habitcast.core.display.progress import track
from habitcast.core.errors import InputError
from habitcast.core.threads import thread_count

T = TypeVar("T")
#: How far rounding may take a sum of probabilities past 1.
_SLACK = 1e-3


def score(
    forecaster: Forecaster, timeline: Timeline, queries: Queries, reduce: Callable[[Block, Floats], T]
) -> Iterator[T]:
    """`reduce` each block's probabilities, in which a slot that is no candidate has -1.

    A forecaster that sets `thread_safe` is given several blocks at once.
    """

    def work(job: Job) -> list[T]:
        return [reduce(block, _probabilities(forecaster, block, values)) for block, values in job()]

    jobs = track(_jobs(forecaster, timeline, queries), "ranking")
    workers = thread_count() if getattr(forecaster, "thread_safe", False) else 1
    if workers == 1:
        for job in jobs:
            yield from work(job)
        return
    with ThreadPoolExecutor(workers) as pool:
        running: deque[Future[list[T]]] = deque()
        for job in jobs:
            running.append(pool.submit(work, job))
            if len(running) > 2 * workers:
                yield from running.popleft().result()
        for future in running:
            yield from future.result()


def _jobs(forecaster: Forecaster, timeline: Timeline, queries: Queries) -> list[Job]:
    if isinstance(forecaster, Learning):
        return forecaster.jobs(timeline, queries)
    runs = Runs.of(timeline, queries)

    def job(batch: Ints) -> Iterator[tuple[Block, Floats]]:
        block = runs.block(batch)
        yield block, forecaster.predict(block)

    return [partial(job, batch) for batch in runs.batches()]


def _probabilities(forecaster: Forecaster, block: Block, given: ArrayLike) -> Floats:
    """A forecaster's values as probabilities in the same order. Each query is judged alone, so no batch matters."""
    name, candidates, values = type(forecaster).__name__, block.candidates, np.asarray(given)
    try:
        values = np.broadcast_to(values, candidates.shape)
    except ValueError:
        raise InputError(
            f"{name}.predict gave the shape {values.shape}. Give {candidates.shape}: users, queries and slots."
        ) from None
    own = np.where(candidates, values, 0)
    proper = (own.min(-1) >= 0) & (own.sum(-1) <= 1 + _SLACK)
    if not proper.all():
        if not (own < np.inf).all():
            raise InputError(f"{name} gave a score that is not a finite number. Only -inf may stand for no chance.")
        own = own.astype(np.float32)
        own[~proper] = _from_scores(np.where(candidates, values, -np.inf)[~proper].astype(np.float64))
    return np.where(candidates, own, -1).astype(np.float32, copy=False)


def _from_scores(scores: np.ndarray) -> Floats:
    """[N, C]: log-probabilities as probabilities, and any other scores through a softmax."""
    top = np.nan_to_num(scores.max(-1, keepdims=True), neginf=0)
    shares = np.exp(scores - top)
    total = np.log(shares.sum(-1, keepdims=True).clip(1)) + top
    shares = (shares * np.exp(top - total.clip(0))).astype(np.float32)
    # Scores that are far down, or very close, round to one probability. Steps of the last bit keep them in order.
    order = np.argsort(scores, kind="stable")
    rising = np.take_along_axis(scores, order, -1)
    steps = np.c_[np.zeros(len(scores), np.int32), (rising[:, 1:] > rising[:, :-1]).cumsum(-1, np.int32)]
    bits = np.maximum.accumulate(np.take_along_axis(shares, order, -1).view(np.int32) - steps, -1) + steps
    np.put_along_axis(shares, order, bits.view(np.float32), -1)
    return np.asarray(shares.clip(max=1))
