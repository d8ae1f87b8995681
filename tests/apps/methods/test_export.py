"""PyTorch, ONNX Runtime and the Node example give the same probabilities."""

import json
import subprocess
from pathlib import Path

import onnx
import pytest
from apps_logs import START, lifelike, typed

from habitcast import apps
from habitcast.apps.data.inputs import WINDOW
from habitcast.apps.methods import METHODS
from habitcast.apps.methods.runtime import BUILT_IN

EXAMPLE = Path(__file__).parents[3] / "examples" / "node"
SIZES = [(launches, slots) for launches in (0, 1, 17, WINDOW) for slots in (1, 60, 500)]


@pytest.fixture(scope="module", params=[name for name, entry in METHODS.entries.items() if entry.extra and entry.saves])
def exported(request, tmp_path_factory):
    out = tmp_path_factory.mktemp("export") / "model"
    # From the built-in weights, so little training might keep them, and every check would pass on the shipped graph.
    settings = {"epochs": 2} | ({"start": "scratch"} if request.param == "habit" else {})
    return apps.train(lifelike(), method=request.param, settings=settings, out=out), out


@pytest.fixture(scope="module")
def node():
    if not (EXAMPLE / "node_modules").exists():
        subprocess.run(["npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund"], cwd=EXAMPLE, check=True)
    return lambda *words: json.loads(subprocess.check_output(["node", "rank.mjs", *words], cwd=EXAMPLE))


def test_the_graph_has_standard_operators_only(exported):
    for file in sorted(exported[1].glob("*.onnx")):
        model = onnx.load(file)
        onnx.checker.check_model(model, full_check=True)
        assert [(opset.domain, opset.version) for opset in model.opset_import] == [("", 18)]
    model = onnx.load(exported[1] / "model.onnx")
    assert [value.name for value in model.graph.input] == ["launches", "queries", "apps"]


def test_onnx_runtime_agrees_at_every_size_and_a_wrong_graph_is_caught(exported):
    trained, out = exported
    assert len(json.loads(trained.forecaster.vectors((out / "model.onnx").read_bytes(), SIZES))) == len(SIZES)
    with pytest.raises(AssertionError):
        trained.forecaster.vectors((BUILT_IN / "model.onnx").read_bytes(), SIZES)


@pytest.mark.external
def test_node_agrees_at_every_size(exported, node, tmp_path):
    trained, out = exported
    (tmp_path / "vectors.json").write_bytes(trained.forecaster.vectors((out / "model.onnx").read_bytes(), SIZES))
    assert node(out, tmp_path / "vectors.json") == {"vectors": len(SIZES), "worst": pytest.approx(0, abs=1e-4)}
    assert node(out, out / "vectors.json")["worst"] < 1e-4


@pytest.mark.external
def test_the_node_example_ranks_as_predict_does(exported, node):
    assert_ranks_as_predict(node(exported[1]), model=exported[1])


@pytest.mark.external
@pytest.mark.parametrize("learn", [False, True])
def test_the_node_example_learns_as_predict_does(node, learn):
    assert_ranks_as_predict(node(BUILT_IN, *["--learn"] * learn), learn=learn)


def assert_ranks_as_predict(found, **options):
    ranking = apps.predict(typed(u="mail maps chat " * 10), at=START.replace(minute=30), **options)
    assert [tuple(row.values()) for row in found] == [
        (app, pytest.approx(probability, abs=1e-4)) for app, probability in ranking["app", "probability"].rows()
    ]


def test_the_built_in_folder_is_small():
    assert sum(file.stat().st_size for file in BUILT_IN.iterdir()) <= 550_000
