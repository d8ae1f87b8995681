import polars as pl
import pytest

import habitcast

MARKUP = '</td><script>document.title="run"</script><img src=x onerror=alert(1)>'


@pytest.fixture(scope="session")
def events():
    log = habitcast.simulate(80, 36, settings={"launches_per_day": 4})
    return log.with_columns(team=pl.col("user").rank("dense") % 2)


@pytest.fixture(scope="session")
def plain(events):
    return habitcast.report(events)


@pytest.fixture(scope="session")
def marked_up(events, tmp_path_factory):
    """A page in which every name is markup, and that markup."""
    folder = tmp_path_factory.mktemp("marked-up")
    event = pl.when(pl.col("event") == "screen_on").then(pl.lit("<b>on</b>")).otherwise(pl.col("event").cast(pl.String))
    named = events.with_columns(pl.col("user", "app").cast(pl.String) + MARKUP, event=event)
    # A team that stops coming is named in the findings.
    named = named.remove(pl.col("team") == 0, pl.col("time") > pl.col("time").max() - pl.duration(days=5))
    named = named.select(pl.exclude("team"), (MARKUP + pl.col("team").cast(pl.String)).alias("<i>team</i>"))
    named.write_csv(folder / "a&amp;b.csv")
    habitcast.report(folder / "a&amp;b.csv", out=folder / "report.html")
    return folder / "report.html", MARKUP
