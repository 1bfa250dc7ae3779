"""Which ops PyTorch takes apart before conversion, and how, where it has no suitable way itself."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch._decomp import get_decompositions
from torch.nn import functional

from ttmlir_py.frontends.pytorch.conversion import converter_for

aten: Any = torch.ops.aten

_BORROWED = """
    _addmm_activation _batch_norm_no_update _log_softmax _native_batch_norm_legit addmv bucketize
    col2im dist grid_sampler_2d linalg_vector_norm narrow_copy
    native_batch_norm native_group_norm native_layer_norm permute_copy reflection_pad1d
    reflection_pad2d reflection_pad3d replication_pad1d replication_pad2d replication_pad3d
    unbind_copy upsample_bicubic2d upsample_bilinear2d upsample_trilinear3d view_copy
"""
"""PyTorch can decompose these, though by default it does not."""

_OWN: dict[Any, Callable[..., Any]] = {}


@cache
def decomposition_table() -> dict[Any, Callable[..., Any]]:
    """Core ATen's decompositions and some more, less those of the ops that are converted whole."""
    borrowed = get_decompositions([getattr(aten, name) for name in _BORROWED.split()])
    table = {**torch.export.default_decompositions().materialize(), **borrowed, **_OWN}
    return {op: function for op, function in table.items() if converter_for(op) is None}


def _decomposes(*ops: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        _OWN.update({op.default: function for op in ops})
        return function

    return register


_OWN |= {
    aten.copysign.Tensor: lambda x, y: torch.where(x.signbit() == y.signbit(), x, -x),
    aten.fmax.default: lambda x, y: torch.where((x >= y) | y.isnan(), x, y),
    aten.fmin.default: lambda x, y: torch.where((x <= y) | y.isnan(), x, y),
}


@_decomposes(aten.hypot)
def _hypot(x: Tensor, y: Tensor) -> Tensor:
    """By the ratio of the sides, since their squares may overflow or vanish."""
    longer = x.abs().maximum(y.abs())
    ratio = x.abs().minimum(y.abs()) / longer
    return torch.where(ratio.isnan(), longer, longer * (1 + ratio * ratio).sqrt())


# A pool in three dimensions is one over each plane, and then one across the planes.


def _steps(kernel: Sequence[int], stride: Sequence[int], *others: Any) -> list[list[int]]:
    lists = (
        [each] if isinstance(each, int) else each for each in (kernel, stride or kernel, *others)
    )
    return [list(each) * (3 // len(each)) for each in lists]


def _planes(x: Tensor) -> Tensor:
    return x.reshape(1, -1, *x.shape[-2:])


def _across(planes: Tensor, x: Tensor) -> Tensor:
    return planes.reshape(1, -1, x.shape[-3], planes.shape[-2:].numel())


@_decomposes(aten.max_pool3d_with_indices)
def _max_pool3d(
    x: Tensor,
    kernel: Sequence[int],
    stride: Sequence[int] = (),
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
) -> tuple[Tensor, Tensor]:
    steps, pool = _steps(kernel, stride, padding, dilation), aten.max_pool2d_with_indices
    planes, within = pool(_planes(x), *(step[1:] for step in steps), ceil_mode)
    deep = ([step[0], neutral] for step, neutral in zip(steps, (1, 1, 0, 1), strict=True))
    values, places = pool(_across(planes, x), *deep, ceil_mode)
    depths = places // values.shape[-1]
    indices = depths * x.shape[-2:].numel() + _across(within, x).gather(2, depths)
    shape = (*x.shape[:-3], -1, *planes.shape[-2:])
    return values.reshape(shape), indices.reshape(shape)


@_decomposes(aten.avg_pool3d)
def _avg_pool3d(
    x: Tensor,
    kernel: Sequence[int],
    stride: Sequence[int] = (),
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor: int | None = None,
) -> Tensor:
    steps, modes = _steps(kernel, stride, padding), (ceil_mode, count_include_pad)
    planes = aten.avg_pool2d(_planes(x), *(step[1:] for step in steps), *modes, divisor)
    deep = ([step[0], neutral] for step, neutral in zip(steps, (1, 1, 0), strict=True))
    values = aten.avg_pool2d(_across(planes, x), *deep, *modes, divisor and 1)
    return values.reshape(*x.shape[:-3], -1, *planes.shape[-2:])


def _windows(x: Tensor, dim: int, count: int) -> tuple[Tensor, Tensor, Tensor]:
    """`count` adaptive windows along `dim` and `dim + 1`; their places; which lie past their end.

    A short window repeats its last element.
    """
    size = x.shape[dim]
    longest = max(-(-(n + 1) * size // count) - n * size // count for n in range(count))
    n = torch.arange(count).view(count, *[1] * (x.ndim - dim))
    starts, stops = n * size // count, ((n + 1) * size + count - 1) // count
    places = starts + torch.arange(longest).view(-1, *starts.shape[2:])
    inside = places.minimum(stops - 1)
    windows = x if size % count == 0 else x.index_select(dim, inside.flatten())
    return windows.unflatten(dim, (count, longest)), inside, places >= stops


@_decomposes(aten._adaptive_avg_pool2d, aten._adaptive_avg_pool3d)
def _adaptive_avg_pool(x: Tensor, sizes: Sequence[int]) -> Tensor:
    if len(sizes) == 2 and x.shape[-2] % sizes[0] == x.shape[-1] % sizes[1] == 0:
        return functional.avg_pool2d(x, (x.shape[-2] // sizes[0], x.shape[-1] // sizes[1]))
    means = x.to(torch.promote_types(x.dtype, torch.float32))
    for dim, count in enumerate(sizes, x.ndim - len(sizes)):
        windows, _, is_past = _windows(means, dim, count)
        means = windows.masked_fill(is_past, 0).sum(dim + 1) / (~is_past).sum(1)
    return means.to(x.dtype)


@_decomposes(aten.adaptive_max_pool2d, aten.adaptive_max_pool3d)
def _adaptive_max_pool(x: Tensor, sizes: Sequence[int]) -> tuple[Tensor, Tensor]:
    space = x.shape[-len(sizes) :]
    indices = torch.arange(space.numel()).view(space).expand(x.shape)
    for dim, count in reversed(list(enumerate(sizes, x.ndim - len(sizes)))):
        x, best = _windows(x, dim, count)[0].max(dim + 1)
        indices = _windows(indices, dim, count)[0].gather(dim + 1, best.unsqueeze(dim + 1))
        indices = indices.squeeze(dim + 1)
    return x, indices


@_decomposes(aten._embedding_bag, aten._embedding_bag_forward_only)
def _embedding_bag(
    weight: Tensor,
    indices: Tensor,
    offsets: Tensor,
    scale_grad_by_freq: bool = False,
    mode: int = 0,
    sparse: bool = False,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int = -1,
) -> tuple[Tensor, ...]:
    """Only the first result means anything outside training."""
    bags, rows = len(offsets) - include_last_offset, functional.embedding(indices, weight)
    if per_sample_weights is not None:
        rows = rows * per_sample_weights[:, None]
    # What belongs to no bag goes to a spare one.
    owners = (torch.arange(len(indices))[:, None] >= offsets[1:]).sum(1)
    owners = owners.masked_fill(indices == padding_idx, bags)[:, None].expand_as(rows)
    totals = rows.new_zeros(bags + 1, rows.shape[1], dtype=torch.float32).scatter_reduce(
        0, owners, rows.float(), ("sum", "mean", "amax")[mode], include_self=False
    )
    return totals[:bags].to(weight.dtype), *(indices.new_empty(0) for _ in range(3))


def _distances(first: Tensor, second: Tensor, p: float) -> Tensor:
    return torch.linalg.vector_norm(first - second, p, dim=-1)


@_decomposes(aten._cdist_forward)
def _cdist(first: Tensor, second: Tensor, p: float, compute_mode: int | None) -> Tensor:
    return _distances(first.unsqueeze(-2), second.unsqueeze(-3), p)


@_decomposes(aten._pdist_forward)
def _pdist(x: Tensor, p: float = 2) -> Tensor:
    first, second = torch.triu_indices(len(x), len(x), 1)
    return _distances(x[first], x[second], p)


@_decomposes(aten.masked_scatter)
def _masked_scatter(x: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    places = (mask.expand_as(x).flatten().cumsum(0) - 1).clamp(min=0)
    return torch.where(mask, source.flatten().index_select(0, places).view(x.shape), x)


@_decomposes(aten.max_unpool2d, aten.max_unpool3d)
def _max_unpool(x: Tensor, indices: Tensor, sizes: Sequence[int], *_: Any) -> Tensor:
    start = -len(sizes)
    zeros = x.new_zeros(*x.shape[:start], *sizes)
    return zeros.flatten(start).scatter(-1, indices.flatten(start), x.flatten(start)).view_as(zeros)


@_decomposes(aten._trilinear)
def _trilinear(first: Tensor, second: Tensor, third: Tensor, *dims: Any) -> Tensor:
    """Each operand lacks the dimensions in its list, and the fourth list is summed over."""
    every = range(first.ndim + len(dims[0]))
    held = [[dim for dim in every if dim not in lacking] for lacking in dims[:4]]
    return torch.einsum(first, held[0], second, held[1], third, held[2], held[3])
