"""A program that is called as the JAX function that it came from."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from ttmlir_py.api.compiling import plan
from ttmlir_py.api.devices import Backend
from ttmlir_py.api.program import Keep, Program
from ttmlir_py.frontends.stablehlo.tracing import Trace, import_trace, on_host
from ttmlir_py.passes.options import Options
from ttmlir_py.runtime.device import Device
from ttmlir_py.schemas.records import Function


class JaxProgram(Program):
    """It takes and gives the function's own pytrees. A saved one has flat lists of their leaves."""

    def __init__(
        self, trace: Trace, options: Options, backend: Backend, device: Device | None
    ) -> None:
        source = partial(import_trace, trace)
        super().__init__(plan(source(), options, backend, device), backend, device, source)
        self._trace = trace

    def _bind(
        self, entry: Function, arguments: Sequence[Any], named: Mapping[str, Any]
    ) -> Sequence[Any]:
        return self._trace.bind(arguments, named)

    def _call(self, entry: Function, values: Sequence[Any], keep: Keep) -> Any:
        return self._trace.result_tree.unflatten(self.run(values, entry.name, keep))

    def to_device(self, value: Any, argument: int | str, function: str | None = None) -> Any:
        return super().to_device(on_host(value), argument, function)
