"""A `habit` model as one file for the phone library. docs/device-files.md lists its fields."""

import io
import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from habitcast.apps.data.inputs import MINUTE_MS
from habitcast.apps.device import policies
from habitcast.apps.device.files.container import Field, Layout, pack
from habitcast.apps.device.forecasts import DeviceModel, ModelSource
from habitcast.apps.device.reading.values import SPAN
from habitcast.apps.methods.runtime import GRAPH, TABLES, WEIGHTS, OnnxNetwork
from habitcast.core.errors import InputError
from habitcast.core.storage.atomic import PathLike, located, writing
from habitcast.log.formats import android
from habitcast.log.values.names import COVERED_MINUTES

MODEL = Layout(b"HABITMOD", 1)


def export(model: ModelSource = None, *, out: PathLike) -> None:
    """Write a `habit` model as one small file, for the phone library's `Ranker.load`.

    The file holds the weights and every table that goes with them, and nothing about the users of the training log.

    Args:
        model: What `train` returned, or a model folder. By default, the built-in weights.
        out: The file to write.

    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     export(out=pathlib.Path(folder, "model.bin"))
    """
    content = pack(MODEL, exported_fields(DeviceModel.open(model)))
    target = located(out)
    if target.is_dir():
        raise InputError(f"{out} is a folder. Give --out the name of a file, such as model.bin.")
    if target.is_file() and target.stat().st_size:
        with target.open("rb") as earlier:
            if earlier.read(len(MODEL.magic)) != MODEL.magic:
                raise InputError(f"{out} exists, and is not an exported model. Give --out another name.")
    with writing(out) as stream:
        stream.write(content)


def exported_fields(model: DeviceModel) -> dict[str, Field]:
    """All that the phone library needs to know of a model."""
    files, learner = model.saved.files, OnnxNetwork(model.saved).learner
    if TABLES not in files or not learner:
        method = model.saved.manifest["method"]
        remedy = "Train it again with this version, or run" if method in ("habit", "built-in") else "Run"
        raise InputError(
            f"The phone library cannot run this `{method}` model, but only a current `habit`. "
            f"{remedy} the {GRAPH} in its folder with ONNX Runtime (docs/onnx.md)."
        )
    tables = json.loads(files[TABLES])
    with np.load(io.BytesIO(files[WEIGHTS]), allow_pickle=False) as layers:
        weights = np.concatenate([layers[name].ravel() for name in tables["layers"]], dtype=np.float16, casting="safe")
    tables["hidden"], tables["middle"] = tables["layers"]["middle"]["shape"]
    tables["layers"] = {name: {"rate": layer["rate"]} for name, layer in tables["layers"].items()}
    use = {
        "fingerprint": learner.fingerprint,
        "learns": model.learns,
        "merge_repeats": model.merge_repeats,
        "earliest_ms": SPAN.start,
        "latest_ms": SPAN.stop,
        "covered_ms": COVERED_MINUTES * MINUTE_MS,
        "row_margin": policies.ROW_MARGIN,
        "preload_margin": policies.PRELOAD_MARGIN,
        "android": {"home": android.HOME, "overlay": android.OVERLAY},
    }
    lists = {"home": model.home, "ignored": model.ignored, "trusted": model.trusted}
    return {**dict(_flat(tables | use)), **lists, "weights": weights}


def _flat(entries: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Field]]:
    """Nested JSON as fields. A table of named rows gives a field of the names, and one for each column."""
    for key, value in entries.items():
        if not isinstance(value, dict):
            yield prefix + key, _column(value if isinstance(value, list) else [value])
        elif isinstance(first := next(iter(value.values())), dict):
            yield key, list(value)
            yield from ((f"{key}.{column}", _column([row[column] for row in value.values()])) for column in first)
        else:
            yield from _flat(value, f"{key}.")


def _column(cells: list[Any]) -> Field:
    if any(isinstance(cell, str | list) for cell in cells):
        return [cell if isinstance(cell, str) else " ".join(cell) for cell in cells]
    return np.array(cells, np.float64)
