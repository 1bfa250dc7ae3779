import pytest

from tests.harness import F, Row, bf16, f32, i32, op_tests, torch
from ttmlir_py.errors import CompileError

TABLE = [[5, 2], [0, 3]]


def attend(q, k, v, bias=None, visible=None, sinks=None, scale=None):
    """A sink is one more key, with a score of its own and no value."""
    scores = torch.zeros(*q.shape[:3], k.shape[2], dtype=q.dtype) + (0 if bias is None else bias)
    if visible is not None:
        scores = scores.masked_fill(~visible, -torch.inf)
    if sinks is not None:
        scores = torch.cat([scores, sinks.expand(*q.shape[:3], 1)], -1)
        k, v = F.pad(k, (0, 0, 0, 1)), F.pad(v, (0, 0, 0, 1))
    return F.scaled_dot_product_attention(q, k, v, scores, scale=scale, enable_gqa=True)


def prefill(id, tensor, heads, rows, keys, size, mask=None, sinks=False, **params):
    causal, window = params.setdefault("is_causal", False), params.get("sliding_window_size")

    def expected(q, k, v, bias, sinks):
        behind = torch.arange(rows)[:, None] - torch.arange(keys)
        visible = behind >= 0 if causal else None
        if window:
            visible = visible & (behind < window) if causal else behind.abs() <= window // 2
        return attend(q, k, v, bias, visible, sinks, params.get("scale"))

    cache = tensor(2, heads[1], keys, size)
    extras = [mask and tensor(*mask), tensor(1, heads[0], 1, 1) if sinks else None]
    operands = [tensor(2, heads[0], rows, size), cache, cache, *extras]
    return Row("scaled_dot_product_attention", operands, expected, id=id, **params)


def unpaged(cache, table):
    return torch.stack([torch.cat([cache[block] for block in row], 1) for row in table])


def decoded(q, k, v, mask=None, at=None, sinks=None, window=None):
    """The mask and the sinks are scaled with the scores."""
    scale, visible = q.shape[-1] ** -0.5, None
    if at is not None:
        behind = at.view(-1, 1, 1, 1) - torch.arange(k.shape[2])
        visible = (behind >= 0) & (behind < (window or torch.inf))
    mask = None if mask is None else mask.transpose(1, 2) * scale
    sinks = None if sinks is None else sinks[:, :1, None] * scale
    return attend(q.permute(1, 2, 0, 3), k, v, mask, visible, sinks).permute(2, 0, 1, 3)


def decode(id, tensor, keys=64, size=32, mask=None, sinks=False):
    cache, at = tensor(2, 2, keys, size), i32(2, values=[5, 40])
    extras = [mask and tensor(*mask), at, tensor(4, 32, low=5, high=20) if sinks else None]
    return Row(
        "scaled_dot_product_attention_decode",
        [tensor(1, 2, 4, size), cache, cache, *extras],
        lambda q, k, v, m, at, s: decoded(q, k, v, m, None if mask else at, s),
        is_causal=mask is None,
        id=id,
    )


def paged_decode(id, tensor, window=None):
    query, cache = tensor(1, 2, 4, 32), tensor(6, 2, 32, 32)
    table, at = i32(2, 2, values=TABLE), i32(2, values=[5, 40])
    return Row(
        "paged_scaled_dot_product_attention_decode",
        [query, cache, cache, table, query, None, at, None],
        lambda q, k, v, t, _, m, at, s: decoded(q, unpaged(k, t), unpaged(v, t), m, at, s, window),
        sliding_window_size=window,
        id=id,
    )


def split(id, operands, heads, kv_heads, transpose_key):
    def expected(x, kv):
        whole = x if kv is None else torch.cat([x, kv], -1)
        by_head = whole.unflatten(-1, (heads + 2 * kv_heads, -1)).transpose(1, 2)
        q, k, v = by_head.split([heads, kv_heads, kv_heads], 1)
        return q, k.mT if transpose_key else k, v

    params = {"num_heads": heads, "num_kv_heads": kv_heads, "transpose_key": transpose_key}
    name = "split_query_key_value_and_split_heads"
    return Row(name, operands, expected, id=id, tolerance=0, **params)


def concatenate(id, operand):
    return Row("concatenate_heads", [operand], lambda x: x.transpose(1, 2).flatten(2), id=id)


def rotary(id, operand, table, row=None):
    def expected(x, cos, sin):
        first, second = x.chunk(2, -1)
        cos, sin = (t if row is None else t[:, :, row, None] for t in (cos, sin))
        return x * cos + torch.cat([-second, first], -1) * sin

    return Row("rotary_embedding", [operand, table, table], expected, token_index=row, id=id)


ROWS = [
    prefill("causal", bf16, (4, 2), 64, 64, 32, is_causal=True),
    prefill("ragged-causal", bf16, (2, 2), 37, 37, 64, is_causal=True, scale=0.3),
    prefill("cross", bf16, (2, 1), 5, 70, 32),
    prefill("mask", bf16, (2, 2), 32, 64, 32, mask=(1, 2, 32, 64)),
    prefill("ragged-key-mask", bf16, (2, 1), 20, 40, 32, mask=(2, 1, 1, 40)),
    prefill("one-query", bf16, (4, 2), 1, 96, 32, mask=(2, 1, 1, 96)),
    prefill("one-query-long", bf16, (16, 2), 1, 1280, 64, mask=(2, 1, 1, 1280)),
    prefill("one-query-head-masks", bf16, (16, 2), 1, 1280, 64, mask=(1, 16, 1, 1280)),
    prefill("odd-head-size", bf16, (2, 2), 33, 33, 40, is_causal=True),
    prefill("causal-window", bf16, (2, 2), 70, 70, 32, is_causal=True, sliding_window_size=9),
    prefill("window", bf16, (2, 2), 96, 96, 32, sliding_window_size=9),
    prefill("ragged-window", bf16, (2, 2), 70, 70, 32, sliding_window_size=9),
    prefill("masked-window", bf16, (2, 2), 32, 32, 32, (1, 1, 32, 32), sliding_window_size=8),
    prefill("sinks", bf16, (4, 2), 32, 32, 32, sinks=True, is_causal=True),
    prefill("huge-head", bf16, (1, 1), 32, 32, 4096, is_causal=True),
    prefill("f32", f32, (4, 2), 37, 37, 24, sinks=True, is_causal=True, sliding_window_size=9),
    prefill("f32-mask", f32, (2, 2), 5, 40, 32, mask=(2, 1, 5, 40)),
    decode("decode", bf16),
    decode("decode-mask", bf16, mask=(2, 1, 1, 64)),
    decode("decode-sinks", bf16, sinks=True),
    decode("decode-ragged", bf16, keys=50, size=24, mask=(1, 1, 4, 50)),
    *(
        Row(
            "scaled_dot_product_attention_decode",
            [bf16(1, 1, 96, 32), *[bf16(1, 12, keys, 32)] * 2, None, i32(1, values=keys - 2), None],
            id=f"decode-three-tiles-of-heads-{keys}",
        )
        for keys in (32, 64, 128)
    ),
    decode("decode-f32", f32, sinks=True),
    paged_decode("paged", bf16),
    paged_decode("paged-window", bf16, window=20),
    paged_decode("paged-f32", f32, window=20),
    Row(
        "paged_flash_multi_latent_attention_decode",
        [
            bf16(1, 2, 4, 64),
            bf16(6, 1, 32, 64),
            None,
            i32(2, 2, values=TABLE),
            None,
            i32(2, values=[5, 40]),
            None,
        ],
        lambda q, k, _, t, m, at, s: decoded(q, unpaged(k, t), unpaged(k, t)[..., :32], m, at, s),
        head_dim_v=32,
    ),
    Row(
        "chunked_scaled_dot_product_attention",
        [
            bf16(2, 4, 9, 32),
            *[bf16(6, 2, 32, 32)] * 2,
            i32(2, 2, values=TABLE),
            i32(1, values=[37]),
            bf16(2, 4, 9, 32),
        ],
        lambda q, k, v, t, *_: attend(
            q, unpaged(k, t), unpaged(v, t), visible=torch.ones(9, 64, dtype=torch.bool).tril(37)
        ),
    ),
    split("split", [bf16(2, 33, 8 * 32), None], 4, 2, False),
    split("split-transposed", [bf16(1, 33, 64), bf16(1, 33, 128)], 2, 2, True),
    split("split-f32", [f32(1, 5, 96), None], 1, 1, True),
    split("split-odd", [bf16(2, 5, 40), bf16(2, 5, 40)], 2, 1, False),
    concatenate("concatenate", bf16(2, 3, 33, 64)),
    concatenate("concatenate-odd", f32(2, 3, 5, 7)),
    concatenate("concatenate-wide", bf16(1, 64, 2, 256)),
    rotary("rotary", bf16(2, 3, 64, 64), bf16(1, 1, 64, 64)),
    rotary("rotary-ragged", bf16(2, 3, 17, 32), bf16(1, 1, 17, 32)),
    rotary("rotary-token", bf16(1, 3, 4, 64), bf16(1, 1, 50, 64), row=35),
    rotary("rotary-odd", f32(2, 3, 5, 10), f32(2, 1, 5, 10)),
]
test_reference, test_model, test_vendor = op_tests(ROWS)


def test_unfused_attention_in_parts(monkeypatch):
    monkeypatch.setattr("ttmlir_py.passes.lowering.attention._MOST_SCORES", 1)
    test_model(prefill("parts", f32, (2, 1), 70, 70, 8, is_causal=True))


def test_key_and_value_have_one_type():
    row = Row("scaled_dot_product_attention", [*[bf16(1, 1, 32, 32)] * 2, f32(1, 1, 32, 32)])
    with pytest.raises(CompileError, match="key and value must have one type"):
        row.compile("n150")
