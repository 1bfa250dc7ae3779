"""Replays a function's allocations and launches, with no values: whether and how it fits."""

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from ttmlir_py.hardware.calls import Footprint, Refused
from ttmlir_py.hardware.memory import DeviceMemory, OutOfMemory
from ttmlir_py.hardware.system import Chip
from ttmlir_py.hardware.tensors import TensorSpec
from ttmlir_py.schemas.parts import part_of
from ttmlir_py.schemas.records import DEALLOCATE, LOAD_CACHED, Binary, Function, Instruction


class Launch(NamedTuple):
    function: Function
    instruction: Instruction
    footprint: Footprint
    results: Sequence["Tensor"]


class Tensor(NamedTuple):
    """The key of a tensor in the replay's memory."""

    frame: int
    id: int


class Origin(NamedTuple):
    spec: TensorSpec
    description: str


class Replay:
    """Iterate over it to launch each call in turn, those that run once included.

    After `OutOfMemory` or `Refused`, `instruction` is the call that failed, or None for an input.
    """

    def __init__(self, binary: Binary, function: Function, chip: Chip) -> None:
        self.memory = DeviceMemory(chip, binary.settings.get("l1_small_size", 0))
        self.origins: dict[Hashable, Origin] = {}
        self.function = function
        self.instruction: Instruction | None = None
        self._entry = function
        self._functions = {function.name: function for function in binary.functions}
        self._frames = 0

    def __iter__(self) -> Iterator[Launch]:
        for index, port in enumerate(self._entry.inputs):
            key = Tensor(0, port.tensor)
            self.origins[key] = Origin(part_of(port), f"argument {port.name or index}")
            self.memory.allocate(key, part_of(port))
        return self._run(self._entry, 0)

    def failure(self) -> OutOfMemory | Refused | None:
        """Runs until the end, or until the first call that does not fit."""
        try:
            for _ in self:
                pass
        except (OutOfMemory, Refused) as error:
            return error
        return None

    def _run(self, function: Function, frame: int) -> Iterator[Launch]:
        for instruction in function.instructions:
            self.function, self.instruction = function, instruction
            call = instruction.call
            operands = [None if id is None else Tensor(frame, id) for id in instruction.operands]
            results = [Tensor(frame, id) for id in instruction.results]
            if call.op == DEALLOCATE:
                self.memory.free(operands[0])
            elif call.op == LOAD_CACHED:
                yield from self._run_cached(
                    self._functions[call.params["callee"]], operands, results
                )
            else:
                for key, spec in zip(results, call.outputs, strict=True):
                    self.origins[key] = Origin(spec, f"{call.op} at {instruction.location}")
                needs = self.memory.launch(call, operands, results)
                yield Launch(function, instruction, needs, results)

    def _run_cached(
        self, callee: Function, operands: Sequence[Tensor | None], results: Sequence[Tensor]
    ) -> Iterator[Launch]:
        """The callee's own names for its results are never freed, so those stay, as cached."""
        self._frames = frame = self._frames + 1
        for port, operand in zip(callee.inputs, operands, strict=True):
            self.memory.share(Tensor(frame, port.tensor), operand)
        yield from self._run(callee, frame)
        kept = [port.tensor for port in callee.outputs]
        for port in callee.inputs:
            if port.tensor not in kept:
                self.memory.free(Tensor(frame, port.tensor))
        for id, result in zip(kept, results, strict=True):
            self.memory.share(result, Tensor(frame, id))
