"""A model and its examples as a graph of ATen ops on a flat list of tensors."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import OutputKind
from torch.fx import Graph
from torch.fx.experimental.proxy_tensor import get_proxy_mode

from ttmlir_py.errors import CompileError, InputError
from ttmlir_py.frontends.pytorch.assignments import assignments_as_writes
from ttmlir_py.frontends.pytorch.exporting import export, traceable
from ttmlir_py.frontends.pytorch.owners import root_of
from ttmlir_py.frontends.pytorch.places import record_lines, without_root
from ttmlir_py.frontends.pytorch.signatures import Signature
from ttmlir_py.frontends.pytorch.trees import Slot, is_symbol, leaves, mapped, matched, outline
from ttmlir_py.frontends.torch_tensors import is_torch, to_torch
from ttmlir_py.numerics.dtypes import as_numbers

Model = Callable[..., Any]
Examples = Sequence[Any] | Mapping[str, Any]


class Trace(NamedTuple):
    exported: ExportedProgram
    graph: Graph
    """The exported program's, decomposed and without writes."""
    holder: torch.nn.Module
    """The module at which the exported program's paths start."""
    closed_over: Mapping[str, torch.Tensor]
    """The parameters that the model uses, and that no module in `holder` has."""
    names: Sequence[str]
    """The path of each tensor argument, such as `cache.0.keys`."""
    signature: Signature
    arguments: Mapping[str, Any]
    """The outline of the examples by name, with a `Slot` for each tensor."""
    result: Any
    """What the model returns, with a `Slot` for each tensor."""
    is_training: bool
    parameters: Collection[int] = ()
    """The arguments that seldom change, and so are prepared once."""

    @property
    def weights(self) -> dict[str, torch.Tensor]:
        """The parameters, buffers and constants, by their paths."""
        held = {**self.exported.state_dict, **self.exported.constants}
        return {path: value for path, value in held.items() if isinstance(value, torch.Tensor)}

    @property
    def state(self) -> list[str]:
        """The paths of the weights that the model writes to. They follow the other arguments."""
        kinds = (OutputKind.BUFFER_MUTATION, OutputKind.PARAMETER_MUTATION)
        outputs = self.exported.graph_signature.output_specs
        return [spec.target for spec in outputs if spec.kind in kinds and spec.target]

    @property
    def constants(self) -> dict[str, torch.Tensor]:
        """The weights that the model reads, and does not write to."""
        weights, state = self.weights, self.state
        specs = self.exported.graph_signature.input_specs
        pairs = zip(specs, self.graph.find_nodes(op="placeholder"), strict=True)
        read = [spec.target for spec, node in pairs if node.users and spec.target not in state]
        return {path: weights[path] for path in read if path in weights} | {**self.closed_over}


class _Flattened(torch.nn.Module):
    """Calls `flat`. It holds the model so that the exporter finds the weights and their names."""

    def __init__(self, root: torch.nn.Module, flat: Model) -> None:
        super().__init__()
        self.root, self.flat = root, flat

    def forward(self, *tensors: torch.Tensor) -> list[torch.Tensor]:
        return self.flat(*tensors)


class _FlatCall:
    """Takes and gives only tensors, since `torch.export` refuses classes that it does not know."""

    def __init__(self, model: Model, arguments: Mapping[str, Any], positional: int) -> None:
        self._model, self._arguments, self._positional = model, arguments, positional
        self.root = root_of(model)
        self.outline = outline(arguments)
        self.result: Any = None
        self.assigned: set[str] = set()
        self.closed_over: dict[str, torch.Tensor] = {}

    def __call__(self, *tensors: torch.Tensor) -> list[torch.Tensor]:
        tracer = getattr(get_proxy_mode(), "tracer", None)
        record_lines(tracer)
        versions = [tensor._version for tensor in tensors]
        given = mapped(self._arguments, lambda _, slot: tensors[slot.index])
        keywords = dict(list(given.items())[self._positional :])
        with assignments_as_writes(self.root, self.assigned), traceable():
            result = self._model(*list(given.values())[: self._positional], **keywords)
        _check_unchanged(self.outline, given, tensors)
        _check_returnable(result)
        self.closed_over = _stray_parameters(tracer)
        written = {id(t): n for n, t in enumerate(tensors) if t._version != versions[n]}
        results: list[torch.Tensor] = []

        def slot_for(_: str, tensor: Any) -> Any:
            if not is_torch(tensor):
                return tensor
            if id(tensor) in written:
                return Slot(written[id(tensor)], is_argument=True)
            results.append(tensor)
            return Slot(len(results) - 1, is_argument=False)

        self.result = mapped(result, slot_for)
        return results


def _stray_parameters(tracer: Any) -> dict[str, torch.Tensor]:
    """The exported program has only their `data`, which does not show a later write."""
    paths = [node.target for node in tracer.graph.find_nodes(op="get_attr")]
    held = {path: attrgetter(path)(tracer.root) for path in paths}
    return {
        f"closed over {index}": value
        for index, value in enumerate(held.values())
        if type(value) is torch.nn.Parameter
    }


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


def _check_returnable(result: Any) -> None:
    for path, leaf in leaves(result, "result"):
        if is_symbol(leaf):
            raise CompileError(f"the model's {path} is a tensor's item(); return the tensor")
        if isinstance(leaf, Iterator):
            raise CompileError(f"the model's {path} is an iterator; return a list")


def _check_traceable(model: Model, root: torch.nn.Module) -> None:
    if isinstance(model, type):
        raise InputError(f"the model is the class {model.__name__}, not an instance of it")
    if any(isinstance(module, torch.jit.ScriptModule) for module in root.modules()):
        raise InputError("torch.export cannot trace TorchScript; give the module that it came from")


def trace(model: Model, examples: Examples | None) -> Trace:
    signature = Signature.of(model)
    if isinstance(examples, Mapping):
        arguments, positional = dict(examples), 0
    elif isinstance(examples, tuple | list):
        arguments, positional = signature.by_name(examples), len(examples)
    else:
        raise InputError("a PyTorch model needs examples of its arguments: (x,) or {'name': x}")
    tensors: dict[str, torch.Tensor] = {}

    def slot_for(path: str, example: Any) -> Slot:
        # Fresh tensors, or one that is given twice would be traced as one argument.
        with torch.inference_mode(False):  # Its tensors cannot tell if they are written to.
            tensors[path] = _blank_like(example, path)
        return Slot(len(tensors) - 1, is_argument=True)

    call = _FlatCall(model, mapped(arguments, slot_for), positional)
    _check_traceable(model, call.root)
    holder = _Flattened(call.root, call)
    exported, graph = export(holder, tuple(tensors.values()))
    for path in call.assigned.intersection(map(without_root, exported.constants)):
        raise CompileError(f"the model keeps state in {path}, which must be a registered buffer")
    return Trace(
        exported=exported,
        graph=graph,
        holder=holder,
        closed_over=call.closed_over,
        names=list(tensors),
        signature=signature,
        arguments=call.outline,
        result=call.result,
        is_training=any(module.training for module in call.root.modules()),
    )


def _blank_like(example: Any, path: str) -> torch.Tensor:
    """A tensor's strides decide whether `contiguous` and `reshape` copy, or give it to write to."""
    if not is_torch(example):
        array = as_numbers(example, f"argument {path}")
        return to_torch(np.empty(array.shape, array.dtype.newbyteorder("=")))
    if example.is_nested or example.layout is not torch.strided:
        raise InputError(f"argument {path} must be a dense tensor, not a sparse or a nested one")
    return torch.empty_strided(example.shape, example.stride(), dtype=example.dtype)
