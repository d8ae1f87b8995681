import datetime as dt
from dataclasses import replace

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import habitcast
from habitcast.apps.methods import METHODS
from habitcast.reporting import next_app
from habitcast.reporting.audience import Audience
from habitcast.reporting.page import write_page
from habitcast.retention.data.preparing import prepare

DAY = pl.col("time").dt.date()


def days_of(**users):
    return pl.DataFrame([(user, day) for user, days in users.items() for day in days], ["user", "time"], orient="row")


def test_the_numbers_are_those_of_the_other_verbs(events, plain):
    assert plain.missing == {}
    assert_frame_equal(plain.retention.at_risk, habitcast.retention.predict(events, top=10))
    assert_frame_equal(
        plain.retention.evaluation.forecasts("habit"), habitcast.retention.evaluate(events).forecasts("habit")
    )
    assert_frame_equal(
        plain.apps.evaluation.ranks, habitcast.apps.evaluate(events, methods=["built-in", *METHODS.rules]).ranks
    )
    assert plain.audience.daily["users"].to_list() == [day["users"] for day in plain.log["daily_active_users"]]


def test_the_findings_quote_the_tables(plain):
    recent = plain.retention.forecasts.filter(pl.col("days_since_active") < 7, ~pl.col("uninstalled"))
    scores = plain.apps.evaluation.scores
    text = repr(plain)
    assert (
        f"Of the {recent.height} users active in the last week, about {recent['churn_probability'].sum():.0f} " in text
    )
    assert f"by {plain.retention.evaluation.scores['mae'][0]:.2f} on average" in text
    assert f"first guess for {scores['top1'][0]:.1f}%" in text
    assert f"at best {scores['top1'][1:].max():.1f}% and {scores['top3'][1:].max():.1f}%" in text
    assert f"had {plain.audience.daily['users'][-7:].mean():.0f} active users a day" in text


def test_the_findings_say_when_a_rule_wins(plain):
    evaluation = plain.retention.evaluation
    perfect = evaluation.cases.with_columns(pl.col("actual").alias("last-week"))
    beaten = replace(plain, retention=replace(plain.retention, evaluation=replace(evaluation, cases=perfect)))
    assert "The rule does better on this log: give retention predict --method last-week." in repr(beaten)


def test_the_day_shown_holds_the_guesses_that_were_scored(plain):
    day = plain.apps.day
    assert day.select(pl.col("user").n_unique(), DAY.n_unique()).row(0) == (1, 1)
    assert (day["rank"] <= 3).any()
    for app, rank, guesses in day.select("app", "rank", "guesses").rows():
        assert guesses[rank - 1] == app if rank and rank <= 3 else app not in guesses


def test_cohorts_count_whole_weeks_only():
    log = habitcast.read(days_of(a=[1, 2, 8, 15, 23], b=[7, 21], c=[9, 10], d=[22]))
    assert Audience.of(prepare(log)).cohorts.rows() == [
        (1, 0, 2, 1.0),
        (1, 1, 2, 0.5),
        (1, 2, 2, 1.0),
        (8, 0, 1, 1.0),
        (8, 1, 1, 0.0),
    ]


def test_a_user_past_their_as_of_day_has_not_left_their_cohort():
    log = habitcast.read(days_of(a=[1, 8, 14], b=[1, 9]))
    audience = Audience.of(prepare(log, as_of=days_of(a=[14], b=[7])))
    assert audience.cohorts.rows() == [(1, 0, 2, 1.0), (1, 1, 1, 1.0)]
    assert audience.staggered


@pytest.mark.parametrize("listed", [False, True])
def test_nothing_after_the_as_of_day_is_used(events, listed):
    last = dt.date(2025, 1, 30)
    as_of = events.select(pl.col("user").unique().sort(), time=last) if listed else last
    whole, cut = (habitcast.report(log, as_of=as_of) for log in (events, events.filter(last >= DAY)))
    assert repr(whole) == repr(cut)
    assert_frame_equal(whole.retention.forecasts, cut.retention.forecasts)
    assert_frame_equal(whole.apps.day, cut.apps.day)


def test_a_large_log_is_backtested_on_a_sample_and_says_so(events, monkeypatch, tmp_path):
    monkeypatch.setattr(next_app, "MOST_LAUNCHES", 1000)
    report = habitcast.report(events.filter(dt.date(2025, 1, 19) > DAY), out=tmp_path / "report.html")
    users = report.apps.users
    assert report.apps.evaluation.targets["user"].n_unique() == users < report.apps.of_users
    assert f"a sample of {users} users" in repr(report)
    assert f"a random sample of {users} of its" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("change", "missing"),
    [
        (lambda log: log.drop("app"), {"apps": "No launch names an app"}),
        (lambda log: log.with_columns(app=pl.lit("ours")), {"apps": "the same app"}),
        (lambda log: log.drop("user"), {"retention": "one user"}),
        (lambda log: log.filter(dt.date(2025, 1, 16) > DAY), {"retention": "too short"}),
        (lambda log: log.filter(event="launch").head(2), {"retention": "too short", "apps": "."}),
        (lambda log: log.filter(event="screen_on"), {"retention": "activity", "apps": "No launch"}),
        (lambda log: log.with_columns(DAY), {}),
    ],
)
def test_a_missing_forecast_is_explained(events, tmp_path, change, missing):
    report = habitcast.report(change(events), out=tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert report.missing.keys() == missing.keys()
    assert all(reason in report.missing[task] and reason in page for task, reason in missing.items())
    assert ('id="apps"' in page, 'id="risk"' in page) == ("apps" not in missing, "retention" not in missing)


def test_the_days_said_to_be_needed_are_enough():
    short, enough = (habitcast.report(days_of(a=range(1, days + 1), b=[1, 5, 12])) for days in (16, 17))
    assert "has 16 complete days" in short.missing["retention"]
    assert "takes 17" in short.missing["retention"]
    assert enough.retention is not None


def test_a_log_in_which_nobody_leaves_has_no_targeting_table(tmp_path):
    habitcast.report(days_of(**{f"u{n}": range(1, 30) for n in range(12)}), out=tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "level with the week before" in page
    assert "If you had contacted" not in page


def test_an_outage_is_not_taken_for_a_fall(tmp_path, caplog):
    days = [day for day in range(1, 41) if day != 38]
    report = habitcast.report(days_of(**{f"u{n}": days[n % 3 :: 1 + n % 2] for n in range(200)}))
    write_page(report, tmp_path / "report.html")
    assert report.audience.daily.filter("outage")["day"].to_list() == [38]
    assert "the week before" not in repr(report)
    assert "treated as a logging outage" in (tmp_path / "report.html").read_text("utf-8")
    assert caplog.text.count("treated as a logging outage") == 1
