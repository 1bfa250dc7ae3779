"""A program that is called as the JAX function that it came from."""

from collections.abc import Collection
from functools import partial
from typing import TYPE_CHECKING, Any

from ttmlir_py.api.compiling import plan
from ttmlir_py.api.devices import Backend
from ttmlir_py.api.program import Program
from ttmlir_py.frontends.stablehlo.tracing import Trace, import_trace, on_host
from ttmlir_py.passes.options import Options
from ttmlir_py.runtime.device import Device

if TYPE_CHECKING:
    from ttmlir_py.checking import Verdict


class JaxProgram(Program):
    """It takes and gives the function's own pytrees. A saved one has flat lists of their leaves."""

    def __init__(
        self, trace: Trace, options: Options, backend: Backend, device: Device | None
    ) -> None:
        source = partial(import_trace, trace)
        super().__init__(plan(source(), options, backend, device), backend, device, source)
        self._trace = trace

    def __call__(
        self,
        *arguments: Any,
        function: str | None = None,
        keep_on_device: bool | Collection[int] = False,
        **named: Any,
    ) -> Any:
        results = self.run(self._trace.bind(arguments, named), function, keep_on_device)
        return self._trace.result_tree.unflatten(results)

    def to_device(self, value: Any, argument: int | str, function: str | None = None) -> Any:
        return super().to_device(on_host(value), argument, function)

    def check(
        self,
        *arguments: Any,
        function: str | None = None,
        tolerance: float | None = None,
        **named: Any,
    ) -> "Verdict":
        values = self._trace.bind(arguments, named) if arguments or named else ()
        return super().check(*values, function=function, tolerance=tolerance)
