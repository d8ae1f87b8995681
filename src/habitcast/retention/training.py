"""`retention train`."""

from typing import Unpack

from habitcast.core.settings import Settings
from habitcast.core.storage import folder
from habitcast.core.storage.atomic import PathLike
from habitcast.log.calendar import HORIZON
from habitcast.log.options import ReadOptions, Source
from habitcast.log.output import check_output
from habitcast.log.reader import read_partitioned
from habitcast.retention.data.preparing import AsOf, Profile, prepare_partitioned
from habitcast.retention.methods import METHODS
from habitcast.retention.methods.protocol import Method
from habitcast.retention.model import Model


def train(
    log: Source,
    *,
    method: str | Method = METHODS.default,
    profile: Profile = None,
    as_of: AsOf = None,
    horizon: int = HORIZON,
    settings: Settings | None = None,
    seed: int = 0,
    out: PathLike | None = None,
    **options: Unpack[ReadOptions],
) -> Model:
    """Train on everything known on the as-of day, and save the model to the folder `out` if one is given."""
    _, chosen = METHODS.one(method, settings)
    if out is not None:
        check_output(out, log, profile, as_of)
        folder.check_target(out)
    model = Model.fit(chosen, prepare_partitioned(read_partitioned(log, **options), as_of, profile, horizon), seed)
    if out is not None:
        model.save(out)
    return model
