"""One piece of an op along one of its axes: the shared step of cutting for L1 and over chips."""

from collections.abc import Sequence
from typing import Any

from ttmlir_py.dialects.op import Axis, TensorOp
from ttmlir_py.dialects.types import spec_of
from ttmlir_py.hardware.tensors import TensorSpec


def narrowed(spec: TensorSpec, dim: int | None, axis: Axis, length: int) -> TensorSpec:
    """The part of a tensor that goes with `length` steps of the axis."""
    if dim is None:
        return spec
    shape = list(spec.shape)
    shape[dim] = shape[dim] // axis.size * length
    return spec.with_shape(tuple(shape))


def piece_results(op: TensorOp, axis: Axis, length: int) -> list[TensorSpec]:
    dims: Sequence[int | None] = axis.outputs or [None] * len(op.results)
    pairs = zip(op.results, dims, strict=True)
    return [narrowed(spec_of(result), dim, axis, length) for result, dim in pairs]


def piece_params(op: TensorOp, axis: Axis, start: int, stop: int) -> dict[str, Any]:
    return {**op.params, **op.piece_params(axis, start, stop)}
