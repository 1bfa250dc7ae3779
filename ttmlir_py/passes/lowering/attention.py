"""Attention goes to the vendor's fused kernels where they are exact, else to two products."""

from math import inf

from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir, ttnn
from ttmlir_py.dialects.builder import Builder
from ttmlir_py.dialects.types import dtype_of, shape_of, spec_of
from ttmlir_py.hardware.formats import FACE, TILE, DataType, ceil_div, round_up
from ttmlir_py.hardware.tensors import Shape, TensorSpec
from ttmlir_py.passes.rewriting import fallback, lowers

_MOST_SCORES = 1 << 27
"""Unfused attention takes its queries in parts, so that long sequences still fit in DRAM."""
_WORTH_REGROUPING = 1 << 22
"""Bytes of keys. Reading fewer again is quicker than the reshapes that would avoid it."""


def positions(b: Builder, shape: Shape, dim: int) -> SSAValue:
    """0, 1, 2, ... along `dim`."""
    result = TensorSpec(shape, DataType.I32)
    return b(ttir.ArangeOp, start=0, end=shape[dim], step=1, arange_dimension=dim, result=result)


def _scaled(b: Builder, value: SSAValue, factor: float) -> SSAValue:
    return value if factor == 1 else b(ttir.MultiplyOp, value, b.scalar(factor, value))


def _window_bias(
    b: Builder, at: SSAValue, keys: int, behind: int | None, ahead: int | None, dtype: DataType
) -> SSAValue:
    """0 for the keys within reach of each position in `at` (whose width is 1), else -inf."""
    distance = b(ttir.SubtractOp, positions(b, (1, 1, 1, keys), 3), b.cast(at, DataType.I32))
    bias = b.full((1, 1, 1, 1), 0, dtype)
    limits = [(ttir.GreaterThanOp, ahead), (ttir.LessThanOp, None if behind is None else -behind)]
    for beyond, limit in limits:
        if limit is not None:
            hidden = b(beyond, distance, b.scalar(limit, distance), result=dtype)
            bias = b(ttir.WhereOp, hidden, b.full((1, 1, 1, 1), -inf, dtype), bias)
    return bias


def _sum_of(b: Builder, first: SSAValue | None, second: SSAValue) -> SSAValue:
    return second if first is None else b(ttir.AddOp, first, second)


def _whole_bias(op: ttir.ScaledDotProductAttentionOp, b: Builder) -> SSAValue | None:
    """The mask, with causality and the window added to it."""
    window = op.sliding_window_size
    if op.is_causal:
        behind, ahead = window - 1 if window else None, 0
    elif window:
        behind = ahead = window // 2
    else:
        return op.attention_mask
    rows = positions(b, (1, 1, shape_of(op.query)[2], 1), 2)
    bias = _window_bias(b, rows, shape_of(op.key)[2], behind, ahead, dtype_of(op.query))
    return _sum_of(b, op.attention_mask, bias)


def _unfused(
    b: Builder,
    query: SSAValue,
    key: SSAValue,
    value: SSAValue,
    scale: float,
    bias: SSAValue | None,
    sinks: SSAValue | None,
) -> SSAValue:
    """Query heads that share a key are taken as more rows, so no key is repeated."""
    (batch, heads, rows, size), (_, key_heads, keys, _) = shape_of(query), shape_of(key)
    grouped = (batch, key_heads, heads // key_heads * rows)
    stacked = b.reshape(query, (*grouped, size))
    scores = b(ttir.MatmulOp, stacked, key, transpose_b=True, result=DataType.F32)
    scores = _scaled(b, b.reshape(scores, (batch, heads, rows, keys)), scale)
    if bias is not None:
        scores = b(ttir.AddOp, scores, b.cast(bias, DataType.F32))
    if sinks is not None:
        column = b.broadcast(b.cast(sinks, DataType.F32), (batch, heads, rows, 1))
        scores = b.concat([scores, column], 3)
    # Not ttir.softmax, whose care for the low bits of f32 is lost on the result of a product.
    weights = b.slice(b(ttnn.SoftmaxOp, scores, dimension=3, numericStable=True), 3, 0, keys)
    mixed = b(ttir.MatmulOp, b.reshape(weights, (*grouped, keys)), value, result=dtype_of(query))
    return b.reshape(mixed, (batch, heads, rows, shape_of(value)[3]))


def _has_fused_types(*values: SSAValue) -> bool:
    return all(dtype_of(value).bits <= DataType.BF16.bits for value in values)


@lowers(ttir.ScaledDotProductAttentionOp)
def lower_attention(op: ttir.ScaledDotProductAttentionOp, b: Builder) -> SSAValue:
    if not _has_fused_types(op.query, op.key, op.value):
        return unfuse_attention(op, b)
    _, heads, rows, size = shape_of(op.query)
    query, mask, sinks = op.query, op.attention_mask, op.attention_sink
    is_positional = op.is_causal or op.sliding_window_size
    reread = (heads // shape_of(op.key)[1] - 1) * spec_of(op.key).nbytes
    if rows == 1 and reread >= _WORTH_REGROUPING and sinks is None and not is_positional:
        return _with_heads_as_rows(op, b)
    params = {**op.params, "scale": op.effective_scale}
    # The vendor's window goes with no mask, and would reach into the padding after the last key.
    is_ragged = not op.is_causal and shape_of(op.key)[2] % TILE
    if op.sliding_window_size and (mask is not None or is_ragged):
        mask, params["sliding_window_size"] = _whole_bias(op, b), None
    if mask is not None:
        mask = b.broadcast(mask, ttir.with_entry(shape_of(mask), 2, rows))
    if sinks is not None:
        # The vendor's kernel would scale the sinks too.
        query, params["scale"] = _scaled(b, query, op.effective_scale), 1.0
        sinks = b.broadcast(sinks, (1, heads, 1, 1))
    padding = (0,) * 7 + (-size % TILE,)
    padded = [
        b(ttir.PadOp, value, padding=padding, value=0.0) if size % TILE else value
        for value in (query, op.key, op.value)
    ]
    return b.slice(b(ttnn.ScaledDotProductAttentionOp, *padded, mask, sinks, **params), 3, 0, size)


def _with_heads_as_rows(op: ttir.ScaledDotProductAttentionOp, b: Builder) -> SSAValue:
    """One token's heads that share a key then share a tile, and that key is read only once."""

    def grouped(value: SSAValue) -> SSAValue:
        batch, heads, _, width = shape_of(value)
        groups = shape_of(op.key)[1]
        return value if heads == 1 else b.reshape(value, (batch, groups, heads // groups, width))

    mask = op.attention_mask and grouped(op.attention_mask)
    mixed = b.rebuild(op, [grouped(op.query), op.key, op.value, mask])
    return b.reshape(mixed, shape_of(op.result))


@fallback(ttnn.ScaledDotProductAttentionOp)
def unfuse_attention(op: ttir.ScaledDotProductAttentionOp, b: Builder) -> SSAValue:
    (batch, heads, rows, _), keys = shape_of(op.query), shape_of(op.key)[2]
    bias, scale, parts = _whole_bias(op, b), op.effective_scale, []
    step = round_up(ceil_div(_MOST_SCORES, max(1, batch * heads * keys)), TILE)
    for start in range(0, max(1, rows), step):
        cut = (2, start, min(rows, start + step))
        part = bias if bias is None or shape_of(bias)[2] == 1 else b.slice(bias, *cut)
        query = b.slice(op.query, *cut)
        parts.append(_unfused(b, query, op.key, op.value, scale, part, op.attention_sink))
    return b.concat(parts, 2)


def _unpaged(b: Builder, cache: SSAValue, page_table: SSAValue) -> SSAValue:
    (blocks, heads, block, size), (users, pages) = shape_of(cache), shape_of(page_table)
    rows = b(ttir.EmbeddingOp, page_table, b.reshape(cache, (blocks, heads * block * size)))
    by_head = b.permute(b.reshape(rows, (users, pages, heads, block * size)), (0, 2, 1, 3))
    return b.reshape(by_head, (users, heads, pages * block, size))


@lowers(ttir.ChunkedScaledDotProductAttentionOp)
def lower_chunked(op: ttir.ChunkedScaledDotProductAttentionOp, b: Builder) -> SSAValue:
    """The vendor's chunked call needs a start that is a multiple of its chunks; this takes any."""
    key, value = _unpaged(b, op.key, op.page_table), _unpaged(b, op.value, op.page_table)
    start = b.cast(b.reshape(op.chunk_start_idx, (1, 1, 1, 1)), DataType.I32)
    rows = b(ttir.AddOp, positions(b, (1, 1, shape_of(op.query)[2], 1), 2), start)
    mask = _window_bias(b, rows, shape_of(key)[2], None, 0, dtype_of(op.query))
    return b(
        ttir.ScaledDotProductAttentionOp,
        op.query,
        key,
        value,
        mask,
        is_causal=False,
        scale=op.scale,
    )


@lowers(ttir.ScaledDotProductAttentionDecodeOp, ttir.PagedScaledDotProductAttentionDecodeOp)
def lower_decode(op: ttir.DecodeAttention, b: Builder) -> SSAValue:
    mask, at, sinks = op.inputs[-3:]
    heads, copies = shape_of(op.query)[2], _copies_of_each_head(op)

    def repeated(value: SSAValue, dim: int) -> SSAValue:
        if copies == 1:
            return value
        return b(ttir.RepeatInterleaveOp, b.slice(value, dim, 0, heads), repeats=copies, dim=dim)

    if mask is not None:
        mask = repeated(b.broadcast(mask, ttir.with_entry(shape_of(mask), 2, heads)), 2)
    if isinstance(op, ttir.ScaledDotProductAttentionDecodeOp):
        cls, caches = ttnn.ScaledDotProductAttentionDecodeOp, op.inputs[1:3]
    else:
        cls, caches = ttnn.PagedScaledDotProductAttentionDecodeOp, op.inputs[1:4]
    mixed = b(
        cls, repeated(op.query, 2), *caches, mask, at, sinks and repeated(sinks, 0), **op.params
    )
    return b.slice(mixed, 2, 0, heads * copies, copies)


def _copies_of_each_head(op: ttir.DecodeAttention) -> int:
    """With heads for only half a tile, the causal kernel takes an `exp` that is out by 3%."""
    _, _, heads, size = shape_of(op.query)
    is_whole = size % TILE == shape_of(op.key)[2] % TILE == 0
    is_fused = is_whole and _has_fused_types(op.query, op.key)
    return FACE // heads + 1 if heads and op.is_causal and is_fused else 1


@lowers(ttir.PagedFlashMultiLatentAttentionDecodeOp)
@fallback(ttnn.ScaledDotProductAttentionDecodeOp, ttnn.PagedScaledDotProductAttentionDecodeOp)
def unfuse_decode(op: ttir.DecodeAttention, b: Builder) -> SSAValue:
    result, scale = spec_of(op.result), op.effective_scale
    key, value = op.key, op.inputs[2]
    if not isinstance(op, ttir.ScaledDotProductAttentionDecodeOp):
        table = op.inputs[3]
        assert table is not None
        key, value = _unpaged(b, key, table), None if value is None else _unpaged(b, value, table)
    value = b.slice(key if value is None else value, 3, 0, result.width)
    (_, users, heads, size), (_, key_heads, keys, _) = shape_of(op.query), shape_of(key)
    groups = (key_heads, heads // key_heads)
    bias, at, sinks = op.inputs[-3:]
    if bias is not None:
        masks, _, masked_heads, _ = shape_of(bias)
        bias = b.reshape(bias, (masks, *groups, keys)) if masked_heads > 1 else bias
        bias = _scaled(b, b.cast(bias, DataType.F32), scale)
    window = op.params.get("sliding_window_size")
    if at is not None and (op.is_causal or window):
        reach = window - 1 if window else None, 0 if op.is_causal else None
        at = b.reshape(at, (users, 1, 1, 1))
        bias = _sum_of(b, bias, _window_bias(b, at, keys, *reach, DataType.F32))
    if sinks is not None:
        column = b.slice(b.slice(sinks, 0, 0, heads), 1, 0, 1)
        sinks = _scaled(b, b.cast(b.reshape(column, (1, *groups, 1)), DataType.F32), scale)
    query = b.reshape(op.query, (users, *groups, size))
    return b.reshape(_unfused(b, query, key, value, scale, bias, sinks), result.shape)


@fallback(ttnn.ConcatenateHeadsOp)
def permute_heads(op: ttir.ConcatenateHeadsOp, b: Builder) -> SSAValue:
    return b.reshape(b.permute(op.input, (0, 2, 1, 3)), shape_of(op.result))


@fallback(ttnn.SplitQueryKeyValueAndSplitHeadsOp)
def slice_heads(op: ttir.SplitQueryKeyValueAndSplitHeadsOp, b: Builder) -> list[SSAValue]:
    def heads_of(value: SSAValue, size: int) -> SSAValue:
        batch, rows, hidden = shape_of(value)
        return b.permute(b.reshape(value, (batch, rows, hidden // size, size)), (0, 2, 1, 3))

    first = both = heads_of(op.input_tensor, shape_of(op.results[0])[3])
    if op.kv_input_tensor is not None:
        both = heads_of(op.kv_input_tensor, shape_of(op.results[2])[3])
    end = shape_of(both)[1]
    key = b.slice(both, 1, end - 2 * op.kv_heads, end - op.kv_heads)
    return [
        b.slice(first, 1, 0, op.num_heads),
        b.permute(key, (0, 1, 3, 2)) if op.transpose_key else key,
        b.slice(both, 1, end - op.kv_heads, end),
    ]


@fallback(ttnn.RotaryEmbeddingOp)
def rotate_halves(op: ttir.RotaryEmbeddingOp, b: Builder) -> SSAValue:
    cos, sin, size = op.cos_cache, op.sin_cache, shape_of(op.input)[3]
    if (row := op.token_index) is not None:
        cos, sin = b.slice(cos, 2, row, row + 1), b.slice(sin, 2, row, row + 1)
    first, second = b.slice(op.input, 3, 0, size // 2), b.slice(op.input, 3, size // 2, size)
    rotated = b.concat([b(ttir.NegOp, second), first], 3)
    return b(ttir.AddOp, b(ttir.MultiplyOp, op.input, cos), b(ttir.MultiplyOp, rotated, sin))
