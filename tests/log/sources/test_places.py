"""Standard input, SQLite files, and the temporary folder."""

import gzip
import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from click.testing import CliRunner

from habitcast import InputError, read
from habitcast.cli.main import main

TEXT = "user,time\n007,2025-03-13 07:05:00\n7,2025-03-14 21:40:00\n"
VISITS = """CREATE TABLE visits (user_id, time, photo);
    INSERT INTO visits VALUES ('007', '2025-03-13 07:05:00', x'ff00'), (7, 1741988400, NULL);"""
EXPECTED = read({"user": ["007", "7"], "time": ["2025-03-13 07:05:00", "2025-03-14 21:40:00"]}).events


@pytest.fixture
def database(tmp_path):
    def make(script):
        with closing(sqlite3.connect(tmp_path / "my #1.db")) as connection:
            connection.executescript(script)
        return tmp_path / "my #1.db"

    return make


@pytest.mark.parametrize("content", [TEXT.encode(), gzip.compress(TEXT.encode())])
def test_standard_input(content, tmp_path):
    result = CliRunner().invoke(main, ["convert", "-", "--out", str(tmp_path / "out.csv")], input=content)
    assert result.exit_code == 0, result.output
    assert read(tmp_path / "out.csv").events.equals(EXPECTED)


def test_empty_standard_input():
    result = CliRunner().invoke(main, ["inspect", "-"], input=b"")
    assert (result.exit_code, "standard input has no rows" in result.output) == (2, True)


@pytest.mark.parametrize("mode", ["DELETE", "WAL"])
def test_the_one_table_of_events_is_found_and_the_file_is_untouched(mode, database, save, tmp_path):
    path = database(f"PRAGMA journal_mode = {mode}; {VISITS} CREATE TABLE users (user_id, created_at);")
    before = path.read_bytes()
    for source in (path, f"sqlite:///{path}"):
        log = read(source)
        assert log.events.equals(EXPECTED)
        assert list(log.skipped) == [f"{path}/users"]
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])
    assert read(save(gzip.compress(before), "log.gz")).events.equals(EXPECTED)


def test_rows_still_in_the_write_ahead_log_are_read(database):
    path = database("PRAGMA journal_mode = WAL;")
    with closing(sqlite3.connect(path)) as writer:
        writer.executescript(VISITS)
        assert read(path).events.equals(EXPECTED)


def test_several_tables_of_events_need_a_choice(database):
    path = database(VISITS + 'CREATE TABLE "a""; DROP TABLE visits; --" AS SELECT * FROM visits LIMIT 1;')
    with pytest.raises(InputError, match=r"Several tables.*'visits'.*--table"):
        read(path)
    assert read(path, table='a"; DROP TABLE visits; --').users.to_list() == ["007"]
    assert read(path, table="VISITS").events.equals(EXPECTED)
    assert read(path, query="SELECT user_id AS uid, time FROM visits WHERE photo IS NULL;").users.to_list() == ["7"]


def test_tables_for_each_month_are_one_log(database):
    path = database(
        VISITS.replace("visits", "log_1") + "CREATE TABLE log_2 AS SELECT 8 user_id, time, photo FROM log_1;"
    )
    assert read(path).users.to_list() == ["007", "7", "8"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"table": "visits WHERE 0"}, "has no table.*'visits'"),
        ({"query": "DELETE FROM visits RETURNING *"}, "syntax error"),
        ({"query": "SELECT * FROM visit"}, "no such table"),
        ({"query": "SELECT user_id, time, abs(-9223372036854775807 - 1) AS count FROM visits"}, "overflow"),
    ],
)
def test_a_faulty_choice_is_refused(options, message, database):
    path = database(VISITS)
    with pytest.raises(InputError, match=message):
        read(path, **options)
    assert read(path).events.equals(EXPECTED)


def test_a_table_is_named_only_in_a_database(save):
    with pytest.raises(InputError, match=r"is no database\. Leave out --table"):
        read(save(TEXT), table="visits")


KILLED = """
import os, signal, sys
from habitcast import read
from habitcast.log.planning.rows import RowReader

RowReader.read = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
read(sys.argv[1])
"""


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_kill_leaves_nothing_unpacked(save, tmp_path):
    # Unpacking, decoding and quoting each make a copy.
    path = save(gzip.compress((TEXT + '8",2025-03-14\n').encode("utf-16")))
    (folder := tmp_path / "temporary").mkdir()
    done = subprocess.run([sys.executable, "-c", KILLED, path], env=os.environ | {"TMPDIR": str(folder)}, check=False)
    assert done.returncode == -9
    assert [file for file in folder.rglob("*") if file.is_file()] == []
