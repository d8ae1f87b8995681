"""The outlook's accuracy beside its peers: python -m benchmarks.accuracy.outlook [LOG]...

Without a LOG, a simulated one is used. Each log is cut at up to eight days in its second half, and every method
forecasts the daily users of the next 28. The error is the absolute one, as a percent of the true users.
"""

import logging
import sys
from collections.abc import Callable

import numpy as np
import polars as pl
from statsforecast.models import AutoETS

import habitcast
from benchmarks.timing import show
from habitcast.retention.data.preparing import prepare

AHEAD = 28
CHRONOS = "amazon/chronos-2"
#: From the daily users so far to [3, AHEAD]: the forecast, and the ends of its 80% band.
Peer = Callable[[np.ndarray], np.ndarray]


def last_week(counts: np.ndarray) -> np.ndarray:
    return np.stack([np.resize(counts[-7:], AHEAD), *np.full((2, AHEAD), np.nan)])


def auto_ets(counts: np.ndarray) -> np.ndarray:
    forecast = AutoETS(season_length=7).forecast(counts, AHEAD, level=[80])
    return np.stack([forecast[part] for part in ("mean", "lo-80", "hi-80")])


def chronos() -> dict[str, Peer]:
    """Its weights come from Hugging Face, which may be out of reach."""
    from chronos import Chronos2Pipeline

    try:
        pipeline = Chronos2Pipeline.from_pretrained(CHRONOS, device_map="cpu")
    except OSError as error:
        print(f"Skipped Chronos-2, as {CHRONOS} could not be loaded: {error}")
        return {}

    def forecast(counts: np.ndarray) -> np.ndarray:
        quantiles, _ = pipeline.predict_quantiles([counts], prediction_length=AHEAD, quantile_levels=[0.5, 0.1, 0.9])
        return quantiles[0][0].numpy().T

    return {"Chronos-2": forecast}


def cuts(days: int) -> list[int]:
    """How many days are known at each cut. A short log is cut at whole weeks before its end."""
    if days >= 120:
        return np.linspace(days // 2, days - AHEAD, 8).round().astype(int).tolist()
    return list(range(days - 7, 19, -7))[:5]


def forecasts(log: habitcast.EventLog, peers: dict[str, Peer]) -> pl.DataFrame:
    facts, tables = prepare(log).facts, []
    counts = facts.daily_users.astype(float)
    for known in cuts(facts.days):
        ours = habitcast.retention.outlook(log, days=AHEAD, as_of=facts.day_label(facts.first_day + known - 1))
        answers = {"habitcast": ours.select("dau", "dau_low", "dau_high").to_numpy().T.astype(float)}
        answers |= {name: peer(counts[:known]).clip(0).round().astype(float) for name, peer in peers.items()}
        truth = counts[known : known + AHEAD]
        for name, answer in answers.items():
            table = pl.DataFrame(list(answer[:, : len(truth)]), ["dau", "low", "high"], orient="col", nan_to_null=True)
            tables.append(table.with_row_index("lead", 1).with_columns(method=pl.lit(name), truth=truth))
    return pl.concat(tables)


def main(sources: list[str]) -> None:
    logging.getLogger("habitcast").setLevel(logging.ERROR)
    peers = {"repeat last week": last_week, "AutoETS": auto_ets, **chronos()}
    miss, truth, week = (pl.col("dau") - pl.col("truth")).abs(), pl.col("truth"), pl.col("lead") <= 7
    scores = []
    for source in sources or [habitcast.simulate(1000, 150, settings={"launches_per_day": 2})]:
        log = habitcast.read(source)
        figures = forecasts(log, peers).group_by("method", maintain_order=True)
        scores.append(
            figures.agg(
                (100 * miss.filter(week).sum() / truth.filter(week).sum()).alias("error, days 1-7"),
                (100 * miss.sum() / truth.sum()).alias("error, days 1-28"),
                (100 * truth.is_between("low", "high").mean()).alias("% in the 80% band"),
            )
        )
        show(log.name if sources else "A simulated log", scores[-1].to_dicts())
    if len(scores) > 1:
        means = pl.concat(scores).group_by("method", maintain_order=True)
        table = means.agg(pl.col("^error.*$").log().mean().exp(), pl.mean("% in the 80% band"))
        show("All logs: the geometric mean of the errors, and the mean share in the band", table.to_dicts())


if __name__ == "__main__":
    main(sys.argv[1:])
