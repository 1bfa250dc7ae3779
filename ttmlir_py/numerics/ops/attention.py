"""Attention, and the ops on heads that surround it."""

import numpy as np

from ttmlir_py.hardware.tensors import TensorSpec
from ttmlir_py.numerics.arrays import Array
from ttmlir_py.numerics.kernels import kernel, moves

_SCORES_AT_ONCE = 1 << 22
"""Rows are taken in chunks, so that memory does not grow with the square of the length."""


def _attend(
    query: Array,
    key: Array,
    value: Array,
    scale: float,
    bias: Array | None = None,
    sinks: Array | None = None,
    first: Array | None = None,
    last: Array | None = None,
) -> Array:
    """A row sees the keys `first` to `last`. Those and `sinks` broadcast to `B x Hq x Sq x 1`."""
    (batch, heads, length, _), (_, key_heads, keys, _) = query.shape, key.shape
    result = np.empty((batch, heads, length, value.shape[-1]), np.result_type(query, value))
    step = max(1, _SCORES_AT_ONCE // max(1, batch * heads * keys))
    columns = np.arange(keys)
    for start in range(0, length, step):

        def rows_of(array: Array, rows: slice = slice(start, start + step)) -> Array:
            return array if array.shape[-2] == 1 else array[..., rows, :]

        grouped = (rows_of(query) * scale).reshape(batch, key_heads, -1, query.shape[-1])
        scores = (grouped @ key.swapaxes(-1, -2)).reshape(batch, heads, -1, keys)
        if bias is not None:
            scores += rows_of(bias)
        if first is not None:
            np.copyto(scores, -np.inf, where=columns < rows_of(first))
        if last is not None:
            np.copyto(scores, -np.inf, where=columns > rows_of(last))
        peak = scores.max(-1, keepdims=True)
        scores -= peak
        total = np.exp(scores, out=scores).sum(-1, keepdims=True)
        if sinks is not None:
            total += np.exp(rows_of(sinks) - peak)
        mixed = scores.reshape(batch, key_heads, -1, keys) @ value
        np.divide(mixed.reshape(batch, heads, -1, value.shape[-1]), total, out=rows_of(result))
    return result


def _scale(query: Array, scale: float | None) -> float:
    return query.shape[-1] ** -0.5 if scale is None else scale


def _unpaged(cache: Array, page_table: Array) -> Array:
    _, heads, _, size = cache.shape
    return cache[page_table].swapaxes(1, 2).reshape(len(page_table), heads, -1, size)


@kernel("scaled_dot_product_attention")
def scaled_dot_product_attention(
    query: Array,
    key: Array,
    value: Array,
    attention_mask: Array | None = None,
    attention_sink: Array | None = None,
    *,
    is_causal: bool = True,
    scale: float | None = None,
    sliding_window_size: int | None = None,
) -> Array:
    rows, window = np.arange(query.shape[2])[:, None], sliding_window_size
    first, last = None, rows if is_causal else None
    if window:
        first, last = (
            (rows - window + 1, rows) if is_causal else (rows - window // 2, rows + window // 2)
        )
    return _attend(
        query, key, value, _scale(query, scale), attention_mask, attention_sink, first, last
    )


@kernel("scaled_dot_product_attention_decode")
def decode(
    query: Array,
    key: Array,
    value: Array,
    attention_mask: Array | None = None,
    cur_pos_tensor: Array | None = None,
    attention_sink: Array | None = None,
    *,
    is_causal: bool = True,
    scale: float | None = None,
    sliding_window_size: int | None = None,
) -> Array:
    scale = _scale(query, scale)
    bias = None if attention_mask is None else attention_mask.swapaxes(1, 2) * scale
    sinks = None if attention_sink is None else attention_sink[: query.shape[2], None, :1] * scale
    first = last = None
    if cur_pos_tensor is not None:
        positions = cur_pos_tensor.astype(np.int64).reshape(-1, 1, 1, 1)
        first = positions - sliding_window_size + 1 if sliding_window_size else None
        last = positions if is_causal else None
    result = _attend(query.transpose(1, 2, 0, 3), key, value, scale, bias, sinks, first, last)
    return result.transpose(2, 0, 1, 3)


@kernel("paged_scaled_dot_product_attention_decode", "paged_flash_multi_latent_attention_decode")
def paged_decode(
    query: Array,
    key: Array,
    value: Array | None,
    page_table: Array,
    *others: Array | None,
    results: tuple[TensorSpec, ...],
    is_causal: bool = True,
    scale: float | None = None,
    sliding_window_size: int | None = None,
) -> Array:
    """`others` end with the mask, the positions and the sinks; TTIR has an unused one before."""
    value = (key if value is None else value)[..., : results[0].width]
    return decode(
        query,
        _unpaged(key, page_table),
        _unpaged(value, page_table),
        *others[-3:],
        is_causal=is_causal,
        scale=scale,
        sliding_window_size=sliding_window_size,
    )


@kernel("chunked_scaled_dot_product_attention")
def chunked(
    query: Array,
    key: Array,
    value: Array,
    page_table: Array,
    chunk_start_idx: Array,
    _output: Array,
    *,
    scale: float | None = None,
) -> Array:
    last = int(chunk_start_idx[0]) + np.arange(query.shape[2])[:, None]
    key, value = _unpaged(key, page_table), _unpaged(value, page_table)
    return _attend(query, key, value, _scale(query, scale), last=last)


@kernel("concatenate_heads")
@moves
def concatenate_heads(input: Array, *, results: tuple[TensorSpec, ...]) -> Array:
    return input.swapaxes(1, 2).reshape(results[0].shape)


@kernel("split_query_key_value_and_split_heads")
@moves
def split_heads(
    input_tensor: Array,
    kv_input_tensor: Array | None = None,
    *,
    results: tuple[TensorSpec, ...],
    transpose_key: bool,
) -> tuple[Array, Array, Array]:
    def heads_of(array: Array, size: int) -> Array:
        return array.reshape(*array.shape[:2], -1, size).swapaxes(1, 2)

    query_spec, _, value_spec = results
    kv_heads = value_spec.shape[1]
    query = heads_of(input_tensor, query_spec.width)[:, : query_spec.shape[1]]
    both = heads_of(input_tensor if kv_input_tensor is None else kv_input_tensor, value_spec.width)
    key, value = both[:, -2 * kv_heads : -kv_heads], both[:, -kv_heads:]
    return query, key.swapaxes(2, 3) if transpose_key else key, value


@kernel("rotary_embedding")
def rotary_embedding(
    input: Array,
    cos_cache: Array,
    sin_cache: Array,
    *,
    results: tuple[TensorSpec, ...],
    token_index: int | None = None,
) -> Array:
    rows = slice(None) if token_index is None else slice(token_index, token_index + 1)
    first, second = np.split(input, 2, axis=-1)
    rotated = np.concatenate([-second, first], axis=-1)
    result = input * cos_cache[:, :, rows] + rotated * sin_cache[:, :, rows]
    padding = results[0].height - result.shape[2]
    return np.pad(result, [(0, 0), (0, 0), (0, padding), (0, 0)]) if padding else result
