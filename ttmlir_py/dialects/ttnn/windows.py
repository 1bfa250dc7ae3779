"""What the vendor's convolutions and pools have in common."""

from collections.abc import Mapping
from typing import Any

from ttmlir_py.dialects.codecs import I32_ARRAY
from ttmlir_py.dialects.op import Axis, param, require
from ttmlir_py.dialects.ttir.windows import WindowOp
from ttmlir_py.dialects.ttnn.base import TTNNOp
from ttmlir_py.dialects.types import shape_of


class FlattenedOp(TTNNOp, WindowOp):
    """Its input and result are [1, 1, NHW, C], and its attributes give the images' size."""

    kernel_size = param(I32_ARRAY)
    stride = param(I32_ARRAY)
    padding = param(I32_ARRAY)
    dilation = param(I32_ARRAY)

    @property
    def is_flattened(self) -> bool:
        return True

    def check_input(self, channels: int) -> None:
        self.check_ranks()
        self.check_steps()
        self.check_pixels()
        found = shape_of(self.input)[3]
        require(found == channels, f"input has {found} channels, but is said to have {channels}")

    def batch_axis(self) -> Axis:
        return Axis(self.window.batch, (2, *[None] * (len(self.inputs) - 1)), (2,))

    def piece_params(self, axis: Axis, start: int, stop: int) -> Mapping[str, Any]:
        if axis == self.batch_axis():
            return {"batch_size": stop - start}
        return self.channel_params(stop - start)

    def channel_params(self, count: int) -> Mapping[str, Any]:
        """The attributes of a piece that takes `count` steps of the op's axis over channels."""
        raise NotImplementedError
