"""A PyTorch module as one ONNX graph, which takes inputs of any size.

This uses the tracer, which PyTorch has deprecated. In 2.13, the `torch.export` route takes 30 seconds for `ctr-rad`
where this takes half of one, and its shape solver rejects `habit`'s slices for consecutive queries as inconsistent.
"""

import io
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import onnx
import torch
from onnx import compose, helper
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


def example_inputs(vocabulary: Vocabulary | None = None, queries: int = 5) -> dict[str, Tensor]:
    """The three inputs, to trace with."""
    return {name: torch.from_numpy(array) for name, array in invent(40, 9, vocabulary, 2, queries)._asdict().items()}


def to_onnx(network: nn.Module, example: Mapping[str, Tensor], outputs: Sequence[str]) -> bytes:
    """Trace the network on the `example`, which names its inputs."""
    return serialised(trace(network, example, outputs))


def trace(network: nn.Module, example: Mapping[str, Tensor], outputs: Sequence[str]) -> onnx.ModelProto:
    """`to_onnx`, as a graph that can be joined with others."""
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
    return onnx.load_from_string(stream.getvalue())


def either_count(network: nn.Module, outputs: Sequence[str]) -> onnx.ModelProto:
    """A network that goes one way for a single query and another for several, as both traces under one `If`."""
    single, several = (trace(network, example_inputs(queries=count), outputs) for count in (1, 5))
    branches = {}
    for name, model in (("then_branch", single), ("else_branch", several)):
        branch = compose.add_prefix_graph(model.graph, name, rename_inputs=False)
        del branch.input[:]
        branches[name] = branch
    nodes = [
        helper.make_node("Shape", ["queries"], ["count"], start=1, end=2),
        helper.make_node("Constant", [], ["one"], value_ints=[1]),
        helper.make_node("Equal", ["count", "one"], ["single"]),
        helper.make_node("If", ["single"], outputs, **branches),
    ]
    graph = helper.make_graph(nodes, "either", several.graph.input, several.graph.output)
    return helper.make_model(graph, opset_imports=several.opset_import, ir_version=several.ir_version)


def joined(first: onnx.ModelProto, second: onnx.ModelProto) -> onnx.ModelProto:
    """`second`, run on the outputs of `first`."""
    second = compose.add_prefix(second, "second", rename_outputs=False)
    return compose.merge_models(first, second, [(value.name, f"second{value.name}") for value in first.graph.output])


def _add_rows(graph: Any, data: Any, _axis: Any, index: Any, rows: Any, *_: Any) -> Any:
    """`index_add` on the first axis. PyTorch's own translation loses rows that share an index."""
    column = graph.op("Unsqueeze", index, graph.op("Constant", value_t=torch.tensor([1])))
    return graph.op("ScatterND", data, column, rows, reduction_s="add")


def _scatter_max(graph: Any, data: Any, axis: Any, index: Any, values: Any, *_: Any) -> Any:
    """`scatter_reduce(..., "amax")` as one operator. PyTorch's own translation adds slow branches."""
    return graph.op("ScatterElements", data, index, values, axis_i=int(axis.node().t("value")), reduction_s="max")


def serialised(model: onnx.ModelProto) -> bytes:
    """The file. Its values are numbered, as the traced names are half the size of a small model."""
    graphs = [model.graph]
    for part in graphs:
        graphs += [attribute.g for node in part.node for attribute in node.attribute if attribute.HasField("g")]
    kept = [value.name for part in graphs for value in [*part.input, *part.output, *part.initializer]]
    names = {name: name for name in ["", *kept]}
    for part in graphs:
        del part.value_info[:]
        for node in part.node:
            node.ClearField("name")
            for values in (node.input, node.output):
                values[:] = [names.setdefault(name, f"v{len(names)}") for name in values]
    return bytes(model.SerializeToString())
