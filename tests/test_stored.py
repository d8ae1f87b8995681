"""What users have stored opens in every later release, and gives the answers that it gave."""

import json
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import habitcast
from habitcast.core.storage.folder import FORMAT_VERSION

STORED = Path(__file__).parent / "stored"
VERSIONS = sorted(state.parent for state in STORED.glob("format-*/state.json"))
MODELS = sorted(manifest.parent for manifest in STORED.glob("*/*/manifest.json"))


@pytest.mark.parametrize("model", MODELS, ids=lambda model: f"{model.parent.name}/{model.name}")
def test_a_stored_model_gives_its_answers(model):
    log, expected = model.parent / "log.csv.gz", pl.read_csv(model.with_suffix(".csv"))
    if model.name.startswith("apps"):
        actual = habitcast.apps.predict(log, model=model, top=1)
    else:
        actual = habitcast.retention.predict(log, model=model)
    assert_frame_equal(actual.select(expected.columns), expected, check_dtypes=False, abs_tol=1e-4)


@pytest.mark.parametrize("home", VERSIONS, ids=lambda home: home.name)
def test_stored_device_state_gives_its_ranking(home):
    ranker = habitcast.apps.Ranker(home / "apps-habit", home / "state.json")
    assert dict(ranker.rank()) == pytest.approx(json.loads((home / "state-ranking.json").read_text()), abs=1e-4)


@pytest.mark.parametrize("answers", sorted(STORED.glob("format-*/learning.csv")), ids=lambda file: file.parent.name)
def test_a_stored_model_learns_as_it_did(answers):
    home = answers.parent
    actual = habitcast.apps.predict(home / "log.csv.gz", model=home / "apps-habit", top=1, learn=True)
    assert_frame_equal(actual, pl.read_csv(answers), check_dtypes=False, abs_tol=1e-3)


def test_the_current_model_format_has_stored_examples():
    assert (STORED / f"format-{FORMAT_VERSION}").is_dir()
