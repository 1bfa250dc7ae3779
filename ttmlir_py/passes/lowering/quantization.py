"""Quantizing ops as float32 arithmetic. It is emitted while the types still hold their scales."""

from collections.abc import Sequence

from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.builder import Builder
from ttmlir_py.dialects.types import shape_of, spec_of
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.params import Params
from ttmlir_py.hardware.tensors import Shape


def quantization_arithmetic(op: ttir.QuantizationOp, b: Builder) -> SSAValue:
    """The op's result, as float32."""
    source, target = op.params["source"], op.params["target"]
    given = tuple(op.operands)[1:]
    x = b.cast(op.input, DataType.F32)
    if source is not None:
        scale, zero = _scale_and_zero(op, b, source, given[:2])
        x = b(ttir.MultiplyOp, x if zero is None else b(ttir.SubtractOp, x, zero), scale)
    if target is not None:
        scale, zero = _scale_and_zero(op, b, target, given[-2:])
        x = b(ttir.RoundOp, b(ttir.DivOp, x, scale))
        x = x if zero is None else b(ttir.AddOp, x, zero)
        least, most = map(float, target["limits"])
        x = b(ttir.ClampScalarOp, x, min=least, max=most)
    return x


def _scale_and_zero(
    op: ttir.QuantizationOp, b: Builder, side: Params, given: Sequence[SSAValue]
) -> tuple[SSAValue, SSAValue | None]:
    """Both in shapes that broadcast against the input. A zero point known to be zero is None."""
    rank = len(shape_of(op.input))
    axis = op.params["axis"] if given else side["axis"]

    def shape(count: int) -> Shape:
        return tuple(count if dim == axis else 1 for dim in range(rank))

    def constant(values: Sequence[float]) -> SSAValue:
        return b.numbers(list(map(float, values)), shape(len(values)), DataType.F32)

    if given:
        scale, zero = (b.reshape(b.cast(v, DataType.F32), shape(spec_of(v).volume)) for v in given)
        return scale, zero
    zeros = side["zero_points"]
    return constant(side["scales"]), constant(zeros) if any(zeros) else None
