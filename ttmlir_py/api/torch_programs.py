"""A program that is called as the PyTorch model that it came from."""

from collections.abc import Mapping, Sequence
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ttmlir_py.api.compiling import plan
from ttmlir_py.api.devices import Backend
from ttmlir_py.api.program import Keep, Program
from ttmlir_py.api.torch_weights import WeightWatch
from ttmlir_py.files import StrPath
from ttmlir_py.frontends.examples import is_tensor
from ttmlir_py.frontends.pytorch.importer import import_trace
from ttmlir_py.frontends.pytorch.lookups import check_in_range, table_sizes
from ttmlir_py.frontends.pytorch.tracing import Trace
from ttmlir_py.frontends.pytorch.trees import Slot, leaves, mapped
from ttmlir_py.passes.options import Options
from ttmlir_py.runtime.device import Device
from ttmlir_py.schemas.records import Function


class TorchProgram(Program):
    """It takes and gives the model's own nests of tensors. A saved one has flat lists of them."""

    def __init__(
        self,
        trace: Trace,
        options: Options,
        backend: Backend,
        device: Device | None,
        frozen_weights: bool = False,
    ) -> None:
        source = partial(import_trace, trace)
        super().__init__(plan(source(), options, backend, device), backend, device, source)
        self._trace = trace
        self._state = [attrgetter(path) for path in trace.state]
        self._weights = WeightWatch(trace.holder, trace.constants, frozen_weights)
        self._table_sizes = table_sizes(trace)

    def _bind(
        self, entry: Function, arguments: Sequence[Any], named: Mapping[str, Any]
    ) -> Sequence[Any]:
        trace = self._trace
        values = trace.signature.tensors(trace.arguments, arguments, named)
        check_in_range(self._table_sizes, trace.names, values)
        return [*values, *(find(trace.holder) for find in self._state)]

    def _call(self, entry: Function, values: Sequence[Any], keep: Keep) -> Any:
        as_torch = not any(isinstance(value, np.ndarray) for value in values)
        results = self._run_and_update(entry, values, keep, as_torch)

        def fill(_: str, slot: Any) -> Any:
            if not isinstance(slot, Slot):
                return slot
            return (values if slot.is_argument else results)[slot.index]

        return mapped(self._trace.result, fill)

    def to_device(self, value: Any, argument: int | str, function: str | None = None) -> Any:
        """A nest of tensors, such as a cache, gives a copy that holds `DeviceTensor`s."""
        upload = super().to_device
        if is_tensor(value) or not any(is_tensor(leaf) for _, leaf in leaves(value)):
            return upload(value, argument, function)
        if isinstance(argument, int):
            argument = dict(enumerate(self._trace.arguments)).get(argument, argument)
        return mapped(value, lambda path, tensor: upload(tensor, path, function), str(argument))

    def run(
        self,
        arguments: Sequence[Any],
        function: str | None = None,
        keep_on_device: Keep = False,
        per_chip: bool = False,
    ) -> list[Any]:
        self._weights.check()
        return super().run(arguments, function, keep_on_device, per_chip)

    def ttir_module(self) -> ModuleOp:
        self._weights.check()
        return super().ttir_module()

    def save(self, path: StrPath) -> None:
        self._weights.check()
        super().save(path)
