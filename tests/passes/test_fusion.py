"""Each formula becomes the calls listed beside it, and still computes what PyTorch does."""

from collections import Counter
from math import inf, pi, sqrt

import numpy as np
import pytest

from tests.harness import Row, bf16, f32, i1, op_tests
from tests.passes.programs import cast, cat, traced, work_of
from ttmlir_py.hardware.formats import DataType

CASES = []


def case(operands, calls, expected=None, **options):
    def add(function):
        row = Row(traced(function), operands, expected or function, id=function.__name__, **options)
        CASES.append(pytest.param(row, Counter(calls.split()), id=row.id))

    return add


def weight(*shape):
    return bf16(*shape, low=-0.2, high=0.2, parameter=True)


X = bf16(2, 40, 64)
QKV = [bf16(2, 4, 64, 32)] * 3
FUTURE = np.triu(np.ones((64, 64), bool), 1)


@case([X], "silu")
def silu(x):
    return x * (1 / (1 + (-x).exp()))


@case([X], "gelu")
def gelu_of_pytorch(x):
    return x * 0.5 * (1 + (x * sqrt(0.5)).erf())


@case([X], "gelu")
def gelu_of_jax(x):
    return 0.5 * x * (-x * sqrt(0.5)).erfc()


@case([f32(2, 40, 64)], "gelu_tanh")
def gelu_tanh(x):
    return 0.5 * x * (1 + (sqrt(2 / pi) * (x + 0.044715 * x**3)).tanh())


@case([f32(2, 40, 64)], "multiply multiply multiply erf add")
def not_quite_gelu(x):
    return x * 0.5 * (1 + (x * 0.71).erf())


@case([bf16(8, 256)], "sum divide")
def not_quite_a_mean(x):
    return x.sum(1, True) / 255


@case([X], "softmax")
def softmax(x):
    powers = (x - x.amax(2).reshape(2, 40, 1)).exp()
    return powers / cast(cast(powers, "f32").sum(2, True), "bf16")


@case([X], "exp sum divide")
def sum_of_another_tensor(x):
    return x / x.exp().sum(2, True)


@case([X, weight(64)], "rms_norm")
def rms_norm_in_f32(x, gain):
    wide = cast(x, "f32")
    return gain * cast(wide * ((wide**2).sum(2, True) / 64 + 1e-6).rsqrt(), "bf16")


@case([X, weight(64), weight(64)], "layer_norm")
def layer_norm(x, gain, shift):
    centered = x - x.mean(2, True)
    return centered / ((centered * centered).mean(2, True) + 1e-5).sqrt() * gain + shift


@case([f32(2, 40, 64), f32(64), f32(64)], "mean subtract layer_norm")
def layer_norm_of_flax(x, gain, shift):
    mean = x.mean(2, True)
    variance = ((x * x).mean(2, True) - mean * mean).relu()
    return (x - mean) * ((variance + 1e-6).rsqrt() * gain) + shift


@case([X, weight(64, 96), weight(96), weight(96)], "linear")
def linear_scaled_and_activated(x, matrix, bias, scale):
    return (((x.reshape(80, 64) @ matrix).reshape(2, 40, 96) + bias) * scale).relu()


@case([X, weight(64, 96), weight(3, 32)], "linear")
def bias_of_each_head(x, matrix, bias):
    return (x @ matrix).reshape(2, 40, 3, 32) + bias


@case([X, weight(64, 96), f32(96, parameter=True), f32(96, parameter=True)], "linear")
def batch_norm_in_f32(x, matrix, mean, scale):
    return cast((cast(x @ matrix, "f32") - mean) * scale, "bf16").relu()


@case([X, weight(64, 96)], "matmul add")
def product_used_twice(x, matrix):
    product = x @ matrix
    return product + product.relu()


@case([X, X], "add")
def activations_around_a_sum(x, y):
    return (x + y.tanh()).relu()


@case([X, X], "add tanh tanh")
def more_activations_than_a_kernel_takes(x, y):
    return (x + y).tanh().tanh().tanh().tanh().tanh().tanh()


@case([bf16(1, 4, 64, 64), bf16(1, 1, 64, 64), bf16(1, 1, 64, 64)], "rotary_embedding")
def rotary_embedding(x, cos, sin):
    return x * cos + cat([-x.narrow(3, 32, 32), x.narrow(3, 0, 32)], 3) * sin


def scores(query, key):
    return query @ key.permute(0, 1, 3, 2) / sqrt(32)


@case(QKV, "scaled_dot_product_attention")
def attention(query, key, value):
    return scores(query, key).softmax(3) @ value


@case([*QKV, i1(64, 64, values=FUTURE, parameter=True)], "scaled_dot_product_attention")
def attention_with_a_chosen_mask(query, key, value, future):
    return scores(query, key).masked_fill(future, -inf).softmax(3) @ value


@case([*QKV, i1(64, 64, values=True, parameter=True)], "permute matmul divide where softmax matmul")
def a_weak_fill_is_no_additive_mask(query, key, value, hidden):
    return scores(query, key).masked_fill(hidden, -1e4).softmax(3) @ value


@case(
    [*QKV, bf16(64, 1, values=[0, -inf], parameter=True)],
    "scaled_dot_product_attention where",
    expected=lambda q, k, v, mask: (scores(q, k) + mask).softmax(3).nan_to_num() @ v,
)
def attention_with_rows_that_see_nothing(query, key, value, mask):
    masked = scores(query, key) + mask
    is_visible = masked.op("eq", -inf, result=DataType.BOOL).logical_not()
    is_empty = is_visible.op("reduce_or", dim_arg=(3,), keep_dim=True).logical_not()
    return masked.softmax(3).masked_fill(is_empty, 0) @ value


@case([bf16(2, 4, 64, 32), *[bf16(2, 2, 64, 32)] * 2], "scaled_dot_product_attention")
def attention_with_grouped_heads(query, key, value):
    key, value = (
        tensor.reshape(2, 2, 1, 64, 32).expand(2, 2, 2, 64, 32).reshape(8, 64, 32)
        for tensor in (key, value)
    )
    weights = (query.reshape(8, 64, 32) * 0.25 @ key.permute(0, 2, 1)).softmax(2)
    return (weights @ value).reshape(2, 4, 64, 32)


@case(
    [bf16(2, 64, 128), weight(128, 128), weight(128, 128), weight(128, 128)],
    "matmul split_query_key_value_and_split_heads scaled_dot_product_attention concatenate_heads",
    tolerance=2e-2,
)
def self_attention(x, *matrices):
    query, key, value = ((x @ w).reshape(2, 64, 4, 32).permute(0, 2, 1, 3) for w in matrices)
    return (scores(query, key).softmax(3) @ value).permute(0, 2, 1, 3).reshape(2, 64, 128)


ONE_ATTENTION = (
    "split_query_key_value_and_split_heads scaled_dot_product_attention concatenate_heads"
)


@case([bf16(2, 40, 192)], ONE_ATTENTION)
def heads_from_a_dimension_of_three(x):
    packed = x.reshape(2, 40, 3, 2, 32).permute(2, 0, 3, 1, 4)
    query, key, value = (packed.narrow(0, index, 1).reshape(2, 2, 40, 32) for index in range(3))
    return (scores(query, key).softmax(3) @ value).permute(0, 2, 1, 3).reshape(2, 40, 64)


@case(
    [X, *[weight(64, 64)] * 4, weight(64)],
    f"linear {ONE_ATTENTION} matmul",
    tolerance=2e-2,
)
def tokens_before_the_batch(x, *weights):
    x, (*matrices, last, bias) = x.permute(1, 0, 2), weights
    query, key, value = x @ matrices[0] + bias, x @ matrices[1], x @ matrices[2]
    query, key, value = (
        each.reshape(40, 4, 32).permute(1, 0, 2).reshape(2, 2, 40, 32)
        for each in (query, key, value)
    )
    mixed = (scores(query, key).softmax(3) @ value).permute(2, 0, 1, 3).reshape(80, 64)
    return (mixed @ last).reshape(40, 2, 64).permute(1, 0, 2)


@case(
    [bf16(2, 2, 48, 32), *[bf16(2, 2, 40, 32)] * 2, bf16(1, 16, 1, 40, parameter=True)],
    "permute scaled_dot_product_attention permute",
)
def scores_by_token_and_then_head(query, key, value, bias):
    by_token = scores(query, key).reshape(2, 2, 16, 3, 40).permute(0, 2, 1, 3, 4)
    weights = (by_token.reshape(2, 16, 6, 40) + bias).softmax(3)
    return weights.reshape(2, 16, 2, 3, 40).permute(0, 2, 1, 3, 4).reshape(2, 2, 48, 40) @ value


@case(
    [bf16(1, 32, 2, 64), *[f32(1, 32, 1, 64, parameter=True)] * 2, *[bf16(1, 2, 32, 64)] * 2],
    "permute rotary_embedding scaled_dot_product_attention",
    tolerance=2e-2,
)
def rotated_in_f32_before_the_swap(x, cos, sin, key, value):
    x = cast(x, "f32")
    query = cast(x * cos + cat([-x.narrow(3, 32, 32), x.narrow(3, 0, 32)], 3) * sin, "bf16")
    return scores((query * 0.5).permute(0, 2, 1, 3), key).softmax(3) @ value


@case([X], "hardsigmoid", expected=lambda x: (x + 3).clamp(0, 6) / 6)
def hard_sigmoid(x):
    return (x + 3).relu().minimum(6) / 6


@case([bf16(2, 4, 8, 32), bf16(2, 32, 1, 1)], "multiply")
def gate_of_each_channel(x, gate):
    return (x.permute(0, 3, 1, 2) * gate).permute(0, 2, 3, 1)


@case([bf16(2, 40, 64), weight(40, 1)], "multiply")
def inverse_permutes(x, scale):
    return (x.permute(2, 1, 0) * scale).permute(2, 1, 0)


@case([bf16(2, 4, 8, 32)], "exp")
def images_to_tokens(x):
    return x.permute(0, 3, 1, 2).reshape(2, 32, 32).permute(0, 2, 1).exp()


@case([bf16(2, 4, 8, 32)], "permute permute exp")
def permutes_that_do_not_cancel(x):
    return x.permute(0, 3, 2, 1).reshape(2, 32, 32).permute(0, 2, 1).exp()


@case([X], "exp add")
def repeated_and_dead_work(x):
    x.sin()
    negated = -x
    return x.exp() * 1 + (-negated).exp()


_, test_model, test_vendor = op_tests([each.values[0] for each in CASES])


@pytest.mark.parametrize(("row", "calls"), CASES)
def test_calls(row, calls):
    assert work_of(row.compile("n150")) == calls
