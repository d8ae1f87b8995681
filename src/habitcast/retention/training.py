"""`retention train`."""

from typing import Unpack

from habitcast.core.settings import Settings
from habitcast.core.storage import folder
from habitcast.core.storage.atomic import PathLike
from habitcast.log.calendar import HORIZON
from habitcast.log.options import ReadOptions, Source
from habitcast.log.output import check_output
from habitcast.log.reader import read_partitioned
from habitcast.retention.data.preparing import AsOf, Profile, QuietDays, prepare_partitioned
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
    quiet_days: QuietDays = None,
    settings: Settings | None = None,
    seed: int = 0,
    out: PathLike | None = None,
    **options: Unpack[ReadOptions],
) -> Model:
    """Train a model on everything known on the as-of day.

    Args:
        log: The log: a file, folder or glob, a table, or the result of `habitcast.read`.
        method: A method's name, or a `Method`.
        profile: A file or table of facts about users, with a `user` column.
        as_of: The last day to learn from, or a table with one for each user. The default is the last complete day.
        horizon: How many days a forecast is about, from 1 to 90.
        quiet_days: Days on which an absence means nothing, each a day or a range such as `"2025-12-24..2025-12-26"`.
        settings: Values for the method's settings, by name.
        seed: Fixes every random choice.
        out: A folder to save the model in.
        **options: How to read the log; see `ReadOptions`.

    Returns:
        The model, for `predict`.

    >>> model = train({"user": ["a"] * 20, "time": list(range(1, 21))}, method="last-week")
    >>> model.facts.last_day
    20
    """
    _, chosen = METHODS.one(method, settings)
    if out is not None:
        check_output(out, log, profile, as_of)
        folder.check_target(out)
    tasks = prepare_partitioned(read_partitioned(log, **options), as_of, profile, horizon, quiet_days)
    model = Model.fit(chosen, tasks, seed)
    if out is not None:
        model.save(out)
    return model
