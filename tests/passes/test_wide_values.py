"""Random chains of integer ops, against the reference's arithmetic in 64 bits."""

from random import Random

import pytest

from tests.harness import Row, i1, i32, i64, u32
from ttmlir_py.checking import check
from ttmlir_py.dialects import ttir
from ttmlir_py.hardware.formats import DataType

I64, BOOL = DataType.I64, DataType.BOOL
SHAPE = (9,)
WORDS = [0, 1, 3, 32, 255, 65536, 2**24 + 1, 2**30, 2**31 - 2**25]
NUMBERS = [*WORDS, 2**31 - 1, 2**31, 2**32 - 1, 2**40]
CASTS = [dtype for dtype in DataType if not dtype.is_float]
BINARY = [
    *(ttir.AddOp, ttir.SubtractOp, ttir.MultiplyOp, ttir.MaximumOp, ttir.MinimumOp),
    *(ttir.BitwiseAndOp, ttir.BitwiseOrOp, ttir.BitwiseXorOp),
]
UNARY = [ttir.NegOp, ttir.AbsOp, ttir.SignOp, ttir.BitwiseNotOp, ttir.SquareOp, ttir.ReluOp]
SHIFTS = [ttir.LogicalLeftShiftOp, ttir.LogicalRightShiftOp, ttir.RightShiftOp]


def step(b, pick, x, other):
    def fill(numbers, signs=(1, -1)):
        return b.full(SHAPE, pick(numbers) * pick(signs), I64)

    def reduced(cls):
        return b.broadcast(b(cls, x, dim_arg=(0,), keep_dim=True), SHAPE)

    steps = [
        lambda: b(pick(BINARY), x, other),
        lambda: b(pick(BINARY), x, fill(NUMBERS)),
        lambda: b(pick([ttir.DivOp, ttir.RemainderOp]), x, fill(NUMBERS[1:])),
        lambda: b(pick(SHIFTS), x, fill([0, 1, 5, 31, 32, 33, 63], [1])),
        lambda: b(pick(UNARY), x),
        lambda: b.cast(b.cast(x, pick(CASTS)), I64),
        lambda: b(ttir.WhereOp, b(ttir.LessThanOp, x, other, result=BOOL), x, other, result=I64),
        lambda: b(ttir.CumSumOp, x, dim=0),
        lambda: reduced(pick([ttir.SumOp, ttir.MaxOp, ttir.MinOp])),
        lambda: b(ttir.ClampScalarOp, x, min=-pick(NUMBERS), max=pick(NUMBERS)),
    ]
    return pick(steps)()


@pytest.mark.parametrize("seed", range(200))
def test_every_result_is_exact(seed):
    random = Random(seed)
    pick = random.choice

    def program(b, *arguments):
        values = [b.cast(argument, I64) for argument in arguments]
        for _ in range(random.randint(1, 5)):
            values.append(step(b, pick, values[-1], pick(values)))
        return b.cast(values[-1], pick([I64, I64, DataType.I32, DataType.U64]))

    signed = [pick(WORDS) * pick([1, -1]) for _ in range(9)]
    second = pick([i32(9, values=signed[::-1]), u32(9, values=[2**32 - 2**25, 7]), i1(9)])
    row = Row(program, [i64(9, values=signed), second])
    with row.compile("n150") as compiled:
        verdict = check(row.reference(), compiled.binary, compiled.device, row.inputs())
    assert verdict.passed, f"{verdict}\n{row.text}"
