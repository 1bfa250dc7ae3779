"""Ops that move elements about without changing them."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from math import gcd, prod
from typing import Any, ClassVar

from ttmlir_py.dialects import codecs
from ttmlir_py.dialects.op import (
    Axis,
    TensorOp,
    checked_dim,
    format_shape,
    operand,
    param,
    require,
    variadic_operands,
)
from ttmlir_py.dialects.ttir.quantization import integer_limits
from ttmlir_py.dialects.types import dtype_of, shape_of
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.shapes import rearranged_groups, swapped, with_entry
from ttmlir_py.hardware.tensors import Shape


def require_one_per_dim(name: str, values: Sequence[int], rank: int) -> None:
    require(
        len(values) == rank,
        f"{name} must have one entry for each of the input's {rank} dimension(s), "
        f"but has {len(values)}",
    )


class MovementOp(TensorOp):
    input = operand()

    @property
    def input_shape(self) -> Shape:
        return shape_of(self.operands[0])

    def untouched(self, dim: int) -> bool:
        """Whether the result has the input's dimension `dim` in the same place and order."""
        return self.input_shape[dim] == shape_of(self.result)[dim]

    def axes(self) -> Sequence[Axis]:
        sizes = enumerate(self.input_shape)
        return [Axis(size, (dim,), (dim,)) for dim, size in sizes if self.untouched(dim)]


class ReshapingOp(MovementOp):
    """Keeps the elements in row order under another shape."""

    def axes(self) -> Sequence[Axis]:
        old, new = self.input_shape, shape_of(self.result)
        # Two dimensions share an axis when equally many elements lie outside each.
        outside = {prod(new[:dim]): dim for dim, size in enumerate(new) if size > 1}
        pairs = ((dim, outside.get(prod(old[:dim]))) for dim, size in enumerate(old) if size > 1)
        return [Axis(gcd(old[a], new[b]), (a,), (b,)) for a, b in pairs if b is not None]


class ReshapeOp(ReshapingOp):
    """The same elements in row order, under `shape`. One entry may be -1, for what is left."""

    name = "ttir.reshape"
    shape = param(codecs.I32_LIST)

    def result_shapes(self) -> Sequence[Shape]:
        volume, shape = prod(self.input_shape), self.shape
        require(shape.count(-1) <= 1, f"shape {list(shape)} must have at most one -1")
        require(min(shape, default=0) >= -1, f"shape {list(shape)} has a size below -1")
        known = prod(size for size in shape if size != -1)
        if -1 in shape and known:
            shape = with_entry(shape, shape.index(-1), volume // known)
        require(
            prod(shape) == volume and -1 not in shape,
            f"must keep the number of elements, but the input {format_shape(self.input_shape)} "
            f"has {volume} and the shape {format_shape(shape)} has {prod(shape)}",
        )
        return [shape]

    def piece_params(self, axis: Axis, start: int, stop: int) -> Mapping[str, Any]:
        shape, dim = shape_of(self.result), axis.outputs[0]
        return {"shape": with_entry(shape, dim, shape[dim] // axis.size * (stop - start))}


class SqueezeOp(ReshapingOp):
    """Removes dimension `dim`, whose size is 1."""

    name = "ttir.squeeze"
    dim = param(codecs.SI32)

    def result_shapes(self) -> Sequence[Shape]:
        shape = self.input_shape
        dim = checked_dim(self.dim, len(shape))
        require(shape[dim] == 1, f"dimension {dim} must have size 1, but has size {shape[dim]}")
        return [shape[:dim] + shape[dim + 1 :]]


class UnsqueezeOp(ReshapingOp):
    """Inserts a dimension of size 1, which is dimension `dim` of the result."""

    name = "ttir.unsqueeze"
    dim = param(codecs.SI32)

    def result_shapes(self) -> Sequence[Shape]:
        shape = self.input_shape
        dim = checked_dim(self.dim, len(shape) + 1)
        return [(*shape[:dim], 1, *shape[dim:])]


class PermutingOp(MovementOp):
    @property
    def order(self) -> tuple[int, ...]:
        """For each dimension of the result, the input's."""
        raise NotImplementedError

    def result_shapes(self) -> Sequence[Shape]:
        return [tuple(self.input_shape[dim] for dim in self.order)]

    def axes(self) -> Sequence[Axis]:
        return [Axis(self.input_shape[old], (old,), (new,)) for new, old in enumerate(self.order)]


class PermuteOp(PermutingOp):
    """Reorders dimensions: dimension `i` of the result is `permutation[i]` of the input."""

    name = "ttir.permute"
    permutation = param(codecs.I64_ARRAY)

    @property
    def order(self) -> tuple[int, ...]:
        dims = list(range(len(self.input_shape)))
        require(
            sorted(self.permutation) == dims,
            f"expected a permutation of {dims}, but got {list(self.permutation)}",
        )
        return self.permutation


class TransposeOp(PermutingOp):
    """Swaps dimensions `dim0` and `dim1`."""

    name = "ttir.transpose"
    dim0 = param(codecs.SI32)
    dim1 = param(codecs.SI32)

    @property
    def order(self) -> tuple[int, ...]:
        rank = len(self.input_shape)
        require(rank >= 2, f"input must have at least 2 dimensions, but has {rank}")
        first, second = checked_dim(self.dim0, rank, "dim0"), checked_dim(self.dim1, rank, "dim1")
        return swapped(range(rank), first, second)


class RearrangeOp(MovementOp):
    """Reorders and merges dimensions by an einops `pattern`, such as `b h w -> b (w h)`."""

    name = "ttir.rearrange"
    pattern = param(codecs.STRING)

    @property
    def groups(self) -> list[list[int]]:
        """For each dimension of the result, the input's that are merged into it."""
        groups = rearranged_groups(self.pattern)
        require(
            groups is not None,
            f"pattern '{self.pattern}' must name each dimension, and after '->' name each once "
            "more, alone or in (groups)",
        )
        dims = [dim for group in groups or () for dim in group]
        require_one_per_dim("the pattern's left side", dims, len(self.input_shape))
        return groups or []

    def result_shapes(self) -> Sequence[Shape]:
        return [tuple(prod(self.input_shape[dim] for dim in group) for group in self.groups)]

    def axes(self) -> Sequence[Axis]:
        outermost = ((group[0], new) for new, group in enumerate(self.groups) if group)
        return [Axis(self.input_shape[old], (old,), (new,)) for old, new in outermost]


class ConcatOp(TensorOp):
    """Joins tensors along `dim`; their other dimensions agree."""

    name = "ttir.concat"
    tensors = variadic_operands()
    dim = param(codecs.SI32)

    def result_shapes(self) -> Sequence[Shape]:
        shapes = [shape_of(value) for value in self.tensors]
        dim = checked_dim(self.dim, len(shapes[0]))
        for a, b in pairwise(shapes):
            require(
                len(a) == len(b) and with_entry(a, dim, 0) == with_entry(b, dim, 0),
                f"inputs must have one rank and agree in every dimension but {dim}, "
                f"but two are {format_shape(a)} and {format_shape(b)}",
            )
        return [with_entry(shapes[0], dim, sum(shape[dim] for shape in shapes))]

    def axes(self) -> Sequence[Axis]:
        shape, count = shape_of(self.result), len(self.tensors)
        others = (dim for dim in range(len(shape)) if dim != self.dim % len(shape))
        return [Axis(shape[dim], (dim,) * count, (dim,)) for dim in others]


class ReverseOp(MovementOp):
    """Reverses the order of elements along each of `dimensions`."""

    name = "ttir.reverse"
    dimensions = param(codecs.I64_ARRAY)

    def check(self) -> None:
        dims, rank = list(self.dimensions), len(self.input_shape)
        require(len(set(dims)) == len(dims), f"dimensions {dims} must be unique")
        require(all(0 <= dim < rank for dim in dims), f"dimensions {dims} must lie in [0, {rank})")

    def untouched(self, dim: int) -> bool:
        return dim not in self.dimensions


class PadOp(MovementOp):
    """Surrounds the input with `value`. `padding` is the count before and after, for each
    dimension in turn; a negative count crops."""

    name = "ttir.pad"
    padding = param(codecs.I32_ARRAY)
    value = param(codecs.F32)

    @property
    def margins(self) -> Iterator[tuple[int, int]]:
        return zip(self.padding[::2], self.padding[1::2], strict=True)

    def result_shapes(self) -> Sequence[Shape]:
        shape, count = self.input_shape, len(self.padding)
        require(
            count == 2 * len(shape),
            f"padding must have two entries for each of the input's {len(shape)} dimension(s), "
            f"but has {count}",
        )
        return [tuple(n + low + high for n, (low, high) in zip(shape, self.margins, strict=True))]

    def check(self) -> None:
        dtype, value = dtype_of(self.result), self.value
        if not dtype.is_float:
            # Narrower types are held in 32 bits, and wrap around afterwards.
            least, most = integer_limits(dtype if dtype.bits >= 32 else DataType.I32)
            require(least <= value <= most, f"value {value} is not a value of {dtype}")

    def untouched(self, dim: int) -> bool:
        return self.padding[2 * dim : 2 * dim + 2] == (0, 0)


class RepeatingOp(MovementOp):
    FACTORS: ClassVar[str]
    """The attribute that says how many copies lie along each dimension."""

    @property
    def factors(self) -> tuple[int, ...]:
        return self.params[self.FACTORS]

    def result_shapes(self) -> Sequence[Shape]:
        shape, factors = self.input_shape, self.factors
        require_one_per_dim(self.FACTORS, factors, len(shape))
        return [tuple(size * factor for size, factor in zip(shape, factors, strict=True))]

    def axes(self) -> Sequence[Axis]:
        copies = [Axis(n, (None,), (dim,)) for dim, n in enumerate(self.factors) if n > 1]
        return [*super().axes(), *copies]

    def piece_params(self, axis: Axis, start: int, stop: int) -> Mapping[str, Any]:
        if axis.inputs[0] is not None:
            return {}
        return {self.FACTORS: with_entry(self.factors, axis.outputs[0], stop - start)}


class RepeatOp(RepeatingOp):
    """Lays `repeat_dimensions[i]` copies of the input along each dimension, as `numpy.tile`."""

    name = "ttir.repeat"
    FACTORS = "repeat_dimensions"
    repeat_dimensions = param(codecs.I64_ARRAY)

    def result_shapes(self) -> Sequence[Shape]:
        factors = list(self.factors)
        require(min(factors, default=1) > 0, f"repeats {factors} must be greater than 0")
        return super().result_shapes()


class BroadcastOp(RepeatingOp):
    """Stretches each dimension of size 1 to `broadcast_dimensions[i]`."""

    name = "ttir.broadcast"
    FACTORS = "broadcast_dimensions"
    broadcast_dimensions = param(codecs.I64_ARRAY)

    def check(self) -> None:
        require(
            all(1 in pair for pair in zip(self.input_shape, self.factors, strict=True)),
            f"only dimensions of size 1 stretch, so {format_shape(self.input_shape)} is not "
            f"broadcastable to {format_shape(shape_of(self.result))}",
        )


class RepeatInterleaveOp(MovementOp):
    """Repeats each element `repeats` times along `dim`, as `numpy.repeat`."""

    name = "ttir.repeat_interleave"
    repeats = param(codecs.UI32)
    dim = param(codecs.SI32)

    def result_shapes(self) -> Sequence[Shape]:
        shape = self.input_shape
        require(shape, "input must have at least 1 dimension, but is a scalar")
        require(self.repeats > 0, f"repeats must be greater than 0, but is {self.repeats}")
        dim = checked_dim(self.dim, len(shape))
        return [with_entry(shape, dim, shape[dim] * self.repeats)]

    def untouched(self, dim: int) -> bool:
        """A fraction of the input gives the same fraction of the result along `dim` too."""
        return True
