"""The report's opening: what was found, in sentences that can be pasted into a message."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import polars as pl

from habitcast.log.calendar import HORIZON, lasting
from habitcast.reporting import wording
from habitcast.reporting.parts.audience import WEEK, Audience
from habitcast.reporting.parts.changed import Changed
from habitcast.reporting.parts.coming import Coming
from habitcast.reporting.parts.newcomers import Newcomers
from habitcast.reporting.parts.next_app import METHOD, NextApp
from habitcast.reporting.parts.risk import Risk
from habitcast.reporting.wording import amount, counted, day, method, number, numbers, percent, percents, signed, span
from habitcast.retention.data.task import Facts
from habitcast.retention.decisions.outlook.flows import MONTH
from habitcast.retention.evaluation.results import Evaluation
from habitcast.retention.methods import METHODS

if TYPE_CHECKING:
    from habitcast.reporting.numbers import Report

_TARGETED_PERCENT, _TOLD_CHANGES = 10, 3
#: Below this, the figures of a group of users are mostly chance.
_FEW_USERS = 20
#: An error in a day's users, and in a period's active days, that the findings own up to.
_LARGE_ERROR, _LARGE_TOTAL = 0.25, 0.15


class Finding(NamedTuple):
    """A `figure` to catch the eye with its `label`, `text` that is complete without them, and whether to `alarm`."""

    figure: str
    label: str
    text: str
    alarm: bool = False


def findings(report: "Report") -> Iterator[Finding]:
    """Any alarm, and then the page's order. A log of a few phones is mostly about the next app, so there that leads."""
    apps = [_next_app(report.apps)] if report.apps else []
    if report.changes:
        yield from _changes(report.changes)
    if not report.retention or report.retention.rough:
        yield from apps
    if report.audience:
        yield from _dip(report.audience)
        yield from _coming(report.outlook, report.audience) if report.outlook else _lately(report.audience)
    if report.retention and report.audience:
        yield from _expected(report.retention, report.audience.facts)
        yield from _targeting(report.retention)
    if report.newcomers and report.audience:
        yield from _staying(report.newcomers, report.audience)
        yield from _sign(report.newcomers)
    if report.retention:
        yield from [] if report.retention.rough else apps
        yield _backtest(report.retention)


def _changes(changed: Changed) -> Iterator[Finding]:
    for row in changed.table.head(_TOLD_CHANGES).iter_rows(named=True):
        yield Finding(
            signed(row["change"]),
            wording.quoted(row["value"] if (row["value"] or "")[:1].isalpha() else row["column"], 24),
            f"{wording.group(row)} came {abs(row['change']):.0%} {'more' if row['change'] > 0 else 'less'} than "
            f"expected in the last {span(row['days'])}: {counted(row['actual'], 'active day')}, where their own "
            f"histories and everyone else's trend pointed to {number(row['expected'])}.",
            alarm=row["change"] < 0,
        )


def _dip(audience: Audience) -> Iterator[Finding]:
    facts = audience.facts
    if (since := facts.dip_since) is not None:
        days = facts.last_day - since + 1
        then = "take it that users will come back" if _passing(facts) else "take part of it to be lasting"
        yield Finding(
            counted(days, "day"),
            "unusually quiet",
            f"It has been unusually quiet since {day(facts.day_label(since))}. That may be a holiday, missing data "
            f"or a real fall. For now, the forecasts {then}.",
            alarm=True,
        )


def _passing(facts: Facts) -> bool:
    """Whether a dip is going on that the forecasts expect to end."""
    return facts.dip_since is not None and not lasting(len(facts.dip_days))


def _coming(outlook: Coming, audience: Audience) -> Iterator[Finding]:
    figure = amount(outlook.summary.filter(measure="dau")["ahead"].item())
    if outlook.backtest.is_empty():
        rough = " With so short a log, that is a rough guess."
    else:
        error = outlook.backtest["error"][-1]
        rough = f" Single days are hard to forecast here, and have been off by {error:.0%}." * (error > _LARGE_ERROR)
    lately = "".join(f" {finding.text}" for finding in _lately(audience))
    expect = "If the dip passes, expect" if _passing(audience.facts) else "Expect"
    text = f"{expect} about {figure} active users a day over the next {span(outlook.table.height)}.{rough}{lately}"
    yield Finding(figure, "active users a day to come", text)


def _lately(audience: Audience) -> Iterator[Finding]:
    if audience.staggered:
        return
    week, before = audience.daily.tail(WEEK), audience.daily.head(-WEEK).tail(WEEK)
    mean = week[audience.measure].to_numpy().mean()
    label = f"{'active user' if audience.measure == 'users' else 'action'}{'s' * (amount(mean) != '1')} a day"
    if before.height < WEEK or week["quiet"].any() or before["quiet"].any():
        trend = ""
    elif not (earlier := before[audience.measure].to_numpy().mean()):
        trend = ", after a week with none"
    elif round(change := mean / earlier - 1, 2):
        trend = f", {abs(change):.0%} {'more' if change > 0 else 'fewer'} than the week before"
    else:
        trend = ", level with the week before"
    period = f"week to {day(week['day'][-1])}" if week.height == WEEK else f"log's {counted(week.height, 'day')}"
    text = f"The {period} had {amount(mean)} {label}{trend}."
    yield Finding(amount(mean), label, text)


def _expected(risk: Risk, facts: Facts) -> Iterator[Finding]:
    lately, days = max(facts.horizon, HORIZON), risk.forecasts["as_of"].unique()
    came = (pl.col("days_since_active") < lately) & ~pl.col("uninstalled")
    recent, before = risk.forecasts.filter(came), risk.evaluation.cases.filter(came)["actual"].to_numpy()
    if recent.height < _FEW_USERS:
        return
    away, start = float(recent["churn_probability"].sum()), day(days[0]) if len(days) == 1 else "their as-of day"
    share, usual = percents([away / recent.height, (before == 0).mean() if len(before) else None], most=1)
    earlier = f", against {usual} in earlier periods" if len(before) else ""
    stake = (
        f"{percent(float(recent['days_at_risk'].sum()) / float(recent['usual_days'].sum()))} of their usual activity"
    )
    # A column that is only called "amount" may be a score or a duration, whose sum says nothing.
    if facts.amounts and facts.amount_name.lower() != "amount":
        stake += f" and {amount(float(recent['amount_at_risk'].sum()))} in {wording.quoted(facts.amount_name)}"
    yield Finding(
        number(away),
        "likely to stay away",
        f"Of the {counted(recent.height, 'user')} active in the last {span(min(lately, facts.days))}, about "
        f"{number(away)} ({share}) can be expected not to come back {'on' if facts.horizon == 1 else 'in'} the "
        f"{span(facts.horizon)} after {start}{earlier}. That puts {stake} at risk.",
    )


def _targeting(risk: Risk) -> Iterator[Finding]:
    for row in risk.targeting.iter_rows(named=True):
        if row["riskiest_percent"] == _TARGETED_PERCENT and row["contacted"] >= _FEW_USERS:
            own, rule = percents([row["share_of_lost_days"], row["rule_share"]])
            yield Finding(
                own,
                "of lost activity on the list",
                f"In the backtest, the first tenth of the win-back list held {own} of the activity that was then lost. "
                f"The best simple rule's list held {rule}, and a random one would hold 10%.",
            )


def _staying(newcomers: Newcomers, audience: Audience) -> Iterator[Finding]:
    rows = newcomers.latest.filter(pl.col("newcomers") >= _FEW_USERS)
    if rows.is_empty():
        return
    # Those of the log's first day may have joined long before, so their figures do not go beside real newcomers'.
    days = audience.daily["day"]
    rows = rows if (opening := rows["first"] == days[0]).all() else rows.filter(~opening)
    # Nobody expects a shop's customer on one exact day.
    word, rows = ("by", rows.tail(2)) if audience.facts.rhythm > WEEK else ("on", rows)
    first, last = rows["first"].sort()[0], rows["last"].sort()[-1]
    recent = not opening.all() and last in days.tail(rows["day"][0] + MONTH)
    who = "latest newcomers" if recent else f"users first seen from {day(first)} to {day(last)}"
    shares = [percent(share) for share in rows[f"{word}_day"]]
    shares = shares if len(set(shares)) == len(shares) else percents(rows[f"{word}_day"])
    said = [f"{share} {word} day {later}" for share, later in zip(shares, rows["day"], strict=True)]
    text = f"Of the {who}, {wording.listed([said[0].replace(' ', ' came back ', 1), *said[1:]])}."
    shown = min(1, rows.height - 1)
    yield Finding(shares[shown], f"newcomers back {word} day {rows['day'][shown]}", text)


def _sign(newcomers: Newcomers) -> Iterator[Finding]:
    # What stayers did is of more use than what they did not do.
    signs = newcomers.signs.filter("clear", kind="event").sort(pl.col("difference") < 0, maintain_order=True)
    for row in signs.head(1).iter_rows(named=True):
        first = "in their first week" if row["first_days"] == WEEK else "on their first day"
        points = signed(row["difference"], "")
        yield Finding(
            points,
            "points on staying",
            f"Newcomers who {wording.sign(row)} {first} were {points[1:]} percentage points "
            f"{'more' if row['difference'] > 0 else 'less'} likely to stay than others who were just as active. "
            "That is a sign, and need not be a cause.",
        )


def _backtest(risk: Risk) -> Finding:
    evaluation = risk.evaluation
    ranks = evaluation.sparse and not evaluation.scores["churn_auc"].has_nulls()
    figure, label, text, _ = _ranking(evaluation) if ranks else _error(evaluation)
    off = [abs(error) for error in evaluation.totals.filter(method=METHODS.default)["error"].drop_nulls()]
    if off and (ranks or max(off) > _LARGE_TOTAL):
        text += f" Its total of active days was off by {'up to ' * (len(off) > 1)}{percent(max(off))}."
    rough = " With so few forecasts, take every retention figure here as rough." if risk.rough else ""
    return Finding(figure, label, f"Over {counted(evaluation.cases.height, 'past forecast')}, habitcast {text}{rough}")


def _ranking(evaluation: Evaluation) -> Finding:
    mine, rules = evaluation.scores.filter(method=METHODS.default), evaluation.scores.remove(method=METHODS.default)
    (own, rule), (recent, rule_recent) = (
        percents([mine[column].item(), rules.select(pl.max(column)).item()])
        for column in ("churn_auc", "churn_auc_recent")
    )
    text = f"ranked a leaver as riskier than a stayer {own} of the time, and the best simple rule {rule}."
    # Telling those who left long ago from the rest is easy.
    if recent != wording.DASH:
        text += f" Among recently active users alone, it was {recent} against {rule_recent}."
    return Finding(own, "leavers ranked right", text)


def _error(evaluation: Evaluation) -> Finding:
    lead, errors = evaluation.leads.row(0, named=True), dict(evaluation.scores["method", "mae"].rows())
    if lead["low"] > 0:
        verdict = f"That is {percent(lead['error_saved'])} less error."
    elif lead["high"] < 0:
        verdict = f"The rule does better on this log: give retention predict --method {lead['rule']}."
    else:
        verdict = "The backtest cannot tell the two apart."
    own, rule = numbers([errors[METHODS.default], errors[lead["rule"]]], 2)
    text = (
        f"missed a user's number of active days by {own} on average, and the best simple rule "
        f"({method(lead['rule'], evaluation.horizon).lower()}) by {rule}. {verdict}"
    )
    return Finding(own, "days of error", text)


def _next_app(apps: NextApp) -> Finding:
    scores = apps.evaluation.headline
    own, best = (rows.max().row(0, named=True) for rows in (scores.filter(method=METHOD), scores.remove(method=METHOD)))
    (first, rule_first), (three, rule_three) = (numbers([own[top], best[top]], 1, 2, "%") for top in ("top1", "top3"))
    chosen = ""
    if own.get("top1_no_resumes") is not None:
        mine, theirs = numbers([own["top1_no_resumes"], best["top1_no_resumes"]], 1, 2, "%")
        chosen = f" Leaving out an app resuming at unlock, the first guess was right for {mine}, and a rule's {theirs}."
    verdict = ", so on this log a rule makes the better first guess" if best["top1"] > own["top1"] else ""
    sample = f" of a sample of {counted(apps.users, 'user')}" if apps.users < apps.of_users else ""
    text = (
        f"The app opened next was habitcast's first guess for {first} of {apps.evaluation.targets.height:,} "
        f"launches{sample}, and among its first three for {three}. Simple rules reached at best {rule_first} and "
        f"{rule_three}{verdict}.{chosen}"
    )
    return Finding(percent(own["top3"] / 100), "of launches in the top 3", " ".join([text, *apps.evaluation.notes]))
