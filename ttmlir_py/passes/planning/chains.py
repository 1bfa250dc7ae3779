"""Runs a chain of ops piece by piece, so that the huge tensors between them never exist whole.

Padding makes most of them: a million 3x3 matrices of f32 take 4 GB in tiles.
"""

from collections.abc import Iterator
from math import gcd
from typing import NamedTuple

from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import BlockArgument, Operation, SSAValue

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.builder import Builder
from ttmlir_py.dialects.op import Axis, TensorOp
from ttmlir_py.dialects.ttnn.base import TTNNOp
from ttmlir_py.dialects.types import dtype_of, is_tensor, shape_of, spec_of
from ttmlir_py.hardware.formats import TILE, ceil_div, round_up
from ttmlir_py.hardware.system import Chip
from ttmlir_py.hardware.tensors import Layout
from ttmlir_py.passes.constants import Constants
from ttmlir_py.passes.convert_to_ttnn import lower
from ttmlir_py.passes.effects import pin_around_writes
from ttmlir_py.passes.planning.cuts import Cut, build_piece, join
from ttmlir_py.passes.rewriting import erase, replace, rewrite_ops

_TENSORS_AT_ONCE = 6
"""An op's operands and result, their converted copies, and one that waits for a later op."""
_LEAST_HUGE = 1 / 64
"""Of DRAM, however little of it the weights leave."""
_MOST_PIECES = 512
_WORK_ON_ROWS = (ttir.MovementOp, ttir.ConcatOp, ReturnOp)


class _Chain(NamedTuple):
    axes: dict[TensorOp, Axis]
    """Last op first. Only that one has results that are used outside the chain."""
    steps: int
    """Equal parts into which all the axes divide."""
    avoided: list[int]
    """The bytes of each huge tensor that the pieces do without."""


def cut_chains(function: FuncOp, chip: Chip) -> None:
    block = function.body.block
    values = filter(is_tensor, [*block.args, *(r for op in block.ops for r in op.results)])
    if max(map(_tiled_bytes, values), default=0) <= chip.dram_bytes * _LEAST_HUGE:
        return
    pin_around_writes(block)
    cutter, op = _Cutter(function, chip), block.last_op
    while op is not None:
        op = cutter.cut_at(op)
    rewrite_ops(block, lower)


def _tiled_bytes(value: SSAValue) -> int:
    return spec_of(value).with_layout(Layout.TILE).nbytes


class _Cutter:
    def __init__(self, function: FuncOp, chip: Chip) -> None:
        self._constants = Constants(function)
        self._alignment = chip.noc_dram_address_align_bytes
        weights = sum(spec_of(value).nbytes for value in function.args if value in self._constants)
        share = (chip.dram_bytes - weights) // _TENSORS_AT_ONCE
        self._limit = max(share, int(chip.dram_bytes * _LEAST_HUGE))

    def cut_at(self, last: Operation) -> Operation | None:
        """Cuts the chain that ends at `last`, if that helps. Gives the op to look at next."""
        if not (isinstance(last, TTNNOp) and self._may_cut(last)):
            return last.prev_op
        chains = [self._chain(last, axis) for axis in self._axes(last)]
        chain = max(chains, key=self._merit, default=None)
        if chain is None or not 0 < self._count(chain) <= _MOST_PIECES:
            return last.prev_op
        length = ceil_div(chain.steps, self._count(chain))
        length = round_up(length, TILE) if length > 8 * TILE else length
        b = Builder(last)
        pieces = [self._build(chain, start, length, b) for start in range(0, chain.steps, length)]
        replace(last, join([piece.results for piece in pieces], chain.axes[last], b))
        for op in list(chain.axes)[1:]:
            erase(op)
        return pieces[-1]  # One that is still too large is cut again, along another axis.

    def _count(self, chain: _Chain) -> int:
        """A piece gets half of the limit, since the results of the others wait beside it."""
        return ceil_div(2 * max(chain.avoided, default=0), self._limit)

    def _merit(self, chain: _Chain) -> tuple[int, bool, bool]:
        """Partial results are rounded before they are combined, so contractions come last."""
        is_exact = not any(axis.combine for axis in chain.axes.values())
        return sum(chain.avoided), is_exact, chain.steps >= self._count(chain)

    def _huge_bytes(self, value: SSAValue) -> int:
        """0 for a tensor that may stay whole."""
        size = _tiled_bytes(value)
        if size <= self._limit or value in self._constants:
            return 0
        neighbours = [use.operation for use in value.uses]
        neighbours += [] if isinstance(value, BlockArgument) else [value.owner]
        if all(isinstance(op, _WORK_ON_ROWS) for op in neighbours):
            rows = spec_of(value).with_layout(Layout.ROW_MAJOR)
            size = min(size, rows.pages * round_up(rows.page_bytes, self._alignment))
        return size if size > self._limit else 0

    def _may_cut(self, op: TTNNOp) -> bool:
        if op.is_pinned or op.IS_RANDOM or op.IS_COLLECTIVE or not op.results:
            return False
        return any(map(self._huge_bytes, filter(is_tensor, (*op.operands, *op.results))))

    def _axes(self, op: TensorOp) -> Iterator[Axis]:
        """Those that shrink each huge tensor, and cut no block float, which would round anew."""
        for axis in op.axes():
            pairs = zip((*op.inputs, *op.results), (*axis.inputs, *axis.outputs), strict=False)
            if axis.size > 1 and all(self._allows(value, dim) for value, dim in pairs if value):
                yield axis

    def _allows(self, value: SSAValue, dim: int | None) -> bool:
        if dim is None:
            return not self._huge_bytes(value)
        shape = shape_of(value)
        is_within_a_tile = dim % len(shape) >= len(shape) - 2 and shape[dim] <= TILE
        return not (
            dtype_of(value).is_block_float or (is_within_a_tile and self._huge_bytes(value))
        )

    def _chain(self, last: TTNNOp, axis: Axis) -> _Chain:
        """Grows backwards, through each op whose users all take the same pieces of its results."""
        axes: dict[TensorOp, Axis] = {last: axis}
        steps, avoided = axis.size, self._padded_arguments(last, axis)
        waiting, op = _producers(last), last.prev_op
        while waiting and op is not None:
            if op in waiting and isinstance(op, TTNNOp) and self._may_cut(op):
                fitting = (
                    a for a in self._axes(op) if gcd(a.size, steps) > 1 and _feeds(op, a, axes)
                )
                if (found := next(fitting, None)) is not None:
                    axes[op], steps = found, gcd(found.size, steps)
                    avoided += [*map(self._huge_bytes, op.results)]
                    avoided += self._padded_arguments(op, found)
                    waiting |= _producers(op)
            waiting.discard(op)
            op = op.prev_op
        return _Chain(axes, steps, avoided)

    def _padded_arguments(self, op: TensorOp, axis: Axis) -> list[int]:
        """An argument arrives in rows, so only its pieces need be tilized."""
        if isinstance(op, _WORK_ON_ROWS):
            return []
        return [
            self._huge_bytes(value)
            for value, dim in zip(op.inputs, axis.inputs, strict=True)
            if isinstance(value, BlockArgument) and dim is not None
            if _tiled_bytes(value) >= 2 * spec_of(value).nbytes
        ]

    def _build(self, chain: _Chain, start: int, length: int, b: Builder) -> TensorOp:
        """One piece of every op. Gives that of the last."""
        made: dict[SSAValue, SSAValue] = {}
        pieces: list[TensorOp] = []
        for op, axis in reversed(chain.axes.items()):
            scale, b.location = axis.size // chain.steps, op.location
            pieces.append(build_piece(op, Cut(axis, length * scale), start * scale, b, made))
            made.update(zip(op.results, pieces[-1].results, strict=True))
        return pieces[-1]


def _producers(op: Operation) -> set[Operation]:
    return {value.owner for value in op.operands if isinstance(value.owner, Operation)}


def _feeds(op: TensorOp, axis: Axis, users: dict[TensorOp, Axis]) -> bool:
    """Whether pieces of `op` along `axis` are all that anything needs of it."""
    if axis.combine:
        return False
    for result, made in zip(op.results, axis.outputs, strict=True):
        rank = len(shape_of(result))
        for user in {use.operation for use in result.uses}:
            if not isinstance(user, TensorOp) or user not in users:
                return False
            pairs = zip(user.inputs, users[user].inputs, strict=True)
            if any(dim is None or (dim - made) % rank for value, dim in pairs if value is result):
                return False
    return True
