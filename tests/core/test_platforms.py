"""What differs on Windows and on a Mac, staged in a process on this platform."""

import os
import subprocess
import sys

import pytest

import habitcast


def run(staging, *words, folder, **environment):
    script = f"from habitcast.cli.main import main\n{staging}\nmain()"
    command = [sys.executable, "-c", script, *words]
    return subprocess.run(command, cwd=folder, env=os.environ | environment, capture_output=True, check=False)


def test_on_windows_a_star_stays_a_star_and_any_id_can_be_redirected(tmp_path):
    (tmp_path / "log.csv").write_text("user,time,event\n李雷,2026-03-02,play\n", encoding="utf-8")
    windows = "import click.core, os, types; click.core.os = types.SimpleNamespace(**vars(os) | {'name': 'nt'})"
    done = run(windows, "convert", "*.csv", "--activity", "*", folder=tmp_path, PYTHONIOENCODING="cp1252")
    assert done.returncode == 0, done.stderr
    assert "李雷" in done.stdout.decode()


def test_a_core_install_offers_only_the_methods_that_it_can_run():
    script = """
import sys
sys.modules["torch"] = None
from habitcast.apps import *
from habitcast.retention import *
import habitcast
assert Personal and "CtrRad" not in dir(habitcast.apps)
habitcast.retention.Wsdm"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert "`Wsdm` needs the 'wsdm' extra" in done.stderr


@pytest.mark.parametrize("verb", [("predict",), ("train", "--out", "model")], ids=lambda verb: verb[0])
def test_without_openmp_the_remedy_is_one_line(tmp_path, verb):
    habitcast.simulate(users=20, days=21, settings={"launches_per_day": 2}, out=tmp_path / "log.csv")
    no_openmp = """
import ctypes
def refuse(path, load=ctypes.cdll.LoadLibrary):
    if "lightgbm" in path:
        raise OSError(f"dlopen({path}): Library not loaded: @rpath/libomp.dylib")
    return load(path)
ctypes.cdll.LoadLibrary = refuse"""
    done = run(no_openmp, "retention", *verb, "log.csv", folder=tmp_path)
    assert done.returncode == 2
    assert done.stderr.decode().splitlines()[-1].startswith("Error: This method needs the OpenMP library")
    assert b"Traceback" not in done.stderr
