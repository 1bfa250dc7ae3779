"""Each launch of a function, with the memory in use around it and its estimated time."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from ttmlir_py.hardware.allocator import Block
from ttmlir_py.hardware.calls import Call, Footprint
from ttmlir_py.hardware.costs import Estimate, estimate
from ttmlir_py.hardware.system import System
from ttmlir_py.hardware.tensors import Space, TensorSpec
from ttmlir_py.schemas.fit import Usage, usage
from ttmlir_py.schemas.records import Binary, Function, Instruction
from ttmlir_py.schemas.replay import Replay
from ttmlir_py.schemas.validation import trusting


class Kind(StrEnum):
    DEVICE = "device"
    VIEW = "view"
    """It launches nothing."""
    TRANSFER = "transfer"
    """A copy to or from the host, or the host's preparation for one."""
    HOST = "host"


class Op(NamedTuple):
    instruction: Instruction
    kind: Kind
    runs_once: bool
    """It works on weights and constants, and its result is kept for later runs."""
    footprint: Footprint
    estimate: Estimate
    scratch: tuple[Block, ...]
    """In L1."""
    l1_bytes: int
    """On the fullest core while it runs: circular buffers, scratch, live tensors and L1-small."""
    dram_bytes: int
    """Allocated over all banks while it runs."""

    @property
    def call(self) -> Call:
        return self.instruction.call

    @property
    def strategy(self) -> str:
        if self.kind is not Kind.DEVICE:
            return self.kind.value
        pieces = self.call.plan.get("pieces")
        parts = (self.footprint.strategy, f"one of {pieces} pieces" if pieces else "")
        return ", ".join(filter(None, parts))


@dataclass
class Resident:
    """A buffer in L1, from one op to another, both included."""

    block: Block
    spec: TensorSpec
    first: int
    last: int
    is_argument: bool = False


class Profile(NamedTuple):
    binary: Binary
    function: Function
    system: System
    usage: Usage
    ops: list[Op]
    """In the order of the first run."""
    residents: list[Resident]

    @property
    def every_run(self) -> list[Op]:
        return [op for op in self.ops if not op.runs_once]

    @property
    def once(self) -> list[Op]:
        return [op for op in self.ops if op.runs_once]


def estimated_seconds(ops: Iterable[Op]) -> float:
    return sum(op.estimate.seconds for op in ops)


def seconds_by_bound(ops: Iterable[Op]) -> dict[str, float]:
    """The estimated time of the ops that each resource bounds, the largest first."""
    totals: dict[str, float] = {}
    for op in ops:
        totals[op.estimate.bound] = totals.get(op.estimate.bound, 0) + op.estimate.seconds
    return dict(sorted((item for item in totals.items() if item[1]), key=lambda item: -item[1]))


def profile(binary: Binary, function: Function, system: System) -> Profile:
    """Runs nothing. Raises `FitError` if the function overflows the system's memory."""
    figures, chip = usage(binary, function, system), system.chip
    host_ops = set(map(id, figures.host_ops))
    replay = Replay(binary, function, chip)
    launches, memory = iter(replay), replay.memory
    residents: list[Resident] = []
    at_address: dict[int, Resident] = {}

    def add_residents(keys: Iterable[Hashable], is_argument: bool = False) -> None:
        for key in keys:
            if (buffer := memory.buffers.get(key)) is not None and buffer.space is Space.L1:
                block, spec = Block(buffer.address, buffer.size), replay.origins[key].spec
                residents.append(Resident(block, spec, len(ops), -1, is_argument))
                at_address[block.address] = residents[-1]

    ops: list[Op] = []
    add_residents(replay.origins, is_argument=True)
    for launch in launches:
        instruction, needs = launch.instruction, launch.footprint
        runs_once = launch.function is not function
        if not needs.is_view:
            add_residents(launch.results)
        for block in memory.l1.blocks():
            at_address[block.address].last = len(ops)
        scratch = tuple(Block(b.address, b.size) for b in memory.scratch if b.space is Space.L1)
        l1 = needs.cb_bytes + sum(b.size for b in scratch) + memory.l1.used + memory.l1_small_size
        dram = memory.dram.used + sum(b.size for b in memory.scratch if b.space is Space.DRAM)
        kind = _kind(instruction.call, needs, runs_once or id(instruction) in host_ops)
        with trusting(instruction):
            time = estimate(instruction.call, chip)
        dram *= chip.num_dram_channels
        ops.append(Op(instruction, kind, runs_once, needs, time, scratch, l1, dram))
    return Profile(binary, function, system, figures, ops, residents)


def _kind(call: Call, needs: Footprint, may_compute_on_host: bool) -> Kind:
    if call.on_host and may_compute_on_host:
        return Kind.HOST
    if needs.programs and not needs.is_view:
        return Kind.DEVICE
    return Kind.TRANSFER if any(spec.space is Space.HOST for spec in call.tensors) else Kind.VIEW
