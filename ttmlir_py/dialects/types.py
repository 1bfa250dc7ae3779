"""Tensor types as `TensorSpec`s, and back. A type keeps its spec, so asking for it is cheap."""

from functools import lru_cache
from typing import Any

from xdsl.dialects import builtin
from xdsl.dialects.builtin import IntegerType, NoneAttr, Signedness, TensorType
from xdsl.ir import Attribute, Data, SSAValue, TypeAttribute

from ttmlir_py.dialects.attributes.layout import SCALAR_TYPES, LayoutAttr, tile_text
from ttmlir_py.dialects.attributes.quantization import Quantization, QuantizedType
from ttmlir_py.dialects.attributes.syntax import WholeText
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.tensors import Shape, TensorSpec


class TileType(WholeText, Data[DataType], TypeAttribute):
    """The element type of a tensor of block floats, which exist only as tiles."""

    name = "ttcore.tile"

    def text(self) -> str:
        return tile_text(self.data)


class DeviceType(WholeText, Data[None], TypeAttribute):
    name = "ttnn.device"

    def text(self) -> str:
        return f"!{self.name}"


DEVICE = DeviceType(None)

_FLOATS = {
    DataType.F32: builtin.f32,
    DataType.BF16: builtin.bf16,
    DataType.F16: builtin.f16,
    DataType.F64: builtin.f64,
}


def element_type(dtype: DataType, is_placed: bool = False) -> Attribute:
    """Signed integers are signless in TTIR, and signed once placed, as upstream has them."""
    if dtype.is_float:
        return TileType(dtype) if dtype.is_block_float else _FLOATS[dtype]
    if dtype is DataType.BOOL:
        return builtin.i1
    if dtype.startswith("u"):
        return IntegerType(dtype.bits, Signedness.UNSIGNED)
    return IntegerType(dtype.bits, Signedness.SIGNED if is_placed else Signedness.SIGNLESS)


def dtype_of_element(element: Attribute) -> DataType | None:
    if isinstance(element, QuantizedType):
        return element.data.storage
    return element.data if isinstance(element, TileType) else SCALAR_TYPES.get(str(element))


@lru_cache(maxsize=1 << 16)
def tensor_type(spec: TensorSpec, quantization: Quantization | None = None) -> TensorType[Any]:
    is_placed = spec.memory is not None
    element = QuantizedType(quantization) if quantization else element_type(spec.dtype, is_placed)
    type = TensorType(element, spec.shape, LayoutAttr(spec) if is_placed else NoneAttr())
    vars(type)["spec"] = spec
    return type


def spec_of_type(type: Attribute) -> TensorSpec:
    """For types made by `tensor_type`, as all those that the parser reads are."""
    return type.spec  # pyright: ignore[reportAttributeAccessIssue]


def spec_of(value: SSAValue) -> TensorSpec:
    return value._type.spec  # pyright: ignore[reportAttributeAccessIssue]


def shape_of(value: SSAValue) -> Shape:
    return value._type.spec.shape  # pyright: ignore[reportAttributeAccessIssue]


def dtype_of(value: SSAValue) -> DataType:
    """For a quantised tensor, its storage type."""
    return value._type.spec.dtype  # pyright: ignore[reportAttributeAccessIssue]


def is_tensor(value: SSAValue) -> bool:
    return type(value._type) is TensorType


def quantization_of(value: SSAValue) -> Quantization | None:
    element = getattr(value.type, "element_type", None)
    return element.data if isinstance(element, QuantizedType) else None


def retype(value: SSAValue, spec: TensorSpec) -> None:
    """Changes a result's or an argument's type in place, keeping its uses and its location."""
    value._type = tensor_type(spec)
