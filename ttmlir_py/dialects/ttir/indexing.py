"""Ops that read or write at positions which a tensor gives."""

from collections.abc import Sequence
from math import prod

from ttmlir_py.dialects import codecs
from ttmlir_py.dialects.op import (
    Axis,
    TensorOp,
    checked_dim,
    format_shape,
    operand,
    param,
    require,
    require_elements,
)
from ttmlir_py.dialects.types import dtype_of, shape_of
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.tensors import Shape


class EmbeddingOp(TensorOp):
    """The rows of the table `weight` that `input` names."""

    name = "ttir.embedding"
    input = operand()
    weight = operand()

    def result_shapes(self) -> Sequence[Shape]:
        indices, table = shape_of(self.input), list(shape_of(self.weight))
        require(len(indices) <= 2, f"input must have at most 2 dimensions, but has {len(indices)}")
        require(
            len(table) >= 2 and prod(table[:-2]) == 1,
            f"weight must be 2-D, leading ones aside, but is {format_shape(table)}",
        )
        return [(*indices, table[-1])]

    def result_dtypes(self) -> Sequence[DataType]:
        return [dtype_of(self.weight)]

    def check(self) -> None:
        require_elements(self.weight, self.result, "weight")

    def axes(self) -> Sequence[Axis]:
        indices, table = shape_of(self.input), shape_of(self.weight)
        lookups = [Axis(size, (dim, None), (dim,)) for dim, size in enumerate(indices)]
        return [*lookups, Axis(table[-1], (None, len(table) - 1), (len(indices),))]


class EmbeddingBackwardOp(TensorOp):
    """The gradient of an embedding's table: rows of `in_gradient`, summed where `input` says."""

    name = "ttir.embedding_backward"
    input = operand()
    weight = operand()
    in_gradient = operand()

    def result_shapes(self) -> Sequence[Shape]:
        table, gradient = shape_of(self.weight), shape_of(self.in_gradient)
        require(len(table) == 2, f"weight must be 2-D, but is {format_shape(table)}")
        lookups = prod(shape_of(self.input))
        require(
            prod(gradient) == lookups * table[1],
            f"in_gradient must have a row of {table[1]} for each of {lookups} indices, "
            f"but is {format_shape(gradient)}",
        )
        return [table]

    def result_dtypes(self) -> Sequence[DataType]:
        return [dtype_of(self.in_gradient)]


class AlongDimOp(TensorOp):
    """Each entry of `index` is a position along `dim`; along the rest, it stands for its own."""

    input = operand()
    index = operand()
    dim = param(codecs.I32)

    def check_index(self) -> None:
        data, index = shape_of(self.input), shape_of(self.index)
        require(
            len(data) == len(index) >= 1,
            f"input and index must have the same rank, at least 1, "
            f"but have ranks {len(data)} and {len(index)}",
        )
        dim = checked_dim(self.dim, len(data))
        require(
            all(index[other] <= data[other] for other in range(len(data)) if other != dim),
            f"index {format_shape(index)} may exceed the input {format_shape(data)} "
            f"only in dimension {dim}",
        )

    def axes(self) -> Sequence[Axis]:
        data, index = shape_of(self.input), shape_of(self.index)
        return [
            Axis(size, (dim,) * len(self.OPERANDS), (dim,))
            for dim, size in enumerate(data)
            if dim != self.dim % len(data) and size == index[dim]
        ]


class GatheringOp(AlongDimOp):
    def result_shapes(self) -> Sequence[Shape]:
        dtype = dtype_of(self.index)
        require(not dtype.is_float, f"index must have an integer type, but has {dtype}")
        self.check_index()
        return [shape_of(self.index)]

    def axes(self) -> Sequence[Axis]:
        index = shape_of(self.index)
        dim = self.dim % len(index)
        return [*super().axes(), Axis(index[dim], (None, dim), (dim,))]


class GatherOp(GatheringOp):
    """Picks elements along `dim`, as `torch.gather`; the result has the shape of `index`.
    With StableHLO's attributes in place of `dim`, it picks whole rows of a matrix."""

    name = "ttir.gather"
    dim = param(codecs.I32, 0)
    slice_sizes = param(codecs.I64_ARRAY, None)
    start_index_map = param(codecs.I64_ARRAY, None)
    collapsed_slice_dims = param(codecs.I64_ARRAY, None)
    offset_dims = param(codecs.I64_ARRAY, None)

    @property
    def picks_rows(self) -> bool:
        return self.slice_sizes is not None

    def result_shapes(self) -> Sequence[Shape]:
        if not self.picks_rows:
            return super().result_shapes()
        table, index = shape_of(self.input), shape_of(self.index)
        require(
            len(table) == 2
            and index[-1:] == (1,)
            and self.slice_sizes == (1, table[1])
            and self.start_index_map == self.collapsed_slice_dims == (0,)
            and self.offset_dims == (len(index) - 1,),
            "with slice_sizes it picks only whole rows of a matrix; give 'dim' for other forms",
        )
        return [(*index[:-1], table[1])]

    def check(self) -> None:
        require(self.picks_rows or "dim" in self.properties, "requires attribute 'dim'")
        require_elements(self.input, self.result, "input")

    def axes(self) -> Sequence[Axis]:
        return () if self.picks_rows else super().axes()


class ScatterOp(AlongDimOp):
    """The input with `source` written along `dim`, as `torch.scatter`. Unless
    `scatter_reduce_type` is `invalid`, it combines each new element with the one there."""

    name = "ttir.scatter"
    source = operand()
    scatter_reduce_type = param(codecs.REDUCE_TYPE)

    def check(self) -> None:
        self.check_index()
        index, source = shape_of(self.index), shape_of(self.source)
        require(
            index == source,
            f"index and source must have the same shape, "
            f"but are {format_shape(index)} and {format_shape(source)}",
        )
        require(
            self.scatter_reduce_type in ("invalid", "sum", "prod", "min", "max"),
            f"scatter_reduce_type must be sum, prod, min, max or invalid, "
            f"not {self.scatter_reduce_type}",
        )
