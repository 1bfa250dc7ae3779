"""A program that is called as the PyTorch model that it came from."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from ttmlir_py.api.compiling import plan
from ttmlir_py.api.devices import Backend
from ttmlir_py.api.program import Keep, Program
from ttmlir_py.errors import InputError
from ttmlir_py.files import StrPath
from ttmlir_py.frontends.pytorch.importer import import_trace, state_of, weights_of
from ttmlir_py.frontends.pytorch.tracing import Trace, by_name, without_root
from ttmlir_py.frontends.pytorch.trees import Slot, mapped, matched
from ttmlir_py.passes.options import Options
from ttmlir_py.runtime.device import Device
from ttmlir_py.schemas.records import Function


class TorchProgram(Program):
    """It takes and gives the model's own nests of tensors. A saved one has flat lists of them."""

    def __init__(
        self, trace: Trace, options: Options, backend: Backend, device: Device | None
    ) -> None:
        source = partial(import_trace, trace)
        super().__init__(plan(source(), options, backend, device), backend, device, source)
        self._trace = trace
        self._state = state_of(trace)
        self._versions = [
            (without_root(path) or path, tensor, tensor._version)
            for path, tensor in weights_of(trace).items()
            if path not in self._state and not tensor.is_inference()
        ]

    def _bind(
        self, entry: Function, arguments: Sequence[Any], named: Mapping[str, Any]
    ) -> Sequence[Any]:
        self._check_weights()
        given = by_name(self._trace.positional, arguments)
        for name in given.keys() & named.keys():
            raise InputError(f"argument {name} is given twice")
        values = [value for _, value in matched(self._trace.arguments, {**given, **named})]
        return [*values, *self._state.values()]

    def _call(self, entry: Function, values: Sequence[Any], keep: Keep) -> Any:
        as_torch = not any(isinstance(value, np.ndarray) for value in values)
        results = self._run_and_update(entry, values, keep, as_torch)

        def fill(_: str, slot: Slot) -> Any:
            return (values if slot.is_argument else results)[slot.index]

        return mapped(self._trace.result, fill)

    def to_device(self, value: Any, argument: int | str, function: str | None = None) -> Any:
        """A nest of tensors, such as a cache, gives a copy that holds `DeviceTensor`s."""
        upload = super().to_device
        if isinstance(argument, int):
            return upload(value, argument, function)
        return mapped(value, lambda path, tensor: upload(tensor, path, function), argument)

    def save(self, path: StrPath) -> None:
        self._check_weights()
        super().save(path)

    def _check_weights(self) -> None:
        """The constants share the model's memory, and the device may hold their old values."""
        for path, tensor, version in self._versions:
            if tensor._version != version:
                raise InputError(f"{path} has changed since the model was compiled; compile again")
