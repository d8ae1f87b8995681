"""One bound for every library's thread pool."""

import os

# Polars, PyTorch, LightGBM and the BLAS builds read these when they are imported.
_VARIABLES = ("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def limit_threads(count: int) -> None:
    """Bound the pools of libraries that are not yet imported."""
    os.environ.update(dict.fromkeys(_VARIABLES, str(count)))


def thread_count() -> int:
    """The bound, for libraries that take it as an argument."""
    import polars as pl

    return pl.thread_pool_size()
