"""Tensors made from numbers. Most are worked out at compile time; these are large or random."""

import math
from typing import Any

from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir
from ttmlir_py.frontends.pytorch.conversion import NodeBuilder, converts
from ttmlir_py.hardware.tensors import Shape, TensorSpec


@converts("full", "full_like", "fill.Scalar")
def full(b: NodeBuilder, _: Any, value: float, *__: Any) -> SSAValue:
    return b.broadcast(b.operand(value, b.dtype), b.shape)


@converts(
    "empty", "empty_strided", "empty_permuted", "new_empty", "new_empty_strided", "empty_like"
)
def empty(b: NodeBuilder, *_: Any) -> SSAValue:
    return b.full(b.shape, 0, b.dtype)


def _uniform(b: NodeBuilder, shape: Shape) -> SSAValue:
    return b(ttir.RandOp, size=shape or (1,))


@converts("rand", "rand_like")
def rand(b: NodeBuilder, *_: Any) -> SSAValue:
    shape = b.shape or (1,)
    return b(ttir.RandOp, size=shape, result=TensorSpec(shape, b.dtype))


@converts("randn", "randn_like")
def randn(b: NodeBuilder, *_: Any) -> SSAValue:
    """The Box-Muller transform."""
    logarithm = b(ttir.Log1pOp, b(ttir.NegOp, _uniform(b, b.shape)))
    angle = b.scaled(_uniform(b, b.shape), math.tau)
    return b(ttir.MultiplyOp, b(ttir.SqrtOp, b.scaled(logarithm, -2)), b(ttir.CosOp, angle))


@converts("randperm")
def randperm(b: NodeBuilder, *_: Any) -> SSAValue:
    return b.several(ttir.SortOp, _uniform(b, b.shape))[1]
