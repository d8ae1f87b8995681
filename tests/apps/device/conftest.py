import pytest
from apps_logs import lifelike

from habitcast import apps


@pytest.fixture(scope="session")
def trained():
    """A `habit` model of another size than the built-in one, which reads its log in a way of its own."""
    settings = {"epochs": 1, "start": "scratch", "hidden": 22}
    return apps.train(lifelike(), settings=settings, ignore_apps=["Noise"], home=["Start"], merge_repeats=True)
