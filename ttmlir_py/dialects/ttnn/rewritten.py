"""Ops that upstream emits and this compiler does not. Each runs as calls that the planner knows."""

from collections.abc import Sequence
from math import prod

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.codecs import (
    BOOL,
    DATA_TYPE,
    F32,
    I32,
    I32_ARRAY,
    I64_ARRAY,
    SI32,
    STRING,
    UI32,
    config,
    named,
)
from ttmlir_py.dialects.op import TensorOp, format_shape, operand, optional_operand, param, require
from ttmlir_py.dialects.ttir.attention import Attention
from ttmlir_py.dialects.ttir.cache import page_table_shape, require_size, shape_of_rank
from ttmlir_py.dialects.types import shape_of, spec_of
from ttmlir_py.hardware.formats import TILE, round_up
from ttmlir_py.hardware.tensors import Shape

_COMPUTE_CONFIG = config("device_compute_kernel_config")


class RewrittenOp(TensorOp):
    """It is lowered to TTIR and planned in its place, without the settings of its kernel."""


class _ShapedByLowering(RewrittenOp):
    def result_shapes(self) -> Sequence[Shape]:
        """As declared. The lowering holds them to the TTIR op's rule."""
        return [shape_of(result) for result in self.results]


class AssignOp(RewrittenOp):
    """A copy, in the result's type and memory."""

    name = "ttnn.assign"
    input = operand()


class RowsGatherOp(_ShapedByLowering):
    """Rows `[1, 1, N]` of a table `[1, V, D]`. Only jax-tt-plugin's build of upstream has it."""

    name = "ttnn.rows_gather"
    table = operand()
    indices = operand()
    column = param(BOOL)
    fill_out_of_bounds = param(BOOL)
    sizes = param(I64_ARRAY)
    windows = param(I64_ARRAY)

    def check(self) -> None:
        batch, rows, _ = shape_of_rank(self.table, 3, "table")
        require_size(prod(shape_of_rank(self.indices, 3, "indices")[:2]), 1, "the indices' batch")
        is_plain = (batch, self.sizes, self.windows) == (1, (rows,), (1,))
        require(
            is_plain and not self.column and not self.fill_out_of_bounds,
            "is supported only for single rows of one table, with indices that are clamped",
        )


class UpdateCacheOp(RewrittenOp, ttir.UpdateCacheOp):
    name = "ttnn.update_cache"


class GlobalAvgPool2dOp(RewrittenOp, ttir.GlobalAvgPool2dOp):
    name = "ttnn.global_avg_pool2d"


class GroupNormOp(RewrittenOp, ttir.GroupNormOp):
    name = "ttnn.group_norm"


class PagedFlashMultiLatentAttentionDecodeOp(
    RewrittenOp, ttir.PagedFlashMultiLatentAttentionDecodeOp
):
    name = "ttnn.paged_flash_multi_latent_attention_decode"


class QuantizeOp(RewrittenOp, ttir.QuantizeUnrolledOp):
    name = "ttnn.quantize"
    output_dtype = param(DATA_TYPE, None)


class DequantizeOp(RewrittenOp, ttir.DequantizeUnrolledOp):
    name = "ttnn.dequantize"
    output_dtype = param(DATA_TYPE, None)


class RequantizeOp(RewrittenOp, ttir.RequantizeUnrolledOp):
    name = "ttnn.requantize"
    output_dtype = param(DATA_TYPE, None)


class DropoutOp(RewrittenOp, ttir.DropoutOp):
    name = "ttnn.dropout"


class SamplingOp(RewrittenOp, ttir.SamplingOp):
    name = "ttnn.sampling"


class BatchNormInferenceOp(RewrittenOp):
    """Batch normalisation of dimension 1, by the running statistics."""

    name = "ttnn.batch_norm_inference"
    input = operand()
    running_mean = optional_operand()
    running_var = optional_operand()
    weight = optional_operand()
    bias = optional_operand()
    epsilon = param(F32, 1e-5)
    compute_config = param(_COMPUTE_CONFIG, None)

    def check(self) -> None:
        shape_of_rank(self.input, 4, "input")
        require(None not in self.inputs[1:3], "needs a running mean and a running variance")


class DitRMSNormUnaryFusedOp(RewrittenOp):
    """`activation(rms_norm(input + residual_input))`, over the last dimension."""

    name = "ttnn.dit_rms_norm_unary_fused"
    input = operand()
    weight = optional_operand()
    bias = optional_operand()
    residual_input = optional_operand()
    epsilon = param(F32, 1e-5)
    activation = param(STRING, None)
    memory_config = param(config("memory_config"), None)
    compute_config = param(_COMPUTE_CONFIG, None)

    def check(self) -> None:
        require(shape_of(self.input), "input must have at least one dimension")
        require(
            self.activation in (None, *ttir.ACTIVATIONS),
            f"activation must be one of {', '.join(ttir.ACTIVATIONS)}, but is '{self.activation}'",
        )


class RewrittenConvolutionOp(_ShapedByLowering):
    input = operand()
    weight = operand()
    bias = optional_operand()
    in_channels = param(I32)
    out_channels = param(I32)
    batch_size = param(I32)
    padding = param(I32_ARRAY)
    groups = param(I32)
    compute_config = param(_COMPUTE_CONFIG, None)

    def check_volumes(self, pixels: int) -> None:
        expected = self.batch_size * pixels * self.in_channels
        require_size(spec_of(self.input).volume, expected, "the input's number of elements")
        if self.bias is not None:
            require_size(spec_of(self.bias).volume, self.out_channels, "the bias's size")


class Conv1dOp(RewrittenConvolutionOp):
    """Convolves `[N, L, C]` with a weight `[O, C / groups, K]`, into `[1, 1, N * L', O]`."""

    name = "ttnn.conv1d"
    input_length = param(I32)
    kernel_size = param(I32)
    stride = param(I32)
    dilation = param(I32)
    conv2d_config = param(config("conv2d_config"), None)
    conv2d_slice_config = param(config("conv2d_slice_config"), None)

    def check(self) -> None:
        self.check_volumes(self.input_length)
        require_size(shape_of_rank(self.weight, 3, "weight")[2], self.kernel_size, "kernel length")
        require(not (self.conv2d_config or {}).get("activation"), "takes no fused activation")


class Conv3dOp(RewrittenConvolutionOp):
    """Convolves `[N, D, H, W, C]` with a weight from `prepare_conv3d_weights`."""

    name = "ttnn.conv3d"
    input_depth = param(I32)
    input_height = param(I32)
    input_width = param(I32)
    kernel_size = param(I32_ARRAY)
    stride = param(I32_ARRAY)
    dilation = param(I32_ARRAY, (1, 1, 1))
    padding_mode = param(STRING, "zeros")
    conv3d_config = param(config("conv3d_config"), None)

    @property
    def block(self) -> int:
        """The number of input channels that lie together in the weight."""
        return (self.conv3d_config or {}).get("c_in_block") or self.in_channels

    def check(self) -> None:
        shape_of_rank(self.input, 5, "input")
        self.check_volumes(self.input_depth * self.input_height * self.input_width)
        require_size(self.groups, 1, "groups")
        require_size(len(self.kernel_size), 3, "the length of kernel_size")
        require_size(self.in_channels % self.block, 0, "in_channels modulo c_in_block")
        found = shape_of(self.weight)
        expected = (prod(self.kernel_size) * self.in_channels, self.out_channels)
        require(
            found == expected,
            f"weight must have shape {format_shape(expected)}, but has {format_shape(found)}",
        )


class PrepareConv3dWeightsOp(_ShapedByLowering):
    """A weight `[O, C, *kernel]` as the matrix `[C / c_in_block * kernel * c_in_block, O]`."""

    name = "ttnn.prepare_conv3d_weights"
    input = operand()
    groups = param(I32)
    c_in_block = param(I32)
    alignment = param(I32)

    def check(self) -> None:
        channels = shape_of_rank(self.input, 5, "weight")[1]
        require_size(self.groups, 1, "groups")
        require(self.alignment > 0 <= self.c_in_block, "alignment and c_in_block must be positive")
        padded = round_up(channels, self.alignment)
        require_size(padded % (self.c_in_block or padded), 0, "the channels modulo c_in_block")


class MaxPool2dWithIndicesOp(_ShapedByLowering):
    """As the TTIR op, for images flattened to `[1, 1, NHW, C]`."""

    name = "ttnn.max_pool2d_with_indices"
    RESULTS = 2
    input = operand()
    batch_size = param(SI32)
    input_height = param(SI32)
    input_width = param(SI32)
    channels = param(SI32)
    kernel_size = param(I32_ARRAY)
    stride = param(I32_ARRAY)
    padding = param(I32_ARRAY)
    dilation = param(I32_ARRAY)
    applied_shard_scheme = param(named("ttnn.tensor_memory_layout"), None)
    ceil_mode = param(BOOL)
    reallocate_halo_output = param(BOOL, True)
    config_tensors_in_dram = param(BOOL, None)


class ChunkedScaledDotProductAttentionOp(RewrittenOp, Attention):
    """Causal attention of the queries from `chunk_start_idx` on, over a paged cache."""

    name = "ttnn.chunked_scaled_dot_product_attention"
    value = operand()
    page_table = operand()
    chunk_start_idx = operand()
    program_config = param(config("sdpa_program_config"), None)

    def check(self) -> None:
        self.checked_query(1, self.value)
        page_table_shape(self.page_table, self.key)


class FlashMLAPrefillOp(_ShapedByLowering, Attention):
    """Attention whose value has `head_dim_v` columns: by default the first ones of the key."""

    name = "ttnn.flash_mla_prefill"
    value = optional_operand()
    attention_mask = optional_operand()
    head_dim_v = param(UI32)
    is_causal = param(BOOL, True)

    def check(self) -> None:
        size, columns = self.checked_query(1, None)[3], self.head_dim_v
        require(0 < columns <= size, f"head_dim_v must be from 1 to {size}, but is {columns}")
        if self.value is not None:
            require_size(shape_of_rank(self.value, 4, "value")[3], columns, "the value's head size")


class NLPConcatHeadsOp(RewrittenOp):
    """`B x H x S x D` to `B x 1 x S x (H * D)`."""

    name = "ttnn.nlp_concat_heads"
    input = operand()

    def result_shapes(self) -> Sequence[Shape]:
        batch, heads, rows, size = shape_of_rank(self.input, 4, "input")
        return [(batch, 1, rows, heads * size)]


class NLPConcatHeadsDecodeOp(RewrittenOp):
    """`S x B x H x D` to `S x 1 x B x (num_heads * D)`. The result's B may be padded to 32."""

    name = "ttnn.nlp_concat_heads_decode"
    input = operand()
    num_heads = param(UI32)

    def result_shapes(self) -> Sequence[Shape]:
        rows, users, heads, size = shape_of_rank(self.input, 4, "input")
        require(self.num_heads <= heads, f"needs {self.num_heads} heads, but the input has {heads}")
        is_padded = shape_of_rank(self.result, 4, "result")[2] != users
        return [(rows, 1, round_up(users, TILE) if is_padded else users, self.num_heads * size)]


class NLPCreateQKVHeadsDecodeOp(RewrittenOp):
    """Cuts the columns of `1 x 1 x B x hidden` into query, key and value, each `1 x B x H x D`."""

    name = "ttnn.nlp_create_qkv_heads_decode"
    RESULTS = 3
    input = operand()
    num_heads = param(UI32)
    num_kv_heads = param(UI32, None)
    overlap_qk_coregrid = param(BOOL, None)

    def result_shapes(self) -> Sequence[Shape]:
        *leading, users, hidden = shape_of_rank(self.input, 4, "input")
        require_size(prod(leading), 1, "the size of the input's first two dimensions")
        heads = (self.num_heads, *[self.num_kv_heads or self.num_heads] * 2)
        require(
            self.num_heads and hidden % sum(heads) == 0,
            f"the {hidden} columns of the input do not make {sum(heads)} heads",
        )
        return [(1, users, count, hidden // sum(heads)) for count in heads]


class RotaryEmbeddingLlamaOp(RewrittenOp):
    """`input * cos + rotated * sin`, where each 32 columns are rotated by `trans_mat`."""

    name = "ttnn.rotary_embedding_llama"
    input = operand()
    cos_cache = operand()
    sin_cache = operand()
    trans_mat = operand()
    is_decode_mode = param(BOOL, False)
    compute_config = param(_COMPUTE_CONFIG, None)

    def check(self) -> None:
        size = shape_of_rank(self.input, 4, "input")[3]
        require(size % TILE == 0, f"head size must be divisible by {TILE}, but is {size}")
        for name, table in [("cos", self.cos_cache), ("sin", self.sin_cache)]:
            shape_of_rank(table, 4, name)
        rows, columns = shape_of_rank(self.trans_mat, 4, "trans_mat")[2:]
        require(rows >= columns == TILE, f"trans_mat must be whole tiles, not {rows}x{columns}")
