"""Pieces that the lowerings of convolutions and pools share."""

from collections.abc import Sequence
from math import prod
from typing import Any

from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.builder import Builder
from ttmlir_py.dialects.ttir.windows import WindowOp, in_order
from ttmlir_py.dialects.types import shape_of
from ttmlir_py.hardware.windows import Slide, Window


def pixels_of(op: WindowOp, b: Builder) -> SSAValue:
    """The op's input, flattened to [1, 1, NHW, C]."""
    return flatten(b, b.permute(op.input, op.order))


def flatten(b: Builder, images: SSAValue) -> SSAValue:
    *sizes, channels = shape_of(images)
    return b.reshape(images, (1, 1, prod(sizes), channels))


def unflatten(b: Builder, pixels: SSAValue, window: Window) -> SSAValue:
    return b.reshape(pixels, (window.batch, *window.sizes, shape_of(pixels)[-1]))


def as_result(op: WindowOp, b: Builder, pixels: SSAValue) -> SSAValue:
    """Pixels, in any shape that has channels last, in the shape and order of the op's result."""
    shape = shape_of(op.results[0])
    images = b.reshape(pixels, [shape[dim] for dim in op.order])
    return b.permute(images, in_order(range(len(shape)), op.order))


def window_params(window: Window) -> dict[str, Any]:
    """The attributes of a TTNN op that describe the window, but for its padding."""
    height, width = window.sizes
    return {
        "batch_size": window.batch,
        "input_height": height,
        "input_width": width,
        "kernel_size": window.kernel,
        "stride": tuple(slide.stride for slide in window.slides),
        "dilation": tuple(slide.dilation for slide in window.slides),
    }


def pad(b: Builder, images: SSAValue, slides: Sequence[Slide], fill: float) -> SSAValue:
    """Adds all that the windows reach to the dimensions from 1 on."""
    margins = [n for slide in slides for n in (slide.before, slide.after + slide.overhang)]
    if not any(margins):
        return images
    rest = (0, 0) * (len(shape_of(images)) - 1 - len(slides))
    return b(ttir.PadOp, images, padding=(0, 0, *margins, *rest), value=float(fill))


def pad_with_edges(b: Builder, images: SSAValue, dim: int, before: int, after: int) -> SSAValue:
    size = shape_of(images)[dim]
    first = [b.slice(images, dim, 0, 1)] * before if before else []
    last = [b.slice(images, dim, size - 1, size)] * after if after else []
    return b.concat([*first, images, *last], dim)


def tap(b: Builder, images: SSAValue, dim: int, slide: Slide, index: int) -> SSAValue:
    """The pixels of padded images that one element of the kernel meets along `dim`."""
    pixels = slide.tap(index)
    return b.slice(images, dim, pixels.start, pixels.stop, pixels.step)
