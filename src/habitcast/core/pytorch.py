"""PyTorch's process-wide state, set for a stretch of work and then left as the caller had it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
import torch.utils.deterministic

from habitcast.core.errors import InputError
from habitcast.core.threads import thread_count


def check_device(device: str) -> None:
    """Refuse a GPU that is not there, before any time goes into training."""
    if device == "cuda" and not torch.cuda.is_available():
        raise InputError("PyTorch finds no CUDA device here. Install its CUDA build, or leave out --device.")


@contextmanager
def repeatable(seed: int = 0, device: str = "cpu") -> Iterator[None]:
    """Seed PyTorch and bound its threads.

    A seed is not enough: by default, threads add up the gradient of `table[index]` in whatever order they finish.
    """
    memory: Any = torch.utils.deterministic
    with torch.random.fork_rng(devices=[] if device == "cpu" else None), ExitStack() as restore:
        restore.callback(torch.set_num_threads, torch.get_num_threads())
        restore.callback(torch.set_deterministic_debug_mode, torch.get_deterministic_debug_mode())
        restore.callback(setattr, memory, "fill_uninitialized_memory", memory.fill_uninitialized_memory)
        torch.manual_seed(seed)
        torch.set_num_threads(thread_count())
        torch.set_deterministic_debug_mode("warn")
        # That mode would also fill each new tensor with NaN, which only costs time.
        memory.fill_uninitialized_memory = False
        yield
