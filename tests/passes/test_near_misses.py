"""Programs that look like what a rewrite wants but are not: each must keep PyTorch's values."""

import numpy as np

from tests.harness import Row, bf16, f32, i1, i32, op_tests
from tests.passes.programs import Traced, cast, cat, traced
from ttmlir_py.dialects import ttir
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.tensors import TensorSpec

ROWS = []
LOWEST_F32 = float(np.finfo(np.float32).min)
LOWEST_BF16 = -(2 - 2**-7) * 2.0**127
FUTURE = np.triu(np.ones((32, 32), bool), 1)
QKV = [bf16(2, 2, 32, 32)] * 3
FAR_FROM_ZERO = f32(8, 64, low=200, high=204)


def case(*operands, expected=None, **options):
    def add(function):
        wanted = expected or function
        ROWS.append(Row(traced(function), operands, wanted, id=function.__name__, **options))

    return add


def scores(query, key):
    return query @ key.permute(0, 1, 3, 2) * 0.25


def truths(x, index):
    return (cat([x, x], 0) != 0).double(), (x.gather(0, index) != 0).double()


@case(f32(8, 64), expected=lambda x: x.clamp(-1, 1).clamp(0, 2))
def two_clamps(x):
    return x.op("clamp_scalar", min=-1.0, max=1.0).op("clamp_scalar", min=0.0, max=2.0)


@case(f32(8, 64, low=1, high=50), expected=lambda x: 1 / x.sqrt().trunc())
def root_rounded_to_an_integer(x):
    return x.op("sqrt", result=DataType.I32).op("reciprocal", result=DataType.F32)


@case(f32(8, 64), expected=lambda x: x / (1 + (-x).exp().trunc()))
def silu_through_an_integer(x):
    return x / (-x).op("exp", result=DataType.I32).op("add", 1, result=DataType.F32)


@case(i32(8, 64), i32(8, 64), expected=lambda x, y: y)
def fraction_in_an_integer_fill(x, y):
    spec = TensorSpec((1, 1), DataType.I32)
    zero = x.builder(ttir.FullOp, shape=(1, 1), fill_value=0.5, result=spec)
    return Traced(x.builder, x.builder(ttir.WhereOp, zero, x.value, y.value))


@case(f32(4, 1, 40, low=-9, high=9), expected=lambda x: (x.trunc().permute(1, 0, 2) * 0.5,) * 3)
def moves_that_also_convert(x):
    moves = [
        x.op("permute", permutation=(1, 0, 2), result=DataType.I32),
        x.op("squeeze", dim=1, result=DataType.I32).reshape(1, 4, 40),
        x.op("pad", padding=(0,) * 6, value=0.0, result=DataType.I32).permute(1, 0, 2),
    ]
    return tuple(each.to("f32") * 0.5 for each in moves)


@case(f32(4, 40, values=[0, 0.5, -3]), i32(4, 40, low=0, high=4), expected=truths)
def moves_that_give_booleans(x, index):
    moves = [
        x.op("concat", x, dim=0, result=DataType.BOOL),
        x.op("gather", index, dim=0, result=DataType.BOOL),
    ]
    return tuple(each.to("f32") for each in moves)


@case(f32(8, 64, values=[0.5, 1.75]), expected=lambda x: (x @ x.T).trunc())
def product_of_floats_as_integers(x):
    return x.op("matmul", x, transpose_b=True, result=DataType.I32)


@case(f32(8, 64), expected=lambda x: cat([x, x[:0]], 0))
def fills_of_no_elements(x):
    nothing = Traced(x.builder, x.builder.full((0, 64), 2, DataType.F32))
    return cat([x, nothing.exp()], 0)


@case(FAR_FROM_ZERO)
def softmax_narrowed_after_the_shift(x):
    powers = (x - x.amax(1, True)).exp()
    return cast(powers, "bf16") / cast(powers.sum(1, True), "bf16")


@case(FAR_FROM_ZERO)
def norm_narrowed_after_the_mean(x):
    centered = x - x.mean(1, True)
    inverse = ((centered * centered).mean(1, True) + 1e-5).rsqrt()
    return cast(centered, "bf16") * cast(inverse, "bf16")


@case(FAR_FROM_ZERO, bf16(64))
def norm_narrowed_before_its_scale(x, gain):
    centered = x - x.mean(1, True)
    return cast(centered * ((centered * centered).mean(1, True) + 1e-5).rsqrt(), "bf16") * gain


@case(QKV[0], f32(2, 2, 32, 32, values=200 + np.arange(13) / 4), QKV[0])
def scores_in_f32(query, key, value):
    """The keys fit the ten bits that a product reads of an f32, but not bf16's seven."""
    return cast(scores(cast(query, "f32"), key).softmax(3), "bf16") @ value


@case(*QKV, f32(32, 32, low=200, high=204))
def bias_of_scores_in_f32(query, key, value, bias):
    return cast((cast(scores(query, key), "f32") + bias).softmax(3), "bf16") @ value


@case(*QKV, i1(32, 1))
def rows_filled_with_the_lowest_f32(query, key, value, hidden):
    masked = cast(scores(query, key), "f32").masked_fill(hidden, LOWEST_F32)
    return cast(masked.softmax(3), "bf16") @ value


@case(*QKV, i1(32, 32, values=FUTURE), i1(32, values=np.arange(32) < 8))
def rows_hidden_by_two_masks(query, key, value, future, padding):
    masked = scores(query, key).masked_fill(future, LOWEST_BF16).masked_fill(padding, LOWEST_BF16)
    return masked.softmax(3) @ value


@case(bf16(2, 2, 32, 32), bf16(2, 1, 32, 32), bf16(2, 1, 32, 32))
def keys_shared_by_samples_not_heads(query, key, value):
    key, value = key.reshape(1, 2, 32, 32), value.reshape(1, 2, 32, 32)
    return (query @ key * 0.25).softmax(3) @ value


@case(bf16(2, 2, 32, 32), bf16(2, 1, 32, 32), bf16(2, 1, 32, 32))
def keys_shared_by_heads(query, key, value):
    return scores(query, key).softmax(3) @ value


@case(*QKV)
def weights_of_other_samples(query, key, value):
    return scores(query, key).permute(1, 0, 2, 3).softmax(3) @ value


@case(bf16(2, 32, 192))
def heads_that_each_hold_their_own_three(x):
    packed = x.reshape(2, 32, 2, 3, 32).permute(3, 0, 2, 1, 4)
    return tuple(packed.narrow(0, index, 1).reshape(2, 2, 32, 32).exp() for index in range(3))


@case(bf16(2, 2, 32, 64), bf16(2, 1, 1, 64), bf16(1, 2, 32, 64))
def rotary_tables_that_differ(x, cos, sin):
    return x * cos + cat([-x.narrow(3, 32, 32), x.narrow(3, 0, 32)], 3) * sin


def _heads(projection):
    return projection.reshape(1, 64, 2, 32).permute(0, 2, 1, 3)


@case(
    bf16(64, 64),
    *[bf16(64, 64, low=-0.2, high=0.2, parameter=True)] * 3,
    bf16(64, 1, parameter=True),
    expected=lambda x, *rest: tuple(_heads(x @ matrix + rest[3]) for matrix in rest[:3]),
)
def projections_with_a_bias_for_each_row(x, *rest):
    return tuple(_heads(x.op("linear", matrix, rest[3])) for matrix in rest[:3])


@case(*QKV, bf16(32, 32, values=np.where(FUTURE, LOWEST_BF16, 0)), i1(32, 1))
def rows_filled_over_an_added_mask(query, key, value, future, hidden):
    return (scores(query, key) + future).masked_fill(hidden, LOWEST_BF16).softmax(3) @ value


_, test_model, test_vendor = op_tests(ROWS)
