"""Activation functions, alone or fused into another call."""

from collections.abc import Callable, Iterable
from math import pi, sqrt

import numpy as np

from ttmlir_py.hardware.params import Config
from ttmlir_py.numerics.dtypes import Array, as_real
from ttmlir_py.numerics.kernels import KERNELS, kernel

_GELU_CUBIC = 0.044715
_GELU_TANH_SCALE = sqrt(2 / pi)
_BLOCK = 1 << 14

# The normal distribution's tail, to 7.5e-8: Abramowitz and Stegun, formula 26.2.17.
_TAIL_RATE = 0.2316419
_TAIL_SERIES = [
    term / sqrt(2 * pi)
    for term in (0.319381530, -0.356563782, 1.781477937, -1.821255978, 1.330274429)
]
_TAIL_END = 12.0
"""Beyond this the tail is nothing, and its arithmetic would slow down among denormals."""

# The vendor's names for fused functions, where they are not those of ops.
_OP_NAMES = {"recip": "reciprocal", "clamp_tss": "clamp_scalar"}


def activate(x: Array, activation: Config | str | None, overwrite: bool = False) -> Array:
    """`x` through a `#ttnn.unary_with_param`, or through the unary op of that name.

    With `overwrite`, the memory of `x` may be used for the result.
    """
    if activation is None:
        return x
    if isinstance(activation, str):
        name, values = activation, ()
    else:
        name, values = activation["op_type"], activation.get("params") or ()
    function = KERNELS.entries[_OP_NAMES.get(name, name)]
    if overwrite and function is relu:
        return _rectified(x, x)
    # Values that the kernel has no keyword for choose among the vendor's approximations.
    keywords = getattr(function, "__kwdefaults__", None) or ()
    return function(x, **dict(zip(keywords, values, strict=False)))


def activate_all(x: Array, activations: Iterable[Config], overwrite: bool = False) -> Array:
    for activation in activations:
        x = activate(np.asarray(x), activation, overwrite)
    return x


def biased(sums: Array, bias: Array | None) -> Array:
    """Adds in place where it can, so `sums` must be the kernel's own array."""
    if bias is None:
        return sums
    fits = bias.dtype == sums.dtype and np.broadcast_shapes(sums.shape, bias.shape) == sums.shape
    return np.add(sums, bias, out=sums if fits else None)


@kernel("relu")
def relu(x: Array) -> Array:
    return _rectified(x, None)


def _rectified(x: Array, out: Array | None) -> Array:
    if x.dtype.kind == "f":
        return np.clip(x, 0, np.inf, out=out)  # Thrice as fast as `maximum` with a scalar.
    return np.maximum(x, x.dtype.type(0), out=out)


@kernel("relu6")
def relu6(x: Array) -> Array:
    return np.clip(x, 0, 6)


@kernel("leaky_relu")
def leaky_relu(x: Array, *, parameter: float = 0.01) -> Array:
    return np.where(x > 0, x, x * parameter)


@kernel("sigmoid")
def sigmoid(x: Array) -> Array:
    return 1 / _one_plus_exp_of_negative(x)


@kernel("silu")
def silu(x: Array) -> Array:
    return x / _one_plus_exp_of_negative(x)


def _one_plus_exp_of_negative(x: Array) -> Array:
    result = np.asarray(-as_real(x))
    np.exp(result, out=result)
    result += 1
    return result


@kernel("hardsigmoid")
def hardsigmoid(x: Array) -> Array:
    return np.clip(x / 6 + 0.5, 0, 1)


def _in_blocks(step: Callable[[Array, Array], None], x: Array) -> Array:
    """Runs `step(source, result)` over pieces small enough that its passes stay in the cache."""
    source = as_real(x).reshape(-1)
    result = np.empty_like(source)
    for start in range(0, source.size, _BLOCK):
        step(source[start : start + _BLOCK], result[start : start + _BLOCK])
    return result.reshape(x.shape)


@kernel("gelu")
def gelu(x: Array) -> Array:
    if x.dtype == np.float32:
        return _in_blocks(_gelu_of_singles, x)
    return x * _normal_distribution(as_real(x))


def _gelu_of_singles(x: Array, result: Array) -> None:
    """`relu(x) - abs(x) * tail(abs(x))`, which is faster than SciPy."""
    size = np.minimum(np.abs(x), _TAIL_END)
    t = 1 / (1 + _TAIL_RATE * size)
    tail = np.exp(-0.5 * size * size)
    series = t * _TAIL_SERIES[-1]
    for coefficient in _TAIL_SERIES[-2::-1]:
        series += coefficient
        series *= t
    tail *= series
    tail *= size
    np.maximum(x, 0, out=result)
    result -= tail


def _normal_distribution(x: Array) -> Array:
    from scipy.special import ndtr

    return ndtr(x)


@kernel("gelu_tanh")
def gelu_tanh(x: Array) -> Array:
    return _in_blocks(_gelu_by_tangent, x)


def _gelu_by_tangent(x: Array, result: Array) -> None:
    np.multiply(0.5 * x, 1 + _gelu_tangent(x), out=result)


def _gelu_tangent(x: Array) -> Array:
    return np.tanh(_GELU_TANH_SCALE * x * (1 + _GELU_CUBIC * x * x))


@kernel("gelu_bw")
def gelu_backward(gradient: Array, x: Array, *, approximate: str) -> Array:
    x = as_real(x)
    if approximate == "none":
        return gradient * (_normal_distribution(x) + x * np.exp(-x * x / 2) / sqrt(2 * pi))
    inner = _gelu_tangent(x)
    slope = _GELU_TANH_SCALE * (1 + 3 * _GELU_CUBIC * x * x)
    return gradient * (1 + inner + x * (1 - inner * inner) * slope) / 2


@kernel("mish")
def mish(x: Array) -> Array:
    return x * np.tanh(np.log1p(np.exp(as_real(x))))


@kernel("softsign")
def softsign(x: Array) -> Array:
    return x / (1 + np.abs(as_real(x)))


@kernel("selu")
def selu(
    x: Array, *, scale: float = 1.0507009873554805, alpha: float = 1.6732632423543772
) -> Array:
    return scale * np.where(x > 0, x, alpha * np.expm1(as_real(x)))
