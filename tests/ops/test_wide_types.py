"""Types of 64 bits, which the device holds in 32."""

import numpy as np
import pytest

from tests.harness import Row, f32, f64, i64, op_tests, torch, u64
from ttmlir_py.dialects import ttir
from ttmlir_py.errors import CompileError
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.params import Dense
from ttmlir_py.hardware.tensors import TensorSpec

U32 = DataType.U32
WORDS = i64(70, low=-(2**31), high=2**31)


def shifted(x, amount):
    """NumPy has the unsigned shift that PyTorch lacks."""
    return x.numpy().view(np.uint64) >> np.asarray(amount, np.uint64)


def by(cls, amount):
    return lambda b, x: b(cls, x, b.scalar(amount, x))


def constant(*values):
    dense = Dense(TensorSpec((len(values),), DataType.F64), np.float64(values).tobytes())
    return lambda b, x: b(ttir.MultiplyOp, x, b(ttir.ConstantOp, value=dense))


ROWS = [
    Row(by(ttir.LogicalRightShiftOp, 40), [WORDS], lambda x: shifted(x, 40), id="far"),
    Row(by(ttir.LogicalRightShiftOp, 63), [WORDS], lambda x: (x < 0).long(), id="sign"),
    Row(
        lambda b, x, n: b.cast(b(ttir.LogicalRightShiftOp, x, n), U32),
        [WORDS, i64(70, values=range(64))],
        lambda x, n: shifted(x, n).astype(np.uint32),
        id="lower-word",
    ),
    Row(
        lambda b, x: by(ttir.LogicalRightShiftOp, 3)(b, b(ttir.AbsOp, x)),
        [WORDS],
        lambda x: x.abs() >> 3,
        id="not-negative",
    ),
    Row(
        lambda b, x: by(ttir.BitwiseAndOp, 255)(b, b(ttir.BitwiseNotOp, x)),
        [u64(9)],
        lambda x: ~x & 255,
        id="masked",
    ),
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


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (Row("logical_right_shift", [WORDS, WORDS]), "from a negative one, but the device holds"),
        (Row(by(ttir.LogicalRightShiftOp, 1), [WORDS]), "from a negative one"),
        (Row(by(ttir.LogicalLeftShiftOp, 32), [WORDS]), "shifts 32 bits to the left"),
        (Row("neg", [u64(3)]), "sets the upper bits"),
        (Row(constant(1e100, 1), [f64(2)]), r"holds 1e\+100, which does not fit"),
        (Row(by(ttir.AddOp, 2**40), [WORDS]), "does not fit: si64 is computed as si32"),
    ],
)
def test_what_needs_the_upper_half_is_refused(row, message):
    with pytest.raises(CompileError, match=message):
        row.compile("n150")
