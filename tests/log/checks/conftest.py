import datetime as dt

import numpy as np
import polars as pl
import pytest

START = dt.datetime(2026, 3, 2)


@pytest.fixture
def visits():
    """Sixty users over six weeks, at all hours. Each joins in the first fortnight, and half of them leave."""
    random = np.random.default_rng(0)
    rows = [
        (f"u{user}", START + dt.timedelta(days=day, seconds=int(random.integers(7 * 3600, 23 * 3600))), "visit")
        for user in range(60)
        for day in range(user % 14, 42 if user % 2 else 20)
        if day == user % 14 or random.random() < 0.5
    ]
    return pl.DataFrame(rows, ["user", "time", "event"], orient="row").sort("time")


@pytest.fixture
def launches():
    """One phone's launches of six apps, a minute or so apart."""
    random = np.random.default_rng(0)
    seconds = np.cumsum(random.integers(20, 120, 200))
    apps = np.cumsum(random.integers(1, 6, 200)) % 6
    times = [START + dt.timedelta(seconds=int(second)) for second in seconds]
    return pl.DataFrame({"user": "ann", "time": times, "app": [f"org.example.app{app}" for app in apps]})
