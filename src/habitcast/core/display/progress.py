"""Notices and progress bars. Both go to standard error, so that results on standard output stay clean."""

import logging
from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

from habitcast.core.errors import worded

T = TypeVar("T")


def notice(message: str) -> None:
    """Tell the user about a decision taken for them, through the `habitcast` logger."""
    logging.getLogger("habitcast").warning(worded(message))


def track(items: Iterable[T], label: str, total: int | None = None) -> Iterable[T]:
    """Iterate with a progress bar, drawn only on a terminal and once the work has lasted a second."""
    return tqdm(items, desc=label, total=total, delay=1, leave=False, disable=None)
