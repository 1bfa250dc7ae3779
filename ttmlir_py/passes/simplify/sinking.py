"""Moves permutes and reshapes down past their users, towards the inverses that cancel them."""

from collections.abc import Callable, Sequence
from itertools import dropwhile
from math import prod

from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.op import TensorOp
from ttmlir_py.dialects.types import shape_of, spec_of
from ttmlir_py.hardware.formats import TILE
from ttmlir_py.hardware.tensors import Shape
from ttmlir_py.passes.rules import Rewriter, Rules, producer
from ttmlir_py.passes.simplify.movement import inverse_of, keeps_order
from ttmlir_py.passes.simplify.padding import tiles

SINKING = Rules()
KEPT_DIMENSIONS = Rules()

_TOLERABLE_GROWTH = 2
"""Of tile padding, in an op that a permute sinks past: a cancelled permute saves more."""
_PERMEABLE = (ttir.ElementwiseOp, ttir.ConcatOp, ttir.SliceStaticOp, ttir.PadOp, ttir.ReductionOp)


def _active_operands(op: TensorOp, b: Rewriter) -> list[SSAValue]:
    """Those that would cost something to move. Nothing sinks past the packing of block floats."""
    if spec_of(op.result).dtype.is_block_float:
        return []
    return [v for v in op.operands if v not in b.constants and spec_of(v).volume > 1]


@SINKING.on(*_PERMEABLE)
def sink_permute(op: TensorOp, b: Rewriter) -> SSAValue | None:
    active = _active_operands(op, b)
    permutes = [permute for value in active if (permute := producer(value, ttir.PermuteOp))]
    if not permutes:
        return None
    order, rank = permutes[0].order, len(shape_of(op.result))
    if any(permute.order != order for permute in permutes):
        return None
    if any(len(shape_of(value)) != rank for value in op.operands):
        return None
    inverse = inverse_of(order)
    sources: dict[SSAValue, SSAValue] = {permute.result: permute.input for permute in permutes}
    # Another operand may come along if that only reshapes it, as a gate for each channel.
    if not all(value in sources or keeps_order(shape_of(value), inverse) for value in active):
        return None
    # The place of a maximum over several dimensions depends on their order.
    if not any(map(_can_disappear, permutes)) or isinstance(op, ttir.ArgMaxOp):
        return None

    def before(entries: Sequence[int]) -> Shape:
        return tuple(entries[dim] for dim in inverse)

    largest = max(shape_of(op.result), shape_of(permutes[0].result), key=prod)
    # A convolution takes in what follows it, however few its channels.
    may_fuse = len(active) == 1 and producer(permutes[0].input, ttir.ConvolutionOp) is not None
    if not may_fuse and tiles(before(largest)) > _TOLERABLE_GROWTH * tiles(largest):
        return None
    operands = [sources.get(value) or b.permute(value, inverse) for value in op.operands]
    result = spec_of(op.result).with_shape(before(shape_of(op.result)))
    return b.permute(b.rebuild(op, operands, result, **_renumbered(op, order, before)), order)


def _can_disappear(permute: ttir.PermuteOp) -> bool:
    users = (use.operation for use in permute.result.uses)
    return all(isinstance(user, (*_PERMEABLE, ttir.PermuteOp)) for user in users)


def _renumbered(
    op: TensorOp, order: Sequence[int], before: Callable[[Sequence[int]], Shape]
) -> dict[str, object]:
    """The op's attributes in terms of the dimensions before the permute."""
    if isinstance(op, ttir.ConcatOp):
        return {"dim": order[op.dim]}
    if isinstance(op, ttir.ReductionOp):
        return {"dim_arg": tuple(sorted(order[dim] for dim in op.dims))}
    if isinstance(op, ttir.SliceStaticOp):
        return {name: before(op.params[name]) for name in ("begins", "ends", "step")}
    if isinstance(op, ttir.PadOp):
        margins = zip(before(op.padding[::2]), before(op.padding[1::2]), strict=True)
        return {"padding": tuple(count for pair in margins for count in pair)}
    return {}


@SINKING.on(ttir.ElementwiseOp)
def sink_reshape(op: ttir.ElementwiseOp, b: Rewriter) -> SSAValue | None:
    def is_no_larger(source: Shape) -> bool:
        return tiles(source) <= tiles(shape_of(op.result))

    return _before_reshape(op, b, is_no_larger)


@KEPT_DIMENSIONS.on(ttir.ElementwiseOp)
def sink_dropped_dimension(op: ttir.ElementwiseOp, b: Rewriter) -> SSAValue | None:
    """Work on a row's statistics stays in the shape that broadcasts against the row."""
    return _before_reshape(op, b, lambda source: source == (*shape_of(op.result), 1))


def _before_reshape(
    op: ttir.ElementwiseOp, b: Rewriter, is_wanted: Callable[[Shape], bool]
) -> SSAValue | None:
    shape = shape_of(op.result)
    active = _active_operands(op, b)
    reshapes = [reshape for value in active if (reshape := producer(value, ttir.ReshapeOp))]
    whole = [reshape.input_shape for reshape in reshapes if shape_of(reshape.result) == shape]
    if not whole or len(reshapes) != len(active):
        return None
    source = min(whole, key=tiles)
    shapes = [_broadcastable(shape_of(value), shape, source) for value in op.operands]
    if None in shapes or not is_wanted(source):
        return None
    operands = [b.reshape(value, new or ()) for value, new in zip(op.operands, shapes, strict=True)]
    return b.reshape(b.rebuild(op, operands, spec_of(op.result).with_shape(source)), shape)


def _broadcastable(operand: Shape, shape: Shape, source: Shape) -> Shape | None:
    """The shape in which `operand` broadcasts to `source` as it did to `shape`, if there is one."""
    if operand == shape:
        return source
    if prod(operand) == 1:
        return (1,) * len(source)
    # One row of the source, which the reshape may have split into several dimensions.
    row = tuple(dropwhile(lambda size: size == 1, operand))
    if row == shape[-len(row) :] and source[-1:] == (prod(row),):
        return (*[1] * (len(source) - 1), prod(row))
    return None


@SINKING.on(ttir.ConcatOp, ttir.SliceStaticOp)
def sink_row_reshape(op: ttir.ConcatOp | ttir.SliceStaticOp, b: Rewriter) -> SSAValue | None:
    """Past a cut or a join of columns, for reshapes that only regroup rows."""
    shape = shape_of(op.result)
    reshapes = [reshape for value in op.operands if (reshape := producer(value, ttir.ReshapeOp))]
    if len(reshapes) != len(op.operands) or not shape:
        return None
    rows = reshapes[0].input_shape[:-1]
    for reshape in reshapes:
        *outer, width = shape_of(reshape.result)
        if tuple(outer) != shape[:-1] or reshape.input_shape != (*rows, width):
            return None
    source = (*rows, shape[-1])
    if tiles(source) > tiles(shape):
        return None
    if isinstance(op, ttir.ConcatOp):
        if op.dim % len(shape) != len(shape) - 1:
            return None
        return b.reshape(b.concat([reshape.input for reshape in reshapes], len(rows)), shape)
    if min(op.step) < 1 or min(op.begins[-1], op.ends[-1]) < 0:
        return None
    columns = b.slice(reshapes[0].input, len(rows), op.begins[-1], op.ends[-1], op.step[-1])
    return b.reshape(columns, shape)


@SINKING.on(ttir.SliceStaticOp)
def slice_before_split(op: ttir.SliceStaticOp, b: Rewriter) -> SSAValue | None:
    """One of the parts that columns were split into, such as the key, is a run of those columns."""
    reshape, shape = producer(op.input, ttir.ReshapeOp), op.input_shape
    cut = [dim for dim in range(len(shape)) if not op.untouched(dim)]
    if reshape is None or len(cut) != 1 or 0 in shape_of(op.result):
        return None
    (dim,), source = cut, reshape.input_shape
    taken, width = op.ranges[dim], prod(shape[dim + 1 :])
    if source[-1:] != (shape[dim] * width,) or len(source) < 2 or taken.step != 1 or width % TILE:
        return None
    columns = b.slice(reshape.input, len(source) - 1, taken.start * width, taken.stop * width)
    return b.reshape(columns, shape_of(op.result))
