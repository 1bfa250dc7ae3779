from operator import and_, eq, ge, gt, le, lt, ne, or_, xor

import numpy as np
import pytest

from tests.harness import (
    F,
    Row,
    bf16,
    f16,
    f32,
    i1,
    i8,
    i16,
    i32,
    i64,
    op_tests,
    torch,
    u8,
    u16,
    u32,
    u64,
)
from ttmlir_py.dialects import ttir
from ttmlir_py.errors import CompileError
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.params import Config
from ttmlir_py.numerics.ops.activations import activate

WORD = {"low": -(2**31), "high": 2**31}
UNSIGNED_WORD = {"low": 0, "high": 2**32}
SPECIALS = [0.0, -0.0, 1.5, -2.5, 0.5, np.inf, -np.inf]


def named(name):
    """PyTorch's function of that name."""
    return lambda *operands: (getattr(torch, name, None) or getattr(F, name))(*operands)


def wrapped(function, dtype):
    return lambda *operands: np.asarray(function(*operands)).astype(dtype)


def gelu_gradient(approximate):
    return lambda gradient, x: torch.ops.aten.gelu_backward(gradient, x, approximate=approximate)


ANY_REAL = """abs neg sign square ceil floor trunc round frac exp exp2 expm1 sin cos atan tanh asinh
erf erfc relu relu6 sigmoid hardsigmoid silu gelu mish softsign selu"""
ON_INTEGERS = "abs neg sign square ceil floor trunc round relu relu6 bitwise_not"
COMPARISONS = {"eq": eq, "ne": ne, "ge": ge, "gt": gt, "le": le, "lt": lt}
BITWISE = {"bitwise_and": and_, "bitwise_or": or_, "bitwise_xor": xor}

UNARY = [
    *(Row(name, [f32(3, 33, low=-8, high=8)], named(name)) for name in ANY_REAL.split()),
    *(
        Row(name, [bf16(31, low=0.01, high=0.99)], named(name))
        for name in ["reciprocal", "sqrt", "rsqrt", "log", "log1p", "tan", "asin", "acos"]
    ),
    *(Row(name, [i32(2, 9, low=-9, high=9)], named(name)) for name in ON_INTEGERS.split()),
    *(
        Row(name, [operand], named(name), result=i1())
        for name in ["signbit", "isfinite", "logical_not"]
        for operand in [f32(7, values=SPECIALS), i32(9, low=-2, high=2)]
    ),
    Row("cbrt", [f32(5)], lambda x: x.sign() * x.abs() ** (1 / 3)),
    Row("gelu", [f32(3, 9000, low=-20, high=20)], named("gelu"), tolerance=1e-6),
    Row("gelu_tanh", [bf16(5, 40)], lambda x: F.gelu(x, approximate="tanh")),
    Row("leaky_relu", [bf16(5, 40)], lambda x: F.leaky_relu(x, 0.25), parameter=0.25),
    Row("selu", [f32(9)], lambda x: 2 * F.elu(x, 0.5), scale=2.0, alpha=0.5),
    Row("exp", [f32()], named("exp")),
    Row("neg", [u8(9)], named("neg"), result=i32()),
    Row("abs", [i8(2, values=[-128, 127])], named("abs"), result=i32()),
    Row("sqrt", [i32(9, low=0)], lambda x: x.double().sqrt(), result=f32()),
    Row("neg", [u32(9)], wrapped(lambda x: -x, np.uint32)),
    Row("clamp_scalar", [bf16(3, 40)], lambda x: x.clamp(0, 1), min=0, max=1),
    Row("clamp_scalar", [i32(40, **WORD)], lambda x: x.clamp(-5), min=-5.0, max=np.inf),
    Row(
        "clamp_scalar",
        [u32(40, **UNSIGNED_WORD)],
        lambda x: x.clamp(0, 2**30 + 1),
        min=-1,
        max=2**30 + 1,
    ),
]

BINARY = [
    *(
        Row(name, operands, named(name))
        for name in ["add", "subtract", "multiply", "maximum", "minimum"]
        for operands in [[bf16(2, 33, 1), bf16(40)], [i32(3, 5), i32()]]
    ),
    *(Row(name, [f32(3, 40), f32(3, 1)], named(name)) for name in ["div", "remainder", "atan2"]),
    *(
        Row(name, [i32(64, low=2**24, high=2**24 + 3)] * 2, f, result=i1())
        for name, f in COMPARISONS.items()
    ),
    *(Row(name, [i32(40, **WORD)] * 2, function) for name, function in BITWISE.items()),
    *(
        Row(name, [bf16(4, values=[0, 0, 2, -1]), i32(4, values=[0, 3])], named(name), result=i1())
        for name in ["logical_and", "logical_or", "logical_xor"]
    ),
    Row("gt", [f32(5, 9), f32(9)], gt, result=f32()),
    Row("add", [bf16(5, 9), f32(9)], named("add"), result=f32()),
    Row("add", [bf16(2, 1, 2, 1, 2, 3, 4), bf16(3, 1, 2, 1, 3, 1)], named("add")),
    Row("multiply", [bf16(2, 1, 2, 1, 2, 2, 3, 4), bf16(4)], named("multiply")),
    Row("multiply", [i32(40, **WORD)] * 2, wrapped(named("multiply"), np.int32)),
    Row("add", [u8(40)] * 2, wrapped(named("add"), np.uint8)),
    Row("subtract", [u16(40)] * 2, wrapped(named("subtract"), np.uint16)),
    Row(
        "div",
        [i64(9, 4, **WORD), i64(4, values=[3, -3, 70001, -1])],
        lambda a, b: a.div(b, rounding_mode="trunc"),
    ),
    Row("div", [i32(9), i32(9, low=1)], lambda a, b: a.double() / b, result=f32()),
    Row(
        "div",
        [u32(64, 1, **UNSIGNED_WORD), u32(7, values=[1, 2, 3, 70001, 2**31 - 1, 2**31, 2**32 - 1])],
        lambda a, b: a // b,
    ),
    Row("remainder", [i32(9, 4, **WORD), i32(4, values=[3, -3, 70001, -7])], named("remainder")),
    Row("pow", [f32(9, low=0.1, high=4), f32(9)], named("pow")),
    Row("pow", [f32(9), i32(9, low=-3, high=4)], named("pow")),
    Row(
        "pow",
        [i32(7, 1, values=range(-3, 4)), i32(5, values=[0, 1, 2, 19, 5])],
        named("pow"),
    ),
    Row("pow", [i32(5, 1, values=[-2, -1, 1, 2, -(2**31)]), i32(2, values=[-1, -2])], named("pow")),
    Row("pow", [i32(9, 1), i32(40, low=0, high=2**31)], wrapped(named("pow"), np.int32)),
    Row("pow", [u32(9, 1), u32(40, high=70000)], wrapped(named("pow"), np.uint32)),
    *(
        Row(
            lambda b, x, n=n: b(ttir.PowOp, x, b.scalar(n, x)),
            [u32(9, high=8)],
            lambda x, n=n: x**n,
            id=f"pow-u32-{n}",
        )
        for n in (0, 1, 11)
    ),
    Row(
        lambda b, x: b(ttir.PowOp, x, b.scalar(3, x)),
        [i32(9, low=-1200, high=1200)],
        lambda x: x**3,
    ),
    Row(
        lambda b, x: b(ttir.PowOp, x, b.full((4, 9), 2, DataType.I32)), [f32(4, 9)], lambda x: x**2
    ),
    Row(lambda b, x: b(ttir.PowOp, x, b.scalar(1.5, x)), [bf16(9, low=0)], lambda x: x**1.5),
    Row(
        "logical_left_shift",
        [i32(40, **WORD), i32(40, values=range(32))],
        wrapped(lambda a, n: a << n, np.int32),
    ),
    Row("right_shift", [i32(40, **WORD), i32(40, values=range(40))], lambda a, n: a >> n),
    Row("right_shift", [u32(40, **UNSIGNED_WORD), u32(40, values=range(40))], lambda a, n: a >> n),
    Row(
        "logical_right_shift",
        [i32(40, **WORD), i32(40, values=range(40))],
        wrapped(lambda a, n: a % 2**32 >> n, np.int32),
    ),
    *(
        Row("gelu_bw", [f32(40)] * 2, gelu_gradient(how), approximate=how)
        for how in ["none", "tanh"]
    ),
]

TERNARY = [
    Row("where", [i1(1, 40), f32(5, 40), f32()], named("where")),
    Row("where", [i1(5, 1), i32(5, 40, **WORD), i32(40)], named("where")),
    Row("where", [i32(9, low=0, high=2), bf16(9), bf16(9)], lambda c, a, b: a.where(c != 0, b)),
    Row("where", [f32(7, values=SPECIALS), i8(7), i8(7)], lambda c, a, b: a.where(c != 0, b)),
    Row("clamp_tensor", [bf16(5, 40), bf16(40, high=0), bf16(5, 1, low=0)], named("clamp")),
]

CONVERSIONS = [
    Row("typecast", [f32(5, 40)], lambda x: x.bfloat16(), result=bf16()),
    Row("typecast", [f32(40, low=-99, high=99)], named("trunc"), result=i32()),
    Row("typecast", [f32(40, low=0, high=999)], named("trunc"), result=u16()),
    Row("typecast", [i32(40, **WORD)], lambda x: x.double(), result=f32()),
    Row("typecast", [f32(7, values=SPECIALS)], lambda x: x != 0, result=i1()),
    Row("typecast", [i1(9)], lambda x: x.long(), result=i32()),
    *(
        Row("typecast", [i32(40, **WORD)], wrapped(lambda x: x, dtype), result=result())
        for result, dtype in [(u32, "u4"), (u16, "u2"), (u8, "u1"), (i16, "i2"), (i8, "i1")]
    ),
    Row("bitcast_convert", [f32(40)], lambda x: x.float().view(torch.int32), result=i32()),
    Row("bitcast_convert", [bf16(40)], lambda x: x.bfloat16().view(torch.int16), result=i16()),
    Row(
        "bitcast_convert",
        [i16(40, low=-17000, high=-16000)],
        lambda x: x.short().view(torch.bfloat16),
        result=bf16(),
    ),
    Row("bitcast_convert", [u8(40)], wrapped(lambda x: x, np.int8), result=i8()),
]

NARROW = [
    Row("subtract", [i1(70), i1(70)], ne),
    Row("neg", [i1(70)], lambda x: x),
    Row("bitwise_xor", [bf16(9, values=range(9)), bf16(9, values=5)], lambda x, _: x.long() ^ 5),
    Row("bitcast_convert", [bf16(9)], lambda x: x),
    *(Row(name, [i1(40), i1(40)], function) for name, function in BITWISE.items()),
    Row("add", [i1(40), i1(40)], named("add")),
    Row("bitwise_not", [i1(9)], named("bitwise_not")),
    Row("add", [i32(9, low=2**30, high=2**31 - 1), i1(9)], named("add")),
    Row("multiply", [i8(40), i8(40)], wrapped(named("multiply"), np.int8)),
    Row("hardsigmoid", [i1(9)], lambda x: F.hardsigmoid(x.double()) != 0),
    Row("logical_left_shift", [i32(40), u64(40, high=20)], lambda a, n: a << n),
    Row("logical_right_shift", [i8(40), i8(40, low=1, high=8)], lambda a, n: a % 256 >> n),
]

test_reference, test_model, test_vendor = op_tests(UNARY + BINARY + TERNARY + CONVERSIONS + NARROW)


def test_an_activation_takes_its_parameters():
    leaky = Config("unary_with_param", op_type="leaky_relu", params=(0.5,))
    assert activate(np.float32([-4, 3]), leaky).tolist() == [-2, 3]
    assert activate(np.float32([-4, 2]), "recip").tolist() == [-0.25, 0.5]


def test_bits_that_the_device_does_not_hold_are_refused():
    with pytest.raises(CompileError, match="bits of f16"):
        Row("bitcast_convert", [f16(4)], result=i16()).compile("n150")
