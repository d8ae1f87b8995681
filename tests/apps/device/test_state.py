"""Saved state, and the exported model."""

import json
import stat
import struct
import zlib
from pathlib import Path

import pytest
from apps_logs import typed

from habitcast import InputError
from habitcast.apps import Ranker
from habitcast.apps.device.export import export
from habitcast.apps.device.files import saving

STORED = Path(__file__).parents[2] / "stored"
FORMAT_1 = STORED / "format-1"
LOG = typed(u="a b notification:a c install:d a c " * 8)


def replay(log, ranker):
    for row in log.iter_rows(named=True):
        ranker.observe(row)
    return ranker


def resealed(content):
    return content[:-4] + struct.pack(">I", zlib.crc32(content[:-4]))


@pytest.fixture
def file(tmp_path):
    replay(LOG, Ranker()).save(tmp_path / "state")
    return tmp_path / "state"


@pytest.mark.parametrize("cut", [3, 30, 45])
def test_a_restart_loses_nothing(cut, file, tmp_path):
    replay(LOG[:cut], Ranker()).save(tmp_path / "part")
    replay(LOG[cut:], Ranker(state=tmp_path / "part")).save(tmp_path / "whole")
    assert (tmp_path / "whole").read_bytes() == file.read_bytes()
    assert stat.S_IMODE(file.stat().st_mode) == 0o600


def test_another_model_keeps_the_history_and_drops_the_learning(file, trained):
    expected = dict(replay(LOG, Ranker(trained)).rank())
    assert dict(Ranker(trained, file, learn=True).rank()) == pytest.approx(expected, abs=1e-6)
    assert Ranker(state=file, learn=False).rank() == replay(LOG, Ranker(learn=False)).rank()
    assert Ranker(state=file, learn=False).rank() != Ranker(state=file).rank()


def test_version_1_becomes_version_2_with_the_same_answers(tmp_path):
    Ranker(state=FORMAT_1 / "state.json").save(tmp_path / "state")
    expected = json.loads((FORMAT_1 / "state-ranking.json").read_text())
    assert dict(Ranker(FORMAT_1 / "apps-habit", tmp_path / "state").rank()) == pytest.approx(expected, abs=1e-4)


def test_stored_state_of_version_2_gives_its_answers():
    stored = json.loads((STORED / "device-2" / "answers.json").read_text(encoding="utf-8"))
    state = STORED / "device-2" / "state.bin"
    assert dict(Ranker(STORED / stored["model"], state).rank(k=99)) == pytest.approx(stored["ranking"], abs=1e-4)
    assert saving.load(state).learned.numbers.any()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda content: b"", "damaged"),
        (lambda content: content[:-9], "damaged"),
        (lambda content: content + b"\n", "damaged"),
        (lambda content: content[:999] + bytes([content[999] ^ 1]) + content[1000:], "damaged"),
        (lambda content: resealed(content.replace(b"\0\0\0\1b", b"\0\0\0\1a", 1)), "damaged"),
        (lambda content: resealed(content.replace(b"launchesl\0", b"launchesl\x7f", 1)), "damaged"),
        (lambda content: resealed(content[:11] + b"\3" + content[12:]), "Upgrade habitcast"),
        (lambda content: b"{}", "damaged"),
        (lambda content: (FORMAT_1 / "state.json").read_bytes().replace(b'"music"', b'"browser"'), "damaged"),
    ],
)
def test_bad_state_is_refused(spoil, message, file):
    file.write_bytes(spoil(file.read_bytes()))
    with pytest.raises(InputError, match=message):
        Ranker(state=file)


@pytest.mark.parametrize("name", ["apps-ctr-rad", "apps-habit"])
def test_a_model_with_only_a_graph_neither_exports_nor_learns(name, tmp_path):
    with pytest.raises(InputError, match=r"model\.onnx"):
        export(FORMAT_1 / name, out=tmp_path / "model.bin")
    with pytest.raises(InputError, match="cannot learn"):
        Ranker(FORMAT_1 / name, learn=True)
    assert not list(tmp_path.iterdir())


def test_export_replaces_only_an_earlier_export(file, tmp_path):
    before = file.read_bytes()
    for target in (file, tmp_path):
        with pytest.raises(InputError, match=r"another name|a folder"):
            export(out=target)
    assert file.read_bytes() == before
    for _ in range(2):
        export(out=tmp_path / "model.bin")
