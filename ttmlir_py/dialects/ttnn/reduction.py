"""TTNN: reductions and scans."""

from collections.abc import Sequence

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.codecs import BOOL, SI32, SI64, config
from ttmlir_py.dialects.op import param
from ttmlir_py.dialects.ttnn.base import TTNNOp
from ttmlir_py.hardware.formats import DataType


class ConfiguredReductionOp(TTNNOp):
    compute_config = param(config("device_compute_kernel_config"), None)


class SumOp(ConfiguredReductionOp, ttir.SumOp):
    name = "ttnn.sum"


class MeanOp(ConfiguredReductionOp, ttir.MeanOp):
    name = "ttnn.mean"


class MaxOp(ConfiguredReductionOp, ttir.MaxOp):
    name = "ttnn.max"


class MinOp(ConfiguredReductionOp, ttir.MinOp):
    name = "ttnn.min"


class VarOp(ConfiguredReductionOp, ttir.ReductionOp):
    """The variance over `dim_arg`, with Bessel's `correction` or without."""

    name = "ttnn.var"
    correction = param(BOOL, True)


class ProdOp(TTNNOp, ttir.ReducingOp):
    """The product over the dimension `dim_arg`, or over all without it."""

    name = "ttnn.prod"
    COMBINE = ttir.ProdOp.COMBINE
    dim_arg = param(SI64, None)

    def named_dims(self) -> Sequence[int] | None:
        return None if self.dim_arg is None else [self.dim_arg]


class ArgMaxOp(TTNNOp, ttir.ReducingOp):
    """The index of the first greatest element along `dim`, or of all without it."""

    name = "ttnn.argmax"
    dim = param(SI32, None)
    keep_dim = param(BOOL, False)

    def named_dims(self) -> Sequence[int] | None:
        return None if self.dim is None else [self.dim]

    def result_dtypes(self) -> Sequence[DataType]:
        return [DataType.U32]


class CumSumOp(TTNNOp, ttir.CumSumOp):
    name = "ttnn.cumsum"
    dim = param(SI32)


class CumProdOp(TTNNOp, ttir.CumProdOp):
    name = "ttnn.cumprod"
    dim = param(SI32)
