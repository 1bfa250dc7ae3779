"""What upstream's other TTNN ops mean, in TTIR."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from math import prod
from typing import Any

from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir, ttnn
from ttmlir_py.dialects.builder import Builder
from ttmlir_py.dialects.op import OPS, TensorOp, require
from ttmlir_py.dialects.types import dtype_of, shape_of, spec_of
from ttmlir_py.hardware.formats import TILE, round_up
from ttmlir_py.hardware.params import Config
from ttmlir_py.passes.rewriting import Replacement, lowers


def _checked(
    b: Builder, cls: type[TensorOp], *inputs: SSAValue | None, **params: Any
) -> Sequence[SSAValue]:
    """Operands and attributes come from the user's text, so the TTIR op's rules must hold."""
    op = b.emit(cls, inputs, params)
    op.verify_()
    return op.results


def _as_declared(op: TensorOp, b: Builder, *values: SSAValue) -> list[SSAValue]:
    for value, result in zip(values, op.results, strict=True):
        found, declared = spec_of(value), spec_of(result)
        require(found.volume == declared.volume, f"gives {found}, but is declared as {declared}")
    pairs = zip(values, op.results, strict=True)
    return [b.cast(b.reshape(value, shape_of(result)), dtype_of(result)) for value, result in pairs]


def _padded(b: Builder, value: SSAValue, dim: int, size: int) -> SSAValue:
    """With zeros behind it, up to `size`."""
    shape = shape_of(value)
    padding = ttir.with_entry((0,) * 2 * len(shape), 2 * dim + 1, size - shape[dim])
    return b(ttir.PadOp, value, padding=padding, value=0.0) if any(padding) else value


@lowers(
    ttnn.UpdateCacheOp,
    ttnn.GlobalAvgPool2dOp,
    ttnn.GroupNormOp,
    ttnn.PagedFlashMultiLatentAttentionDecodeOp,
    ttnn.DropoutOp,
    ttnn.SamplingOp,
)
def _namesake(op: TensorOp, b: Builder) -> Replacement:
    specs = [spec_of(result) for result in op.results]
    return b.emit(OPS[f"ttir.{op.mnemonic}"], op.inputs, op.params, specs).results


@lowers(ttnn.AssignOp)
def _assign(op: ttnn.AssignOp, b: Builder) -> Replacement:
    return _as_declared(op, b, b(ttnn.CloneOp, op.input))


@lowers(ttnn.RowsGatherOp)
def _rows_gather(op: ttnn.RowsGatherOp, b: Builder) -> Replacement:
    indices = b(ttir.ClampScalarOp, op.indices, min=0, max=op.sizes[0] - 1)
    indices = b.reshape(indices, shape_of(indices)[1:])
    table = b.reshape(op.table, shape_of(op.table)[1:])
    return _as_declared(op, b, *_checked(b, ttir.EmbeddingOp, indices, table))


@lowers(ttnn.BatchNormInferenceOp)
def _batch_norm(op: ttnn.BatchNormInferenceOp, b: Builder) -> Replacement:
    x, channels = op.input, shape_of(op.input)[1:2]
    weight, bias = (
        b.full(channels, neutral, dtype_of(x)) if value is None else value
        for value, neutral in [(op.weight, 1), (op.bias, 0)]
    )
    operands = (x, weight, bias, op.running_mean, op.running_var)
    normal = _checked(b, ttir.BatchNormInferenceOp, *operands, epsilon=op.epsilon, dimension=1)
    return _as_declared(op, b, *normal)


@lowers(ttnn.DitRMSNormUnaryFusedOp)
def _fused_norm(op: ttnn.DitRMSNormUnaryFusedOp, b: Builder) -> Replacement:
    x = op.input if op.residual_input is None else b(ttir.AddOp, op.input, op.residual_input)
    affine = [None if v is None else b.reshape(v, (spec_of(v).volume,)) for v in op.inputs[1:3]]
    settings = {"normalized_shape": shape_of(x)[-1:], "epsilon": op.epsilon}
    [normal] = _checked(b, ttir.RMSNormOp, x, *affine, **settings)
    return _as_declared(op, b, b(OPS[f"ttir.{op.activation}"], normal) if op.activation else normal)


def _convolved(
    op: ttnn.RewrittenConvolutionOp, b: Builder, cls: type[TensorOp], x: SSAValue, weight: SSAValue
) -> Replacement:
    bias = op.bias and b.reshape(op.bias, (*[1] * (len(shape_of(x)) - 1), op.out_channels))
    params = {name: value for name, value in op.params.items() if name in cls.PARAMS}
    return _as_declared(op, b, *_checked(b, cls, x, weight, bias, **params))


@lowers(ttnn.Conv1dOp)
def _conv1d(op: ttnn.Conv1dOp, b: Builder) -> Replacement:
    x = b.reshape(op.input, (op.batch_size, op.input_length, op.in_channels))
    return _convolved(op, b, ttir.Conv1dOp, x, op.weight)


@lowers(ttnn.PrepareConv3dWeightsOp)
def _prepare_conv3d_weights(op: ttnn.PrepareConv3dWeightsOp, b: Builder) -> Replacement:
    filters, channels, *kernel = shape_of(op.input)
    channels = round_up(channels, op.alignment)
    block = op.c_in_block or channels
    weight = _padded(b, op.input, 1, channels)
    blocks = b.reshape(weight, (filters, channels // block, block, prod(kernel)))
    return _as_declared(op, b, b.permute(blocks, (1, 3, 2, 0)))


@lowers(ttnn.Conv3dOp)
def _conv3d(op: ttnn.Conv3dOp, b: Builder) -> Replacement:
    shape = (op.in_channels // op.block, prod(op.kernel_size), op.block, op.out_channels)
    weight = b.permute(b.reshape(op.weight, shape), (3, 0, 2, 1))
    weight = b.reshape(weight, (op.out_channels, op.in_channels, *op.kernel_size))
    return _convolved(op, b, ttir.Conv3dOp, op.input, weight)


@lowers(ttnn.MaxPool2dWithIndicesOp)
def _max_pool_with_indices(op: ttnn.MaxPool2dWithIndicesOp, b: Builder) -> Replacement:
    cls, images = ttir.MaxPool2dWithIndicesOp, ("batch_size", "input_height", "input_width")
    params = {name: value for name, value in op.params.items() if name in cls.PARAMS}
    flattened = Config("flattened_compat", **{name: op.params[name] for name in images})
    params |= {"kernel": op.kernel_size, "flattened_compat_info": flattened}
    return _as_declared(op, b, *_checked(b, cls, op.input, **params))


@lowers(ttnn.ChunkedScaledDotProductAttentionOp)
def _chunked_attention(op: ttnn.ChunkedScaledDotProductAttentionOp, b: Builder) -> Replacement:
    cls, destination = ttir.ChunkedScaledDotProductAttentionOp, op.query
    return _as_declared(op, b, *_checked(b, cls, *op.inputs, destination, scale=op.scale))


@lowers(ttnn.FlashMLAPrefillOp)
def _latent_attention(op: ttnn.FlashMLAPrefillOp, b: Builder) -> Replacement:
    value = op.key if op.value is None else _padded(b, op.value, 3, shape_of(op.key)[3])
    operands = (op.query, op.key, value, op.attention_mask)
    settings = {"is_causal": op.is_causal, "scale": op.scale}
    [wide] = _checked(b, ttir.ScaledDotProductAttentionOp, *operands, **settings)
    return _as_declared(op, b, b.slice(wide, 3, 0, op.head_dim_v))


@lowers(ttnn.NLPConcatHeadsOp)
def _concat_heads(op: ttnn.NLPConcatHeadsOp, b: Builder) -> Replacement:
    return _as_declared(op, b, b(ttir.ConcatenateHeadsOp, op.input))


@lowers(ttnn.NLPConcatHeadsDecodeOp)
def _concat_heads_decode(op: ttnn.NLPConcatHeadsDecodeOp, b: Builder) -> Replacement:
    heads = b.slice(op.input, 2, 0, op.num_heads)
    return _as_declared(op, b, _padded(b, heads, 1, shape_of(op.result)[2]))


@lowers(ttnn.NLPCreateQKVHeadsDecodeOp)
def _create_heads_decode(op: ttnn.NLPCreateQKVHeadsDecodeOp, b: Builder) -> Replacement:
    edges = accumulate((prod(shape_of(result)[2:]) for result in op.results), initial=0)
    return _as_declared(op, b, *(b.slice(op.input, 3, *span) for span in pairwise(edges)))


@lowers(ttnn.RotaryEmbeddingLlamaOp)
def _rotary_embedding_llama(op: ttnn.RotaryEmbeddingLlamaOp, b: Builder) -> Replacement:
    x, shape = op.input, shape_of(op.input)
    matrices = b.reshape(op.trans_mat, (spec_of(op.trans_mat).volume // TILE, TILE))
    runs = b.reshape(x, (prod(shape) // TILE, TILE))
    rotated = b.reshape(b(ttir.MatmulOp, runs, b.slice(matrices, 0, 0, TILE)), shape)

    def times(value: SSAValue, table: SSAValue) -> SSAValue:
        """A table may have rows to spare. In decoding, its first row serves every head."""
        rows = 1 if op.is_decode_mode else min(shape[2], shape_of(table)[2])
        return b(ttir.MultiplyOp, value, b.slice(table, 2, 0, rows))

    return _as_declared(op, b, b(ttir.AddOp, times(x, op.cos_cache), times(rotated, op.sin_cache)))
