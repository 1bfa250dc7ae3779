import pytest

from tests.harness import F, Row, bf16, f32, i1, i8, i32, jax, op_tests, torch
from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.parser import parse_module
from ttmlir_py.errors import CompileError
from ttmlir_py.hardware.formats import DataType


def matmul(a, b, id, **options):
    def expected(x, y):
        x = x.mT if options.get("transpose_a") else x
        y = y.mT if options.get("transpose_b") else y
        return torch.atleast_1d(x @ y)

    return Row("matmul", [a, b], expected, id=id, **options)


def dot_general(lhs, rhs, contract, batch=((), ()), *, id, **options):
    def expected(x, y):
        with jax.enable_x64():
            return jax.lax.dot_general(x.numpy(), y.numpy(), (contract, batch))

    dims = {
        "contract_dims_lhs": contract[0],
        "contract_dims_rhs": contract[1],
        "batch_dims_lhs": batch[0],
        "batch_dims_rhs": batch[1],
    }
    return Row("dot_general", [lhs, rhs], expected, id=id, **dims, **options)


def activated(name):
    operands = [bf16(33, 40, low=-0.8, high=0.8), bf16(40, 65), bf16(65)]

    def expected(x, w, b):
        if name == "gelu_tanh":
            return F.gelu(x @ w + b, approximate="tanh")
        return getattr(F, name)(x @ w + b)

    return Row("linear", operands, expected, activation=name, id=f"linear-{name}")


ROWS = [
    matmul(bf16(33, 31), bf16(31, 67), "ragged"),
    matmul(f32(70, 300), f32(300, 5), "f32"),
    matmul(bf16(3, 64), bf16(64, 2200), "wide"),
    matmul(bf16(2200, 64), bf16(64, 3), "tall"),
    matmul(bf16(40, 33), bf16(7, 40), "transposed", transpose_a=True, transpose_b=True),
    matmul(bf16(3, 40, 70), bf16(40, 9), "transposed-batch", transpose_a=True),
    matmul(bf16(5, 14, 40, 33), bf16(5, 14, 35, 33), "batch", transpose_b=True),
    matmul(bf16(2, 70, 33), bf16(2, 33, 35), "small-batch"),
    matmul(bf16(6, 1, 40), bf16(40, 9), "stacked-rows"),
    matmul(bf16(1, 33, 40), bf16(4, 40, 9), "one-a"),
    matmul(bf16(4, 1, 5, 40), bf16(1, 4, 40, 9), "both-broadcast"),
    matmul(bf16(2, 3, 5, 40), bf16(2, 1, 40, 9), "grouped"),
    matmul(bf16(5, 40), bf16(1, 1, 40, 9), "b-of-higher-rank"),
    matmul(bf16(2, 1, 2, 2, 33, 8), bf16(2, 2, 8, 3), "rank-6"),
    matmul(bf16(40), bf16(40), "vectors"),
    matmul(bf16(40), bf16(3, 40, 9), "vector-batch"),
    matmul(bf16(3, 9, 40), bf16(40), "batch-vector"),
    matmul(f32(2, 9, 1), f32(2, 1, 40), "outer", tolerance=1e-6),
    matmul(i32(2, 5, 37, low=-7000, high=7000), i32(37, 3, low=-7000, high=7000), "integers"),
    matmul(bf16(33, 70), bf16(70, 40, parameter=True), "blackhole", system="p150"),
    matmul(bf16(600, 64), bf16(64, 800), "slow-dispatch", system="p150", options="dispatch=slow"),
    Row(
        "linear",
        [bf16(2, 33, 40), bf16(9, 40), bf16(9)],
        lambda x, w, b: x @ w.T + b,
        transpose_b=True,
    ),
    Row(
        "linear", [f32(5, 40), f32(40, 9), f32(1, 1, 9)], lambda x, w, b: x @ w + b, id="deep-bias"
    ),
    Row(
        "linear", [bf16(5, 40), bf16(40, 9), bf16(3, 5, 1)], lambda x, w, b: x @ w + b, id="column"
    ),
    Row("linear", [bf16(5, 40), bf16(40), bf16(5)], lambda x, w, b: x @ w + b, id="vector-weight"),
    Row("linear", [bf16(5, 40), bf16(40, 9), None], lambda x, w, _: x @ w, id="no-bias"),
    Row("linear", [i32(5, 4), i32(4, 9), i32(9)], lambda x, w, b: x @ w + b, id="integer-linear"),
    Row(
        "linear",
        [bf16(2, 5, 40), bf16(2, 40, 9), bf16(9)],
        lambda x, w, b: (x @ w + b).relu(),
        activation="relu",
        id="batched-linear",
    ),
    *map(activated, ttir.ACTIVATIONS),
    dot_general(bf16(2, 9, 40), bf16(7, 40), ((2,), (1,)), id="dense"),
    dot_general(bf16(40, 9), bf16(40, 3, 5), ((0,), (0,)), id="leading"),
    dot_general(bf16(2, 9, 3, 8), bf16(2, 5, 3, 8), ((3,), (3,)), ((0, 2), (0, 2)), id="heads"),
    dot_general(f32(4, 3, 5, 2), f32(5, 6, 2, 4), ((2, 0), (0, 3)), ((3,), (2,)), id="scrambled"),
    dot_general(bf16(3, 4), bf16(5), ((), ()), id="no-contraction"),
    dot_general(bf16(3, 40), bf16(3, 40), ((1,), (1,)), ((0,), (0,)), id="row-dots"),
    dot_general(bf16(6, 7), bf16(6, 7), ((0, 1), (0, 1)), id="to-scalar"),
    dot_general(i32(3, 4), i32(4, 5), ((1,), (0,)), id="integer-dot"),
    Row(
        lambda b, x, y: b.cast(b(ttir.MatmulOp, x, y), DataType.I32),
        [i8(3, 40), i8(40, 5)],
        lambda x, y: (x @ y).char(),
        id="i8-wraps",
    ),
    Row(
        lambda b, x, y: b.cast(b(ttir.MatmulOp, x, y), DataType.I32),
        [i1(9, 4), i1(4, 5)],
        lambda x, y: x.long() @ y.long() > 0,
        id="booleans-stay-0-or-1",
    ),
]
test_reference, test_model, test_vendor = op_tests(ROWS)


@pytest.mark.parametrize(
    ("a", "b", "message"),
    [
        ("4x8x", "9x4x", "matching inner dimensions, but have 8 and 9"),
        ("", "4x4x", "input A must be at least a 1D tensor"),
        ("7x4x8x", "2x8x4x", "batch dimensions of A and B must be broadcast compatible"),
    ],
)
def test_bad_shapes_are_refused(a, b, message):
    types = f"tensor<{a}f32>, tensor<{b}f32>"
    text = f"""func.func @f(%a: tensor<{a}f32>, %b: tensor<{b}f32>) {{
      %0 = "ttir.matmul"(%a, %b) : ({types}) -> tensor<4x4xf32>
      return
    }}"""
    with pytest.raises(CompileError, match=message):
        parse_module(text)
