"""Threads: one bound for every library's pool, and two of our own."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

T = TypeVar("T")
U = TypeVar("U")

_AT_ONCE = 2
# Polars, PyTorch, LightGBM and the BLAS builds read these when they are imported.
_VARIABLES = ("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def limit_threads(count: int) -> None:
    """Bound the pools of libraries that are not yet imported."""
    os.environ.update(dict.fromkeys(_VARIABLES, str(count)))


def thread_count() -> int:
    """The bound, for libraries that take it as an argument."""
    import polars as pl

    return pl.thread_pool_size()


def side_by_side(work: Callable[[T], U], items: Iterable[T]) -> Iterator[U]:
    """`map`, with the next item already under way in another thread. Each holds its own memory, hence only two.

    It pays for work that is a chain of NumPy and Polars calls, which free the interpreter but mostly use one core.
    """
    if thread_count() == 1:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        pending = deque[Future[U]]()
        for item in items:
            pending.append(pool.submit(copy_context().run, work, item))
            del item
            if len(pending) == _AT_ONCE:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def pool_memory() -> None:
    """Have Polars, if it is not yet imported, reuse in one thread the memory that another has freed.

    Its allocator otherwise hands large blocks straight back to the system, and every batch pays to get them again.
    """
    arenas = max(1, (os.cpu_count() or 1) // 4)
    os.environ.setdefault("_RJEM_MALLOC_CONF", f"narenas:{arenas},oversize_threshold:0,dirty_decay_ms:2000")
