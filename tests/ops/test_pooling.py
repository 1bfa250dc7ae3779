from math import inf

import pytest

from tests.harness import F, Row, bf16, f32, i32, op_tests, u8, u16
from tests.ops.test_convolution import channels_first, margins


def window(kernel, stride=1, padding=0, dilation=1, ceil_mode=False):
    return {
        "kernel": kernel,
        "stride": stride,
        "padding": padding,
        "dilation": dilation,
        "ceil_mode": ceil_mode,
    }


def max_pool(x, kernel, stride=1, padding=0, dilation=1, ceil_mode=False, *, id):
    def expected(x):
        images = channels_first(x).double()
        if ceil_mode:
            pooled = F.max_pool2d(images, kernel, stride, padding, dilation, True)
        else:
            images = F.pad(images, margins(padding, 2), value=-inf)
            pooled = F.max_pool2d(images, kernel, stride, 0, dilation)
        return pooled.movedim(1, -1).to(x.dtype)

    settings = window(kernel, stride, padding, dilation, ceil_mode)
    return Row("max_pool2d", [x], expected, id=id, tolerance=0, **settings)


def avg_pool(x, kernel, stride=1, padding=0, ceil_mode=False, counts_padding=True, *, id):
    def expected(x):
        images = channels_first(x).double()
        pooled = F.avg_pool2d(images, kernel, stride, padding, ceil_mode, counts_padding)
        return pooled.movedim(1, -1).to(x.dtype)

    settings = window(kernel, stride, padding, 1, ceil_mode)
    return Row("avg_pool2d", [x], expected, id=id, count_include_pad=counts_padding, **settings)


def with_indices(x, *settings, id):
    def expected(x):
        values, indices = F.max_pool2d(channels_first(x).double(), *settings, return_indices=True)
        return values.movedim(1, -1).to(x.dtype), indices.movedim(1, -1)

    return Row("max_pool2d_with_indices", [x], expected, id=id, **window(*settings))


def upsample(x, factor, mode, *, id):
    def expected(x):
        images = F.interpolate(channels_first(x).double(), scale_factor=factor, mode=mode)
        return images.movedim(1, -1).to(x.dtype)

    return Row("upsample2d", [x], expected, id=id, scale_factor=factor, mode=mode)


ROWS = [
    max_pool(bf16(2, 9, 11, 33, low=-9, high=-1), 3, 2, 1, id="max-of-negatives"),
    max_pool(bf16(1, 8, 9, 16), (2, 3), 1, (0, 1, 1, 0), 2, id="max-asymmetric-dilated"),
    max_pool(bf16(1, 10, 10, 8), 3, 2, 1, ceil_mode=True, id="max-ceil"),
    max_pool(bf16(1, 6, 6, 8), 3, 1, 2, id="max-wide-padding"),
    max_pool(bf16(3, 4, 5, 8), (4, 5), id="max-whole-image"),
    max_pool(f32(2, 13, 12, 5), (7, 4), (2, 3), (3, 1), id="max-f32"),
    max_pool(i32(1, 6, 7, 3, low=-(2**31), high=2**31), 3, 2, 1, id="max-integers"),
    avg_pool(bf16(2, 8, 8, 40), 2, 2, id="avg"),
    avg_pool(bf16(1, 10, 9, 8), 3, 2, 1, True, False, id="avg-ceil-without-padding"),
    avg_pool(bf16(2, 7, 7, 64), 7, id="avg-whole-image"),
    avg_pool(f32(1, 10, 9, 3), (5, 3), 2, 1, True, id="avg-f32-ceil"),
    avg_pool(f32(1, 6, 6, 3), 3, 1, 1, False, False, id="avg-f32-without-padding"),
    avg_pool(i32(1, 6, 6, 3, low=-(2**26), high=2**26), 3, 3, id="avg-integers"),
    avg_pool(u8(1, 6, 6, 3, low=150, high=256), 3, 1, 1, id="avg-sums-past-u8"),
    avg_pool(u16(1, 6, 6, 3, high=2**16), 2, 2, id="avg-sums-past-u16"),
    avg_pool(i32(1, 9, 8, 5, low=-(2**31), high=2**31), 3, 1, 1, False, False, id="avg-past-i32"),
    avg_pool(i32(1, 5, 5, 2, values=[-(2**31), 2**31 - 1]), 3, 2, 1, True, False, id="avg-limits"),
    with_indices(bf16(2, 7, 8, 5), 3, 2, 1, id="indices"),
    with_indices(i32(1, 6, 6, 4, low=0, high=3), (2, 3), 1, id="indices-of-ties"),
    with_indices(f32(1, 2, 2, 1, values=[-inf] * 4), 2, 1, 1, id="indices-never-padding"),
    Row("global_avg_pool2d", [bf16(2, 5, 7, 33)], lambda x: x.mean((1, 2), keepdim=True)),
    upsample(bf16(2, 3, 5, 3), (2, 3), "nearest", id="nearest"),
    upsample(i32(1, 3, 2, 33, low=-(2**31), high=2**31), 2, "nearest", id="nearest-integers"),
    upsample(f32(2, 3, 5, 4), (3, 2), "bilinear", id="bilinear"),
    upsample(bf16(1, 1, 4, 32), (1, 4), "bilinear", id="bilinear-one-line"),
    *(max_pool(bf16(1, 3, 3, 32 * n), 3, 1, 1, id=f"{n}-channel-tiles") for n in range(1, 41)),
    max_pool(bf16(1, 14, 14, 13792), 3, 2, 1, id="channels-that-the-vendor-cannot-slice"),
]

test_reference, test_model, test_vendor = op_tests(ROWS)


@pytest.mark.parametrize(("tiles", "blocks"), [(4, (4,)), (12, (8, 4)), (16, (8, 8))])
def test_channels_are_reduced_in_blocks_of_the_destination_register(tiles, blocks):
    with max_pool(bf16(1, 2, 2, 32 * tiles), 3, 1, 1, id="").compile("n150") as program:
        calls = [step.call for step in program.function().instructions]
    assert [call.plan["blocks"] for call in calls if call.op == "max_pool2d"] == [blocks]
