"""A model and its examples as a graph of ATen ops on a flat list of tensors."""

import inspect
import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import chain, count
from typing import Any, NamedTuple

import torch
from torch.export import ExportedProgram
from torch.fx import Graph

from ttmlir_py.errors import CompileError, Error, InputError
from ttmlir_py.frontends.pytorch.assignments import assignments_as_writes
from ttmlir_py.frontends.pytorch.decompositions import decomposition_table
from ttmlir_py.frontends.pytorch.expansion import expanded
from ttmlir_py.frontends.pytorch.trees import Slot, mapped, matched
from ttmlir_py.frontends.torch_tensors import is_torch, to_torch

Model = Callable[..., Any]
Examples = Sequence[Any] | Mapping[str, Any]


class Trace(NamedTuple):
    exported: ExportedProgram
    graph: Graph
    """The exported program's, decomposed and without writes."""
    names: Sequence[str]
    """The path of each tensor argument, such as `cache.0.keys`."""
    positional: Sequence[str]
    """The names of the parameters that the model takes by position."""
    arguments: Mapping[str, Any]
    """The examples by name, with a `Slot` for each tensor."""
    result: Any
    """What the model returns, with a `Slot` for each tensor."""
    is_training: bool
    parameters: Collection[int] = ()
    """The arguments that seldom change, and so are prepared once."""


def _positional_names(model: Model) -> list[str]:
    forward = model.forward if isinstance(model, torch.nn.Module) else model
    try:
        parameters = inspect.signature(forward).parameters.values()
    except ValueError:  # PyTorch's built-in functions have no signature.
        return []
    return [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]


def by_name(names: Sequence[str], arguments: Sequence[Any]) -> dict[str, Any]:
    unnamed = (f"arg{index}" for index in count(len(names)))
    return dict(zip(chain(names, unnamed), arguments, strict=False))


def without_root(path: str) -> str:
    """A path in the exported program, as it is in the user's model."""
    return path.partition(".")[2]


class _Flattened(torch.nn.Module):
    """Calls `flat`. It holds the model so that the exporter finds the weights and their names."""

    def __init__(self, model: Model, flat: Model) -> None:
        super().__init__()
        self.root, self.flat = model, flat

    def forward(self, *tensors: torch.Tensor) -> list[torch.Tensor]:
        return self.flat(*tensors)


class _FlatCall:
    """Takes and gives only tensors, since `torch.export` refuses classes that it does not know."""

    def __init__(self, model: Model, arguments: Mapping[str, Any], positional: int) -> None:
        self._model, self._arguments, self._positional = model, arguments, positional
        self._module = model if isinstance(model, torch.nn.Module) else torch.nn.Module().eval()
        self.is_training = any(module.training for module in self._module.modules())
        self.result: Any = None
        self.assigned: set[str] = set()

    def __call__(self, *tensors: torch.Tensor) -> list[torch.Tensor]:
        versions = [tensor._version for tensor in tensors]
        given = mapped(self._arguments, lambda _, slot: tensors[slot.index])
        keywords = dict(list(given.items())[self._positional :])
        with assignments_as_writes(self._module, self.assigned):
            result = self._model(*list(given.values())[: self._positional], **keywords)
        _check_unchanged(self._arguments, given, tensors)
        written = {id(t): n for n, t in enumerate(tensors) if t._version != versions[n]}
        results: list[torch.Tensor] = []

        def slot_for(_: str, tensor: torch.Tensor) -> Slot:
            if id(tensor) in written:
                return Slot(written[id(tensor)], is_argument=True)
            results.append(tensor)
            return Slot(len(results) - 1, is_argument=False)

        self.result = mapped(result, slot_for)
        return results


def _check_unchanged(template: Any, arguments: Any, tensors: Sequence[torch.Tensor]) -> None:
    try:
        found = zip(matched(template, arguments), tensors, strict=True)
        for path in (path for (path, value), tensor in found if value is not tensor):
            raise InputError(f"argument {path} is replaced")
    except InputError as error:
        raise CompileError(
            f"the model changes an object that it is given: afterwards, {error}. "
            "A program can only write to a tensor in place"
        ) from None


def trace(model: Model, examples: Examples | None) -> Trace:
    names = _positional_names(model)
    if isinstance(examples, Mapping):
        arguments, positional = dict(examples), 0
    elif isinstance(examples, tuple | list):
        arguments, positional = by_name(names, examples), len(examples)
    else:
        raise InputError("a PyTorch model needs examples of its arguments: (x,) or {'name': x}")
    tensors: dict[str, torch.Tensor] = {}

    def slot_for(path: str, example: Any) -> Slot:
        # Fresh tensors, or one that is given twice would be traced as one argument.
        like = example if is_torch(example) else to_torch(example)
        with torch.inference_mode(False):  # Its tensors cannot tell if they are written to.
            tensors[path] = torch.empty(like.shape, dtype=like.dtype)
        return Slot(len(tensors) - 1, is_argument=True)

    template = mapped(arguments, slot_for)
    call = _FlatCall(model, template, positional)
    exported, graph = _export(_Flattened(model, call), tuple(tensors.values()))
    for path in call.assigned.intersection(map(without_root, exported.constants)):
        raise CompileError(f"the model keeps state in {path}, which must be a registered buffer")
    return Trace(exported, graph, list(tensors), names, template, call.result, call.is_training)


def _export(
    module: torch.nn.Module, tensors: tuple[torch.Tensor, ...]
) -> tuple[ExportedProgram, Graph]:
    try:
        with torch.no_grad(), warnings.catch_warnings():
            warnings.simplefilter("ignore", FutureWarning)  # PyTorch's own, about its own code.
            exported = torch.export.export(module, tensors)
            _alias_idle_dropouts(exported)
            if (graph := expanded(exported.graph)) is not None:
                return exported, graph
            exported = exported.run_decompositions(decomposition_table())
            return exported, exported.graph
    except Error:
        raise
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise CompileError(
            f"torch.export cannot trace the model: {type(error).__name__}: {cause}"
        ) from error


def _alias_idle_dropouts(exported: ExportedProgram) -> None:
    """They return their operand, but decompose into a copy, which a later write would miss."""
    aten: Any = torch.ops.aten
    for op in (aten.dropout, aten.alpha_dropout, aten.feature_dropout, aten.feature_alpha_dropout):
        for node in exported.graph.find_nodes(op="call_function", target=op.default):
            operand, chance, is_training = node.args
            if not (chance and is_training):
                node.target, node.args = aten.alias.default, (operand,)
    exported.graph_module.recompile()
