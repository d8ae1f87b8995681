import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from habitcast import InputError
from habitcast.retention import mv_test
from habitcast.retention.methods.mvtest import mv_statistic


@given(st.lists(st.tuples(st.integers(0, 6) | st.floats(-9, 9), st.integers(0, 3)), min_size=1, max_size=40))
def test_the_statistic_follows_its_definition(rows):
    values, label = np.array(rows).T
    below = values[None, :] <= values[:, None]
    plain = sum(
        (label == value).mean() * np.square(below[:, label == value].mean(axis=1) - below.mean(axis=1)).sum()
        for value in set(label)
    )
    assert mv_statistic(values, label) == pytest.approx(plain)


@pytest.mark.parametrize("classes", [2, 8])
def test_independent_columns_follow_the_null_distribution(classes):
    rng = np.random.default_rng(0)
    table = pl.DataFrame(rng.normal(size=(400, 600))).with_columns(label=rng.integers(0, classes, 400))
    ranking = mv_test(table, "label")
    assert ranking["statistic"].mean() == pytest.approx((classes - 1) / 6, abs=0.04)
    assert ranking["statistic"].var() == pytest.approx((classes - 1) / 45, rel=0.3)
    for level in (0.05, 0.25, 0.5, 0.9):
        assert (ranking["p_value"] < level).mean() == pytest.approx(level, abs=3 * np.sqrt(level * (1 - level) / 600))


def test_columns_are_ranked_by_any_kind_of_dependence(tmp_path):
    rng = np.random.default_rng(0)
    label, noise = rng.integers(0, 2, 2000), rng.normal(size=2000)
    columns = {"noise": noise, "spread": noise * (1 + label), "shift": noise + label, "name": "x"}
    table = pl.DataFrame(columns | {"gaps": np.where(label, np.nan, noise), "left": np.where(label, "yes", "no")})
    ranking = mv_test(table.with_columns(pl.col("name").cast(pl.Categorical), tags=[1, 2]), "left")
    assert ranking["feature"].to_list() == ["gaps", "shift", "spread", "noise"]
    assert (ranking["p_value"] < 0.001).to_list() == [True, True, True, False]
    table.write_csv(tmp_path / "users.csv")
    assert mv_test(tmp_path / "users.csv", "left", ["noise", "gaps"]).equals(ranking[[0, 3]])


@pytest.mark.parametrize(
    ("label", "columns", "message"),
    [
        ("gone", None, "no column 'gone'"),
        ("left", ["name"], "'name' holds 'x'"),
        ("name", None, "has 1 classes"),
        ("minutes", None, "has 200 classes"),
    ],
)
def test_bad_input_is_refused(label, columns, message):
    with pytest.raises(InputError, match=message):
        mv_test(pl.DataFrame({"minutes": range(200), "left": [0, 1] * 100, "name": "x"}), label, columns)
