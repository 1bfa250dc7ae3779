"""Whether a PyTorch model's weights are still those that were compiled."""

from collections.abc import Collection, Hashable, Iterator, Mapping
from typing import Any

import torch
from torch.nn import Module

from ttmlir_py.errors import InputError
from ttmlir_py.frontends.pytorch.places import without_root
from ttmlir_py.frontends.torch_tensors import from_torch
from ttmlir_py.runtime.resident import fingerprint

_Place = tuple[str, Mapping[str, Any], str, Any]
"""A path, the dictionary and the key that it ends at, and what was there."""


class WeightWatch:
    """A program's constants share the model's memory, and the device may hold their old values."""

    def __init__(self, holder: Module, tensors: Mapping[str, torch.Tensor], is_frozen: bool):
        """`tensors` are the constants, by their paths from `holder`. Frozen ones are not read."""
        self._is_frozen = is_frozen
        distinct = {id(tensor): (path, tensor) for path, tensor in tensors.items()}
        self._marks = [(path, tensor, self._mark(tensor)) for path, tensor in distinct.values()]
        self._places = list(_places(holder, distinct))

    def check(self) -> None:
        changed = [path for path, held, name, old in self._places if held.get(name) is not old]
        changed += [path for path, tensor, mark in self._marks if self._mark(tensor) != mark]
        if changed:
            name = without_root(changed[0]) or "a tensor that the model closes over"
            raise InputError(f"{name} has changed since the model was compiled; compile again")

    def _mark(self, tensor: torch.Tensor) -> Hashable:
        """PyTorch counts no write by `.data`, NumPy or a fused optimiser, or in inference mode."""
        if not self._is_frozen:
            return tensor.data_ptr(), fingerprint(from_torch(tensor))
        return tensor.data_ptr(), tensor.is_inference() or tensor._version


def _places(module: Module, wanted: Collection[int], path: str = "") -> Iterator[_Place]:
    """Where the tensors with these ids are held, and the modules on the way to them."""
    for members in (module._modules, module._parameters, module._buffers, vars(module)):
        for name, value in members.items():
            child = module._modules.get(name)
            inner = [] if child is None else [*_places(child, wanted, f"{path}{name}.")]
            if inner or id(value) in wanted:
                yield from [(path + name, members, name, value), *inner]
