"""Lets PyTorch work out masks, positions and indices, which then need no conversion."""

from collections.abc import Mapping
from typing import Any

import torch
from torch.fx import Node, map_arg

from ttmlir_py.errors import CompileError
from ttmlir_py.frontends.pytorch.conversion import as_sequence, converter_for
from ttmlir_py.frontends.pytorch.ops.creation import empty
from ttmlir_py.frontends.pytorch.places import origin_of

_MOST_BYTES = 1 << 24
_VIEWS = (torch.ops.aten.view.default, torch.ops.aten._unsafe_view.default)


def is_random(node: Node) -> bool:
    return torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())


def folded(node: Node, known: Mapping[Node, Any]) -> Any:
    """The node's tensors; or None, if the program is to compute them."""
    examples = as_sequence(node.meta.get("val"))
    sizes = [each.numel() if isinstance(each, torch.Tensor) else None for each in examples]
    if not all(isinstance(size, int) for size in sizes):
        return None
    if isinstance(example := node.meta["val"], torch.Tensor) and sizes == [0]:
        return torch.empty(example.shape, dtype=example.dtype)
    if is_random(node) or not all(each in known for each in node.all_input_nodes):
        return None
    is_large = sum(each.numel() * each.itemsize for each in examples) > _MOST_BYTES
    return None if is_large and converter_for(node.target) else _evaluated(node, known)


def _evaluated(node: Node, known: Mapping[Node, Any]) -> Any:
    # Real kernels may give other strides than the trace foresaw, and then a view is refused.
    op: Any = torch.reshape if node.target in _VIEWS else node.target
    arguments, keywords = map_arg((node.args, node.kwargs), known.__getitem__)
    try:
        result = op(*arguments, **keywords)
    except (RuntimeError, IndexError) as error:
        raise CompileError(f"{node.target} fails: {error}", str(origin_of(node))) from None
    # Or else whatever the memory held would reach the binary.
    return result.zero_() if converter_for(op) is empty else result
