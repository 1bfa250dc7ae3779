"""The vendor's pools and upsampling."""

from collections.abc import Mapping, Sequence
from typing import Any

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.codecs import BOOL, SI32, named
from ttmlir_py.dialects.op import Axis, param
from ttmlir_py.dialects.ttnn.base import TTNNOp
from ttmlir_py.dialects.ttnn.windows import FlattenedOp
from ttmlir_py.hardware.tensors import Shape

__all__ = ["AvgPool2dOp", "MaxPool2dOp", "UpsampleOp"]


class PoolOp(FlattenedOp):
    """Full padding is top, left, bottom, right."""

    batch_size = param(SI32)
    input_height = param(SI32)
    input_width = param(SI32)
    channels = param(SI32)
    applied_shard_scheme = param(named("ttnn.tensor_memory_layout"), None)
    ceil_mode = param(BOOL)
    reallocate_halo_output = param(BOOL, True)
    config_tensors_in_dram = param(BOOL, None)

    def result_shapes(self) -> Sequence[Shape]:
        self.check_input(self.channels)
        self.check_window_fits()
        return [self.image_shape(self.window, self.channels)]

    def axes(self) -> Sequence[Axis]:
        return [self.batch_axis(), Axis(self.channels, (3,), (3,))]

    def channel_params(self, count: int) -> Mapping[str, Any]:
        return {"channels": count}


class MaxPool2dOp(PoolOp):
    """The largest element of each window of flattened images, in bf16."""

    name = "ttnn.max_pool2d"


class AvgPool2dOp(PoolOp):
    """The mean of each window of flattened images, in bf16."""

    name = "ttnn.avg_pool2d"

    count_include_pad = param(BOOL, True)


class UpsampleOp(TTNNOp, ttir.Upsample2dOp):
    """Enlarges row-major images by whole factors."""

    name = "ttnn.upsample"
