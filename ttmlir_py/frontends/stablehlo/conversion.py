"""The table from StableHLO ops to TTIR, and the builder that its functions are given."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partialmethod
from math import prod
from typing import Any

from xdsl.ir import Region, SSAValue

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.attributes.dense import unpack
from ttmlir_py.dialects.op import require
from ttmlir_py.dialects.types import dtype_of, shape_of, spec_of
from ttmlir_py.frontends.building import Margins, MovementBuilder
from ttmlir_py.frontends.stablehlo.parser import HloOp
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.params import Dense
from ttmlir_py.hardware.shapes import with_entry
from ttmlir_py.hardware.tensors import Shape, TensorSpec
from ttmlir_py.passes.simplify.scalars import constant_array, splat_value
from ttmlir_py.registry import Registry

BOOL, I32, F32 = DataType.BOOL, DataType.I32, DataType.F32

Operand = SSAValue | float
Values = Sequence[SSAValue]

CONVERTERS = Registry[str, Callable[..., SSAValue | Values]]("ttmlir_py.frontends.stablehlo.ops")
converts = CONVERTERS.register
"""Files a function under op names, less `stablehlo.`, or under a custom call's `@target`.

It takes an `HloBuilder`, the operands, and as keywords those of the attributes that it names.
Its results are cast to the element types that the op declares.
"""


class Unsupported(Exception):
    """A valid op that cannot be converted. The message says in which case."""


class HloBuilder(MovementBuilder, ABC):
    """Builds the TTIR for `op`. A fill stays a `ttir.full`, so that its number is easily seen."""

    op: HloOp

    @abstractmethod
    def inline(self, region: Region, arguments: Values, elementwise: bool = False) -> Values:
        """Builds a region's ops. With `elementwise`, a region of scalars works on whole tensors."""

    @abstractmethod
    def body_of(self, function: str) -> Region: ...

    @property
    def shape(self) -> Shape:
        """The declared shape of the op's first result."""
        return shape_of(self.op.results[0])

    @property
    def dtype(self) -> DataType:
        return dtype_of(self.op.results[0])

    def constant(self, dense: Dense) -> SSAValue:
        if not dense.is_splat:
            return self(ttir.ConstantOp, value=dense)
        (number,) = unpack(dense.data, dense.spec.dtype)
        return self.full(dense.spec.shape, number, dense.spec.dtype)

    def known(self, value: SSAValue) -> Any:
        """The number in a fill, or in one element that depends on no argument; or else None."""
        if (number := splat_value(value)) is not None or spec_of(value).volume != 1:
            return number
        array = constant_array(value)
        return None if array is None else array.item()

    def apply(self, cls: type[ttir.ElementwiseOp], *operands: Operand) -> SSAValue:
        """An elementwise op on tensors and numbers. The numbers take the last tensor's type."""
        like = [each for each in operands if isinstance(each, SSAValue)][-1]
        inputs = [v if isinstance(v, SSAValue) else self.scalar(v, like) for v in operands]
        return self(cls, *inputs, result=BOOL if cls.IS_PREDICATE else dtype_of(like))

    add = partialmethod(apply, ttir.AddOp)
    subtract = partialmethod(apply, ttir.SubtractOp)
    multiply = partialmethod(apply, ttir.MultiplyOp)
    divide = partialmethod(apply, ttir.DivOp)
    equal = partialmethod(apply, ttir.EqualOp)
    less = partialmethod(apply, ttir.LessThanOp)
    both = partialmethod(apply, ttir.LogicalAndOp)
    where = partialmethod(apply, ttir.WhereOp)
    abs = partialmethod(apply, ttir.AbsOp)
    log = partialmethod(apply, ttir.LogOp)

    def widened(self, value: SSAValue) -> SSAValue:
        """In 32 bits at least."""
        dtype = dtype_of(value)
        return value if dtype.bits >= 32 else self.cast(value, F32 if dtype.is_float else I32)

    def iota(self, shape: Shape, dim: int, dtype: DataType = I32) -> SSAValue:
        spec = TensorSpec(shape, dtype)
        return self(
            ttir.ArangeOp, start=0, end=shape[dim], step=1, arange_dimension=dim, result=spec
        )

    def positions(self, shape: Shape, dim: int) -> SSAValue:
        """The indices along `dim`, in a tensor that broadcasts to `shape`."""
        return self.iota(with_entry((1,) * len(shape), dim, shape[dim]), dim)

    def reshape(self, value: SSAValue, shape: Sequence[int]) -> SSAValue:
        spec = spec_of(value)
        require(prod(shape) == spec.volume, f"cannot give {spec} the shape {list(shape)}")
        if (number := splat_value(value)) is not None and spec.shape != tuple(shape):
            return self.full(tuple(shape), number, spec.dtype)
        return super().reshape(value, shape)

    def broadcast(self, value: SSAValue, shape: Sequence[int]) -> SSAValue:
        if (number := splat_value(value)) is not None and shape_of(value) != tuple(shape):
            return self.full(tuple(shape), number, dtype_of(value))
        return super().broadcast(value, shape)

    def slice(self, value: SSAValue, dim: int, start: int, stop: int, step: int = 1) -> SSAValue:
        if (number := splat_value(value)) is None:
            return super().slice(value, dim, start, stop, step)
        shape = with_entry(shape_of(value), dim, len(range(start, stop, step)))
        return self.full(shape, number, dtype_of(value))

    def permute(self, value: SSAValue, permutation: Sequence[int]) -> SSAValue:
        rank = len(shape_of(value))
        message = f"must name each of {rank} dimensions once, but names {list(permutation)}"
        require(sorted(permutation) == list(range(rank)), message)
        return super().permute(value, permutation)


def margins_of(padding: Dense | Margins | None, rank: int) -> Margins:
    """A `padding` attribute, which is a constant in generic syntax."""
    if not isinstance(padding, Dense):
        return padding or [(0, 0)] * rank
    require(padding.spec.shape == (rank, 2), f"padding must be {rank}x2, not {padding.spec}")
    counts = [int(count) for count in unpack(padding.data, padding.spec.dtype)]
    counts *= 2 * rank if padding.is_splat else 1
    return list(zip(counts[::2], counts[1::2], strict=True))
