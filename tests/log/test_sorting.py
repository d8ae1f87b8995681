import numpy as np
import polars as pl
import pytest

from habitcast.log.cleaning.sorting import by_user_and_time


@pytest.mark.parametrize("users", [1, 300, 60_000])
@pytest.mark.parametrize(("step", "steps"), [(10**6, 50), (10**3, 10**9), (1, 3 * 10**15)])
def test_the_packed_sort_is_a_stable_sort(users, step, steps):
    random = np.random.default_rng(0)
    times = random.choice(random.integers(0, steps, 2000) * step + 7 * 10**14, 20_000)
    rows = pl.DataFrame(
        {"user": random.integers(0, users, len(times)).astype(np.uint16), "time": times}
    ).with_row_index()
    assert by_user_and_time(rows).equals(rows.sort("user", "time", maintain_order=True))
