"""Attention masks: what is known of them at compile time, and their additive form."""

from collections.abc import Sequence
from math import isfinite, prod
from typing import NamedTuple

from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.builder import Builder
from ttmlir_py.dialects.types import shape_of
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.tensors import Shape
from ttmlir_py.passes.simplify.scalars import constant_array

_HIDING = -9e3
"""A score this far below another of its row has no weight. Models use -1e4 for -inf."""
_ABSORBING = -1e12
"""Adding this to a score gives the number itself, so adding it is the same as choosing it."""
_LOWEST_BF16 = -(2 - 2**-7) * 2.0**127


class Mask(NamedTuple):
    """`value` added to scores of `shape`; with a `fill`, the condition that chooses them."""

    value: SSAValue
    shape: Shape
    fill: float | None = None
    keeps_if_true: bool = True


class MaskFacts(NamedTuple):
    is_causal: bool = False
    may_hide_rows: bool = True


def mask_facts(masks: Sequence[Mask], rows: int, columns: int) -> MaskFacts | None:
    """None if the masks cannot be added to the scores in place of being chosen."""
    fills = [mask.fill for mask in masks if mask.fill is not None]
    if any(fill > _HIDING for fill in fills):
        return None
    if not masks:
        return MaskFacts(may_hide_rows=False)
    array = constant_array(masks[0].value) if len(masks) == 1 else None
    if array is None:
        # In a row that is all fill, a choice gives equal weights; a sum does only if it absorbs.
        return MaskFacts() if all(fill <= _ABSORBING for fill in fills) else None
    import numpy as np

    (mask,) = masks
    if mask.fill is None:
        array = array.astype(np.float32)
        visible, is_two_valued = array > _HIDING, bool(((array == 0) | (array <= _HIDING)).all())
    else:
        visible, is_two_valued = (array != 0) == mask.keeps_if_true, True
    if not visible.any(axis=-1).all():
        return MaskFacts() if all(fill <= _ABSORBING for fill in fills) else None
    is_causal = is_two_valued and rows == columns and (visible == np.tri(rows, dtype=bool)).all()
    return MaskFacts(bool(is_causal), may_hide_rows=False)


def additive_mask(masks: Sequence[Mask], scores: Shape, dtype: DataType, b: Builder) -> SSAValue:
    """One tensor to add to `B x H x Sq x Sk` scores, with as few of those sizes as it needs."""
    total = None
    for mask in masks:
        total = _applied(mask, total, scores, dtype, b)
    assert total is not None
    return b.broadcast(total, (*shape_of(total)[:3], scores[3]))


def _applied(
    mask: Mask, earlier: SSAValue | None, scores: Shape, dtype: DataType, b: Builder
) -> SSAValue:
    """A fill takes the place of the earlier masks, as it did of the scores that they were in."""
    value = mask.value
    *outer, rows, columns = shape_of(value)
    if mask.shape[:-2] != scores[:2]:
        if prod(outer) > 1:
            value = b.broadcast(value, (*mask.shape[:-2], rows, columns))
        value = b.reshape(value, (*(scores[:2] if prod(outer) > 1 else (1, 1)), rows, columns))
    if mask.fill is None:
        value = b.cast(value, dtype)
        return value if earlier is None else b(ttir.AddOp, earlier, value)
    # The lowest f32 would round to -inf in bf16, and a row of that gives NaN.
    is_narrowed = dtype is DataType.BF16 and isfinite(mask.fill)
    kept = b.full((1, 1, 1, 1), 0, dtype) if earlier is None else earlier
    hidden = b.scalar(max(mask.fill, _LOWEST_BF16) if is_narrowed else mask.fill, kept)
    branches = (kept, hidden) if mask.keeps_if_true else (hidden, kept)
    return b(ttir.WhereOp, value, *branches, result=dtype)
