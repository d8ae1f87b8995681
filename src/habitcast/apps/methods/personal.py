"""The weights that ship in the package, as they are or learning from each user."""

from dataclasses import dataclass

import numpy as np

from habitcast.apps.data.blocks import Block
from habitcast.apps.data.inputs import Floats
from habitcast.apps.data.queries import Queries
from habitcast.apps.data.task import Task
from habitcast.apps.data.timeline import Timeline
from habitcast.apps.methods.protocol import Forecaster, Savable
from habitcast.apps.methods.replay import Job, Replay
from habitcast.apps.methods.runtime import BUILT_IN, OnnxNetwork
from habitcast.core.errors import InputError
from habitcast.core.settings import Configurable
from habitcast.core.storage import folder
from habitcast.core.storage.folder import Contents


@dataclass(frozen=True)
class BuiltIn(Configurable):
    """`habit` with the shipped weights. It learns nothing from the log, so it needs no PyTorch and no history."""

    def fit(self, task: Task, seed: int) -> Forecaster:
        return self.load(folder.load(BUILT_IN, "apps"))

    def load(self, contents: Contents) -> Forecaster:
        """The forecaster that was saved as `contents`."""
        return OnnxNetwork(contents)


@dataclass(frozen=True)
class Personal(BuiltIn):
    """The shipped weights, of which each user has a copy that learns from each launch after forecasting it."""

    def load(self, contents: Contents) -> Forecaster:
        return learning(OnnxNetwork(contents))


@dataclass(frozen=True, eq=False)
class Learning:
    """A network that answers each query as a device would, having learned from all that user's earlier launches."""

    network: OnnxNetwork
    thread_safe = True

    def jobs(self, timeline: Timeline, queries: Queries) -> list[Job]:
        """All the queries, in jobs of whole users."""
        return Replay(self.network, timeline, queries).jobs()

    def predict(self, block: Block) -> Floats:
        """This replays the block's users from their first launch. For many blocks, `scoring.score` does so once."""
        flat = np.zeros((len(block.queries), block.slots), np.float32)
        for job in Replay(self.network, block.timeline, block.queries, block.index[block.real]).jobs():
            for part, probabilities in job():
                flat[part.index[part.real], : part.slots] = probabilities[part.real]
        return flat[block.index]

    def contents(self) -> Contents:
        return self.network.contents()


def learning(forecaster: Forecaster) -> Learning:
    """The same weights, learning as they go."""
    if isinstance(forecaster, Learning):
        return forecaster
    if not can_learn(forecaster):
        raise InputError(
            "This model cannot learn as it goes: only `habit` can, as saved by habitcast 0.2 or later. "
            "Leave out --learn, or train `habit` again."
        )
    assert isinstance(forecaster, Savable)
    network = forecaster if isinstance(forecaster, OnnxNetwork) else OnnxNetwork(forecaster.contents())
    return Learning(network)


def frozen(forecaster: Forecaster) -> Forecaster:
    """The same weights, learning nothing."""
    return forecaster.network if isinstance(forecaster, Learning) else forecaster


def can_learn(forecaster: Forecaster) -> bool:
    """Whether `learning` takes it."""
    return bool(getattr(frozen(forecaster), "can_learn", False))


def learns(forecaster: Forecaster) -> bool:
    """Whether it learns as it goes."""
    return isinstance(forecaster, Learning)
