"""Arguments that name rows of an embedding. PyTorch refuses one out of range; a device cannot."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from ttmlir_py.errors import InputError
from ttmlir_py.frontends.pytorch.tracing import Trace
from ttmlir_py.frontends.torch_tensors import from_torch, is_torch

aten: Any = torch.ops.aten

_KEEP_EVERY_ELEMENT = (aten.view.default, aten.alias.default, aten.unsqueeze.default)


def table_sizes(trace: Trace) -> dict[int, int]:
    """By the index of an argument, the rows of the smallest table that it is looked up in."""
    arguments = {name: n for n, name in enumerate(trace.exported.graph_signature.user_inputs)}
    sizes: dict[int, int] = {}
    for node in trace.graph.find_nodes(op="call_function", target=aten.embedding.default):
        table, indices = node.args[:2]
        while indices.target in _KEEP_EVERY_ELEMENT:
            indices = indices.args[0]
        if (index := arguments.get(indices.name)) is not None:
            rows = len(table.meta["val"])
            sizes[index] = min(rows, sizes.get(index, rows))
    return sizes


def check_in_range(sizes: Mapping[int, int], names: Sequence[str], values: Sequence[Any]) -> None:
    for index, rows in sizes.items():
        array = from_torch(values[index]) if is_torch(values[index]) else values[index]
        if not isinstance(array, np.ndarray) or array.dtype.kind not in "iuf":
            continue
        if (strays := array[(array < 0) | (array >= rows)]).size:
            raise InputError(
                f"argument {names[index]} holds {strays[0]}, "
                f"but is looked up in an embedding of {rows} rows"
            )
