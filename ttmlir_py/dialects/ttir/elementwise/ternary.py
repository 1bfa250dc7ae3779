"""TTIR: functions of three elements."""

from collections.abc import Sequence

from ttmlir_py.dialects.op import operand
from ttmlir_py.dialects.ttir.elementwise.bases import ElementwiseOp
from ttmlir_py.dialects.types import dtype_of
from ttmlir_py.hardware.formats import DataType


class WhereOp(ElementwiseOp):
    """`second` where `first` is non-zero, and else `third`."""

    name = "ttir.where"
    first = operand()
    second = operand()
    third = operand()

    def result_dtypes(self) -> Sequence[DataType]:
        return [dtype_of(self.second)]


class ClampTensorOp(ElementwiseOp):
    """`minimum(maximum(input, min), max)`."""

    name = "ttir.clamp_tensor"
    input = operand()
    min = operand()
    max = operand()
