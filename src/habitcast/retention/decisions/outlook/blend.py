"""The forecast itself: three views of daily users, weighed by how each has done on this log."""

from typing import NamedTuple

import numpy as np

from habitcast.retention.data.activity import Array
from habitcast.retention.decisions.outlook.backtest import JUDGED_DAYS, outcomes
from habitcast.retention.decisions.outlook.flows import MONTH, Flows, carried, steered, strangers
from habitcast.retention.decisions.outlook.smoothing import WEEK, filtered, levelled, weekday_shapes

#: A view's weight is its error to this negative power, once the log is long enough to tell the views apart.
_SHARPNESS, _TELLING_DAYS = 4, 28
#: An error's weight halves after so many days.
_ERROR_HALF_LIFE = 56


class Blend(NamedTuple):
    """Forecasts from the last days of a log."""

    #: Daily users [origins, ahead]. The last origin is the as-of day.
    paths: Array
    #: From the as-of day: users by their absence [ahead, absences], and newcomers [ahead].
    away: Array
    newcomers: Array


def blend(flows: Flows, usual: Array, ahead: int) -> Blend:
    """Forecast `JUDGED_DAYS` or more from each of the last days. Those not `usual` [origins] teach nothing."""
    away = flows.away[-len(usual) :]
    counts = np.where(usual, away[:, 0], np.nan)
    arrivals = np.where(usual, flows.newcomers[-len(usual) :], np.nan)
    # On a log's first day everyone looks new.
    arrivals[0] = np.nan
    shapes, newcomers = weekday_shapes(counts), filtered(arrivals, ahead)
    rates = flows.rates(shapes[:, WEEK - 1] * usual)
    # In the log's first month, old users who turn up look new too. Carried on, they would be taken for growth.
    if len(usual) == len(flows.newcomers):
        for day in range(min(len(usual), MONTH)):
            most = strangers(np.where(usual, flows.newcomers, np.nan)[: day + 1], rates[day], ahead)
            newcomers[day] = np.minimum(newcomers[day], most * shapes[day, np.arange(ahead) % WEEK])
    views = np.stack(
        [filtered(counts, ahead), levelled(counts, shapes, ahead), carried(away, rates, shapes, newcomers)]
    )
    paths = np.einsum("vo,voa->oa", _weights(views, counts), views)
    coming = np.minimum(newcomers[-1], paths[-1])
    return Blend(paths, steered(away[-1], rates[-1], paths[-1], coming), coming)


def _weights(views: Array, counts: Array) -> Array:
    """[views, origins], from the errors that were known on each origin. The last view is the flows."""
    errors = np.nan_to_num(np.abs(views[:, :, :JUDGED_DAYS] - outcomes(counts, JUDGED_DAYS)))
    days = np.arange(len(counts))
    # The first day's forecasts know nothing.
    due = (days[1:, None] + np.arange(1, JUDGED_DAYS + 1)).ravel()
    by_day = np.array([np.bincount(due, view[1:].ravel(), len(days))[: len(days)] for view in errors])
    recent = by_day @ np.triu(0.5 ** (np.abs(days - days[:, None]) / _ERROR_HALF_LIFE)) + 1e-6
    weights = (recent / recent.min(axis=0)) ** (-_SHARPNESS * days / (days + _TELLING_DAYS))
    # On a quiet day everyone seems to have been away for longer, and on the first nobody has returned yet.
    weights[-1] *= np.isfinite(counts) & (days > 0)
    return np.asarray(weights / weights.sum(axis=0))
