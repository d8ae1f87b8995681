"""What is particular to the whole method. The contract tests cover what it shares with the others."""

import json

import numpy as np
import polars as pl
import pytest
import torch
from quick_settings import QUICK

import habitcast
from habitcast import InputError, retention
from habitcast.core import imports as extras
from habitcast.core.metrics import auc
from habitcast.retention.data.preparing import prepare
from habitcast.retention.methods.wsdm.trees import Lesson, XGBoost

TREES_ONLY = {**QUICK["wsdm"], "cnn": False}


def fit(log, settings, **options):
    return retention.train(log, method="wsdm", settings={**QUICK["wsdm"], **settings}, **options).forecaster


def test_the_cnns_learn_their_own_labels_and_override_the_published_shares(table):
    fitted = fit(table, {"shares": "published", "epochs": 3}, as_of=35)
    whole = prepare(habitcast.read(table))
    task = whole.earlier(7)
    zero, full = fitted.classifiers.scores(task, task.rows, fitted.features.table(task, task.rows))
    assert auc(zero, whole.labels(task.rows) == 0) > 0.85
    assert auc(full, whole.labels(task.rows) >= 6) > 0.85
    assert zero.min() < 0, "a probability can fall below one half"
    assert (zero > fitted.thresholds[0]).mean() == pytest.approx(0.129, abs=0.005)
    assert list(fitted.forecast(task).days[full > fitted.thresholds[1]]) == [7] * round(0.0343 * len(full) + 0.5)


def test_fitting_is_silent_repeatable_and_leaves_nothing_behind(table, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    state = torch.get_rng_state()
    files = fit(table, {}).contents().files
    assert torch.equal(torch.get_rng_state(), state)
    assert capfd.readouterr() == ("", "")
    assert not list(tmp_path.iterdir())
    assert {"lightgbm.txt", "catboost.cbm", "xgboost.ubj", "ydf.bin", "cnn.npz"} < set(files)
    again = fit(table, {}).contents().files
    assert [name for name in files if files[name] != again[name]] == []


def test_the_cnns_can_be_left_out(table, tmp_path):
    model = retention.train(table, method="wsdm", settings=TREES_ONLY, out=tmp_path)
    assert not (tmp_path / "cnn.npz").exists()
    assert retention.predict(table, model=tmp_path).equals(retention.predict(table, model=model))


def test_screening_keeps_the_best_of_a_wider_pool(table):
    fitted = fit(table, {"screen": 5})
    ranking = json.loads(fitted.contents().files["wsdm.json"])["ranking"]
    assert len(ranking) > 50
    assert fitted.features.names == sorted(ranking, key=ranking.get, reverse=True)[:5]
    assert min(ranking, key=ranking.get) == "week", "the simulated users have no weekly rhythm"


def test_a_profile_foretells_what_the_log_cannot(days_of):
    # Everyone has the same first week, and only their plan says who will return. Cohorts start on different days.
    log = days_of(**{f"u{n}": range(1 + n % 30, min(37, 2 + n % 30 + 40 * (n % 4 < 2))) for n in range(240)})
    log = pl.concat([log, days_of(paid=[36], free=[36], other=[36])])
    plans = {f"u{n}": "paid" if n % 4 < 2 else "free" for n in range(240)} | {"paid": "paid", "free": "free"}
    profile = pl.DataFrame({"user": list(plans), "plan": list(plans.values())})
    answers = retention.predict(log, method="wsdm", profile=profile, settings=TREES_ONLY)
    forecast = dict(answers.select("user", "forecast").rows())
    assert forecast["paid"] > forecast["free"] + 2


def test_xgboost_never_learns_a_category_from_its_own_label():
    label, rows = np.random.default_rng(0).integers(0, 8, 500), np.arange(500)
    table = rows[:, None].astype(np.float32)
    model = XGBoost(XGBoost.fit(Lesson(table, label, rows % 5, {0: 500}, effort=0.2, seed=0)))
    assert np.abs(model.predict(table) - label).mean() > 1.8


def test_a_log_in_which_nothing_varies(days_of):
    log = days_of(**{f"u{number}": range(1, 31) for number in range(12)})
    assert retention.predict(log, method="wsdm", settings=QUICK["wsdm"])["forecast"].to_list() == [7] * 12


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizon": 14}, "forecasts 7 days, not 14"),
        ({"as_of": 7}, "Too little history to train `wsdm`"),
        ({"as_of": pl.DataFrame({"user": ["0001", "0002"], "as_of": 40})}, "needs 200 days .* from 10"),
    ],
)
def test_what_it_cannot_do_is_refused(table, options, message):
    with pytest.raises(InputError, match=message):
        fit(table, {}, **options)


@pytest.mark.parametrize("command", ["train", "evaluate", "predict"])
def test_a_missing_gpu_is_refused(cli, table, tmp_path, monkeypatch, command):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    table.write_csv(tmp_path / "log.csv")
    out = ["--out", tmp_path / "model"] if command == "train" else []
    result = cli("retention", command, tmp_path / "log.csv", "--method", "wsdm", "--device", "cuda", *out, status=2)
    assert "CUDA" in result.stderr


def test_a_missing_extra_is_named(table, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda module: module != "ydf")
    with pytest.raises(InputError, match=r'pip install "\.\[wsdm\]"'):
        retention.train(table, method="wsdm")
