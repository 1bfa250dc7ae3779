"""Reading and writing one window, whose start is moved as far as needed to keep it inside."""

from collections.abc import Sequence

from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.op import require
from ttmlir_py.dialects.types import dtype_of, shape_of, spec_of
from ttmlir_py.frontends.stablehlo.conversion import I32, HloBuilder, Values, converts
from ttmlir_py.hardware.shapes import with_entry
from ttmlir_py.hardware.tensors import Shape, TensorSpec
from ttmlir_py.passes.rules import producer

Start = SSAValue | int

_MOST_PARTS = 32


def clamped(b: HloBuilder, index: SSAValue, most: int) -> SSAValue:
    """Indices from 0 to `most`, as `i32`."""
    require(not dtype_of(index).is_float, f"indices must be integers, not {dtype_of(index)}")
    return b.cast(b(ttir.ClampScalarOp, b.widened(index), min=0, max=most), I32)


def _starts(b: HloBuilder, indices: Values, shape: Shape, sizes: Shape) -> list[Start]:
    """Each is a number if it is known."""
    require(len(indices) == len(shape) == len(sizes), "needs a start and a size in each dimension")
    starts: list[Start] = []
    for index, whole, size in zip(indices, shape, sizes, strict=True):
        require(size <= whole, f"has a window {list(sizes)} larger than its input {list(shape)}")
        known, room = 0 if size == whole else b.known(index), whole - size
        starts.append(clamped(b, index, room) if known is None else min(max(int(known), 0), room))
    return starts


@converts("dynamic_slice")
def dynamic_slice(b: HloBuilder, x: SSAValue, *indices: SSAValue, slice_sizes: Shape) -> SSAValue:
    starts = _starts(b, indices, shape_of(x), slice_sizes)
    for dim, (start, size) in enumerate(zip(starts, slice_sizes, strict=True)):
        if isinstance(start, int):
            x = b.slice(x, dim, start, start + size)
    if all(isinstance(start, int) for start in starts):
        return x
    parts = [b.full((1,), 0, I32) if isinstance(s, int) else b.reshape(s, (1,)) for s in starts]
    begins, result = b.concat(parts, 0), TensorSpec(slice_sizes, dtype_of(x))
    sizes = b.concat([b.full((1,), size, I32) for size in slice_sizes], 0)
    return b(ttir.SliceDynamicOp, x, begins, b.add(begins, sizes), result=result)


@converts("dynamic_update_slice")
def dynamic_update_slice(
    b: HloBuilder, x: SSAValue, update: SSAValue, *indices: SSAValue
) -> SSAValue:
    if not spec_of(update).volume:
        return x
    starts = _starts(b, indices, shape_of(x), shape_of(update))
    known = [start for start in starts if isinstance(start, int)]
    return spliced(b, x, update, known) if known == starts else _selected(b, x, update, starts)


def spliced(b: HloBuilder, x: SSAValue, update: SSAValue, starts: Sequence[int]) -> SSAValue:
    """`x` with `update` at a known place."""
    shape, sizes = shape_of(x), shape_of(update)
    dim = next((dim for dim in range(len(shape)) if sizes[dim] != shape[dim]), None)
    if dim is None:
        return update
    start, stop = starts[dim], starts[dim] + sizes[dim]
    if with_entry(shape, dim, sizes[dim]) != sizes:
        update = spliced(b, b.slice(x, dim, start, stop), update, starts)
    # Cutting up the parts of an earlier splice saves a scan from copying all at every trip.
    joined = producer(x, ttir.ConcatOp)
    before, after, offset = [], [], 0
    for part in joined.operands if joined and joined.dim == dim else [x]:
        size = shape_of(part)[dim]
        if offset < start:
            before.append(b.slice(part, dim, 0, min(start - offset, size)))
        if offset + size > stop:
            after.append(b.slice(part, dim, max(stop - offset, 0), size))
        offset += size
    before, after = (
        [b.concat(parts, dim)] if len(parts) > _MOST_PARTS else parts for parts in (before, after)
    )
    return b.concat([*before, update, *after], dim)


def _selected(b: HloBuilder, x: SSAValue, update: SSAValue, starts: Sequence[Start]) -> SSAValue:
    """The update is spread over the whole of `x`, and chosen where it belongs."""
    shape, is_inside = shape_of(x), None
    for dim, (start, size) in enumerate(zip(starts, shape_of(update), strict=True)):
        if size == shape[dim]:
            continue
        positions = b.positions(shape, dim)
        if size == 1:
            is_within = b.equal(positions, start)
        else:
            offsets = b.subtract(positions, start)
            nearest = clamped(b, offsets, size - 1)
            is_within = b.equal(offsets, nearest)
            index = b.broadcast(nearest, with_entry(shape_of(update), dim, shape[dim]))
            update = b(ttir.GatherOp, update, index, dim=dim)
        is_inside = is_within if is_inside is None else b.both(is_inside, is_within)
    return b.where(is_inside, update, x)
