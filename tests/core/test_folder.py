"""Model folders, and writes that fail part-way."""

import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl
import pytest

from habitcast import InputError
from habitcast.core.storage import folder
from habitcast.log.output import check_output, write_chunks, write_table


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


def test_a_model_stopped_at_any_rename_is_the_old_or_the_new(model, monkeypatch):
    """The copy taken just before each rename is what a kill would have left."""
    replace, left = Path.replace, []

    def copy_first(source, target):
        left.append(shutil.copytree(model, model.with_name(f"killed-{len(left)}")))
        return replace(source, target)

    old, new = {"weights": b"0123", "gone": b"x"}, {"weights": b"4567", "added": b"y"}
    folder.save(model, "apps", {}, old)
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", copy_first)
        folder.save(model, "apps", {}, new)
    found = [folder.load(copy, "apps").files for copy in left]
    assert found == [old] * found.count(old) + [new] * found.count(new)
    assert old in found
    assert new in found
    for copy in left:
        folder.save(copy, "apps", {}, {"trees": b"z"})
        assert sorted(path.name for path in copy.iterdir()) == ["manifest.json", "trees"]


def test_a_reader_sees_one_whole_model_while_two_writers_replace_it(model):
    def write(name):
        for turn in range(40):
            folder.save(model, "apps", {"turn": turn}, dict.fromkeys(["weights", name], bytes([turn]) * 5000))

    write("first")
    with ThreadPoolExecutor() as pool:
        writers = [pool.submit(write, name) for name in ("first", "second")]
        while True:
            manifest, files = folder.load(model, "apps")
            assert list(files.values()) == [bytes([manifest["turn"]]) * 5000] * 2
            if all(writer.done() for writer in writers):
                break
    assert [writer.result() for writer in writers] == [None, None]


def test_a_private_model_stays_private(model):
    for path, mode in ((model / "weights", 0o640), (model / "manifest.json", 0o600), (model, 0o700)):
        path.chmod(mode)
    folder.save(model, "apps", {}, {"weights": b"new", "trees": b"new"})
    modes = {path.name: path.stat().st_mode & 0o777 for path in (model, *model.iterdir())}
    assert modes == {"model": 0o700, "weights": 0o640, "manifest.json": 0o600, "trees": 0o600}


@pytest.mark.parametrize("linux", [True, False])
@pytest.mark.parametrize("name", ["table.csv", "table.csv.gz", "table.parquet"])
def test_a_private_file_stays_private(tmp_path, monkeypatch, name, linux):
    if not linux:
        monkeypatch.setattr("habitcast.core.storage.atomic._linkable", lambda *_: None)
    (out := tmp_path / name).touch(0o600)
    write_chunks([pl.DataFrame({"n": [1]}), pl.DataFrame({"n": [2]})], out)
    assert (pl.read_parquet if out.suffix == ".parquet" else pl.read_csv)(out)["n"].to_list() == [1, 2]
    assert (out.stat().st_mode & 0o777, list(tmp_path.iterdir())) == (0o600, [out])


def test_a_header_cannot_run_as_a_formula(tmp_path):
    write_table(pl.DataFrame({"=1+1": ["@x"], "*": ["-7"]}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "'=1+1,*\n'@x,-7\n"


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    write_table(pl.DataFrame({"n": [1]}), "~/table.csv")
    folder.save("~/model", "apps", {}, {"weights": b"0"})
    assert folder.load("~/model", "apps").files == {"weights": b"0"}
    assert [path.name for path in tmp_path.iterdir()] == ["home"]
    with pytest.raises(InputError, match="would replace the input"):
        check_output("~/table.csv", "~/table.csv")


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
    assert {path: path.read_bytes() for path in model.parent.rglob("*") if path.is_file()} == before
