"""Rewrites a function into what each chip runs, with collectives where the parts must meet."""

from collections import defaultdict
from collections.abc import Callable, Mapping

from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Attribute, BlockArgument, SSAValue

from ttmlir_py.dialects import ttcore, ttir
from ttmlir_py.dialects.builder import Builder
from ttmlir_py.dialects.op import OPS, Axis, TensorOp
from ttmlir_py.dialects.types import retype, shape_of, spec_of, tensor_type
from ttmlir_py.hardware.params import Params
from ttmlir_py.hardware.shapes import with_entry
from ttmlir_py.hardware.topology import Mesh
from ttmlir_py.passes.constants import Constants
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
from ttmlir_py.passes.simplify.scalars import splat_value

Seed = Callable[[TensorOp], tuple[Axis, Group, bool] | None]
"""For an op whose operands are whole: how to divide it, and whether its result stays divided."""


class Spreader:
    """Each tensor of the source is whole on every chip, divided among them, or both.

    An input that is first needed in parts arrives in parts, and a result leaves as it lies, so
    caches and batches stay divided from one call to the next.
    """

    def __init__(self, function: FuncOp, mesh: Mesh) -> None:
        self.constants = Constants(function)
        self.splits: dict[SSAValue, Split] = {}
        self._function = function
        self._block = function.body.block
        self._mesh = mesh
        self._whole: dict[SSAValue, SSAValue] = {value: value for value in self._block.args}
        self._parts: defaultdict[SSAValue, dict[Split, SSAValue]] = defaultdict(dict)
        self._unread = set[SSAValue](self._block.args) - self.constants
        self._arrivals: dict[SSAValue, Split] = {}

    def run(self, arguments: Mapping[SSAValue, Split], seed: Seed) -> None:
        self.splits.update(arguments)
        sources = list(self._block.ops)
        for op in sources:
            if isinstance(op, ReturnOp):
                self._return(op)
            elif isinstance(op, TensorOp):
                self._spread(op, seed, Builder(op))
        for op in reversed(sources):
            if isinstance(op, TensorOp):
                erase(op)
        erase_unused(self._block)
        self._take_parts()

    def _spread(self, op: TensorOp, seed: Seed, b: Builder) -> None:
        carried = self._writing_axis(op) if op.IN_PLACE else carrying_axis(op, self.splits)
        if carried is not None:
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
                self.splits.pop(op.operands[0], None)
                self._parts.pop(op.operands[0], None)

    def _writing_axis(self, op: TensorOp) -> tuple[Axis, Group] | None:
        """The caller must see a write to its tensor, which is therefore made as that arrived."""
        target = op.operands[0]
        if target in self._arrivals:
            return carrying_axis(op, {target: self._arrivals[target]})
        carried = carrying_axis(op, self.splits)
        if carried is None or (dim := dim_along(op, carried[0], 0)) is None:
            return None
        is_callers = isinstance(target, BlockArgument)
        return (
            None if is_callers and not self._may_arrive(target, Split(dim, carried[1])) else carried
        )

    def _may_arrive(self, value: SSAValue, split: Split) -> bool:
        users = (use.operation for use in value.uses if use.index == 0)
        writes = (user for user in users if isinstance(user, TensorOp) and user.IN_PLACE)
        return value in self._unread and all(carrying_axis(op, {value: split}) for op in writes)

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
            self._only_in_parts(
                op.operands[0], Split(dim_along(op, axis, 0) or 0, group), piece.operands[0]
            )
        elif axis.combine:
            self._whole[op.result] = self._reduced(op, piece.result, axis, group, b)
        else:
            splits = result_splits(op, axis, group).items()
            for (result, split), part in zip(splits, piece.results, strict=True):
                self._only_in_parts(result, split, part)

    def _only_in_parts(self, value: SSAValue, split: Split, part: SSAValue) -> None:
        self._whole.pop(value, None)
        self.splits[value], self._parts[value] = split, {split: part}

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

    def _part(self, value: SSAValue, split: Split, b: Builder) -> SSAValue:
        if split in self._parts[value]:
            return self._parts[value][split]
        (dim, group), whole = split, spec_of(value)
        spec = whole.with_shape(with_entry(whole.shape, dim, whole.shape[dim] // group.size))
        if self._may_arrive(value, split):
            # A stand-in, since the ops still to come read the argument's present shape.
            part = self._block.insert_arg(tensor_type(spec), len(self._block.args))
            self._unread.discard(value)
            self._arrivals[value] = split
            self._only_in_parts(value, split, part)
        elif value not in self.constants:
            part = partition(b, self._gathered(value, b), dim, group.axes, self._mesh)
        elif (fill := splat_value(value)) is not None:
            part = b.full(spec.shape, fill, spec.dtype)
        else:
            part = b(
                ttir.MeshShardOp,
                self._gathered(value, b),
                shard_type="devices",
                shard_direction="full_to_shard",
                shard_shape=with_entry((1,) * spec.rank, dim, group.size),
                shard_dims=split.shard_dims,
                result=spec,
            )
        self._parts[value][split] = part
        return part

    def _gathered(self, value: SSAValue, b: Builder) -> SSAValue:
        self._unread.discard(value)
        if value not in self._whole:
            dim, group = split = self.splits[value]
            self._whole[value] = gather(b, self._parts[value][split], dim, group.axes, self._mesh)
        return self._whole[value]

    def _return(self, op: ReturnOp) -> None:
        entries = [dict(entry) for entry in ttcore.result_attributes(self._function)]
        for index, value in enumerate(list(op.operands)):
            if (split := self.splits.get(value)) is not None and split in self._parts[value]:
                op.operands[index] = self._parts[value][split]
                _mark_as_part(entries[index], value, split)
            else:
                op.operands[index] = self._whole[value]
        ttcore.set_result_attributes(self._function, entries)

    def _take_parts(self) -> None:
        entries = [dict(entry) for entry in ttcore.argument_attributes(self._function)]
        stand_ins = self._block.args[len(entries) :]
        for (argument, split), part in zip(self._arrivals.items(), stand_ins, strict=True):
            assert isinstance(argument, BlockArgument)
            _mark_as_part(entries[argument.index], argument, split)
            retype(argument, spec_of(part))
            part.replace_all_uses_with(argument)
            self._block.erase_arg(part)
        ttcore.set_argument_attributes(self._function, entries)
        self._function.update_function_type()


def _mark_as_part(attributes: dict[str, Attribute], whole: SSAValue, split: Split) -> None:
    facts = Params(shape=shape_of(whole), shard_dims=split.shard_dims)
    ttcore.set_discardable(attributes, ttcore.WHOLE, facts)
