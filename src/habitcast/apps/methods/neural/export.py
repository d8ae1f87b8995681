"""A PyTorch module as one ONNX graph, with the same three inputs at any size."""

import io
import warnings
from typing import Any

import onnx
import torch
from torch import Tensor, nn

from habitcast.apps.data.inputs import AXES

OPSET = 18


def to_onnx(network: nn.Module, example: tuple[Tensor, ...]) -> bytes:
    """Trace the network. The newer `torch.export` route takes 25 times as long, and fixes some dynamic axes."""
    axes = {**AXES, "probabilities": AXES["apps"]}
    stream = io.BytesIO()
    torch.onnx.utils.register_custom_op_symbolic("aten::scatter_reduce", _scatter_max, OPSET)
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(
                network.cpu(),
                example,
                stream,  # type: ignore[arg-type]
                dynamo=False,
                opset_version=OPSET,
                input_names=list(AXES),
                output_names=["probabilities"],
                dynamic_axes={name: dict(enumerate(names)) for name, names in axes.items()},
            )
    finally:
        torch.onnx.utils.unregister_custom_op_symbolic("aten::scatter_reduce", OPSET)
    return _shortened(stream.getvalue(), keep=set(axes))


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
