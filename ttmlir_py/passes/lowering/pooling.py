"""Pools and upsampling. The vendor pools only bf16: other types go through slices, exactly."""

from collections.abc import Callable, Sequence
from functools import partial
from math import inf, prod
from typing import Any

from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir, ttnn
from ttmlir_py.dialects.builder import Builder
from ttmlir_py.dialects.op import TensorOp
from ttmlir_py.dialects.types import dtype_of, shape_of
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.tensors import TensorSpec
from ttmlir_py.hardware.windows import Window, spread
from ttmlir_py.passes.lowering.integers import can_average, exact_mean
from ttmlir_py.passes.lowering.windows import (
    as_result,
    flatten,
    pad,
    pad_with_edges,
    pixels_of,
    tap,
    unflatten,
    window_params,
)
from ttmlir_py.passes.rewriting import fallback, lowers

Images = Sequence[SSAValue]
"""Tensors of one shape that are pooled together, such as values and their indices."""


@lowers(ttir.MaxPool2dOp, ttir.AvgPool2dOp)
def lower_pool(op: ttir.PoolOp, b: Builder) -> SSAValue:
    window, pixels = op.window, pixels_of(op, b)
    settings: dict[str, Any]
    if isinstance(op, ttir.AvgPool2dOp):
        cls, settings = ttnn.AvgPool2dOp, {"count_include_pad": op.count_include_pad}
    else:
        cls, settings = ttnn.MaxPool2dOp, {}
    if window.is_pointwise:
        pooled = pixels
    elif window.output_rows == window.batch and all(s.is_partition for s in window.slides):
        whole = ttir.MeanOp if cls is ttnn.AvgPool2dOp else ttir.MaxOp
        pooled = _reduce_images(b, whole, pixels, window.batch)
    else:
        pooled = b(
            cls,
            pixels,
            channels=shape_of(pixels)[3],
            padding=spread(op.padding, 4),
            ceil_mode=op.ceil_mode,
            **window_params(window),
            **settings,
        )
    return as_result(op, b, b.cast(pooled, dtype_of(op.result)))


def _reduce_images(b: Builder, op: type[TensorOp], pixels: SSAValue, batch: int) -> SSAValue:
    *_, rows, channels = shape_of(pixels)
    images = b.reshape(pixels, (batch, 1, rows // batch, channels))
    return b(op, images, dim_arg=(2,), keep_dim=True)


@lowers(ttir.GlobalAvgPool2dOp)
def lower_global_avg_pool(op: ttir.GlobalAvgPool2dOp, b: Builder) -> SSAValue:
    shape = shape_of(op.result)
    means = _reduce_images(b, ttir.MeanOp, flatten(b, op.input), prod(shape[:-1]))
    return b.reshape(b.cast(means, dtype_of(op.result)), shape)


def _lowest(dtype: DataType) -> float:
    return -inf if dtype.is_float else -(2**31) if dtype is DataType.I32 else 0


def _pool(
    b: Builder, images: Images, window: Window, combine: Callable[[Images, Images], Images]
) -> Images:
    """Combines the pixels of each window of padded images in row order, across and then down.

    Runs of pixels double in length, so a kernel of K takes about log K steps.
    """
    for dim, slide in reversed(list(enumerate(window.slides, start=1))):
        runs, length, done, total = images, 1, 0, None
        while done < slide.kernel:
            if slide.kernel & length:
                part = [tap(b, run, dim, slide, done) for run in runs]
                total, done = part if total is None else combine(total, part), done + length
            if done < slide.kernel:
                size, shift = shape_of(runs[0])[dim], length * slide.dilation
                earlier = [b.slice(run, dim, 0, size - shift) for run in runs]
                runs = combine(earlier, [b.slice(run, dim, shift, size) for run in runs])
            length *= 2
        assert total is not None
        images = total
    return images


def _pool_with(
    b: Builder, op: type[TensorOp], pixels: SSAValue, window: Window, fill: float
) -> SSAValue:
    images = pad(b, unflatten(b, pixels, window), window.slides, fill)
    return _pool(b, [images], window, lambda x, y: [b(op, x[0], y[0])])[0]


def _along(b: Builder, dim: int, values: Sequence[float], dtype: DataType) -> SSAValue:
    """A constant that varies along one dimension of images, and broadcasts along the others."""
    return b.numbers(values, ttir.with_entry((1, 1, 1, 1), dim, len(values)), dtype)


@fallback(ttnn.MaxPool2dOp)
def max_of_slices(op: ttnn.MaxPool2dOp, b: Builder) -> SSAValue:
    lowest = _lowest(dtype_of(op.input))
    return flatten(b, _pool_with(b, ttir.MaximumOp, op.input, op.window, lowest))


@fallback(ttnn.AvgPool2dOp)
def mean_of_slices(op: ttnn.AvgPool2dOp, b: Builder) -> SSAValue | None:
    dtype = dtype_of(op.input)
    wide = DataType.F32 if dtype.is_float else DataType.I32
    down, across = (slide.counts(op.count_include_pad) for slide in op.window.slides)
    count, counts = max(down) * max(across), None
    if not dtype.is_float and not can_average(dtype, count):
        return None
    if min(down) * min(across) < count:
        counts = b(ttir.MultiplyOp, _along(b, 1, down, wide), _along(b, 2, across, wide))
    total = partial(_pool_with, b, ttir.AddOp, window=op.window, fill=0)
    if dtype.is_float:
        sums = total(b.cast(op.input, wide))
        means = b(ttir.DivOp, sums, counts or b.scalar(count, sums))
    else:
        means = exact_mean(b, op.input, total, count, counts)
    return flatten(b, b.cast(means, dtype))


@lowers(ttir.MaxPool2dWithIndicesOp)
def lower_max_pool_with_indices(op: ttir.MaxPool2dWithIndicesOp, b: Builder) -> Images:
    window = op.window
    values = unflatten(b, op.input, window)
    count = prod(window.sizes)
    spec = TensorSpec((count,), DataType.I32)
    places = b(ttir.ArangeOp, start=0, end=count, step=1, arange_dimension=0, result=spec)
    places = pad(b, b.reshape(places, (1, *window.sizes, 1)), window.slides, -1)
    values = pad(b, values, window.slides, _lowest(dtype_of(values)))

    def first_largest(earlier: Images, later: Images) -> Images:
        wins = b(ttir.GreaterThanOp, later[0], earlier[0], result=DataType.I32)
        if shape_of(values)[1:3] != window.sizes:
            is_padding = b(ttir.LessThanOp, earlier[1], b.scalar(0, earlier[1]))
            wins = b(ttir.LogicalOrOp, wins, is_padding)
        return b(ttir.MaximumOp, earlier[0], later[0]), b(ttir.WhereOp, wins, later[1], earlier[1])

    pooled = _pool(b, [values, b.broadcast(places, shape_of(values))], window, first_largest)
    pairs = zip(pooled, op.results, strict=True)
    return [as_result(op, b, b.cast(value, dtype_of(result))) for value, result in pairs]


@lowers(ttir.Upsample2dOp)
def lower_upsample(op: ttir.Upsample2dOp, b: Builder) -> SSAValue:
    images, factors = op.input, spread(op.scale_factor, 2)
    if op.mode == "bilinear":
        # The vendor's own bilinear kernel rounds its weights to bf16.
        images = b.cast(images, DataType.F32)
        for dim, factor in reversed(list(enumerate(factors, start=1))):
            images = images if factor == 1 else _interpolate(b, images, dim, factor)
    elif factors != (1, 1):
        images = b(ttnn.UpsampleOp, images, scale_factor=factors)
    return b.cast(images, dtype_of(op.result))


def _interpolate(b: Builder, images: SSAValue, dim: int, factor: int) -> SSAValue:
    size, start = shape_of(images)[dim] * factor, factor - factor // 2
    factors = ttir.with_entry((1, 1), dim - 1, factor)
    copies = b(ttnn.UpsampleOp, pad_with_edges(b, images, dim, 1, 1), scale_factor=factors)
    lower = b.slice(copies, dim, start, start + size)
    upper = b.slice(copies, dim, start + factor, start + factor + size)
    shares = [(2 * index + 1 - factor) % (2 * factor) / (2 * factor) for index in range(size)]
    rise = b(ttir.SubtractOp, upper, lower)
    return b(ttir.AddOp, lower, b(ttir.MultiplyOp, rise, _along(b, dim, shares, DataType.F32)))
