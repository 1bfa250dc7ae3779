"""The modules that a model runs, and whether their weights are still those that were compiled."""

import inspect
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import torch
from torch.nn import Module

from ttmlir_py.errors import InputError
from ttmlir_py.frontends.pytorch.places import without_root

_Place = tuple[str, Mapping[str, Any], str, Any]
"""A path, the dictionary and the key that it ends at, and what was there."""


def owner_of(model: Any) -> Module | None:
    """The module that `model` is, or is a method or a `partial` of."""
    while isinstance(model, partial):
        model = model.func
    owner = getattr(model, "__self__", model)
    return owner if isinstance(owner, Module) else None


def root_of(model: Any) -> Module:
    """For a plain function, a module that holds the modules which the function names."""
    if (owner := owner_of(model)) is not None:
        return owner
    root = Module().eval()
    with suppress(TypeError, ValueError):  # It is no Python function, or has an empty cell.
        variables = inspect.getclosurevars(model)
        for name, value in {**variables.globals, **variables.nonlocals}.items():
            if isinstance(value, Module) and not hasattr(root, name):
                root.add_module(name, value)
    return root


class WeightWatch:
    """A program's constants share the model's memory, and the device may hold their old values."""

    def __init__(self, holder: Module, tensors: Mapping[str, torch.Tensor]) -> None:
        """`tensors` are the constants, by their paths from `holder`."""
        self._marks = [(path, tensor, _mark(tensor)) for path, tensor in tensors.items()]
        self._places = list(_places(holder, {id(tensor) for tensor in tensors.values()}))

    def check(self) -> None:
        changed = [path for path, held, name, old in self._places if held.get(name) is not old]
        changed += [path for path, tensor, mark in self._marks if _mark(tensor) != mark]
        if changed:
            name = without_root(changed[0]) or "a tensor that the model closes over"
            raise InputError(f"{name} has changed since the model was compiled; compile again")


def _places(module: Module, wanted: Collection[int], path: str = "") -> Iterator[_Place]:
    """Where the tensors with these ids are held, and the modules on the way to them."""
    for members in (module._modules, module._parameters, module._buffers):
        for name, value in members.items():
            inner = [*_places(value, wanted, f"{path}{name}.")] if isinstance(value, Module) else []
            if inner or id(value) in wanted:
                yield from [(path + name, members, name, value), *inner]


def _mark(tensor: torch.Tensor) -> tuple[int, int]:
    """Tensors that were made in inference mode count no writes."""
    return tensor.data_ptr(), 0 if tensor.is_inference() else tensor._version
