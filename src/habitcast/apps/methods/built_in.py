"""`habit` with the weights that ship in the package."""

from dataclasses import dataclass

from habitcast.apps.data.task import Task
from habitcast.apps.methods.runtime import BUILT_IN, OnnxNetwork
from habitcast.core.storage import folder


@dataclass(frozen=True)
class BuiltIn:
    """Learns nothing from the log, so it needs no PyTorch and no history."""

    def fit(self, task: Task, seed: int) -> OnnxNetwork:
        return OnnxNetwork(folder.load(BUILT_IN, "apps"))
