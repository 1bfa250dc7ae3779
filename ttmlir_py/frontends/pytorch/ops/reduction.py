"""Reductions, scans and sorts."""

from collections.abc import Sequence
from functools import partial
from math import inf, nan
from typing import Any

import torch
from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.types import dtype_of, shape_of, spec_of
from ttmlir_py.frontends.pytorch.conversion import NodeBuilder, Results, converts
from ttmlir_py.hardware.formats import DataType

Dims = int | Sequence[int] | None


def _reduce(cls: type[ttir.ReductionOp], b: NodeBuilder, x: SSAValue, dims: Dims) -> SSAValue:
    """Keeps the dimensions. To name none is to name all."""
    x = b.with_axis(x)
    rank = len(shape_of(x))
    named = [dims] if isinstance(dims, int) else dims or range(rank)
    return b(cls, x, dim_arg=tuple(sorted(dim % rank for dim in named)), keep_dim=True)


def _dims_among(rest: Sequence[Any]) -> Dims:
    """Where an overload reduces the whole tensor, a type stands in the place of the dimensions."""
    return rest[0] if rest and not isinstance(rest[0], torch.dtype) else None


def _in_result_type(
    cls: type[ttir.ReductionOp], b: NodeBuilder, x: SSAValue, *rest: Any
) -> SSAValue:
    if cls is ttir.ProdOp and not spec_of(x).volume:
        return b.full(b.shape, 1, b.dtype)
    return _reduce(cls, b, b.cast(x, b.dtype), _dims_among(rest))


for _cls, _names in {
    ttir.SumOp: ["sum"],
    ttir.MeanOp: ["mean"],
    ttir.ProdOp: ["prod"],
    ttir.MaxOp: ["amax", "max.default"],
    ttir.MinOp: ["amin", "min.default"],
}.items():
    converts(*_names)(partial(_in_result_type, _cls))


def _of_truths(
    cls: type[ttir.ReductionOp], b: NodeBuilder, x: SSAValue, dims: Dims = None, *_: Any
) -> SSAValue:
    truths = b.cast(x, DataType.BOOL)
    return truths if dims == [] else _reduce(cls, b, truths, dims)


converts("any")(partial(_of_truths, ttir.ReduceOrOp))
converts("all")(partial(_of_truths, ttir.ReduceAndOp))


@converts("argmax")
def argmax(b: NodeBuilder, x: SSAValue, dim: int | None, _: bool) -> SSAValue:
    return _reduce(ttir.ArgMaxOp, b, x, dim)


@converts("argmin")
def argmin(b: NodeBuilder, x: SSAValue, dim: int | None, _: bool) -> SSAValue:
    reverse = ttir.NegOp if dtype_of(x).is_float else ttir.BitwiseNotOp
    return _reduce(ttir.ArgMaxOp, b, b(reverse, x), dim)


@converts("max.dim")
def max_and_index(b: NodeBuilder, x: SSAValue, dim: int, keep: bool) -> Results:
    return _reduce(ttir.MaxOp, b, x, dim), argmax(b, x, dim, keep)


@converts("min.dim")
def min_and_index(b: NodeBuilder, x: SSAValue, dim: int, keep: bool) -> Results:
    return _reduce(ttir.MinOp, b, x, dim), argmin(b, x, dim, keep)


@converts("var_mean.correction")
def variance_and_mean(
    b: NodeBuilder, x: SSAValue, dims: Dims, correction: float | None, _: bool
) -> tuple[SSAValue, SSAValue]:
    if not spec_of(x).volume:
        undefined = b.full(b.shape, nan, b.dtype)
        return undefined, undefined
    x = b.widened(x)
    mean = _reduce(ttir.MeanOp, b, x, dims)
    centred, count = b(ttir.SubtractOp, x, mean), spec_of(x).volume // spec_of(mean).volume
    squares = _reduce(ttir.MeanOp, b, b(ttir.MultiplyOp, centred, centred), dims)
    freedom = count - (1 if correction is None else correction)
    return b.scaled(squares, count / freedom if freedom > 0 else inf), mean


@converts("var.correction")
def variance(b: NodeBuilder, *arguments: Any) -> SSAValue:
    return variance_and_mean(b, *arguments)[0]


def _scan(cls: type[ttir.ScanOp], b: NodeBuilder, x: SSAValue, dim: int, _: Any) -> SSAValue:
    x = b.with_axis(b.cast(x, b.dtype))
    return b(cls, x, dim=dim % len(shape_of(x)))


converts("cumsum")(partial(_scan, ttir.CumSumOp))
converts("cumprod")(partial(_scan, ttir.CumProdOp))


@converts("sort.stable")
def stable_sort(b: NodeBuilder, x: SSAValue, _: bool | None, dim: int, descending: bool) -> Results:
    """Always stable, as PyTorch's is on the CPU."""
    return b.several(ttir.SortOp, b.with_axis(x), dim=dim, descending=descending, stable=True)


@converts("sort.default")
def sort(b: NodeBuilder, x: SSAValue, dim: int, descending: bool) -> Results:
    return stable_sort(b, x, True, dim, descending)


@converts("topk")
def topk(b: NodeBuilder, x: SSAValue, k: int, dim: int, largest: bool, _: bool) -> Results:
    return b.several(ttir.TopKOp, b.with_axis(x), k=k, dim=dim, largest=largest, sorted=True)
