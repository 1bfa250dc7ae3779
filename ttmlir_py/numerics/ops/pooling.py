"""Pooling and upsampling."""

from functools import reduce

import numpy as np

from ttmlir_py.hardware.params import Params
from ttmlir_py.hardware.tensors import TensorSpec
from ttmlir_py.hardware.windows import Window, spread, window_of
from ttmlir_py.numerics.dtypes import Array
from ttmlir_py.numerics.kernels import kernel
from ttmlir_py.numerics.sums import total
from ttmlir_py.numerics.windows import as_images, padded, taps


def _lowest(x: Array) -> float:
    return {"f": -np.inf, "i": -(1 << (8 * x.itemsize - 1))}.get(x.dtype.kind, 0)


def _pooled(combine: np.ufunc, images: Array, window: Window) -> Array:
    """Combines the pixels of each window, down and then across."""
    for dim, slide in enumerate(window.slides, start=1):
        leading = (slice(None),) * dim
        images = reduce(combine, [images[*leading, slide.tap(i)] for i in range(slide.kernel)])
    return images


def _summable(x: Array) -> Array:
    """A mean fits the integers' type, but their sum may not."""
    return x if x.dtype.kind == "f" else x.astype(np.int64)


def _quotient(sums: Array, counts: Array | int) -> Array:
    """Integers round towards zero."""
    if sums.dtype.kind == "f":
        return sums / np.asarray(counts, sums.dtype)
    return np.sign(sums) * (abs(sums) // counts)


@kernel("max_pool2d")
def max_pool2d(x: Array, *, params: Params, results: tuple[TensorSpec, ...]) -> Array:
    window = window_of(params, x.shape)
    images = padded(as_images(x, window, params), window, _lowest(x))
    return _pooled(np.maximum, images, window).reshape(*results[0].shape[:-1], x.shape[-1])


@kernel("avg_pool2d")
def avg_pool2d(x: Array, *, params: Params, results: tuple[TensorSpec, ...]) -> Array:
    window = window_of(params, x.shape)
    sums = _pooled(np.add, padded(as_images(_summable(x), window, params), window, 0), window)
    down, across = (slide.counts(params["count_include_pad"]) for slide in window.slides)
    counts = np.outer(down, across)
    return _quotient(sums, counts[..., None]).reshape(*results[0].shape[:-1], x.shape[-1])


@kernel("max_pool2d_with_indices")
def max_pool2d_with_indices(
    x: Array, *_destinations: Array | None, params: Params, results: tuple[TensorSpec, ...]
) -> tuple[Array, Array]:
    window = window_of(params, x.shape)
    images = padded(as_images(x, window, params), window, _lowest(x))
    places = padded(np.arange(np.prod(window.sizes)).reshape(1, *window.sizes, 1), window, -1)
    best, index = np.asarray(_lowest(x), x.dtype), np.asarray(-1)
    for (_, values), (_, place) in zip(taps(images, window), taps(places, window), strict=True):
        index = np.where((values > best) | (index < 0), place, index)
        best = np.maximum(best, values)
    return best.reshape(results[0].shape), index.reshape(results[0].shape)


@kernel("global_avg_pool2d")
def global_avg_pool2d(x: Array) -> Array:
    return _quotient(total(_summable(x), (-3, -2)), x.shape[-3] * x.shape[-2])


@kernel("upsample2d", "upsample")
def upsample(x: Array, *, scale_factor: int | tuple[int, ...], mode: str) -> Array:
    enlarge = np.repeat if mode == "nearest" else _interpolate
    for dim, factor in enumerate(spread(scale_factor, 2), start=1):
        x = enlarge(x, factor, dim)
    return x


def _interpolate(x: Array, factor: int, dim: int) -> Array:
    last = x.shape[dim] - 1
    centres = np.clip((np.arange(x.shape[dim] * factor) + 0.5) / factor - 0.5, 0, last)
    lower = centres.astype(np.intp)
    share = (centres - lower).astype(np.result_type(x, np.float32)).reshape(-1, *[1] * (3 - dim))
    return x.take(lower, dim) * (1 - share) + x.take(np.minimum(lower + 1, last), dim) * share
