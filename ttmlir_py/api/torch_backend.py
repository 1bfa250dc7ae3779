"""`torch.compile(model, backend="ttmlir", options={"system": "n300"})`."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

import torch
from torch.fx.traceback import preserve_node_meta

from ttmlir_py.api.compiling import collector_paused
from ttmlir_py.api.devices import check_backend
from ttmlir_py.api.torch_programs import TorchProgram
from ttmlir_py.api.torch_views import View, as_views, views_of
from ttmlir_py.errors import DeviceError, InputError
from ttmlir_py.frontends.pytorch.tracing import Trace, trace
from ttmlir_py.frontends.torch_tensors import is_torch
from ttmlir_py.passes.options import Options
from ttmlir_py.runtime.device import Device

_on_card: list[Device] = []
"""The vendor's device, which a process can open only once."""
_modelled = WeakValueDictionary[str, Device]()
"""By their options. Programs for other shapes share a device, and so one copy of the weights."""


def backend(
    graph: torch.fx.GraphModule,
    examples: Sequence[Any],
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> Callable[..., Any]:
    """`options` are those of `ttmlir_py.compile`; `mode` is Inductor's, and is ignored.

    Each set of shapes, strides and Python numbers gets its own program.
    """
    programs: dict[Hashable, tuple[TorchProgram, dict[int, View]]] = {}
    floats = _unwrap_floats(graph.eval())

    @torch.compiler.disable
    def run(*arguments: Any) -> Any:
        arguments = tuple(a.item() if n in floats else a for n, a in enumerate(arguments))
        key = tuple((a.shape, a.stride(), a.dtype) if is_torch(a) else repr(a) for a in arguments)
        if key not in programs:
            with collector_paused():
                traced, views = _trace(graph, arguments)
                programs[key] = _compile(traced, dict(options or {})), views
        program, views = programs[key]
        results = [_refusing_gradients(result, arguments) for result in program(*arguments)]
        return as_views(views, arguments, results)

    return run


def _trace(graph: torch.fx.GraphModule, arguments: Sequence[Any]) -> tuple[Trace, dict[int, View]]:
    views: dict[int, View] = {}

    def forward(*values: Any) -> Any:
        with preserve_node_meta():  # It holds the lines of the model.
            results = torch.fx.Interpreter(graph).run(*values)
        views.update(views_of(values, results))
        return results

    # Dynamo passes a module's weights as arguments, and marks them.
    weights = {n for n, each in enumerate(filter(is_torch, arguments)) if _is_weight(each)}
    return trace(forward, arguments)._replace(parameters=weights), views


def _compile(traced: Trace, options: dict[str, Any]) -> TorchProgram:
    kind = check_backend(options.pop("backend", "model"))
    chosen = Options.of(**options)
    build = partial(TorchProgram, traced, chosen, kind)
    if kind == "ttnn":
        program = build(_on_card[0] if _on_card else None)
        _on_card[:] = [program.device]
        return program
    try:
        program = build(_modelled.get(repr(chosen)))
    except DeviceError:  # It needs more L1-small than that device has.
        program = build(None)
    _modelled[repr(chosen)] = program.device
    return program


def _unwrap_floats(graph: torch.fx.GraphModule) -> set[int]:
    """Dynamo passes a float that may vary in a tensor. Those arguments become floats again."""
    floats = set()
    for index, node in enumerate(graph.graph.find_nodes(op="placeholder")):
        if getattr(node.meta.get("grapharg"), "pass_arg_as_tensor", False):
            readers = list(node.users)
            if all(reader.target == "item" for reader in readers):
                floats.add(index)
                for reader in readers:
                    reader.replace_all_uses_with(node)
                    graph.graph.erase_node(reader)
    graph.recompile()
    return floats


def _is_weight(tensor: torch.Tensor) -> bool:
    return isinstance(tensor, torch.nn.Parameter) or hasattr(tensor, "_dynamo_static_input_type")


def _refusing_gradients(result: Any, arguments: Sequence[Any]) -> Any:
    """Or else a backward pass would stop here without a word."""
    is_float = isinstance(result, torch.Tensor) and result.is_floating_point()
    is_tracked = torch.is_grad_enabled() and any(getattr(a, "requires_grad", 0) for a in arguments)
    if not (is_float and is_tracked) or any(result is argument for argument in arguments):
        return result

    def refuse(_: torch.Tensor) -> None:
        raise InputError("the ttmlir backend is for inference, and computes no gradients")

    result.requires_grad_().register_hook(refuse)
    return result.clone()
