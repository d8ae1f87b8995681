"""Model folders, and writes that fail part-way."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from habitcast import InputError
from habitcast.core.storage import folder


@pytest.fixture
def model(tmp_path):
    folder.save(tmp_path / "model", "apps", {"method": "old"}, {"weights": b"0123"})
    return tmp_path / "model"


def edit(model, **changes):
    manifest = model / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | changes))


def move_out(model):
    (model / "weights").rename(model.parent / "weights")
    (model / "weights").symlink_to(model.parent / "weights")


def test_a_model_replaces_an_earlier_one_whole(model):
    folder.save(model, "apps", {"method": "new"}, {"trees": b"x"})
    assert folder.load(model, "apps").files == {"trees": b"x"}
    assert sorted(path.name for path in model.parent.rglob("*")) == ["manifest.json", "model", "trees"]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda model: (model / "weights").write_bytes(b"01"), "weights has been cut short or altered"),
        (lambda model: (model / "weights").unlink(), "weights cannot be read"),
        (lambda model: (model / "manifest.json").write_text("{"), "cannot be read as JSON"),
        (lambda model: (model / "manifest.json").write_text("[]"), "not a habitcast manifest"),
        (lambda model: edit(model, method="other"), "manifest.json has been altered"),
        (lambda model: edit(model, format_version=99), "model format 99"),
        (lambda model: folder.save(model, "retention", {}, {}), "is a model for `retention`"),
        (move_out, "weights lies outside it"),
    ],
)
def test_a_bad_folder_is_refused_by_name(model, spoil, message):
    spoil(model)
    with pytest.raises(InputError, match=message) as refusal:
        folder.load(model, "apps")
    assert str(model) in str(refusal.value)


def test_a_folder_that_holds_something_else_is_never_replaced(model):
    (model / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match=r"holds notes\.txt"):
        folder.save(model, "apps", {}, {})
    assert (model / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("renames", [0, 1])
def test_an_interrupt_during_the_swap_keeps_the_old_model(model, monkeypatch, renames):
    rename, calls = Path.rename, []

    def interrupted(source, target):
        calls.append(source)
        if len(calls) == renames + 1:
            raise KeyboardInterrupt
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        folder.save(model, "apps", {"method": "new"}, {})
    assert folder.load(model, "apps").manifest["method"] == "old"
    assert list(model.parent.iterdir()) == [model]


WRITERS = {
    "model": "folder.save(out, 'apps', {}, {'weights': bytes(9000)})",
    "table.csv": "write_table(pl.DataFrame({'n': range(9000)}), out)",
    "table.parquet": "write_table(pl.DataFrame({'n': range(9000)}), out)",
    "state.json": "ranker = Ranker(); [ranker.observe(time=2e12, app='a') for _ in range(200)]; ranker.save(out)",
}
FAULTS = {
    "killed": ("os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)", ""),
    "no space": ("resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))", "InputError: Cannot write"),
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("name", WRITERS)
def test_a_write_that_fails_part_way_damages_nothing(model, name, fault):
    out = model.parent / name
    if not out.exists():
        out.write_text("earlier")
    before = {path: path.read_bytes() for path in model.parent.rglob("*") if path.is_file()}
    script = f"""
import os, resource, signal, sys
import polars as pl
from habitcast.core.storage import folder
from habitcast.apps import Ranker
from habitcast.log.output import write_table
out = sys.argv[1]
{FAULTS[fault][0]}
{WRITERS[name]}
"""
    run = subprocess.run([sys.executable, "-B", "-c", script, out], capture_output=True, text=True, check=False)
    assert run.returncode == (-9 if fault == "killed" else 1)
    assert FAULTS[fault][1] in run.stderr
    assert {path: path.read_bytes() for path in before} == before
