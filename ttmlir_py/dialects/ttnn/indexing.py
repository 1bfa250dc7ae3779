"""The vendor's calls that read or write at positions which a tensor gives."""

from ttmlir_py.dialects import codecs, ttir
from ttmlir_py.dialects.op import param
from ttmlir_py.dialects.ttnn.base import TTNNOp


class EmbeddingOp(TTNNOp, ttir.EmbeddingOp):
    name = "ttnn.embedding"


class GatherOp(TTNNOp, ttir.GatheringOp):
    """Picks elements along `dim`, as `torch.gather`."""

    name = "ttnn.gather"
    dim = param(codecs.SI32)


class ScatterOp(TTNNOp, ttir.ScatterOp):
    name = "ttnn.scatter"
    dim = param(codecs.SI32)
