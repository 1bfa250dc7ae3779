"""Rewrites a function into what each chip runs, with collectives where the parts must meet."""

from collections.abc import Callable, Mapping, Sequence

from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import BlockArgument, SSAValue

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.builder import Builder
from ttmlir_py.dialects.op import OPS, Axis, TensorOp
from ttmlir_py.dialects.types import dtype_of, shape_of, spec_of
from ttmlir_py.hardware.tensors import TensorSpec
from ttmlir_py.passes.constants import Constants
from ttmlir_py.passes.effects import is_written
from ttmlir_py.passes.lowering.collective import gather, partition
from ttmlir_py.passes.parallel.splits import (
    REDUCE_TYPES,
    Group,
    Split,
    carrying_axis,
    dim_along,
    result_splits,
)
from ttmlir_py.passes.pieces import piece_params, piece_results
from ttmlir_py.passes.rewriting import erase, erase_unused

Seed = Callable[[TensorOp], tuple[Axis, Group, bool] | None]
"""For an op whose operands are whole: how to divide it, and whether its result stays divided."""


class Spreader:
    """Each tensor of the source is whole on every chip, divided among them, or both."""

    def __init__(self, function: FuncOp, mesh: tuple[int, ...]) -> None:
        self.constants = Constants(function)
        self.splits: dict[SSAValue, Split] = {}
        self._block = function.body.block
        self._mesh = mesh
        self._whole: dict[SSAValue, SSAValue] = {value: value for value in self._block.args}
        self._parts: dict[tuple[SSAValue, Split], SSAValue] = {}

    def run(self, arguments: Mapping[SSAValue, Split], seed: Seed) -> None:
        self.splits.update(arguments)
        replaced = []
        for op in list(self._block.ops):
            b = Builder(op)
            if isinstance(op, ReturnOp):
                op.operands = [self._for_caller(value, b) for value in op.operands]
            elif isinstance(op, TensorOp):
                self._spread(op, seed, b)
                replaced.append(op)
        for op in reversed(replaced):
            erase(op)
        erase_unused(self._block)

    def _spread(self, op: TensorOp, seed: Seed, b: Builder) -> None:
        # The caller holds a tensor that is updated in place as one whole, so each chip keeps it so.
        is_callers = op.IN_PLACE and isinstance(op.operands[0], BlockArgument)
        if not is_callers and (carried := carrying_axis(op, self.splits)) is not None:
            self._in_parts(op, *carried, b)
        elif (seeded := seed(op)) is not None:
            axis, group, stays_divided = seeded
            self._in_parts(op, axis, group, b)
            for result in () if stays_divided else op.results:
                self._gathered(result, b)
                del self.splits[result]
        else:
            inputs = [None if value is None else self._gathered(value, b) for value in op.inputs]
            results = [spec_of(result) for result in op.results]
            copy = b.emit(type(op), inputs, op.params, results, op.attributes)
            self._whole.update(zip(op.results, copy.results, strict=True))
            if op.IN_PLACE:
                self._forget_parts(op.operands[0])

    def _in_parts(self, op: TensorOp, axis: Axis, group: Group, b: Builder) -> None:
        inputs: list[SSAValue | None] = []
        for index, value in enumerate(op.inputs):
            dim = dim_along(op, axis, index)
            if value is None or index in axis.first_only:
                inputs.append(None)
            elif dim is None:
                inputs.append(self._gathered(value, b))
            else:
                inputs.append(self._part(value, Split(dim, group), b))
        length = axis.size // group.size
        params, results = piece_params(op, axis, 0, length), piece_results(op, axis, length)
        piece = b.emit(type(op), inputs, params, results, op.attributes)
        if op.IN_PLACE:
            split = Split(dim_along(op, axis, 0) or 0, group)
            self._forget_parts(cache := op.operands[0])
            self._whole.pop(cache, None)
            self.splits[cache], self._parts[cache, split] = split, piece.operands[0]
        elif axis.combine:
            self._whole[op.result] = self._reduced(op, piece.result, axis, group, b)
        else:
            splits = result_splits(op, axis, group)
            self.splits.update(splits)
            self._parts.update(zip(splits.items(), piece.results, strict=True))

    def _reduced(
        self, op: TensorOp, partial: SSAValue, axis: Axis, group: Group, b: Builder
    ) -> SSAValue:
        kind = REDUCE_TYPES[axis.combine]
        for line in group.axes:
            partial = b(ttir.AllReduceOp, partial, reduce_type=kind, cluster_axis=line)
        for index in axis.first_only:
            if (bias := op.inputs[index]) is not None:
                whole = self._gathered(bias, b)
                partial = b(OPS[axis.combine], partial, whole, result=spec_of(op.result))
        return partial

    def _forget_parts(self, value: SSAValue) -> None:
        """After a write, other forms of the tensor are stale."""
        self.splits.pop(value, None)
        for key in [key for key in self._parts if key[0] is value]:
            del self._parts[key]

    def _part(self, value: SSAValue, split: Split, b: Builder) -> SSAValue:
        if (value, split) not in self._parts:
            whole, (dim, group) = self._gathered(value, b), split
            is_given = isinstance(value, BlockArgument) and not is_written(value)
            if isinstance(fill := whole.owner, ttir.FullOp) and not is_written(value):
                part = b.full(
                    _resized(whole, dim, 1, group.size).shape, fill.fill_value, dtype_of(whole)
                )
            elif is_given or value in self.constants:
                part = self._mesh_shard(whole, split, "full_to_shard", b)
            else:
                part = partition(b, whole, dim, group.axes, self._mesh)
            self._parts[value, split] = part
        return self._parts[value, split]

    def _gathered(self, value: SSAValue, b: Builder) -> SSAValue:
        if value not in self._whole:
            dim, group = split = self.splits[value]
            self._whole[value] = gather(b, self._parts[value, split], dim, group.axes, self._mesh)
        return self._whole[value]

    def _for_caller(self, value: SSAValue, b: Builder) -> SSAValue:
        """The host joins the parts as it reads them, with no collective."""
        if value in self._whole:
            return self._whole[value]
        split = self.splits[value]
        return self._mesh_shard(self._parts[value, split], split, "shard_to_full", b)

    def _mesh_shard(self, value: SSAValue, split: Split, direction: str, b: Builder) -> SSAValue:
        dim, (lines, size) = split
        factors: Sequence[int] = (1, size) if direction == "full_to_shard" else (size, 1)
        return b(
            ttir.MeshShardOp,
            value,
            shard_type="devices",
            shard_direction=direction,
            shard_shape=ttir.with_entry((1,) * len(shape_of(value)), dim, size),
            shard_dims=tuple(dim if line in lines else -1 for line in range(len(self._mesh))),
            result=_resized(value, dim, *factors),
        )


def _resized(value: SSAValue, dim: int, times: int, parts: int) -> TensorSpec:
    spec = spec_of(value)
    return spec.with_shape(ttir.with_entry(spec.shape, dim, spec.shape[dim] * times // parts))
