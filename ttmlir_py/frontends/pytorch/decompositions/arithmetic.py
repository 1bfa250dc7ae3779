"""Elementwise functions, distances and products."""

from typing import Any

import torch
from torch import Tensor

from ttmlir_py.frontends.pytorch.decompositions import aten, decomposes


@decomposes(aten.copysign.Tensor, aten.copysign.Scalar)
def _copysign(x: Tensor, sign: Tensor | float) -> Tensor:
    sign = sign if isinstance(sign, Tensor) else torch.full((), float(sign))
    return torch.where(x.signbit() == sign.signbit(), x, -x)


@decomposes(aten.fmax.default)
def _fmax(x: Tensor, y: Tensor) -> Tensor:
    return torch.where((x >= y) | y.isnan(), x, y)


@decomposes(aten.fmin.default)
def _fmin(x: Tensor, y: Tensor) -> Tensor:
    return torch.where((x <= y) | y.isnan(), x, y)


@decomposes(aten.ldexp.Tensor)
def _ldexp(x: Tensor, exponent: Tensor) -> Tensor:
    return x * exponent.exp2()


@decomposes(aten.hypot.default)
def _hypot(x: Tensor, y: Tensor) -> Tensor:
    """By the ratio of the sides, since their squares may overflow or vanish."""
    longer = x.abs().maximum(y.abs())
    ratio = x.abs().minimum(y.abs()) / longer
    return torch.where(ratio.isnan(), longer, longer * (1 + ratio * ratio).sqrt())


def _distances(first: Tensor, second: Tensor, p: float) -> Tensor:
    return torch.linalg.vector_norm(first - second, p, dim=-1)


@decomposes(aten._cdist_forward.default)
def _cdist(first: Tensor, second: Tensor, p: float, compute_mode: int | None) -> Tensor:
    return _distances(first.unsqueeze(-2), second.unsqueeze(-3), p)


@decomposes(aten._pdist_forward.default)
def _pdist(x: Tensor, p: float = 2) -> Tensor:
    first, second = torch.triu_indices(len(x), len(x), 1)
    return _distances(x[first], x[second], p)


@decomposes(aten._trilinear.default)
def _trilinear(first: Tensor, second: Tensor, third: Tensor, *dims: Any) -> Tensor:
    """Each operand lacks the dimensions in its list, and the fourth list is summed over."""
    every = range(first.ndim + len(dims[0]))
    held = [[dim for dim in every if dim not in lacking] for lacking in dims[:4]]
    return torch.einsum(first, held[0], second, held[1], third, held[2], held[3])


@decomposes(aten.addbmm.default)
def _addbmm(bias: Tensor, x: Tensor, y: Tensor, beta: float = 1, alpha: float = 1) -> Tensor:
    return torch.addmm(bias, x.transpose(0, 1).flatten(1), y.flatten(0, 1), beta=beta, alpha=alpha)
