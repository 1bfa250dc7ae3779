"""TTIR: conversions to and from quantized types, which hold `x / scale + zero_point`."""

from functools import cached_property
from typing import ClassVar

from xdsl.ir import SSAValue

from ttmlir_py.dialects.codecs import I32
from ttmlir_py.dialects.op import TensorOp, format_shape, operand, param, require
from ttmlir_py.dialects.types import dtype_of, quantization_of, shape_of
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.params import Params


def integer_limits(dtype: DataType) -> tuple[int, int]:
    """The least and the greatest value of an integer type."""
    if dtype.startswith("si"):
        return -(1 << dtype.bits - 1), (1 << dtype.bits - 1) - 1
    return 0, (1 << dtype.bits) - 1


def _scaling(value: SSAValue) -> Params | None:
    quantization = quantization_of(value)
    if quantization is None:
        return None
    limits = quantization.limits or integer_limits(quantization.storage)
    # The arithmetic is float32, so the upper limit is rounded down to a number that it holds.
    spare_bits = max(limits[1].bit_length() - 24, 0)
    return Params(
        scales=quantization.scales,
        zero_points=quantization.zero_points,
        axis=quantization.axis,
        limits=(limits[0], limits[1] >> spare_bits << spare_bits),
    )


class QuantizationOp(TensorOp):
    """Its `params` also hold `source` and `target`: the figures in its types, where given."""

    FROM_QUANTIZED: ClassVar[bool] = True
    TO_QUANTIZED: ClassVar[bool] = True

    input = operand()

    @cached_property
    def params(self) -> Params:
        return super().params.updated(source=_scaling(self.input), target=_scaling(self.result))

    def check(self) -> None:
        self._check_type("input", self.input, self.FROM_QUANTIZED)
        self._check_type("result", self.result, self.TO_QUANTIZED)

    def _check_type(self, role: str, value: SSAValue, is_quantized: bool) -> None:
        quantization, dtype = quantization_of(value), dtype_of(value)
        if not is_quantized:
            require(dtype.is_float, f"{role} must have a float type, but has {dtype}")
            return
        require(quantization, f"{role} must have a quantized type, but has {dtype}")
        assert quantization is not None
        least, most = quantization.limits or integer_limits(dtype)
        for point in quantization.zero_points:
            require(
                least <= point <= most,
                f"zero point {point} of the {role} is outside its range, {least} to {most}",
            )


class UnrolledQuantizationOp(QuantizationOp):
    """Takes scales and zero points as operands: one each, or one for each index along `axis`."""

    axis = param(I32, None)

    def check(self) -> None:
        super().check()
        shape, axis = shape_of(self.input), self.axis
        require(
            axis is None or 0 <= axis < len(shape),
            f"axis {axis} is out of range for a tensor of rank {len(shape)}",
        )
        count = 1 if axis is None else shape[axis]
        for value in self.operands[1:]:
            require(
                shape_of(value) in ((), (1,), (count,)),
                f"scales and zero points must have {count} element(s), "
                f"but one is {format_shape(shape_of(value))}",
            )


class QuantizeOp(QuantizationOp):
    """`round(x / scale) + zero_point`, clamped to the result's range. Ties round to even."""

    name = "ttir.quantize"
    FROM_QUANTIZED = False


class DequantizeOp(QuantizationOp):
    """`(x - zero_point) * scale`."""

    name = "ttir.dequantize"
    TO_QUANTIZED = False


class RequantizeOp(QuantizationOp):
    """Dequantizes by the input's type, and quantizes by the result's."""

    name = "ttir.requantize"


class QuantizeUnrolledOp(UnrolledQuantizationOp):
    """`quantize`, with the scale and the zero point as operands."""

    name = "ttir.quantize_unrolled"
    FROM_QUANTIZED = False
    scale = operand()
    zero_point = operand()


class DequantizeUnrolledOp(UnrolledQuantizationOp):
    """`dequantize`, with the scale and the zero point as operands."""

    name = "ttir.dequantize_unrolled"
    TO_QUANTIZED = False
    scale = operand()
    zero_point = operand()


class RequantizeUnrolledOp(UnrolledQuantizationOp):
    """`requantize`, with both scales and both zero points as operands."""

    name = "ttir.requantize_unrolled"
    in_scale = operand()
    in_zero_point = operand()
    out_scale = operand()
    out_zero_point = operand()
