"""Sums whose terms nearly cancel. A device's error follows the terms, not what is left."""

from collections.abc import Sequence
from math import sqrt

import numpy as np

from ttmlir_py.dialects import ttir
from ttmlir_py.numerics.comparison import finite_rms
from ttmlir_py.numerics.dtypes import Array
from ttmlir_py.passes.reference.steps import Step

PRODUCTS = (ttir.DotGeneralOp, ttir.MatrixProduct, ttir.ConvolutionOp)

_FEW = 64
"""More results than this do not all cancel by chance."""
_CANCELLED = 2
"""Terms this many times the result have cancelled."""


def size_of_terms(step: Step, operands: Sequence[Array | None], result: Array) -> float:
    """The RMS that `result` would have with terms of random signs; 0 unless it is far smaller."""
    size = _uncancelled(step, operands, result.size) if result.size else 0.0
    return size if size and size > _CANCELLED * finite_rms(result) else 0.0


def _uncancelled(step: Step, operands: Sequence[Array | None], count: int) -> float:
    cls, present = step.op_class, [array for array in operands if array is not None]
    if cls is ttir.SumOp:
        return finite_rms(present[0]) * sqrt(present[0].size / count)
    if cls in (ttir.MeanOp, ttir.GlobalAvgPool2dOp):
        return finite_rms(present[0]) / sqrt(max(present[0].size / count, 1))
    if count > _FEW:
        return 0.0
    if cls is ttir.GeluOp:  # x / 2 + x / 2 * erf
        return finite_rms(present[0]) / sqrt(2)
    if cls in (ttir.AddOp, ttir.SubtractOp):
        return sqrt(sum(finite_rms(array) ** 2 for array in present))
    if issubclass(cls, PRODUCTS):
        squares = [a if a is None else np.square(a, dtype=np.float64) for a in operands]
        return sqrt(finite_rms(step.compute(squares)[0]))
    return 0.0
