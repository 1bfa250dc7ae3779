"""Attention, with PyTorch's masks and batch dimensions."""

import math
from collections.abc import Sequence
from math import inf, prod

import torch
from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.types import dtype_of, shape_of, spec_of
from ttmlir_py.frontends.pytorch.conversion import NodeBuilder, Unsupported, converts
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.passes.fusion.masks import Mask, additive_mask, mask_facts
from ttmlir_py.passes.rules import producer


@converts("scaled_dot_product_attention")
def attention(
    b: NodeBuilder,
    query: SSAValue,
    key: SSAValue,
    value: SSAValue,
    mask: SSAValue | None,
    dropout: float,
    is_causal: bool,
    scale: float | None,
    _: bool,
) -> SSAValue:
    if dropout:
        raise Unsupported("which drops at random")
    (rows, size), (columns, value_size) = shape_of(query)[-2:], shape_of(value)[-2:]
    *batch, heads = b.shape[:-2] or (1,)
    scores = (prod(batch), heads, rows, columns)
    given = [] if mask is None or _hides_nothing(b.known.get(mask)) else [mask]
    if is_causal and (given or rows != columns):
        given.append(b.computed(torch.ones(rows, columns, dtype=torch.bool).tril()))
    bias, may_hide_rows, dtype = None, False, b.dtype
    if given:
        masks = [
            Mask(
                _as_rank_4(b, each, batch, keeps_one=True),
                scores,
                -inf if dtype_of(each) is DataType.BOOL else None,
            )
            for each in given
        ]
        is_causal, may_hide_rows = mask_facts(masks, rows, columns) or (False, True)
        if not is_causal:
            # PyTorch adds a float32 mask in float32, whatever the type of the query.
            dtype = DataType.F32 if dtype_of(given[0]) is DataType.F32 else dtype
            bias = additive_mask(masks, scores, dtype, b)

    key, value = (_as_rank_4(b, each, batch) for each in _before_repeat(key, value))
    query = _with_heads(b, _as_rank_4(b, query, batch), heads)
    shared = math.lcm(shape_of(key)[1], shape_of(value)[1])
    inputs = [query, _with_heads(b, key, shared), _with_heads(b, value, shared)]
    inputs = [b.cast(_with_size(b, each, max(size, value_size)), dtype) for each in inputs]
    scale = size**-0.5 if scale is None else float(scale)
    result = b(ttir.ScaledDotProductAttentionOp, *inputs, bias, is_causal=is_causal, scale=scale)
    if bias is not None and may_hide_rows:
        # A row that sees no key gives zeros, not NaN.
        is_blind = b.apply(ttir.EqualOp, b(ttir.MaxOp, bias, dim_arg=(3,), keep_dim=True), -inf)
        result = b.where(is_blind, 0, result, dtype=b.dtype)
    return b.slice(result, 3, 0, value_size)


def _hides_nothing(mask: torch.Tensor | None) -> bool:
    return mask is not None and bool(mask.all() if mask.dtype is torch.bool else not mask.any())


def _as_rank_4(
    b: NodeBuilder, x: SSAValue, batch: Sequence[int], keeps_one: bool = False
) -> SSAValue:
    """With one batch dimension. `keeps_one` leaves it 1 for a tensor that every sample shares."""
    inner = (1, 1, 1, *shape_of(x))[-3:]
    if keeps_one and spec_of(x).volume == prod(inner):
        return b.reshape(x, (1, *inner))
    return b.reshape(b.broadcast(x, (*batch, *inner)), (prod(batch), *inner))


def _with_heads(b: NodeBuilder, x: SSAValue, heads: int) -> SSAValue:
    repeats = heads // shape_of(x)[1]
    return x if repeats == 1 else b(ttir.RepeatInterleaveOp, x, repeats=repeats, dim=1)


def _with_size(b: NodeBuilder, x: SSAValue, size: int) -> SSAValue:
    return b.pad(x, [(0, 0)] * 3 + [(0, size - spec_of(x).width)], 0)


def _before_repeat(key: SSAValue, value: SSAValue) -> Sequence[SSAValue]:
    """Models repeat shared heads by `x[:, :, None].expand(...).reshape(...)`; the op need not."""
    sources = []
    for x in (key, value):
        merge = producer(x, ttir.ReshapeOp)
        repeat = producer(merge and merge.input, ttir.BroadcastOp)
        split = producer(repeat and repeat.input, ttir.ReshapeOp)
        if repeat is None or split is None or len(split.input_shape) != 4:
            return key, value
        batch, heads, *matrix = split.input_shape
        repeats = spec_of(x).volume // prod(split.input_shape)
        steps = [shape_of(each) for each in (split.result, repeat.result, x)]
        middles = [(heads, 1), (heads, repeats), (heads * repeats,)]
        if steps != [(batch, *middle, *matrix) for middle in middles]:
            return key, value
        sources.append(split.input)
    return sources
