import subprocess
import sys

import pytest

from habitcast.apps import Model

# The tables are read when the network is imported, so changing them takes a process of its own.
TRAINING = """
import sys
import habitcast
from habitcast.apps.methods.habit import tables

tables.WEIGHTINGS[list(tables.WEIGHTINGS)[-1]] = tables.Weighting(("hours", "last"), launches=40, ms=3e7)
tables.FACTS["hours"] = tables.Fact("hour", 1 / 3)
tables.APP_FEATURES["launches"] = tables.Scale(0.9, 0.2)
tables.LEARNING = tables.Learning(every=4, kept=7)
habitcast.apps.train(
    habitcast.simulate(6, 12), settings={"epochs": 1, "start": "scratch", "hidden": 22}, out=sys.argv[1],
    ignore_apps=["Noise"], home=["Start"], trust=["Gboard"], merge_repeats=True,
)
"""


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A `habit` model whose size, tables and way of reading a log all differ from those of the built-in one."""
    folder = tmp_path_factory.mktemp("trained")
    subprocess.run([sys.executable, "-c", TRAINING, folder], check=True)
    return Model.load(folder)
