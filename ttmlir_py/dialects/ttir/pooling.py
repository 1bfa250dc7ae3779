"""Pooling and upsampling of images in the order [N, H, W, C]."""

from collections.abc import Sequence

from ttmlir_py.dialects.codecs import BOOL, I32_OR_ARRAY, STRING, config
from ttmlir_py.dialects.op import (
    Axis,
    TensorOp,
    format_shape,
    operand,
    optional_operand,
    param,
    require,
)
from ttmlir_py.dialects.ttir.windows import WindowOp
from ttmlir_py.dialects.types import dtype_of, shape_of
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.tensors import Shape
from ttmlir_py.hardware.windows import spread

__all__ = [
    "AvgPool2dOp",
    "GlobalAvgPool2dOp",
    "MaxPool2dOp",
    "MaxPool2dWithIndicesOp",
    "PoolOp",
    "Upsample2dOp",
]


class PoolOp(WindowOp):
    """Full padding is top, left, bottom, right."""

    kernel = param(I32_OR_ARRAY)
    stride = param(I32_OR_ARRAY)
    dilation = param(I32_OR_ARRAY)
    padding = param(I32_OR_ARRAY)
    ceil_mode = param(BOOL)
    flattened_compat_info = param(config("flattened_compat"), None)

    def result_shapes(self) -> Sequence[Shape]:
        self.check_ranks()
        self.check_steps()
        self.check_pixels()
        self.check_window_fits()
        return [self.image_shape(self.window, shape_of(self.input)[3])] * self.RESULTS

    def axes(self) -> Sequence[Axis]:
        shape, count = shape_of(self.input), len(self.inputs)
        return [Axis(shape[dim], (dim,) * count, (dim,) * self.RESULTS) for dim in (0, 3)]


class MaxPool2dOp(PoolOp):
    """The largest element of each window. Padding never wins."""

    name = "ttir.max_pool2d"


class AvgPool2dOp(PoolOp):
    """The mean of each window, with or without its padding."""

    name = "ttir.avg_pool2d"

    count_include_pad = param(BOOL, True)


class MaxPool2dWithIndicesOp(PoolOp):
    """The largest element of each window, and the first `row * W + column` that holds it."""

    name = "ttir.max_pool2d_with_indices"
    RESULTS = 2

    # Destinations, which upstream still writes for this op. Their values are never read.
    output = optional_operand()
    output_indices = optional_operand()

    def result_shapes(self) -> Sequence[Shape]:
        shapes = super().result_shapes()
        values, indices = map(shape_of, self.results)
        require(
            values == indices,
            f"values {format_shape(values)} and indices {format_shape(indices)} "
            "must have the same shape",
        )
        return shapes

    def result_dtypes(self) -> Sequence[DataType]:
        return [dtype_of(self.input), DataType.I32]

    def check(self) -> None:
        dtype = dtype_of(self.results[1])
        require(not dtype.is_float, f"indices must have an integer element type, not {dtype}")


class GlobalAvgPool2dOp(TensorOp):
    """The mean of each channel over a whole image: [N, H, W, C] gives [N, 1, 1, C]."""

    name = "ttir.global_avg_pool2d"

    input = operand()

    def result_shapes(self) -> Sequence[Shape]:
        shape = list(shape_of(self.input))
        require(
            len(shape) >= 3,
            f"input must have 2 spatial dimensions and channels, but is {format_shape(shape)}",
        )
        require(
            len(shape) > 3 or shape[0] == 1,
            f"the batch dimension must remain the same, but {format_shape(shape)} would lose it",
        )
        return [(*shape[:-3], 1, 1, shape[-1])]

    def axes(self) -> Sequence[Axis]:
        shape = shape_of(self.input)
        dims = [*range(len(shape) - 3), len(shape) - 1]
        return [Axis(shape[dim], (dim,), (dim,)) for dim in dims]


class Upsample2dOp(TensorOp):
    """Enlarges images by whole factors: `nearest`, or `bilinear` between pixel centres."""

    name = "ttir.upsample2d"

    input = operand()
    scale_factor = param(I32_OR_ARRAY)
    mode = param(STRING, "nearest")

    def result_shapes(self) -> Sequence[Shape]:
        shape, factor = shape_of(self.input), self.scale_factor
        require(len(shape) == 4, f"input must have rank 4, but has rank {len(shape)}")
        if not isinstance(factor, int):
            require(
                len(factor) == 2,
                f"scale_factor must be an integer or a pair, but is a tuple of size {len(factor)}",
            )
        down, across = spread(factor, 2)
        require(min(down, across) > 0, f"scale factors {down} and {across} must be positive")
        require(
            self.mode in ("nearest", "bilinear"),
            f"mode must be 'nearest' or 'bilinear', not '{self.mode}'",
        )
        return [(shape[0], shape[1] * down, shape[2] * across, shape[3])]

    def axes(self) -> Sequence[Axis]:
        shape = shape_of(self.input)
        dims = (0, 1, 3, 2) if self.mode == "nearest" else (0, 3)
        return [Axis(shape[dim], (dim,), (dim,)) for dim in dims]
