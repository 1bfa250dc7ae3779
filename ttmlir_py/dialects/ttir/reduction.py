"""TTIR: reductions and scans."""

from collections.abc import Sequence
from typing import ClassVar

from ttmlir_py.dialects.codecs import BOOL, I32_LIST, I64
from ttmlir_py.dialects.op import (
    Axis,
    TensorOp,
    checked_dim,
    operand,
    param,
    require,
    require_elements,
)
from ttmlir_py.dialects.types import shape_of
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.tensors import Shape


class ReducingOp(TensorOp):
    """Joins the elements along some dimensions into one, however those dimensions are named."""

    COMBINE: ClassVar[str] = ""
    """The TTIR op that joins the results of two parts of the input, if there is one."""

    input = operand()
    keep_dim = param(BOOL)

    def named_dims(self) -> Sequence[int] | None:
        """The dimensions as they are written. None is all of them."""
        raise NotImplementedError

    @property
    def dims(self) -> tuple[int, ...]:
        """The reduced dimensions, counted from the front and in order."""
        rank, named = len(shape_of(self.input)), self.named_dims()
        if named is None:
            return tuple(range(rank))
        require(len(set(named)) == len(named), f"reduce dimensions {list(named)} are not unique")
        return tuple(sorted({checked_dim(dim, rank, "reduce dimension") for dim in named}))

    def result_shapes(self) -> Sequence[Shape]:
        dims, sizes = self.dims, enumerate(shape_of(self.input))
        if self.keep_dim:
            return [tuple(1 if dim in dims else size for dim, size in sizes)]
        return [tuple(size for dim, size in sizes if dim not in dims)]

    def axes(self) -> Sequence[Axis]:
        shape, dims = shape_of(self.input), self.dims
        kept = [dim for dim in range(len(shape)) if dim not in dims]
        axes = [Axis(shape[d], (d,), (d if self.keep_dim else i,)) for i, d in enumerate(kept)]
        if self.COMBINE:
            axes += [Axis(shape[dim], (dim,), combine=self.COMBINE) for dim in dims]
        return axes


class ReductionOp(ReducingOp):
    """Reduces over the dimensions `dim_arg`, or over all without it."""

    dim_arg = param(I32_LIST, None)

    def named_dims(self) -> Sequence[int] | None:
        return self.dim_arg


class SumOp(ReductionOp):
    """The sum over `dim_arg`."""

    name = "ttir.sum"
    COMBINE = "ttir.add"


class MeanOp(ReductionOp):
    """The arithmetic mean over `dim_arg`."""

    name = "ttir.mean"


class ChoosingOp(ReductionOp):
    def check(self) -> None:
        require_elements(self.input, self.result, "input")


class MaxOp(ChoosingOp):
    """The greatest element over `dim_arg`."""

    name = "ttir.max"
    COMBINE = "ttir.maximum"


class MinOp(ChoosingOp):
    """The least element over `dim_arg`."""

    name = "ttir.min"
    COMBINE = "ttir.minimum"


class ProdOp(ReductionOp):
    """The product over `dim_arg`."""

    name = "ttir.prod"
    COMBINE = "ttir.multiply"


class ReduceAndOp(ReductionOp):
    """1 where every element over `dim_arg` is non-zero, and else 0."""

    name = "ttir.reduce_and"
    COMBINE = "ttir.logical_and"


class ReduceOrOp(ReductionOp):
    """1 where any element over `dim_arg` is non-zero, and else 0."""

    name = "ttir.reduce_or"
    COMBINE = "ttir.logical_or"


class ArgMaxOp(ChoosingOp):
    """The index of the first greatest element, counted in row order over `dim_arg`."""

    name = "ttir.argmax"

    def result_dtypes(self) -> Sequence[DataType]:
        return [DataType.I32]


def axes_across(op: TensorOp, dim: int) -> list[Axis]:
    """The axes of an op of one operand that needs whole lines along `dim`."""
    shape = shape_of(op.operands[0])
    others = (other for other in range(len(shape)) if other != dim % len(shape))
    return [Axis(shape[other], (other,), (other,) * op.RESULTS) for other in others]


class ScanOp(TensorOp):
    input = operand()
    dim = param(I64)

    def check(self) -> None:
        checked_dim(self.dim, len(shape_of(self.input)))

    def axes(self) -> Sequence[Axis]:
        return axes_across(self, self.dim)


class CumSumOp(ScanOp):
    """The running sum along `dim`, each element included in its own."""

    name = "ttir.cumsum"


class CumProdOp(ScanOp):
    """The running product along `dim`, each element included in its own."""

    name = "ttir.cumprod"
