import numpy as np
import polars as pl
import pytest


def _habits(users=300, days=42, seed=0, spread=True):
    """A log of day numbers in which each user keeps a rate of their own; or, without `spread`, all toss one coin."""
    rng = np.random.default_rng(seed)
    rate = rng.beta(0.7, 0.7, (users, 1)) if spread else 0.5
    user, day = np.nonzero(rng.random((users, days)) < rate)
    ids = pl.Series("user", user).cast(pl.String).str.zfill(4)
    return pl.DataFrame({"user": ids, "time": day + 1, "amount": rng.exponential(600, len(day)).round()})


@pytest.fixture(scope="session")
def habits():
    return _habits


@pytest.fixture(scope="session")
def table():
    return _habits()


@pytest.fixture(scope="session")
def days_of():
    """Build a log of day numbers from each user's active days."""

    def build(**users):
        return pl.DataFrame([(user, day) for user in users for day in users[user]], ["user", "time"], orient="row")

    return build
