"""`retention train`."""

from typing import Unpack

from habitcast import folder
from habitcast.atomic import PathLike
from habitcast.log.options import ReadOptions, Source
from habitcast.log.reader import read_split
from habitcast.output import check_output
from habitcast.retention.methods import METHODS
from habitcast.retention.model import Model
from habitcast.retention.preparing import AsOf, Profile, prepare_split
from habitcast.retention.protocol import Method
from habitcast.retention.task import HORIZON
from habitcast.settings import Settings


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
    model = Model.fit(chosen, prepare_split(read_split(log, **options), as_of, profile, horizon), seed)
    if out is not None:
        model.save(out)
    return model
