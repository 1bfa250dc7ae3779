"""Pools that TTIR lacks. One in three dimensions is one over each plane, and one across them."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from ttmlir_py.frontends.pytorch.decompositions import aten, decomposes


def _steps(kernel: Sequence[int], stride: Sequence[int], *others: Any) -> list[list[int]]:
    lists = (
        [each] if isinstance(each, int) else each for each in (kernel, stride or kernel, *others)
    )
    return [list(each) * (3 // len(each)) for each in lists]


def _planes(x: Tensor) -> Tensor:
    return x.reshape(1, -1, *x.shape[-2:])


def _across(planes: Tensor, x: Tensor) -> Tensor:
    return planes.reshape(1, -1, x.shape[-3], planes.shape[-2:].numel())


@decomposes(aten.max_pool3d_with_indices.default)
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


@decomposes(aten.avg_pool3d.default)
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


@decomposes(aten._adaptive_avg_pool2d.default, aten._adaptive_avg_pool3d.default)
def _adaptive_avg_pool(x: Tensor, sizes: Sequence[int]) -> Tensor:
    if len(sizes) == 2 and x.shape[-2] % sizes[0] == x.shape[-1] % sizes[1] == 0:
        return functional.avg_pool2d(x, (x.shape[-2] // sizes[0], x.shape[-1] // sizes[1]))
    means = x.to(torch.promote_types(x.dtype, torch.float32))
    for dim, count in enumerate(sizes, x.ndim - len(sizes)):
        windows, _, is_past = _windows(means, dim, count)
        means = windows.masked_fill(is_past, 0).sum(dim + 1) / (~is_past).sum(1)
    return means.to(x.dtype)


@decomposes(aten.adaptive_max_pool2d.default, aten.adaptive_max_pool3d.default)
def _adaptive_max_pool(x: Tensor, sizes: Sequence[int]) -> tuple[Tensor, Tensor]:
    space = x.shape[-len(sizes) :]
    indices = torch.arange(space.numel()).view(space).expand(x.shape)
    for dim, count in reversed(list(enumerate(sizes, x.ndim - len(sizes)))):
        x, best = _windows(x, dim, count)[0].max(dim + 1)
        indices = _windows(indices, dim, count)[0].gather(dim + 1, best.unsqueeze(dim + 1))
        indices = indices.squeeze(dim + 1)
    return x, indices


@decomposes(aten.max_unpool2d.default, aten.max_unpool3d.default)
def _max_unpool(x: Tensor, indices: Tensor, sizes: Sequence[int], *_: Any) -> Tensor:
    start = -len(sizes)
    zeros = x.new_zeros(*x.shape[:start], *sizes)
    return zeros.flatten(start).scatter(-1, indices.flatten(start), x.flatten(start)).view_as(zeros)
