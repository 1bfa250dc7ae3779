"""Every convolution becomes the vendor's two-dimensional one, or a matrix product."""

from collections.abc import Sequence
from itertools import product
from math import gcd, prod
from typing import Any, NamedTuple

from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir, ttnn
from ttmlir_py.dialects.builder import Builder
from ttmlir_py.dialects.op import OPS, TensorOp
from ttmlir_py.dialects.ttnn.convolution import ConvolutionOp
from ttmlir_py.dialects.types import dtype_of, shape_of, spec_of
from ttmlir_py.hardware.formats import DataType, ceil_div, round_up
from ttmlir_py.hardware.params import Config
from ttmlir_py.hardware.windows import Slide, Window, spread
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

_BAND_BYTES = 8 << 20
"""Input and result of one band of a large image. A band that is still too large is cut again."""
_SHORT_WINDOW = 8


class _Filter(NamedTuple):
    """All of a convolution but its images and window. The weight is [O, C / groups, *kernel]."""

    weight: SSAValue
    bias: SSAValue | None
    groups: int
    activation: str | None
    dtype: DataType

    @property
    def channels(self) -> int:
        return shape_of(self.weight)[0]


@lowers(ttir.Conv1dOp, ttir.Conv2dOp, ttir.Conv3dOp, ttir.ConvTranspose2dOp)
def lower_convolution(op: ttir.ConvolutionOp, b: Builder) -> SSAValue:
    dtype, window = dtype_of(op.result), op.window
    if op.bias is not None and spec_of(op.bias).volume > shape_of(op.bias)[op.order[-1]]:
        # The vendor takes one bias for each channel, and this one differs between pixels.
        params = op.params.updated(activation=None)
        sums = b(type(op), op.input, op.weight, result=dtype, **params)
        return _activate(b, b(ttir.AddOp, sums, op.bias, result=dtype), op.activation)
    bias = None if op.bias is None else b.reshape(op.bias, (1, 1, 1, spec_of(op.bias).volume))
    filter = _Filter(op.weight, bias, op.groups, op.activation, dtype)
    pixels = pixels_of(op, b)
    if op.TRANSPOSED:
        extra = spread(op.params["output_padding"], 2)
        result = _call(b, ttnn.ConvTranspose2dOp, pixels, window, filter, output_padding=extra)
    elif isinstance(op, ttir.Conv3dOp):
        result = _convolve_volumes(b, pixels, window, filter, op.padding_mode)
    else:
        slides = (Slide(1, 1), *window.slides)[-2:]
        result = _convolve(b, pixels, Window(window.batch, slides), filter)
    return as_result(op, b, result)


def _convolve(b: Builder, pixels: SSAValue, window: Window, filter: _Filter) -> SSAValue:
    down, across = window.slides
    is_contiguous = down.kernel == 1 or across.outputs == 1
    if filter.groups == 1 and is_contiguous and down.is_partition and across.is_partition:
        # Each window is a run of pixels: one pixel, or a whole image, for instance.
        depth = prod(window.kernel) * shape_of(pixels)[3]
        return _multiply(b, b.reshape(pixels, (1, 1, window.output_rows, depth)), filter)
    if (filter.groups > 1 or shape_of(pixels)[3] == 1) and down.size == 1 and down.is_pointwise:
        # As a column, since the vendor gives a depthwise row to a kernel with other limits.
        window = Window(window.batch, (across, down._replace(stride=across.stride)))
    weight = b.reshape(filter.weight, (*shape_of(filter.weight)[:2], *window.kernel))
    return _call(b, ttnn.Conv2dOp, pixels, window, filter._replace(weight=weight))


def _call(
    b: Builder, op: type[TensorOp], pixels: SSAValue, window: Window, filter: _Filter, **params: Any
) -> SSAValue:
    first, second = shape_of(filter.weight)[:2]
    if filter.activation is not None:
        activation = Config("unary_with_param", op_type=filter.activation)
        params["conv2d_config"] = Config("conv2d_config", activation=activation)
    return b(
        op,
        pixels,
        filter.weight,
        filter.bias,
        result=filter.dtype,
        in_channels=shape_of(pixels)[3],
        out_channels=first if op is ttnn.Conv2dOp else second * filter.groups,
        groups=filter.groups,
        padding=tuple(n for slide in window.slides for n in (slide.before, slide.after)),
        **window_params(window),
        **params,
    )


def _activate(b: Builder, value: SSAValue, activation: str | None) -> SSAValue:
    return value if activation is None else b(OPS[f"ttir.{activation}"], value)


def _multiply(b: Builder, patches: SSAValue, filter: _Filter) -> SSAValue:
    """The convolution of [1, groups, outputs, KH * KW * C / groups], as [1, 1, outputs, O]."""
    _, groups, rows, depth = shape_of(patches)
    weight, channels = filter.weight, filter.channels
    if prod(shape_of(weight)[2:]) > 1:
        weight = b.permute(weight, (0, *range(2, len(shape_of(weight))), 1))
    if groups > 1:
        weight = b.permute(b.reshape(weight, (1, groups, channels // groups, depth)), (0, 1, 3, 2))
        products = b(ttir.MatmulOp, patches, weight, result=filter.dtype)
        sums = b.reshape(b.permute(products, (0, 2, 1, 3)), (1, 1, rows, channels))
        if filter.bias is not None:
            sums = b(ttir.AddOp, sums, filter.bias, result=filter.dtype)
        return _activate(b, sums, filter.activation)
    weight = b.permute(b.reshape(weight, (channels, depth)), (1, 0))
    settings = {"activation": filter.activation, "result": filter.dtype}
    if filter.bias is None:
        return b(ttir.MatmulOp, patches, weight, **settings)
    return b(ttir.LinearOp, patches, weight, b.reshape(filter.bias, (channels,)), **settings)


def _convolve_volumes(
    b: Builder, pixels: SSAValue, window: Window, filter: _Filter, padding_mode: str
) -> SSAValue:
    """The planes that each window meets become channels, so that all is one sum."""
    volumes, slides = unflatten(b, pixels, window), window.slides
    if padding_mode == "replicate":
        for dim, slide in enumerate(slides, start=1):
            volumes = pad_with_edges(b, volumes, dim, slide.before, slide.after)
        slides = tuple(s._replace(size=s.padded, before=0, after=0) for s in slides)
    depth, down, across = slides
    batch, _, *sizes, channels = shape_of(volumes)
    grouped = (batch, depth.size, prod(sizes) * filter.groups, channels // filter.groups)
    planes = _gather(b, pad(b, b.reshape(volumes, grouped), [depth], 0), 1, depth)
    window = Window(batch * depth.outputs, (down, across))
    pixels = b.reshape(planes, (1, 1, window.input_rows, depth.kernel * channels))
    weight = b.permute(filter.weight, (0, 2, 1, 3, 4))
    weight = b.reshape(weight, (filter.channels, depth.kernel * grouped[3], *window.kernel))
    return _convolve(b, pixels, window, filter._replace(weight=weight))


def _gather(b: Builder, images: SSAValue, dim: int, slide: Slide) -> SSAValue:
    """The pixels of each window along `dim` of padded images, side by side as channels."""
    _, kernel, stride, dilation, *_ = slide
    short = round_up(_SHORT_WINDOW, stride // gcd(stride, dilation))
    if kernel <= 2 * short:
        return b.concat([tap(b, images, dim, slide, index) for index in range(kernel)], 3)
    # A long window is a window of short ones, so ops grow with the logarithm of its length.
    count, spacing = ceil_div(kernel, short), short * dilation // stride
    outer = Slide(slide.outputs + (count - 1) * spacing, count, dilation=spacing)
    inner = Slide((outer.size - 1) * stride + (short - 1) * dilation + 1, short, stride, dilation)
    shape = shape_of(images)
    margins = ttir.with_entry((0,) * 8, 2 * dim + 1, max(0, inner.size - shape[dim]))
    runs = _gather(b, b(ttir.PadOp, images, padding=margins, value=0.0), dim, inner)
    return b.slice(_gather(b, runs, dim, outer), 3, 0, kernel * shape[3])


def _filter_of(op: ConvolutionOp) -> _Filter:
    activation = (op.conv2d_config or {}).get("activation")
    name = None if activation is None else activation["op_type"]
    return _Filter(op.weight, op.bias, op.groups, name, dtype_of(op.result))


@fallback(ttnn.Conv2dOp)
def convolve_in_bands_or_patches(op: ttnn.Conv2dOp, b: Builder) -> SSAValue:
    window, filter = op.window, _filter_of(op)
    images = unflatten(b, op.input, window)
    bands = ceil_div(spec_of(op.input).nbytes + spec_of(op.result).nbytes, _BAND_BYTES)
    for dim, slide in enumerate(window.slides, start=1):
        # Bands that are thinner than a window would be mostly overlap.
        count = min(bands, slide.outputs, slide.reach // slide.span)
        if filter.dtype.is_float and count > 1 and max(slide.before, slide.after) < slide.span:
            return flatten(b, _convolve_in_bands(b, images, window, filter, dim, count))
    return _multiply(b, _gathered_patches(b, images, window, filter.groups), filter)


def _convolve_in_bands(
    b: Builder, images: SSAValue, window: Window, filter: _Filter, dim: int, count: int
) -> SSAValue:
    slide, bands = window.slides[dim - 1], list[SSAValue]()
    step = ceil_div(slide.outputs, count)
    for start in range(0, slide.outputs, step):
        first, part = slide.part(start, min(start + step, slide.outputs))
        band = window.with_slide(dim - 1, part)
        pixels = flatten(b, b.slice(images, dim, first, first + part.size))
        result = _call(b, ttnn.Conv2dOp, pixels, band, filter)
        bands.append(b.reshape(result, (band.batch, *band.outputs, filter.channels)))
    return b.concat(bands, dim)


def _gathered_patches(b: Builder, images: SSAValue, window: Window, groups: int) -> SSAValue:
    """[1, groups, outputs, KH * KW * C / groups], for any window."""
    batch, *sizes, channels = shape_of(images)
    if groups > 1:
        images = b.reshape(images, (batch * prod(sizes), groups, channels // groups))
        images = b.permute(images, (1, 0, 2))
        images = b.reshape(images, (groups * batch, *sizes, channels // groups))
    down, across = window.slides
    patches = _gather(b, _gather(b, pad(b, images, window.slides, 0), 2, across), 1, down)
    return b.reshape(patches, (1, groups, window.output_rows, shape_of(patches)[3]))


@fallback(ttnn.ConvTranspose2dOp)
def convolve_by_phase(op: ttnn.ConvTranspose2dOp, b: Builder) -> SSAValue:
    """Pixels that lie a stride apart meet the same taps, so a plain convolution gives them.

    One convolution gives all such phases as channels, which then interleave.
    """
    window, filter, groups = op.window, _filter_of(op), op.groups
    sizes = window.transposed(op.output_padding).outputs
    slides = tuple(map(_slide_of_phases, window.slides, sizes))
    (rows, columns), (down, across) = (s.outputs for s in slides), (s.stride for s in window.slides)
    phases, gives = down * across, op.out_channels // groups
    bias = filter.bias
    if bias is not None:
        bias = b.broadcast(b.reshape(bias, (groups, 1, gives)), (groups, phases, gives))
        bias = b.reshape(bias, (1, 1, 1, phases * op.out_channels))
    filter = filter._replace(weight=_weight_of_phases(b, filter, window, slides), bias=bias)
    sums = _convolve(b, op.input, Window(window.batch, slides), filter)
    if groups > 1:
        sums = b.permute(b.reshape(sums, (shape_of(sums)[2], groups, phases, gives)), (0, 2, 1, 3))
    sums = b.reshape(sums, (window.batch * rows, columns, down, across * op.out_channels))
    shape = (window.batch, rows * down, columns * across, op.out_channels)
    images = b.reshape(b.permute(sums, (0, 2, 1, 3)), shape)
    for dim, (slide, size) in enumerate(zip(window.slides, sizes, strict=True), start=1):
        images = b.slice(images, dim, slide.before, slide.before + size)
    return flatten(b, images)


def _slide_of_phases(slide: Slide, outputs: int) -> Slide:
    """Steps once for each stride of the transposed result, before padding crops that."""
    if slide.stride == 1:
        plain = Slide(slide.size, slide.kernel, dilation=slide.dilation)
    else:
        plain = Slide(slide.size, ceil_div(slide.span, slide.stride))
    steps = ceil_div(slide.before + outputs, slide.stride)
    return plain._replace(before=plain.span - 1, after=max(0, steps - slide.size))


def _weight_of_phases(
    b: Builder, filter: _Filter, window: Window, slides: Sequence[Slide]
) -> SSAValue:
    """From [C, O / groups, *kernel] to [groups * phases * O / groups, C / groups, *taps]."""
    takes, gives, *kernel = shape_of(filter.weight)
    places = product(*(range(slide.span)[:: slide.dilation] for slide in window.slides))
    row_at = {place: row for row, place in enumerate(places)}
    reaches = [
        [
            [phase + step * given.stride for step in range(plain.span)[:: -plain.dilation]]
            for phase in range(given.stride)
        ]
        for given, plain in zip(window.slides, slides, strict=True)
    ]
    phases, zeros = list(product(*reaches)), len(row_at)
    rows = [row_at.get(place, zeros) for phase in phases for place in product(*phase)]
    table = b.permute(b.reshape(filter.weight, (takes * gives, prod(kernel))), (1, 0))
    table = b(ttir.PadOp, table, padding=(0, 1, 0, 0), value=0.0)
    index = b.broadcast(b.numbers(rows, (len(rows), 1), DataType.I32), (len(rows), takes * gives))
    taps, groups = [slide.kernel for slide in slides], filter.groups
    shape = (len(phases), prod(taps), groups, takes // groups, gives)
    weight = b.permute(b.reshape(b(ttir.GatherOp, table, index, dim=0), shape), (2, 0, 4, 3, 1))
    return b.reshape(weight, (groups * len(phases) * gives, takes // groups, *taps))
