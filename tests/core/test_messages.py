"""Messages name flags on the command line and keywords in Python, and objects show themselves briefly."""

import polars as pl
import pytest

import habitcast
from habitcast import InputError
from habitcast.core.display.summaries import Summarised
from habitcast.core.errors import worded

pytestmark = pytest.mark.keywords


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("Give --phones 'one', or --as-of.", "Give phones='one', or as_of=."),
        ("Give --folds 2 or --no-learn (or --set).", "Give folds=2 or learn=False (or settings=)."),
        ("The log's event 'a --b' isn't in my--file.csv.", "The log's event 'a --b' isn't in my--file.csv."),
    ],
)
def test_flags_become_keywords_and_the_logs_own_text_stays(written, read):
    assert worded(written) == read


def test_one_fault_is_worded_for_each_caller(cli, tmp_path):
    (log := tmp_path / "log.csv").write_text("user,time\nann,03/04/2026\n")
    with pytest.raises(InputError, match="date_format='%d/%m/%Y'"):
        habitcast.read(log)
    assert "--date-format '%d/%m/%Y'" in cli("inspect", log, status=2).stderr


def test_a_summary_is_short_and_keeps_text_as_text():
    class Thing(Summarised):
        def _summary(self):
            return "<b>log</b>", pl.DataFrame({"app": ["<script>"] * 1000})

    assert len(repr(Thing())) < 200
    assert "<script>" not in Thing()._repr_html_()
    assert "&lt;b&gt;log" in Thing()._repr_html_()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: habitcast.apps.Habit(epochs=0), "'epochs' must lie between"),
        (lambda: habitcast.apps.Frecency(rate="fast"), "'rate' takes a number"),
        (lambda: habitcast.retention.Habit(rounds=2.5), "'rounds' takes a whole number"),
    ],
)
def test_a_method_checks_its_settings_when_it_is_made(make, message):
    with pytest.raises(InputError, match=message):
        make()


@pytest.mark.parametrize("package", [habitcast, habitcast.apps, habitcast.retention], ids=lambda each: each.__name__)
def test_completion_lists_the_public_names(package):
    assert set(dir(package)) == set(package.__all__)
    assert all(getattr(package, name) is not None for name in dir(package))
