import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from habitcast import retention

NAMES, SHARES = ["view", "search", "like", "invite", "share", "rate"], [0.6, 0.2, 0.1, 0.04, 0.04, 0.02]


def newcomers(seed, effect=0.0, users=4000, first_days=7, days=40):
    """Keen users do more of everything and stay more. Inviting adds `effect` to the chance of staying."""
    rng = np.random.default_rng(seed)
    keen, joined = rng.gamma(2, 0.5, users), rng.integers(1, days // 2 + 1, users)
    user = np.repeat(np.arange(users), 1 + rng.poisson(8 * keen))
    later = rng.integers(first_days, size=len(user)) * (np.diff(user, prepend=-1) == 0)
    event = rng.choice(NAMES, len(user), p=SHARES)
    invited = np.bincount(user, event == "invite") > 0
    stayers = np.flatnonzero(rng.random(users) < 0.7 * keen / (1 + keen) + effect * invited)
    return pl.concat(
        [
            pl.DataFrame({"user": user, "time": joined[user] + later, "event": event}),
            pl.DataFrame({"user": stayers, "time": joined[stayers] + first_days, "event": "view"}),
        ]
    )


def clear_events(table):
    return table.filter("clear", kind="event")


def test_a_planted_sign_is_found_at_its_size_and_nothing_else_is():
    table = retention.early_signs(newcomers(0, effect=0.2))
    [sign] = clear_events(table).to_dicts()
    assert (sign["name"], sign["at_least"], sign["first_days"]) == ("invite", 1, 7)
    assert sign["low"] < 0.2 < sign["high"] < sign["stayed"] - sign["others_stayed"]
    assert table.filter(kind="event")["name"][0] == "invite"


def test_being_busy_makes_no_event_a_sign():
    tables = [retention.early_signs(newcomers(seed)) for seed in range(10)]
    assert sum(clear_events(table).height for table in tables) <= 1
    for table in tables:
        # Without allowing for overall activity, a common event would seem to matter.
        assert table.filter(name="view").select(pl.col("stayed") - pl.col("others_stayed")).item() > 0.03
        assert table.filter(kind="active days")["clear"].item()


def test_a_log_of_days_uses_the_first_day():
    table = retention.early_signs(newcomers(1, effect=0.3, first_days=1, days=10))
    assert clear_events(table).select("name", "first_days").rows() == [("invite", 1)]


def test_nothing_after_the_as_of_day_is_used():
    log = newcomers(2, effect=0.2)
    assert_frame_equal(*(retention.early_signs(given, as_of=24) for given in (log, log.filter(pl.col("time") <= 24))))


@pytest.mark.parametrize("users", [1, 30])
def test_a_few_newcomers_give_an_empty_table(users):
    table = retention.early_signs(newcomers(0, users=users))
    assert table.is_empty()
    assert "difference" in table.columns
