"""Seeded inputs that make a run meaningful: indices in range, weights that keep a model finite."""

from collections.abc import Iterable
from math import ceil, floor, inf, prod

import numpy as np
from numpy.random import Generator

from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.tensors import Shape
from ttmlir_py.numerics.dtypes import Array, numpy_dtype
from ttmlir_py.runtime.domains import ANY, Domain, argument_domains
from ttmlir_py.schemas.records import Binary, Function, Port

_PERIOD = 1_048_573
"""Larger tensors repeat after this many elements. It is prime, so their rows still differ."""
_INTEGER_SPAN = 100
_FLOAT_SPAN = 2.0


def generate_inputs(binary: Binary, function: str, seed: int = 0) -> list[Array]:
    """An array for each argument of the named function, in its declared type."""
    return inputs_for(binary.function(function), seed, binary.functions)


def inputs_for(function: Function, seed: int = 0, callees: Iterable[Function] = ()) -> list[Array]:
    domains = argument_domains(function, {callee.name: callee for callee in callees})
    return [
        _argument(np.random.default_rng([seed, index]), port, domain)
        for index, (port, domain) in enumerate(zip(function.inputs, domains, strict=True))
    ]


def _argument(random: Generator, port: Port, domain: Domain) -> Array:
    shape, dtype = port.spec.shape, port.declared
    if dtype.is_float or not (domain.is_mask or "mask" in port.name.lower()):
        return random_array(random, shape, dtype, domain)
    mask = np.asarray(random.random(shape) < 0.9)
    if shape:
        mask[..., :1] = True  # A row that attends to nothing has no softmax.
    return mask.astype(numpy_dtype(dtype))


def random_array(random: Generator, shape: Shape, dtype: DataType, domain: Domain = ANY) -> Array:
    size = prod(shape)
    count = min(size, _PERIOD)
    if dtype.is_float:
        values = _floats(random, count, domain)
    elif dtype is DataType.BOOL:
        values = random.integers(0, 2, count)
    else:
        values = _integers(random, count, np.iinfo(numpy_dtype(dtype)), domain)
    return np.resize(values.astype(numpy_dtype(dtype)), size).reshape(shape)


def _floats(random: Generator, count: int, domain: Domain) -> Array:
    if domain.low == -inf:
        return random.standard_normal(count, np.float32) * np.float32(domain.scale)
    if domain.low == 0 and domain.high < inf:
        # Indices that are held as floats.
        return random.integers(0, min(int(domain.high), _INTEGER_SPAN), count, endpoint=True)
    high = domain.high if domain.high < inf else domain.low + _FLOAT_SPAN
    return random.uniform(domain.low, high, count)


def _integers(random: Generator, count: int, limits: np.iinfo, domain: Domain) -> Array:
    high = min(floor(domain.high) if domain.high < inf else _INTEGER_SPAN, limits.max)
    low = min(max(ceil(domain.low) if domain.low > -inf else -_INTEGER_SPAN, limits.min), high)
    if domain.distinct:
        # With too few values to go round, any run of neighbours is still distinct.
        span = high - low + 1
        return low + np.resize(random.choice(span, min(span, count), replace=False), count)
    return random.integers(low, high, count, endpoint=True)
