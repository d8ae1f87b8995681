"""A real PostgreSQL and an S3 server, both started here on loopback."""

import datetime as dt
import io
import os
import shutil
import socket
import subprocess
import tempfile
import traceback
from pathlib import Path
from urllib.parse import quote

import polars as pl
import pytest

from habitcast import InputError, read
from habitcast.log.sources.paths import redact

PASSWORD = "tangerine/Quartz@77"
USERS = 30
TABLES = f"""
    CREATE TABLE events (user_id uuid, time timestamptz, duration numeric(8, 2), properties jsonb, place point);
    INSERT INTO events
        SELECT md5(person::text)::uuid, '2025-03-01 23:30+00'::timestamptz + day * interval '24 hours',
            1.5, '{{}}', '(1,2)'
        FROM generate_series(1, {USERS}) person, generate_series(0, 59) day WHERE (day + person) % (2 + person % 3) = 0;
    CREATE SCHEMA shop;
    CREATE TABLE shop."Odd"";--" AS SELECT 7::bigint AS user_id, DATE '2025-03-13' AS day, interval '2 min' AS duration;
    CREATE FUNCTION wipe() RETURNS date AS 'DELETE FROM events; SELECT current_date' LANGUAGE sql;
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@pytest.fixture(scope="module")
def postgresql():
    """The URL of a new server. It will not run as root, so then it runs as the user `nobody`."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    assert found, "These tests need PostgreSQL, which `make test` installs."
    programs, port = Path(found).resolve().parent, free_port()
    account = {"user": "nobody", "extra_groups": []} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("PG")]:
            patch.delenv(name)

        def run(program, *words):
            subprocess.run([programs / program, *words], cwd=folder, check=True, capture_output=True, **account)

        Path(folder, "password").write_text(PASSWORD)
        for path in (folder, Path(folder, "password")) if account else ():
            shutil.chown(path, "nobody")
        run("initdb", "-D", "data", "-U", "ann", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "--no-sync")
        settings = f"-c listen_addresses=127.0.0.1 -c port={port} -c unix_socket_directories= -c fsync=off"
        run("pg_ctl", "start", "--wait", "-D", "data", "-l", "server.log", "-o", settings)
        try:
            url = f"postgresql://ann:{quote(PASSWORD, safe='')}@127.0.0.1:{port}/postgres"
            run("psql", url, "-v", "ON_ERROR_STOP=1", "-c", TABLES)
            yield url
        finally:
            run("pg_ctl", "stop", "-D", "data", "-m", "immediate")


def leaks(text):
    return [word for word in ("tangerine", "Quartz") if word in text]


@pytest.mark.external
def test_a_table_in_postgresql(postgresql, in_partitions):
    log = read(postgresql, table="events")
    assert (len(log.users), log.users[0]) == (USERS, "02e74f10-e032-7ad8-68d1-38f2b4fdd6f0")
    assert log.events["time"].min() == dt.datetime(2025, 3, 1, 23, 30, tzinfo=dt.UTC)
    assert log.events["amount"].unique().to_list() == [1.5]
    with in_partitions(200):
        assert read(postgresql.replace("ql:", "ql+psycopg2:"), query="SELECT * FROM events;").events.equals(log.events)


@pytest.mark.external
def test_a_tables_name_stays_text_and_a_query_cannot_write(postgresql):
    assert read(postgresql, table='shop.Odd";--').events.select("user", "amount").rows() == [("7", 120)]
    for options, message in [
        ({}, "Give --table one of: 'events'"),
        ({"table": "events; DROP TABLE events"}, "has no table"),
        ({"query": "SELECT wipe() AS day"}, "read-only"),
        ({"query": "SELECT nothing FROM events"}, "does not exist"),
        ({"query": "SELECT time, 1 / (random() > 2)::int AS amount FROM events"}, "division by zero"),
    ]:
        with pytest.raises(InputError, match=message):
            read(postgresql, **options)
    assert len(read(postgresql, table="events").users) == USERS


@pytest.mark.external
def test_no_password_reaches_a_message(postgresql):
    escaped = quote(PASSWORD, safe="")
    bare = postgresql.replace(f":{escaped}", "")
    for url, cause in [
        (postgresql.replace(escaped, "tangerine-Quartz"), "authentication failed"),
        (postgresql.replace(escaped, "tangerine%zzQuartz"), "percent-encoded"),
        (postgresql + "-missing", "does not exist"),
        (f"{bare}?password=tangerine-Quartz", "authentication failed"),
        (postgresql.replace("postgresql:", "mysql:"), "must begin with"),
    ]:
        with pytest.raises(InputError, match=rf"ann@127\.0\.0\.1.*{cause}") as caught:
            read(url, table="events")
        assert not leaks("".join(traceback.format_exception(caught.value, limit=0)))


@pytest.mark.external
def test_no_password_reaches_a_model_or_a_report(postgresql, cli, tmp_path):
    log = read(postgresql, table="events")
    said = [repr(log), log._repr_html_(), log.name, str(log.source), str(log.reading)]
    for words in (
        ["inspect", "--json"],
        ["retention", "train", "--method", "four-weeks", "--out", tmp_path / "model"],
        ["report", "--out", tmp_path / "report.html"],
    ):
        said.append(cli(*words, postgresql, "--table", "events").output)
    said += [file.read_text(errors="replace") for file in tmp_path.rglob("*") if file.is_file()]
    assert not leaks("".join(said))


@pytest.mark.parametrize(
    "text",
    [
        "postgresql://ann:tangerine/Quartz@77@db/shop",
        "postgresql://ann:tangerine?x=Quartz#@db/shop",
        "postgresql://db/shop?user=ann&password=tangerine@Quartz",
        "postgresql://db:5432/shop?password=tangerine@Quartz",
        "https://bucket/log.parquet?X-Amz-Signature=tangerine",
        "host=db password='tangerine Quartz'",
    ],
)
def test_redaction(text):
    assert not leaks(redact(text))


@pytest.mark.external
def test_parquet_on_object_storage(monkeypatch, tmp_path):
    import boto3
    from moto.server import ThreadedMotoServer

    port = free_port()
    # With these, nothing looks for credentials or an endpoint anywhere else.
    for name in [name for name in os.environ if name.startswith("AWS_") or name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    settings = {
        **dict.fromkeys(("ACCESS_KEY_ID", "SECRET_ACCESS_KEY"), "dummy"),
        **dict.fromkeys(("REGION", "DEFAULT_REGION"), "us-east-1"),
        **dict.fromkeys(("ALLOW_HTTP", "EC2_METADATA_DISABLED"), "true"),
        **dict.fromkeys(("CONFIG_FILE", "SHARED_CREDENTIALS_FILE"), str(tmp_path / "none")),
        "ENDPOINT_URL": f"http://127.0.0.1:{port}",
    }
    for name, value in settings.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    table = pl.DataFrame({"user": ["ann", "bob"], "time": [dt.datetime(2025, 3, day, 7) for day in (13, 14)]})
    (server := ThreadedMotoServer("127.0.0.1", port, verbose=False)).start()
    try:
        storage = boto3.client("s3", endpoint_url=settings["ENDPOINT_URL"])
        storage.create_bucket(Bucket="logs")
        for number, shard in enumerate([table[:1], table[1:].with_columns(added=1)]):
            shard.write_parquet(stream := io.BytesIO())
            storage.put_object(Bucket="logs", Key=f"march/part-{number}.parquet", Body=stream.getvalue())
        storage.put_object(Bucket="logs", Key="march/_SUCCESS", Body=b"done")
        storage.put_object(Bucket="logs", Key="log.csv", Body=table.write_csv().encode())

        for url in ("s3://logs/march/", "s3://logs/march", "s3://logs/march/*.parquet"):
            assert read(url).events.equals(read(table).events)
        assert read("s3://logs/march/part-1.parquet").users.to_list() == ["bob"]
        for url in ("s3://logs/log.csv", "s3://logs/april/"):
            with pytest.raises(InputError, match="Only Parquet"):
                read(url)
    finally:
        server.stop()
