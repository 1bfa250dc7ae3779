"""The vendor's softmax and normalisations."""

from collections.abc import Sequence
from math import prod

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.codecs import F32, config
from ttmlir_py.dialects.op import Axis, format_shape, operand, optional_operand, param, require
from ttmlir_py.dialects.ttir.normalization import NormalizationOp
from ttmlir_py.dialects.ttnn.base import TTNNOp
from ttmlir_py.dialects.types import shape_of, spec_of

__all__ = ["LayerNormOp", "RMSNormOp", "SoftmaxOp"]


class SoftmaxOp(TTNNOp, ttir.SoftmaxOp):
    """exp(x) / sum(exp(x)) along `dimension`; `numericStable` subtracts the maximum first."""

    name = "ttnn.softmax"

    compute_config = param(config("device_compute_kernel_config"), None)


class RowNormOp(TTNNOp, NormalizationOp):
    input = operand()
    weight = optional_operand()
    bias = optional_operand()
    epsilon = param(F32, 1e-12)

    def check(self) -> None:
        require(shape_of(self.input), "input must have at least one dimension")
        width = spec_of(self.input).width
        for value in self.operands[1:]:
            require(
                prod(shape_of(value)) == width,
                f"weight and bias must have {width} elements, not {format_shape(shape_of(value))}",
            )

    def axes(self) -> Sequence[Axis]:
        return self.independent_axes(range(len(shape_of(self.input)) - 1))


class LayerNormOp(RowNormOp):
    """Layer normalisation of the last dimension. The vendor accumulates it in f32."""

    name = "ttnn.layer_norm"


class RMSNormOp(RowNormOp):
    """RMS normalisation of the last dimension."""

    name = "ttnn.rms_norm"

    compute_config = param(config("device_compute_kernel_config"), None)
