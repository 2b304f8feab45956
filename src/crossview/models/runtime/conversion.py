"""Export a torch module as a weightless OpenVINO graph. This needs the torch extra.

`torch.export` turns each of a module's weights into an input of its graph. They stay inputs here,
under their names in the model's files, until `weightless.filled` puts the values in.
"""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import openvino as ov
import openvino.opset13 as ops
import torch
from openvino.frontend.pytorch import ConversionExtension
from openvino.frontend.pytorch.fx_decoder import TorchFXPythonDecoder
from torch import Tensor, nn
from torch.export import Dim, ExportedProgram
from torch.export.graph_signature import InputKind

from crossview.configs import FeatureLayer
from crossview.models.parts import NetworkPart, Tower
from crossview.models.runtime.probes import probe_inputs
from crossview.models.runtime.torch_runtime import graph_of
from crossview.models.runtime.weightless import WEIGHT_PREFIX, replace_input

# Torch orders an LSTM's gates as input, forget, cell, output. OpenVINO swaps the first two.
_OPENVINO_GATE_ORDER = (1, 0, 2, 3)


def convert_part(part: Tower | NetworkPart, feature_layer: FeatureLayer) -> ov.Model:
    """Return the weightless graph of a tower up to a feature layer, or of a whole network.

    A tower's graph takes one row at a time, as fixed shapes fuse best. A network's takes any
    number of rows, and sequences of any length that `padded` can give.
    """
    module = graph_of(part, feature_layer)
    probes = probe_inputs(part)
    if isinstance(part, NetworkPart):
        return convert_module(module, probes, "network.", free_axes=(0, 1))
    return convert_module(module, [rows[:1] for rows in probes], "tower.")


@torch.no_grad()
def convert_module(
    module: nn.Module,
    examples: Sequence[np.ndarray],
    weights_under: str = "",
    free_axes: Sequence[int] = (),
) -> ov.Model:
    """Return a module's weightless graph.

    Args:
        examples: an array for each input of the module. Only their shapes and types matter.
        weights_under: the start of the weights' names in the module, which the files' names lack.
        free_axes: the axes that may have any size, in every input. The others are fixed.
    """
    _make_lstms_exportable(module)
    inputs = tuple(torch.tensor(example) for example in examples)
    shapes: Any = torch.export.ShapesCollection()
    for tensor in inputs:
        shapes[tensor] = {axis: Dim.DYNAMIC for axis in free_axes if axis < tensor.ndim}
    program = torch.export.export(module, inputs, dynamic_shapes=shapes)

    decoder = TorchFXPythonDecoder(program.graph_module)
    graph = ov.convert_model(decoder, extension=_missing_rules())
    _name_weights(graph, program, weights_under)
    return graph


def _name_weights(graph: ov.Model, program: ExportedProgram, weights_under: str) -> None:
    """Mark the inputs that stand for weights, and build in the constants that no file holds."""
    specifications = {spec.arg.name: spec for spec in program.graph_signature.input_specs}
    for graph_input in graph.get_parameters():
        # An input also has the names of the operations on it that turned out to do nothing.
        (input_name,) = graph_input.output(0).get_names() & specifications.keys()
        specification = specifications[input_name]
        if specification.kind == InputKind.USER_INPUT:
            continue
        name = str(specification.target)
        if not graph_input.output(0).get_target_inputs():  # a weight above the feature layer
            graph.remove_parameter(graph_input)
        elif name in program.constants:
            constant: Any = program.constants[name]
            replace_input(graph, graph_input, ops.constant(constant.numpy()))
        else:
            graph_input.set_friendly_name(WEIGHT_PREFIX + name.removeprefix(weights_under))


def _missing_rules() -> list[ConversionExtension]:
    """Return rules for the operations of our networks that OpenVINO's converter does not know."""
    rules: dict[str, Any] = {
        "crossview.lstm.default": _convert_lstm,
        "aten.mT.default": _convert_matrix_transpose,
        # Arithmetic on the size of a free axis is known by how its Python function prints.
        str(operator.mod): partial(_convert_arithmetic, ops.floor_mod),
        str(torch.sym_max): partial(_convert_arithmetic, ops.maximum),
        str(torch.sym_min): partial(_convert_arithmetic, ops.minimum),
    }
    return [ConversionExtension(operation, rule) for operation, rule in rules.items()]


def _convert_arithmetic(operation: Callable[..., ov.Node], context: Any) -> list[ov.Output]:
    left = ops.convert(context.get_input(0), np.int64)
    right = ops.convert(context.get_input(1), np.int64)
    return operation(left, right).outputs()


def _convert_matrix_transpose(context: Any) -> list[ov.Output]:
    """Build torch's `.mT`, which swaps the last two axes."""
    values = context.get_input(0)
    *batch_axes, rows, columns = range(values.get_partial_shape().rank.get_length())
    return ops.transpose(values, np.array([*batch_axes, columns, rows])).outputs()


# `torch.export` follows an LSTM step by step, which would fix the length of its sequences. So it is
# shown an operation that it cannot look into, and that becomes OpenVINO's own LSTM.


@torch.library.custom_op("crossview::lstm", mutates_args=())
def _lstm(values: Tensor, input_weights: Tensor, state_weights: Tensor, bias: Tensor) -> Tensor:
    raise NotImplementedError("This operation is only exported; torch never runs it.")


@_lstm.register_fake
def _lstm_output(
    values: Tensor, input_weights: Tensor, state_weights: Tensor, bias: Tensor
) -> Tensor:
    batch, length, _ = values.shape
    return values.new_empty(batch, length, state_weights.shape[1])


class _ExportableLstm(nn.Module):
    """Stands in for an `nn.LSTM` of one layer and one direction, with the same weights."""

    def __init__(self, lstm: nn.LSTM) -> None:
        super().__init__()
        if lstm.num_layers > 1 or lstm.bidirectional or not lstm.batch_first:
            raise NotImplementedError("Only a batch-first LSTM of one layer and way is converted.")
        self.weight_ih_l0: Any = lstm.weight_ih_l0
        self.weight_hh_l0: Any = lstm.weight_hh_l0
        self.bias_ih_l0: Any = lstm.bias_ih_l0
        self.bias_hh_l0: Any = lstm.bias_hh_l0

    def forward(self, values: Tensor) -> tuple[Tensor, None]:
        """Return the states (B, N, W) for values (B, N, F), and None for the final state."""
        bias = self.bias_ih_l0 + self.bias_hh_l0
        return _lstm(values, self.weight_ih_l0, self.weight_hh_l0, bias), None


def _make_lstms_exportable(module: nn.Module) -> None:
    for name, layer in list(module.named_modules()):
        if isinstance(layer, nn.LSTM):
            module.set_submodule(name, _ExportableLstm(layer))


def _convert_lstm(context: Any) -> list[ov.Output]:
    """Build OpenVINO's LSTM from the inputs of `_lstm`. Shapes: B batch, N steps, W width."""
    values = context.get_input(0)
    input_weights = context.get_input(1)
    state_weights = context.get_input(2)
    bias = context.get_input(3)
    width = state_weights.get_partial_shape()[1].get_length()

    gate_rows = np.arange(4 * width).reshape(4, width)
    row_order = gate_rows[list(_OPENVINO_GATE_ORDER)].reshape(1, -1)  # the 1 is the direction

    shape = ops.shape_of(values)
    batch = ops.gather(shape, np.array([0]), 0)
    length = ops.gather(shape, np.array([1]), 0)
    state_shape = ops.concat([batch, ops.constant(np.array([1, width]))], 0)
    zero_state = ops.broadcast(np.float32(0), state_shape)
    lstm = ops.lstm_sequence(
        values,
        zero_state,
        zero_state,
        ops.broadcast(length, batch),
        ops.gather(input_weights, row_order, 0),
        ops.gather(state_weights, row_order, 0),
        ops.gather(bias, row_order, 0),
        width,
        "forward",
    )
    return ops.squeeze(lstm.output(0), np.array([1])).outputs()  # (B, 1, N, W) → (B, N, W)
