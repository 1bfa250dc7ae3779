"""Ops on where a tensor lies and how it is stored. The result's type says what each one does."""

from collections.abc import Sequence
from math import prod
from typing import Self

from ttmlir_py.dialects import codecs
from ttmlir_py.dialects.op import Axis, operand, param, require
from ttmlir_py.dialects.ttnn.base import TTNNOp
from ttmlir_py.dialects.types import DEVICE, shape_of, spec_of
from ttmlir_py.hardware.tensors import Space


class GetDeviceOp(TTNNOp):
    """The open device, for the ops that make a tensor on it."""

    name = "ttnn.get_device"
    mesh_shape = param(codecs.MESH_SHAPE, None)
    mesh_offset = param(codecs.MESH_OFFSET, None)

    @classmethod
    def of(cls, mesh_shape: Sequence[int]) -> Self:
        rows, columns = prod(mesh_shape[:-1]), prod(mesh_shape[-1:])
        properties = {
            "mesh_offset": codecs.MESH_OFFSET.encode((0, 0)),
            "mesh_shape": codecs.MESH_SHAPE.encode((rows, columns)),
        }
        return cls.create(result_types=[DEVICE], properties=properties)

    def verify_(self) -> None:
        gives_device = list(self.result_types) == [DEVICE]
        require(gives_device and not self.operands, "takes no operand and gives one !ttnn.device")
        _ = self.params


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
