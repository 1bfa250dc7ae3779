"""Cuts an op that does not fit into pieces that do, driven by the op's own axes."""

from collections.abc import Iterator, Mapping, Sequence
from math import gcd, lcm
from typing import NamedTuple

from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttnn
from ttmlir_py.dialects.builder import Builder
from ttmlir_py.dialects.op import OPS, Axis, TensorOp
from ttmlir_py.dialects.ttnn.base import TTNNOp
from ttmlir_py.dialects.types import shape_of, spec_of
from ttmlir_py.hardware.calls import Call
from ttmlir_py.hardware.formats import TILE, ceil_div, round_up
from ttmlir_py.hardware.tensors import DRAM, Layout, TensorSpec
from ttmlir_py.passes.pieces import narrowed, piece_params, piece_results
from ttmlir_py.passes.planning.choices import least_demand
from ttmlir_py.passes.planning.limits import Limits

MOST_PIECES = 1024
"""Of one cut. A piece that is still too large is cut again, along another axis."""


class Cut(NamedTuple):
    axis: Axis
    length: int
    """Steps of the axis in each piece but the last."""

    @property
    def starts(self) -> range:
        return range(0, self.axis.size, self.length)


def find_cut(op: TTNNOp, limits: Limits) -> Cut | None:
    """The cut into the fewest pieces that fit; failing that, one that makes real progress."""
    fitting: list[Cut] = []
    progress: list[tuple[int, Cut]] = []
    for axis in op.axes():
        for cut in cuts_along(op, axis):
            demand = least_demand(_piece_request(op, cut), limits)
            if demand is None or not _can_join(op, cut, limits):
                continue
            if demand <= limits.room:
                fitting.append(cut)
                break
            progress.append((demand, cut))
    if fitting:
        # Partial results are rounded before they are combined, so contractions come last.
        return min(fitting, key=lambda cut: (bool(cut.axis.combine), len(cut.starts)))
    whole = least_demand(dram_request(op), limits)
    halving = [cut for demand, cut in progress if whole is not None and demand <= whole * 0.75]
    return min(halving, key=lambda cut: len(cut.starts), default=None)


def cuts_along(op: TensorOp, axis: Axis) -> Iterator[Cut]:
    """Ever finer cuts, at tile boundaries for as long as there are any."""
    granule = _tile_granule(op, axis)
    length = axis.size
    while length > 1:
        half = ceil_div(length, 2)
        length = round_up(half, granule) if length > granule else half
        if ceil_div(axis.size, length) > MOST_PIECES:
            return
        yield Cut(axis, length)


def apply_cut(op: TensorOp, cut: Cut, builder: Builder) -> Sequence[SSAValue]:
    pieces = [build_piece(op, cut, start, builder).results for start in cut.starts]
    return join(pieces, cut.axis, builder)


def build_piece(
    op: TensorOp, cut: Cut, start: int, builder: Builder, made: Mapping[SSAValue, SSAValue] = {}
) -> TensorOp:
    """Operands are sliced, unless `made` has this piece of them already."""
    axis = cut.axis
    stop = min(start + cut.length, axis.size)
    inputs: list[SSAValue | None] = []
    for index, (value, dim) in enumerate(zip(op.inputs, axis.inputs, strict=True)):
        if start and index in axis.first_only:
            value = None
        if value is not None and dim is not None:
            scale = shape_of(value)[dim] // axis.size
            value = made.get(value) or builder.slice(value, dim, start * scale, stop * scale)
        inputs.append(value)
    params = piece_params(op, axis, start, stop)
    return builder.emit(type(op), inputs, params, piece_results(op, axis, stop - start))


def join(pieces: Sequence[Sequence[SSAValue]], axis: Axis, builder: Builder) -> Sequence[SSAValue]:
    """An op's results, from those of its pieces."""
    if not axis.combine:
        return [
            builder.concat(parts, dim) for *parts, dim in zip(*pieces, axis.outputs, strict=True)
        ]
    # Pairwise, so that rounding errors grow with the logarithm of the number of pieces.
    partials: list[SSAValue] = [results[0] for results in pieces]
    for index in range(0, 2 * len(pieces) - 2, 2):
        partials.append(builder(OPS[axis.combine], partials[index], partials[index + 1]))
    return partials[-1:]


def _tile_granule(op: TensorOp, axis: Axis) -> int:
    """The fewest steps of the axis that are whole tiles of every tensor along it."""
    granule = 1
    pairs = [
        *zip(op.inputs, axis.inputs, strict=True),
        *zip(op.results, axis.outputs, strict=False),
    ]
    for value, dim in pairs:
        if value is None or dim is None:
            continue
        shape = shape_of(value)
        if dim % len(shape) >= len(shape) - 2:
            granule = lcm(granule, TILE // gcd(TILE, shape[dim] // axis.size))
    return granule


def _in_dram(spec: TensorSpec) -> TensorSpec:
    return TensorSpec(spec.shape, spec.dtype, Layout.TILE, DRAM)


def dram_request(op: TTNNOp) -> Call:
    """The op with every tensor tiled in DRAM, where it has all of L1 to itself."""
    return op.call(
        [None if value is None else _in_dram(spec_of(value)) for value in op.inputs],
        [_in_dram(spec_of(value)) for value in op.results],
        **op.params,
    )


def _piece_request(op: TTNNOp, cut: Cut) -> Call:
    axis, length = cut
    return op.call(
        [
            None if value is None else _in_dram(narrowed(spec_of(value), dim, axis, length))
            for value, dim in zip(op.inputs, axis.inputs, strict=True)
        ],
        [_in_dram(spec) for spec in piece_results(op, axis, length)],
        **piece_params(op, axis, 0, length),
    )


def _can_join(op: TTNNOp, cut: Cut, limits: Limits) -> bool:
    """A cut concat is joined by a concat, which must fit as it is or the cutting would not end."""
    if not isinstance(op, ttnn.ConcatOp):
        return True
    axis = cut.axis
    lengths = [min(cut.length, axis.size - start) for start in cut.starts]
    parts = [_in_dram(piece_results(op, axis, length)[0]) for length in lengths]
    joining = op.call(parts, [_in_dram(spec_of(op.result))], dim=axis.outputs[0])
    demand = least_demand(joining, limits)
    return demand is not None and demand <= limits.room
