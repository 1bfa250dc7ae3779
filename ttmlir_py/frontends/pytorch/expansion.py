"""Decomposes a graph op by op, tracing each kind of call once.

`run_decompositions` traces the whole model again, which takes longer than all the rest of a
compile. Only a graph that writes to a tensor that others can see needs it.
"""

import operator
from functools import reduce
from typing import Any

import torch
from torch._dispatch.python import enable_python_dispatcher
from torch._ops import OpOverload
from torch.export._trace import _ignore_backend_decomps
from torch.fx import Graph, Node, map_arg
from torch.fx.experimental.proxy_tensor import make_fx

from ttmlir_py.frontends.pytorch.conversion import converter_for
from ttmlir_py.frontends.pytorch.decompositions import decomposition_table
from ttmlir_py.frontends.pytorch.folding import is_random

_PLACE = ("nn_module_stack", "stack_trace")


class _NeedsWholeGraph(Exception):
    pass


def expanded(graph: Graph) -> Graph | None:
    """The graph in ops that have converters, and without writes; None if it cannot be had so."""
    result, values, traced = Graph(), dict[Node, Any](), dict[str, Graph]()
    try:
        for node in graph.nodes:
            if node.target is operator.getitem and isinstance(values[node.args[0]], tuple | list):
                values[node] = values[node.args[0]][node.args[1]]
            elif _is_final(node) or _writes(node):
                values[node] = result.node_copy(node, values.__getitem__)
            else:
                key = _kind_of_call(node)
                traced[key] = traced.get(key) or _trace(node)
                values[node] = _inline(traced[key], node, result, values)
        for write in filter(_writes, result.nodes):
            write.target = _out_of_place(write)
    except _NeedsWholeGraph:
        return None
    return result


def _writes(node: Node) -> bool:
    return isinstance(node.target, OpOverload) and node.target._schema.is_mutable


def _is_final(node: Node) -> bool:
    """Ops without operands are worked out at compile time, and checks give no result."""
    if node.op in ("placeholder", "output") or node.target is operator.getitem:
        return True
    if not isinstance(node.target, OpOverload):
        raise _NeedsWholeGraph
    is_known = not (node.all_input_nodes or is_random(node))
    return is_known or not node.target._schema.returns or converter_for(node.target) is not None


def _out_of_place(write: Node) -> OpOverload:
    """For `add_`, `add`: if it writes to a new tensor that no other op reads."""
    op, written = write.target, write.all_input_nodes[0]
    assert isinstance(op, OpOverload)
    packet = getattr(torch.ops.aten, op._opname.removesuffix("_"), None)
    twin = getattr(packet, op._overloadname, None)
    if twin is None or twin._schema.is_mutable or converter_for(twin) is None:
        raise _NeedsWholeGraph
    maker = written.all_input_nodes[0] if written.target is operator.getitem else written
    is_new = isinstance(maker.target, OpOverload) and not maker.target.is_view
    if not is_new or len(written.users) > 1:
        raise _NeedsWholeGraph
    # `add_` computes in the wider of its operands' types, but a converter in that of its result.
    dtype, operands = written.meta["val"].dtype, write.all_input_nodes
    dtypes = [getattr(each.meta.get("val"), "dtype", dtype) for each in operands]
    if torch.Tag.pointwise in twin.tags and reduce(torch.promote_types, dtypes) != dtype:
        raise _NeedsWholeGraph
    return twin


def _kind_of_call(node: Node) -> str:
    def describe(operand: Node) -> Any:
        example = operand.meta.get("val")
        if not isinstance(example, torch.Tensor) or example._has_symbolic_sizes_strides:
            raise _NeedsWholeGraph
        return node.all_input_nodes.index(operand), example.shape, example.stride(), example.dtype

    return repr((node.target, map_arg((node.args, node.kwargs), describe)))


def _trace(node: Node) -> Graph:
    def call(*tensors: torch.Tensor) -> Any:
        given = dict(zip(node.all_input_nodes, tensors, strict=True))
        arguments, keywords = map_arg((node.args, node.kwargs), given.__getitem__)
        assert callable(node.target)
        return node.target(*arguments, **keywords)

    examples = [each.meta["val"].detach() for each in node.all_input_nodes]
    with enable_python_dispatcher(), _ignore_backend_decomps():
        graph = make_fx(call, decomposition_table(), tracing_mode="fake")(*examples).graph
    if any(_writes(each) or not _is_final(each) for each in graph.nodes):
        raise _NeedsWholeGraph
    return graph


def _inline(traced: Graph, node: Node, graph: Graph, values: dict[Node, Any]) -> Any:
    operands = map(values.__getitem__, node.all_input_nodes)
    inner = dict(zip(traced.find_nodes(op="placeholder"), operands, strict=True))
    for each in traced.nodes:
        if each.op == "call_function":
            inner[each] = graph.node_copy(each, inner.__getitem__)
            inner[each].meta |= {name: node.meta.get(name) for name in _PLACE}
    results = map_arg(traced.output_node().args[0], inner.__getitem__)
    if isinstance(results, Node) and results.op == "call_function":
        results.meta["val"] = node.meta["val"]  # It knows what the tensor is a view of.
    return results
