import dataclasses
import json

import numpy as np
import polars as pl
import pytest
from apps_logs import lifelike, typed

from habitcast import InputError, apps
from habitcast.apps.methods.ctr_rad.method import CtrRad
from habitcast.log.simulate import app_categories

QUICK = {"epochs": 1, "window": 3}
#: Tests the last four launches: a, b, b, c.
LOG = typed(u="a b c " * 5 + "a a b b c")


@dataclasses.dataclass(frozen=True)
class Scripted(CtrRad):
    """Ranks a, b, c. With `headset` b comes first, unless `wifi` is on too; with `install` alone c does."""

    def fit(self, task, seed):
        FITTED.append(self)
        return self

    def predict(self, block):
        first = 1 if self.headset and not self.wifi else 2 if self.install else 0
        scores = np.where(np.arange(block.slots) == first, 0.5, 0.1).astype(np.float32)
        return np.broadcast_to(scores, block.candidates.shape)


FITTED = []


def test_each_variant_scores_as_evaluate_does():
    table = apps.study(lifelike(), method="frecency", vary={"rate": [0.01, 0.9]})
    assert table["setting", "value"].rows() == [("rate", "0.01"), ("rate", "0.9")]
    for rate, top1 in table["value", "top1"].rows():
        assert top1 == apps.evaluate(lifelike(), methods="frecency", settings={"rate": rate}).scores["top1"].item()
    assert table["top1"].n_unique() == 2


def test_the_hyperparameter_study_fits_the_defaults_once():
    FITTED.clear()
    table = apps.study(LOG, method=Scripted(), preset="hyperparameters")
    assert (table.height, len(FITTED), len(set(FITTED))) == (22, 17, 17)


def test_the_ablation_adds_each_feature_to_the_clicks_alone():
    table = apps.study(LOG, method=Scripted(), preset="ablation")
    assert table["features"][[0, -1]].to_list() == ["clicks only", "all"]
    assert dict(table.filter(pl.col("gain1") != 0)["features", "gain1"].rows()) == {"+headset": 25}
    assert table["unseen_top5"].is_null().all()


def test_pairs_count_how_many_of_their_features_they_beat():
    table = apps.study(LOG, method=Scripted(), preset="pairs")
    beats = {(first, second): count for first, second, count in table["first", "second", "beats"].rows()}
    assert len(beats) == 6 + 15
    assert (beats["headset", "wifi"], beats["headset", "gap"], beats["gap", None]) == (0, 1, None)


def test_gains_name_the_apps_and_categories_that_a_feature_rescues():
    categories = pl.DataFrame({"App": ["a", "b"], "Category": ["tools", "audio"]})
    table = apps.study(LOG, method=Scripted(), preset="gains", categories=categories).filter(features="+headset")
    rows = table.filter(by="category")["value", "targets", "gain1", "rescued"].rows()
    assert rows == [("audio", 2, 100, 100), ("none", 1, 0, 0), ("tools", 1, -100, 0)]
    assert table.filter(by="app")["value"][0] == "b"
    assert table.filter(by="frequency")["targets"].sum() == 4


def test_cost_grows_with_the_days_of_data():
    table = apps.study(lifelike().with_columns(user=pl.col("user") + "x"), preset="cost", settings=QUICK)
    assert table["days"].to_list() == [1, 7, 14]
    assert table["launches"][0] < table["launches"][1] < table["launches"][2]
    assert table["model_mb"].is_between(0.05, 1).all()


def test_the_command_prints_and_writes_the_table(cli, tmp_path):
    lifelike().write_parquet(log := tmp_path / "log.parquet")
    result = cli("apps", "study", log, "--method", "frecency", "--vary", "rate=0.1, 0.5", "--seeds", 2, "--json")
    assert [(row["value"], row["top1_sd"]) for row in json.loads(result.stdout)] == [("0.1", 0), ("0.5", 0)]
    app_categories({"apps": 30}).write_csv(categories := tmp_path / "categories.csv")
    words = ["apps", "study", log, "--preset", "gains", "--categories", categories, "--set", "epochs=1", "--out"]
    assert "+sequence  category" in cli(*words, tmp_path / "gains.csv").stdout
    assert "audio" in pl.read_csv(tmp_path / "gains.csv")["value"]
    assert "would replace the input" in cli(*words, categories, status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "either --vary"),
        ({"preset": "table3"}, "hyperparameters, ablation"),
        ({"preset": "cost", "vary": {"tau": [1]}}, "either --vary"),
        ({"vary": {"colour": [1]}}, "Unknown setting 'colour'"),
        ({"vary": {"tau": [0.1, 7]}}, "must lie between"),
        ({"vary": {"tau": 0.1}}, "list of values"),
        ({"preset": "ablation", "method": "mru"}, "Cannot run this study with `mru`"),
        ({"preset": "cost", "categories": "kinds.csv"}, "--preset gains only"),
        ({"preset": "gains", "categories": pl.DataFrame({"app": ["a"], "kind": ["b"]})}, "columns app and category"),
    ],
)
def test_a_bad_study_is_refused_before_the_log_is_read(arguments, message):
    with pytest.raises(InputError, match=message):
        apps.study("absent.csv", **arguments)
