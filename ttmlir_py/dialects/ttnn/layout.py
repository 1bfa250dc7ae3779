"""Ops on where a tensor lies and how it is stored. The result's type says what each one does."""

from collections.abc import Sequence

from ttmlir_py.dialects import codecs
from ttmlir_py.dialects.op import Axis, operand, param, require
from ttmlir_py.dialects.ttnn.base import TTNNOp
from ttmlir_py.dialects.types import shape_of, spec_of
from ttmlir_py.hardware.tensors import Space


class DeallocateOp(TTNNOp):
    """Drops a tensor. Its buffer is freed with its last view, or at once under `force`."""

    name = "ttnn.deallocate"
    RESULTS = 0
    input = operand()
    force = param(codecs.BOOL, False)


class LayoutOp(TTNNOp):
    """Keeps the shape and, unless the type changes, the values."""

    input = operand()

    def axes(self) -> Sequence[Axis]:
        return [Axis(size, (dim,), (dim,)) for dim, size in enumerate(shape_of(self.input))]


class ToLayoutOp(LayoutOp):
    """Tilizes or untilizes, to the result's layout, element type and memory."""

    name = "ttnn.to_layout"


class ToMemoryConfigOp(LayoutOp):
    """Copies between DRAM and L1, interleaved or sharded."""

    name = "ttnn.to_memory_config"


class ToDeviceOp(LayoutOp):
    """Uploads a tensor from the host."""

    name = "ttnn.to_device"
    TAKES_DEVICE = True

    def check(self) -> None:
        space = spec_of(self.result).space
        require(space is not Space.HOST, f"result must be on the device, but is in {space}")


class FromDeviceOp(LayoutOp):
    """Downloads a tensor to the host."""

    name = "ttnn.from_device"

    def check(self) -> None:
        space = spec_of(self.result).space
        require(space in (Space.HOST, None), f"result must be on the host, but is in {space}")
