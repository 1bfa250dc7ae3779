"""Takes a bias, a scale and an activation into the product or convolution before them."""

from collections.abc import Iterator
from math import inf, prod

from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.types import dtype_of, shape_of, spec_of
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.tensors import Shape
from ttmlir_py.passes.rules import Rewriter, Rules, sole_producer
from ttmlir_py.passes.simplify.arithmetic import operand_orders
from ttmlir_py.passes.simplify.scalars import splat_value

EPILOGUES = Rules()

_AFFINE = (ttir.AddOp, ttir.SubtractOp, ttir.MultiplyOp, ttir.DivOp)
Layer = ttir.MatrixProduct | ttir.ConvolutionOp


def _layer(value: SSAValue, user: ttir.ElementwiseOp) -> Layer | None:
    """The layer that makes `value`, if it could make the user's result instead."""
    layer = sole_producer(value, ttir.MatrixProduct) or sole_producer(value, ttir.ConvolutionOp)
    if layer is None or layer.activation is not None or spec_of(value) != spec_of(user.result):
        return None
    is_uniform = all(dtype_of(operand) is dtype_of(value) for operand in layer.operands)
    has_columns = min(len(shape_of(operand)) for operand in layer.operands[:2]) > 1
    return layer if is_uniform and has_columns and dtype_of(value).is_float else None


def _channel_shape(layer: Layer) -> Shape:
    """The shape of one number for each output channel, as it broadcasts against the result."""
    shape = shape_of(layer.result)
    dim = layer.order[-1] if isinstance(layer, ttir.ConvolutionOp) else len(shape) - 1
    return ttir.with_entry((1,) * len(shape), dim, shape[dim])


def _with_channels(op: ttir.BinaryOp) -> Iterator[tuple[Layer, SSAValue]]:
    """The op as a layer and a number for each of its channels, or one for all."""
    for value, other in operand_orders(op):
        layer = _layer(value, op)
        if layer is None or dtype_of(other) is not dtype_of(value):
            continue
        if shape_of(other) == _channel_shape(layer) or prod(shape_of(other)) == 1:
            yield layer, other


def _bias(layer: Layer) -> SSAValue | None:
    return layer.inputs[2] if len(layer.inputs) > 2 else None


def _rebuilt(layer: Layer, weight: SSAValue, bias: SSAValue | None, b: Rewriter) -> SSAValue:
    cls = ttir.LinearOp if isinstance(layer, ttir.MatmulOp) and bias is not None else type(layer)
    inputs = [layer.operands[0], weight, bias][: len(cls.OPERANDS)]
    b.location = layer.location
    return b.emit(cls, inputs, layer.params, [spec_of(layer.result)], layer.attributes).result


@EPILOGUES.on(ttir.AddOp, ttir.SubtractOp)
def shift(op: ttir.BinaryOp, b: Rewriter) -> SSAValue | None:
    for layer, other in _with_channels(op):
        bias, shape = _bias(layer), _channel_shape(layer)
        is_plain = bias is None and isinstance(op, ttir.AddOp) and shape_of(other) == shape
        if not is_plain and not b.constants.issuperset([other, bias or other]):
            continue
        if bias is not None:
            other = b(type(op), bias, other)
        elif isinstance(op, ttir.SubtractOp):
            other = b(ttir.NegOp, other)
        other = b.broadcast(other, ttir.broadcast_shapes(shape_of(other), shape))
        return _rebuilt(layer, layer.operands[1], other, b)
    return None


@EPILOGUES.on(ttir.MultiplyOp, ttir.DivOp)
def scale(op: ttir.BinaryOp, b: Rewriter) -> SSAValue | None:
    """Scaling constant weights is done once, as when a batch norm follows a convolution."""
    for layer, other in _with_channels(op):
        weight, bias = layer.operands[1], _bias(layer)
        if isinstance(layer, ttir.ConvolutionOp):
            if layer.TRANSPOSED and layer.groups > 1:
                continue
            dim = int(layer.TRANSPOSED)
        else:
            dim = len(shape_of(weight)) - (2 if layer.transpose_b else 1)
        # Infinite weights would sum to NaN, where the result was to be infinite.
        is_unbounded = splat_value(other) in (0, inf, -inf)
        if is_unbounded or not b.constants.issuperset([weight, other, bias or other]):
            continue
        shape = ttir.with_entry((1,) * len(shape_of(weight)), dim, spec_of(other).volume)
        scaled = b(type(op), weight, b.reshape(other, shape))
        return _rebuilt(layer, scaled, None if bias is None else b(type(op), bias, other), b)
    return None


@EPILOGUES.on(ttir.TypecastOp)
def norm_in_f32(op: ttir.TypecastOp, b: Rewriter) -> SSAValue | None:
    """Flax applies a bf16 layer's batch norm in f32. Restated in bf16, it folds into the layer."""
    if (dtype_of(op.input), dtype_of(op.result)) != (DataType.F32, DataType.BF16):
        return None
    steps: list[ttir.BinaryOp] = []
    value = op.input
    while isinstance(step := sole_producer(value, ttir.BinaryOp), _AFFINE):
        steps.insert(0, step)
        value = step.lhs
    cast = sole_producer(value, ttir.TypecastOp)
    layer = None if cast is None else _layer(cast.input, op)
    if layer is None or not b.constants.issuperset([*layer.operands[1:], *(s.rhs for s in steps)]):
        return None
    if any(shape_of(step.rhs) != _channel_shape(layer) for step in steps):
        return None
    if any(dtype_of(step.lhs) is not DataType.F32 for step in steps):
        return None
    value = layer.result
    for step in steps:
        value = b(type(step), value, b.cast(step.rhs, DataType.BF16))
    return value


@EPILOGUES.on(ttir.UnaryOp)
def activation(op: ttir.UnaryOp, b: Rewriter) -> SSAValue | None:
    layer = _layer(op.input, op) if op.mnemonic in ttir.ACTIVATIONS else None
    if layer is None:
        return None
    b.location = layer.location
    return b.rebuild(layer, layer.inputs, spec_of(op.result), activation=op.mnemonic)
