"""Types of 64 bits, which the device holds in 32 where they fit."""

from functools import reduce

import numpy as np
import pytest

import ttmlir_py
from tests.harness import Row, bf16, f32, f64, i1, i32, i64, op_tests, torch, u32, u64
from ttmlir_py.dialects import ttir
from ttmlir_py.errors import CompileError, InputError
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.params import Dense
from ttmlir_py.hardware.tensors import TensorSpec

I64 = DataType.I64
WORDS = i64(70, low=-(2**31), high=2**31)


def shifted(x, amount):
    """NumPy has the unsigned shift that PyTorch lacks."""
    return x.numpy().view(np.uint64) >> np.asarray(amount, np.uint64)


def by(cls, amount):
    return lambda b, x: b(cls, x, b.scalar(amount, x))


def constant(*values):
    dense = Dense(TensorSpec((len(values),), DataType.F64), np.float64(values).tobytes())
    return lambda b, x: b(ttir.MultiplyOp, x, b(ttir.ConstantOp, value=dense))


def chain(*steps):
    return lambda b, x: reduce(lambda value, step: step(b, value), steps, x)


def cast(dtype):
    return lambda b, x: b.cast(x, dtype)


def integers(*values):
    dense = Dense(TensorSpec((len(values),), I64), np.int64(values).tobytes())
    return lambda b, x: b(ttir.MaximumOp, x, b(ttir.ConstantOp, value=dense))


def look_up(b, ids, table):
    rows = by(ttir.AddOp, 3)(b, by(ttir.MultiplyOp, 7)(b, ids))
    return b(ttir.EmbeddingOp, rows, table)


def look_up_and_return(b, ids, table):
    rows = b(ttir.MultiplyOp, ids, ids)
    return b(ttir.EmbeddingOp, rows, table), rows


def sort_squares(b, x):
    return b.emit(ttir.SortOp, [b(ttir.MultiplyOp, x, x)], {"stable": True}).results


ON_THE_DEVICE = [
    Row(
        chain(lambda b, x: b(ttir.AbsOp, x), by(ttir.LogicalRightShiftOp, 3)),
        [WORDS],
        lambda x: x.abs() >> 3,
        id="not-negative",
    ),
    Row(
        chain(lambda b, x: b(ttir.BitwiseNotOp, x), by(ttir.BitwiseAndOp, 255)),
        [u64(9)],
        lambda x: ~x & 255,
        id="masked",
    ),
    Row(
        chain(by(ttir.MultiplyOp, 1_000_003), cast(DataType.I32)),
        [WORDS],
        lambda x: (x * 1_000_003).int(),
        id="lower-half",
    ),
    Row(by(ttir.AddOp, 128), [WORDS], lambda x: x + 128, id="offset"),
    Row(chain(cast(I64), by(ttir.SubtractOp, 1)), [i32(9)], lambda x: x - 1, id="offset-of-i32"),
    Row(
        chain(cast(I64), lambda b, x: b(ttir.CumSumOp, x, dim=0), by(ttir.MultiplyOp, 1000)),
        [i1(70)],
        lambda x: x.cumsum(0) * 1000,
        id="count",
    ),
    Row(look_up, [i64(1, 9, low=0, high=9), bf16(64, 32)], lambda i, t: t[i * 7 + 3], id="index"),
]

ON_THE_HOST = [
    Row("add", [WORDS, WORDS], lambda x, y: x + y),
    Row("multiply", [WORDS, WORDS], lambda x, y: x * y),
    Row("pow", [i64(9), i64(9, low=0, high=9)], lambda x, y: x**y),
    Row("sum", [WORDS], lambda x: x.sum(), dim_arg=(0,), keep_dim=False),
    Row("prod", [i64(3, 8)], lambda x: x.prod(1), dim_arg=(1,), keep_dim=False),
    Row("cumsum", [WORDS], lambda x: x.cumsum(0), dim=0),
    Row("linear", [i64(3, 4, low=0, high=2**28)] * 2, lambda x, y: x @ y.T, transpose_b=True),
    Row("neg", [u64(3)], lambda x: (-x).numpy().view(np.uint64)),
    Row("typecast", [f32(9, low=-1e15, high=1e15)], lambda x: x.long(), result=i64()),
    Row("typecast", [u32(9, low=2**31, high=2**32)], lambda x: x, result=i64()),
    Row(by(ttir.LogicalRightShiftOp, 1), [WORDS], lambda x: shifted(x, 1), id="negative"),
    Row(by(ttir.LogicalRightShiftOp, 40), [WORDS], lambda x: shifted(x, 40), id="far"),
    Row(by(ttir.LogicalLeftShiftOp, 32), [WORDS], lambda x: x << 32, id="left"),
    Row(by(ttir.AddOp, 2**40), [WORDS], lambda x: x + 2**40, id="fill"),
    Row(
        integers(-(2**63), 2**63 - 1),
        [i64(2, values=5)],
        lambda x: torch.tensor([5, 2**63 - 1]),
        id="constant",
    ),
    Row(
        chain(by(ttir.MultiplyOp, 1_000_003), by(ttir.RemainderOp, 50_021), by(ttir.AddOp, 1)),
        [WORDS],
        lambda x: x * 1_000_003 % 50_021 + 1,
        id="hash",
    ),
    Row(
        chain(by(ttir.MultiplyOp, 1000), cast(DataType.F32)),
        [WORDS],
        lambda x: x.double() * 1000,
        id="to-float",
    ),
    Row(
        lambda b, x, y: b(ttir.LessThanOp, b(ttir.AddOp, x, y), x, result=DataType.BOOL),
        [WORDS, WORDS],
        lambda x, y: y < 0,
        id="compared",
    ),
    Row(sort_squares, [WORDS], lambda x: tuple((x * x).sort(stable=True)), id="sorted"),
    Row(
        look_up_and_return,
        [i64(1, 9, low=0, high=8), bf16(64, 32)],
        lambda i, t: (t[i * i], i * i),
        id="wide-index",
    ),
]
for row in ON_THE_HOST:
    row.host = True

ROWS = [
    *ON_THE_DEVICE,
    *ON_THE_HOST,
    Row(lambda b: b.full((2,), 2**40, I64), [], lambda: torch.full([2], 2**40), id="returned"),
    Row(
        constant(np.finfo(np.float64).min, 2),
        [f64(2, values=[0, 3])],
        lambda x: torch.tensor([0.0, 6.0]),
        id="f64-mask",
    ),
    Row(
        by(ttir.MultiplyOp, float(np.finfo(np.float32).min)),
        [f32(2, values=0)],
        lambda x: x,
        options="float-dtype=bf16",
        id="f32-mask-in-bf16",
    ),
]

test_reference, test_model, test_vendor = op_tests(ROWS)


def test_a_float_that_does_not_fit_is_refused():
    with pytest.raises(CompileError, match=r"holds 1e\+100, which does not fit"):
        Row(constant(1e100, 1), [f64(2)]).compile("n150")


def test_an_argument_is_refused_just_where_its_offset_would_overflow(tmp_path):
    Row(by(ttir.AddOp, 128), [i64(1)]).compile("n150").save(tmp_path / "offset.ttnn")
    with ttmlir_py.load(tmp_path / "offset.ttnn") as program:
        [last] = program.run([np.array([2**31 - 129])], keep_on_device=True)
        assert np.asarray(last) == 2**31 - 1
        for value in (np.array([2**31 - 128]), last):
            with pytest.raises(InputError, match=r"argument 0 holds .* to 2147483519"):
                program.run([value])


def test_host_ops_survive_text_and_the_binary(tmp_path):
    row = Row(sort_squares, [WORDS])
    ttmlir_py.compile(row.compile("n150").ttnn).save(tmp_path / "sorted.ttnn")
    [x] = row.inputs()
    values, _ = ttmlir_py.load(tmp_path / "sorted.ttnn").run([x])
    assert values.tolist() == sorted(number * number for number in x.tolist())


def test_a_mask_is_counted_on_the_device_and_refused_if_it_is_none():
    def positions(b, mask):
        return b(ttir.MultiplyOp, b(ttir.CumSumOp, mask, dim=0), mask)

    text = Row(positions, [i64(4)]).text.replace("<input>}", '<input>, ttir.name = "pad_mask"}')
    with ttmlir_py.compile(text) as program:
        assert not program.usage().host_ops
        assert program(np.array([1, 0, 1, 1])).tolist() == [1, 0, 2, 3]
        with pytest.raises(InputError, match="holds 100000, but"):
            program(np.array([100_000, 0, 1, 1]))
