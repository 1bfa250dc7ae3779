"""Functions of CHLO that TTIR lacks, in terms of those that it has. Steps are held in f32."""

import math
from collections.abc import Sequence

from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir
from ttmlir_py.frontends.stablehlo.conversion import HloBuilder, converts

# M. Giles, "Approximating the erfinv function" (2010), single precision. Highest power first.
_ERF_INV_CENTRE = (
    *(2.81022636e-08, 3.43273939e-07, -3.5233877e-06, -4.39150654e-06, 0.00021858087),
    *(-0.00125372503, -0.00417768164, 0.246640727, 1.50140941),
)
_ERF_INV_TAILS = (
    *(-0.000200214257, 0.000100950558, 0.00134934322, -0.00367342844, 0.00573950773),
    *(-0.0076224613, 0.00943887047, 1.00167406, 2.83297682),
)
_STIRLING_SHIFT = 4
"""Stirling's series is within the precision of f32 from here on."""


def _polynomial(b: HloBuilder, x: SSAValue, coefficients: Sequence[float]) -> SSAValue:
    total = b.scalar(coefficients[0], x)
    for coefficient in coefficients[1:]:
        total = b.add(b.multiply(total, x), coefficient)
    return total


def _half_exp(b: HloBuilder, x: SSAValue) -> SSAValue:
    """`exp(x) / 2`, which overflows later than `exp(x)`."""
    return b.apply(ttir.ExpOp, b.subtract(x, math.log(2)))


@converts("chlo.cosh")
def cosh(b: HloBuilder, x: SSAValue) -> SSAValue:
    x = b.widened(x)
    return b.add(_half_exp(b, x), _half_exp(b, b.apply(ttir.NegOp, x)))


@converts("chlo.sinh")
def sinh(b: HloBuilder, x: SSAValue) -> SSAValue:
    """A difference of exponentials would cancel near zero."""
    return b.multiply(b.apply(ttir.TanhOp, b.widened(x)), cosh(b, x))


@converts("chlo.acosh")
def acosh(b: HloBuilder, x: SSAValue) -> SSAValue:
    above = b.subtract(b.widened(x), 1)
    roots = b.multiply(b.apply(ttir.SqrtOp, above), b.apply(ttir.SqrtOp, b.add(above, 2)))
    return b.apply(ttir.Log1pOp, b.add(above, roots))


@converts("chlo.atanh")
def atanh(b: HloBuilder, x: SSAValue) -> SSAValue:
    x = b.widened(x)
    logs = (b.apply(ttir.Log1pOp, each) for each in (x, b.apply(ttir.NegOp, x)))
    return b.multiply(b.subtract(*logs), 0.5)


@converts("chlo.erf_inv")
def erf_inv(b: HloBuilder, x: SSAValue) -> SSAValue:
    x = b.widened(x)
    w = b.apply(ttir.NegOp, b.log(b.multiply(b.subtract(1, x), b.add(x, 1))))
    centre = _polynomial(b, b.subtract(w, 2.5), _ERF_INV_CENTRE)
    tails = _polynomial(b, b.subtract(b.apply(ttir.SqrtOp, w), 3), _ERF_INV_TAILS)
    factor = b.where(b.equal(b.abs(x), 1), math.inf, b.where(b.less(w, 5), centre, tails))
    return b.multiply(factor, x)


def _reflected(b: HloBuilder, x: SSAValue) -> tuple[SSAValue, SSAValue, SSAValue]:
    """Where `x` is below a half; `1 - x` there and `x` elsewhere; and `pi * x` within one turn."""
    is_low = b.less(x, 0.5)
    angle = b.multiply(b.subtract(x, b.apply(ttir.RoundOp, x)), math.pi)
    return is_low, b.where(is_low, b.subtract(1, x), x), angle


@converts("chlo.lgamma")
def lgamma(b: HloBuilder, x: SSAValue) -> SSAValue:
    x = b.widened(x)
    is_low, z, angle = _reflected(b, x)
    far = b.add(z, _STIRLING_SHIFT)
    series = _polynomial(b, b.divide(1, b.multiply(far, far)), (1 / 1260, -1 / 360, 1 / 12))
    total = b.subtract(b.multiply(b.subtract(far, 0.5), b.log(far)), far)
    total = b.add(total, b.add(b.divide(series, far), math.log(2 * math.pi) / 2))
    for step in range(_STIRLING_SHIFT):
        total = b.subtract(total, b.log(b.add(z, step)))
    sine = b.abs(b.apply(ttir.SinOp, angle))
    total = b.where(is_low, b.subtract(b.log(b.divide(math.pi, sine)), total), total)
    return b.where(b.equal(b.abs(x), math.inf), math.inf, total)


@converts("chlo.digamma")
def digamma(b: HloBuilder, x: SSAValue) -> SSAValue:
    is_low, z, angle = _reflected(b, b.widened(x))
    far = b.add(z, _STIRLING_SHIFT)
    series = _polynomial(b, b.divide(1, b.multiply(far, far)), (1 / 252, -1 / 120, 1 / 12, 0))
    total = b.subtract(b.log(far), b.add(b.divide(0.5, far), series))
    for step in range(_STIRLING_SHIFT):
        total = b.subtract(total, b.divide(1, b.add(z, step)))
    mirrored = b.subtract(total, b.divide(math.pi, b.apply(ttir.TanOp, angle)))
    return b.where(is_low, b.where(b.equal(angle, 0), math.nan, mirrored), total)
