import datetime as dt
from dataclasses import replace

import matplotlib
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import habitcast
from habitcast.apps.methods import METHODS
from habitcast.reporting.parts import next_app, risk

DAY = pl.col("time").dt.date()


def test_the_numbers_are_those_of_the_other_verbs(events, plain):
    assert plain.missing == {}
    assert_frame_equal(plain.retention.at_risk, habitcast.retention.predict(events, top=10))
    assert_frame_equal(
        plain.retention.evaluation.forecasts("habit"), habitcast.retention.evaluate(events).forecasts("habit")
    )
    assert_frame_equal(
        plain.apps.evaluation.ranks, habitcast.apps.evaluate(events, methods=["personal", *METHODS.rules]).ranks
    )
    assert_frame_equal(plain.outlook.table, habitcast.retention.outlook(events))
    assert_frame_equal(plain.changes.tested, habitcast.retention.changes(events, all_groups=True))
    assert_frame_equal(plain.newcomers.cohorts, habitcast.retention.cohorts(events))
    assert_frame_equal(plain.newcomers.signs, habitcast.retention.early_signs(events))
    assert plain.audience.daily["users"].to_list() == [day["users"] for day in plain.log["daily_active_users"]]


def test_the_findings_quote_the_tables(plain):
    recent = plain.retention.forecasts.filter(pl.col("days_since_active") < 7, ~pl.col("uninstalled"))
    scores = plain.apps.evaluation.scores
    text = repr(plain)
    assert (
        f"Of the {recent.height} users active in the last 7 days, about {recent['churn_probability'].sum():.0f} "
        in text
    )
    assert f"by {plain.retention.evaluation.scores['mae'][0]:.2f} on average" in text
    assert f"first guess for {scores['top1'][0]:.1f}%" in text
    assert f"at best {scores['top1'][1:].max():.1f}% and {scores['top3'][1:].max():.1f}%" in text
    assert f"the first guess was right for {scores['top1_no_resumes'][0]:.1f}%" in text
    assert f"Expect about {plain.outlook.table['dau'].mean():.0f} active users a day" in text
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
    monkeypatch.setattr(risk, "MOST_USERS", 30)
    report = habitcast.report(events.filter(dt.date(2025, 1, 19) > DAY), out=tmp_path / "report.html")
    users = report.apps.users
    assert report.apps.evaluation.targets["user"].n_unique() == users < report.apps.of_users
    assert f"a sample of {users} users" in repr(report)
    assert report.retention.evaluation.cases["user"].n_unique() <= 30 < report.retention.forecasts.height
    assert "a random sample of 30 of its" in (tmp_path / "report.html").read_text("utf-8")
    assert f"a random sample of {users} of its" in (tmp_path / "report.html").read_text("utf-8")


def test_users_with_days_of_their_own_keep_them(events, tmp_path):
    users = events["user"].unique().sort().shuffle(1)
    as_of = pl.DataFrame(
        {"user": users, "last": [dt.date(2025, 1, 28) + dt.timedelta(n % 9) for n in range(len(users))]}
    )
    pages = [tmp_path / "first.html", tmp_path / "second.html"]
    report, _ = (habitcast.report(events, as_of=as_of, out=page) for page in pages)
    assert pages[0].read_bytes() == pages[1].read_bytes()
    targets = report.apps.evaluation.targets.cast({"user": pl.String}).join(as_of.cast({"user": pl.String}), "user")
    assert targets.height == report.apps.evaluation.targets.height
    assert targets.select((pl.col("last") >= DAY).all(), reached=(pl.col("last") == DAY).any()).row(0) == (True, True)
    assert report.outlook is None


def test_every_active_user_is_new_kept_or_back(plain):
    flow = plain.audience.flow
    assert (flow["active"] == flow["new"] + flow["kept"] + flow["back"]).all()
    assert (flow["active"][:-1] == (flow["kept"] + flow["lost"])[1:]).all()
    assert flow["active"][-1] == plain.outlook.history["wau"][-1]


def test_integer_ids_come_back_as_integers(events):
    report = habitcast.report(events.select(pl.col("user").rank("dense").cast(pl.Int64), "time"))
    assert report.retention.forecasts["user"].dtype == report.retention.at_risk["user"].dtype == pl.Int64


def test_the_charts_are_figures_that_leave_matplotlib_as_it_was(plain):
    before = dict(matplotlib.rcParams)
    figures = plain.figures
    assert {*figures} == {"daily", "outlook", "errors", "ranking", "calibration", "accuracy", "by_frequency", "by_hour"}
    assert dict(matplotlib.rcParams) == before
    bars = figures["errors"].axes[0].patches
    assert [bar.get_width() for bar in bars] == sorted(plain.retention.evaluation.scores["mae"])
    assert list(figures["outlook"].axes[0].lines[1].get_ydata()[1:]) == plain.outlook.table["dau"].to_list()
    assert figures["accuracy"]._repr_png_().startswith(b"\x89PNG")


def test_newcomers_of_long_ago_are_dated_and_a_total_that_is_far_off_is_said():
    # Nobody joins after day 20, and everyone comes twice as often in the last week.
    visits = [(n, day) for n in range(200) for day in range(1 + n % 20, 71) if (day + n) % (2 if day > 63 else 4) == 0]
    text = repr(habitcast.report(pl.DataFrame(visits, ["user", "time"], orient="row")))
    assert "Of the users first seen from day" in text
    assert "missed a user's number of active days" in text
    assert "Its total of active days was off by up to" in text


def test_a_young_log_that_ends_in_a_holiday_gets_the_horizon_that_can_be_tested():
    visits = [(n, day) for n in range(200) for day in range(1, 22) if (day + n) % 2 and (day < 15 or n < 20)]
    log = pl.DataFrame(visits, ["user", "time"], orient="row")
    report = habitcast.report(log)
    horizon = report.retention.evaluation.horizon
    assert "If the dip passes, expect about" in repr(report)
    with pytest.raises(habitcast.InputError, match=rf"unusually quiet days\. Give --horizon {horizon} "):
        habitcast.retention.evaluate(log)
