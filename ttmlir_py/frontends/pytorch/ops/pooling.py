"""Pools and upsampling. TTIR's have the channels last."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.types import shape_of
from ttmlir_py.frontends.pytorch.conversion import NodeBuilder, Results, Unsupported, converts
from ttmlir_py.frontends.pytorch.ops.indexing import take
from ttmlir_py.hardware.shapes import with_entry


def _channels_last(b: NodeBuilder, x: SSAValue) -> SSAValue:
    return b.permute(b.reshape(x, (1, *shape_of(x))[-4:]), (0, 2, 3, 1))


def _channels_first(b: NodeBuilder, x: SSAValue) -> SSAValue:
    return b.permute(x, (0, 3, 1, 2))


def _window(x: SSAValue, ceil_mode: bool, *steps: Sequence[int]) -> dict[str, Any]:
    kernel, stride, padding, dilation = (list(each) * (2 // (len(each) or 1)) for each in steps)
    stride = stride or list(kernel)
    for dim, size in enumerate(shape_of(x)[-2:]):
        padded = size + 2 * padding[dim]
        if (most := (padded - 1) // dilation[dim] + 1) < kernel[dim]:
            # With `ceil_mode`, PyTorch lets one window be larger than the image.
            kernel[dim], stride[dim] = most, padded
    lists = {"kernel": kernel, "stride": stride, "padding": padding, "dilation": dilation}
    return {name: tuple(each) for name, each in lists.items()} | {"ceil_mode": ceil_mode}


@converts("max_pool2d")
def max_pool(b: NodeBuilder, x: SSAValue, *settings: Any) -> SSAValue:
    *steps, ceil_mode = settings
    pooled = b(ttir.MaxPool2dOp, _channels_last(b, x), **_window(x, ceil_mode, *steps))
    return _channels_first(b, pooled)


@converts("max_pool2d_with_indices")
def max_pool_with_indices(b: NodeBuilder, x: SSAValue, *settings: Any) -> Results:
    """The values come from the plain pool, so that indices cost nothing if they are not used."""
    *steps, ceil_mode = settings
    params = _window(x, ceil_mode, *steps)
    _, indices = b.several(ttir.MaxPool2dWithIndicesOp, _channels_last(b, x), **params)
    return max_pool(b, x, *settings), _channels_first(b, indices)


@converts("avg_pool2d")
def avg_pool(b: NodeBuilder, x: SSAValue, *settings: Any) -> SSAValue:
    *steps, ceil_mode, with_padding, divisor = settings
    params = _window(x, ceil_mode, *steps, [1]) | {"count_include_pad": with_padding}
    means = _channels_first(b, b(ttir.AvgPool2dOp, _channels_last(b, x), **params))
    if divisor is None:
        return means
    ones = torch.ones(1, *shape_of(x)[-2:], dtype=torch.float64)
    pool = partial(torch.nn.functional.avg_pool2d, ones, *steps, ceil_mode, with_padding)
    return b.apply(ttir.MultiplyOp, means, b.computed(pool(divisor) / pool(None)))


def _sources(b: NodeBuilder, dim: int, sizes: Any, *settings: Any) -> torch.Tensor:
    """Where each output lies among the inputs along `dim`: the op's result on a ramp."""
    *modes, factors = settings
    only = [1] * (len(b.shape) - 2)
    only[dim - 2] = (sizes or factors)[dim - 2]
    ramp = torch.arange(b.example(0).shape[dim], dtype=torch.float64)
    image = ramp.view(with_entry((1,) * len(b.shape), dim, -1))
    assert callable(b.node.target)
    return b.node.target(image, sizes and only, *modes, factors and list(map(float, only)))


def _whole_factors(b: NodeBuilder, x: SSAValue, factors: Any) -> tuple[int, ...] | None:
    """Of an upsampling that the device has an op for: of images, by whole numbers."""
    ratios = factors or [new / old for new, old in zip(b.shape[2:], shape_of(x)[2:], strict=True)]
    return (
        None if len(ratios) != 2 or any(ratio % 1 for ratio in ratios) else tuple(map(int, ratios))
    )


def _upsample(b: NodeBuilder, x: SSAValue, factors: Sequence[int], mode: str) -> SSAValue:
    images = b(ttir.Upsample2dOp, _channels_last(b, x), scale_factor=factors, mode=mode)
    return _channels_first(b, images)


@converts("upsample_nearest1d.vec", "upsample_nearest2d.vec", "upsample_nearest3d.vec")
def upsample_nearest(b: NodeBuilder, x: SSAValue, sizes: Any, factors: Any) -> SSAValue:
    if whole := _whole_factors(b, x, factors):
        return _upsample(b, x, whole, "nearest")
    for dim in range(2, len(b.shape)):
        x = take(b, x, dim, b.computed(_sources(b, dim, sizes, factors).flatten().long()))
    return x


@converts("upsample_linear1d.vec", "upsample_bilinear2d.vec", "upsample_trilinear3d.vec")
def upsample_linear(
    b: NodeBuilder, x: SSAValue, sizes: Any, align_corners: bool, factors: Any
) -> SSAValue:
    if not align_corners and (whole := _whole_factors(b, x, factors)):
        return _upsample(b, x, whole, "bilinear")
    for dim in range(2, len(b.shape)):
        places = _sources(b, dim, sizes, align_corners, factors).clamp(0, shape_of(x)[dim] - 1)
        neighbours = (b.computed(each.flatten().long()) for each in (places.floor(), places.ceil()))
        low, high = (b.widened(take(b, x, dim, each)) for each in neighbours)
        rise = b.apply(ttir.MultiplyOp, b(ttir.SubtractOp, high, low), b.computed(places.frac()))
        x = b(ttir.AddOp, low, rise)
    return x if b.dtype.is_float else b(ttir.RoundOp, x)


@converts("_upsample_bilinear2d_aa.default", "_upsample_bicubic2d_aa.default")
def resize_with_antialiasing(
    b: NodeBuilder, x: SSAValue, sizes: Sequence[int], align_corners: bool, *factors: float | None
) -> SSAValue:
    """A matrix on each side, which is what the op makes of the identity."""
    if not b.dtype.is_float:
        raise Unsupported("on integers")
    assert callable(b.node.target)
    down, across = (
        b.node.target(torch.eye(old)[None, None], (new, old), align_corners, factor, None)[0, 0]
        for old, new, factor in zip(shape_of(x)[2:], sizes, factors, strict=True)
    )
    rows = b(ttir.MatmulOp, b.widened(x), b.constant(across), transpose_b=True)
    return b(ttir.MatmulOp, b.constant(down), rows)
