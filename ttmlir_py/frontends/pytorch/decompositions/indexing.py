"""Reads and writes at places that a tensor gives."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from ttmlir_py.frontends.pytorch.decompositions import aten, decomposes


@decomposes(aten._embedding_bag.default, aten._embedding_bag_forward_only.default)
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


@decomposes(aten.masked_scatter.default)
def _masked_scatter(x: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    x, mask = torch.broadcast_tensors(x, mask)
    places = (mask.flatten().cumsum(0) - 1).clamp(min=0)
    return torch.where(mask, source.flatten().index_select(0, places).view(x.shape), x)


@decomposes(aten.index_reduce.default)
def _index_reduce(
    x: Tensor, dim: int, index: Tensor, new: Tensor, kind: str, include_self: bool = True
) -> Tensor:
    index = index.view([-1 if each == dim % x.ndim else 1 for each in range(x.ndim)])
    return x.scatter_reduce(dim, index.expand_as(new), new, kind, include_self=include_self)


@decomposes(aten.repeat_interleave.Tensor)
def _repeated_places(counts: Tensor, output_size: int | None = None) -> Any:
    if output_size is None:
        return NotImplemented
    return (torch.arange(output_size)[:, None] >= counts.cumsum(0)).sum(1).to(counts.dtype)
