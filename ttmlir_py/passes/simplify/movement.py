"""Cancels and merges reshapes, permutes, slices and casts."""

from collections.abc import Sequence
from itertools import chain

from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.op import TensorOp
from ttmlir_py.dialects.types import dtype_of, shape_of, spec_of
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.tensors import Shape
from ttmlir_py.passes.implicit_casts import with_explicit_cast
from ttmlir_py.passes.rules import Rewriter, Rules, producer, sole_producer
from ttmlir_py.passes.simplify.digits import followed, joined

MOVEMENT = Rules()

_LOSSLESS = {
    (DataType.BF16, DataType.F32),
    *(
        (narrow, wide)
        for narrow in (DataType.U8, DataType.U16)
        for wide in (DataType.I32, DataType.U32)
    ),
}


def without_units(shape: Shape) -> Shape:
    return tuple(size for size in shape if size != 1)


def unit_reshape(value: SSAValue) -> ttir.ReshapeOp | None:
    """The reshape that makes `value`, if it only adds or drops dimensions of size 1."""
    reshape = producer(value, ttir.ReshapeOp)
    if reshape is None or without_units(reshape.input_shape) != without_units(shape_of(value)):
        return None
    return reshape


def inverse_of(order: Sequence[int]) -> list[int]:
    """The permutation that sorts `order`, and so undoes it."""
    return sorted(range(len(order)), key=order.__getitem__)


def real_dims(shape: Shape) -> list[int]:
    return [dim for dim, size in enumerate(shape) if size != 1]


def keeps_order(shape: Shape, order: Sequence[int]) -> bool:
    """Whether a permute only moves dimensions of size 1."""
    moved = [dim for dim in order if shape[dim] != 1]
    return moved == sorted(moved)


@MOVEMENT.on(ttir.MovementOp, ttir.ConcatOp)
def cast_first(op: TensorOp, b: Rewriter) -> SSAValue | None:
    """The first rule, so that those after it may take a move to keep its element type."""
    return with_explicit_cast(op, b)


@MOVEMENT.on(
    ttir.ReshapeOp, ttir.RepeatingOp, ttir.RepeatInterleaveOp, ttir.ConcatOp, ttir.TypecastOp
)
def no_change(op: TensorOp, b: Rewriter) -> SSAValue | None:
    return op.operands[0] if spec_of(op.operands[0]) == spec_of(op.result) else None


@MOVEMENT.on(ttir.SliceStaticOp)
def whole_slice(op: ttir.SliceStaticOp, b: Rewriter) -> SSAValue | None:
    return no_change(op, b) if min(op.step, default=1) > 0 else None


@MOVEMENT.on(ttir.PadOp)
def no_padding(op: ttir.PadOp, b: Rewriter) -> SSAValue | None:
    return None if any(op.padding) else op.input


@MOVEMENT.on(ttir.ReshapeOp)
def merge_reshapes(op: ttir.ReshapeOp, b: Rewriter) -> SSAValue | None:
    inner = producer(op.input, ttir.ReshapeOp)
    return None if inner is None else b.reshape(inner.input, shape_of(op.result))


@MOVEMENT.on(ttir.PermuteOp)
def permute_of_units(op: ttir.PermuteOp, b: Rewriter) -> SSAValue | None:
    is_reshape = keeps_order(op.input_shape, op.order)
    return b.reshape(op.input, shape_of(op.result)) if is_reshape else None


@MOVEMENT.on(ttir.PermuteOp)
def merge_permutes(op: ttir.PermutingOp, b: Rewriter) -> SSAValue | None:
    if (inner := producer(op.input, ttir.PermuteOp)) is not None:
        return b.permute(inner.input, [inner.order[dim] for dim in op.order])
    reshape = unit_reshape(op.input)
    inner = None if reshape is None else producer(reshape.input, ttir.PermuteOp)
    if reshape is None or inner is None:
        return None
    before = dict(zip(real_dims(op.input_shape), real_dims(reshape.input_shape), strict=True))
    moved = iter([inner.order[before[dim]] for dim in op.order if dim in before])
    # Dimensions of size 1 stay where they are.
    order = [dim if size == 1 else next(moved) for dim, size in enumerate(inner.input_shape)]
    return b.reshape(b.permute(inner.input, order), shape_of(op.result))


@MOVEMENT.on(ttir.PermuteOp)
def there_and_back(op: ttir.PermuteOp, b: Rewriter) -> SSAValue | None:
    """Two permutes that undo each other across a reshape, as between images and sequences."""
    reshape = producer(op.input, ttir.ReshapeOp)
    inner = None if reshape is None else producer(reshape.input, ttir.PermuteOp)
    if reshape is None or inner is None:
        return None
    found = followed([inner, reshape, op])
    is_in_order = found is not None and len(joined(chain(*found[0]))) <= 1
    return b.reshape(inner.input, shape_of(op.result)) if is_in_order else None


@MOVEMENT.on(ttir.TypecastOp)
def merge_casts(op: ttir.TypecastOp, b: Rewriter) -> SSAValue | None:
    inner = producer(op.input, ttir.TypecastOp)
    if inner is None or (dtype_of(inner.input), dtype_of(op.input)) not in _LOSSLESS:
        return None
    return b.cast(inner.input, dtype_of(op.result))


@MOVEMENT.on(ttir.TypecastOp)
def narrow_first(op: ttir.TypecastOp, b: Rewriter) -> SSAValue | None:
    """Half the bytes to move, and the cast may meet the op that it can fuse with."""
    move = sole_producer(op.input, ttir.MovementOp)
    narrows = (dtype_of(op.input), dtype_of(op.result)) == (DataType.F32, DataType.BF16)
    if move is None or not narrows or len(move.operands) > 1:
        return None
    if spec_of(move.input).volume > spec_of(op.input).volume:
        return None
    return b.rebuild(move, [b.cast(move.input, DataType.BF16)], spec_of(op.result))


@MOVEMENT.on(ttir.MovementOp, ttir.ConcatOp)
def pack_last(op: TensorOp, b: Rewriter) -> SSAValue | None:
    """Block floats share exponents along rows, so they are packed after any movement."""
    dtype = dtype_of(op.result)
    if not dtype.is_block_float:
        return None
    casts = [cast for value in op.operands if (cast := producer(value, ttir.TypecastOp))]
    sources = [cast.input for cast in casts]
    if len(casts) != len(op.operands) or len(set(map(dtype_of, sources))) != 1:
        return None
    moved = b.rebuild(op, sources, spec_of(op.result).with_dtype(dtype_of(sources[0])))
    return b.cast(moved, dtype)
