"""A function bound to a device: a closure for each instruction, and the loop that runs them."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from time import perf_counter
from typing import Any

from ttmlir_py.errors import DeviceError
from ttmlir_py.hardware.calls import Call, footprint
from ttmlir_py.hardware.params import Dense, Params
from ttmlir_py.numerics.arrays import snapshot, to_array
from ttmlir_py.numerics.meshes import on_each
from ttmlir_py.runtime.device import Buffer, Device, Launch, reporting
from ttmlir_py.runtime.frames import Frame, Observer, Step
from ttmlir_py.runtime.last_words import with_last_words
from ttmlir_py.runtime.launches import bind, on_host, transfer
from ttmlir_py.runtime.resident import Weights, fingerprint
from ttmlir_py.schemas.records import DEALLOCATE, LOAD_CACHED, Function, Instruction

Action = Callable[[Frame, Observer | None], None]


def _reporting(instruction: Instruction) -> AbstractContextManager[None]:
    dialect = "ttcore" if instruction.call.op == LOAD_CACHED else "ttnn"
    return reporting(f"'{dialect}.{instruction.call.op}'", instruction.location)


class Routine:
    def __init__(
        self, function: Function, device: Device, routines: Mapping[str, "Routine"]
    ) -> None:
        self.function = function
        self.weights: list[Weights] = []
        self.device = device
        self._routines = routines
        self._launches: dict[int, Launch] = {}

    @cached_property
    def written(self) -> set[int | None]:
        """The tensors whose buffers in-place ops change."""
        return {self._base(i.operands[0]) for i in self.function.instructions if _is_in_place(i)}

    @cached_property
    def aliased_outputs(self) -> set[int]:
        """The results that are views of an argument, of weights, or of another result."""
        outputs = {port.tensor for port in self.function.outputs}
        bases = {tensor: self._base(tensor) for tensor in outputs}
        uses = Counter(bases.values())
        return {
            tensor
            for tensor, base in bases.items()
            if tensor != base and (uses[base] > 1 or base not in self._producers)
        }

    @cached_property
    def _producers(self) -> dict[int | None, Instruction]:
        launches = [i for i in self.function.instructions if i.call.op != LOAD_CACHED]
        return {result: instruction for instruction in launches for result in instruction.results}

    def _base(self, tensor: int | None) -> int | None:
        """The tensor that first had the buffer of `tensor`."""
        while instruction := self._producers.get(tensor):
            with _reporting(instruction):
                if not footprint(instruction.call, self.device.system.chip).is_view:
                    break
            tensor = instruction.operands[0]
        return tensor

    @cached_property
    def read_once(self) -> set[int | None]:
        """The tensors that cached functions take."""
        instructions = self.function.instructions
        return {t for i in instructions if i.call.op == LOAD_CACHED for t in i.operands}

    @cached_property
    def read_every_run(self) -> set[int | None]:
        ops = [i for i in self.function.instructions if i.call.op not in (DEALLOCATE, LOAD_CACHED)]
        return {port.tensor for port in self.function.outputs}.union(*(i.operands for i in ops))

    def run(self, frame: Frame, observer: Observer | None) -> None:
        for instruction, action in self._actions:
            start = perf_counter()
            try:
                action(frame, observer)
            except Exception:
                with _reporting(instruction):
                    raise
            if observer:
                seconds = perf_counter() - start
                observer(Step(self.function, instruction, seconds, self.device, frame))

    def call(self, arguments: Sequence[Any], observer: Observer | None) -> list[Buffer]:
        """Runs on borrowed tensors. Each result is the caller's own, and never changes."""
        frame = Frame()
        for port, value in zip(self.function.inputs, arguments, strict=True):
            frame.values[port.tensor] = on_each(snapshot, value) if on_host(port.spec) else value
        try:
            self.run(frame, observer)
            outputs = self.function.outputs
            results = [frame.values[port.tensor] for port in outputs]
            for index, port in enumerate(outputs):
                if port.tensor in frame.owned:
                    frame.owned.remove(port.tensor)
                elif not on_host(port.spec):
                    results[index] = transfer(results[index], port.spec, port.spec, self.device)
            return results
        finally:
            frame.free(self.device)

    @cached_property
    def recipe(self) -> Hashable:
        """Equal for functions that compute the same from the same arguments, in any program."""
        function = self.function
        return (
            *((port.tensor, port.spec) for port in (*function.inputs, *function.outputs)),
            *((self._anonymous(i.call), i.operands, i.results) for i in function.instructions),
        )

    def _anonymous(self, call: Call) -> Hashable:
        if call.op == LOAD_CACHED:
            return self._routines[call.params["callee"]].recipe
        value = call.params.get("value")
        if not isinstance(value, Dense) or self.device.dry_run:
            return call
        return call._replace(params=Params(value=fingerprint(to_array(value))))

    @cached_property
    def _actions(self) -> list[tuple[Instruction, Action]]:
        actions: list[tuple[Instruction, Action]] = []
        live: set[int | None] = {None, *(port.tensor for port in self.function.inputs)}
        for instruction in self.function.instructions:
            with _reporting(instruction):
                if not live.issuperset(instruction.operands):
                    raise DeviceError("an operand is used after it was deallocated")
                actions.append((instruction, self._bind(instruction)))
            live.update(instruction.results)
            if instruction.call.op == DEALLOCATE:
                live.remove(instruction.operands[0])
        if any(port.tensor not in live for port in self.function.outputs):
            raise DeviceError(f"@{self.function.name} returns a tensor after it was deallocated")
        return actions

    def _bind(self, instruction: Instruction) -> Action:
        call, operands, results, location = instruction
        if call.op == DEALLOCATE:
            return self._bind_deallocate(operands[0])
        if call.op == LOAD_CACHED:
            return self._bind_cached(instruction)
        launch = self._launch(call)
        if self.device.may_end_process:
            message = f"the process ended while the simulator ran 'ttnn.{call.op}'"
            message += "; the pipeline's option run-on-host can avoid it"
            launch = with_last_words(launch, DeviceError(message, location))
        is_single = len(results) == 1
        on_device = [r for r, spec in zip(results, call.outputs, strict=True) if not on_host(spec)]

        def compute(frame: Frame, _: Observer | None) -> None:
            values = frame.values
            result = launch(*[values[operand] for operand in operands])
            if is_single:
                values[results[0]] = result
            elif results:
                values.update(zip(results, result, strict=True))
            elif call.on_host:
                values[operands[0]] = result
            frame.owned.update(on_device)

        return compute

    def _launch(self, call: Call) -> Launch:
        """Bound once for all the instructions that repeat it, unless it may keep host operands."""
        if any(spec is not None and on_host(spec) for spec in call.inputs):
            return bind(call, self.device)
        if id(call) not in self._launches:
            self._launches[id(call)] = bind(call, self.device)
        return self._launches[id(call)]

    def _bind_deallocate(self, tensor: int | None) -> Action:
        free = self.device.free

        def deallocate(frame: Frame, _: Observer | None) -> None:
            value = frame.values.pop(tensor)
            if tensor in frame.owned:
                frame.owned.remove(tensor)
                free(value)

        return deallocate

    def _bind_cached(self, instruction: Instruction) -> Action:
        call, operands, results, _ = instruction
        callee = self._routines[call.params["callee"]]

        def prepare(frame: Frame, observer: Observer | None) -> list[Buffer]:
            return callee.call([frame.get(operand) for operand in operands], observer)

        def run_every_time(frame: Frame, observer: Observer | None) -> None:
            for result in zip(results, prepare(frame, observer), call.outputs, strict=True):
                frame.own(*result)

        if not self.written.isdisjoint((*operands, *results)):
            return run_every_time
        weights = Weights(self.device, callee.recipe, call.outputs)
        self.weights.append(weights)

        def load(frame: Frame, observer: Observer | None) -> None:
            # What this run computed has no identity, and so equals nothing.
            sources = tuple([frame.identities.get(operand) or object() for operand in operands])
            tensors, identity = weights.get(sources, lambda: prepare(frame, observer))
            for index, result in enumerate(results):
                frame.values[result] = tensors[index]
                frame.identities[result] = identity, index

        return load


def _is_in_place(instruction: Instruction) -> bool:
    return not instruction.results and instruction.call.op not in (DEALLOCATE, LOAD_CACHED)
