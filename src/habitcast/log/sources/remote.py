"""Logs at a URL: a table in PostgreSQL, or Parquet on object storage. Nothing else in habitcast uses the network."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import unquote

import polars as pl

from habitcast.core.errors import InputError
from habitcast.core.imports import require
from habitcast.log.sources.paths import redact
from habitcast.log.sources.readers.choosing import quoted, table_named
from habitcast.log.sources.table import Request, Table

_POSTGRESQL = re.compile(r"postgres(ql)?(\+\w+)?://", re.IGNORECASE)
_STORAGE = re.compile(r"(s3a?|gs|gcs|az|azure|abfss?|adl|https?)://", re.IGNORECASE)
_TABLES = """SELECT table_schema::text AS space, table_name::text AS name, table_schema = current_schema() AS current
    FROM information_schema.tables WHERE table_schema NOT IN ('pg_catalog', 'information_schema') ORDER BY 1, 2"""


def table(url: str, request: Request) -> Table:
    """The table at a URL, under a name that holds no password."""
    name = redact(url)
    if _POSTGRESQL.match(url):
        require("sql", "Reading from a database")
        with _discreetly(url, "Check the URL, and --table or --query."):
            return _postgresql(name, _POSTGRESQL.sub("postgresql://", url, count=1), request)
    if not _STORAGE.match(url):
        raise InputError(
            f"Cannot read from {name}. A URL must begin with postgresql://, sqlite:///, or for Parquet with s3://, "
            "gs://, az:// or https://. From other places, export a file or pipe CSV to habitcast, with - as the log."
        )
    if request.table or request.query:
        raise InputError(f"{name} is no database. Leave out --table and --query.")
    with _discreetly(url, "Only Parquet is read from a URL. Check the credentials, and end a folder's URL with /."):
        frame = pl.scan_parquet(url, hidden_file_prefix=("_", "."), missing_columns="insert", extra_columns="ignore")
        return Table.of(name, frame)


def _postgresql(name: str, url: str, request: Request) -> Table:
    def scan(query: str) -> pl.LazyFrame:
        # Polars makes the session read-only, asks only for the columns in use, and streams the rows.
        return pl.scan_database(query, url, source_type="query", driver="adbc")

    if request.query:
        return Table.of(name, scan(request.query.strip().rstrip(";")))
    # The name is looked up among the database's own, so that no text of the user's becomes SQL.
    known = {
        spelled: f"{quoted(space)}.{quoted(own)}"
        for space, own, current in scan(_TABLES).collect().rows()
        for spelled in ([own] if current else []) + [f"{space}.{own}"]
    }
    chosen = table_named(request.table, list(known), name)
    return Table.of(f"{name}/{chosen}", scan(f"SELECT * FROM {known[chosen]}"))


@contextmanager
def _discreetly(url: str, remedy: str) -> Iterator[None]:
    """A driver's complaint may quote the URL, or any piece of a password that it took for a host or a port."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())
        secrets = re.findall(r"(?s)://[^:/@?]*:(.*)@", url) + re.findall(
            r"(?i)[?&]\w*(?:pass|sig|key|token)\w*=([^&]*)", url
        )
        pieces = {piece for secret in secrets for each in (secret, unquote(secret)) for piece in re.split(r"\W", each)}
        for piece in sorted(pieces - {""}, key=lambda piece: (-len(piece), piece)):
            cause = re.sub(rf"(?<![^\W_]){re.escape(piece)}(?![^\W_])", "...", cause)
        failure = InputError(f"Cannot read {redact(url)}: {redact(cause)[:300]!r}. {remedy}")
    else:
        return
    # Raised out here, it keeps no link to the driver's own exception.
    raise failure from None
