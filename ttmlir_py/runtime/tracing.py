"""For binaries compiled with `enable-trace`: replays a recording of a function's launches."""

import warnings
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar, runtime_checkable

from ttmlir_py.errors import DeviceError
from ttmlir_py.hardware.tensors import TensorSpec
from ttmlir_py.numerics.dtypes import as_numbers
from ttmlir_py.numerics.meshes import Arrays
from ttmlir_py.runtime.arguments import Value, arrays_for
from ttmlir_py.runtime.device import Buffer, Device
from ttmlir_py.runtime.executor import Executor
from ttmlir_py.runtime.launches import on_host
from ttmlir_py.runtime.resident import DeviceTensor, fingerprint
from ttmlir_py.schemas.parts import cuts_of, part_of
from ttmlir_py.schemas.records import DEALLOCATE, LOAD_CACHED, Binary, Function, Port, Role

Result = TypeVar("Result")


@runtime_checkable
class TracingDevice(Device, Protocol):
    """A replay reuses the addresses of the tensors that the recorded run made and freed. So a
    device keeps one trace, and drops it at the next upload or launch, which may take those."""

    can_trace: bool
    trace: object | None

    def capture(self, run: Callable[[], Result]) -> Result:
        """Records the launches of `run` as `trace`, without executing them."""
        ...

    def replay(self) -> None: ...

    def overwrite(self, buffer: Buffer, array: Arrays, spec: TensorSpec) -> None: ...


def executor_for(binary: Binary, device: Device) -> Executor:
    if binary.settings.get("trace") and isinstance(device, TracingDevice) and device.can_trace:
        return TracingExecutor(binary, device)
    return Executor(binary, device)


class _Recording(NamedTuple):
    trace: object
    arguments: list[Value]
    results: list[DeviceTensor]


def _is_traceable(function: Function) -> bool:
    """Whether each run is the same launches, with no work for the host between them."""
    steps = [s for s in function.instructions if s.call.op not in (DEALLOCATE, LOAD_CACHED)]
    made = {tensor for step in steps for tensor in step.results}
    made |= {port.tensor for port in function.inputs if _is_refilled(port)}
    kept = {t for s in function.instructions if s.call.op == LOAD_CACHED for t in s.results}
    kept |= {port.tensor for port in function.inputs if port.role is not Role.INPUT}
    return all(port.tensor in made for port in function.outputs) and not any(
        "seed" in call.params
        or call.op == "constant"
        or any(map(on_host, call.outputs))
        or (not results and operands[0] in kept)
        or (bool(call.inputs) and on_host(call.input(0)))
        for call, operands, results, _ in steps
    )


def _is_refilled(port: Port) -> bool:
    return port.role is Role.INPUT and not on_host(port.spec)


def _is_alike(given: Port, wanted: Port) -> bool:
    """Whether a tensor is used as it lies, with no conversion or check that a replay would skip."""
    first, second = ((port.spec, port.declared, cuts_of(port)) for port in (given, wanted))
    return first == second and "range" not in wanted.attributes


class TracingExecutor(Executor):
    """The second of two like runs is recorded: the first compiles kernels and prepares weights."""

    def __init__(self, binary: Binary, device: TracingDevice) -> None:
        super().__init__(binary, device)
        self._tracer = device
        self._traceable = {each.name for each in binary.functions if _is_traceable(each)}
        self._last_run: Hashable = None
        self._recording: _Recording | None = None

    def run(
        self,
        inputs: Sequence[Value],
        function: str | None = None,
        keep_on_device: bool = False,
        per_chip: bool = False,
    ) -> list[Any]:
        with self._residents:
            return self._run(self.function(function), inputs, keep_on_device, per_chip)

    def _run(
        self, entry: Function, inputs: Sequence[Value], keep_on_device: bool, per_chip: bool
    ) -> list[Any]:
        is_plain = not (keep_on_device or self.observer) and len(inputs) == len(entry.inputs)
        this_run = self._key(entry, inputs) if is_plain and entry.name in self._traceable else None
        is_repeat = this_run is not None and this_run == self._last_run
        self._last_run = this_run
        if not is_repeat or (self._recording and self._recording.trace is not self._tracer.trace):
            self._recording = None
        if is_repeat:
            self._recording = self._recording or self._record(entry, inputs)
        if self._recording is None:
            return super().run(inputs, entry.name, keep_on_device, per_chip)
        for index, (port, value) in enumerate(zip(entry.inputs, inputs, strict=True)):
            if _is_refilled(port) and not isinstance(value, DeviceTensor):
                array = arrays_for(port, value, f"argument {index}", self.device.mesh)
                buffer = self._recording.arguments[index].buffer
                self._tracer.overwrite(buffer, array, part_of(port))
        self._tracer.replay()
        for value in inputs:
            if isinstance(value, DeviceTensor):
                value.version = object()
        return [result.numpy(per_chip) for result in self._recording.results]

    def _key(self, entry: Function, inputs: Sequence[Value]) -> Hashable:
        """Equal for two runs that differ only in the values of their refilled inputs."""
        parts: list[Hashable] = [entry.name]
        for port, value in zip(entry.inputs, inputs, strict=True):
            if not isinstance(value, DeviceTensor):
                is_fixed = not _is_refilled(port)
                parts.append(
                    is_fixed and fingerprint(as_numbers(value, port.name or "an argument"))
                )
            elif _is_refilled(port) and value.device is self.device and _is_alike(value.port, port):
                parts.append(value.placement)
            else:
                return None
        return tuple(parts)

    def _record(self, entry: Function, inputs: Sequence[Value]) -> _Recording | None:
        arguments = [
            self.place(value, index, entry.name)
            if _is_refilled(port) and not isinstance(value, DeviceTensor)
            else value
            for index, (port, value) in enumerate(zip(entry.inputs, inputs, strict=True))
        ]
        try:
            results = self._tracer.capture(lambda: Executor.run(self, arguments, entry.name, True))
        except DeviceError as error:
            warnings.warn(f"@{entry.name} runs without a trace: {error}", stacklevel=1)
            self._traceable.remove(entry.name)
            return None
        return _Recording(self._tracer.trace, arguments, results)

    def close(self) -> None:
        self._recording = None
        super().close()
