"""The report's opening: what was found, in sentences that can be pasted into a message."""

from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from habitcast.reporting.audience import WEEK, Audience
from habitcast.reporting.next_app import METHOD, NextApp
from habitcast.reporting.outlook import Outlook
from habitcast.reporting.wording import counted, day, method, number, percent
from habitcast.retention.data.segments import RECENT
from habitcast.retention.methods import METHODS

_TARGETED_PERCENT = 10
#: Below these, a backtest's figures and those of a group of users are mostly chance.
_FEW_FORECASTS, _FEW_USERS = 200, 20


class Finding(NamedTuple):
    """A `figure` to catch the eye with its `label`, and `text` that is complete without them."""

    figure: str
    label: str
    text: str


def findings(audience: Audience | None, retention: Outlook | None, apps: NextApp | None) -> Iterator[Finding]:
    """What is coming, then the backtests, of which one with few cases goes last."""
    if retention:
        yield from _expected(retention)
        yield from _targeting(retention)
    sound = retention is not None and retention.evaluation.cases.height >= _FEW_FORECASTS
    backtests = [*([_backtest(retention, sound)] if retention else []), *([_next_app(apps)] if apps else [])]
    yield from backtests if sound else reversed(backtests)
    if audience:
        yield from _trend(audience)


def _expected(outlook: Outlook) -> Iterator[Finding]:
    recent, days = outlook.forecasts.filter(RECENT), outlook.forecasts["as_of"].unique()
    if recent.height < _FEW_USERS:
        return
    away, start = float(recent["churn_probability"].sum()), day(days[0]) if len(days) == 1 else "their as-of day"
    yield Finding(
        number(away),
        "likely to stay away",
        f"Of the {counted(recent.height, 'user')} active in the last week, about {number(away)} "
        f"({percent(away / recent.height)}) can be expected not to come back in the "
        f"{counted(outlook.evaluation.horizon, 'day')} after {start}.",
    )


def _targeting(outlook: Outlook) -> Iterator[Finding]:
    for row in outlook.evaluation.targeting.to_dicts():
        meant = (row["method"], row["riskiest_percent"]) == (METHODS.default, _TARGETED_PERCENT)
        if meant and row["lift"] and row["contacted"] >= _FEW_USERS:
            stayed_away = row["leavers_caught"] / row["contacted"]
            yield Finding(
                f"{row['lift']:.1f}\N{MULTIPLICATION SIGN}",
                "a random list's hit rate",
                f"In the backtest, {percent(stayed_away)} of the riskiest tenth of recently active users did stay "
                f"away, against {percent(stayed_away / row['lift'])} of them all. Contacting that tenth would have "
                f"reached {percent(row['share_of_leavers'])} of the leavers.",
            )


def _backtest(outlook: Outlook, sound: bool) -> Finding:
    evaluation = outlook.evaluation
    errors = dict(evaluation.scores.select("method", "mae").rows())
    closest = evaluation.comparisons.sort("difference", "rule").row(0, named=True)
    rule, name = closest["rule"], method(closest["rule"], evaluation.horizon).lower()
    if closest["low"] > 0:
        verdict = f"That is {percent(1 - errors[METHODS.default] / errors[rule])} less error."
    elif closest["high"] < 0:
        verdict = f"The rule does better on this log: give retention predict --method {rule}."
    else:
        verdict = "The backtest cannot tell the two apart."
    if not sound:
        verdict += " With so few forecasts, take every retention figure here as rough."
    return Finding(
        number(errors[METHODS.default], 2),
        "days of error",
        f"Over {counted(evaluation.cases.height, 'past forecast')}, habitcast missed a user's number of active days by "
        f"{errors[METHODS.default]:.2f} on average, and the best simple rule ({name}) by {errors[rule]:.2f}. {verdict}",
    )


def _next_app(apps: NextApp) -> Finding:
    scores = apps.evaluation.scores
    own, best = (rows.max().row(0, named=True) for rows in (scores.filter(method=METHOD), scores.remove(method=METHOD)))
    verdict = ", so on this log a rule makes the better first guess" if best["top1"] > own["top1"] else ""
    sample = f" of a sample of {counted(apps.users, 'user')}" if apps.users < apps.of_users else ""
    return Finding(
        percent(own["top3"] / 100),
        "of launches in the top 3",
        f"The app opened next was habitcast's first guess for {own['top1']:.1f}% of {apps.evaluation.targets.height:,} "
        f"launches{sample}, and among its first three for {own['top3']:.1f}%. Simple rules reached at best "
        f"{best['top1']:.1f}% and {best['top3']:.1f}%{verdict}.",
    )


def _trend(audience: Audience) -> Iterator[Finding]:
    fortnight = audience.daily.tail(2 * WEEK)
    if audience.staggered or fortnight.height < 2 * WEEK or fortnight["outage"].any():
        return
    counts = pl.col(audience.measure)
    before, last = fortnight.select(counts.head(WEEK).mean(), last=counts.tail(WEEK).mean()).row(0)
    label = "active users a day" if audience.measure == "users" else "actions a day"
    change = last / before - 1 if before else None
    if change is None:
        trend = "after a week with none"
    elif round(change, 2):
        trend = f"{percent(abs(change))} {'more' if change > 0 else 'fewer'} than the week before"
    else:
        trend = "level with the week before"
    figure = number(last, decimals=int(last < 10))
    yield Finding(figure, label, f"The week to {day(fortnight['day'][-1])} had {figure} {label}, {trend}.")
