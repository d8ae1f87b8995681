"""Next app beside its peers: python -m benchmarks.speed.apps [DATA] [--only ranking|learning|training|accuracy]

DATA is a folder with ubiqlog.csv.gz and phones.csv.gz. Without it, a simulated log stands in for both.
The accuracy of the peers takes long to measure, and so is measured only when asked for.
"""

import argparse
import io
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

import habitcast
from benchmarks.speed.peers import Dien, DienLesson, PeerDien, PeerSasRec, SasRec
from benchmarks.timing import race, show
from habitcast import apps
from habitcast.apps.data.inputs import APP, MAX_APPS, STEP, TIME, WINDOW
from habitcast.apps.data.queries import Queries
from habitcast.apps.data.task import Split
from habitcast.apps.data.timeline import Timeline
from habitcast.apps.methods.ctr_rad.features import Pairs
from habitcast.apps.methods.ctr_rad.method import ClickLesson, CtrRad
from habitcast.apps.methods.habit.method import Habit
from habitcast.apps.methods.neural.vectors import invent
from habitcast.apps.methods.personal import learning
from habitcast.apps.methods.runtime import BUILT_IN, OnnxNetwork, open_graph
from habitcast.apps.methods.scoring import score
from habitcast.core.storage import folder
from habitcast.core.threads import thread_count

APPS = 60
Runners = dict[str, Callable[[], object]]


class _Positional(nn.Module):
    def __init__(self, dien: Dien, names: list[str]) -> None:
        super().__init__()
        self.peer, self.names = dien.peer, names

    def forward(self, *columns: Tensor) -> Tensor:
        return self.peer(dict(zip(self.names, columns, strict=True)))[0]


def peer_runners(name: str, network: nn.Module, inputs: tuple[Tensor, ...]) -> Runners:
    """The peer's forward pass in eager PyTorch, and through its ONNX export for these very shapes if that works."""
    runners: Runners = {name: torch.inference_mode()(lambda: network(*inputs))}
    stream, names = io.BytesIO(), [f"x{place}" for place in range(len(inputs))]
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(network, inputs, stream, dynamo=False, input_names=names)
        session = open_graph(stream.getvalue(), few_shapes=True)
        feeds = {used.name: inputs[names.index(used.name)].numpy() for used in session.get_inputs()}
        np.testing.assert_allclose(session.run(None, feeds)[0], runners[name](), atol=1e-4)
    except Exception as error:
        print(f"{name} has no working ONNX export: {str(error).strip().splitlines()[0][:200]}")
        return runners
    return runners | {f"{name}, ONNX": lambda: session.run(None, feeds)}


def device(slots: int) -> tuple[apps.Ranker, int]:
    """A learning ranker with so many apps and a full history, and a time just after that."""
    ranker, launches = apps.Ranker(), invent(WINDOW, slots).launches[0]
    for slot in range(slots):
        ranker.observe(time=int(launches[0, TIME]), event="install", app=f"app{slot}")
    for moment, app in launches[:, [TIME, APP]].tolist():
        ranker.observe(time=moment, app=f"app{app}")
    return ranker, moment + 9000


def many_apps() -> list[dict[str, object]]:
    """One ranking of the most apps that a user can have, beside one of 60."""
    model, rows = OnnxNetwork(folder.load(BUILT_IN, "apps"), few_shapes=True), []
    runners: dict[tuple[str, int], Callable[[], object]] = {}
    for slots in (APPS, MAX_APPS):
        ranker, now = device(slots)
        runners["habit, ONNX", slots] = partial(model.run, invent(WINDOW, slots))
        runners["personal, Ranker.rank", slots] = partial(ranker.rank, now)
    seconds = race({f"{name} {slots}": run for (name, slots), run in runners.items()}, rounds=5)
    for name, slots in runners:
        each = seconds[f"{name} {slots}"]
        rows.append({"what": name, "apps": slots, "ms": 1000 * each, "x 60 apps": each / seconds[f"{name} {APPS}"]})
    return rows


def ranking(queries: int) -> list[dict[str, object]]:
    """Ours takes raw events and a full history. The peers get their features ready-made."""
    inputs, model = invent(WINDOW, APPS, queries=queries), OnnxNetwork(folder.load(BUILT_IN, "apps"), few_shapes=True)
    runners: Runners = {"habit, ONNX": lambda: model.run(inputs)}
    if queries == 1:
        ranker, now = device(APPS)
        runners["personal, Ranker.rank"] = lambda: ranker.rank(now)

    config = CtrRad()
    dien, steps = Dien(config, 1000, trim=False).eval(), config.window - 1
    shapes = [(queries, steps, 3), (queries, 6), (queries, APPS, 3)]
    clicks, context, candidates = (torch.randint(3, shape) for shape in shapes)
    columns = dien.columns(Pairs(clicks, torch.full((queries,), steps), context, candidates))
    columns = {name: column.contiguous().clone() for name, column in columns.items()}
    for name, peer in {"DIEN": dien, "DIEN on app ids alone": Dien(config, 1000, False, ["app"])}.items():
        runners |= peer_runners(name, _Positional(peer, list(columns)).eval(), tuple(columns.values()))
    histories = (torch.randint(1, 1000, (queries, SasRec.length)), torch.randint(1, 1000, (queries, APPS)))
    runners |= peer_runners("SASRec", SasRec(1000).eval(), histories)
    seconds = race(runners)
    ours = seconds["habit, ONNX"]
    return [{"what": name, "ms": 1000 * each / queries, "x habit": each / ours} for name, each in seconds.items()]


def learning_in_bulk(log: habitcast.EventLog) -> None:
    """Microseconds a launch, to forecast every launch as `evaluate` does, or only what follows, as `predict` does."""
    timeline, frozen = Timeline.of(log), OnnxNetwork(folder.load(BUILT_IN, "apps"))
    launches, rows = np.arange(len(timeline.launch_rows)), []
    asked = {"every launch": Queries.before(timeline, launches), "each user once": Queries.after_all(timeline)}

    def forecast(forecaster: apps.Forecaster, queries: Queries) -> None:
        list(score(forecaster, timeline, queries, lambda *_: None))

    for name, queries in asked.items():
        both = {"frozen": partial(forecast, frozen, queries), "learning": partial(forecast, learning(frozen), queries)}
        each = {kind: 1e6 * seconds / len(launches) for kind, seconds in race(both, rounds=2).items()}
        rows.append({"forecasts": name, **each, "on top": each["learning"] - each["frozen"]})
    show(f"Microseconds a launch on {log.name}, {thread_count()} threads", rows)


def pairs_a_second(lesson: ClickLesson, count: int) -> float:
    """Forward, backward and update, on `count` batches from a real epoch."""
    network, batches = lesson.network(), lesson.batches(np.random.default_rng(0))[: count + 5]
    optimiser = torch.optim.AdamW(network.parameters(), fused=True)
    marks = []
    for batch in batches:
        optimiser.zero_grad()
        lesson.loss(network, batch).backward()
        optimiser.step()
        marks.append(time.perf_counter())
    return sum(map(len, batches[5:])) * (1 + lesson.method.negatives) / (marks[-1] - marks[4])


def training(log: habitcast.EventLog) -> None:
    """Rates of the click models, and `habit`'s whole fit against the peer's 8 epochs at its rate."""
    task = Split.by_share(Timeline.of(log)).task
    config = CtrRad(negatives=4)
    ours, peer = ClickLesson(config, task, 0), DienLesson(config, task, 0)
    rates = {"ctr-rad": pairs_a_second(ours, 400), "DIEN, batches trimmed as ours": pairs_a_second(peer, 100)}
    peer.trim = False
    rates["DIEN"] = pairs_a_second(peer, 100)
    rows = [
        {"what": name, "pairs/s": round(rate), "ctr-rad is x": rates["ctr-rad"] / rate} for name, rate in rates.items()
    ]
    show(f"Training on {log.name}, {thread_count()} threads", rows)

    peer_seconds = 8 * 5 * len(task.timeline.launch_rows) / rates["DIEN"]
    rows = [{"what": "DIEN, 8 epochs of 5 pairs a launch at that rate", "seconds": peer_seconds}]
    methods = {"habit": Habit(), "habit, start=scratch": Habit(start="scratch")}
    for name, method in methods.items():
        top1, seconds = apps.evaluate(log, methods=method).scores["top1", "train_seconds"].row(0)
        rows.append({"what": name, "seconds": seconds, "top1": top1, "times faster": peer_seconds / seconds})
    show("A whole fit", rows)


def accuracy(log: habitcast.EventLog) -> None:
    """Everything trained to the end, on the same targets."""
    scores = apps.evaluate(log, methods=["habit", "ctr-rad", PeerDien(), PeerSasRec()]).scores
    columns = ["method", "top1", "top3", "top5", "train_seconds", "predict_seconds"]
    show(f"Accuracy beside time on {log.name}, {thread_count()} threads", scores.select(columns).to_dicts())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path)
    parser.add_argument("--only", choices=["ranking", "learning", "training", "accuracy"])
    arguments = parser.parse_args()
    if arguments.only in (None, "ranking"):
        torch.set_num_threads(1)
        show(f"Ranking {APPS} apps once, one thread", ranking(1))
        show(f"The same in blocks of {STEP}, for each ranking", ranking(STEP))
        show("Ranking many apps once", many_apps())
        torch.set_num_threads(thread_count())
    parts = {
        "learning": (learning_in_bulk, "ubiqlog"),
        "training": (training, "ubiqlog"),
        "accuracy": (accuracy, "phones"),
    }
    for key, (part, name) in parts.items():
        if arguments.only == key or (arguments.only is None and key != "accuracy"):
            part(habitcast.read(arguments.data / f"{name}.csv.gz" if arguments.data else habitcast.simulate(30, 60)))


if __name__ == "__main__":
    main()
