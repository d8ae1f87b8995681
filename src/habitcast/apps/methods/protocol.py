"""What a next-app method is. Any object of this shape can be given to `evaluate`."""

from typing import TYPE_CHECKING, Protocol, runtime_checkable

from habitcast.apps.data.inputs import Floats
from habitcast.core.storage.folder import Contents

if TYPE_CHECKING:
    from habitcast.apps.data.blocks import Block
    from habitcast.apps.data.task import Task


class Forecaster(Protocol):
    """A fitted method."""

    def predict(self, block: "Block") -> Floats:
        """[U, Q, C]: the probability that each slot's app is next. Values of slots that are no candidates are ignored.

        Log-probabilities and other scores are taken too, higher being likelier, and are turned into probabilities.

        A query may use only rows before its `end`, although the block's timeline holds later ones.
        """


class Method(Protocol):
    """A way to forecast. As a frozen dataclass, its fields are the settings that users can change."""

    def fit(self, task: "Task", seed: int) -> Forecaster:
        """Learn from `task.train`, and make any choice on `task.valid`."""


@runtime_checkable
class Savable(Protocol):
    """A forecaster that `train` can save."""

    def contents(self) -> Contents:
        """What to write."""
