"""The tensors of one run of a function, and what an observer sees of them."""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from ttmlir_py.hardware.tensors import TensorSpec
from ttmlir_py.numerics.dtypes import Array, as_computed
from ttmlir_py.numerics.meshes import on_chip
from ttmlir_py.runtime.device import Device
from ttmlir_py.runtime.launches import on_host, read
from ttmlir_py.schemas.records import Function, Instruction


class Deferred(NamedTuple):
    """An argument that only cached functions read, so it is converted only if they have to run."""

    get: Callable[[], Any]


class Frame:
    __slots__ = ("identities", "owned", "values")

    def __init__(self) -> None:
        self.values: dict[int | None, Any] = {None: None}
        """By tensor id: an array on the host, or a device's buffer."""
        self.owned: set[int] = set()
        """The buffers that this run must free. Others are the caller's, or weights."""
        self.identities: dict[int | None, Hashable] = {None: None}
        """For tensors that may be the same in a later run, something equal exactly if they are."""

    def own(self, tensor: int, value: Any, spec: TensorSpec) -> None:
        self.values[tensor] = value
        if not on_host(spec):
            self.owned.add(tensor)

    def get(self, tensor: int | None) -> Any:
        value = self.values[tensor]
        if type(value) is Deferred:
            value = self.values[tensor] = value.get()
        return value

    def free(self, device: Device) -> None:
        while self.owned:
            device.free(self.values.pop(self.owned.pop()))


class Step(NamedTuple):
    """An instruction that has just run. Its tensors can be read until the observer returns."""

    function: Function
    instruction: Instruction
    seconds: float
    device: Device
    frame: Frame

    def operand(self, index: int, chip: int = 0) -> Array:
        call, operands, _, _ = self.instruction
        return self._read(operands[index], call.input(index), chip)

    def result(self, index: int = 0, chip: int = 0) -> Array:
        call, _, results, _ = self.instruction
        return self._read(results[index], call.outputs[index], chip)

    def _read(self, tensor: int | None, spec: TensorSpec, chip: int) -> Array:
        arrays = read(self.frame.get(tensor), spec, self.device)
        return as_computed(on_chip(arrays, chip), spec.dtype)


Observer = Callable[[Step], None]
