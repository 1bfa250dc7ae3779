"""Regroups the dimensions of an op whose tensors would be mostly tile padding."""

from functools import lru_cache
from math import prod

from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.op import TensorOp
from ttmlir_py.dialects.types import shape_of, spec_of
from ttmlir_py.hardware.formats import TILE, DataType
from ttmlir_py.hardware.tensors import Layout, Shape, TensorSpec
from ttmlir_py.passes.rules import Rewriter, Rules, producer

PADDING = Rules()

_WASTEFUL_TILES = 8192
"""Below this many tiles, the reshapes would cost more than the padding."""
_LEAST_SAVING = 4
_WIDEST_ROW = 4096
_ROW_OPS = (
    ttir.LayerNormOp,
    ttir.RMSNormOp,
    ttir.SoftmaxOp,
    ttir.ReductionOp,
    ttir.ScanOp,
    ttir.RankingOp,
)


@lru_cache(maxsize=4096)
def tiles(shape: Shape) -> int:
    return TensorSpec(shape, DataType.F32, Layout.TILE).pages


@lru_cache(maxsize=4096)
def _densest_matrix(volume: int) -> Shape:
    widths = (width for width in range(_WIDEST_ROW, 0, -1) if volume % width == 0)
    return min(((volume // width, width) for width in widths), key=tiles)


def _is_worth(shape: Shape, dense: Shape) -> bool:
    return tiles(shape) >= max(_WASTEFUL_TILES, _LEAST_SAVING * tiles(dense))


@PADDING.on(ttir.ElementwiseOp)
def as_matrix(op: ttir.ElementwiseOp, b: Rewriter) -> SSAValue | None:
    shape = shape_of(op.result)
    volume = prod(shape)
    if tiles(shape) < max(_WASTEFUL_TILES, _LEAST_SAVING * volume // TILE**2):
        return None
    dense = _densest_matrix(volume)
    if not _is_worth(shape, dense) or op.result in b.constants:
        return None
    operands = [
        b.reshape(value, (1, 1))
        if spec_of(value).volume == 1
        else b.reshape(b.broadcast(value, shape), dense)
        for value in op.operands
    ]
    return b.reshape(b.rebuild(op, operands, spec_of(op.result).with_shape(dense)), shape)


@PADDING.on(*_ROW_OPS)
def rows_together(op: TensorOp, b: Rewriter) -> list[SSAValue] | None:
    """Work along rows is done where they share tiles: `32 x N`, not `32 x 1 x N`.

    That is free where the rows have just been spread out by a reshape.
    """
    shape = shape_of(op.operands[0])
    if len(shape) < 3 or not _is_along_rows(op):
        return None
    rows = (prod(shape[:-1]), shape[-1])
    reshape = producer(op.operands[0], ttir.ReshapeOp)
    if (
        reshape is not None
        and reshape.input_shape[-1:] == shape[-1:]
        and tiles(reshape.input_shape) < tiles(shape)
    ):
        rows = reshape.input_shape
    elif not _is_worth(shape, rows):
        return None
    last = len(rows) - 1
    renumbered = {"dimension": last, "dim": last, "dim_arg": (last,)}
    params = {name: renumbered.get(name, value) for name, value in op.params.items()}
    results = [spec.with_shape((*rows[:-1], spec.width)) for spec in map(spec_of, op.results)]
    inputs = [b.reshape(op.operands[0], rows), *op.inputs[1:]]
    together = b.emit(type(op), inputs, params, results, op.attributes)
    pairs = zip(together.results, op.results, strict=True)
    return [b.reshape(new, shape_of(old)) for new, old in pairs]


@PADDING.on(ttir.ReductionOp)
def pixels_together(op: ttir.ReductionOp, b: Rewriter) -> SSAValue | None:
    """A reduction over whole images is one over their pixels, as convolutions leave them."""
    shape = shape_of(op.input)
    if len(shape) != 4 or op.dims != (1, 2) or not op.keep_dim:
        return None
    pixels = b.reshape(op.input, (shape[0], 1, shape[1] * shape[2], shape[3]))
    return b.rebuild(op, [pixels], spec_of(op.result), dim_arg=(2,))


def _is_along_rows(op: TensorOp) -> bool:
    last = len(shape_of(op.operands[0])) - 1
    if isinstance(op, ttir.ReductionOp):
        return op.keep_dim and op.dims == (last,)
    if isinstance(op, ttir.LayerNormOp | ttir.RMSNormOp):
        return len(op.normalized_shape) == 1
    return op.params["dimension" if isinstance(op, ttir.SoftmaxOp) else "dim"] in (-1, last)
