"""Ops that move elements by a rule that is known at compile time."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import torch
from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.types import dtype_of, shape_of, spec_of
from ttmlir_py.frontends.building import LARGEST_INTEGER_PAD
from ttmlir_py.frontends.pytorch.conversion import (
    NodeBuilder,
    Operand,
    Results,
    Unsupported,
    converts,
)
from ttmlir_py.frontends.pytorch.ops.indexing import take, take_at
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.shapes import with_entry


@converts(
    "_local_scalar_dense", "_to_copy", "_unsafe_view", "alias", "clone", "detach",
    "lift_fresh_copy", "squeeze", "unsqueeze", "view.default", "prims.convert_element_type",
)  # fmt: skip
def same_elements(b: NodeBuilder, x: SSAValue, *_: Any) -> SSAValue:
    return x


@converts("view.dtype")
def bitcast(b: NodeBuilder, x: SSAValue, _: Any) -> SSAValue:
    if dtype_of(x).bits != b.dtype.bits:
        raise Unsupported("between types of different widths")
    return b(ttir.BitcastConvertOp, x, result=b.dtype)


@converts("copy")
def copy(b: NodeBuilder, _: SSAValue, source: Operand, __: bool) -> SSAValue:
    return b.broadcast(b.operand(source, b.dtype), b.shape)


@converts("expand")
def expand(b: NodeBuilder, x: SSAValue, *_: Any) -> SSAValue:
    return b.broadcast(x, b.shape)


@converts("permute")
def permute(b: NodeBuilder, x: SSAValue, dims: Sequence[int]) -> SSAValue:
    return b.permute(x, [dim % len(dims) for dim in dims])


@converts("flip")
def flip(b: NodeBuilder, x: SSAValue, dims: Sequence[int]) -> SSAValue:
    return b.reverse(x, sorted(dim % len(b.shape) for dim in dims)) if b.shape else x


@converts("repeat")
def repeat(b: NodeBuilder, x: SSAValue, repeats: Sequence[int]) -> SSAValue:
    x = b.reshape(x, (1,) * (len(repeats) - len(shape_of(x))) + shape_of(x))
    return b(ttir.RepeatOp, x, repeat_dimensions=tuple(repeats)) if repeats else x


@converts("cat")
def cat(b: NodeBuilder, tensors: Sequence[SSAValue], dim: int) -> SSAValue:
    filled = [b.cast(each, b.dtype) for each in tensors if spec_of(each).volume]
    return b.concat(filled, dim % len(b.shape))


@converts("constant_pad_nd")
def pad(b: NodeBuilder, x: SSAValue, counts: Sequence[int], value: float) -> SSAValue:
    """PyTorch counts from the last dimension."""
    pairs = list(zip(counts[::2], counts[1::2], strict=True))
    margins = [(0, 0)] * (len(b.shape) - len(pairs)) + pairs[::-1]
    if b.dtype.is_float or abs(value) <= LARGEST_INTEGER_PAD:
        return b.pad(x, margins, bool(value) if b.dtype is DataType.BOOL else value)
    is_inside = b.pad(b.full(shape_of(x), 1, DataType.BOOL), margins, 0)
    return b.where(is_inside, b.pad(x, margins, 0), value, dtype=b.dtype)


@converts("slice.Tensor")
def slice_of(b: NodeBuilder, x: SSAValue, dim: int, *bounds: int | None) -> SSAValue:
    return b.slice(x, dim % len(shape_of(x)), *slice(*bounds).indices(shape_of(x)[dim]))


@converts("select.int")
def select(b: NodeBuilder, x: SSAValue, dim: int, index: int | SSAValue) -> SSAValue:
    if isinstance(index, SSAValue):
        return take_at(b, x, [None] * (dim % len(shape_of(x))) + [index])
    return slice_of(b, x, dim, index, index + 1 or None)


@converts("split_with_sizes")
def split(b: NodeBuilder, x: SSAValue, sizes: Sequence[int], dim: int) -> Results:
    stops = accumulate(sizes)
    return [slice_of(b, x, dim, stop - size, stop) for size, stop in zip(sizes, stops, strict=True)]


@converts("slice_scatter")
def slice_scatter(b: NodeBuilder, x: SSAValue, new: SSAValue, dim: int, *bounds: Any) -> SSAValue:
    dim, size = dim % len(b.shape), b.shape[dim]
    start, stop, step = slice(*bounds).indices(size)
    if step != 1:
        return by_positions(b, x, new)
    before, after = b.slice(x, dim, 0, start), b.slice(x, dim, max(start, stop), size)
    return cat(b, [before, new, after], dim)


@converts("select_scatter")
def select_scatter(b: NodeBuilder, x: SSAValue, new: SSAValue, dim: int, index: int) -> SSAValue:
    new = b.reshape(new, with_entry(b.shape, dim % len(b.shape), 1))
    return slice_scatter(b, x, new, dim, index, index + 1 or None)


@converts("diagonal", "diagonal_scatter", "unfold")
def by_positions(b: NodeBuilder, *arguments: Any) -> SSAValue:
    """Runs the op on the elements' positions, which tells where each one goes."""
    tensors = [each for each in arguments if isinstance(each, SSAValue)]
    sizes = [spec_of(each).volume for each in tensors]
    ranges = zip(torch.arange(sum(sizes)).split(sizes), tensors, strict=True)
    positions = [each.view(shape_of(tensor)).clone() for each, tensor in ranges]
    assert callable(b.node.target)
    sources = b.node.target(*positions, *b.node.args[len(tensors) :], **b.node.kwargs)
    elements = [b.reshape(b.cast(each, b.dtype), (spec_of(each).volume,)) for each in tensors]
    return take(b, b.concat(elements, 0), 0, b.computed(sources.flatten()))


@converts("as_strided", "as_strided_copy", "as_strided_scatter")
def as_strided(b: NodeBuilder, *arguments: Any) -> SSAValue:
    x = b.example(0)
    if not x.is_contiguous() or x.untyped_storage().nbytes() != x.nbytes:
        raise Unsupported("on a view of another tensor")
    return by_positions(b, *arguments)
