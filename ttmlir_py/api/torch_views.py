"""The strides and the shared memory of a graph's results.

`torch.compile` cuts a function into graphs, and the code after one may write through its views.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch.multiprocessing.reductions import StorageWeakRef

from ttmlir_py.frontends.torch_tensors import is_torch


class View(NamedTuple):
    owner: int
    """The first tensor with the same memory, among the arguments and then the results."""
    strides: Sequence[int]
    offset: int
    memory_bytes: int


def views_of(arguments: Sequence[Any], results: Sequence[Any]) -> dict[int, View]:
    """By the index of each traced result that is not just a contiguous tensor of its own."""
    tensors = {n: each for n, each in enumerate([*arguments, *results]) if is_torch(each)}
    memories = {n: StorageWeakRef(each.untyped_storage()) for n, each in tensors.items()}
    owners = {memory: n for n, memory in reversed(memories.items())}
    shared = {owners[memory] for n, memory in memories.items() if owners[memory] != n}
    return {
        n - len(arguments): View(
            owners[memories[n]], x.stride(), int(x.storage_offset()), x.untyped_storage().nbytes()
        )
        for n, x in tensors.items()
        if n >= len(arguments) and (owners[memories[n]] in shared or not x.is_contiguous())
    }


def as_views(views: dict[int, View], arguments: Sequence[Any], results: Sequence[Any]) -> list[Any]:
    """A program's results, laid out in memory as PyTorch would have them."""
    results, memories = list(results), dict[int, torch.UntypedStorage]()
    for index, (owner, strides, offset, memory_bytes) in views.items():
        values = results[index]
        if owner < len(arguments):
            base = arguments[owner]
            start = base.storage_offset() * base.itemsize // values.itemsize
            if base.dtype != values.dtype:  # Otherwise the view keeps the argument's gradient.
                base = values.new_empty(0).set_(base.untyped_storage())
            results[index] = base.as_strided(values.shape, strides, start + offset)
            continue
        memory = memories.setdefault(owner, torch.UntypedStorage(memory_bytes))
        results[index] = view = values.new_empty(0).set_(memory, offset, values.shape, strides)
        distinct = tuple(slice(None if stride else 1) for stride in strides)
        view[distinct] = values[distinct]
    return results
