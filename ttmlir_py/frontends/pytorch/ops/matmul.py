"""Matrix products."""

from typing import Any

import torch
from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.types import dtype_of, shape_of, spec_of
from ttmlir_py.frontends.pytorch.conversion import NodeBuilder, Unsupported, converts


def require_one_kind(x: SSAValue, weight: SSAValue) -> None:
    """PyTorch refuses such a product when it runs, but not when it traces."""
    if dtype_of(x).is_float != dtype_of(weight).is_float:
        raise Unsupported(f"of {dtype_of(x)} by {dtype_of(weight)}, which PyTorch refuses too")


@converts("matmul", "mm", "bmm")
def matmul(b: NodeBuilder, x: SSAValue, y: SSAValue, *_: Any) -> SSAValue:
    require_one_kind(x, y)
    if not spec_of(x).volume:
        return b.full(b.shape, 0, b.dtype)
    return b(ttir.MatmulOp, x, y, result=b.dtype)


@converts("linear")
def linear(b: NodeBuilder, x: SSAValue, weight: SSAValue, bias: SSAValue | None) -> SSAValue:
    require_one_kind(x, weight)
    transpose = len(shape_of(weight)) > 1
    if bias is None:
        return b(ttir.MatmulOp, x, weight, transpose_b=transpose)
    return b(ttir.LinearOp, x, weight, bias, transpose_b=transpose)


@converts("addmm")
def addmm(
    b: NodeBuilder, bias: SSAValue, x: SSAValue, y: SSAValue, beta: float, alpha: float
) -> SSAValue:
    if alpha == beta == 1:
        return b(ttir.LinearOp, x, y, b.with_axis(bias))
    product = b.scaled(matmul(b, x, y), alpha)
    return b.apply(ttir.AddOp, product, b.scaled(bias, beta)) if beta else product


@converts("_grouped_mm", "transformers.grouped_mm_fallback")
def grouped_matmul(
    b: NodeBuilder, x: SSAValue, weights: SSAValue, ends: SSAValue | None, *rest: Any
) -> SSAValue:
    """Each run of rows has its own matrix. Shapes are static, so every matrix meets every row."""
    if ends is None or (len(shape_of(x)), len(shape_of(weights))) != (2, 3) or any(rest[:1]):
        raise Unsupported("unless it takes runs of a matrix's rows, and no bias")
    (rows, size), groups = shape_of(x), shape_of(weights)[0]
    products = b(ttir.MatmulOp, b.broadcast(x, (groups, rows, size)), weights)
    ends = b.reshape(ends, (groups, 1, 1))
    starts = b.pad(ends, [(1, -1), (0, 0), (0, 0)], 0)
    places = b.computed(torch.arange(rows, dtype=torch.int32).view(1, rows, 1))
    bounds = b.apply(ttir.GreaterEqualOp, places, starts), b.apply(ttir.LessThanOp, places, ends)
    own = b.where(b.apply(ttir.LogicalAndOp, *bounds), products, 0, dtype=b.dtype)
    return b(ttir.SumOp, own, dim_arg=(0,), keep_dim=False)
