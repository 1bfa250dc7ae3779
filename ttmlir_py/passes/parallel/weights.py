"""Tensor parallelism: which weights to divide, and among how many chips.

A layer's columns are divided. Where the parts can be worked on apart until another product
contracts them, as in an MLP or across attention heads, that pair costs one all-reduce. Any other
layer is followed by an all-gather; or, if only its rows divide, by an all-reduce.
"""

import heapq
from collections import ChainMap

from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue

from ttmlir_py.dialects import ttir
from ttmlir_py.dialects.op import Axis, TensorOp
from ttmlir_py.dialects.types import shape_of
from ttmlir_py.passes.parallel.splits import Group, Split, carrying_axis, divides, result_splits
from ttmlir_py.passes.parallel.spreader import Spreader

_HORIZON = 256
"""Ops to follow a layer's parts through. Parts that get so far are worth keeping apart."""


class WeightDivider:
    def __init__(self, function: FuncOp, spreader: Spreader, groups: list[Group]) -> None:
        self._ops = list(function.body.ops)
        self._positions = {op: index for index, op in enumerate(self._ops)}
        self._spreader = spreader
        self._groups = groups
        self.divided: list[TensorOp] = []
        self.obstacles: list[TensorOp] = []
        """Layers, and attention after them, whose sizes no group of chips divides."""

    def __call__(self, op: TensorOp) -> tuple[Axis, Group, bool] | None:
        if isinstance(op, ttir.Attention):
            self.obstacles.append(op)
        if (axis := self._columns(op)) is None:
            return None
        groups = [group for group in self._groups if divides(op, axis, group)]
        if not groups:
            return self._by_rows(op)
        self.divided.append(op)
        for group in groups:
            if isinstance(op, ttir.MatrixProduct) and self._stays_apart(op, axis, group):
                return axis, group, True
        return axis, groups[0], False

    def _by_rows(self, op: TensorOp) -> tuple[Axis, Group, bool] | None:
        for group in self._groups:
            for axis in op.axes():
                if axis.combine and divides(op, axis, group):
                    self.divided.append(op)
                    return axis, group, True
        self.obstacles.append(op)
        return None

    def _columns(self, op: TensorOp) -> Axis | None:
        """The axis along the columns of the op's weight, if it is a layer with a weight."""
        if not isinstance(op, ttir.MatrixProduct | ttir.EmbeddingOp):
            return None
        constants, weight = self._spreader.constants, op.operands[1]
        if weight not in constants or op.result in constants or len(shape_of(weight)) < 2:
            return None
        last = len(shape_of(op.result)) - 1
        along_weight = (axis for axis in op.axes() if axis.inputs[0] is None)
        return next((axis for axis in along_weight if axis.outputs == (last,)), None)

    def _stays_apart(self, op: TensorOp, axis: Axis, group: Group) -> bool:
        """Whether every use of the parts can go on without gathering them."""
        reached: dict[SSAValue, Split] = {}
        splits = ChainMap(reached, self._spreader.splits)
        pending: list[int] = []

        def reach(results: dict[SSAValue, Split]) -> None:
            reached.update(results)
            for use in (use for result in results for use in result.uses):
                if use.operation in self._positions:
                    heapq.heappush(pending, self._positions[use.operation])

        reach(result_splits(op, axis, group))
        done = -1
        while pending and len(reached) < _HORIZON:
            position = heapq.heappop(pending)
            user = self._ops[position]
            if position == done or not isinstance(user, TensorOp):
                continue
            done = position
            if (carried := carrying_axis(user, splits)) is None:
                return False
            reach(result_splits(user, *carried))
        return True
