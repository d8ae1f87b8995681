import subprocess
import sys

import pytest

from habitcast.reporting import demo, page

CORE_ONLY = """
import sys
sys.modules.update(dict.fromkeys(["torch", "onnx", "pandas", "pyarrow", "sklearn"]))
from habitcast.cli.main import main
main()
"""


@pytest.fixture
def log(events, tmp_path):
    events.write_csv(tmp_path / "log.csv")
    return tmp_path / "log.csv"


def test_another_process_with_only_the_core_writes_the_same_bytes(cli, log, tmp_path):
    result = cli("report", log, "--out", tmp_path / "here.html")
    subprocess.run([sys.executable, "-c", CORE_ONLY, "report", log, "--out", tmp_path / "there.html"], check=True)
    assert (tmp_path / "here.html").read_bytes() == (tmp_path / "there.html").read_bytes()
    assert "can be expected not to come back in the 7 days" in result.stdout
    assert str(tmp_path) not in (tmp_path / "here.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--horizon", 91], "from 1 to 90"),
        (["--as-of", "1999-01-01"], "is outside"),
        (["--profile", "absent.csv"], "absent.csv"),
        (["--quiet-day", "never"], "never"),
        (["--user", "absent"], "absent"),
    ],
)
def test_a_bad_option_is_refused_and_the_old_report_kept(cli, log, tmp_path, words, message):
    (tmp_path / "report.html").write_text("old")
    assert message in cli("report", log, "--out", tmp_path / "report.html", *words, status=2).stderr
    assert (tmp_path / "report.html").read_text() == "old"


def test_an_input_is_never_replaced(cli, log):
    before = log.read_bytes()
    assert "ends in .html" in cli("report", log, "--out", log, status=2).stderr
    assert "part of the input" in cli("report", log.parent / "*", "--out", log.parent / "a.html", status=2).stderr
    log = log.rename(log.with_suffix(".html"))
    assert "replace the input" in cli("report", log, "--out", log, status=2).stderr
    assert log.read_bytes() == before


def test_the_demo_runs_again_in_its_own_folder_only(cli, tmp_path, monkeypatch, plain):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(demo, "_USERS", 250)
    monkeypatch.setattr(demo, "_SETTINGS", {"launches_per_day": 2})
    folder = tmp_path / "habitcast-demo"
    printed = cli("demo").stdout
    assert "from simulated data" in printed
    assert all(word in printed for word in ("probability", "markov", "churn_probability", "last-week"))
    assert "Users whose country is Brazil came" in printed
    assert printed.splitlines()[-1].endswith((folder / "report.html").as_uri())
    assert "Simulated data" in (folder / "report.html").read_text("utf-8")
    cli("inspect", folder / "simulated-log.csv")
    monkeypatch.setattr(demo, "_USERS", 30)
    assert cli("demo").stdout != printed

    (folder / "notes.txt").write_text("mine")
    assert "holds notes.txt" in cli("demo", status=2).stderr
    assert "is a file" in cli("demo", "--out", folder / "notes.txt", status=2).stderr
    (folder / "notes.txt").unlink()
    page.write_page(plain, folder / "report.html")
    assert "holds report.html" in cli("demo", status=2).stderr
