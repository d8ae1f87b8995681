"""Save a small model of each kind with its answers: python scripts/store_fixtures.py

Run it once for each new format version. The folders of earlier versions stay as they are, since users have their like.
"""

from pathlib import Path

import habitcast
from habitcast import apps, retention
from habitcast.core.storage.folder import FORMAT_VERSION
from habitcast.log.output import write_table

HOME = Path(__file__).parents[1] / "tests" / "stored" / f"format-{FORMAT_VERSION}"
APPS = {
    "habit": {"start": "scratch", "hidden": 8},
    "ctr-rad": {"embedding": 4, "hidden": 4, "mlp": 5, "spares": 10, "epochs": 1},
    "markov": {},
}
RETENTION = {
    "habit": {"rounds": 5, "steps": 20},
    "wsdm": {"effort": 0.004, "epochs": 1, "epoch_rows": 2000},
    "four-weeks": {},
    "lookup": {},
}


def main() -> None:
    HOME.mkdir(parents=True)
    log = HOME / "log.csv.gz"
    habitcast.simulate(30, 28, settings={"apps": 12, "apps_per_user": 6, "launches_per_day": 2}, out=log)
    for method, settings in APPS.items():
        model = apps.train(log, method=method, settings=settings, out=HOME / f"apps-{method}")
        write_table(apps.predict(log, model=model, top=1), HOME / f"apps-{method}.csv", decimals=6)
    write_table(apps.predict(log, model=HOME / "apps-habit", top=1, learn=True), HOME / "learning.csv", decimals=6)
    for method, settings in RETENTION.items():
        fitted = retention.train(log, method=method, settings=settings, out=HOME / f"retention-{method}")
        answers = retention.predict(log, model=fitted).select("user", "forecast", "expected_days", "churn_probability")
        write_table(answers, HOME / f"retention-{method}.csv", decimals=6)


if __name__ == "__main__":
    main()
