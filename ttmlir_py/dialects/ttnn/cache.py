"""Key-value caches, written in place."""

from collections.abc import Sequence

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.op import format_shape, operand, require
from ttmlir_py.dialects.ttnn.base import TTNNOp
from ttmlir_py.dialects.types import shape_of
from ttmlir_py.hardware.tensors import Shape


class FillCacheOp(TTNNOp, ttir.FillCacheOp):
    name = "ttnn.fill_cache"


class PagedFillCacheOp(TTNNOp, ttir.PagedFillCacheOp):
    name = "ttnn.paged_fill_cache"


class PagedUpdateCacheOp(TTNNOp, ttir.PagedUpdateCacheOp):
    name = "ttnn.paged_update_cache"


class CloneOp(TTNNOp):
    """The same values in a buffer of their own."""

    name = "ttnn.clone"
    input = operand()


class CopyOp(TTNNOp):
    """Overwrites all of `destination` with `input`, in place."""

    name = "ttnn.copy"
    RESULTS = 0
    IN_PLACE = True
    destination = operand()
    input = operand()

    def result_shapes(self) -> Sequence[Shape]:
        source, destination = shape_of(self.input), shape_of(self.destination)
        require(
            source == destination,
            f"cannot copy {format_shape(source)} into {format_shape(destination)}",
        )
        return []
