"""Matrix products."""

from typing import Any

from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.types import shape_of, spec_of
from ttmlir_py.frontends.pytorch.conversion import NodeBuilder, converts


@converts("matmul", "mm", "bmm")
def matmul(b: NodeBuilder, x: SSAValue, y: SSAValue, *_: Any) -> SSAValue:
    if not spec_of(x).volume:
        return b.full(b.shape, 0, b.dtype)
    return b(ttir.MatmulOp, x, y, result=b.dtype)


@converts("linear")
def linear(b: NodeBuilder, x: SSAValue, weight: SSAValue, bias: SSAValue | None) -> SSAValue:
    transpose = len(shape_of(weight)) > 1
    if bias is None:
        return b(ttir.MatmulOp, x, weight, transpose_b=transpose)
    return b(ttir.LinearOp, x, weight, bias, transpose_b=transpose)


@converts("addmm")
def addmm(
    b: NodeBuilder, bias: SSAValue, x: SSAValue, y: SSAValue, beta: float, alpha: float
) -> SSAValue:
    if alpha == beta == 1:
        return b(ttir.LinearOp, x, y, bias)
    product = b.scaled(matmul(b, x, y), alpha)
    return b.apply(ttir.AddOp, product, b.scaled(bias, beta)) if beta else product
