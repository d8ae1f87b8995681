"""`apps study`: one method under several settings, on the same targets."""

from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import polars as pl

from habitcast.apps.evaluation.backtest import backtest, seed_range, without_leaks
from habitcast.apps.evaluation.presets import PRESETS, Findings, Preset, varying
from habitcast.apps.evaluation.results import Evaluation
from habitcast.apps.evaluation.trial import Moment, SplitKind, Trial
from habitcast.apps.methods import METHODS
from habitcast.apps.methods.protocol import Method
from habitcast.apps.reading import open_partitioned
from habitcast.core.errors import InputError
from habitcast.core.settings import Settings, configure
from habitcast.core.storage.atomic import PathLike
from habitcast.log.options import ReadOptions, Source, TableSource, Time
from habitcast.log.output import check_table_output, write_table
from habitcast.log.side import read_table
from habitcast.log.values.columns import key, listing


def study(
    log: Source,
    *,
    preset: str | None = None,
    vary: Mapping[str, Sequence[Any]] | None = None,
    method: str | Method = "ctr-rad",
    categories: TableSource | None = None,
    split: SplitKind = "time",
    test_from: Time | None = None,
    moment: Moment = "launch",
    merge_repeats: bool = False,
    settings: Settings | None = None,
    seed: int = 0,
    seeds: int = 1,
    out: PathLike | None = None,
    **options: Unpack[ReadOptions],
) -> pl.DataFrame:
    """Backtest `method` as `evaluate` would, once for each variant, and tabulate the results.

    Args:
        log: A path, a URL or a table.
        preset: A study of the CTR-RAD paper: "hyperparameters", "ablation", "pairs", "cost" or "gains".
        vary: In place of a preset, values to try for some settings, one setting at a time.
        method: The method to study.
        categories: A table of `app, category`, for the preset "gains".
        split: As for `evaluate`.
        test_from: As for `evaluate`.
        moment: As for `evaluate`.
        merge_repeats: Count launches of one app in a row as one.
        settings: Settings that all the variants share.
        seed: The random seed.
        seeds: Fit each variant so many times, with the seeds that follow `seed`.
        out: A CSV or Parquet file for the table.
        **options: How to read the log. See `ReadOptions`.

    Returns:
        One row for each variant, or for "gains", for each feature and group of apps.

    >>> import habitcast
    >>> study(habitcast.simulate(users=3, days=9), method="frecency", vary={"rate": [0.01, 0.1]})["value"].to_list()
    ['0.01', '0.1']
    """
    plan = _plan(preset, vary)
    if categories is not None and preset != "gains":
        raise InputError("--categories goes with --preset gains only.")
    if out is not None:
        check_table_output(out, log, categories)
    name, base = METHODS.one(method, settings)
    try:
        variants = [configure([base], changes)[0] for _, changes in plan.variants]
    except InputError as error:
        raise InputError(f"Cannot run this study with `{name}`. {error}") from None
    kinds = None if categories is None else _categories(categories)

    all_seeds = seed_range(seed, seeds)
    trial = Trial.of(open_partitioned(log, options), split, test_from, merge_repeats, all_seeds[0])
    # Variants that come to the same settings are fitted once.
    names = [str(variants.index(variant)) for variant in variants]
    methods, _ = without_leaks(trial, dict(zip(names, variants, strict=True)), chosen=True)
    task = trial.task(all_seeds[0])
    evaluation = Evaluation(trial, backtest(trial, task, methods, moment, all_seeds), moment)
    labels = pl.DataFrame([label for label, _ in plan.variants]).with_columns(method=pl.Series(names))
    table = plan.tabulate(Findings(labels, methods, task, evaluation, kinds)).drop("method", strict=False)
    if out is not None:
        write_table(table, out)
    return table


def _plan(preset: str | None, vary: Mapping[str, Sequence[Any]] | None) -> Preset:
    if (preset is None) == (not vary) or preset not in (None, *PRESETS):
        raise InputError(f"Give either --vary NAME=VALUE,VALUE or a --preset, which is one of: {', '.join(PRESETS)}.")
    if preset is not None:
        return PRESETS[preset]
    for name, values in (vary or {}).items():
        if isinstance(values, str) or not hasattr(values, "__len__") or not len(values):
            raise InputError(f"To vary {name!r}, give a list of values, not {values!r}.")
    return varying(vary or {})


def _categories(source: TableSource) -> pl.DataFrame:
    """`app, category`, with the last row for each app."""
    table = read_table(source)
    columns = {key(name): name for name in table.columns}
    if not {"app", "category"} <= columns.keys():
        raise InputError(f"The --categories table needs the columns app and category. It has {listing(table.columns)}.")
    table = table.select(pl.col(columns[name]).cast(pl.String).alias(name) for name in ("app", "category"))
    return table.unique("app", keep="last")
