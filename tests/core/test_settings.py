from dataclasses import dataclass

import pytest

from habitcast import InputError
from habitcast.core.settings import configure, setting


@dataclass(frozen=True)
class Net:
    learning_rate: float = setting(0.1, low=0, high=1)
    epochs: int = setting(3, low=1)
    anneal: bool = True
    start: str = setting("scratch", choices=("scratch", "built-in"))


@dataclass(frozen=True)
class Tree:
    epochs: int = 1


def test_each_config_takes_the_settings_that_it_has():
    given = {"learning-rate": "1e-2", "epochs": 7, "anneal": "No"}
    assert configure([Net(), Tree()], given) == [Net(0.01, 7, False), Tree(7)]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"depth": 1}, "Unknown setting 'depth'.*anneal, epochs"),
        ({"epochs": "2.5"}, "takes a whole number"),
        ({"epochs": 0}, "between 1 and"),
        ({"learning_rate": "nan"}, "between 0 and 1"),
        ({"anneal": "perhaps"}, "true or false"),
        ({"start": "warm"}, "one of scratch, built-in"),
    ],
)
def test_a_bad_setting_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        configure([Net()], settings)
