"""A PyTorch module as one ONNX graph, which takes inputs of any size."""

import io
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import onnx
import torch
from torch import Tensor, nn

from habitcast.apps.data.inputs import AXES, Vocabulary
from habitcast.apps.methods.neural.vectors import invent

OPSET = 18
#: The axes of each input and output whose length is free.
_FREE = {
    **{name: (*axes, f"{name}_fields") for name, axes in AXES.items()},
    **dict.fromkeys(("probabilities", "described", "standing"), AXES["apps"]),
    **dict.fromkeys(("context", "chosen"), AXES["queries"]),
    **dict.fromkeys(("change", "numbers", "lessons", "new_numbers", "new_lessons"), ("users",)),
}


def example_inputs(vocabulary: Vocabulary | None = None) -> dict[str, Tensor]:
    """The three inputs, with no axis of length one, which an exporter would take for fixed."""
    return {name: torch.from_numpy(array) for name, array in invent(40, 9, vocabulary, 2, 5)._asdict().items()}


def to_onnx(network: nn.Module, example: Mapping[str, Tensor], outputs: Sequence[str]) -> bytes:
    """Trace the network on the `example`, which names its inputs."""
    names, stream = [*example, *outputs], io.BytesIO()
    translations = {"aten::scatter_reduce": _scatter_max, "aten::index_add": _add_rows}
    for operator, translation in translations.items():
        torch.onnx.utils.register_custom_op_symbolic(operator, translation, OPSET)
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(
                network.cpu(),
                tuple(example.values()),
                stream,  # type: ignore[arg-type]
                dynamo=False,
                opset_version=OPSET,
                input_names=list(example),
                output_names=list(outputs),
                dynamic_axes={name: dict(enumerate(_FREE[name])) for name in names},
            )
    finally:
        for operator in translations:
            torch.onnx.utils.unregister_custom_op_symbolic(operator, OPSET)
    return _shortened(stream.getvalue(), keep=set(names))


def _add_rows(graph: Any, data: Any, _axis: Any, index: Any, rows: Any, *_: Any) -> Any:
    """`index_add` on the first axis. PyTorch's own translation loses rows that share an index."""
    column = graph.op("Unsqueeze", index, graph.op("Constant", value_t=torch.tensor([1])))
    return graph.op("ScatterND", data, column, rows, reduction_s="add")


def _scatter_max(graph: Any, data: Any, axis: Any, index: Any, values: Any, *_: Any) -> Any:
    """`scatter_reduce(..., "amax")` as one operator. PyTorch's own translation adds slow branches."""
    return graph.op("ScatterElements", data, index, values, axis_i=int(axis.node().t("value")), reduction_s="max")


def _shortened(graph: bytes, keep: set[str]) -> bytes:
    """Number the graph's values: the traced names are half the size of a small model."""
    model = onnx.load_from_string(graph)
    names = {name: name for name in [*keep, "", *(tensor.name for tensor in model.graph.initializer)]}
    graphs = [model.graph]
    for part in graphs:
        for value in [*part.input, *part.output]:
            names.setdefault(value.name, value.name)
        for node in part.node:
            graphs += [attribute.g for attribute in node.attribute if attribute.HasField("g")]
    for node in (node for part in graphs for node in part.node):
        node.ClearField("name")
        for values in (node.input, node.output):
            values[:] = [names.setdefault(name, f"v{len(names)}") for name in values]
    return bytes(model.SerializeToString())
