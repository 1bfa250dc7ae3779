"""The frameworks' own attention, as they spell it today, becomes the fewest calls."""

from collections import Counter

import numpy as np
import pytest

import ttmlir_py
from tests.passes.programs import work_of
from ttmlir_py.numerics.comparison import compare

FUSED = Counter(
    ["split_query_key_value_and_split_heads", "scaled_dot_product_attention", "concatenate_heads"]
)


def test_multihead_attention_of_pytorch():
    torch = pytest.importorskip("torch")

    class SelfAttention(torch.nn.MultiheadAttention):
        def forward(self, x):
            return super().forward(x, x, x, need_weights=False)[0]

    torch.manual_seed(0)
    model = SelfAttention(128, 4, batch_first=True).eval().bfloat16()
    x = torch.randn(2, 40, 128).bfloat16()
    program = ttmlir_py.compile(model, (x,))
    assert work_of(program) == FUSED + Counter(linear=2)
    result, expected = program(x).double(), model.double()(x.double()).detach()
    assert compare(result.numpy(), expected.numpy(), 2e-2).passed


@pytest.mark.parametrize("key_heads", [4, 2])
def test_dot_product_attention_of_jax(key_heads):
    jax = pytest.importorskip("jax")

    def attend(x):
        query, key, value = (
            part.reshape(2, 40, -1, 32)
            for part in jax.numpy.split(x, [128, 128 + 32 * key_heads], 2)
        )
        return jax.nn.dot_product_attention(query, key, value, is_causal=True).reshape(2, 40, 128)

    x = jax.random.normal(jax.random.key(0), (2, 40, 128 + 64 * key_heads), "bfloat16")
    program = ttmlir_py.compile(jax.jit(attend).lower(x).as_text())
    assert work_of(program) == FUSED
    [result] = program.run([np.asarray(x)])
    assert compare(result, np.asarray(attend(x.astype("float32"))), 1e-2).passed
