from hypothesis import given, settings
from hypothesis import strategies as st

from habitcast.apps.device.policies import PRELOAD_MARGIN, ROW_MARGIN, preload, row

APPS = st.sampled_from("abcdefgh")
HELD = st.lists(APPS, unique=True)
CHANCES = st.dictionaries(APPS, st.integers(0, 12).map(lambda n: n / 128)).map(
    lambda chances: dict(sorted(chances.items(), key=lambda item: -item[1]))
)
seeded = settings(max_examples=200, deadline=None, derandomize=True)


def test_a_first_row_is_sorted():
    assert row([], {"a": 0.5, "b": 0.01, "c": 0.0, "d": 0.0}, 3) == ["a", "b", "c"]


def test_a_removed_app_gives_its_place_to_the_best_one_left():
    assert row(["a", "x", "b"], {"b": 0.5, "a": 0.2, "c": 0.001}, 3) == ["a", "c", "b"]


@seeded
@given(HELD, CHANCES, st.integers(1, 6))
def test_a_row_is_full_settled_and_moves_only_for_a_clear_lead(shown, chances, size):
    new = row(shown, chances, size)
    assert len(set(new)) == len(new) == min(size, len(chances))
    assert row(new, chances, size) == new
    assert all(chances[out] <= chances[app] + ROW_MARGIN for out in chances.keys() - new for app in new)
    if len(chances) >= size:
        for old, app in zip(shown, new, strict=False):
            assert old == app or old not in chances or chances[app] > chances[old] + ROW_MARGIN


def test_free_room_is_not_spent_on_an_unlikely_app():
    assert preload(["a"], {"b": 0.9, "c": 0.01}, 5) == (["b"], [])


@seeded
@given(HELD, CHANCES, st.integers(1, 6), APPS)
def test_preloading_keeps_the_budget_and_the_app_in_use(resident, chances, budget, in_use):
    load, release = preload(resident, chances, budget, in_use)
    after = [app for app in resident if app not in release] + load
    assert min(len(resident), budget) <= len(set(after)) == len(after) <= budget
    assert in_use not in release
    assert set(release) <= set(resident) - set(load)
    assert all(chances[app] > PRELOAD_MARGIN for app in load)
    assert preload(after, chances, budget, in_use) == ([], [])
