"""Runs a binary's functions on a device: arguments in, results out, weights kept in between."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, Self

from ttmlir_py.errors import DeviceError, InputError
from ttmlir_py.hardware.topology import mesh_of, mesh_text
from ttmlir_py.numerics.arrays import placeholder
from ttmlir_py.numerics.dtypes import Array
from ttmlir_py.runtime.arguments import Argument, Value
from ttmlir_py.runtime.device import Device, reporting
from ttmlir_py.runtime.frames import Frame, Observer
from ttmlir_py.runtime.launches import joined, on_host, read, transfer
from ttmlir_py.runtime.resident import DeviceTensor, Residents, for_caller
from ttmlir_py.runtime.routines import Routine
from ttmlir_py.schemas.parts import part_of
from ttmlir_py.schemas.records import Binary, Function, Port


class Executor:
    """A binary on a device, which the caller opens and closes and may share among executors.

    Weights are prepared at the first run, and again only when a parameter's contents differ. To
    tell, each run reads the parameter arrays, unless they are frozen (`numerics.arrays.freeze`).
    """

    def __init__(self, binary: Binary, device: Device, observer: Observer | None = None) -> None:
        if (mesh := mesh_of(binary.settings)) != device.mesh:
            raise DeviceError(
                f"the program is for a {mesh_text(mesh)} mesh, "
                f"but the device is open as {mesh_text(device.mesh)}"
            )
        self.binary = binary
        self.device = device
        self.observer = observer
        self._routines: dict[str, Routine] = {}
        for function in binary.functions:
            self._routines[function.name] = Routine(function, device, self._routines)
        self._arguments: dict[str, list[Argument]] = {}
        self._residents = Residents.of(device)
        self._residents.release_after(self, partial(_release, self._routines.values()))

    def function(self, name: str | None = None) -> Function:
        return self.binary.function(name)

    def run(
        self,
        inputs: Sequence[Value],
        function: str | None = None,
        keep_on_device: bool = False,
        per_chip: bool = False,
    ) -> list[Any]:
        """The results, as arrays of their declared types or else as `DeviceTensor`s.

        An in-place op changes an argument only if it is a `DeviceTensor`. An array is the first
        chip's; with `per_chip` it is every chip's, along a new first dimension.
        """
        routine = self._routines[self.function(function).name]
        name, _, ports, outputs, _ = routine.function
        if len(inputs) != len(ports):
            raise InputError(f"@{name} takes {len(ports)} argument(s), but got {len(inputs)}")
        with self._residents:
            frame = Frame()
            try:
                held: dict[int, DeviceTensor] = {}
                for argument, value in zip(self._arguments_of(routine), inputs, strict=True):
                    if tensor := argument.enter(value, frame):
                        held[argument.port.tensor] = tensor
                routine.run(frame, self.observer)
                with reporting(f"returning the results of @{name}"):
                    return [
                        self._keep(port, routine, frame, held)
                        if keep_on_device and not on_host(port.spec)
                        else self._fetch(port, frame, per_chip)
                        for port in outputs
                    ]
            finally:
                frame.free(self.device)

    def place(self, value: Value, index: int, function: str | None = None) -> DeviceTensor:
        """Uploads an array as argument `index` wants it, such as a cache to update in place."""
        argument = self._arguments_of(self._routines[self.function(function).name])[index]
        port = argument.port
        if on_host(port.spec):
            raise InputError(f"{argument.name} stays on the host")
        with self._residents:
            return DeviceTensor(self.device, argument.convert(value), port)

    def close(self) -> None:
        """Frees the weights that no other executor uses."""
        with self._residents:
            _release(self._routines.values())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _arguments_of(self, routine: Routine) -> list[Argument]:
        function = routine.function
        if function.name not in self._arguments:
            indices = range(len(function.inputs))
            self._arguments[function.name] = [Argument(routine, index) for index in indices]
        return self._arguments[function.name]

    def _fetch(self, port: Port, frame: Frame, per_chip: bool) -> Array:
        if self.device.dry_run:
            arrays = placeholder(port.spec.shape, port.declared)
        else:
            parts = read(frame.values[port.tensor], part_of(port), self.device)
            arrays = joined(parts, port, self.device.mesh)
        name = f"the result {port.name or port.spec}"
        return for_caller(arrays, port.declared, self.device, per_chip, name)

    def _keep(
        self, port: Port, routine: Routine, frame: Frame, held: dict[int, DeviceTensor]
    ) -> DeviceTensor:
        if port.tensor not in held:
            buffer = frame.values[port.tensor]
            if port.tensor in frame.owned and port.tensor not in routine.aliased_outputs:
                frame.owned.remove(port.tensor)
            else:
                # The caller may update it in place, which must change nothing else.
                buffer = transfer(buffer, part_of(port), part_of(port), self.device)
            held[port.tensor] = DeviceTensor(self.device, buffer, port)
        return held[port.tensor]


def _release(routines: Iterable[Routine]) -> None:
    for routine in routines:
        for weights in routine.weights:
            weights.release()
