"""The geometry of a sliding window, which convolutions and pools share."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from math import prod
from typing import Any, NamedTuple

from ttmlir_py.hardware.formats import ceil_div
from ttmlir_py.hardware.tensors import Shape


class Slide(NamedTuple):
    """A window's travel along one dimension of `size` elements, padded `before` and `after`."""

    size: int
    kernel: int
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0
    ceil_mode: bool = False

    @property
    def span(self) -> int:
        return self.dilation * (self.kernel - 1) + 1

    @property
    def padded(self) -> int:
        return self.before + self.size + self.after

    @property
    def outputs(self) -> int:
        if not self.ceil_mode:
            return (self.padded - self.span) // self.stride + 1
        steps = ceil_div(self.padded - self.span, self.stride)
        return steps + (steps * self.stride < self.before + self.size)

    @property
    def reach(self) -> int:
        """From the start of the first window to the end of the last."""
        return (self.outputs - 1) * self.stride + self.span

    @property
    def overhang(self) -> int:
        """How far `ceil_mode` takes the last window past the padding."""
        return max(0, self.reach - self.padded)

    @property
    def is_pointwise(self) -> bool:
        return self.kernel == self.stride == 1 and self.before == self.after == 0

    @property
    def is_partition(self) -> bool:
        """Whether each element lies in exactly one window, and no padding in any."""
        covers = self.outputs * self.kernel == self.size == self.padded == self.reach
        return covers and self.span == self.kernel

    def part(self, start: int, stop: int) -> tuple[int, "Slide"]:
        """The first element that outputs `start:stop` read, and the slide that gives just those."""
        low = start * self.stride - self.before
        high = (stop - 1) * self.stride + self.span - self.before
        first, last = max(0, low), min(self.size, high)
        part = self._replace(size=last - first, before=first - low, after=high - last)
        return first, part

    def tap(self, index: int) -> slice:
        """The elements of the padded input that one element of the kernel meets."""
        start = index * self.dilation
        return slice(start, start + (self.outputs - 1) * self.stride + 1, self.stride)

    def counts(self, with_padding: bool) -> list[int]:
        """The elements in each window: never the overhang, and at least 1, since they divide."""
        low, high = (0, self.padded) if with_padding else (self.before, self.before + self.size)
        starts = range(0, self.outputs * self.stride, self.stride)
        windows = (range(start, start + self.span, self.dilation) for start in starts)
        return [max(1, bisect_left(taps, high) - bisect_left(taps, low)) for taps in windows]

    def transposed(self, output_padding: int) -> "Slide":
        """The plain convolution that equals the transposed one, once zeros spread its input."""
        margin = self.span - 1
        before, after = margin - self.before, margin - self.after + output_padding
        size = (self.size - 1) * self.stride + 1
        return Slide(size, self.kernel, 1, self.dilation, before, after)


class Window(NamedTuple):
    """A window that slides over each of `batch` images."""

    batch: int
    slides: tuple[Slide, ...]

    @property
    def sizes(self) -> Shape:
        return tuple(slide.size for slide in self.slides)

    @property
    def kernel(self) -> Shape:
        return tuple(slide.kernel for slide in self.slides)

    @property
    def outputs(self) -> Shape:
        return tuple(slide.outputs for slide in self.slides)

    @property
    def input_rows(self) -> int:
        """Pixels in all images: the height of the flattened form [1, 1, NHW, C]."""
        return self.batch * prod(self.sizes)

    @property
    def output_rows(self) -> int:
        return self.batch * prod(self.outputs)

    @property
    def is_pointwise(self) -> bool:
        return all(slide.is_pointwise for slide in self.slides)

    def with_slide(self, index: int, slide: Slide) -> "Window":
        return Window(self.batch, (*self.slides[:index], slide, *self.slides[index + 1 :]))

    def transposed(self, output_padding: int | Sequence[int]) -> "Window":
        extra = spread(output_padding, len(self.slides))
        return Window(self.batch, tuple(map(Slide.transposed, self.slides, extra)))


def spread(value: int | Sequence[int], count: int) -> tuple[int, ...]:
    """An attribute's values, repeated until there are `count`."""
    values = (value,) if isinstance(value, int) else tuple(value)
    return values * (count // len(values))


def dimension_order(params: Mapping[str, Any]) -> tuple[int, ...]:
    """The permutation that puts an op's operand in the order batch, space, channels."""
    names = ("batch_dim", "length_dim", "depth_dim", "height_dim", "width_dim", "channel_dim")
    return tuple(params[name] for name in names if name in params) or (0, 1, 2, 3)


def window_of(params: Mapping[str, Any], operand: Shape, weight: Shape = ()) -> Window:
    """The window of a TTIR or TTNN op, from its attributes and the shapes of its operands."""
    flattened = params if "batch_size" in params else params.get("flattened_compat_info")
    if flattened is None:
        batch, *sizes, _ = (operand[dim] for dim in dimension_order(params))
    else:
        names = ("input_length", "input_depth", "input_height", "input_width")
        batch, sizes = flattened["batch_size"], [flattened[n] for n in names if n in flattened]
    rank = len(sizes)
    kernel = params.get("kernel_size", params.get("kernel", weight[2:]))
    padding = spread(params["padding"], 2 * rank)
    befores, afters = padding[:rank], padding[rank:]
    if "in_channels" in params and len(params["padding"]) == 2 * rank:
        # TTNN's convolutions alone write top, bottom, left, right.
        befores, afters = padding[::2], padding[1::2]
    steps = (spread(v, rank) for v in (kernel, params["stride"], params.get("dilation", 1)))
    columns = zip(sizes, *steps, befores, afters, strict=True)
    return Window(
        batch, tuple(Slide(*c, ceil_mode=params.get("ceil_mode", False)) for c in columns)
    )
