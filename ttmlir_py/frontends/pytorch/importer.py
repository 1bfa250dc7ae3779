"""An exported program as a TTIR module."""

import operator
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
from torch._ops import OpOverload
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx import Graph, Node, map_arg
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Attribute, SSAValue
from xdsl.utils.exceptions import VerifyException

from ttmlir_py.dialects import ttcore
from ttmlir_py.dialects.diagnostics import Origin, location
from ttmlir_py.dialects.types import tensor_type
from ttmlir_py.dialects.verifier import verify
from ttmlir_py.errors import CompileError, InputError
from ttmlir_py.frontends.pytorch.conversion import (
    NodeBuilder,
    Unsupported,
    as_sequence,
    converter_for,
    data_type,
    spec_like,
)
from ttmlir_py.frontends.pytorch.folding import folded
from ttmlir_py.frontends.pytorch.places import origin_of, without_root
from ttmlir_py.frontends.pytorch.tracing import Trace
from ttmlir_py.frontends.pytorch.trees import is_symbol
from ttmlir_py.frontends.torch_tensors import UPDATED
from ttmlir_py.hardware.tensors import TensorSpec
from ttmlir_py.schemas.records import Role

_TAKE_ITEMS = {
    operator.attrgetter(name)(torch.ops.aten)
    for name in ("add.Tensor", "sub.Tensor", "mul.Tensor", "div.Tensor", "select.int")
}
"""The ops whose converters take a tensor in the place of a number."""
_FAILED: Any = object()
"""What an op that cannot be converted gives, so that the others can still be looked at."""


def import_trace(trace: Trace) -> ModuleOp:
    """The function takes the tensors in order. New values of those it changes are returned last."""
    module = ModuleOp([_Importer(trace).function()])
    verify(module)
    return module


def _named(name: str) -> dict[str, Attribute]:
    return {ttcore.NAME: ttcore.DISCARDABLE[ttcore.NAME].encode(name)}


def _needed(graph: Graph) -> set[Node]:
    """Not the checks that PyTorch adds, nor what only they read."""
    needed = {graph.output_node()}
    for node in reversed(graph.nodes):
        if node in needed:
            needed.update(node.all_input_nodes)
    return needed


def _is_complex(node: Node) -> bool:
    examples = (each.meta.get("val") for each in (node, *node.all_input_nodes))
    return any(isinstance(each, torch.Tensor) and each.is_complex() for each in examples)


class _Importer:
    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._function = FuncOp("main", ((), ()))
        self._builder = NodeBuilder(self._function.body.block)
        self._values: dict[Node, Any] = {}
        self._known: dict[Node, Any] = {}
        """Tensors that depend on no argument or parameter. They enter the IR only where needed."""
        self._weights: dict[Node, torch.Tensor] = {}
        self._shared: dict[object, SSAValue] = {}
        self._unsupported: dict[str, list[Origin]] = defaultdict(list)

    def function(self) -> FuncOp:
        graph = self._trace.graph
        names = self._take_inputs(graph.find_nodes(op="placeholder"))
        needed = _needed(graph)
        for node in graph.nodes:
            if node.op == "call_function" and node in needed:
                self._visit(node)
        if self._unsupported:
            raise CompileError("\n".join(self._complaints()))
        self._return(graph.output_node(), names)
        return self._function

    def _take_inputs(self, nodes: Sequence[Node]) -> dict[str, str]:
        """Gives the name of each argument, by the name that the graph's signature has for it."""
        signature, weights = self._trace.exported.graph_signature, self._trace.weights
        state, by_name = self._trace.state, {node.name: node for node in nodes}
        for spec, node in zip(signature.input_specs, nodes, strict=True):
            if spec.target in state:
                by_name[spec.target] = node
            elif spec.target in weights:
                self._weights[node] = weights[spec.target]
                if spec.kind is not InputKind.PARAMETER and not weights[spec.target].is_meta:
                    self._known[node] = weights[spec.target].detach().cpu()
        names = dict(zip(map(str, signature.user_inputs), self._trace.names, strict=True))
        names |= {path: without_root(path) for path in state}
        written = {spec.target for spec in signature.output_specs}
        attributes = []
        for index, (key, name) in enumerate(names.items()):
            node = by_name[key]
            self._values[node] = argument = self._add_argument(node, name)
            if key in written and len(node.users) == 1:
                self._builder.writable.add(argument)
            is_fixed = index in self._trace.parameters and key not in written
            role = Role.PARAMETER if is_fixed else Role.INPUT
            attributes.append(_named(name) | ttcore.role_attribute(role))
        self._function.update_function_type()
        ttcore.set_argument_attributes(self._function, attributes)
        return names

    def _add_argument(self, node: Node, name: str) -> SSAValue:
        block, example = self._function.body.block, node.meta["val"]
        try:
            spec = TensorSpec(tuple(example.shape), data_type(example.dtype))
            return block.insert_arg(tensor_type(spec), len(block.args))
        except Unsupported:
            raise InputError(f"argument {name} is {example.dtype}, which TTIR lacks") from None

    def _return(self, output: Node, names: Mapping[str, str]) -> None:
        specs = self._trace.exported.graph_signature.output_specs
        pairs = list(zip(specs, as_sequence(output.args[0]), strict=True))
        pairs.sort(key=lambda pair: pair[0].kind is not OutputKind.USER_OUTPUT)
        if any(node.meta["val"].is_complex() for _, node in pairs):
            raise CompileError("the model returns a complex tensor; return its view_as_real")
        self._builder.insert(ReturnOp(*(self._value(node) for _, node in pairs)))
        self._function.update_function_type()
        entries = [_named(UPDATED + names[s.target]) if s.target else {} for s, _ in pairs]
        ttcore.set_result_attributes(self._function, entries)

    def _value(self, node: Node) -> Any:
        if node not in self._values:
            if node in self._weights:
                self._values[node] = self._weight(self._weights[node])
                if node in self._known:
                    self._builder.known[self._values[node]] = self._known[node]
            else:
                self._values[node] = self._builder.computed(self._known[node])
        return self._values[node]

    def _weight(self, tensor: torch.Tensor) -> SSAValue:
        """Tied weights become one constant."""
        if tensor.is_meta:
            raise InputError("the model has weights on the meta device, which hold no values")
        key = tensor.data_ptr(), tensor.shape, tensor.stride(), tensor.dtype
        if key not in self._shared:
            self._shared[key] = self._builder.constant(tensor)
        return self._shared[key]

    def _visit(self, node: Node) -> None:
        if (tensors := folded(node, self._known)) is not None:
            self._known[node] = tensors
            return
        origin = origin_of(node)
        self._builder.node, self._builder.location = node, location(origin)
        try:
            self._values[node] = self._convert(node)
        except (Unsupported, VerifyException) as error:
            self._unsupported[f"{node.target} {error}".strip()].append(origin)
            self._values[node] = _FAILED

    def _convert(self, node: Node) -> Any:
        has_failed = any(self._values.get(each) is _FAILED for each in node.all_input_nodes)
        if node.target is operator.getitem:
            (source,), index = node.all_input_nodes, node.args[1]
            return _FAILED if has_failed else self._values[source][index]
        is_complex, b, example = _is_complex(node), self._builder, node.meta.get("val")
        convert = converter_for(node.target, is_complex)
        if has_failed and (convert or is_symbol(example)):
            return _FAILED
        specs = [] if has_failed else [spec_like(each) for each in as_sequence(example)]
        if convert is None:
            raise Unsupported("on complex numbers" * is_complex)
        reads_item = any(is_symbol(each.meta.get("val")) for each in node.all_input_nodes)
        if reads_item and node.target not in _TAKE_ITEMS:
            raise Unsupported("on a Python number that comes from a tensor")
        values = as_sequence(convert(b, *map_arg(_all_arguments(node), self._value)))
        pairs = zip(values, specs, strict=True)
        results = [b.reshape(b.cast(value, spec.dtype), spec.shape) for value, spec in pairs]
        if len(node.users) > 1:
            # A view or a copy is the argument itself here, and its other users need the old values.
            b.writable.difference_update(results)
        return results if isinstance(example, tuple | list) else results[0]

    def _complaints(self) -> Iterator[str]:
        yield f"the model has {len(self._unsupported)} kind(s) of op that cannot be compiled:"
        for what, (first, *others) in self._unsupported.items():
            place = " at ".join([first.name, *map(str, first.positions)])
            yield f"  {what}, in {place}" + (f", and {len(others)} more" if others else "")
        if self._trace.is_training:
            yield "The model is in training mode; call its eval() first."


def _all_arguments(node: Node) -> list[Any]:
    """In the order of the op's schema, with keywords and defaults."""
    assert isinstance(node.target, OpOverload)
    rest = node.target._schema.arguments[len(node.args) :]
    return [*node.args, *(node.kwargs.get(each.name, each.default_value) for each in rest)]
