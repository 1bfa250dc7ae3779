"""Attention, and the ops on heads that surround it.

B is the batch, Hq and Hkv the query and key-value heads, Sq and Sk the lengths, D the head size.
"""

from collections.abc import Sequence

from xdsl.ir import SSAValue

from ttmlir_py.dialects.codecs import BOOL, F32, UI32
from ttmlir_py.dialects.op import (
    Axis,
    TensorOp,
    format_shape,
    operand,
    optional_operand,
    param,
    require,
    require_elements,
)
from ttmlir_py.dialects.ttir.cache import index_shape, page_table_shape, require_size, shape_of_rank
from ttmlir_py.dialects.types import dtype_of, shape_of
from ttmlir_py.hardware.tensors import Shape


def _require_broadcast(value: SSAValue, shape: Shape, name: str) -> None:
    actual = shape_of_rank(value, len(shape), name)
    require(
        all(size in (1, full) for size, full in zip(actual, shape, strict=True)),
        f"{name} must broadcast to {format_shape(shape)}, but is {format_shape(actual)}",
    )


def _dim_unless_broadcast(value: SSAValue | None, dim: int) -> int | None:
    return None if value is None or shape_of(value)[dim] == 1 else dim


class Attention(TensorOp):
    query = operand()
    key = operand()
    scale = param(F32, None)

    @property
    def effective_scale(self) -> float:
        return shape_of(self.query)[-1] ** -0.5 if self.scale is None else self.scale

    def checked_query(self, heads_dim: int, value: SSAValue | None) -> Shape:
        """The query's shape, once it is known to suit the key and the value."""
        query, key = shape_of_rank(self.query, 4, "query"), shape_of_rank(self.key, 4, "key")
        dtype = dtype_of(self.query)
        require(dtype.is_float, f"query must hold floats, but is {dtype}")
        require_size(key[3], query[3], "the key's head size")
        require(
            key[1] and query[heads_dim] % key[1] == 0,
            f"the {query[heads_dim]} query heads must be a multiple of the {key[1]} key heads",
        )
        if value is not None:
            require(
                shape_of(value) == key,
                f"key and value must have one shape, but are {format_shape(key)} "
                f"and {format_shape(shape_of(value))}",
            )
        return query

    def check(self) -> None:
        require_elements(self.key, self.result, "key")
        value = self.inputs[2]
        pairs = {"query and result": (self.query, self.result), "key and value": (self.key, value)}
        for roles, (first, second) in pairs.items():
            one, other = dtype_of(first), dtype_of(first if second is None else second)
            require(one is other, f"{roles} must have one type, but have {one} and {other}")

    def check_mask(self, mask: SSAValue | None, scores: Shape) -> None:
        if mask is not None:
            require(not self.params["is_causal"], "takes no attention mask when it is causal")
            _require_broadcast(mask, scores, "attention mask")
            require_size(shape_of(mask)[3], scores[3], "the mask's key length")


class ScaledDotProductAttentionOp(Attention):
    """`softmax(scale * query @ key^T + mask) @ value` for `B x H x S x D`, with grouped heads.

    A sink (`1 x Hq x 1 x 1`) is one more score in each row, whose value is zero.
    """

    name = "ttir.scaled_dot_product_attention"
    value = operand()
    attention_mask = optional_operand()
    attention_sink = optional_operand()
    is_causal = param(BOOL, True)
    sliding_window_size = param(UI32, None)

    def result_shapes(self) -> Sequence[Shape]:
        query, key = self.checked_query(1, self.value), shape_of(self.key)
        require_size(key[0], query[0], "the key's batch size")
        self.check_mask(self.attention_mask, (*query[:3], key[2]))
        if self.is_causal:
            require_size(key[2], query[2], "the key length of causal attention")
        if self.attention_sink is not None:
            _require_broadcast(self.attention_sink, (1, query[1], 1, 1), "attention sink")
        return [query]

    def axes(self) -> Sequence[Axis]:
        def along(dim: int, size: int, key_dim: int | None) -> Axis:
            optional = [_dim_unless_broadcast(value, dim) for value in self.inputs[3:]]
            return Axis(size, (dim, key_dim, key_dim, *optional), (dim,))

        (batch, heads, rows, _), key_heads = shape_of(self.query), shape_of(self.key)[1]
        axes = [
            along(0, batch, 0),
            along(1, key_heads, 1) if key_heads > 1 else along(1, heads, None),
        ]
        if not self.is_causal and self.sliding_window_size is None:
            axes.append(along(2, rows, None))
        return axes


class DecodeAttention(Attention):
    """One token a user: the query is `1 x B x Hq x D`, the mask `B x 1 x Hq x Sk`.

    If causal, a user attends up to its entry of `cur_pos_tensor`. As in the vendor's kernel, the
    mask and the sinks (the first column of `Hq x 32`) are scaled together with the scores.
    """

    is_causal = param(BOOL, True)

    def checked_decode(self, value: SSAValue | None, page_table: SSAValue | None) -> Shape:
        query, key = self.checked_query(2, value), shape_of(self.key)
        require_size(query[0], 1, "dimension 0 of the query")
        users, blocks = (
            (key[0], 1) if page_table is None else page_table_shape(page_table, self.key)
        )
        require_size(users, query[1], "the number of users with keys")
        mask, positions, sink = self.inputs[-3:]
        self.check_mask(mask, (users, 1, query[2], blocks * key[2]))
        if positions is not None:
            require_size(index_shape(positions, 1, "cur_pos_tensor")[0], users, "position count")
        if sink is not None:
            heads = shape_of_rank(sink, 2, "attention sink")[0]
            require(heads >= query[2], f"needs a sink for {query[2]} heads, but has {heads}")
        return query


class ScaledDotProductAttentionDecodeOp(DecodeAttention):
    """Attention of one token a user (`1 x B x Hq x D`) over a `B x Hkv x Sk x D` cache."""

    name = "ttir.scaled_dot_product_attention_decode"
    value = operand()
    attention_mask = optional_operand()
    cur_pos_tensor = optional_operand()
    attention_sink = optional_operand()

    def result_shapes(self) -> Sequence[Shape]:
        return [self.checked_decode(self.value, None)]

    def axes(self) -> Sequence[Axis]:
        mask = _dim_unless_broadcast(self.attention_mask, 0)
        positions = None if self.cur_pos_tensor is None else 0
        return [Axis(shape_of(self.key)[0], (1, 0, 0, mask, positions, None), (1,))]


class PagedScaledDotProductAttentionDecodeOp(DecodeAttention):
    """Attention of one token a user over a paged cache. `output` is ignored."""

    name = "ttir.paged_scaled_dot_product_attention_decode"
    value = operand()
    page_table = operand()
    output = operand()
    attention_mask = optional_operand()
    cur_pos_tensor = optional_operand()
    attention_sink = optional_operand()
    sliding_window_size = param(UI32, None)

    def result_shapes(self) -> Sequence[Shape]:
        return [self.checked_decode(self.value, self.page_table)]


class PagedFlashMultiLatentAttentionDecodeOp(DecodeAttention):
    """Paged decode over one shared head; by default the value is the key's first columns."""

    name = "ttir.paged_flash_multi_latent_attention_decode"
    value = optional_operand()
    page_table = operand()
    attention_mask = optional_operand()
    cur_pos_tensor = optional_operand()
    attention_sink = optional_operand()
    head_dim_v = param(UI32)

    def result_shapes(self) -> Sequence[Shape]:
        key = shape_of_rank(self.key, 4, "key")
        value = key if self.value is None else shape_of_rank(self.value, 4, "value")
        require_size(key[1], 1, "the key's number of KV heads")
        require_size(value[1], 1, "the value's number of KV heads")
        require(
            value[:3] == key[:3] and 0 < self.head_dim_v <= value[3],
            f"a value of {format_shape(value)} does not suit a key of {format_shape(key)} "
            f"and a head_dim_v of {self.head_dim_v}",
        )
        return [(*self.checked_decode(None, self.page_table)[:3], self.head_dim_v)]


class ChunkedScaledDotProductAttentionOp(Attention):
    """Causal attention of the queries from `chunk_start_idx` on, over a paged cache."""

    name = "ttir.chunked_scaled_dot_product_attention"
    value = operand()
    page_table = operand()
    chunk_start_idx = operand()
    output = operand()

    def result_shapes(self) -> Sequence[Shape]:
        query = self.checked_query(1, self.value)
        users, _ = page_table_shape(self.page_table, self.key)
        require_size(users, query[0], "the page table's user count")
        (starts,) = index_shape(self.chunk_start_idx, 1, "chunk start")
        require_size(starts, 1, "the number of chunk starts")
        return [query]


class ConcatenateHeadsOp(TensorOp):
    """`B x H x S x D` to `B x S x (H * D)`."""

    name = "ttir.concatenate_heads"
    input = operand()

    def result_shapes(self) -> Sequence[Shape]:
        batch, heads, rows, size = shape_of_rank(self.input, 4, "input")
        return [(batch, rows, heads * size)]

    def axes(self) -> Sequence[Axis]:
        batch, heads, rows, _ = shape_of(self.input)
        return [Axis(batch, (0,), (0,)), Axis(heads, (1,), (2,)), Axis(rows, (2,), (1,))]


class SplitQueryKeyValueAndSplitHeadsOp(TensorOp):
    """Cuts the columns of `B x S x hidden` into query, key and value, each `B x H x S x D`.

    With `kv_input_tensor`, that holds the key and the value, and the input only the query.
    """

    name = "ttir.split_query_key_value_and_split_heads"
    RESULTS = 3
    input_tensor = operand()
    kv_input_tensor = optional_operand()
    num_heads = param(UI32)
    num_kv_heads = param(UI32, None)
    transpose_key = param(BOOL)

    @property
    def kv_heads(self) -> int:
        return self.num_heads if self.num_kv_heads is None else self.num_kv_heads

    def result_shapes(self) -> Sequence[Shape]:
        def split(value: SSAValue, name: str, total: int, heads: int) -> Shape:
            batch, rows, hidden = shape_of_rank(value, 3, name)
            require(
                heads and hidden % total == 0,
                f"the {hidden} columns of the {name} do not make {total} heads",
            )
            return batch, heads, rows, hidden // total

        heads, kv_heads = self.num_heads, self.kv_heads
        if self.kv_input_tensor is None:
            query = split(self.input_tensor, "input", heads + 2 * kv_heads, heads)
            value = split(self.input_tensor, "input", heads + 2 * kv_heads, kv_heads)
        else:
            query = split(self.input_tensor, "input", heads, heads)
            value = split(self.kv_input_tensor, "key-value input", 2 * kv_heads, kv_heads)
        return [query, (*value[:2], value[3], value[2]) if self.transpose_key else value, value]

    def axes(self) -> Sequence[Axis]:
        if self.kv_input_tensor is not None:
            return ()
        batch, rows, _ = shape_of(self.input_tensor)
        key_rows = 3 if self.transpose_key else 2
        return [Axis(batch, (0, None), (0, 0, 0)), Axis(rows, (1, None), (2, key_rows, 2))]


class RotaryEmbeddingOp(TensorOp):
    """`input * cos + concat(-second half, first half) * sin` over the last dimension.

    The tables broadcast against `B x H x S x D`; with `token_index`, only that row of them is used.
    """

    name = "ttir.rotary_embedding"
    input = operand()
    cos_cache = operand()
    sin_cache = operand()
    token_index = param(UI32, None)

    def result_shapes(self) -> Sequence[Shape]:
        input = shape_of_rank(self.input, 4, "input")
        require(input[3] % 2 == 0, f"head size must be even, but is {input[3]}")
        for name, table in [("cos", self.cos_cache), ("sin", self.sin_cache)]:
            rows = shape_of_rank(table, 4, name)[2]
            if self.token_index is not None:
                require(self.token_index < rows, f"{name} has no row {self.token_index} of {rows}")
            full = (*input[:2], input[2] if self.token_index is None else rows, input[3])
            _require_broadcast(table, full, name)
        return [input]

    def axes(self) -> Sequence[Axis]:
        return [
            Axis(size, tuple(_dim_unless_broadcast(value, dim) for value in self.inputs), (dim,))
            for dim, size in enumerate(shape_of(self.input)[: 3 if self.token_index is None else 2])
            if size > 1
        ]
