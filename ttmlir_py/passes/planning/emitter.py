"""Appends placed ops to a block while it replays their use of L1, and can take them back."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache

from xdsl.dialects.builtin import LocationAttr
from xdsl.ir import Attribute, Block, SSAValue

from ttmlir_py.dialects import ttnn
from ttmlir_py.dialects.codecs import PARAMS
from ttmlir_py.dialects.ttcore import PLAN
from ttmlir_py.dialects.ttnn.base import TTNNOp
from ttmlir_py.dialects.types import spec_of
from ttmlir_py.hardware.calls import Call, footprint
from ttmlir_py.hardware.memory import DeviceMemory, OutOfMemory
from ttmlir_py.hardware.params import Params
from ttmlir_py.hardware.system import Chip
from ttmlir_py.hardware.tensors import TensorSpec
from ttmlir_py.passes.planning.depths import Depths, depths_after
from ttmlir_py.passes.planning.limits import Limits
from ttmlir_py.passes.planning.routes import route

_ON_HOST = {PLAN: PARAMS.encode(Params(strategy="host"))}


class Emitter:
    """It frees tensors in L1 itself, so that the finished program has the addresses planned for."""

    def __init__(self, block: Block, limits: Limits) -> None:
        self.block = block
        self.limits = limits
        self.memory = DeviceMemory(limits.target.chip, limits.l1_small_size, l1_only=True)
        self.location: LocationAttr | None = None
        self._depths: Depths = {}

    def launch(
        self, cls: type[TTNNOp], call: Call, operands: Sequence[SSAValue | None], pieces: int = 0
    ) -> Sequence[SSAValue]:
        attributes = _ON_HOST if call.on_host else _plan_of(call, self.memory.chip, pieces)
        op = cls.make(
            operands, call.params, call.outputs, attributes=attributes, location=self.location
        )
        self.block.add_op(op)
        if not call.on_host:
            before = set(self.memory.buffers.values())
            needs = self.memory.launch(call, operands, op.results)
            self._depths = depths_after(self._depths, before, self.memory, call, needs)
        return op.results

    def convert(self, value: SSAValue, target: TensorSpec) -> SSAValue:
        """`value` in another form. It stays live itself; what lies between does not."""
        values = [value]
        steps = route(spec_of(value), target, self.limits)
        last_use = {i + 1 - back: i for i, step in enumerate(steps) for back in step.operands}
        for index, step in enumerate(steps):
            slots = [index + 1 - back for back in step.operands]
            values += self.launch(step.op, step.call, [values[slot] for slot in slots])
            for slot in slots:
                if slot and last_use[slot] == index:
                    self.release(values[slot])
        return values[-1]

    def release(self, value: SSAValue) -> None:
        if value in self.memory.buffers:
            self.memory.free(value)
            self.block.add_op(ttnn.DeallocateOp.make([value], {}, (), location=self.location))

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Undoes what was emitted inside it if L1 runs out."""
        last, state = self.block.last_op, (self.memory.copy(), self._depths)
        try:
            yield
        except OutOfMemory:
            while (op := self.block.last_op) is not last and op is not None:
                self.block.erase_op(op)
            self.memory, self._depths = state
            raise


@lru_cache(maxsize=1 << 14)
def _plan_of(call: Call, chip: Chip, pieces: int) -> dict[str, Attribute]:
    needs = footprint(call, chip)
    plan = {
        "strategy": needs.strategy,
        "blocks": needs.blocks,
        "cores": needs.cores,
        "cb_bytes": needs.cb_bytes,
        "pieces": pieces,
    }
    stated = Params({name: value for name, value in plan.items() if value})
    return {PLAN: PARAMS.encode(stated)} if stated else {}
