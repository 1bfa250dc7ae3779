"""TTIR: sorting, and choosing by rank."""

from collections.abc import Sequence

from ttmlir_py.dialects.codecs import BOOL, I32, SI32, UI32
from ttmlir_py.dialects.op import (
    Axis,
    TensorOp,
    checked_dim,
    format_shape,
    operand,
    param,
    require,
)
from ttmlir_py.dialects.ttir.reduction import axes_across
from ttmlir_py.dialects.types import dtype_of, shape_of
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.shapes import with_entry
from ttmlir_py.hardware.tensors import Shape


class RankingOp(TensorOp):
    """Gives elements of each line along `dim`, and their indices in it."""

    RESULTS = 2
    input = operand()
    dim = param(SI32, -1)

    def result_dtypes(self) -> Sequence[DataType]:
        return [dtype_of(self.input), DataType.I32]

    def axes(self) -> Sequence[Axis]:
        return axes_across(self, self.dim)


class SortOp(RankingOp):
    """The elements in order along `dim`, and their indices. `stable` keeps ties in their order."""

    name = "ttir.sort"
    descending = param(BOOL, False)
    stable = param(BOOL, False)

    def check(self) -> None:
        checked_dim(self.dim, len(shape_of(self.input)))
        source, values = dtype_of(self.input), dtype_of(self.result)
        require(
            source is values, f"sorted values must have the input's type {source}, not {values}"
        )


class TopKOp(RankingOp):
    """The `k` largest or smallest elements along `dim`, best first, and their indices."""

    name = "ttir.topk"
    k = param(I32)
    dim = param(I32, -1)
    largest = param(BOOL, True)
    sorted = param(BOOL, False)

    def result_shapes(self) -> Sequence[Shape]:
        shape = shape_of(self.input)
        dim = checked_dim(self.dim, len(shape))
        require(
            1 <= self.k <= shape[dim],
            f"k must be between 1 and {shape[dim]}, the size of dimension {dim}, but is {self.k}",
        )
        return [with_entry(shape, dim, self.k)] * 2


class SamplingOp(TensorOp):
    """Draws one of `input_indices` for each row, by the softmax of `input_values * temp`.

    Only the row's `k` likeliest candidates take part, and of those the fewest that reach `p`.
    """

    name = "ttir.sampling"
    IS_RANDOM = True
    input_values = operand()
    input_indices = operand()
    k = operand()
    p = operand()
    temp = operand()
    seed = param(UI32, None)

    def result_shapes(self) -> Sequence[Shape]:
        values, indices = shape_of(self.input_values), shape_of(self.input_indices)
        require(
            len(values) == 2 and values == indices,
            "input_values and input_indices must both be batch by candidates, "
            f"but are {format_shape(values)} and {format_shape(indices)}",
        )
        for role, value in (("k", self.k), ("p", self.p), ("temp", self.temp)):
            require(
                shape_of(value) == values[:1],
                f"{role} must have one element for each of {values[0]} rows, "
                f"but is {format_shape(shape_of(value))}",
            )
        return [values[:1]]

    def result_dtypes(self) -> Sequence[DataType]:
        return [dtype_of(self.input_indices)]
