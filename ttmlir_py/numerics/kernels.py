"""The table of what each op computes, shared by the reference evaluator and the model device.

A kernel is found by the op's name without its dialect, so TTIR and TTNN ops of one name share it.
It takes the operands in declared order (None for an absent one) and then, as keywords, those of
the op's attributes that it names. It may also name `params`, all of them together, and `results`,
the `TensorSpec` of each result.

Floats arrive as float32 or float64 and the kernel keeps that precision: the caller rounds to the
result's type. Integers arrive in their own type and stay exact. A kernel never writes to an
operand, and returns one array or a tuple of them; an in-place op returns its first operand's
new value.
"""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from ttmlir_py.hardware.params import Params
from ttmlir_py.hardware.tensors import TensorSpec
from ttmlir_py.registry import Registry

Kernel = Callable[..., Any]

KERNELS = Registry[str, Kernel]("ttmlir_py.numerics.ops")
kernel = KERNELS.register


def bind_kernel(op: str, params: Params, results: tuple[TensorSpec, ...]) -> Kernel:
    """The op's kernel as a function of its operands alone."""
    function = KERNELS.entries[op]
    if not inspect.isfunction(function):
        return function
    offered = {**params, "params": params, "results": results}
    keywords = inspect.getfullargspec(function).kwonlyargs
    return partial(function, **{name: offered[name] for name in keywords if name in offered})


_MOVERS: set[Kernel] = set()


def moves(function: Kernel) -> Kernel:
    """Decorator for a kernel that only copies or picks elements, and works on any type.

    Its floats may arrive as bfloat16 and its results need no rounding, so no table is widened.
    """
    _MOVERS.add(function)
    return function


def only_moves(op: str) -> bool:
    return KERNELS.entries[op] in _MOVERS
