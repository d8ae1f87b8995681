"""Chunks of a log into one file, with one chunk in memory at a time."""

from collections.abc import Iterable
from pathlib import Path

import polars as pl

from habitcast.atomic import PathLike, replacing
from habitcast.output import check_table_output, write_table


def write_chunks(chunks: Iterable[pl.DataFrame], out: PathLike) -> None:
    """Write the rows that `write_table` would write for the joined chunks, whole or not at all."""
    check_table_output(out)
    with replacing(out) as draft:
        parts = []
        for number, chunk in enumerate(chunks):
            parts.append(draft.with_name(f"{number}-{Path(out).name}"))
            write_table(chunk, parts[-1], header=number == 0)
        if Path(out).suffix.lower() == ".parquet":
            pl.scan_parquet(parts, glob=False, hive_partitioning=False).sink_parquet(draft)
            return
        # Gzip files, like plain ones, may be joined end to end.
        with draft.open("wb") as stream:
            for part in parts:
                stream.write(part.read_bytes())
                part.unlink()
