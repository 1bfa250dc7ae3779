"""The vendor's convolutions. Full padding is top, bottom, left, right."""

from collections.abc import Mapping, Sequence
from math import prod
from typing import Any, ClassVar

from ttmlir_py.dialects.codecs import BOOL, DATA_TYPE, I32, I32_ARRAY, LAYOUT, STRING, config
from ttmlir_py.dialects.op import Axis, format_shape, operand, optional_operand, param, require
from ttmlir_py.dialects.ttnn.base import TTNNOp
from ttmlir_py.dialects.ttnn.windows import FlattenedOp
from ttmlir_py.dialects.types import shape_of
from ttmlir_py.hardware.tensors import Shape

__all__ = [
    "Conv2dOp",
    "ConvTranspose2dOp",
    "ConvolutionOp",
    "PrepareConv2dBiasOp",
    "PrepareConv2dWeightsOp",
    "PrepareConvTranspose2dBiasOp",
    "PrepareConvTranspose2dWeightsOp",
]


class _DescribesConvolution(TTNNOp):
    TAKES_DEVICE = True

    in_channels = param(I32)
    out_channels = param(I32)
    batch_size = param(I32)
    input_height = param(I32)
    input_width = param(I32)
    groups = param(I32)
    conv2d_config = param(config("conv2d_config"), None)
    compute_config = param(config("device_compute_kernel_config"), None)
    conv2d_slice_config = param(config("conv2d_slice_config"), None)


class ConvolutionOp(FlattenedOp, _DescribesConvolution):
    """Weights that lie on the host are prepared by the first call, and stay on the device."""

    TRANSPOSED: ClassVar[bool] = False

    weight = operand()
    bias = optional_operand()

    def result_shapes(self) -> Sequence[Shape]:
        self.check_input(self.in_channels)
        groups, takes, gives = self.groups, self.in_channels, self.out_channels
        require(
            groups > 0 and takes % groups == gives % groups == 0,
            f"{takes} input and {gives} output channels are not divisible by {groups} groups",
        )
        first, second = (takes, gives) if self.TRANSPOSED else (gives, takes)
        found, expected = shape_of(self.weight), (first, second // groups, *self.kernel_size)
        is_prepared = found[:2] == (1, 1) and found[3] >= gives and prod(found) >= prod(expected)
        require(
            found == expected or is_prepared,
            f"weight must have shape {format_shape(expected)}, but has {format_shape(found)}",
        )
        if self.TRANSPOSED:
            return [self.image_shape(self.window.transposed(self.params["output_padding"]), gives)]
        self.check_window_fits()
        return [self.image_shape(self.window, gives)]

    def axes(self) -> Sequence[Axis]:
        """The contraction is left out: its partial sums would be rounded."""
        if self.groups > 1:
            return [self.batch_axis(), Axis(self.groups, (3, 0, 3), (3,))]
        return [self.batch_axis(), Axis(self.out_channels, (None, int(self.TRANSPOSED), 3), (3,))]

    def channel_params(self, count: int) -> Mapping[str, Any]:
        if self.groups == 1:
            return {"out_channels": count}
        return {
            "groups": count,
            "in_channels": self.in_channels // self.groups * count,
            "out_channels": self.out_channels // self.groups * count,
        }


class Conv2dOp(ConvolutionOp):
    """Convolves flattened images with a weight [O, C / groups, KH, KW]."""

    name = "ttnn.conv2d"


class ConvTranspose2dOp(ConvolutionOp):
    """The transposed convolution of flattened images with a weight [C, O / groups, KH, KW]."""

    name = "ttnn.conv_transpose2d"
    TRANSPOSED = True

    output_padding = param(I32_ARRAY)


class _PrepareOp(_DescribesConvolution):
    input = operand()
    kernel_size = param(I32_ARRAY)
    stride = param(I32_ARRAY)
    padding = param(I32_ARRAY)
    dilation = param(I32_ARRAY)
    input_memory_config = param(config("memory_config"))
    input_tensor_layout = param(LAYOUT)
    input_dtype = param(DATA_TYPE)
    output_dtype = param(DATA_TYPE, None)

    def result_shapes(self) -> Sequence[Shape]:
        """The vendor pads the result to suit the convolution's cores, so it is as declared."""
        return [shape_of(self.result)]


class PrepareConv2dWeightsOp(_PrepareOp):
    """Uploads a weight as the matrix [1, 1, KH * KW * C, O] that one convolution reads."""

    name = "ttnn.prepare_conv2d_weights"

    weights_format = param(STRING)
    has_bias = param(BOOL)


class PrepareConv2dBiasOp(_PrepareOp):
    """Uploads a bias as the tiles that one convolution reads."""

    name = "ttnn.prepare_conv2d_bias"


class PrepareConvTranspose2dWeightsOp(PrepareConv2dWeightsOp):
    """Uploads a weight as the matrix that one transposed convolution reads."""

    name = "ttnn.prepare_conv_transpose2d_weights"
    output_padding = param(I32_ARRAY, (0, 0))
    mirror_kernel = param(BOOL, True)

    def check(self) -> None:
        require(self.mirror_kernel, "is supported only with mirror_kernel")


class PrepareConvTranspose2dBiasOp(_PrepareOp):
    """Uploads a bias as the tiles that one transposed convolution reads."""

    name = "ttnn.prepare_conv_transpose2d_bias"
