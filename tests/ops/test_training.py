import numpy as np
import pytest

from tests.harness import F, Row, bf16, f32, op_tests
from ttmlir_py.errors import CompileError


def batch_norm(x, dim, momentum):
    def expected(x, scale, offset, mean, variance):
        channels = x.movedim(dim, 0).flatten(1)
        normal = F.batch_norm(x.movedim(dim, 1), None, None, scale, offset, training=True)
        moved = mean.lerp(channels.mean(1), momentum)
        return normal.movedim(1, dim), moved, variance.lerp(channels.var(1, correction=0), momentum)

    size = x.shape[dim]
    operands = [x, f32(size), f32(size), f32(size), f32(size, low=0.1, high=3)]
    settings = {"epsilon": 1e-5, "dimension": dim, "momentum": momentum}
    return Row("batch_norm_training", operands, expected, **settings)


ROWS = [
    batch_norm(f32(2, 3, 5, 7), 1, 0.25),
    batch_norm(bf16(33, 40, low=3, high=5), 1, 1.0),
    batch_norm(f32(3, 4, 5), 2, 0.5),
    Row("dropout", [f32(3, 40)], lambda x: 2 * x, scale=2.0, id="dropout-none"),
    Row("dropout", [bf16(3, 40)], lambda x: 0 * x, prob=1.0, id="dropout-all"),
    Row("dropout", [bf16(64, 128)], prob=0.2, scale=1.25, seed=7),
]

test_reference, test_model, test_vendor = op_tests(ROWS)


def test_dropout_keeps_its_share_scaled():
    row = Row("dropout", [f32(100, 100, values=2)], prob=0.3, scale=1.5, seed=1)
    with row.compile("n150") as program:
        for [result] in program.run(row.inputs()), row.reference().evaluate(row.inputs()):
            assert set(np.unique(result)) == {0, 3}
            assert np.mean(result == 0) == pytest.approx(0.3, abs=0.02)


def test_dropout_needs_a_probability():
    with pytest.raises(CompileError, match=r"prob must be from 0 to 1, but is 1\.5"):
        Row("dropout", [f32(2, 2)], prob=1.5).compile("n150")
