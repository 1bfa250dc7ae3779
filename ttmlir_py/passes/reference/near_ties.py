"""Ops that turn a small error in a float into a large one: comparisons, casts, argmax and sorts.

Where such an op's operand is within rounding error of a tie, a correct device may decide either
way. These functions give the least and the greatest result that it could then have.
"""

from collections.abc import Sequence

import numpy as np

from ttmlir_py.dialects import ttir
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.numerics.comparison import MASK_MAGNITUDE, finite_rms, tolerance_for
from ttmlir_py.numerics.dtypes import Array
from ttmlir_py.passes.reference.steps import Step

_DEVIATIONS = 5
_STEP_FUNCTIONS = (
    ttir.ComparisonOp,
    ttir.CeilOp,
    ttir.FloorOp,
    ttir.FracOp,
    ttir.LogicalNotOp,
    ttir.RemainderOp,
    ttir.RoundOp,
    ttir.SignbitOp,
    ttir.SignOp,
    ttir.TruncOp,
)
_QUANTIZERS = (ttir.QuantizeOp, ttir.QuantizeUnrolledOp)

Results = tuple[Array, ...]


def decides(step: Step) -> bool:
    if step.op_class is ttir.TypecastOp:
        return not step.specs[0].dtype.is_float
    return issubclass(
        step.op_class, (*_STEP_FUNCTIONS, *_QUANTIZERS, ttir.ArgMaxOp, ttir.RankingOp)
    )


def slack(exact: Array, rounded: Array, dtype: DataType) -> Array | None:
    """How far a device's value of each element may lie from `exact`; None if it must be exact."""
    if exact is rounded or not dtype.is_float:
        return None
    exact = exact.astype(np.float64)
    with np.errstate(invalid="ignore"):
        noise = finite_rms(rounded - exact)
    if noise == 0:
        return None
    magnitude = np.abs(exact)
    return _DEVIATIONS * noise + tolerance_for(dtype) * np.where(
        magnitude < MASK_MAGNITUDE, magnitude, 0
    )


def extreme(
    step: Step, operands: Sequence[Array], slacks: Sequence[Array | None], greatest: bool
) -> Results | None:
    """The step's results with every near-tie decided one way; None if there can be no near-tie."""
    known = [each for each in slacks if each is not None]
    margin = np.asarray(sum(known, 0.0))
    if issubclass(step.op_class, ttir.RankingOp):
        if not known and step.instruction.call.params.get("stable"):
            return None
        return _ranking(step, operands[0], margin, greatest)
    if not known:
        return None
    first = operands[0].astype(np.float64)
    if step.op_class is ttir.ArgMaxOp:
        return _argmax(step, first, margin, greatest)
    # The op changes its value only at the ends of the range, or at a tie inside it.
    is_binary = len(operands) > 1 and step.op_class not in _QUANTIZERS
    tie = operands[1].astype(np.float64) if is_binary else 0.0
    probes = first - margin, np.clip(tie, first - margin, first + margin), first + margin
    outcomes = [step.compute([probe, *operands[1:]])[0] for probe in probes]
    return ((np.max if greatest else np.min)(outcomes, axis=0),)


def _argmax(step: Step, values: Array, margin: Array, greatest: bool) -> Results:
    dims = step.instruction.call.params["dim_arg"] or None
    could_win = values + margin >= np.max(values - margin, dims, keepdims=True)
    order = np.arange(1.0, values.size + 1).reshape(values.shape)
    return step.compute([could_win * (order if greatest else 1.0)])


def _ranking(step: Step, values: Array, margin: Array, greatest: bool) -> Results:
    """Each rank may go to any element that lies within the margin of the one that has it."""
    params = step.instruction.call.params
    ranked, indices = step.compute([values])
    sign = -1 if params.get("descending") or params.get("largest") else 1
    keys = sign * np.moveaxis(values, params["dim"], -1).astype(np.float64)
    margins = np.moveaxis(np.broadcast_to(margin, values.shape), params["dim"], -1)
    order = np.argsort(keys, axis=-1, kind="stable")
    keys, margins = (np.take_along_axis(array, order, -1) for array in (keys, margins))
    count = indices.shape[params["dim"]]
    chosen, pick = order.copy(), np.maximum if greatest else np.minimum
    for distance in range(1, keys.shape[-1]):
        stop = min(count, keys.shape[-1] - distance)
        ahead, behind = np.s_[..., :stop], np.s_[..., distance : distance + stop]
        near = keys[behind] - margins[behind] <= keys[ahead] + margins[ahead]
        if not near.any():
            break
        pick(chosen[ahead], order[behind], out=chosen[ahead], where=near)
        pick(chosen[behind], order[ahead], out=chosen[behind], where=near)
    return ranked, np.moveaxis(chosen[..., :count], -1, params["dim"]).astype(indices.dtype)
