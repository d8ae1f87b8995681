"""Who is on a win-back list, and in which order. `predict`, `campaign`, the backtest and the report all ask here."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import polars as pl

from habitcast.core.errors import InputError
from habitcast.core.settings import whole_number
from habitcast.retention.data.segments import SEGMENTS
from habitcast.retention.data.task import Facts

RankBy = Literal["days", "amount", "churn"]
#: The column of the forecasts that each order goes by, largest first.
RANKED_BY: dict[RankBy, str] = {"days": "days_at_risk", "amount": "amount_at_risk", "churn": "churn_probability"}


@dataclass(frozen=True)
class Selection:
    """What a list is asked to hold. With neither `active_within` nor `segments`, it draws on the `recent` users."""

    top: int | None = None
    rank_by: RankBy = "days"
    active_within: int | None = None
    segments: tuple[str, ...] = ()
    #: Ids to pass over, as text.
    skipped: pl.Series | None = None

    @classmethod
    def asked(
        cls, top: int | None, rank_by: RankBy | None, active_within: int | None, segment: str | Sequence[str]
    ) -> Self | None:
        """The checked options of a verb; None if they ask for no list."""
        segments = (segment,) if isinstance(segment, str) else tuple(segment)
        if top is None and rank_by is None and active_within is None and not segments:
            return None
        if unknown := [name for name in segments if name not in SEGMENTS]:
            raise InputError(f"Unknown segment {unknown[0]!r}. Choose from {', '.join(SEGMENTS)}.")
        if rank_by not in (None, *RANKED_BY):
            raise InputError(f"Cannot use {rank_by!r} for --rank-by. Choose from {', '.join(RANKED_BY)}.")
        top = None if top is None else whole_number(top, "--top")
        active_within = None if active_within is None else whole_number(active_within, "--active-within")
        return cls(top, rank_by or "days", active_within, segments)

    def check(self, facts: Facts) -> None:
        """Refuse a log that lacks what the order goes by."""
        if self.rank_by == "amount" and not facts.amounts:
            raise InputError("The log has no amounts to rank by. Name their column with --amount, or --rank-by 'days'.")

    def admits(self, standing: pl.DataFrame) -> pl.Series:
        """Whether each user may be listed. Nobody may who has uninstalled, or is known to be back already."""
        pool = [pl.col("segment").is_in(self.segments)] if self.segments else []
        if self.active_within is not None:
            pool.append(pl.col("days_since_active") < self.active_within)
        barred = pl.col("uninstalled") | pl.col("seen_later")
        if self.skipped is not None:
            barred |= pl.col("user").is_in(self.skipped.implode())
        return standing.select(pl.all_horizontal(*(pool or [pl.col("recent")]), ~barred).fill_null(False)).to_series()


def ranked(forecasts: pl.DataFrame, rank_by: RankBy = "days", top: int | None = None) -> pl.DataFrame:
    """The forecasts in the order of a win-back list, or the `top` ones. Equals keep the order that they had.

    The likeliest to leave are one-time visitors, so by default the chance of leaving is weighed by the usual days.

    >>> forecasts = pl.DataFrame({"user": ["visitor", "regular"], "days_at_risk": [0.2, 1.5]})
    >>> ranked(forecasts)["user"].to_list()
    ['regular', 'visitor']
    """
    return forecasts.sort(RANKED_BY[rank_by], descending=True, maintain_order=True).slice(0, top)
