"""Attention, and the ops on heads that surround it."""

from collections.abc import Sequence

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.codecs import UI32, config
from ttmlir_py.dialects.op import operand, optional_operand, param, require
from ttmlir_py.dialects.ttnn.base import TTNNOp
from ttmlir_py.dialects.types import shape_of, spec_of
from ttmlir_py.hardware.tensors import Layout, Shape

_COMPUTE_CONFIG = config("device_compute_kernel_config")


class ConfiguredAttention(TTNNOp):
    sliding_window_size = param(UI32, None)
    program_config = param(config("sdpa_program_config"), None)
    compute_config = param(_COMPUTE_CONFIG, None)

    def check(self) -> None:
        """The element types that may be mixed are for the device's rule to say."""


class ScaledDotProductAttentionOp(ConfiguredAttention, ttir.ScaledDotProductAttentionOp):
    name = "ttnn.scaled_dot_product_attention"

    def check(self) -> None:
        require(
            self.attention_sink is None or self.effective_scale == 1,
            "takes a sink only with a scale of 1, since the vendor's kernel scales the sink",
        )


class ScaledDotProductAttentionDecodeOp(
    ConfiguredAttention, ttir.ScaledDotProductAttentionDecodeOp
):
    name = "ttnn.scaled_dot_product_attention_decode"


class PagedScaledDotProductAttentionDecodeOp(ConfiguredAttention, ttir.DecodeAttention):
    """Attention of one token a user over a paged cache."""

    name = "ttnn.paged_scaled_dot_product_attention_decode"
    value = operand()
    page_table = operand()
    attention_mask = optional_operand()
    cur_pos_tensor = optional_operand()
    attention_sink = optional_operand()

    def result_shapes(self) -> Sequence[Shape]:
        return [self.checked_decode(self.value, self.page_table)]


class ConcatenateHeadsOp(TTNNOp, ttir.ConcatenateHeadsOp):
    name = "ttnn.concatenate_heads"


class SplitQueryKeyValueAndSplitHeadsOp(TTNNOp, ttir.SplitQueryKeyValueAndSplitHeadsOp):
    name = "ttnn.split_query_key_value_and_split_heads"


class RotaryEmbeddingOp(TTNNOp, ttir.RotaryEmbeddingOp):
    """As the TTIR op. The result may be declared with its rows padded to whole tiles."""

    name = "ttnn.rotary_embedding"
    compute_config = param(_COMPUTE_CONFIG, None)

    def result_shapes(self) -> Sequence[Shape]:
        padded = spec_of(self.input).with_layout(Layout.TILE).padded_shape
        shapes = super().result_shapes()
        return [padded] if shape_of(self.result) == padded else shapes
