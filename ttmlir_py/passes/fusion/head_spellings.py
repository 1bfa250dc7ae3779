"""Writes every split or merge of heads in one way: columns, a reshape, and a swap with the tokens.

Models also cut the query, key and value from a dimension of their own, group the heads, or put the
tokens before the batch. What that does to whole rows becomes a permute apart, which may cancel.
"""

from itertools import chain
from math import prod

from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.builder import Builder
from ttmlir_py.dialects.op import TensorOp
from ttmlir_py.dialects.types import shape_of, spec_of
from ttmlir_py.hardware.formats import TILE
from ttmlir_py.passes.effects import pin_around_writes
from ttmlir_py.passes.rules import producer, replace_and_sweep
from ttmlir_py.passes.simplify.digits import Arrangement, Digit, followed, joined

SWAP_HEADS = (0, 2, 1, 3)
"""Between `B x S x H x D` and `B x H x S x D`."""

_MOVES = (ttir.ReshapeOp, ttir.PermuteOp, ttir.SliceStaticOp)
_MOST_MOVES = 12
_Rows = dict[tuple[SSAValue, tuple[Digit, ...]], SSAValue]
"""The permutes of rows made so far, which the query, key and value are to share."""


def respell_heads(function: FuncOp) -> None:
    pin_around_writes(function.body.block)
    permuted: _Rows = {}
    for op in list(function.body.block.ops):
        if not isinstance(op, _MOVES) or op.is_pinned or _is_only_moved(op.result):
            continue
        moves = _moves_up_to(op)
        orders = [move.order for move in moves if isinstance(move, ttir.PermuteOp)]
        is_plain = orders == [SWAP_HEADS] and not isinstance(op, ttir.SliceStaticOp)
        if not orders or is_plain or (found := followed(moves)) is None:
            continue
        source, b = moves[0].operands[0], Builder(op)
        if plain := _split(op, source, *found, permuted, b) or _merge(op, source, found[0], b):
            replace_and_sweep(op, plain)


def _is_only_moved(value: SSAValue) -> bool:
    return all(isinstance(use.operation, _MOVES) for use in value.uses)


def _moves_up_to(last: TensorOp) -> list[TensorOp]:
    moves = [last]
    while isinstance(op := producer(moves[0].operands[0], TensorOp), _MOVES):
        if len(moves) == _MOST_MOVES or not _is_only_moved(op.result):
            break
        moves.insert(0, op)
    return moves


def _split(
    op: TensorOp, source: SSAValue, found: Arrangement, start: int, permuted: _Rows, b: Builder
) -> SSAValue | None:
    """For `B x H x S x D` that is a run of columns of every row of `source`."""
    if len(found) != len(SWAP_HEADS):
        return None
    # A model may count the samples among its heads.
    *samples, head = joined(found[1]) or [Digit(0, 1)]
    rows, heads = joined(found[0] + samples + found[2]), head.size
    *outer, tokens, size = shape_of(op.result)
    batch, in_order = prod(outer) // heads, sorted(rows, reverse=True)
    width, rest = divmod(spec_of(source).volume, batch * tokens)
    is_run = joined([head, *found[3]]) == [Digit(1, heads * size)]
    if size % TILE or rest or not is_run or joined(in_order) != [Digit(width, batch * tokens)]:
        return None
    if (key := (source, tuple(rows))) not in permuted:
        lines = b.reshape(source, (*(digit.size for digit in in_order), width))
        lines = b.permute(lines, (*map(in_order.index, rows), len(rows)))
        permuted[key] = b.reshape(lines, (batch, tokens, width))
    columns = b.slice(permuted[key], 2, start, start + heads * size)
    by_head = b.permute(b.reshape(columns, (batch, tokens, heads, size)), SWAP_HEADS)
    return b.reshape(by_head, shape_of(op.result))


def _merge(op: TensorOp, source: SSAValue, found: Arrangement, b: Builder) -> SSAValue | None:
    """For rows that each hold all the heads of a token."""
    volume = spec_of(source).volume
    if not found or len(columns := joined(found[-1])) != 2 or spec_of(op.result).volume != volume:
        return None
    (head_stride, heads), (step, size) = columns
    if step != 1 or size % TILE:
        return None
    counts = (volume // (heads * head_stride), head_stride // size)
    digits = [Digit(heads * head_stride, counts[0]), Digit(size, counts[1])]
    rows = joined(chain(*found[:-1]))
    if prod(counts) * heads * size != volume or rows not in (joined(digits), joined(digits[::-1])):
        return None
    by_token = b.permute(b.reshape(source, (counts[0], heads, counts[1], size)), SWAP_HEADS)
    merged = b.reshape(by_token, (*counts, heads * size))
    order = (0, 1, 2) if rows == joined(digits) else (1, 0, 2)
    return b.reshape(b.permute(merged, order), shape_of(op.result))
