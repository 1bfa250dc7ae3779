"""Attention: a product of a softmax of scaled, masked scores, however its batch is shaped."""

from math import inf, prod
from typing import NamedTuple

from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.types import dtype_of, shape_of
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.tensors import Shape
from ttmlir_py.passes.fusion.masks import Mask, MaskFacts, additive_mask, mask_facts
from ttmlir_py.passes.fusion.patterns import Node, Pattern, Tensor, function, uncast
from ttmlir_py.passes.fusion.precision import holds_bf16
from ttmlir_py.passes.rules import Rewriter, Rules, producer
from ttmlir_py.passes.simplify.arithmetic import with_scalar
from ttmlir_py.passes.simplify.scalars import splat_value

ATTENTION = Rules()
QUERY_SCALE = Rules()

_DEEPEST_MASKS = 3

negate = function(ttir.LogicalNotOp)
_SCORES = Tensor("scores")


def _over_rows(cls: type[ttir.ReductionOp], operand: Pattern) -> Pattern:
    return Node(cls, operand, where=lambda op: op.dims == (len(shape_of(op.input)) - 1,))


_HIDDEN = Node(ttir.EqualOp, _SCORES, -inf)
_VISIBLE = negate(_HIDDEN) | Node(ttir.NotEqualOp, _SCORES, -inf)
# On booleans, `any` and `all` have become a maximum and a minimum.
_EMPTY_ROW = negate(_over_rows(ttir.MaxOp, _VISIBLE)) | _over_rows(ttir.MinOp, _HIDDEN)
_SAFE_SOFTMAX = Node(ttir.WhereOp, _EMPTY_ROW, 0, Node(ttir.SoftmaxOp, _SCORES, name="softmax"))
"""PyTorch's: a row that is masked altogether gives zeros, not NaN."""


class Matrices(NamedTuple):
    """`scale * value`, perhaps transposed: an operand with what is only notation taken off."""

    value: SSAValue
    scale: float = 1.0
    is_transposed: bool = False


class Scores(NamedTuple):
    product: ttir.MatmulOp
    scale: float
    masks: tuple[Mask, ...]


@ATTENTION.on(ttir.MatmulOp)
def attention(op: ttir.MatmulOp, b: Rewriter) -> SSAValue | None:
    if not _is_plain(op):
        return None
    weights = _regrouped(op.a)
    safe = next(_SAFE_SOFTMAX.match(weights, {}), None)
    softmax = producer(weights, ttir.SoftmaxOp) if safe is None else safe["softmax"]
    if softmax is None or softmax.dimension not in (-1, len(shape_of(softmax.input)) - 1):
        return None
    if (scores := _scores(softmax.input, _DEEPEST_MASKS)) is None:
        return None
    query = _matrices(scores.product.a)
    key = _matrices(scores.product.b, is_transposed=not scores.product.transpose_b)
    value = _matrices(op.b, is_transposed=op.transpose_b)
    *outer, rows, columns = shape_of(softmax.input)
    size = shape_of(op.result)[-1]
    scale = scores.scale * query.scale * key.scale
    shapes = [shape_of(operand.value) for operand in (query, key, value)]
    if value.scale != 1 or scale <= 0 or shape_of(scores.product.a)[-1] != size:
        return None
    levels = [shape_of(softmax.input), *shapes, *(mask.shape for mask in scores.masks)]
    batch = _batch_and_heads(prod(outer), levels)
    heads = [_heads(operand, batch) for operand in (query, key, value)]
    facts = mask_facts(scores.masks, rows, columns)
    if heads[0] != batch[1] or None in heads or heads[1] != heads[2] or facts is None:
        return None
    if not all(_is_batched(product, prod(batch)) for product in (scores.product, op)):
        return None
    dtype = dtype_of(op.result)
    if dtype is not DataType.F32 and not _is_of_bf16(scores, query, key, facts):
        return None

    shared = _shared_heads(key, value, batch)
    inputs = [_tensor(operand, batch[0], dtype, b) for operand in (query, *shared)]
    mask = None
    if scores.masks and not facts.is_causal:
        mask = additive_mask(scores.masks, (*batch, rows, columns), dtype, b)
    result = b(
        ttir.ScaledDotProductAttentionOp, *inputs, mask, is_causal=facts.is_causal, scale=scale
    )
    if safe is not None and mask is not None and facts.may_hide_rows:
        greatest = b(ttir.MaxOp, mask, dim_arg=(3,), keep_dim=True)
        is_empty = b(ttir.EqualOp, greatest, b.scalar(-inf, greatest), result=DataType.BF16)
        result = b(ttir.WhereOp, is_empty, b.scalar(0, result), result, result=dtype)
    return b.reshape(result, shape_of(op.result))


@QUERY_SCALE.on(ttir.ScaledDotProductAttentionOp)
def scaled_query(op: ttir.ScaledDotProductAttentionOp, b: Rewriter) -> SSAValue | None:
    query, factor = _scaled(op.query) or (None, 0)
    if not 0 < factor < inf:
        return None
    return b.rebuild(op, [query, *op.inputs[1:]], scale=op.effective_scale * factor)


def _is_plain(op: ttir.MatmulOp) -> bool:
    is_matrices = all(len(shape) >= 2 and 0 not in shape for shape in map(shape_of, op.operands))
    return (
        is_matrices
        and not op.transpose_a
        and op.activation is None
        and dtype_of(op.result).is_float
    )


def _is_batched(op: ttir.MatmulOp, count: int) -> bool:
    """Whether it is `count` products, of which only neighbours share their second matrix."""
    outer = shape_of(op.result)[:-2]
    own = ((1,) * len(outer) + shape_of(op.b))[-len(outer) - 2 : -2]
    is_shared = [mine == 1 for mine, size in zip(own, outer, strict=True) if size != 1]
    return prod(outer) == count and is_shared == sorted(is_shared)


def _is_of_bf16(scores: Scores, query: Matrices, key: Matrices, facts: MaskFacts) -> bool:
    """Whether bf16 holds what the scores are made of. The softmax magnifies any rounding of it."""
    factors = zip(scores.product.operands, (query, key), strict=True)
    terms = [mask.value for mask in scores.masks if mask.fill is None and not facts.is_causal]
    are_exact = all(holds_bf16(read) or holds_bf16(source.value) for read, source in factors)
    return are_exact and all(map(holds_bf16, terms))


def _regrouped(value: SSAValue) -> SSAValue:
    """The value before casts, and before reshapes that keep each matrix whole."""
    while (reshape := producer(value := uncast(value), ttir.ReshapeOp)) is not None:
        if reshape.input_shape[-2:] != shape_of(value)[-2:]:
            break
        value = reshape.input
    return value


def _scaled(value: SSAValue) -> tuple[SSAValue, float] | None:
    op = producer(value, ttir.MultiplyOp) or producer(value, ttir.DivOp)
    for tensor, number in () if op is None or not dtype_of(value).is_float else with_scalar(op):
        if number:
            return tensor, number if isinstance(op, ttir.MultiplyOp) else 1 / number
    return None


def _scores(value: SSAValue, depth: int) -> Scores | None:
    """Reads `value` as a scaled product with masks over it."""
    value = _regrouped(value)
    shape = shape_of(value)
    if not dtype_of(value).is_float:
        return None
    if (product := producer(value, ttir.MatmulOp)) is not None:
        return Scores(product, 1.0, ()) if _is_plain(product) else None
    if (scaled := _scaled(value)) is not None:
        inner = _scores(scaled[0], depth)
        return (
            None if inner is None or inner.masks else inner._replace(scale=inner.scale * scaled[1])
        )
    readings: list[tuple[SSAValue, Mask]] = []
    if (add := producer(value, ttir.AddOp)) is not None:
        readings = [(add.lhs, Mask(add.rhs, shape)), (add.rhs, Mask(add.lhs, shape))]
    if (choice := producer(value, ttir.WhereOp)) is not None:
        condition, if_true, if_false = choice.operands
        for kept, other, keeps in ((if_true, if_false, True), (if_false, if_true, False)):
            if (fill := splat_value(other)) is not None:
                readings.append((kept, Mask(condition, shape, fill, keeps)))
    for kept, mask in readings if depth else ():
        if shape_of(kept) == shape and (inner := _scores(kept, depth - 1)) is not None:
            return inner._replace(masks=(*inner.masks, mask))
    return None


def _matrices(value: SSAValue, is_transposed: bool = False) -> Matrices:
    scale = 1.0
    while True:
        value = _regrouped(value)
        rank = len(shape_of(value))
        permute = producer(value, ttir.PermuteOp)
        if permute is not None and permute.order == _transposition(rank):
            value, is_transposed = permute.input, not is_transposed
        elif (scaled := _scaled(value)) is not None:
            value, scale = scaled[0], scale * scaled[1]
        else:
            return Matrices(value, scale, is_transposed)


def _transposition(rank: int) -> tuple[int, ...]:
    return (*range(rank - 2), rank - 1, rank - 2)


def _batch_and_heads(count: int, shapes: list[Shape]) -> tuple[int, int]:
    """How `count` matrices divide, as the first tensor that says so has it."""
    stated = (shape for shape in shapes if len(shape) >= 4 and prod(shape[:-2]) == count)
    samples = min(stated, key=len, default=(1,))[0]
    return samples, count // samples


def _heads(operand: Matrices, batch: tuple[int, int]) -> int | None:
    """How many matrices the operand has for each sample; None if samples share them."""
    heads, rest = divmod(prod(shape_of(operand.value)[:-2]), batch[0])
    return None if rest else heads


def _shared_heads(key: Matrices, value: Matrices, batch: tuple[int, int]) -> list[Matrices]:
    """The key and the value before their heads were repeated, if both were in the same way."""
    sources = []
    for operand in (key, value):
        repeat = producer(operand.value, ttir.RepeatInterleaveOp) or producer(
            operand.value, ttir.BroadcastOp
        )
        if repeat is not None and shape_of(operand.value)[:-2] == batch:
            before, after = repeat.input_shape, shape_of(operand.value)
            if (before[0], *before[2:]) == (after[0], *after[2:]):
                sources.append(operand._replace(value=uncast(repeat.input)))
    is_alike = len(sources) == 2 and len({shape_of(source.value)[1] for source in sources}) == 1
    return sources if is_alike else [key, value]


def _tensor(operand: Matrices, samples: int, dtype: DataType, b: Rewriter) -> SSAValue:
    """As `B x H x S x D`."""
    value = operand.value
    if operand.is_transposed:
        value = b.permute(value, _transposition(len(shape_of(value))))
    *outer, rows, size = shape_of(value)
    return b.cast(b.reshape(value, (samples, prod(outer) // samples, rows, size)), dtype)
