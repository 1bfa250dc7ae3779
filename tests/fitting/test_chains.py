"""Programs that fit in DRAM only piece by piece, on a chip with 12 MB of it."""

import pytest

import ttmlir_py
from tests.harness import Row, bf16, f32, op_tests
from tests.passes.programs import row_of, with_chip
from ttmlir_py.dialects import ttir
from ttmlir_py.hardware.presets import preset

SMALL = with_chip("n150", dram_unreserved_end=preset("n150").chip.dram_unreserved_base + (1 << 20))
IN_DRAM = {"system": SMALL, "options": "optimization-level=0"}


def small_matrices(a, b):
    return a @ b


def narrow_softmax(x):
    return x.softmax(2)


def outer_product(x, y):
    return (x * y).exp().sum(2)


def sum_of_a_batch(x, y):
    return (x * y).exp().sum(0)


ROWS = [
    row_of(small_matrices, [f32(3001, 3, 3), f32(3001, 3, 1)], **IN_DRAM),
    row_of(narrow_softmax, [f32(7, 6000, 2)], **IN_DRAM),
    row_of(outer_product, [f32(101, 300, 1), f32(101, 1, 200)], **IN_DRAM),
    row_of(sum_of_a_batch, [f32(4001, 30, 1), f32(4001, 1, 20)], **IN_DRAM),
]
_, test_model, _ = op_tests(ROWS)


def test_a_tensor_with_another_user_stays_whole():
    def twice(x, y):
        product = x * y
        return product.exp().sum(2), product

    row = row_of(twice, [f32(101, 300, 1), f32(101, 1, 200)])
    with pytest.raises(ttmlir_py.CompileError, match="out of DRAM"):
        row.compile(SMALL)


def test_the_cameras_of_a_car_fit_an_n150():
    """In tiles, each operand would take 16 GB."""
    shapes = [f32(6, 59, 64, 176, 3, columns) for columns in (3, 1)]
    usage = Row("matmul", shapes).compile("n150").usage()
    assert usage.peak_dram < usage.dram_available / 2
    assert not usage.host_ops


def test_a_norm_of_one_long_row_fits_an_n150():
    """In tiles, the row would take 16 GB."""
    image = (128, 1024, 1024)
    row = Row("layer_norm", [f32(1, *image), None, None], normalized_shape=image)
    assert row.compile("n150").usage().peak_dram < 2 << 30


def test_prepared_weights_are_not_mostly_zeros():
    """Whole, the vendor would prepare 210 MB from these 40 KB."""

    def depthwise(b, x, weight):
        return b(ttir.Conv2dOp, x, weight, stride=1, padding=0, dilation=1, groups=5120)

    row = Row(depthwise, [bf16(1, 8, 1, 5120), bf16(5120, 1, 4, 1, parameter=True)])
    assert row.compile("n150").usage().peak_dram < 64 << 20
