"""The reference and the model share these kernels, so the expected values come from neither."""

import numpy as np
import pytest

from tests.harness import Row, f32, i8, i32, u8
from ttmlir_py.numerics.kernels import KERNELS

TERMS = 1 << 18
TENTH = float(np.float32(0.1))
DOWN = {"dim_arg": (0,), "keep_dim": False}
WINDOW = {"stride": 1, "padding": 0, "dilation": 1}


def columns(*values):
    return f32(TERMS, 2, values=np.repeat(values, 2))


def on_model(row):
    return row.compile("n150").run(row.inputs())[0]


@pytest.mark.parametrize(
    ("row", "last"),
    [
        (Row("sum", [columns(0.1)], **DOWN), TERMS * TENTH),
        (Row("mean", [columns(0.1)], **DOWN), TENTH),
        (Row("cumsum", [columns(0.1)], dim=0), TERMS * TENTH),
        (Row("global_avg_pool2d", [f32(1, 512, 512, 2, values=[0.1])]), TENTH),
        (Row("softmax", [columns(1, 0)], dimension=0), 2 / TERMS / (1 + np.e)),
    ],
    ids=lambda each: getattr(each, "op", ""),
)
def test_long_sums_keep_their_terms(row, last):
    assert on_model(row).flat[-1] == pytest.approx(last, rel=1e-5)


def test_a_small_variance_survives_a_long_sum():
    x = np.resize(np.float32([[0.101], [0.099]]), (TERMS, 1)).repeat(2, 1)
    found = KERNELS.entries["var"](x, correction=False, **DOWN)
    assert found == pytest.approx([1e-6] * 2, rel=1e-4)


POOL = {"kernel": 2, "ceil_mode": False, "count_include_pad": True, **WINDOW}
FILTER = {"result": i32(), "groups": 1, **WINDOW}
HUNDREDS = [i8(1, 2, 2, 4, values=[100]), i8(4, 4, 1, 1, values=[100]), None]


@pytest.mark.parametrize(
    ("row", "each"),
    [
        (Row("avg_pool2d", [u8(1, 3, 3, 2, values=[200])], **POOL), 200),
        (Row("avg_pool2d", [i32(1, 3, 3, 2, values=[-(2**31)])], **POOL), -(2**31)),
        (Row("global_avg_pool2d", [i8(1, 3, 3, 2, values=[100])]), 100),
        (Row("conv2d", HUNDREDS, **FILTER), 40_000),
        (Row("conv_transpose2d", HUNDREDS, output_padding=0, **FILTER), 40_000),
    ],
    ids=lambda each: getattr(each, "op", ""),
)
def test_sums_of_narrow_integers_do_not_wrap(row, each):
    assert np.unique(row.reference().evaluate(row.inputs())[0]).tolist() == [each]
