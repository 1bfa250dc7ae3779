"""How a caller's values become a function's arguments."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from ttmlir_py.errors import InputError
from ttmlir_py.hardware.calls import Call
from ttmlir_py.hardware.tensors import Shape, TensorSpec
from ttmlir_py.hardware.topology import Mesh
from ttmlir_py.numerics.arrays import as_argument, as_shaped, placeholder, snapshot
from ttmlir_py.numerics.dtypes import as_numbers
from ttmlir_py.numerics.meshes import (
    Arrays,
    PerChip,
    chip_values,
    has_chips_in_front,
    on_chip,
    on_each,
)
from ttmlir_py.runtime.device import Buffer, Launch, reporting
from ttmlir_py.runtime.frames import Deferred, Frame
from ttmlir_py.runtime.launches import divided, on_host
from ttmlir_py.runtime.resident import DeviceTensor, Weights, fingerprint
from ttmlir_py.runtime.routines import Routine
from ttmlir_py.schemas.parts import cuts_of, part_of
from ttmlir_py.schemas.records import Port, Role

Value = Any
"""A `DeviceTensor`, or whatever NumPy takes as an array. In a dry run it may be None.

On a mesh, an array with one more dimension in front, of the chips, gives each its own value."""


def _given(value: Value, shape: Shape, name: str, mesh: Mesh) -> Arrays:
    if isinstance(value, DeviceTensor) and value.device.mesh == mesh:
        return value.values()
    array = as_numbers(value, name)
    return PerChip(list(array)) if has_chips_in_front(array.shape, shape, mesh) else array


def arrays_for(port: Port, value: Value, name: str, mesh: Mesh) -> Arrays:
    """The caller's value, checked, as the chips hold it."""
    given = _given(value, port.spec.shape, name, mesh)
    checked = on_each(lambda array: as_argument(array, port.spec, name, port.declared), given)
    _check_range(checked, port, name, mesh)
    return divided(checked, port, mesh)


def _check_range(arrays: Arrays, port: Port, name: str, mesh: Mesh) -> None:
    if "range" not in port.attributes:
        return
    least, most = port.attributes["range"]
    for array in chip_values(arrays, mesh):
        for value in array[(array < least) | (array > most)][:1]:
            raise InputError(
                f"{name} holds {value}, but the 64-bit arithmetic on it stays within the "
                f"device's 32 bits only from {least} to {most}"
            )


class Argument:
    def __init__(self, routine: Routine, index: int) -> None:
        self.port = port = routine.function.inputs[index]
        self.name = f"argument {index}" + (f" ({port.name})" if port.name else "")
        self._device = routine.device
        self._part = part_of(port)
        self._is_written = port.tensor in routine.written
        self._is_deferred = on_host(port.spec) and port.tensor not in routine.read_every_run
        self._has_identity = port.role is not Role.INPUT or port.tensor in routine.read_once
        self._weights = Weights(
            self._device, (port.spec, port.declared, cuts_of(port)), [self._part]
        )
        self._conversions: dict[TensorSpec, Launch] = {}
        routine.weights.append(self._weights)

    def enter(self, value: Value, frame: Frame) -> DeviceTensor | None:
        """Puts the value in the frame. Returns it if the frame borrows the caller's own buffer."""
        tensor, spec = self.port.tensor, self._part
        if isinstance(value, DeviceTensor):
            frame.identities[tensor] = value.version
            if self._can_take(value):
                return self._enter_resident(value, frame)
        elif self._has_identity:
            frame.identities[tensor] = self._identity(value)
        if self._is_deferred and tensor in frame.identities:
            frame.values[tensor] = Deferred(lambda: self.convert(value))
        elif self.port.role is Role.INPUT or self._is_written:
            frame.own(tensor, self.convert(value), spec)
        else:
            kept, _ = self._weights.get(frame.identities[tensor], lambda: [self._prepare(value)])
            frame.values[tensor] = kept[0]
        return None

    def convert(self, value: Value) -> Buffer:
        spec, shape, mesh = self._part, self.port.spec.shape, self._device.mesh
        if self._device.dry_run:
            if value is not None:
                as_shaped(on_chip(_given(value, shape, self.name, mesh), 0), shape, self.name)
            array = placeholder(spec.shape, spec.dtype)
        else:
            array = arrays_for(self.port, value, self.name, mesh)
        if on_host(spec):
            return array
        with reporting(f"uploading {self.name}"):
            return self._device.upload(array, spec)

    def _prepare(self, value: Value) -> Buffer:
        converted = self.convert(value)
        return on_each(snapshot, converted) if on_host(self.port.spec) else converted

    def _identity(self, value: Value) -> Hashable:
        if self._device.dry_run:
            return self, value is None or np.shape(value)
        return self.port.declared, fingerprint(as_numbers(value, self.name))

    def _can_take(self, value: DeviceTensor) -> bool:
        """Whether the function can use the tensor without its passing through the host."""
        spec, declared = self.port.spec, self.port.declared
        is_alike = (value.shape, value.spec.dtype) == (spec.shape, spec.dtype)
        # An i8 is held as an i32, and an i1 as a bf16: other values must first be checked.
        is_alike &= value.declared is declared or declared.bits >= spec.dtype.bits
        can_take = value.device is self._device and is_alike and not on_host(spec)
        if can_take and cuts_of(value.port) != cuts_of(self.port):
            if self._is_written:
                # It takes this function's division, so that the caller sees what is written.
                value.move_to(self.convert(value), self.port)
            return self._is_written
        if self._is_written and not can_take:
            raise InputError(
                f"{self.name} is updated in place, so it must be {spec.with_dtype(declared)} "
                f"on the program's own device, but is {value.spec.with_dtype(value.declared)}"
                + ("" if value.device is self._device else " on another")
            )
        return can_take

    def _enter_resident(self, value: DeviceTensor, frame: Frame) -> DeviceTensor | None:
        tensor, spec = self.port.tensor, self._part
        if "range" in self.port.attributes and self._device.has_values:
            _check_range(value.values(), self.port, self.name, self._device.mesh)
        if value.spec != self.port.spec:
            with reporting(f"converting {self.name}"):
                converted = self._conversion(part_of(value.port))(value.buffer)
            if not self._is_written:
                frame.own(tensor, converted, spec)
                return None
            value.move_to(converted, self.port)
        if self._is_written:
            value.version = object()
        frame.values[tensor] = value.buffer
        return value

    def _conversion(self, source: TensorSpec) -> Launch:
        if source not in self._conversions:
            op = "to_memory_config" if source.layout is self.port.spec.layout else "to_layout"
            self._conversions[source] = self._device.bind(Call(op, (source,), (self._part,)))
        return self._conversions[source]
