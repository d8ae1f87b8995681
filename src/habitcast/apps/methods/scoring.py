"""Runs a forecaster over many queries."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from habitcast.apps.data.blocks import Block, blocks
from habitcast.apps.data.inputs import Floats
from habitcast.apps.data.queries import Queries
from habitcast.apps.data.timeline import Timeline
from habitcast.apps.methods.protocol import Forecaster
from habitcast.core.errors import InputError
from habitcast.core.threads import thread_count

T = TypeVar("T")


def score(
    forecaster: Forecaster, timeline: Timeline, queries: Queries, reduce: Callable[[Block, Floats], T]
) -> Iterator[T]:
    """`reduce` each block's probabilities, in which a slot that is no candidate has -1.

    A forecaster that sets `thread_safe` is given several blocks at once.
    """

    def work(block: Block) -> T:
        probabilities = np.where(block.candidates, forecaster.predict(block), np.float32(-1))
        if not np.isfinite(probabilities).all():
            raise InputError(f"{type(forecaster).__name__} gave a probability that is not a finite number.")
        return reduce(block, probabilities)

    workers = thread_count() if getattr(forecaster, "thread_safe", False) else 1
    if workers == 1:
        yield from map(work, blocks(timeline, queries))
        return
    with ThreadPoolExecutor(workers) as pool:
        running: deque[Future[T]] = deque()
        for block in blocks(timeline, queries):
            running.append(pool.submit(work, block))
            if len(running) > 2 * workers:
                yield running.popleft().result()
        yield from (future.result() for future in running)
