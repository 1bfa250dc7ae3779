"""Products become the two forms that the vendor has: a shared right operand, or equal batches."""

from collections.abc import Sequence
from functools import partial
from math import prod

from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir, ttnn
from ttmlir_py.dialects.builder import Builder
from ttmlir_py.dialects.op import OPS
from ttmlir_py.dialects.types import dtype_of, shape_of, spec_of
from ttmlir_py.hardware.formats import TILE
from ttmlir_py.hardware.tensors import Shape
from ttmlir_py.passes.rewriting import fallback, lowers
from ttmlir_py.passes.simplify.movement import keeps_order

_FEW_ROWS = TILE // 4
"""A batch of matrices this low is mostly padding, and is worth two reshapes to stack."""
_MOST_INTEGER_TERMS = 1 << 24
"""An integer product holds all its terms at once; a larger one is left to the host."""


@lowers(ttir.DotGeneralOp)
def lower_dot_general(op: ttir.DotGeneralOp, b: Builder) -> SSAValue:
    pairs = sorted(zip(op.contract_dims_lhs, op.contract_dims_rhs, strict=True))
    left_inner, right_inner = [dim for dim, _ in pairs], [dim for _, dim in pairs]
    right, right_is_flipped = _matrices(b, op.rhs, op.batch_dims_rhs, op.free_dims_rhs, right_inner)
    if not op.batch_dims_lhs and op.free_dims_lhs and left_inner == [len(op.free_dims_lhs)]:
        left, left_is_flipped = op.lhs, False  # Its leading dimensions serve as a batch.
    else:
        left, left_is_flipped = _matrices(
            b, op.lhs, op.batch_dims_lhs, op.free_dims_lhs, left_inner, inner_last=True
        )
    product = b(
        ttir.MatmulOp,
        left,
        right,
        transpose_a=left_is_flipped,
        transpose_b=right_is_flipped,
        result=dtype_of(op.result),
    )
    return b.reshape(product, shape_of(op.result))


def _matrices(
    b: Builder,
    value: SSAValue,
    batch: Sequence[int],
    free: Sequence[int],
    inner: Sequence[int],
    inner_last: bool = False,
) -> tuple[SSAValue, bool]:
    """`value` as a batch of matrices, and whether they are transposed, which saves a permute."""
    shape = shape_of(value)
    is_in_order = partial(keeps_order, shape)
    rows, columns = (free, inner) if inner_last else (inner, free)
    is_flipped = is_in_order([*batch, *columns, *rows]) and (
        len(shape) - 1 in rows or not is_in_order([*batch, *rows, *columns])
    )
    if is_flipped:
        rows, columns = columns, rows
    order = [*batch, *rows, *columns]
    value = value if is_in_order(order) else b.permute(value, order)
    sizes = [prod(shape[dim] for dim in dims) for dims in (rows, columns)]
    return b.reshape(value, [*(shape[dim] for dim in batch), *sizes]), is_flipped


@lowers(ttir.MatmulOp, ttir.LinearOp)
def lower_product(op: ttir.MatrixProduct, b: Builder) -> SSAValue:
    dtype = dtype_of(op.result)
    left, right = (
        value if dtype.is_float and dtype_of(value).is_float else b.cast(value, dtype)
        for value in (op.a, op.b)
    )
    transpose_a, transpose_b = op.transpose_a, op.transpose_b
    if len(shape_of(left)) == 1:
        left, transpose_a = b.reshape(left, (1, *shape_of(left))), False
    if len(shape_of(right)) == 1:
        right, transpose_b = b.reshape(right, (1, *shape_of(right))), True
    bias = op.inputs[2] if isinstance(op, ttir.LinearOp) else None
    activation = op.activation
    inner = shape_of(left)[-2 if transpose_a else -1]
    if inner == 0:
        product = b.full(op.product_shape(), 0, dtype)
    elif inner == 1:
        # The vector unit keeps every bit of an f32, which the matrix unit does not.
        left, right = _as_stored(b, left, transpose_a), _as_stored(b, right, transpose_b)
        product = b(ttir.MultiplyOp, b.cast(left, dtype), b.cast(right, dtype))
    else:
        left, right = _with_supported_batches(b, left, right, transpose_a)
        params = {"transpose_a": transpose_a, "transpose_b": transpose_b, "result": dtype}
        columns = shape_of(right)[-2 if transpose_b else -1]
        if bias is None:
            product, activation = (
                b(ttnn.MatmulOp, left, right, activation=activation, **params),
                None,
            )
        elif _is_row(bias, columns) and len(shape_of(op.b)) > 1 and spec_of(right).batch == 1:
            row = b.reshape(bias, (1, columns)) if len(shape_of(bias)) > 2 else bias
            product = b(ttnn.LinearOp, left, right, row, activation=activation, **params)
            return b.reshape(product, shape_of(op.result))
        else:
            product = b(ttnn.MatmulOp, left, right, **params)
    return _finished(b, b.reshape(product, op.product_shape()), bias, activation)


def _is_row(bias: SSAValue, columns: int) -> bool:
    return spec_of(bias).volume == spec_of(bias).width == columns


def _finished(b: Builder, product: SSAValue, bias: SSAValue | None, name: str | None) -> SSAValue:
    if bias is not None:
        product = b(ttir.AddOp, product, bias)
    return product if name is None else b(OPS[f"ttir.{name}"], product)


def _as_stored(b: Builder, value: SSAValue, transposed: bool) -> SSAValue:
    """`value` with a transpose flag applied."""
    rank = len(shape_of(value))
    return b.permute(value, [*range(rank - 2), rank - 1, rank - 2]) if transposed else value


def _with_supported_batches(
    b: Builder, left: SSAValue, right: SSAValue, transpose_a: bool
) -> tuple[SSAValue, SSAValue]:
    """Operands whose product has the same elements in the same order, if not the same shape."""
    a, w = spec_of(left), spec_of(right)
    if w.batch == 1:
        stacks = a.batch > 1 and a.height <= _FEW_ROWS and not transpose_a
        return b.reshape(left, (a.batch * a.height, a.width)) if stacks else left, right
    batch = ttir.broadcast_shapes(a.shape[:-2], w.shape[:-2])
    right_batch: Shape = (1,) * (len(batch) + 2 - w.rank) + w.shape[:-2]
    kept = len(batch)
    while right_batch[kept - 1] == 1 and not transpose_a:
        kept -= 1
    left = b.broadcast(left, (*batch, *a.shape[-2:]))
    if prod(batch[kept:]) == 1:
        return left, b.broadcast(right, (*batch, *w.shape[-2:]))
    # Matrices that share a right operand, as grouped heads do, become more rows of one.
    left = b.reshape(left, (*batch[:kept], prod(batch[kept:]) * a.height, a.width))
    right = b.reshape(right, (*right_batch[:kept], *w.shape[-2:]))
    return left, b.broadcast(right, (*batch[:kept], *w.shape[-2:]))


@fallback(ttnn.MatmulOp, ttnn.LinearOp)
def sum_of_terms(op: ttir.MatrixProduct, b: Builder) -> SSAValue | None:
    """The matrix unit has no integers."""
    result = spec_of(op.result)
    inner = shape_of(op.a)[-2 if op.transpose_a else -1]
    if result.dtype.is_float or result.volume * inner > _MOST_INTEGER_TERMS:
        return None
    left, right = _as_stored(b, op.a, not op.transpose_a), _as_stored(b, op.b, op.transpose_b)
    left = b.reshape(left, (*shape_of(left), 1))
    right = b.reshape(right, (*shape_of(right)[:-1], 1, shape_of(right)[-1]))
    terms = b(ttir.MultiplyOp, left, right)
    total = b(ttir.SumOp, terms, dim_arg=(len(shape_of(terms)) - 3,), keep_dim=False)
    return _finished(b, total, op.inputs[2] if len(op.inputs) > 2 else None, op.activation)
