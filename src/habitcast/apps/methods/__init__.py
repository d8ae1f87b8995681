"""The next-app methods. A line here offers one everywhere, and enrols it in the contract tests."""

from typing import TYPE_CHECKING

from habitcast.core.registry import Entry, Registry

if TYPE_CHECKING:
    from habitcast.apps.methods.protocol import Forecaster, Method
    from habitcast.core.storage.folder import Contents

METHODS: "Registry[Method]" = Registry(
    __name__,
    {
        "habit": Entry("habit.method:Habit", "train"),
        "personal": Entry("personal:Personal"),
        "built-in": Entry("personal:BuiltIn"),
        "ctr-rad": Entry("ctr_rad.method:CtrRad", "train"),
        "ctr-rad-din": Entry("ctr_rad.method:CtrRadDin", "train"),
        "ctr-rad-bst": Entry("ctr_rad.method:CtrRadBst", "train"),
        "dnn": Entry("baselines.sequence:Dnn", "train", saves=False),
        "rnn-attention": Entry("baselines.sequence:RnnAttention", "train", saves=False),
        "appusage2vec": Entry("baselines.sequence:AppUsage2Vec", "train", saves=False),
        "sgfnn": Entry("baselines.sgfnn:Sgfnn", "train", saves=False),
        "mfu": Entry("rules:MostFrequent", rule=True),
        "mru": Entry("rules:MostRecent", rule=True),
        "previous": Entry("rules:Previous", rule=True),
        "markov": Entry("rules:Markov", rule=True),
        "frecency": Entry("rules:Frecency", rule=True),
    },
)


def load(contents: "Contents") -> "Forecaster":
    """The forecaster in a model folder. A graph runs without the method that trained it, and so without PyTorch."""
    from habitcast.apps.methods.personal import BuiltIn, Personal
    from habitcast.apps.methods.rules import Rule

    name = contents.manifest["method"]
    if "graph" in contents.manifest:
        return (Personal if name == "personal" else BuiltIn)().load(contents)
    rule = METHODS.one(name, contents.manifest["settings"])[1]
    assert isinstance(rule, Rule)
    return rule.load(contents)
