"""`habit` with the weights that ship in the package."""

from dataclasses import dataclass

from habitcast import folder
from habitcast.apps.runtime import BUILT_IN, OnnxNetwork
from habitcast.apps.task import Task


@dataclass(frozen=True)
class BuiltIn:
    """Learns nothing from the log, so it needs no PyTorch and no history."""

    def fit(self, task: Task, seed: int) -> OnnxNetwork:
        return OnnxNetwork(folder.load(BUILT_IN, "apps"))
