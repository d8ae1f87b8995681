import polars as pl
import pytest

import habitcast

MARKUP = '</td><script>document.title="run"</script><img src=x onerror=alert(1)>'


@pytest.fixture(scope="session")
def events():
    return habitcast.simulate(80, 36, settings={"launches_per_day": 4})


@pytest.fixture(scope="session")
def plain(events):
    return habitcast.report(events)


@pytest.fixture(scope="session")
def marked_up(events, tmp_path_factory):
    """A page in which every name is markup, and that markup."""
    folder = tmp_path_factory.mktemp("marked-up")
    event = pl.when(pl.col("event") == "screen_on").then(pl.lit("<b>on</b>")).otherwise(pl.col("event").cast(pl.String))
    named = events.with_columns(pl.col("user", "app").cast(pl.String) + MARKUP, event=event)
    named.write_csv(folder / "a&amp;b.csv")
    habitcast.report(folder / "a&amp;b.csv", out=folder / "report.html")
    return folder / "report.html", MARKUP
