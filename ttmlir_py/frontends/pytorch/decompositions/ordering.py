"""Searches, medians, histograms and running extremes."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ttmlir_py.frontends.pytorch.decompositions import aten, decomposes


@decomposes(aten.searchsorted.Tensor)
def _searchsorted(
    ordered: Tensor,
    values: Tensor,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    """A binary search that finds each bit of the answers in turn."""
    ordered = ordered if sorter is None else ordered.gather(-1, sorter)
    sought, size = values.flatten() if ordered.ndim == 1 else values, ordered.shape[-1]
    counts = torch.zeros_like(sought, dtype=torch.int64)
    for bit in reversed(range(size.bit_length())):
        further = counts + (1 << bit)
        last = ordered.gather(-1, further.clamp(max=size) - 1)
        is_past = last > sought if right or side == "right" else last >= sought
        counts = torch.where(is_past | (further > size), counts, further)
    return counts.view(values.shape).to(torch.int32 if out_int32 else torch.int64)


@decomposes(aten.median.dim)
def _median_along(x: Tensor, dim: int, keepdim: bool = False) -> tuple[Tensor, Tensor]:
    """The lower of two middle elements; or NaN, if there is one."""
    lines = torch.atleast_1d(x)
    values, places = (each.narrow(dim, (lines.shape[dim] - 1) // 2, 1) for each in lines.sort(dim))
    if x.is_floating_point():
        has_nan, first_nan = lines.isnan().int().max(dim, keepdim=True)
        values = values.masked_fill(has_nan > 0, torch.nan)
        places = torch.where(has_nan > 0, first_nan, places)
    return (values, places) if keepdim and x.ndim else (values.squeeze(dim), places.squeeze(dim))


@decomposes(aten.median.default)
def _median(x: Tensor) -> Tensor:
    return _median_along(x.flatten(), 0)[0]


@decomposes(aten.histc.default)
def _histc(x: Tensor, bins: int = 100, min: float = 0, max: float = 0) -> Any:
    if min == max:  # The range is then the data's.
        return NotImplemented
    values = x.flatten().float()
    places = ((values - min) * bins / (max - min)).floor().clamp(max=bins - 1)
    is_inside = (values >= min) & (values <= max)
    return ((places == torch.arange(bins)[:, None]) & is_inside).sum(1).to(x.dtype)


def _scan(parts: list[Tensor], dim: int, join: Callable[..., list[Tensor]]) -> list[Tensor]:
    """Each step joins every element with the one that is twice as far back as before."""
    size = parts[0].shape[dim] if parts[0].ndim else 0
    for step in (1 << n for n in range(max(size - 1, 0).bit_length())):
        sides = (each.narrow(dim, start, size - step) for start in (0, step) for each in parts)
        pairs = zip(parts, join(*sides), strict=True)
        parts = [torch.cat([old.narrow(dim, 0, step), new], dim) for old, new in pairs]
    return parts


def _running_best(x: Tensor, dim: int, is_as_good: Callable[..., Tensor]) -> tuple[Tensor, ...]:
    def join(old: Tensor, old_place: Tensor, new: Tensor, new_place: Tensor) -> list[Tensor]:
        wins = is_as_good(new, old) | new.isnan()
        return [torch.where(wins, new, old), torch.where(wins, new_place, old_place)]

    places = torch.ones(x.shape, dtype=torch.int64).cumsum(dim) - 1
    return tuple(_scan([x.clone(), places], dim, join))


@decomposes(aten.cummax.default)
def _cummax(x: Tensor, dim: int) -> tuple[Tensor, ...]:
    return _running_best(x, dim, torch.ge)


@decomposes(aten.cummin.default)
def _cummin(x: Tensor, dim: int) -> tuple[Tensor, ...]:
    return _running_best(x, dim, torch.le)


@decomposes(aten.logcumsumexp.default)
def _logcumsumexp(x: Tensor, dim: int) -> Tensor:
    wide = x.to(torch.promote_types(x.dtype, torch.float32), copy=True)
    return _scan([wide], dim, lambda old, new: [torch.logaddexp(old, new)])[0].to(x.dtype)
