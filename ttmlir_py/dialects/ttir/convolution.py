"""Convolutions."""

from collections.abc import Sequence
from typing import ClassVar

from ttmlir_py.dialects.codecs import I32, I32_OR_ARRAY, I64, STRING, config
from ttmlir_py.dialects.op import Axis, format_shape, operand, optional_operand, param, require
from ttmlir_py.dialects.ttir.matmul import ACTIVATIONS
from ttmlir_py.dialects.ttir.windows import WindowOp
from ttmlir_py.dialects.types import shape_of
from ttmlir_py.hardware.tensors import Shape
from ttmlir_py.hardware.windows import Window

__all__ = ["Conv1dOp", "Conv2dOp", "Conv3dOp", "ConvTranspose2dOp", "ConvolutionOp"]


class ConvolutionOp(WindowOp):
    """The weight is [O, C / groups, *kernel]; transposed, it is [C, O / groups, *kernel]."""

    TRANSPOSED: ClassVar[bool] = False

    weight = operand()
    bias = optional_operand()
    stride = param(I32_OR_ARRAY)
    padding = param(I32_OR_ARRAY)
    groups = param(I32)
    activation = param(STRING, None)

    @property
    def output_window(self) -> Window:
        """The window whose outputs are the result's pixels."""
        if self.TRANSPOSED:
            return self.window.transposed(self.params["output_padding"])
        return self.window

    def result_shapes(self) -> Sequence[Shape]:
        self.check_ranks()
        self.check_steps()
        self.check_pixels()
        channels = self._checked_output_channels()
        outputs = self.output_window.outputs
        if self.TRANSPOSED:
            require(min(outputs) > 0, f"output size {outputs} is too small: padding removes it all")
        else:
            self.check_window_fits()
        return [self.image_shape(self.output_window, channels)]

    def _checked_output_channels(self) -> int:
        groups, channel_dim = self.groups, self.order[-1]
        require(groups > 0, f"groups must be positive, but is {groups}")
        channels = shape_of(self.input)[channel_dim]
        require(
            channels % groups == 0,
            f"{channels} input channels are not divisible by the number of groups, {groups}",
        )
        first, second = shape_of(self.weight)[:2]
        takes, gives = (first, second * groups) if self.TRANSPOSED else (second * groups, first)
        declared = shape_of(self.result)
        wanted = declared[channel_dim] if self.TRANSPOSED and declared else gives
        require(
            wanted % groups == 0,
            f"{wanted} output channels are not divisible by the number of groups, {groups}",
        )
        weight = f"the weight {format_shape(shape_of(self.weight))} in {groups} group(s)"
        require(takes == channels, f"{weight} takes {takes} input channels, not {channels}")
        require(wanted == gives, f"{weight} gives {gives} output channels, not {wanted}")
        if self.bias is not None:
            found = shape_of(self.bias)[channel_dim]
            require(found == gives, f"bias has {found} channels, but the output has {gives}")
        return gives

    def check(self) -> None:
        require(
            self.activation in (None, *ACTIVATIONS),
            f"activation must be one of {', '.join(ACTIVATIONS)}, but is '{self.activation}'",
        )
        if self.bias is not None:
            bias, result = shape_of(self.bias), shape_of(self.result)
            require(
                all(size in (1, full) for size, full in zip(bias, result, strict=True)),
                f"bias {format_shape(bias)} must broadcast to the result {format_shape(result)}",
            )

    def axes(self) -> Sequence[Axis]:
        if self.is_flattened:
            return ()
        shape, result = shape_of(self.input), shape_of(self.result)
        batch, *_, channel = self.order
        has_batch = self.bias is not None and shape_of(self.bias)[batch] > 1
        axes = [Axis(shape[batch], (batch, None, batch if has_batch else None), (batch,))]
        if self.groups == 1:
            gives, takes = (1, 0) if self.TRANSPOSED else (0, 1)
            axes.append(Axis(result[channel], (None, gives, channel), (channel,)))
            if self.activation is None:
                inputs = (channel, takes, None)
                axes.append(Axis(shape[channel], inputs, combine="ttir.add", first_only=(2,)))
        return axes


class Conv1dOp(ConvolutionOp):
    """Convolves sequences, by default [N, L, C]. Padding is one value, or left and right."""

    name = "ttir.conv1d"
    SPATIAL = 1

    dilation = param(I32_OR_ARRAY)
    batch_dim = param(I64, 0)
    length_dim = param(I64, 1)
    channel_dim = param(I64, 2)


class _PlanarOp(ConvolutionOp):
    dilation = param(I32_OR_ARRAY)
    batch_dim = param(I64, 0)
    height_dim = param(I64, 1)
    width_dim = param(I64, 2)
    channel_dim = param(I64, 3)
    flattened_compat_info = param(config("flattened_compat"), None)


class Conv2dOp(_PlanarOp):
    """Convolves images, by default [N, H, W, C]. Full padding is top, left, bottom, right."""

    name = "ttir.conv2d"


class ConvTranspose2dOp(_PlanarOp):
    """The gradient of `conv2d` with respect to its input: each pixel spreads over a window."""

    name = "ttir.conv_transpose2d"
    TRANSPOSED = True

    output_padding = param(I32_OR_ARRAY)


class Conv3dOp(ConvolutionOp):
    """Convolves volumes, by default [N, D, H, W, C], padded with zeros or their own edges."""

    name = "ttir.conv3d"
    SPATIAL = 3
    dilation = param(I32_OR_ARRAY, 1)

    batch_dim = param(I64, 0)
    depth_dim = param(I64, 1)
    height_dim = param(I64, 2)
    width_dim = param(I64, 3)
    channel_dim = param(I64, 4)
    padding_mode = param(STRING, "zeros")

    def check(self) -> None:
        super().check()
        require(
            self.padding_mode in ("zeros", "replicate"),
            f"padding_mode must be 'zeros' or 'replicate', not '{self.padding_mode}'",
        )
