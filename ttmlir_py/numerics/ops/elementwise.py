"""What elementwise ops compute."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.params import Config
from ttmlir_py.hardware.tensors import TensorSpec
from ttmlir_py.numerics.dtypes import Array, as_real, compute_dtype, numpy_dtype
from ttmlir_py.numerics.kernels import KERNELS, Kernel, kernel
from ttmlir_py.numerics.ops.activations import activate_all


def _erf(x: Array) -> Array:
    from scipy.special import erf

    return erf(x)


def _erfc(x: Array) -> Array:
    from scipy.special import erfc

    return erfc(x)


def _of_reals(function: Kernel, *operands: Array) -> Array:
    """Integers are taken as float32, as in PyTorch: that decides whether `erf(4)` reaches 1."""
    return function(*(x.astype(np.float32) if _are_integers(x) else x for x in operands))


def _of_bits(function: Kernel, *operands: Array) -> Array:
    """Floats are taken as the integers that they hold."""
    return function(*(x if _are_integers(x) else x.astype(np.int32) for x in operands))


def _of_numbers(function: Kernel, *operands: Array) -> Array:
    """For the functions that NumPy does not apply to booleans."""
    return function(*(x.astype(np.int8) if x.dtype == np.bool_ else x for x in operands))


def _rounded(function: Kernel, x: Array) -> Array:
    return x if _are_integers(x) else function(x)


def _are_integers(*arrays: Array) -> bool:
    return all(array.dtype.kind in "biu" for array in arrays)


_REAL_FUNCTIONS: dict[str, Kernel] = {
    "acos": np.arccos,
    "asin": np.arcsin,
    "asinh": np.arcsinh,
    "atan": np.arctan,
    "cbrt": np.cbrt,
    "cos": np.cos,
    "erf": _erf,
    "erfc": _erfc,
    "exp": np.exp,
    "exp2": np.exp2,
    "expm1": np.expm1,
    "log": np.log,
    "log1p": np.log1p,
    "reciprocal": np.reciprocal,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sin": np.sin,
    "sqrt": np.sqrt,
    "tan": np.tan,
    "tanh": np.tanh,
}
_UNARY: dict[str, Kernel] = {
    **{name: partial(_of_reals, function) for name, function in _REAL_FUNCTIONS.items()},
    "abs": np.abs,
    "bitwise_not": partial(_of_bits, np.invert),
    "ceil": partial(_rounded, np.ceil),
    "floor": partial(_rounded, np.floor),
    "frac": partial(_of_numbers, lambda x: x - _rounded(np.trunc, x)),
    "isfinite": np.isfinite,
    "logical_not": np.logical_not,
    "neg": partial(_of_numbers, np.negative),
    "round": partial(_rounded, np.rint),
    "sign": partial(_of_numbers, np.sign),
    "signbit": np.signbit,
    "square": np.square,
    "trunc": partial(_rounded, np.trunc),
}


def _divide(lhs: Array, rhs: Array) -> Array:
    if not _are_integers(lhs, rhs):
        return lhs / rhs
    return (lhs - np.fmod(lhs, rhs)) // rhs


def _power(base: Array, exponent: Array) -> Array:
    if not _are_integers(base, exponent):
        return np.power(base, exponent)
    # Of the reciprocals of integers, only those of 1 and -1 do not round to zero.
    is_negative = exponent < 0
    power = np.power(base, np.where(is_negative, exponent % 2, exponent))
    return np.where(is_negative & (np.abs(base) != 1), 0, power)


def _shift(function: Kernel, lhs: Array, rhs: Array) -> Array:
    """In the type of `lhs`, whatever that of the amount."""
    width = 8 * lhs.itemsize
    return function(lhs, np.minimum(rhs.astype(np.uint64), width).astype(lhs.dtype))


def _logical_right_shift(lhs: Array, rhs: Array) -> Array:
    unsigned = np.dtype(f"u{lhs.itemsize}")
    return np.asarray(lhs.view(unsigned) >> rhs.astype(unsigned)).view(lhs.dtype)


_subtract = partial(_of_numbers, np.subtract)
_BINARY: dict[str, Kernel] = {
    "add": np.add,
    "atan2": partial(_of_reals, np.arctan2),
    "bitwise_and": partial(_of_bits, np.bitwise_and),
    "bitwise_or": partial(_of_bits, np.bitwise_or),
    "bitwise_xor": partial(_of_bits, np.bitwise_xor),
    "div": _divide,
    "divide": _divide,
    "eq": np.equal,
    "ge": np.greater_equal,
    "gt": np.greater,
    "le": np.less_equal,
    "logical_and": np.logical_and,
    "logical_left_shift": partial(_shift, np.left_shift),
    "logical_or": np.logical_or,
    "logical_right_shift": partial(_shift, _logical_right_shift),
    "logical_xor": np.logical_xor,
    "lt": np.less,
    "maximum": np.maximum,
    "minimum": np.minimum,
    "multiply": np.multiply,
    "ne": np.not_equal,
    "pow": _power,
    "pow_tensor": _power,
    "remainder": np.remainder,
    "right_shift": partial(_shift, np.right_shift),
    "subtract": _subtract,
}
_TAKE_RESULT_TYPE = {np.add, _subtract, np.multiply, _divide, _power}
"""Functions of integers whose value depends on the type that they are computed in."""


def _widened(result: TensorSpec, *operands: Array) -> tuple[Array, ...]:
    if not _are_integers(*operands):
        return operands
    common = np.result_type(*(x.dtype for x in operands), compute_dtype(result.dtype))
    return tuple(x.astype(common, copy=False) for x in operands)


def _widening_kernel(function: Kernel) -> Kernel:
    def run(x: Array, *, results: tuple[TensorSpec, ...] = ()) -> Array:
        """Fused into another op, it has no result of its own."""
        return function(*_widened(results[0], x)) if results else function(x)

    return run


def _binary_kernel(function: Callable[[Array, Array], Array]) -> Kernel:
    def run(
        lhs: Array,
        rhs: Array,
        *,
        results: tuple[TensorSpec, ...],
        activations: tuple[Config, ...] = (),
        input_tensor_a_activations: tuple[Config, ...] = (),
        input_tensor_b_activations: tuple[Config, ...] = (),
    ) -> Array:
        if function in _TAKE_RESULT_TYPE:
            lhs, rhs = _widened(results[0], lhs, rhs)
        lhs = activate_all(lhs, input_tensor_a_activations)
        rhs = activate_all(rhs, input_tensor_b_activations)
        return activate_all(function(lhs, rhs), activations, overwrite=True)

    return run


for _name, _function in _UNARY.items():
    KERNELS.add(_name, _widening_kernel(_function) if _name in ("abs", "neg") else _function)
for _name, _function in _BINARY.items():
    KERNELS.add(_name, _binary_kernel(_function))


@kernel("pow_scalar")
def pow_scalar(lhs: Array, *, rhs: float) -> Array:
    return _power(lhs, np.asarray(rhs, lhs.dtype))


@kernel("where")
def where(condition: Array, chosen: Array, other: Array) -> Array:
    return np.where(condition != 0, chosen, other)


@kernel("clamp_scalar")
def clamp_scalar(x: Array, *, min: float = -np.inf, max: float = np.inf) -> Array:
    if x.dtype.kind in "iu":
        limits = np.iinfo(x.dtype)
        min, max = (int(sorted((limits.min, bound, limits.max))[1]) for bound in (min, max))
    return np.clip(x, min, max)


@kernel("clamp_tensor")
def clamp_tensor(x: Array, least: Array, most: Array) -> Array:
    return np.minimum(np.maximum(x, least), most)


@kernel("typecast")
def typecast(x: Array, *, results: tuple[TensorSpec, ...]) -> Array:
    dtype = results[0].dtype
    if dtype.is_float:
        return as_real(x)
    return x.astype(numpy_dtype(dtype), copy=False)


@kernel("bitcast_convert")
def bitcast_convert(x: Array, *, results: tuple[TensorSpec, ...]) -> Array:
    target = results[0].dtype
    if not _are_integers(x):
        if target.is_float:  # The compiler takes no other pair of floats than two of one type.
            return x
        # A float arrives widened.
        stored = {16: DataType.BF16, 32: DataType.F32, 64: DataType.F64}[target.bits]
        x = x.astype(numpy_dtype(stored), copy=False)
    return x.view(numpy_dtype(target)).astype(compute_dtype(target), copy=False)
