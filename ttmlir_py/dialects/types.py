"""Tensor types as `TensorSpec`s, and back."""

from functools import cache
from typing import Any

from xdsl.dialects import builtin
from xdsl.dialects.builtin import IntegerType, Signedness, TensorType
from xdsl.ir import Attribute, SSAValue

from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.tensors import Shape, TensorSpec

_ELEMENT_TYPES: dict[DataType, Attribute] = {
    DataType.F32: builtin.f32,
    DataType.BF16: builtin.bf16,
    DataType.F16: builtin.f16,
    DataType.F64: builtin.f64,
    DataType.BOOL: builtin.i1,
    **{DataType(f"si{bits}"): IntegerType(bits) for bits in (8, 16, 32, 64)},
    **{DataType(f"u{bits}"): IntegerType(bits, Signedness.UNSIGNED) for bits in (8, 16, 32, 64)},
}
_DATA_TYPES = {element: dtype for dtype, element in _ELEMENT_TYPES.items()}


@cache
def tensor_type(spec: TensorSpec) -> TensorType[Any]:
    return TensorType(_ELEMENT_TYPES[spec.dtype], spec.shape)


def spec_of_type(type: Attribute) -> TensorSpec:
    assert isinstance(type, TensorType)
    return TensorSpec(type.get_shape(), _DATA_TYPES[type.element_type])


def spec_of(value: SSAValue) -> TensorSpec:
    return spec_of_type(value.type)


def shape_of(value: SSAValue) -> Shape:
    return spec_of(value).shape


def dtype_of(value: SSAValue) -> DataType:
    return spec_of(value).dtype
