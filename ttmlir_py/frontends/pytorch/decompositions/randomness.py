"""Random numbers, from uniform and normal ones."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ttmlir_py.frontends.pytorch.decompositions import aten, decomposes


@decomposes(aten.exponential.default)
def _exponential(like: Tensor, lambd: float = 1, **_: Any) -> Tensor:
    """Never zero, since callers divide by it or take its logarithm."""
    return (-(-torch.rand(like.shape)).log1p().clamp(max=-(2.0**-25)) / lambd).to(like.dtype)


@decomposes(aten.multinomial.default)
def _multinomial(weights: Tensor, count: int, replacement: bool = False, **_: Any) -> Tensor:
    """A race, in which each choice takes an exponential time at the rate of its weight."""
    rates = weights.float()
    if replacement or count == 1:
        rates = rates.unsqueeze(-2).expand(*rates.shape[:-1], count, -1)
        return (rates / _exponential(rates)).argmax(-1)
    return (rates / _exponential(rates)).topk(count).indices


@decomposes(aten.randint.low)
def _randint(low: int, high: int, size: Sequence[int], dtype: Any = None, **_: Any) -> Any:
    if high - low > 1 << 16:  # A float32 has too few bits to make so many equally likely.
        return NotImplemented
    steps = (torch.rand(size) * (high - low)).long().clamp(max=high - low - 1)
    return (steps + low).to(dtype or torch.int64)


@decomposes(aten.randint.default)
def _randint_below(high: int, size: Sequence[int], **options: Any) -> Any:
    return _randint(0, high, size, **options)


@decomposes(aten.normal_functional.default)
def _normal_like(like: Tensor, mean: float = 0, std: float = 1, **_: Any) -> Tensor:
    return torch.randn_like(like) * std + mean


@decomposes(aten.normal.Tensor_Tensor, aten.normal.Tensor_float, aten.normal.float_Tensor)
def _normal(mean: Any, std: Any = 1, **_: Any) -> Tensor:
    return torch.randn_like(mean + std) * std + mean
