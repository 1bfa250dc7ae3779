"""TTNN: tensors made from attributes alone."""

from collections.abc import Sequence

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.codecs import SHAPE
from ttmlir_py.dialects.op import format_shape, param, require
from ttmlir_py.dialects.ttnn.base import TTNNOp
from ttmlir_py.dialects.types import shape_of
from ttmlir_py.hardware.tensors import Shape


class DeviceCreationOp(TTNNOp):
    TAKES_DEVICE = True


class FullOp(DeviceCreationOp, ttir.FullOp):
    name = "ttnn.full"
    shape = param(SHAPE)


class ZerosOp(DeviceCreationOp, ttir.ZerosOp):
    name = "ttnn.zeros"
    shape = param(SHAPE)


class OnesOp(DeviceCreationOp, ttir.OnesOp):
    name = "ttnn.ones"
    shape = param(SHAPE)


class EmptyOp(DeviceCreationOp, ttir.CreationOp):
    """A tensor whose elements may be anything."""

    name = "ttnn.empty"
    shape = param(SHAPE)

    def result_shapes(self) -> Sequence[Shape]:
        return [self.shape]


class ConstantOp(TTNNOp, ttir.ConstantOp):
    name = "ttnn.constant"


class ArangeOp(DeviceCreationOp, ttir.RangeOp):
    """Counts from `start` towards `end`, in a tensor of one dimension."""

    name = "ttnn.arange"

    def check(self) -> None:
        shape = shape_of(self.result)
        require(len(shape) == 1, f"result must have one dimension, but is {format_shape(shape)}")
        self.check_length(shape[0])


class RandOp(DeviceCreationOp, ttir.RandOp):
    name = "ttnn.rand"
    size = param(SHAPE)
