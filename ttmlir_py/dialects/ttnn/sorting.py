"""TTNN: sorting."""

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.codecs import SI8, SI32
from ttmlir_py.dialects.op import param
from ttmlir_py.dialects.ttnn.base import TTNNOp


class SortOp(TTNNOp, ttir.SortOp):
    name = "ttnn.sort"
    dim = param(SI8, -1)


class TopKOp(TTNNOp, ttir.TopKOp):
    name = "ttnn.topk"
    dim = param(SI32, -1)
