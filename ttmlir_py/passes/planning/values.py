"""The placed forms of each tensor of the function being planned, and when they leave L1."""

from collections.abc import Iterable, Sequence
from itertools import islice

from xdsl.ir import Operation, SSAValue

from ttmlir_py.dialects.types import spec_of
from ttmlir_py.hardware.memory import OutOfMemory
from ttmlir_py.hardware.tensors import DRAM, Space, TensorSpec
from ttmlir_py.passes.planning.emitter import Emitter

_SPILL_HORIZON = 64
"""Ops to look ahead for the next use of a tensor."""


class Values:
    """Maps each unplaced tensor to its forms. The first is the one in use, and only it is in L1."""

    def __init__(self, emitter: Emitter) -> None:
        self._emitter = emitter
        self._forms: dict[SSAValue, list[SSAValue]] = {}
        self._in_l1: dict[SSAValue, None] = {}
        self._planned: set[Operation] = set()

    def __getitem__(self, value: SSAValue) -> SSAValue:
        return self._forms[value][0]

    def __contains__(self, value: SSAValue) -> bool:
        return value in self._forms

    def define(self, value: SSAValue, placed: SSAValue) -> None:
        self._forms[value] = [placed]
        self._in_l1.pop(value, None)
        if spec_of(placed).space is Space.L1:
            self._in_l1[value] = None

    def overwrite(self, value: SSAValue, placed: SSAValue) -> None:
        """Makes `placed` the only form of a tensor that has others."""
        if self[value] is not placed:
            self._emitter.release(self[value])
        self.define(value, placed)

    def find(self, value: SSAValue, spec: TensorSpec) -> SSAValue | None:
        return next((form for form in self._forms[value] if spec_of(form) == spec), None)

    def remember(self, value: SSAValue, converted: SSAValue, is_constant: bool) -> bool:
        """Keeps a conversion for later ops, if it is worth its memory. Returns whether it did."""
        forms = self._forms[value]
        current, spec = spec_of(forms[0]), spec_of(converted)
        is_better = spec.is_tiled and not current.is_tiled and spec.dtype is current.dtype
        if is_better and not is_constant and spec.sharding is None and spec.space is not Space.HOST:
            self.overwrite(value, converted)
            self._forms[value] += [form for form in forms if spec_of(form).space is not Space.L1]
        elif spec.space is not Space.L1:
            forms.append(converted)
        else:
            return False
        return True

    def dies_at(self, value: SSAValue, op: Operation) -> bool:
        return all(use.operation is op or use.operation in self._planned for use in value.uses)

    def finish(self, op: Operation) -> None:
        """Frees the tensors in L1 that no op after `op` uses."""
        self._planned.add(op)
        self.release_dead((*op.operands, *op.results), op)

    def release_dead(self, values: Iterable[SSAValue], op: Operation) -> None:
        for value in values:
            if value in self._in_l1 and self.dies_at(value, op):
                del self._in_l1[value]
                self._emitter.release(self[value])

    def spill_one(self, op: Operation) -> bool:
        """Moves to DRAM the tensor in L1 that is needed last. False if there is none to move."""
        for value in _by_next_use(list(self._in_l1), op):
            placed = self[value]
            others = self._forms[value][1:]
            target = spec_of(placed).with_memory(DRAM)
            try:
                with self._emitter.attempt():
                    spilled = self.find(value, target) or self._emitter.convert(placed, target)
            except OutOfMemory:
                continue
            self.overwrite(value, spilled)
            self._forms[value] += [form for form in others if form is not spilled]
            return True
        return False


def _by_next_use(values: Sequence[SSAValue], op: Operation) -> list[SSAValue]:
    """Those whose next use is furthest from `op` come first."""
    distances: dict[SSAValue, int] = {}
    for distance, later in enumerate(islice(_ops_from(op), _SPILL_HORIZON)):
        for operand in later.operands:
            distances.setdefault(operand, distance)
    return sorted(values, key=lambda value: -distances.get(value, _SPILL_HORIZON))


def _ops_from(op: Operation | None) -> Iterable[Operation]:
    while op is not None:
        yield op
        op = op.next_op
