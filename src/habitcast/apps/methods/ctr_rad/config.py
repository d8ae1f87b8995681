"""The settings that the three `ctr-rad` methods share."""

from dataclasses import dataclass

from habitcast.apps.methods.neural.trainer import Training
from habitcast.core.settings import setting


@dataclass(frozen=True)
class Config(Training):
    """Where the paper has a symbol for a setting, the comment gives it."""

    epochs: int = setting(8, low=1)
    #: Launches in a batch. Each brings its negatives along.
    batch: int = setting(200, low=1)
    learning_rate: float = setting(0.01, low=0, high=1)
    weight_decay: float = setting(0.1, low=0, high=1)
    anneal: bool = True

    #: M: the most clicks in a sample, the target included.
    window: int = setting(16, low=2, high=64)
    #: D: the greatest age of a click in the window.
    window_minutes: float = setting(15.0, low=0, high=1440)
    #: g-slot.
    gap_minutes: float = setting(2.0, low=0.05, high=1440)
    #: t-slot.
    slot_minutes: int = setting(10, low=1, high=1440)
    #: D_F.
    affinity_days: float = setting(7.0, low=0, high=3650)
    #: D_train: learn only from so many last days of each user. 0 is all.
    train_days: float = setting(0.0, low=0, high=36500)
    tau: float = setting(0.1, low=1e-6, high=1)

    # A feature that is switched off has the same value everywhere.
    time_of_day: bool = True
    headset: bool = True
    wifi: bool = True
    install: bool = True
    screen: bool = True
    gap: bool = True
    affinity: bool = True

    embedding: int = setting(16, low=1, high=256)
    hidden: int = setting(32, low=1, high=256)
    #: The first layer of the final MLP. The second has two fifths as many units.
    mlp: int = setting(80, low=3, high=1024)
    negatives: int = setting(8, low=1, high=100)
    spares: int = setting(300, low=1, high=100_000)
    #: The chance that an app goes by a spare id in a training sample.
    spare_rate: float = setting(0.05, low=0, high=1)
    #: The share of launches that are learned a second time with their time hidden, so one model serves both moments.
    unknown_time: float = setting(0.15, low=0.001, high=1)
