"""Images for the kernels that slide a window, whichever dialect describes them."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from ttmlir_py.hardware.params import Params
from ttmlir_py.hardware.tensors import Shape
from ttmlir_py.hardware.windows import Window, dimension_order
from ttmlir_py.numerics.dtypes import Array


def as_images(operand: Array, window: Window, params: Params) -> Array:
    """A view in the order batch, space, channels."""
    ordered = operand.transpose(dimension_order(params))
    return ordered.reshape(window.batch, *window.sizes, ordered.shape[-1])


def as_result(images: Array, params: Params, shape: Shape) -> Array:
    """The inverse of `as_images`."""
    return images.transpose(np.argsort(dimension_order(params))).reshape(shape)


def padded(images: Array, window: Window, fill: float | None) -> Array:
    """The images with all that the windows reach: `fill`, or if that is None, their own edges."""
    margins = [(slide.before, slide.after + slide.overhang) for slide in window.slides]
    if not np.any(margins):
        return images
    if fill is None:
        return np.pad(images, [(0, 0), *margins, (0, 0)], mode="edge")
    return np.pad(images, [(0, 0), *margins, (0, 0)], constant_values=fill)


def taps(images: Array, window: Window) -> Iterator[tuple[Shape, Array]]:
    """Each position in the kernel, and a view of the pixels of padded images that it meets."""
    for position in product(*map(range, window.kernel)):
        ranges = (slide.tap(index) for slide, index in zip(window.slides, position, strict=True))
        yield position, images[:, *ranges]
