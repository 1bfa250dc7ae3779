"""`grid_sample`. PyTorch's own decomposition casts floats to 64 bits, which takes the host."""

from functools import reduce
from itertools import product
from math import prod

import torch
from torch import Tensor
from torch.nn import functional

from ttmlir_py.frontends.pytorch.decompositions import aten, decomposes

_LINEAR, _NEAREST = 0, 1
_ZEROS, _REFLECTION = 0, 2
_CUBIC_SLOPE = -0.75


@decomposes(aten.grid_sampler_2d.default, aten.grid_sampler_3d.default)
def _grid_sample(x: Tensor, grid: Tensor, mode: int, padding: int, align_corners: bool) -> Tensor:
    batch, channels, *sizes = x.shape
    pixels = x.flatten(2).mT.flatten(0, 1)
    starts = torch.arange(batch, dtype=torch.int32)[:, None] * prod(sizes)
    axes = []
    for dim, coordinates in enumerate(reversed(grid.float().flatten(1, -2).unbind(-1))):
        size, stride = sizes[dim], prod(sizes[dim + 1 :])
        taps = _taps(coordinates, size, mode, padding, align_corners)
        inside = [((place >= 0) & (place < size), place, weight) for place, weight in taps]
        axes.append([(p.where(i, 0).int() * stride, w.where(i, 0)) for i, p, w in inside])
    terms = []
    for corner in product(*axes):
        offsets, weights = zip(*corner, strict=True)
        rows = functional.embedding(sum(offsets, starts), pixels)
        terms.append(rows * reduce(torch.mul, weights).unsqueeze(-1))
    return sum(terms[1:], terms[0]).mT.reshape(batch, channels, *grid.shape[1:-1]).to(x.dtype)


def _taps(
    coordinates: Tensor, size: int, mode: int, padding: int, align_corners: bool
) -> list[tuple[Tensor, Tensor]]:
    """The pixels along one dimension that each sample reads, and their weights."""
    first, span = (0, size - 1) if align_corners else (-0.5, size)

    def padded(places: Tensor) -> Tensor:
        if padding == _REFLECTION and span:
            places = first + span - ((places - first) % (2 * span) - span).abs()
        return places if padding == _ZEROS else places.clamp(0, size - 1)

    places = (coordinates + 1) * (span / 2) + first
    if mode == _NEAREST:
        return [(padded(places).round(), torch.ones_like(places))]
    places = padded(places) if mode == _LINEAR else places
    low = places.floor()
    rest = places - low
    if mode == _LINEAR:
        return [(low, 1 - rest), (low + 1, rest)]
    weights = _far(rest + 1), _near(rest), _near(1 - rest), _far(2 - rest)
    return [(padded(low + step), weight) for step, weight in enumerate(weights, -1)]


def _near(distance: Tensor) -> Tensor:
    """Keys' cubic kernel within one pixel."""
    return ((_CUBIC_SLOPE + 2) * distance - (_CUBIC_SLOPE + 3)) * distance * distance + 1


def _far(distance: Tensor) -> Tensor:
    """The same from one pixel to two."""
    return (((distance - 5) * distance + 8) * distance - 4) * _CUBIC_SLOPE
