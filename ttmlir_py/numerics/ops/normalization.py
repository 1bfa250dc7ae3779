"""Softmax and the normalisations."""

import numpy as np

from ttmlir_py.numerics import sums
from ttmlir_py.numerics.dtypes import Array, as_real
from ttmlir_py.numerics.kernels import kernel

_VECTOR_LANES = 16
"""`einsum` keeps about so many running sums along a row."""


@kernel("softmax")
def softmax(x: Array, *, dimension: int) -> Array:
    x = as_real(x)
    powers = x - x.max(dimension, keepdims=True, initial=-np.inf)
    np.exp(powers, out=powers)
    powers /= sums.total(powers, dimension)
    return powers


def _rows(x: Array, normalized_shape: tuple[int, ...]) -> Array:
    """Without `normalized_shape`, as in TTNN, a row is the last dimension."""
    return _flattened(x, x.shape[: -max(1, len(normalized_shape))])


def _flattened(x: Array, leading: tuple[int, ...]) -> Array:
    """The rows are contiguous, which NumPy needs to sum long ones accurately."""
    return np.ascontiguousarray(as_real(x)).reshape(*leading, -1)


def _unit_rms(rows: Array, epsilon: float) -> Array:
    running = sums.running_type(rows.dtype, rows.shape[-1] // _VECTOR_LANES)
    mean_square = np.einsum("...i,...i->...", rows, rows, dtype=running)[..., None] / rows.shape[-1]
    return rows * ((mean_square + epsilon) ** -0.5).astype(rows.dtype)


def _standardized(rows: Array, epsilon: float) -> Array:
    return _unit_rms(rows - rows.mean(-1, keepdims=True), epsilon)


def _affine(x: Array, weight: Array | None, bias: Array | None, shape: tuple[int, ...]) -> Array:
    """Scales and shifts `x` in place, by operands that are given `shape`."""
    if weight is not None:
        x *= weight.reshape(shape)
    if bias is not None:
        x += bias.reshape(shape)
    return x


def _along(x: Array, dim: int) -> tuple[int, ...]:
    return (-1, *[1] * (x.ndim - 1 - dim))


@kernel("layer_norm")
def layer_norm(
    x: Array,
    weight: Array | None,
    bias: Array | None,
    *,
    epsilon: float,
    normalized_shape: tuple[int, ...] = (),
) -> Array:
    rows = _standardized(_rows(x, normalized_shape), epsilon)
    return _affine(rows, weight, bias, (-1,)).reshape(x.shape)


@kernel("rms_norm")
def rms_norm(
    x: Array,
    weight: Array | None,
    bias: Array | None,
    *,
    epsilon: float,
    normalized_shape: tuple[int, ...] = (),
) -> Array:
    rows = _unit_rms(_rows(x, normalized_shape), epsilon)
    return _affine(rows, weight, bias, (-1,)).reshape(x.shape)


@kernel("group_norm")
def group_norm(
    x: Array,
    _mask: Array | None,
    weight: Array | None,
    bias: Array | None,
    *,
    num_groups: int,
    epsilon: float,
    channel_dim: int,
) -> Array:
    place = min(channel_dim, 1)
    planes = np.moveaxis(x, channel_dim, place)
    groups = _standardized(_flattened(planes, (*planes.shape[:place], num_groups)), epsilon)
    normal = np.moveaxis(groups.reshape(planes.shape), place, channel_dim)
    return _affine(normal, weight, bias, _along(x, channel_dim))


@kernel("batch_norm_inference")
def batch_norm_inference(
    x: Array,
    scale: Array,
    offset: Array,
    mean: Array,
    variance: Array,
    *,
    epsilon: float,
    dimension: int,
) -> Array:
    shape = _along(x, dimension)
    factor = scale.ravel() / np.sqrt(variance.ravel() + epsilon)
    return _affine(as_real(x) - mean.reshape(shape), factor, offset, shape)
