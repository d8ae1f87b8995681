import datetime as dt
import re

import numpy as np
import polars as pl
import pytest

import habitcast
from habitcast.reporting import page as pages

DAY = pl.col("time").dt.date()


@pytest.fixture
def read_page(tmp_path, monkeypatch):
    """Gives a report and its page, without the charts, which the browser's test draws."""
    monkeypatch.setattr(pages, "svg", lambda *_: "")

    def read(log, **options):
        report = habitcast.report(log, out=tmp_path / "report.html", **options)
        return report, (tmp_path / "report.html").read_text("utf-8")

    return read


def sections(page):
    return re.findall(r'<section id="(\w+)">', page)


def visits(users, days, chance, seed=0):
    """Users join on any day, and then come with a chance of their own."""
    rng = np.random.default_rng(seed)
    day, joined = np.arange(1, days + 1), rng.integers(-days, days, (users, 1)) + 1
    came = (rng.random((users, days)) < 2 * chance * rng.random((users, 1))) & (day > joined)
    user, place = np.nonzero(came | (day == joined))
    return pl.DataFrame({"user": user, "time": day[place]})


def test_half_of_a_country_vanishing_is_the_first_finding(read_page):
    log = visits(1500, 42, 0.4).with_columns(
        country=pl.lit(pl.Series(["Peru", "Chad", "Fiji"])).gather(pl.col("user") % 3)
    )
    ordinary, page = read_page(log)
    assert not any(finding.alarm for finding in ordinary.findings)
    assert "No group of users stands out. 3 groups by <bdi>country</bdi>" in page
    assert sections(page) == ["coming", "changed", "risk", "newcomers", "trust", "log"]

    report, page = read_page(log.remove(pl.col("user") % 6 == 0, pl.col("time") > 35))
    assert re.match(r"Users whose country is Peru came [45]\d% less than expected in the last 7 days", repr(report))
    assert report.findings[0].text in page.replace("&#39;", "'")
    last = report.changes.daily.tail(7).sum()
    assert last["group"].item() == report.changes.table["actual"].item() < 0.6 * last["scaled"].item()


def test_a_name_cannot_send_codes_to_the_terminal():
    log = visits(1500, 14, 0.4).with_columns(
        plan=pl.when(pl.col("user") % 3 == 0).then(pl.lit("a\x1b[2Jb")).otherwise(pl.lit("c"))
    )
    text = repr(habitcast.report(log.remove(pl.col("user") % 6 == 0, pl.col("time") > 7)))
    assert "plan is a\N{REPLACEMENT CHARACTER}[2Jb came" in text


def test_a_shop_is_forecast_by_the_month_and_judged_by_its_ranking(read_page):
    log = visits(700, 200, 0.012).with_columns(revenue=20 + pl.col("user") % 7)
    report, page = read_page(log, amount="revenue")
    assert report.retention.evaluation.horizon == 30
    text = repr(report)
    assert re.search(r"in the 30 days after day 200, .* in revenue at risk", text)
    assert "by day 30" in text
    assert "ranked a leaver as riskier than a stayer" in text
    assert "less error" not in text
    assert page.index("Ranking the leavers") < page.index("Do the totals hold?") < page.index("Counting the days")


def test_a_log_of_six_days_gets_all_that_can_be_computed(read_page):
    report, page = read_page(visits(1500, 6, 0.4))
    assert sections(page) == ["coming", "changed", "risk", "newcomers", "trust", "log"]
    assert report.retention.evaluation.horizon == 1
    assert report.newcomers.latest["day"].to_list() == [1, 3]
    assert "finding missing" not in page


@pytest.mark.parametrize("days", [1, 2, 3, 4, 5, 8, 13, 17])
def test_a_log_of_any_length_has_a_page(read_page, days):
    report, page = read_page(visits(400, days, 0.4).with_columns(side=pl.col("user") % 2))
    assert (report.retention is None) == (days < 5) == ("No retention forecast" in page)
    assert not re.search(r"\b(nan|inf|None)\b", page.split("</style>")[1])


def test_a_horizon_that_does_not_fit_is_told_the_longest_that_does():
    short, enough = (habitcast.report(visits(40, days, 0.4), horizon=7) for days in (16, 17))
    assert "has 16 complete days" in short.missing["retention"]
    assert "takes 17. Give --horizon 6" in short.missing["retention"]
    assert enough.retention is not None


@pytest.mark.parametrize(
    ("change", "missing", "said"),
    [
        (lambda log: log.drop("app"), {"apps": "No launch names an app"}, []),
        (lambda log: log.with_columns(app=pl.lit("ours")), {"apps": "the same app"}, []),
        (lambda log: log.filter(pl.col("user") == pl.col("user").mode().min()), {"retention": "one user"}, []),
        (lambda log: log.filter(dt.date(2025, 1, 9) > DAY), {"retention": "too short"}, ["retention"]),
        (lambda log: log.filter(event="screen_on"), {"retention": "activity", "apps": "No launch"}, ["retention"]),
        (lambda log: log.with_columns(DAY), {}, []),
    ],
)
def test_a_missing_forecast_is_explained_unless_the_log_was_never_about_it(events, read_page, change, missing, said):
    report, page = read_page(change(events))
    assert report.missing.keys() == missing.keys()
    for task, reason in missing.items():
        assert reason in report.missing[task]
        assert (reason in repr(report)) == (report.missing[task] in page) == (task in said)
    assert ("apps" in sections(page), "risk" in sections(page)) == ("apps" not in missing, "retention" not in missing)


def test_a_log_in_which_nobody_leaves_has_no_table_of_lists(read_page):
    _, page = read_page(pl.DataFrame({"user": np.repeat(np.arange(12), 29), "time": np.tile(np.arange(1, 30), 12)}))
    assert "level with the week before" in page
    assert "What such a list caught" not in page


def test_a_quiet_day_is_not_taken_for_a_fall(read_page, caplog):
    report, page = read_page(visits(600, 40, 0.4).filter(pl.col("time") != 38))
    assert report.audience.daily.filter("quiet")["day"].to_list() == [38]
    assert "the week before" not in repr(report)
    assert "Unusually quiet on day 38" in page
    assert "outage" not in page
    assert caplog.text.count("Unusually quiet") == 1


def test_a_dip_that_is_still_going_on_comes_first(read_page):
    report, _ = read_page(visits(600, 40, 0.4).remove(pl.col("time") > 37, pl.col("user") % 3 > 0), as_of=40)
    assert repr(report).startswith("It has been unusually quiet since day 38.")
    named, _ = read_page(visits(600, 40, 0.4), quiet_days="20..21")
    assert named.audience.daily.filter("quiet")["day"].to_list() == [20, 21]
