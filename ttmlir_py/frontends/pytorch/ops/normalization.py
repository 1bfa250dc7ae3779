"""Softmax and the normalisations."""

import torch
from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.types import shape_of
from ttmlir_py.frontends.pytorch.conversion import NodeBuilder, Results, converts
from ttmlir_py.hardware.tensors import Shape

Weight = SSAValue | None


def _cast(b: NodeBuilder, weight: Weight) -> Weight:
    return None if weight is None else b.cast(weight, b.dtype)


@converts("_softmax")
def softmax(b: NodeBuilder, x: SSAValue, dim: int, _: bool) -> SSAValue:
    x = b.with_axis(b.cast(x, b.dtype))
    return b(ttir.SoftmaxOp, x, dimension=dim % len(shape_of(x)), numericStable=True)


@converts("layer_norm")
def layer_norm(
    b: NodeBuilder, x: SSAValue, shape: Shape, weight: Weight, bias: Weight, epsilon: float, _: bool
) -> SSAValue:
    inputs = (x, _cast(b, weight), _cast(b, bias))
    return b(ttir.LayerNormOp, *inputs, normalized_shape=tuple(shape), epsilon=float(epsilon))


@converts("rms_norm")
def rms_norm(
    b: NodeBuilder, x: SSAValue, shape: Shape, weight: Weight, epsilon: float | None
) -> SSAValue:
    if epsilon is None:
        epsilon = torch.finfo(torch.promote_types(b.example(0).dtype, torch.float32)).eps
    inputs = (x, _cast(b, weight))
    return b(ttir.RMSNormOp, *inputs, normalized_shape=tuple(shape), epsilon=float(epsilon))


@converts("group_norm")
def group_norm(
    b: NodeBuilder, x: SSAValue, groups: int, weight: Weight, bias: Weight, epsilon: float, _: bool
) -> SSAValue:
    x = b.reshape(x, b.shape + (1,) * (4 - len(b.shape)))
    inputs = (x, None, _cast(b, weight), _cast(b, bias))
    return b(ttir.GroupNormOp, *inputs, num_groups=groups, epsilon=float(epsilon), channel_dim=1)


@converts("_native_batch_norm_legit_no_training")
def batch_norm(
    b: NodeBuilder,
    x: SSAValue,
    weight: Weight,
    bias: Weight,
    mean: SSAValue,
    variance: SSAValue,
    _: float,
    epsilon: float,
) -> Results:
    """The other two results are for training, and empty."""
    scale = b.full(shape_of(mean), 1, b.dtype) if weight is None else weight
    offset = b.full(shape_of(mean), 0, b.dtype) if bias is None else bias
    inputs = (x, scale, offset, mean, variance)
    empty = b.full((0,), 0, b.dtype)
    return b(ttir.BatchNormInferenceOp, *inputs, epsilon=float(epsilon), dimension=1), empty, empty
