"""`read`: from a path or a table to an `EventLog`."""

from collections.abc import Mapping
from typing import Any, Unpack

from habitcast.core.display.progress import notice
from habitcast.log.cleaning.combine import spell
from habitcast.log.cleaning.loading import Loader, Origin
from habitcast.log.events import EventLog
from habitcast.log.options import ReadOptions, Source
from habitcast.log.partitions.logs import PartitionedLog
from habitcast.log.planning import choices


def read(source: Source, *, like: Mapping[str, Any] | None = None, **options: Unpack[ReadOptions]) -> EventLog:
    """Read and validate a log. `like` is the `reading` of a model's training log, which this one must follow.

    >>> import polars as pl
    >>> log = read(pl.DataFrame({"UserID": ["7", "007"], "Date": ["13/03/2026", "02/03/2026"]}))
    >>> log.users.to_list(), log.clock, [f"{time:%d %b}" for time in log.events["time"]]
    (['007', '7'], 'date', ['02 Mar', '13 Mar'])
    """
    log = _checked(source, like or {}, options)
    return log.whole() if isinstance(log, PartitionedLog) else log


def read_partitioned(
    source: Source, *, like: Mapping[str, Any] | None = None, **options: Unpack[ReadOptions]
) -> PartitionedLog:
    """`read`, for work that goes user by user, and so needs no more than a partition of the log in memory."""
    return PartitionedLog.of(_checked(source, like or {}, options))


def _checked(source: Source, like: Mapping[str, Any], options: ReadOptions) -> EventLog | PartitionedLog:
    chosen = choices.given(options)
    settled = choices.merged(chosen, like)
    if isinstance(source, EventLog):
        choices.check_options(source, chosen, like)
        choices.check_like(source, like)
        return source
    log = Loader(settled, like).read(source if isinstance(source, Origin) else Origin(source))
    head = log.head
    choices.check_like(head, like)
    if head.dropped:
        notice(
            f"Dropped {sum(head.dropped.values()):,} of {head.rows_read:,} rows of {head.name}: {spell(head.dropped)}."
        )
    return log
