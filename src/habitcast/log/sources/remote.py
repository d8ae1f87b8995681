"""Logs at a URL: a table in PostgreSQL, or Parquet on object storage. Nothing else in habitcast uses the network."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote

import polars as pl

from habitcast.core.errors import InputError
from habitcast.core.imports import require
from habitcast.log.sources.paths import redact
from habitcast.log.sources.readers.choosing import quoted, table_named
from habitcast.log.sources.table import Request, Table, distinct, streamed

_POSTGRESQL = re.compile(r"postgres(ql)?(\+\w+)?://", re.IGNORECASE)
_STORAGE = re.compile(r"(s3a?|gs|gcs|az|azure|abfss?|adl|https?)://", re.IGNORECASE)
_TABLES = """SELECT table_schema::text AS space, table_name::text AS name, table_schema = current_schema() AS current
    FROM information_schema.tables WHERE table_schema NOT IN ('pg_catalog', 'information_schema') ORDER BY 1, 2"""
#: By the Arrow type that the driver gives a column, how to select it and what it then is. UUIDs and the rest are text.
_TYPES: dict[str, tuple[str, Any]] = {
    **dict.fromkeys(("int16", "int32", "int64"), ("{}", pl.Int64)),
    **dict.fromkeys(("float", "double"), ("{}", pl.Float64)),
    "date32[day]": ("{}", pl.Date),
    "timestamp[us]": ("{}", pl.Datetime("us")),
    "timestamp[us, tz=UTC]": ("{}", pl.Datetime("us", "UTC")),
    "month_day_nano_interval": ("extract(epoch FROM {})::float8", pl.Float64),
}
_AS_TEXT = ("{}::text", pl.String)


def table(url: str, request: Request) -> Table:
    """The table at a URL, under a name that holds no password."""
    name = redact(url)
    if _POSTGRESQL.match(url):
        require("sql", "Reading from a database")
        return _postgresql(name, _POSTGRESQL.sub("postgresql://", url, count=1), request)
    if not _STORAGE.match(url):
        raise InputError(
            f"Cannot read from {name}. A URL must begin with postgresql://, sqlite:///, or for Parquet with s3://, "
            "gs://, az:// or https://. From other places, export a file or pipe CSV to habitcast, with - as the log."
        )
    if request.table or request.query:
        raise InputError(f"{name} is no database. Leave out --table and --query.")
    with _discreetly(url, "Only Parquet is read from a URL. Check the path and the credentials."):
        is_folder = not url.lower().startswith("http") and re.search(r"/[^/.*?]+$", url)
        frame = pl.scan_parquet(
            url + "/" * bool(is_folder), hidden_file_prefix=("_", "."), missing_columns="insert", extra_columns="ignore"
        )
        return Table.of(name, frame)


def _postgresql(name: str, url: str, request: Request) -> Table:
    query = (request.query or "").strip().rstrip(";")
    with _cursor(url) as cursor:
        if not query:
            # The name is looked up among the database's own, so that no text of the user's becomes SQL.
            cursor.execute(_TABLES)
            known = {
                spelled: f"{quoted(space)}.{quoted(own)}"
                for space, own, current in cursor.fetchall()
                for spelled in [own] * bool(current) + [f"{space}.{own}"]
            }
            chosen = table_named(request.table, list(known), name)
            name, query = f"{name}/{chosen}", f"SELECT * FROM {known[chosen]}"
        cursor.execute(f"SELECT * FROM (\n{query}\n) AS log LIMIT 0")
        fields = cursor.fetch_arrow_table().schema
    columns = dict(zip(distinct(fields.names), fields, strict=True))

    def scan(names: Sequence[str]) -> pl.LazyFrame:
        types = {name: _TYPES.get(str(columns[name].type), _AS_TEXT) for name in names}
        cells = ", ".join(sql.format(quoted(columns[name].name)) for name, (sql, _) in types.items())
        schema = {name: dtype for name, (_, dtype) in types.items()}

        def batches(rows: int | None) -> Iterator[pl.DataFrame]:
            with _cursor(url) as cursor:
                cursor.execute(f"SELECT {cells} FROM (\n{query}\n) AS log LIMIT {'ALL' if rows is None else rows}")
                for batch in cursor.fetch_record_batch():
                    yield pl.DataFrame(batch.rename_columns(list(schema))).cast(pl.Schema(schema))

        return streamed(schema, batches)

    return Table(name, list(columns), scan)


@contextmanager
def _cursor(url: str) -> Iterator[Any]:
    from adbc_driver_postgresql import dbapi

    remedy = "Check the URL, and --table or --query."
    with _discreetly(url, remedy), dbapi.connect(url, autocommit=True) as connection, connection.cursor() as cursor:
        cursor.executescript("SET default_transaction_read_only = on")
        yield cursor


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
