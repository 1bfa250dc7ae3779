"""The table from ATen ops to TTIR, and the builder that its functions are given."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.fx import Node
from xdsl.ir import Block, SSAValue

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.op import TensorOp
from ttmlir_py.dialects.types import dtype_of, shape_of
from ttmlir_py.frontends.building import MovementBuilder
from ttmlir_py.frontends.torch_tensors import from_torch
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.tensors import Shape, TensorSpec
from ttmlir_py.numerics.arrays import to_dense
from ttmlir_py.registry import Registry

Operand = SSAValue | float
Results = SSAValue | Sequence[SSAValue]

CONVERTERS = Registry[str, Callable[..., Results]]("ttmlir_py.frontends.pytorch.ops")
converts = CONVERTERS.register
"""Files a function under ATen names: `add` for every overload, or `max.dim` for one.

It takes a `NodeBuilder` and then all the op's arguments in order. The importer gives its results
the element types and shapes that PyTorch says, so it need not cast or reshape them.
"""

_COMPLEX = "complex:"


def converts_complex(*names: str) -> Callable[[Any], Any]:
    """Like `converts`, for nodes that take or give a complex tensor."""
    return converts(*(_COMPLEX + name for name in names))


_DATA_TYPES = {
    torch.float32: DataType.F32,
    torch.bfloat16: DataType.BF16,
    torch.float16: DataType.F16,
    torch.float64: DataType.F64,
    torch.bool: DataType.BOOL,
    torch.int8: DataType.I8,
    torch.int16: DataType.I16,
    torch.int32: DataType.I32,
    torch.int64: DataType.I64,
    torch.uint8: DataType.U8,
    torch.uint16: DataType.U16,
    torch.uint32: DataType.U32,
    torch.uint64: DataType.U64,
}


class Unsupported(Exception):
    """An op cannot be converted. The message, if there is one, says in which case."""


def converter_for(op: Any, is_complex: bool = False) -> Callable[..., Results] | None:
    name, table = _COMPLEX * is_complex + str(op).removeprefix("aten."), CONVERTERS.entries
    return table.get(name) or table.get(name.rpartition(".")[0])


def as_sequence(results: Any) -> Sequence[Any]:
    return results if isinstance(results, tuple | list) else [results]


def data_type(dtype: torch.dtype) -> DataType:
    if dtype not in _DATA_TYPES:
        raise Unsupported(f"on {dtype}")
    return _DATA_TYPES[dtype]


def spec_like(tensor: Any) -> TensorSpec:
    """A number from `item()` stays a tensor, and a complex tensor is its `view_as_real`."""
    if isinstance(tensor, torch.SymInt | torch.SymFloat):
        return TensorSpec((), DataType.I64 if isinstance(tensor, torch.SymInt) else DataType.F64)
    if not isinstance(tensor, torch.Tensor):
        raise Unsupported("which gives no tensor")
    if not all(isinstance(size, int) for size in tensor.shape):
        raise Unsupported("whose shape depends on the data")
    if tensor.is_complex():
        return TensorSpec((*tensor.shape, 2), data_type(tensor.dtype.to_real()))
    return TensorSpec(tuple(tensor.shape), data_type(tensor.dtype))


class NodeBuilder(MovementBuilder):
    """Builds the TTIR for one node after another."""

    node: Node

    def __init__(self, block: Block) -> None:
        super().__init__(block)
        self.known: dict[SSAValue, torch.Tensor] = {}
        """The values that were worked out at compile time."""
        self.writable: set[SSAValue] = set()
        """The arguments that the model overwrites, and that only one op reads before."""

    @property
    def spec(self) -> TensorSpec:
        """The type of the node's first result."""
        return spec_like(as_sequence(self.node.meta["val"])[0])

    @property
    def shape(self) -> Shape:
        return self.spec.shape

    @property
    def dtype(self) -> DataType:
        return self.spec.dtype

    def example(self, index: int) -> Any:
        """An argument of the node as PyTorch saw it: a tensor without data, or a number."""
        argument = self.node.args[index]
        return argument.meta["val"] if isinstance(argument, Node) else argument

    def constant(self, tensor: torch.Tensor) -> SSAValue:
        """It shares the tensor's memory, if that is in row order."""
        tensor = _as_real(tensor)
        spec = spec_like(tensor)
        if spec.volume == 0:
            return self.full(spec.shape, 0, spec.dtype)
        if spec.volume == 1:
            return self.full(spec.shape, tensor.item(), spec.dtype)
        return self(ttir.ConstantOp, value=to_dense(from_torch(tensor)))

    def computed(self, tensor: torch.Tensor) -> SSAValue:
        """A constant that holds only once what it repeats along a dimension."""
        distinct = tensor = _as_real(tensor)
        for dim in range(tensor.ndim if tensor.numel() else 0):
            if _same_bits(distinct, (first := distinct.narrow(dim, 0, 1)).expand_as(distinct)):
                distinct = first
        value = self.broadcast(self.constant(distinct), tuple(tensor.shape))
        self.known[value] = tensor
        return value

    def operand(self, value: Operand, dtype: DataType, rank: int = 0) -> SSAValue:
        """A tensor or a number in `dtype`. As in PyTorch, an integer wraps around to fit."""
        if isinstance(value, SSAValue):
            return self.cast(value, dtype)
        if dtype is DataType.BOOL:
            value = bool(value)
        elif not dtype.is_float:
            least, most = ttir.integer_limits(dtype)
            value = (int(value) - least) % (most + 1 - least) + least
        return self.full((1,) * rank, value, dtype)

    def apply(
        self, cls: type[ttir.ElementwiseOp], *operands: Operand, dtype: DataType | None = None
    ) -> SSAValue:
        """An elementwise op on tensors and numbers, in `dtype` or else the first tensor's type."""
        tensors = [each for each in operands if isinstance(each, SSAValue)]
        dtype, rank = dtype or dtype_of(tensors[0]), max(len(shape_of(each)) for each in tensors)
        inputs = [self.operand(each, dtype, rank) for each in operands]
        return self(cls, *inputs, result=DataType.BOOL if cls.IS_PREDICATE else dtype)

    def where(self, condition: SSAValue, *choices: Operand, dtype: DataType) -> SSAValue:
        inputs = [self.operand(each, dtype, len(shape_of(condition))) for each in choices]
        return self(ttir.WhereOp, condition, *inputs, result=dtype)

    def scaled(self, value: SSAValue, factor: float) -> SSAValue:
        return value if factor == 1 else self.apply(ttir.MultiplyOp, value, factor)

    def widened(self, value: SSAValue) -> SSAValue:
        """In float32 at least, as PyTorch holds the steps within one op."""
        return value if dtype_of(value) is DataType.F64 else self.cast(value, DataType.F32)

    def several(self, cls: type[TensorOp], /, *inputs: SSAValue, **params: Any) -> list[SSAValue]:
        return list(self.emit(cls, inputs, params).results)

    def with_axis(self, value: SSAValue) -> SSAValue:
        """A scalar as a vector, since PyTorch lets ops name dimension 0 of one."""
        return self.reshape(value, shape_of(value) or (1,))


def _as_real(tensor: torch.Tensor) -> torch.Tensor:
    return torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor


def _same_bits(first: torch.Tensor, second: torch.Tensor) -> bool:
    return torch.equal(first, second) and torch.equal(first.signbit(), second.signbit())
