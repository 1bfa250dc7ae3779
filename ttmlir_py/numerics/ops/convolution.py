"""Convolutions, as matrix products over patches."""

from math import prod

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ttmlir_py.hardware.params import Params
from ttmlir_py.hardware.tensors import TensorSpec
from ttmlir_py.hardware.windows import Window, dimension_order, spread, window_of
from ttmlir_py.numerics.dtypes import Array
from ttmlir_py.numerics.kernels import kernel
from ttmlir_py.numerics.ops.activations import activate, biased
from ttmlir_py.numerics.sums import factors
from ttmlir_py.numerics.windows import as_images, as_result, padded, taps

_PATCH_ELEMENTS = 1 << 21
"""Patches are copied out this many elements at a time, so that they stay near the cache."""


@kernel("conv1d", "conv2d", "conv3d")
def convolution(
    x: Array, weight: Array, bias: Array | None, *, params: Params, results: tuple[TensorSpec, ...]
) -> Array:
    window, groups = window_of(params, x.shape, weight.shape), params["groups"]
    if "out_channels" in params:
        shape = (params["out_channels"], x.shape[-1] // groups, *window.kernel)
        weight, bias = _unprepared(weight, bias, shape, params)
    x, weight = factors(x, weight, results[0])
    fill = None if params.get("padding_mode") == "replicate" else 0
    images = padded(as_images(x, window, params), window, fill)
    if groups > 1 and weight.shape[:2] == (groups, 1):
        sums = np.zeros((window.batch, *window.outputs, groups), x.dtype)
        for position, pixels in taps(images, window):
            sums += pixels * np.ascontiguousarray(weight[:, 0, *position])
    else:
        sums = _patch_products(images, weight, window, groups)
    return _finish(sums, bias, params, results[0])


def _patch_products(images: Array, weight: Array, window: Window, groups: int) -> Array:
    rank, channels = len(window.slides), len(weight)
    spans = [slide.span for slide in window.slides]
    patches = sliding_window_view(images, spans, tuple(range(1, rank + 1)))  # pyright: ignore
    strides = (slice(None, None, slide.stride) for slide in window.slides)
    dilations = (slice(None, None, slide.dilation) for slide in window.slides)
    patches = patches[:, *strides, :, *dilations]
    # [N, *outputs, groups, *kernel, C / groups], so that each copied run is whole channels.
    patches = patches.reshape(*patches.shape[: rank + 1], groups, weight.shape[1], *window.kernel)
    patches = np.moveaxis(patches, rank + 2, -1)
    depth = prod(weight.shape[1:])
    filters = np.moveaxis(weight, 1, -1).reshape(groups, channels // groups, depth).swapaxes(1, 2)

    sums = np.empty((window.batch, *window.outputs, channels), images.dtype)
    height = window.outputs[0]
    rows = max(1, _PATCH_ELEMENTS // max(1, prod(patches.shape[2:])))
    batch = max(1, rows // height)
    for first in range(0, window.batch, batch):
        for top in range(0, height, rows):
            part = np.s_[first : first + batch, top : top + rows]
            count = prod(sums[part].shape[:-1])
            matrices = patches[part].reshape(count, groups, depth).swapaxes(0, 1)
            # A part is whole images or rows of one, so this is a view.
            products = sums[part].reshape(count, groups, channels // groups).swapaxes(0, 1)
            np.matmul(matrices, filters, out=products)
    return sums


@kernel("conv_transpose2d")
def conv_transpose2d(
    x: Array, weight: Array, bias: Array | None, *, params: Params, results: tuple[TensorSpec, ...]
) -> Array:
    window, groups = window_of(params, x.shape, weight.shape), params["groups"]
    if "out_channels" in params:
        shape = (x.shape[-1], params["out_channels"] // groups, *window.kernel)
        weight, bias = _unprepared(weight, bias, shape, params)
    x, weight = factors(x, weight, results[0])
    extra = spread(params["output_padding"], 2)
    down, across = (
        slide._replace(size=(slide.size - 1) * slide.stride + slide.span, before=0, after=0)
        for slide in window.slides
    )
    pixels = as_images(x, window, params).reshape(window.input_rows, groups, -1).swapaxes(0, 1)
    shape = (window.batch, down.size + extra[0], across.size + extra[1], weight.shape[1] * groups)
    sums = np.zeros(shape, x.dtype)
    for position, targets in taps(sums, Window(window.batch, (down, across))):
        filters = np.ascontiguousarray(weight[:, :, *position]).reshape(groups, -1, weight.shape[1])
        targets += (pixels @ filters).swapaxes(0, 1).reshape(targets.shape)
    sizes = window.transposed(extra).outputs
    kept = (slice(s.before, s.before + n) for s, n in zip(window.slides, sizes, strict=True))
    return _finish(sums[:, *kept], bias, params, results[0])


def _finish(sums: Array, bias: Array | None, params: Params, result: TensorSpec) -> Array:
    sums = biased(sums, None if bias is None else bias.transpose(dimension_order(params)))
    activation = (params.get("conv2d_config") or params).get("activation")
    return as_result(activate(sums, activation, overwrite=True), params, result.shape)


def _unprepared(
    weight: Array, bias: Array | None, shape: tuple[int, ...], params: Params
) -> tuple[Array, Array | None]:
    """Undoes `prepare`, for whichever of the two has been through it."""
    bias = None if bias is None else bias[..., : params["out_channels"]]
    return weight if weight.shape == shape else weight.ravel()[: prod(shape)].reshape(shape), bias


@kernel("prepare_conv2d_weights", "prepare_conv2d_bias")
@kernel("prepare_conv_transpose2d_weights", "prepare_conv_transpose2d_bias")
def prepare(x: Array, *, results: tuple[TensorSpec, ...]) -> Array:
    """Only a convolution reads the result, so the elements keep their order; zeros pad them."""
    return np.pad(x.ravel(), (0, results[0].volume - x.size)).reshape(results[0].shape)
