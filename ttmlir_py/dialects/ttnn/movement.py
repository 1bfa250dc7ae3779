"""The vendor's calls that move elements about."""

from ttmlir_py.dialects import codecs, ttir
from ttmlir_py.dialects.op import param
from ttmlir_py.dialects.ttnn.base import TTNNOp


class ReshapeOp(TTNNOp, ttir.ReshapeOp):
    name = "ttnn.reshape"


class PermuteOp(TTNNOp, ttir.PermuteOp):
    name = "ttnn.permute"
    pad_value = param(codecs.F32, None)


class TransposeOp(TTNNOp, ttir.TransposeOp):
    name = "ttnn.transpose"


class ConcatOp(TTNNOp, ttir.ConcatOp):
    name = "ttnn.concat"


class SliceStaticOp(TTNNOp, ttir.SliceStaticOp):
    name = "ttnn.slice_static"


class SliceDynamicOp(TTNNOp, ttir.SliceDynamicOp):
    name = "ttnn.slice_dynamic"


class PadOp(TTNNOp, ttir.PadOp):
    name = "ttnn.pad"
    use_multicore = param(codecs.BOOL, True)


class RepeatOp(TTNNOp, ttir.RepeatingOp):
    """Lays `repeat_dims[i]` copies of the input along each dimension."""

    name = "ttnn.repeat"
    FACTORS = "repeat_dims"
    repeat_dims = param(codecs.SHAPE)


class RepeatInterleaveOp(TTNNOp, ttir.RepeatInterleaveOp):
    name = "ttnn.repeat_interleave"
