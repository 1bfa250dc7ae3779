"""`torch.compile(model, backend="ttmlir", options={"system": "n300"})`."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import torch

from ttmlir_py.api.compiling import collector_paused
from ttmlir_py.api.devices import check_backend
from ttmlir_py.api.torch_programs import TorchProgram
from ttmlir_py.errors import InputError
from ttmlir_py.frontends.pytorch.tracing import trace
from ttmlir_py.passes.options import Options

_on_card: list[TorchProgram] = []
"""The program that opened the vendor's device, which a process can open only once."""


def backend(
    graph: torch.fx.GraphModule,
    examples: Sequence[Any],
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> Callable[..., Any]:
    """`options` are those of `ttmlir_py.compile`; `mode` is Inductor's, and is ignored.

    Each set of shapes and Python numbers gets its own program.
    """
    programs: dict[Hashable, TorchProgram] = {}

    floats = _unwrap_floats(graph.eval())

    def compile_for(arguments: Sequence[Any]) -> TorchProgram:
        settings = dict(options or {})  # Read here, where Dynamo does not wrap our errors.
        kind = check_backend(settings.pop("backend", "model"))
        chosen = Options.of(**settings)
        # Dynamo passes a module's weights as arguments, and marks them.
        tensors = [each for each in arguments if isinstance(each, torch.Tensor)]
        weights = {n for n, each in enumerate(tensors) if _is_weight(each)}
        device = _on_card[0].device if kind == "ttnn" and _on_card else None
        with collector_paused():
            traced = trace(graph.forward, arguments)._replace(parameters=weights)
            program = TorchProgram(traced, chosen, kind, device)
        if kind == "ttnn" and not _on_card:
            _on_card.append(program)
        return program

    @torch.compiler.disable
    def run(*arguments: Any) -> Any:
        arguments = tuple(a.item() if n in floats else a for n, a in enumerate(arguments))
        key = tuple((a.shape, a.dtype) if isinstance(a, torch.Tensor) else a for a in arguments)
        if key not in programs:
            programs[key] = compile_for(arguments)
        return [_refusing_gradients(result, arguments) for result in programs[key](*arguments)]

    return run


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
