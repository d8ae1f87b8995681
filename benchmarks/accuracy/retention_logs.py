"""`habit` beside the rules, a row for each log: python -m benchmarks.accuracy.retention_logs [--horizon N] LOG...

Each log gets `retention evaluate` with its defaults; one of 30 days or fewer gets one fold.
"""

import argparse
from pathlib import Path

import habitcast
from habitcast.retention.methods import METHODS


def row(path: Path, horizon: int) -> dict[str, str]:
    log = habitcast.read(path)
    folds = 1 if habitcast.inspect(log)["complete_days"] <= 30 else None
    result = habitcast.retention.evaluate(log, horizon=horizon, folds=folds)
    methods, lead = result.to_dict()["methods"], result.leads.row(0, named=True)
    habit, listed = methods["habit"], result.targeting.filter(method="habit", riskiest_percent=10)
    return {
        "Log": path.name.split(".")[0],
        "Forecasts": f"{result.cases.height:,}",
        **{f"`{name}`": f"{methods[name]['score']:.2f}" for name in [*METHODS.rules, "habit"]},
        "Lead over the best rule (95%)": f"{lead['difference']:.2f} ({lead['low']:.2f} to {lead['high']:.2f})",
        "AUC, best rule": f"{max(methods[name]['churn_auc'] for name in METHODS.rules):.3f}",
        "AUC, `habit`": f"{habit['churn_auc']:.3f}",
        "Calibration error": f"{habit['calibration_error']:.3f}",
        "In the 80% range": f"{habit['range_coverage']:.0%}",
        "Worst total": f"{result.totals.filter(method='habit')['error'].abs().max():.0%}",
        "Lost days on a 10% list": f"{listed['share_of_lost_days'].item():.0%}",
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="+", type=Path)
    parser.add_argument("--horizon", type=int, default=7)
    given = parser.parse_args()
    for place, path in enumerate(given.logs):
        cells = row(path, given.horizon)
        for line in [cells.values()] if place else [cells, ["---"] * len(cells), cells.values()]:
            print("|", " | ".join(line), "|", flush=True)
