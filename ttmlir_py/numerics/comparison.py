"""Whether a result is right: floats by relative error, integers exactly, NaNs by position."""

from collections.abc import Iterator
from math import inf, sqrt
from typing import NamedTuple

import numpy as np

from ttmlir_py.hardware.formats import DataType
from ttmlir_py.numerics.dtypes import Array

MASK_MAGNITUDE = 1e29
"""Larger values, as in masks, would hide every error in an RMS. They are compared one by one."""

_TOLERANCES = {DataType.BF16: 1e-2, DataType.BFP8: 3e-2, DataType.BFP4: 0.3}
_DEFAULT_TOLERANCE = 2e-3
_ROUNDING_MARGIN = 3
_GREATEST_TOLERANCE = 0.5
_PEAK_TO_RMS = 20
_KOLMOGOROV_BOUND = 2.7
"""Two samples of one distribution exceed it once in a million times."""
_MASK_TOLERANCE = 0.05
_CHUNK = 1 << 18


def tolerance_for(dtype: DataType) -> float:
    """The relative RMS error that one op on a device may have in a result of this type."""
    return _TOLERANCES.get(dtype, _DEFAULT_TOLERANCE) if dtype.is_float else 0.0


class Expectation(NamedTuple):
    """What the reference knows about one tensor."""

    exact: Array
    rounded: Array | None = None
    """What comes out if each op rounds as a device would. It shows how sensitive the program is."""
    extremes: tuple[Array, Array] | None = None
    """What comes out if every near-tie falls one way, and the other; None without near-ties."""
    samples: int = 0
    """For a random tensor, the number of independent draws behind it."""
    is_residue: bool = False
    """It comes from a sum that cancelled, so rounding may rightly be as large as the value."""


class Comparison(NamedTuple):
    error: float
    """Relative RMS error; for integers, the share that differ; if random, the KS statistic."""
    tolerance: float
    problem: str = ""
    near_ties: int = 0
    """Elements that differ from the exact result only because a near-tie fell the other way."""
    nans: int = 0
    """Elements that are NaN in both, and so show nothing."""

    @property
    def passed(self) -> bool:
        return not self.problem

    def __str__(self) -> str:
        if self.problem:
            return self.problem
        ties = f"; {self.near_ties} decided by near-ties" if self.near_ties else ""
        if self.tolerance == 0:
            return f"exact{ties}"
        nans = f"; {self.nans:,} NaN in both" if self.nans else ""
        return f"error {self.error:.2g}, within {self.tolerance:.2g}{ties}{nans}"


def compare(actual: Array, expected: Array | Expectation, tolerance: float) -> Comparison:
    """`tolerance` is for floats. It grows if rounding alone takes the program further than it."""
    if not isinstance(expected, Expectation):
        expected = Expectation(np.asarray(expected))
    if actual.shape != expected.exact.shape:
        return Comparison(inf, tolerance, f"shape is {actual.shape}, not {expected.exact.shape}")
    if expected.samples and actual.size:
        return _compare_distributions(actual, expected)
    nearest, near_ties = _nearest_allowed(actual, expected)
    if expected.exact.dtype.kind in "biu":
        return _compare_exactly(actual, nearest)._replace(near_ties=near_ties)
    peak_tolerance = _PEAK_TO_RMS * tolerance
    if expected.rounded is not None and expected.rounded is not expected.exact:
        rounding = _distance(expected.rounded, _nearest_allowed(expected.rounded, expected)[0])
        greatest = inf if expected.is_residue else _GREATEST_TOLERANCE
        tolerance = max(tolerance, min(_ROUNDING_MARGIN * rounding.rms, greatest))
        peak_tolerance = max(_PEAK_TO_RMS * tolerance, _ROUNDING_MARGIN * rounding.peak)
    distance = _distance(actual, nearest)
    problem = ""
    if distance.misplaced is not None:
        problem = "a NaN, infinity or huge value differs: "
        problem += _element(actual, nearest, distance.misplaced)
    elif distance.rms > tolerance:
        problem = f"error {distance.rms:.2g} exceeds {tolerance:.2g}: "
        problem += _element(actual, nearest, distance.worst)
    elif distance.peak > peak_tolerance:
        problem = f"one element is far out: {_element(actual, nearest, distance.worst)}"
    return Comparison(distance.error, tolerance, problem, near_ties, distance.nans)


def is_mostly_rounding(rounded: Array, exact: Array) -> bool:
    return _ROUNDING_MARGIN * _distance(rounded, exact).rms > _GREATEST_TOLERANCE


def relative_error(actual: Array, expected: Array) -> float:
    """RMS error over RMS value; infinite if their NaNs and infinities differ."""
    return _distance(actual, expected).error


def _nearest_allowed(actual: Array, expected: Expectation) -> tuple[Array, int]:
    """The exact result, moved towards `actual` as far as near-ties can move it."""
    exact = expected.exact
    if expected.extremes is None:
        return exact, 0
    one, other = expected.extremes
    low, high = np.fmin(np.fmin(one, other), exact), np.fmax(np.fmax(one, other), exact)
    open_ = low < high
    nearest = np.where(open_, np.fmin(np.fmax(actual.astype(low.dtype), low), high), exact)
    return nearest, int(np.count_nonzero(open_ & (nearest != exact)))


def _element(actual: Array, expected: Array, flat_index: int) -> str:
    index = tuple(map(int, np.unravel_index(flat_index, actual.shape)))
    got, wanted = (
        str(array[index]) if array.dtype.kind in "biu" else f"{float(array[index]):.6g}"
        for array in (actual, expected)
    )
    return f"{list(index)} is {got}, not {wanted}"


def _compare_exactly(actual: Array, expected: Array) -> Comparison:
    wrong = np.flatnonzero(actual != expected)
    if not wrong.size:
        return Comparison(0.0, 0.0)
    first = _element(actual, expected, int(wrong[0]))
    return Comparison(
        wrong.size / actual.size, 0.0, f"{wrong.size} of {actual.size} differ: {first}"
    )


def _compare_distributions(actual: Array, expected: Expectation) -> Comparison:
    """The two-sample Kolmogorov-Smirnov test."""
    model = expected.exact if expected.rounded is None else expected.rounded
    got, wanted = (np.sort(array.astype(np.float64), axis=None) for array in (actual, model))
    if np.isfinite(wanted).all() and not np.isfinite(got).all():
        return Comparison(inf, 0.0, "random values that should be finite hold NaN or infinity")
    points = np.concatenate([got, wanted])
    gaps = np.searchsorted(got, points, "right") - np.searchsorted(wanted, points, "right")
    statistic = float(np.abs(gaps).max()) / got.size
    sampling = _KOLMOGOROV_BOUND * sqrt(2 / min(got.size, expected.samples))
    bound = sampling + tolerance_for(DataType.BF16)
    problem = (
        f"random values follow another distribution: mean {got.mean():.3g} and deviation "
        f"{got.std():.3g}, not {wanted.mean():.3g} and {wanted.std():.3g}"
    )
    return Comparison(statistic, bound, problem if statistic > bound else "")


class _Distance(NamedTuple):
    rms: float
    peak: float
    """The largest error of one element, over its own magnitude plus the tensor's RMS."""
    worst: int
    misplaced: int | None
    """The first element at which NaNs, infinities or mask values disagree."""
    nans: int
    """Elements that are NaN in both."""

    @property
    def error(self) -> float:
        return self.rms if self.misplaced is None else inf


def _chunks(array: Array) -> Iterator[Array]:
    """Devices have float32's range, so values beyond it become infinite or zero here too."""
    flat = array.reshape(-1)
    for start in range(0, flat.size, _CHUNK):
        chunk = flat[start : start + _CHUNK].astype(np.float64)
        magnitude = np.abs(chunk)
        chunk[magnitude > np.finfo(np.float32).max] *= inf
        chunk[magnitude < np.finfo(np.float32).tiny] = 0
        yield chunk


def finite_rms(array: Array) -> float:
    """The RMS of the values that are neither NaN, infinite nor masks."""
    squares, count = 0.0, 0
    for chunk in _chunks(array):
        finite = chunk[np.abs(chunk) < MASK_MAGNITUDE]
        squares, count = squares + float(finite @ finite), count + finite.size
    return sqrt(squares / max(count, 1))


def _distance(actual: Array, expected: Array) -> _Distance:
    # Against a tensor of zeros, the error is absolute.
    scale = finite_rms(expected) or 1.0
    squares, count, peak, worst, misplaced, nans = 0.0, 0, 0.0, 0, None, 0
    for number, (got, wanted) in enumerate(zip(_chunks(actual), _chunks(expected), strict=True)):
        special = ~((np.abs(got) < MASK_MAGNITUDE) & (np.abs(wanted) < MASK_MAGNITUDE))
        if special.any():
            wrong = special & ~np.isclose(got, wanted, _MASK_TOLERANCE, 0, equal_nan=True)
            if misplaced is None and wrong.any():
                misplaced = number * _CHUNK + int(wrong.argmax())
            nans += int(np.count_nonzero(np.isnan(got) & np.isnan(wanted)))
            got[special] = wanted[special] = 0
        errors = np.abs(got - wanted)
        squares += float(errors @ errors)
        count += errors.size - int(np.count_nonzero(special))
        errors /= np.abs(wanted) + scale
        if errors.max() > peak:
            peak, worst = float(errors.max()), number * _CHUNK + int(errors.argmax())
    return _Distance(sqrt(squares / max(count, 1)) / scale, peak, worst, misplaced, nans)
