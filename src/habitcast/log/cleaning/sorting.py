"""Sorting rows by user and time, several times faster than a general sort can."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

Array = NDArray[Any]


def by_user_and_time(rows: pl.DataFrame) -> pl.DataFrame:
    """Rows with equal times keep their order."""
    user, time = (rows[name].to_physical().to_numpy() for name in ("user", "time"))
    if not ((user[1:] < user[:-1]) | ((user[1:] == user[:-1]) & (time[1:] < time[:-1]))).any():
        return rows
    # NumPy sorts bare 64-bit numbers with vector instructions. Each row's place rides along in the low bits, which
    # also makes the sort stable, so keys that are too wide for the high bits can be sorted a digit at a time.
    place_bits = (rows.height - 1).bit_length()
    order = None
    for digit in _digits(user, time, 63 - place_bits):
        packed = digit if order is None else digit[order]
        packed <<= place_bits
        packed |= np.arange(rows.height, dtype=np.uint32)
        packed.sort()
        places = packed.astype(np.uint32) & np.uint32(2**place_bits - 1)
        order = places if order is None else order[places]
    return rows[pl.Series(order)]


def _digits(user: Array, time: Array, bits: int) -> list[Array]:
    """The sort key as int64 digits [rows] below 2**bits, the least significant first."""
    for unit in (10**6, 10**3, 1):
        # No remainder is negative, so they are all 0 if the sums agree.
        if (
            not (time[:100] % unit).any()
            and (int(time.sum()) - int((coarse := time // unit).sum()) * unit) % 2**64 == 0
        ):
            break
    time = coarse
    time -= time.min()
    span = int(time.max()) + 1
    if (int(user.max()) + 1) * span <= 2**bits:
        time += user * np.int64(span)
        return [time]
    high = [time >> bits] if span > 2**bits else []
    return [time & (2**bits - 1), *high, user.astype(np.int64)]
