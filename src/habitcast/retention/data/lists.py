"""The order of a win-back list. `predict`, `campaign`, the backtest and the report all take it from here."""

from typing import Literal

import polars as pl

RankBy = Literal["days", "amount", "churn"]
#: The column of the forecasts that each order goes by, largest first.
RANKED_BY: dict[RankBy, str] = {"days": "days_at_risk", "amount": "amount_at_risk", "churn": "churn_probability"}


def ranked(forecasts: pl.DataFrame, rank_by: RankBy = "days", top: int | None = None) -> pl.DataFrame:
    """The forecasts in the order of a win-back list, or the `top` ones. Equals keep the order that they had.

    The likeliest to leave are one-time visitors, so by default the chance of leaving is weighed by the usual days.

    >>> forecasts = pl.DataFrame({"user": ["visitor", "regular"], "days_at_risk": [0.2, 1.5]})
    >>> ranked(forecasts)["user"].to_list()
    ['regular', 'visitor']
    """
    return forecasts.sort(RANKED_BY[rank_by], descending=True, maintain_order=True).slice(0, top)
