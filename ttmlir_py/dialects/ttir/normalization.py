"""Softmax and the normalisations."""

from collections.abc import Sequence
from math import prod

from ttmlir_py.dialects.codecs import BOOL, F32, I32, I64, I64_ARRAY, SI32
from ttmlir_py.dialects.op import (
    Axis,
    TensorOp,
    checked_dim,
    format_shape,
    operand,
    optional_operand,
    param,
    require,
)
from ttmlir_py.dialects.types import shape_of

__all__ = ["BatchNormInferenceOp", "GroupNormOp", "LayerNormOp", "RMSNormOp", "SoftmaxOp"]


class NormalizationOp(TensorOp):
    def independent_axes(self, dims: Sequence[int]) -> Sequence[Axis]:
        """Axes along `dims` of the first operand, which no other operand has."""
        shape, others = shape_of(self.operands[0]), (None,) * (len(self.inputs) - 1)
        return [Axis(shape[dim], (dim, *others), (dim,)) for dim in dims]


class SoftmaxOp(NormalizationOp):
    """exp(x) / sum(exp(x)) along `dimension`. It never overflows, whatever `numericStable` says."""

    name = "ttir.softmax"

    input = operand()
    dimension = param(SI32)
    numericStable = param(BOOL, False)

    def check(self) -> None:
        checked_dim(self.dimension, len(shape_of(self.input)))

    def axes(self) -> Sequence[Axis]:
        rank = len(shape_of(self.input))
        return self.independent_axes([dim for dim in range(rank) if dim != self.dimension % rank])


class _TrailingNormOp(NormalizationOp):
    input = operand()
    weight = optional_operand()
    bias = optional_operand()
    normalized_shape = param(I64_ARRAY)
    epsilon = param(F32, 1e-5)

    def check(self) -> None:
        shape, normalized = shape_of(self.input), self.normalized_shape
        require(normalized, "normalized_shape cannot be empty")
        named, whole = f"normalized_shape {format_shape(normalized)}", format_shape(shape)
        require(
            len(normalized) <= len(shape), f"{named} has more dimensions than the input {whole}"
        )
        require(
            shape[-len(normalized) :] == normalized,
            f"{named} must match the trailing dimensions of the input {whole}",
        )
        for name, value in (("weight", self.weight), ("bias", self.bias)):
            found = normalized if value is None else shape_of(value)
            require(found == normalized, f"{name} shape {format_shape(found)} must match {named}")

    def axes(self) -> Sequence[Axis]:
        return self.independent_axes(range(len(shape_of(self.input)) - len(self.normalized_shape)))


class LayerNormOp(_TrailingNormOp):
    """(x - mean) / sqrt(variance + epsilon) * weight + bias, over the trailing dimensions."""

    name = "ttir.layer_norm"


class RMSNormOp(_TrailingNormOp):
    """x / sqrt(mean(x * x) + epsilon) * weight + bias, over the trailing dimensions."""

    name = "ttir.rms_norm"


class GroupNormOp(NormalizationOp):
    """Normalises each group of channels of each image, then scales and shifts each channel.

    `input_mask` is an aid to the vendor's kernel, and has no bearing on the values.
    """

    name = "ttir.group_norm"

    input = operand()
    input_mask = optional_operand()
    weight = optional_operand()
    bias = optional_operand()
    num_groups = param(I64)
    epsilon = param(F32, 1e-12)
    channel_dim = param(I64, 3)

    def check(self) -> None:
        shape, groups, dim = shape_of(self.input), self.num_groups, self.channel_dim
        require(len(shape) >= 4, f"input must be at least a 4D tensor, not {len(shape)}D")
        require(groups > 0, f"num_groups must be positive, but is {groups}")
        require(0 <= dim < len(shape), f"channel_dim {dim} must be in [0, {len(shape)})")
        channels = shape[dim]
        require(channels % groups == 0, f"{channels} channels are not divisible by {groups} groups")
        for name, value in (("weight", self.weight), ("bias", self.bias)):
            found = (channels,) if value is None else shape_of(value)
            require(
                found == (channels,),
                f"{name} must be 1D with {channels} channels, but is {format_shape(found)}",
            )

    def axes(self) -> Sequence[Axis]:
        return self.independent_axes([0] if self.channel_dim else [])


class BatchNormOp(NormalizationOp):
    input = operand()
    scale = operand()
    offset = operand()
    mean = operand()
    variance = operand()
    epsilon = param(F32)
    dimension = param(I32)

    def check(self) -> None:
        shape, dim = shape_of(self.input), self.dimension
        rank = len(shape)
        require(2 <= rank <= 5, f"input must have a rank between 2 and 5, but has rank {rank}")
        require(0 <= dim < rank, f"dimension {dim} must be within the input's rank, {rank}")
        for name, value in list(zip(self.OPERANDS, self.operands, strict=True))[1:]:
            require(
                prod(shape_of(value)) == shape[dim],
                f"{name} must have one value for each of {shape[dim]} channels, "
                f"but is {format_shape(shape_of(value))}",
            )


class BatchNormInferenceOp(BatchNormOp):
    """(x - mean) / sqrt(variance + epsilon) * scale + offset, for each index of `dimension`."""

    name = "ttir.batch_norm_inference"

    def axes(self) -> Sequence[Axis]:
        rank = len(shape_of(self.input))
        return self.independent_axes([dim for dim in range(rank) if dim != self.dimension])
