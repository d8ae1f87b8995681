import numpy as np
import polars as pl
import pytest


@pytest.fixture(scope="session")
def population():
    """Makes a log of users with habits of their own, who come in bursts, join and leave; and their countries."""

    def make(seed, users=2000, days=56):
        rng = np.random.default_rng(seed)
        day = np.arange(1, days + 1)
        joined, life = rng.integers(-days, days, (users, 1)), rng.exponential(2 * days, (users, 1))
        mood = rng.gamma(2, 0.5, (users, days // 7 + 1))[:, day // 7]
        came = rng.random((users, days)) < rng.beta(1.5, 2, (users, 1)) * mood
        user, place = np.nonzero(came & (day >= joined) & (day < joined + life))
        country = rng.choice(["US", "DE", "BR", "IN", "PT"], users, p=[0.55, 0.15, 0.15, 0.1, 0.05])
        profile = pl.DataFrame({"user": np.arange(users), "country": country})
        return pl.DataFrame({"user": user, "time": day[place]}), profile

    return make
